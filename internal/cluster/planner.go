package cluster

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	planInterval = 250 * time.Millisecond
	// transientGrace is how long a node may be down before its queues that are not
	// durable are deleted. Declaring one of them again does that at once.
	transientGrace = 10 * time.Second
)

// keepPlan does the cluster's housekeeping, on the node that leads the topology.
// Every node clears away what its own last run left.
func (n *Node) keepPlan() {
	swept := map[string]bool{}
	for n.pause(planInterval) {
		if !n.Current() {
			continue
		}
		if !swept[n.Name] {
			swept[n.Name] = n.sweep(n.Name)
		}
		if !n.Leads() {
			continue
		}
		vacated := n.vacate()
		err := n.editPlan(func(p *Plan) error {
			n.spread(p)
			n.conclude(p, vacated)
			if old := n.plan.Load(); reflect.DeepEqual(p.Groups, old.Groups) && len(p.Members) == len(old.Members) {
				return errNoChange
			}
			return nil
		})
		if err != nil && n.ctx.Err() == nil {
			n.log.Warn("cannot bring the cluster's plan up to date; will try again", "error", err)
		}
		for _, m := range n.plan.Load().Members {
			if silence := n.silence(m.Name); m.Name != n.Name {
				swept[m.Name] = silence > transientGrace && (swept[m.Name] || n.sweep(m.Name))
			}
		}
	}
}

// Leads reports that this node leads the topology's group, and so does what only
// one node should.
func (n *Node) Leads() bool {
	n.state.Lock()
	defer n.state.Unlock()
	leader, _ := n.leader(topologyGroup)
	return leader == n.self
}

func (n *Node) silence(name string) time.Duration {
	n.state.Lock()
	defer n.state.Unlock()
	if p := n.peer(name); p != nil && !n.up(p) {
		return time.Since(p.heard)
	}
	return 0
}

// sweep deletes the queues that have gone with a run of the named node.
func (n *Node) sweep(name string) (done bool) {
	w := n.store.Work()
	defer w.Finish()
	return n.topology.DropWhere(w, func(q *topology.Queue) bool { return q.Place.Node == name && !q.Persists() && n.Gone(q.Place) }) == nil
}

// vacate deletes the classic queues of the leaving members that have no replicas
// left, and returns their numbers. A node that removes itself cannot: it may be
// out of the topology's group before it has finished.
func (n *Node) vacate() (vacated []uint32) {
	w := n.store.Work()
	defer w.Finish()
	p := n.plan.Load()
	for _, m := range p.Members {
		if p.relieved(m) && n.topology.DropWhere(w, func(q *topology.Queue) bool { return q.Place.Node == m.Name }) == nil {
			vacated = append(vacated, m.Number)
		}
	}
	return vacated
}

// load counts a member's replicas.
func (p *Plan) load(member uint32) (replicas int) {
	for _, g := range p.Groups {
		if slices.ContainsFunc(g.Replicas, on(member)) {
			replicas++
		}
	}
	return replicas
}

// byPreference returns the members that stay, the best one for a new replica first.
func (n *Node) byPreference(p *Plan) []Member {
	handicap := func(m Member) int {
		if m.Draining || !n.IsUp(m.Name) {
			return len(p.Groups) + 1
		}
		return 0
	}
	members := slices.DeleteFunc(slices.Clone(p.Members), func(m Member) bool { return m.Leaving })
	slices.SortStableFunc(members, func(x, y Member) int {
		return cmp.Compare(handicap(x)+p.load(x.Number), handicap(y)+p.load(y.Number))
	})
	return members
}

func (g *Group) add(member uint32) {
	g.Serial++
	g.Replicas = append(g.Replicas, replicaID(member, g.Serial))
}

func (g *Group) retire(member uint32) {
	if i := slices.IndexFunc(g.Replicas, on(member)); i >= 0 {
		g.Leaving = append(g.Leaving, g.Replicas[i])
		g.Replicas = slices.Delete(g.Replicas, i, i+1)
	}
}

func (g *Group) uses(member uint32) bool {
	return slices.ContainsFunc(g.Replicas, on(member)) || slices.ContainsFunc(g.Leaving, on(member))
}

