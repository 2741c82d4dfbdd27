package cluster

import (
	"slices"
	"time"
)

// A node takes publishes only while it holds a lease, and a change of topology is
// acknowledged only once every node either has it or can hold no lease without it.
// So no publish is routed by tables older than a change that a client knows of,
// whichever links are cut.
//
// A peer vouches for a node by echoing the time in that node's latest status. That
// counts once the node has as much of the topology as the peer had, and the lease
// runs from the time that a majority have vouched for.

// leaseTime is less than downAfter, which is how long others wait for a lease to end.
const leaseTime = 1500 * time.Millisecond

// voucher is a peer's echo of this node's time, and the topology index that it needs.
type voucher struct {
	time    int64
	applied uint64
}

// eligible reports whether a lease could rest on the peer's latest status. None can
// while it gets its first copy of the topology, so no change has to wait for that.
func (p *peer) eligible() bool {
	return p != nil && p.status.Applied != 0 && time.Since(p.heard) < downAfter
}

// echoes returns the time in each eligible peer's latest status, unless this node
// cannot vouch yet. The caller holds state.
func (n *Node) echoes() map[string]int64 {
	echoes := map[string]int64{}
	for _, p := range n.peers {
		if n.settled.Load() && p.eligible() {
			echoes[p.name] = p.status.Time
		}
	}
	return echoes
}

// redeem takes up what a peer has vouched for, if it can. One voucher waits at a
// time, so that a busy topology does not keep moving the goal.
func (n *Node) redeem(p *peer) {
	latest := voucher{p.status.Echoes[n.Name], p.status.Applied}
	for _, v := range [...]voucher{p.voucher, latest} {
		if p.voucher = v; v.applied > n.applied.Load() {
			return
		}
		// One of an earlier run counts for nothing: the peer forgets it on meeting this one.
		if age := time.Duration(n.store.Now() - v.time); 0 <= age && age <= time.Since(n.started) {
			p.vouched = max(p.vouched, v.time)
		}
	}
}

// renewLease keeps the node current for as long as a majority vouch for it.
func (n *Node) renewLease() {
	plan, now := n.plan.Load(), n.store.Now()
	var vouched []int64
	// A new cluster waits for enough nodes to make its promises mean something.
	if plan != nil && int(plan.NextNumber)-1 > plan.Expected/2 && n.settled.Load() {
		for _, m := range plan.Members {
			if p := n.peer(m.Name); p == n.self {
				vouched = append(vouched, now)
			} else if n.up(p) && p.number == m.Number && !n.doubtsTime(p) {
				n.redeem(p)
				vouched = append(vouched, p.vouched)
			}
		}
	}
	until := int64(0)
	if slices.Sort(vouched); plan != nil && len(vouched) > len(plan.Members)/2 {
		until = vouched[len(vouched)-1-len(plan.Members)/2] + int64(leaseTime)
	}
	n.lease.Store(until)
	current := until > now
	if current == n.self.status.Current {
		return
	}
	if n.self.status.Current = current; current {
		n.everUp = true
		n.reporter.everything.Store(true)
		n.log.Info("this node is in the cluster, and up to date", "node", n.Name, "members", len(plan.Members))
	} else if !n.leaving.Load() {
		n.log.Warn("this node cannot reach a majority of the cluster; publishers are blocked until it can")
	}
	n.announce()
}

// awaitKnown waits until no node can take a publish without having the topology up
// to that index, and reports false if it cannot be sure. Before is the plan that
// the change was made under.
func (n *Node) awaitKnown(index uint64, before *Plan) bool {
	mostHave := func(plan *Plan) bool {
		if plan == nil {
			return false
		}
		have := 0
		for _, m := range plan.Members {
			if p := n.peer(m.Name); p == n.self || p != nil && p.status.Applied >= index {
				have++
			}
		}
		return have > len(plan.Members)/2
	}
	if !n.await(proposalPatience, func() bool { return mostHave(before) || mostHave(n.plan.Load()) }) {
		return false
	}
	// Any majority now includes a node that vouches only for those that have it.
	n.await(downAfter, func() bool {
		return !slices.ContainsFunc(n.plan.Load().Members, func(m Member) bool { return n.mayLack(m, index) })
	})
	return true
}

// mayLack reports whether a member could hold a lease without having that index.
func (n *Node) mayLack(m Member, index uint64) bool {
	p := n.peer(m.Name)
	switch {
	case p == n.self || p != nil && p.status.Applied >= index:
		return false
	case p.eligible():
		return true
	}
	for _, other := range n.peers {
		if n.up(other) && other.status.Echoes[m.Name] != 0 {
			return true
		}
	}
	return false
}
