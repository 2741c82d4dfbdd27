package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// keysPerEdge is how many of its bindings' keys an edge lists.
	keysPerEdge = 5
	// largeBreadth is how many neighbours of one vertex are taken in each direction
	// when a vhost cannot be shown whole. More would be a list, not a picture.
	largeBreadth = 8
)

func graphRoutes() []route { return []route{get("/api/graph/{vhost}", management, showGraph)} }

// A vertex names an exchange or a queue, which need not exist.
type vertex struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func exchangeVertex(name string) vertex { return vertex{"exchange", name} }
func queueVertex(name string) vertex    { return vertex{"queue", name} }

func compareVertices(a, b vertex) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// An edge is all the bindings from one exchange to one destination, or an
// alternate or dead-letter route.
type edge struct {
	Kind     string   `json:"kind"`
	From     vertex   `json:"from"`
	To       vertex   `json:"to"`
	Keys     []string `json:"keys"`
	Bindings int      `json:"bindings,omitempty"`
}

// A graph is every edge of a vhost, at both of its ends.
type graph struct {
	out, in map[vertex][]*edge
}

func (g graph) add(e *edge) {
	g.out[e.From], g.in[e.To] = append(g.out[e.From], e), append(g.in[e.To], e)
}

func graphOf(t *topology.Topology, v *topology.VHost) graph {
	g := graph{out: map[vertex][]*edge{}, in: make(map[vertex][]*edge, v.QueueCount())}
	for x := range v.Exchanges() {
		from, edges := exchangeVertex(x.Name), map[vertex]*edge{}
		for _, b := range t.BindingsFrom(x) {
			to := queueVertex(b.Destination())
			if b.Queue == nil {
				to = exchangeVertex(to.Name)
			}
			if edges[to] == nil {
				edges[to] = &edge{Kind: "binding", From: from, To: to}
				g.add(edges[to])
			}
			edges[to].Keys = append(edges[to].Keys, b.Key)
			edges[to].Bindings++
		}
		if name, ok := x.Alternate(); ok {
			g.add(&edge{Kind: "alternate", From: from, To: exchangeVertex(name)})
		}
	}
	for q := range v.Queues() {
		s := q.Settings()
		if !s.DeadLetters {
			continue
		}
		e := &edge{Kind: "dead-letter", From: queueVertex(q.Name), To: exchangeVertex(s.DeadLetterExchange)}
		if s.Rekeys && s.DeadLetterExchange == "" {
			e.To = queueVertex(s.DeadLetterKey) // which is all that the default exchange would do
		} else if s.Rekeys {
			e.Keys = []string{s.DeadLetterKey}
		}
		g.add(e)
	}
	return g
}

// beyond returns the vertices one step downstream or upstream, exchanges first.
func (g graph) beyond(v vertex, downstream bool) (next []vertex) {
	if downstream {
		for _, e := range g.out[v] {
			next = append(next, e.To)
		}
	} else {
		for _, e := range g.in[v] {
			next = append(next, e.From)
		}
	}
	slices.SortFunc(next, compareVertices)
	return slices.Compact(next)
}

// around returns the focus, what leads to it and what it leads to, nearest
// first, up to limit vertices. Each direction from each vertex takes its turn, up
// to breadth times, so that an exchange with thousands of queues crowds nothing out.
func (g graph) around(focus []vertex, limit, breadth int) map[vertex]bool {
	type walk struct {
		from       vertex
		downstream bool
	}
	type turn struct {
		rest       []vertex
		downstream bool
	}
	chosen, walked := map[vertex]bool{}, map[walk]bool{}
	var turns []turn
	begin := func(v vertex, downstream bool) {
		if chosen[v] = true; !walked[walk{v, downstream}] {
			walked[walk{v, downstream}] = true
			next := g.beyond(v, downstream)
			turns = append(turns, turn{next[:min(len(next), breadth)], downstream})
		}
	}
	for _, v := range focus {
		begin(v, true)
		begin(v, false)
	}
	for ; len(turns) > 0 && len(chosen) < limit; turns = turns[1:] {
		if t := turns[0]; len(t.rest) > 0 {
			begin(t.rest[0], t.downstream)
			turns = append(turns, turn{t.rest[1:], t.downstream})
		}
	}
	return chosen
}

