package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
)

// Standing is how the queues of one site fare. It is Status in the terms of users,
// who know queues and nodes but not groups.
type Standing struct {
	// Node is the one that serves them, or should. For replicated queues it is the
	// leader, and empty while there is none.
	Node    string
	Stopped bool

	// The rest is for replicated queues, and Size is 0 for others.
	Size            int
	Members, Online []string
	// Minority says that too few of the members are up to elect a leader, and AtRisk
	// that one more failure would make it so.
	Minority, AtRisk bool
	// Behind is the replicas that are up, and lag or are getting their first copy.
	Behind []ReplicaStatus
}

// Node returns the status of the node with that name, or nil.
func (s *Status) Node(name string) *NodeStatus {
	return find(s.Nodes, func(n NodeStatus) bool { return n.Name == name })
}

// Standing returns that of the queues in a place.
func (s *Status) Standing(p topology.Place) Standing {
	if p.Group == 0 {
		n := s.Node(p.Node)
		return Standing{Node: p.Node, Stopped: n == nil || !n.Up}
	}
	g := cmp.Or(s.Group(p.Group), &GroupStatus{Size: topology.DefaultReplicas, Spare: -1})
	st := Standing{Node: g.Leader, Stopped: g.Stopped(), Size: g.Size, Members: []string{}, Online: []string{}, Minority: g.Spare < 0}
	st.AtRisk = !st.Stopped && g.Spare == 0
	for _, r := range g.Replicas {
		if st.Members = append(st.Members, r.Node); r.Up {
			st.Online = append(st.Online, r.Node)
		}
		if r.Up && (r.Lag > 0 || !r.Voter) {
			st.Behind = append(st.Behind, r)
		}
	}
	return st
}

// Stopped reports that the group can commit nothing.
func (g *GroupStatus) Stopped() bool { return g.Leader == "" || g.Spare < 0 }

// Needs reports that the group would stop without the node.
func (g *GroupStatus) Needs(node string) bool {
	return g.Spare == 0 && slices.ContainsFunc(g.Replicas, func(r ReplicaStatus) bool { return r.Node == node && r.Up && r.Voter })
}

// Unsettled counts the groups that have yet to carry out what an administrator has asked for.
func (s *Status) Unsettled() (groups int) {
	drained := func(name string) bool { n := s.Node(name); return n != nil && (n.Draining || n.Leaving) }
	heir := func(r ReplicaStatus) bool { return r.Up && r.Voter && !drained(r.Node) }
	for _, g := range append(slices.Clip(s.Groups), s.Topology) {
		electing := g.Leader == "" && g.Spare >= 0
		if g.Moving || electing || drained(g.Leader) && slices.ContainsFunc(g.Replicas, heir) {
			groups++
		}
	}
	return groups
}

// Holding is the queues that share a site, and so a standing.
type Holding struct {
	Standing
	// Group is 0 for the classic queues of a node.
	Group  uint32
	Queues []*topology.Queue // in no order
}

// Census sorts the queues of some vhosts by site: those of nodes, and then those of groups.
func (s *Status) Census(vhosts []*topology.VHost) []*Holding {
	bySite := map[site]*Holding{}
	for _, v := range vhosts {
		for q := range v.Queues() {
			at := site{q.Place.Node, q.Place.Group}
			if bySite[at] == nil {
				bySite[at] = &Holding{Standing: s.Standing(q.Place), Group: at.group}
			}
			bySite[at].Queues = append(bySite[at].Queues, q)
		}
	}
	return slices.SortedFunc(maps.Values(bySite), func(x, y *Holding) int { return cmp.Or(cmp.Compare(x.Group, y.Group), cmp.Compare(x.Node, y.Node)) })
}

// Load is a node's share of the queues.
type Load struct {
	// Leaders and Replicas count quorum queues.
	Leaders, Replicas, Classic int
}

// Loads returns each node's share of a census, by name.
func Loads(census []*Holding) map[string]Load {
	loads := map[string]Load{}
	for _, h := range census {
		load := loads[h.Node]
		if h.Group == 0 {
			load.Classic += len(h.Queues)
		} else {
			load.Leaders += len(h.Queues)
		}
		loads[h.Node] = load
		for _, name := range h.Members {
			load = loads[name]
			load.Replicas += len(h.Queues)
			loads[name] = load
		}
	}
	return loads
}
