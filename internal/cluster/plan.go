package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
)

// Plan is who the members are, and which of them should hold each group. It is a
// document of the topology, so its JSON form is stored. One that a node holds
// never changes: it is replaced.
//
// Each group's leader brings the group's own Raft configuration into line with it.
type Plan struct {
	Version uint64 `json:"version"`
	Cluster string `json:"cluster"`
	// Expected is how many nodes its founder was told of.
	Expected   int      `json:"expected"`
	Members    []Member `json:"members"`
	NextNumber uint32   `json:"next_number"`
	// Invited is the address of each node that may join. Removed nodes must be invited again.
	Invited map[string]string `json:"invited,omitempty"`
	Removed []string          `json:"removed,omitempty"`
	Groups  []Group           `json:"groups"`
}

// Member is a node with one data directory.
type Member struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	Number      uint32 `json:"number"`
	Incarnation uint64 `json:"incarnation"`
	// A draining member leads nothing if another can. A leaving one also gives up
	// its replicas, and is then removed.
	Draining bool `json:"draining,omitempty"`
	Leaving  bool `json:"leaving,omitempty"`
}

// Group is a Raft group of queues. Its lists hold replica ids.
type Group struct {
	ID uint32 `json:"id"`
	// Size is how many replicas it has, if there are that many nodes.
	Size int `json:"size"`
	// Founders began it, each with the same empty log. Others need a snapshot.
	Founders []uint64 `json:"founders"`
	Replicas []uint64 `json:"replicas"`
	// Leaving are kept until the group has done without them.
	Leaving []uint64 `json:"leaving,omitempty"`
	Serial  uint32   `json:"serial,omitempty"`
	// Lead is the member that leads at first, and again whenever Steer is set.
	Lead  uint32 `json:"lead"`
	Steer bool   `json:"steer,omitempty"`
}

// topologyGroup is on every member, and is not among a plan's groups.
const topologyGroup = 0

// replicaID is a replica's Raft id, which says which member it is on.
func replicaID(member, serial uint32) uint64 { return uint64(member)<<32 | uint64(serial) }

func memberOf(replica uint64) uint32 { return uint32(replica >> 32) }

func on(member uint32) func(uint64) bool {
	return func(replica uint64) bool { return memberOf(replica) == member }
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}$`)

func checkMember(name, address string) error {
	if !nodeName.MatchString(name) {
		return fmt.Errorf("%q is not a node name: use up to 63 letters, digits and _ . @ -", name)
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("the address of '%s' must be HOST:PORT, not %q", name, address)
	}
	return nil
}

func (p *Plan) member(name string) *Member {
	return find(p.Members, func(m Member) bool { return m.Name == name })
}

func (p *Plan) numbered(number uint32) *Member {
	return find(p.Members, func(m Member) bool { return m.Number == number })
}

func (p *Plan) group(id uint32) *Group {
	if id != topologyGroup {
		return find(p.Groups, func(g Group) bool { return g.ID == id })
	}
	g := &Group{Founders: []uint64{replicaID(1, 0)}, Size: len(p.Members), Lead: 1}
	for _, m := range p.Members {
		if p.relieved(m) {
			g.Leaving = append(g.Leaving, replicaID(m.Number, 0))
		} else {
			g.Replicas = append(g.Replicas, replicaID(m.Number, 0))
		}
	}
	return g
}

// relieved reports that a member is leaving, and that no group of queues needs it any more.
func (p *Plan) relieved(m Member) bool {
	return m.Leaving && !slices.ContainsFunc(p.Groups, func(g Group) bool { return g.uses(m.Number) })
}

func find[T any](list []T, is func(T) bool) *T {
	if i := slices.IndexFunc(list, is); i >= 0 {
		return &list[i]
	}
	return nil
}

// removed reports that the number was once a member's, and is no longer.
func (p *Plan) removed(number uint32) bool { return number < p.NextNumber && p.numbered(number) == nil }

// forget takes a name off every list of nodes.
func (p *Plan) forget(name string) {
	p.Members = slices.DeleteFunc(p.Members, func(m Member) bool { return m.Name == name })
	p.Removed = slices.DeleteFunc(p.Removed, func(removed string) bool { return removed == name })
	delete(p.Invited, name)
}

// readPlan takes up the topology's plan, if that is newer. The caller holds mu.
func (n *Node) readPlan() {
	encoded, version := n.topology.Plan()
	if old := n.plan.Load(); encoded == nil || old != nil && old.Version >= version {
		return
	}
	plan := new(Plan)
	if err := json.Unmarshal(encoded, plan); err != nil {
		n.host.Fail(fmt.Errorf("the cluster's plan: %w", err))
		return
	}
	plan.Version = version
	n.plan.Store(plan)
	if plan.removed(n.Number()) {
		n.host.Fail(errRemoved)
		return
	}
	n.keepGroups(n.Number())
}

var errNoChange = errors.New("the plan is as it should be")

// editPlan has edit change a copy of the plan, and puts that in its place. If
// another node gets there first, it starts again.
func (n *Node) editPlan(edit func(*Plan) error) error {
	for {
		encoded, version := n.topology.Plan()
		if encoded == nil {
			return errors.New("this node has not caught up with the cluster yet")
		}
		plan := new(Plan)
		err := json.Unmarshal(encoded, plan)
		if err == nil {
			err = edit(plan)
		}
		if errors.Is(err, errNoChange) {
			return nil
		}
		if plan.Version = version + 1; err == nil {
			encoded, err = json.Marshal(plan)
		}
		if err != nil {
			return err
		}
		if put, err := n.topology.PutPlan(encoded, version); put || err != nil {
			return err
		}
	}
}