// everything returns the vertices of a vhost, bar built-in exchanges that nothing uses.
func (g graph) everything(v *topology.VHost) map[vertex]bool {
	all := make(map[vertex]bool, v.QueueCount())
	for x := range v.Exchanges() {
		if at := exchangeVertex(x.Name); !x.BuiltIn() || len(g.out[at]) > 0 {
			all[at] = true
		}
	}
	for q := range v.Queues() {
		all[queueVertex(q.Name)] = true
	}
	for to := range g.in {
		all[to] = true
	}
	return all
}

// hub returns the vertex with the most edges going out.
func (g graph) hub(among map[vertex]bool) vertex {
	return slices.MinFunc(slices.Collect(maps.Keys(among)), func(a, b vertex) int {
		return cmp.Or(cmp.Compare(len(g.out[b]), len(g.out[a])), compareVertices(a, b))
	})
}

type graphNode struct {
	vertex
	Missing   bool   `json:"missing,omitempty"`
	Type      string `json:"type,omitempty"`
	Messages  int    `json:"messages"`
	Consumers int    `json:"consumers"`
	// Hidden counts its edges to vertices that are left out.
	Hidden int `json:"hidden"`
}

func nodeAt(v *topology.VHost, at vertex) graphNode {
	n := graphNode{vertex: at}
	if x := v.Exchange(at.Name); x != nil && at == exchangeVertex(x.Name) {
		n.Type = x.Type
	} else if q := v.Queue(at.Name); q != nil && at == queueVertex(q.Name) {
		stats := q.Stats()
		n.Type, n.Messages, n.Consumers = q.Type, stats.Ready+stats.Unacked, stats.Consumers
	} else {
		n.Missing = true
	}
	return n
}

// showGraph answers with a part of a vhost that is small enough to draw.
func showGraph(r *request) error {
	q := r.query()
	limit, focus := q.number("limit", 1, 500, 40), []vertex{}
	for _, name := range q.values["exchange"] {
		if name == "amq.default" {
			name = ""
		}
		focus = append(focus, exchangeVertex(name))
	}
	for _, name := range q.values["queue"] {
		focus = append(focus, queueVertex(name))
	}
	if q.err != nil {
		return q.err
	}
	if len(focus) > limit {
		return badRequest("%d exchanges and queues are named, and the limit is %d", len(focus), limit)
	}
	g := graphOf(r.broker.Topology(), r.vhost)
	shown := g.everything(r.vhost)
	total, breadth := len(shown), limit
	if total > limit {
		if breadth = largeBreadth; len(focus) == 0 {
			focus = append(focus, g.hub(shown))
		}
	}
	if len(focus) > 0 {
		shown = g.around(focus, limit, breadth)
	}
	nodes, edges := g.describe(r.vhost, shown)
	return r.reply(object{"total": total, "focus": focus, "nodes": nodes, "edges": edges})
}

// describe returns the vertices and the edges between them, always in one order.
func (g graph) describe(v *topology.VHost, shown map[vertex]bool) (nodes []graphNode, edges []*edge) {
	for _, at := range slices.SortedFunc(maps.Keys(shown), compareVertices) {
		n := nodeAt(v, at)
		for _, e := range slices.Concat(g.in[at], g.out[at]) {
			if !shown[e.From] || !shown[e.To] {
				n.Hidden++
			}
		}
		for _, e := range g.out[at] {
			if shown[e.To] {
				slices.Sort(e.Keys)
				e.Keys = orEmpty(e.Keys[:min(len(e.Keys), keysPerEdge)])
				edges = append(edges, e)
			}
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(edges, func(a, b *edge) int {
		return cmp.Or(compareVertices(a.From, b.From), compareVertices(a.To, b.To), cmp.Compare(a.Kind, b.Kind))
	})
	return orEmpty(nodes), orEmpty(edges)
}
