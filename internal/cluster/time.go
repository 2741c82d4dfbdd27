package cluster

import (
	"fmt"
	"slices"
	"time"
)

// A deadline is set by the leader of the day and judged by whichever leads later,
// so a node whose time is far ahead would expire messages early. Each starts from
// its machine's clock, and then holds itself to the time that a majority agree on.
// It moves forward to that. It cannot move back, so if it is far ahead it stops.
// No majority ever stops, since its members agree.

const (
	// inStep is how far apart two times may seem and still agree. It allows for a
	// status being as old as a lease.
	inStep = 2 * leaseTime
	// furthestAhead is how early a node may be before it stops.
	furthestAhead = time.Minute
)

// majorityLead returns about how far a majority of the members, this node not among
// them, are ahead of it. That is 0 if no such majority agree. The caller holds state.
func (n *Node) majorityLead() time.Duration {
	plan, now := n.plan.Load(), n.store.Now()
	if plan == nil {
		return 0
	}
	var leads []time.Duration
	for _, m := range plan.Members {
		// Only its echo shows that a status is recent: this node may have been paused.
		if p := n.peers[m.Name]; n.up(p) && time.Duration(now-p.status.Echoes[n.Name]).Abs() < leaseTime {
			leads = append(leads, time.Duration(p.status.Time-now))
		}
	}
	slices.Sort(leads)
	for i, others := 0, len(plan.Members)/2; i+others < len(leads); i++ {
		if leads[i+others]-leads[i] < inStep {
			return leads[i]
		}
	}
	return 0
}

// doubtsTime reports whether a peer's time differs while others may yet say whose is
// wrong. No lease rests on that peer meanwhile, so that no publish is given a time
// that is about to be corrected. The caller holds state.
func (n *Node) doubtsTime(p *peer) bool {
	return n.starting() && time.Duration(p.status.Time-n.store.Now()).Abs() > inStep
}

// keepTime acts on what majorityLead has said. No lock may be held.
func (n *Node) keepTime(lead time.Duration) {
	switch {
	case lead > inStep:
		n.log.Warn("this node's clock was behind the cluster's; it now keeps the cluster's time", "by", lead.Round(time.Second))
		n.store.Reach(n.store.Now() + int64(lead))
	case lead < -furthestAhead:
		n.host.Fail(fmt.Errorf("this node's clock is %v ahead of the cluster's, so it would expire messages early: "+
			"set the clocks right, and start it again", -lead.Round(time.Second)))
	}
}
