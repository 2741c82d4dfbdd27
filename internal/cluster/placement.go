package cluster

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// groupsPerNode is about how many groups of one size each node leads, once there
// are that many queues. Until then each queue has a group to itself.
const groupsPerNode = 4

// site is where queues are: in a group, or if that is 0 on a node.
type site struct {
	node  string
	group uint32
}

func (n *Node) port(s site) *port {
	n.state.Lock()
	defer n.state.Unlock()
	if n.ports[s] == nil {
		n.ports[s] = newPort(n, s)
		n.announce()
	}
	return n.ports[s]
}

// Here implements topology.Cluster.
func (n *Node) Here() topology.Place { return topology.Place{Node: n.Name, Boot: n.boot} }

// Home implements topology.Cluster.
func (n *Node) Home() topology.Place {
	plan := n.plan.Load()
	if plan == nil {
		return n.Here()
	}
	n.state.Lock()
	defer n.state.Unlock()
	willing := func(m Member) bool { return !m.Draining && !m.Leaving && n.up(n.peer(m.Name)) }
	if me := plan.member(n.Name); me != nil && !willing(*me) {
		if m := find(plan.Members, willing); m != nil {
			return topology.Place{Node: m.Name, Boot: n.peer(m.Name).boot}
		}
	}
	return n.Here()
}

// Gone implements topology.Cluster.
func (n *Node) Gone(place topology.Place) bool {
	n.state.Lock()
	defer n.state.Unlock()
	p := n.peer(place.Node)
	if n.up(p) {
		return p.boot != place.Boot
	}
	return !n.starting()
}

// IsUp reports whether this node hears the named one.
func (n *Node) IsUp(name string) bool {
	n.state.Lock()
	defer n.state.Unlock()
	return n.up(n.peer(name))
}

// ReplySite returns the way to the reply queues of the member with that number,
// or nil if there is no such member.
func (n *Node) ReplySite(number uint32) queue.Remote {
	if plan := n.plan.Load(); plan != nil && plan.numbered(number) != nil {
		return n.port(site{node: plan.numbered(number).Name})
	}
	return nil
}

// Open implements topology.Cluster.
func (n *Node) Open(q *topology.Queue, id queue.ID, cfg queue.Config) *queue.Queue {
	if q.Place.Node == n.Name {
		return n.store.Create(id, q, q.Persists(), cfg)
	}
	p := n.port(site{q.Place.Node, q.Place.Group})
	stub := n.store.Stub(id, q, p, cfg, q.Place.Group != 0, true)
	p.queues.Add(1)
	n.state.Lock()
	n.stubs[id] = stub
	svc := n.services[q.Place.Group]
	n.state.Unlock()
	if svc != nil && q.Place.Group != 0 {
		w := n.work()
		defer w.Finish()
		stub.Local().Serve(w, svc)
	}
	return stub
}

// replicasOf returns this node's replicas of a group's queues.
func (n *Node) replicasOf(group uint32) (replicas []*queue.Queue) {
	n.state.Lock()
	defer n.state.Unlock()
	for _, stub := range n.stubs {
		if group != topologyGroup && stub.Remote().(*port).site.group == group {
			replicas = append(replicas, stub.Local())
		}
	}
	return replicas
}

// Replicated implements topology.Cluster.
func (n *Node) Replicated(size int) (place topology.Place, err error) {
	err = n.editPlan(func(p *Plan) error {
		if place.Group = n.roomiest(p, size); place.Group != 0 {
			return errNoChange
		}
		place.Group = n.addGroup(p, size)
		return nil
	})
	return place, err
}

// roomiest returns the group of that size with the fewest queues, or 0 if it is
// time for a new one.
func (n *Node) roomiest(p *Plan, size int) (best uint32) {
	n.state.Lock()
	defer n.state.Unlock()
	candidates, fewest := 0, int64(0)
	for _, g := range p.Groups {
		up := 0
		for _, id := range g.Replicas {
			if n.up(n.peerNumbered(memberOf(id))) {
				up++
			}
		}
		// The founding group began on one node, and may not have grown yet.
		_, c := n.leader(g.ID)
		if g.Size != size || 2*up <= len(g.Replicas) || len(g.Founders) < len(g.Replicas) && !c.matches(&g) {
			continue
		}
		queues := int64(0)
		if port := n.ports[site{group: g.ID}]; port != nil {
			queues = port.queues.Load()
		}
		if queues == 0 && len(g.Leaving) > 0 {
			continue // conclude may be about to give it up
		}
		if candidates++; best == 0 || queues < fewest {
			best, fewest = g.ID, queues
		}
	}
	if fewest > 0 && candidates < groupsPerNode*len(p.Members) {
		return 0
	}
	return best
}

// addGroup adds a group, to be led by the member that leads fewest: this one, on a tie.
func (n *Node) addGroup(p *Plan, size int) uint32 {
	members := n.byPreference(p)
	leads := map[uint32]int{}
	for _, m := range members {
		if m.Draining || !n.IsUp(m.Name) {
			leads[m.Number] = len(p.Groups) + 1
		}
	}
	n.state.Lock()
	for _, g := range p.Groups {
		if port := n.ports[site{group: g.ID}]; port == nil || port.queues.Load() == 0 {
			continue
		}
		if leader, _ := n.leader(g.ID); leader != nil {
			g.Lead = leader.number
		}
		leads[g.Lead]++
	}
	n.state.Unlock()

	g := Group{ID: p.Groups[len(p.Groups)-1].ID + 1, Size: size, Lead: members[0].Number}
	for _, m := range members {
		if leads[m.Number] < leads[g.Lead] || leads[m.Number] == leads[g.Lead] && m.Name == n.Name {
			g.Lead = m.Number
		}
	}
	g.Replicas = []uint64{replicaID(g.Lead, 0)}
	for _, m := range members {
		if len(g.Replicas) < size && m.Number != g.Lead {
			g.Replicas = append(g.Replicas, replicaID(m.Number, 0))
		}
	}
	g.Founders = slices.Clone(g.Replicas)
	p.Groups = append(p.Groups, g)
	return g.ID
}
