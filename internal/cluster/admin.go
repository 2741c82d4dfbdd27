package cluster

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// These are an administrator's changes. Each returns once the plan says so; Status
// shows the nodes carrying it out. Their errors are *wire.Error.

func refuse(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

func (n *Node) administer(edit func(*Plan) error) error {
	if !n.Current() {
		return refuse("this node cannot reach a majority of the cluster")
	}
	return n.editPlan(edit)
}

func (n *Node) administerMember(name string, edit func(*Plan, *Member) error) error {
	return n.administer(func(p *Plan) error {
		if m := p.member(name); m != nil {
			return edit(p, m)
		}
		return wire.Errorf(wire.NotFound, "no node '%s' in the cluster", name)
	})
}

// Add lets a node join, when it starts with an empty data directory or if it has already.
func (n *Node) Add(name, address string) error {
	if err := checkMember(name, address); err != nil {
		return refuse("%s", err)
	}
	return n.administer(func(p *Plan) error {
		for _, m := range p.Members {
			switch {
			case m.Name == name && m.Address == address:
				return errNoChange
			case m.Name == name:
				return refuse("the cluster has a node '%s' already, at %s", name, m.Address)
			case m.Address == address:
				return refuse("%s is the address of node '%s'", address, m.Name)
			}
		}
		if p.forget(name); p.Invited == nil {
			p.Invited = map[string]string{}
		}
		p.Invited[name] = address
		return nil
	})
}

// Drain has a node hand over the groups that it leads and take no new ones, or undoes that.
func (n *Node) Drain(name string, draining bool) error {
	return n.administerMember(name, func(p *Plan, m *Member) error {
		m.Draining = draining
		if !slices.ContainsFunc(p.Members, func(m Member) bool { return !m.Draining && !m.Leaving }) {
			return refuse("node '%s' is the only one that is not drained", name)
		}
		return nil
	})
}

// Rebalance spreads replicas and leaders evenly over the nodes that are up and not drained.
func (n *Node) Rebalance() error {
	return n.administer(func(p *Plan) error {
		n.even(p)
		return nil
	})
}

// Remove moves a node's replicas to others, and then takes it out of the cluster.
// Its classic queues cannot move, so unless force is set none that is durable may be
// left. It returns those that go with it.
func (n *Node) Remove(name string, force bool) (loss Loss, err error) {
	if plan := n.plan.Load(); plan != nil && plan.member(name) == nil && plan.Invited[name] != "" {
		return Loss{}, n.administer(func(p *Plan) error { delete(p.Invited, name); return nil })
	}
	_, answered := n.Survey(nil)[name]
	err = n.administerMember(name, func(p *Plan, m *Member) error {
		if err := n.checkRemoval(p, m); err != nil {
			return err
		}
		loss = n.lossOf(name, answered || name == n.Name)
		if !force && slices.ContainsFunc(loss.Queues, func(q LostQueue) bool { return q.Persists() }) {
			return refuse("removing node '%s' would delete %s: %s; delete the durable ones first, or force the removal", name, loss, loss.largest())
		}
		m.Leaving = true
		n.spread(p)
		return nil
	})
	if err != nil || name == n.Name { // see vacate
		return loss, err
	}
	w := n.store.Work()
	defer w.Finish()
	return loss, n.topology.DropWhere(w, func(q *topology.Queue) bool { return q.Place.Node == name })
}

// checkRemoval refuses to remove a node that a majority needs, now or afterwards.
func (n *Node) checkRemoval(p *Plan, m *Member) error {
	staying, up := 0, 0
	for _, other := range p.Members {
		if other.Number != m.Number && !other.Leaving {
			if staying++; n.IsUp(other.Name) {
				up++
			}
		}
	}
	if 2*up <= staying {
		return refuse("node '%s' is needed for a majority: without it, %d of %d nodes would be up", m.Name, up, staying)
	}
	for _, g := range n.Status().Groups {
		if g.Queues > 0 && g.Leader == "" && p.group(g.ID) != nil && p.group(g.ID).uses(m.Number) {
			return refuse("node '%s' is needed for a majority: %d quorum queues that have a replica on it have no leader; bring their nodes back, or delete them",
				m.Name, g.Queues)
		}
	}
	return nil
}
