package cluster

import (
	"cmp"
	"slices"
	"time"
)

// Status is the cluster as one node sees it.
type Status struct {
	// ID is empty until the node has joined.
	ID   string
	Self string
	// Current says that this node hears a majority, and so that the rest can be trusted.
	Current bool
	Nodes   []NodeStatus // by name
	// Topology is the group that every node is in.
	Topology GroupStatus
	Groups   []GroupStatus // by id
}

// NodeStatus is a member, or a node that is expected to join.
type NodeStatus struct {
	Name, Address     string
	Member, Up        bool
	Draining, Leaving bool
	Alarm             string
	// LastHeard is set if it is down.
	LastHeard time.Time
	// Problem is why it refuses this node, if it does.
	Problem string
}

// GroupStatus is a Raft group. A queue's is the one that its topology.Place names.
type GroupStatus struct {
	ID uint32
	// Size is how many replicas it has when there are enough nodes.
	Size   int
	Queues int
	// Leader is empty while there is none.
	Leader   string
	Replicas []ReplicaStatus // by node
	// Spare is how many more nodes it can lose and go on. It is negative if it has stopped.
	Spare int
	// Moving says that replicas or the lead are on their way to other nodes.
	Moving bool
}

// ReplicaStatus is one node's part in a group.
type ReplicaStatus struct {
	Node string
	Up   bool
	// Voter is false while it is getting its first copy.
	Voter bool
	// Lag is how many committed entries it has lacked for a second or more.
	Lag uint64
}

// ID is the cluster's, or empty until the node has joined.
func (n *Node) ID() string { return n.identity.Load().Cluster }

// Changed returns a channel that is closed when Status may have changed.
func (n *Node) Changed() <-chan struct{} {
	n.state.Lock()
	defer n.state.Unlock()
	return n.changed
}

// Status returns the cluster's state.
func (n *Node) Status() Status {
	plan := cmp.Or(n.plan.Load(), &Plan{Invited: n.Peers})
	n.state.Lock()
	defer n.state.Unlock()
	s := Status{ID: plan.Cluster, Self: n.Name, Current: n.Current(), Topology: n.groupStatus(plan, plan.group(topologyGroup))}
	for _, m := range plan.Members {
		s.Nodes = append(s.Nodes, NodeStatus{Name: m.Name, Address: m.Address, Member: true, Draining: m.Draining, Leaving: m.Leaving})
	}
	for _, expected := range []map[string]string{plan.Invited, n.Peers} {
		for name, address := range expected {
			if !slices.ContainsFunc(s.Nodes, func(ns NodeStatus) bool { return ns.Name == name }) && !slices.Contains(plan.Removed, name) {
				s.Nodes = append(s.Nodes, NodeStatus{Name: name, Address: address})
			}
		}
	}
	slices.SortFunc(s.Nodes, func(x, y NodeStatus) int { return cmp.Compare(x.Name, y.Name) })
	for i := range s.Nodes {
		ns, p := &s.Nodes[i], n.peer(s.Nodes[i].Name)
		if ns.Up = n.up(p); ns.Up {
			ns.Alarm = p.status.Alarm
		} else if p != nil && p.boot != 0 {
			ns.LastHeard = p.heard
		}
		if p != nil && p.refusal != nil {
			ns.Problem = p.refusal.Error()
		}
	}
	for i := range plan.Groups {
		if plan.Groups[i].Size > 0 {
			s.Groups = append(s.Groups, n.groupStatus(plan, &plan.Groups[i]))
		}
	}
	return s
}

// groupStatus is called under state.
func (n *Node) groupStatus(plan *Plan, g *Group) GroupStatus {
	s := GroupStatus{ID: g.ID, Size: g.Size}
	if p := n.ports[site{group: g.ID}]; p != nil {
		s.Queues = int(p.queues.Load())
	}
	leader, c := n.leader(g.ID)
	if leader != nil {
		s.Leader, s.Moving = leader.name, g.Steer || len(g.Leaving) > 0 || !c.matches(g)
	} else {
		for _, id := range slices.Concat(g.Replicas, g.Leaving) {
			c.Replicas = append(c.Replicas, tracked{ID: id, Voter: true})
		}
	}
	voters, up := 0, 0
	for _, r := range c.Replicas {
		rs := ReplicaStatus{Voter: r.Voter, Lag: r.Lag}
		if m := plan.numbered(memberOf(r.ID)); m != nil {
			rs.Node, rs.Up = m.Name, n.up(n.peerNumbered(m.Number))
			s.Replicas = append(s.Replicas, rs)
		}
		if r.Voter {
			if voters++; rs.Up {
				up++
			}
		}
	}
	slices.SortFunc(s.Replicas, func(x, y ReplicaStatus) int { return cmp.Compare(x.Node, y.Node) })
	s.Spare = up - (voters/2 + 1)
	return s
}

// Group returns the status of the group with that id, or nil.
func (s *Status) Group(id uint32) *GroupStatus {
	return find(s.Groups, func(g GroupStatus) bool { return g.ID == id })
}
