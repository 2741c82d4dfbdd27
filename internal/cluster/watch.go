package cluster

import (
	"maps"
	"slices"
)

// watch draws the conclusions of what peers say and do not say: who is up,
// whether this node is current, and where each port leads.
func (n *Node) watch() {
	for {
		n.state.Lock()
		changed := n.changed
		if n.self.number != 0 {
			n.dialPeers()
		}
		n.noteFailures()
		n.renewLease()
		routes := make(map[*port]route, len(n.ports))
		for _, p := range n.ports {
			routes[p] = n.routeTo(p.site)
		}
		lead := n.majorityLead()
		n.state.Unlock()

		n.keepTime(lead)
		for p, r := range routes {
			p.steer(r)
		}
		// The loop announces each tick, so silence is noticed too.
		select {
		case <-changed:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) noteFailures() {
	var alarm *string
	for _, p := range n.peers {
		up := n.up(p)
		if up && p.status.Alarm != "" {
			alarm = new(p.status.Alarm + " at node " + p.name)
		}
		if up == p.wasUp {
			continue
		}
		if p.wasUp = up; up {
			n.log.Info("a node is up", "node", p.name)
			continue
		}
		n.log.Warn("a node is down or out of reach", "node", p.name)
		for _, l := range []*link{p.raft, p.client, p.inbound} {
			if l != nil {
				l.close()
			}
		}
		if p.visitor != nil {
			p.visitor.link.close()
		}
		number := p.number
		n.inbox.post(func() { n.mourn(number) })
	}
	n.alarm.Store(alarm)
}

// route is the way to a site's service.
type route struct {
	link  *link // or nil, if there is none for now
	epoch uint64
	// down says that there is no point in waiting for one.
	down bool
}

func (n *Node) routeTo(s site) route {
	p, epoch := n.peer(s.node), uint64(0)
	if s.group != 0 {
		var c claim
		p, c = n.leader(s.group)
		epoch = c.Epoch
	} else if n.up(p) {
		epoch = p.boot
	}
	if epoch == 0 || p.client == nil || p.client.ctx.Err() != nil {
		return route{down: s.group == 0 && !n.up(p) && !n.starting() || n.stopping.Load() && !n.Current()}
	}
	return route{link: p.client, epoch: epoch}
}

func (n *Node) allPorts() []*port {
	n.state.Lock()
	defer n.state.Unlock()
	return slices.Collect(maps.Values(n.ports))
}