// spread gives each group its size in replicas, on members that stay.
func (n *Node) spread(p *Plan) {
	for i := range p.Groups {
		g := &p.Groups[i]
		for _, id := range slices.Clone(g.Replicas) {
			if m := p.numbered(memberOf(id)); m == nil || m.Leaving {
				g.retire(memberOf(id))
			}
		}
		if len(g.Replicas) >= g.Size {
			continue
		}
		for _, m := range n.byPreference(p) {
			if len(g.Replicas) < g.Size && !g.uses(m.Number) {
				g.add(m.Number)
			}
		}
	}
}

// conclude strikes out what the groups have carried out.
func (n *Node) conclude(p *Plan, vacated []uint32) {
	n.state.Lock()
	defer n.state.Unlock()
	for i := range p.Groups {
		g := &p.Groups[i]
		leader, c := n.leader(g.ID)
		if leader == nil {
			// A group that has lost its majority, and has no queues, need not hold anyone up.
			if port := n.ports[site{group: g.ID}]; len(g.Leaving) > 0 && (port == nil || port.queues.Load() == 0) {
				g.Size, g.Replicas, g.Leaving, g.Steer = 0, nil, nil, false
			}
			continue
		}
		if len(g.Leaving) > 0 && c.matches(g) {
			g.Leaving = nil
		}
		if lead := p.numbered(g.Lead); lead == nil || leader.number == g.Lead || !n.up(n.peer(lead.Name)) || lead.Draining || !g.uses(g.Lead) {
			g.Steer = false
		}
	}
	// A node stops when it is struck out, so the topology must first do without its vote.
	leader, c := n.leader(topologyGroup)
	for _, m := range slices.Clone(p.Members) {
		if leader != nil && slices.Contains(vacated, m.Number) && !slices.ContainsFunc(c.Replicas, func(r tracked) bool { return memberOf(r.ID) == m.Number }) {
			p.forget(m.Name)
			p.Removed = append(p.Removed, m.Name)
		}
	}
}

// matches reports that the group's voters are the plan's replicas, and no others.
func (c *claim) matches(g *Group) bool {
	return len(c.Replicas) == len(g.Replicas) &&
		!slices.ContainsFunc(c.Replicas, func(r tracked) bool { return !r.Voter || !slices.Contains(g.Replicas, r.ID) })
}

// even moves replicas from the members that have most to those that have fewest,
// and then deals out the leads.
func (n *Node) even(p *Plan) {
	members := slices.DeleteFunc(n.byPreference(p), func(m Member) bool { return m.Draining || !n.IsUp(m.Name) })
	for moved := len(members) > 0; moved; {
		slices.SortStableFunc(members, func(x, y Member) int { return cmp.Compare(p.load(x.Number), p.load(y.Number)) })
		least, most := members[0].Number, members[len(members)-1].Number
		g := find(p.Groups, func(g Group) bool { return !g.uses(least) && slices.ContainsFunc(g.Replicas, on(most)) })
		if moved = g != nil && p.load(most) > p.load(least)+1; moved {
			g.retire(most)
			g.add(least)
		}
	}

	// The groups with most queues choose first, and stay where they are on a tie.
	n.state.Lock()
	defer n.state.Unlock()
	weight := func(g *Group) int64 {
		if port := n.ports[site{group: g.ID}]; port != nil {
			return port.queues.Load()
		}
		return 0
	}
	var groups []*Group
	for i := range p.Groups {
		groups = append(groups, &p.Groups[i])
	}
	slices.SortStableFunc(groups, func(x, y *Group) int { return cmp.Compare(weight(y), weight(x)) })
	led := map[uint32]int64{}
	for _, g := range groups {
		leader, _ := n.leader(g.ID)
		var best uint32
		for _, m := range members {
			stays := leader != nil && leader.number == m.Number
			if slices.ContainsFunc(g.Replicas, on(m.Number)) && (best == 0 || led[m.Number] < led[best] || led[m.Number] == led[best] && stays) {
				best = m.Number
			}
		}
		if best != 0 {
			g.Lead, g.Steer = best, true
			led[best] += weight(g)*int64(len(groups)) + 1
		}
	}
}
