package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/topology"
)

func searchRoutes() []route {
	return []route{
		get("/api/search", management, search),
		get("/api/whoami/permissions", management, ownPermissions),
	}
}

// ownPermissions lets a client know beforehand what it would be refused. Under
// /api/permissions, only an administrator may ask.
func ownPermissions(r *request) error {
	type inVHost struct {
		VHost string `json:"vhost"`
		*topology.Permission
	}
	all := []inVHost{}
	for _, v := range r.vhosts() {
		if g := v.Grant(r.user.Name); g.Enters() {
			all = append(all, inVHost{v.Name, g.Permission})
		}
	}
	return r.reply(all)
}

// hitKinds are the kinds of thing that a search finds, in the order in which
// equally good hits are listed.
var hitKinds = []string{"queue", "exchange", "binding", "connection", "policy", "user", "vhost"}

type hit struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	VHost  string `json:"vhost,omitempty"`
	Detail string `json:"detail,omitempty"`
	// place is where the first word is in the text that matched, and spare is how
	// much longer than the query that text is.
	place, spare int
}

// compareHits puts an exact match first, and then names that begin as the query does.
func compareHits(a, b hit) int {
	if order := cmp.Or(cmp.Compare(min(a.place, 1), min(b.place, 1)), cmp.Compare(a.spare, b.spare)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(slices.Index(hitKinds, a.Kind), slices.Index(hitKinds, b.Kind)),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Detail, b.Detail))
}

// A finder keeps the best of the hits that it is offered, and counts them all.
type finder struct {
	Query string `json:"query"`
	Total int    `json:"total"`
	Hits  []hit  `json:"hits"`
	words []string
	limit int
}

// offer takes h if text has every word, and reports whether it has.
func (f *finder) offer(text string, h hit) bool {
	text = strings.ToLower(text)
	for _, word := range f.words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	f.Total++
	h.place, h.spare = strings.Index(text, f.words[0]), len(text)-len(f.Query)
	if at, _ := slices.BinarySearchFunc(f.Hits, h, compareHits); at < f.limit {
		f.Hits = slices.Insert(f.Hits[:min(len(f.Hits), f.limit-1)], at, h)
	}
	return true
}

// search finds by name whatever the caller would see in a listing.
func search(r *request) error {
	const longestQuery = 1024
	q := r.query()
	f := finder{Query: q.text("q"), Hits: []hit{}, limit: q.number("limit", 1, 100, 20)}
	if q.err != nil {
		return q.err
	}
	if len(f.Query) > longestQuery {
		return badRequest("q must be at most %d bytes", longestQuery)
	}
	if f.words = strings.Fields(strings.ToLower(f.Query)); len(f.words) == 0 {
		return r.reply(f)
	}
	if f.searchConnections(r); r.relayed {
		return r.reply(f) // the rest is the same on the node that asks
	}
	for _, v := range r.vhosts() {
		f.searchVHost(r, v)
	}
	if r.is(administrator) {
		for u := range r.broker.Topology().Users() {
			f.offer(u.Name, hit{Kind: "user", Name: u.Name})
		}
	}
	return r.reply(f)
}

// searchConnections covers those of other nodes too.
func (f *finder) searchConnections(r *request) {
	offer := func(h hit) { f.offer(h.Detail+" "+h.Name, h) }
	for _, s := range r.broker.Sessions() {
		if r.is(monitoring) || s.User() == r.user.Name {
			given, _ := s.Client().Info(false).Properties.Get("connection_name")
			offer(hit{Kind: "connection", Name: s.Client().Name(), VHost: s.VHost().Name, Detail: string(given.Data)})
		}
	}
	for _, theirs := range gather[finder](r) {
		f.Total += theirs.Total - len(theirs.Hits)
		for _, h := range theirs.Hits {
			offer(h)
		}
	}
}

func (f *finder) searchVHost(r *request, v *topology.VHost) {
	f.offer(v.Name, hit{Kind: "vhost", Name: v.Name})
	for q := range v.Queues() {
		f.offer(q.Name, hit{Kind: "queue", Name: q.Name, VHost: v.Name})
	}
	for x := range v.Exchanges() {
		f.offer(cmp.Or(x.Name, "amq.default"), hit{Kind: "exchange", Name: x.Name, VHost: v.Name})
		found := map[string]bool{}
		for _, b := range r.broker.Topology().BindingsFrom(x) {
			if !found[b.Key] && f.offer(b.Key, hit{Kind: "binding", Name: b.Key, VHost: v.Name, Detail: x.Name}) {
				found[b.Key] = true
			}
		}
	}
	if r.is(administrator) || r.is(policymaker) && v.Grant(r.user.Name).Enters() {
		for _, p := range v.Policies() {
			f.offer(p.Name, hit{Kind: "policy", Name: p.Name, VHost: v.Name})
		}
	}
}
