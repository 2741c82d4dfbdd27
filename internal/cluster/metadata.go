package cluster

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	proposalPatience = 10 * time.Second
	resendTicks      = 10
)

var (
	errNoMajority = wire.Errorf(wire.InternalError, "the change may not have been made: this node cannot reach a majority of the cluster")
	errOvertaken  = wire.Errorf(wire.InternalError, "the change may not have been made: this node had fallen behind the cluster")
)

// metadata is this node's commands for the topology that have yet to be applied.
// It is guarded by Node.mu.
//
// They are numbered and sent again until they are. One whose number has been
// passed can no longer be applied, so it is safe to send under a new one.
type metadata struct {
	number  uint64
	pending []*proposal // by number
}

type proposal struct {
	command []byte
	owner   *topology.Owner
	number  uint64
	age     int // in ticks, since it was last sent
	index   uint64
	result  chan error
}

// Propose implements topology.Cluster.
func (n *Node) Propose(command []byte, owner *topology.Owner) error {
	p := &proposal{command: command, owner: owner, result: make(chan error, 1)}
	m, before := &n.metadata, n.plan.Load()
	n.inbox.post(func() { m.add(n.groups[topologyGroup], p) })
	timeout := time.NewTimer(proposalPatience)
	defer timeout.Stop()
	select {
	case err := <-p.result:
		// So that the client can use the change at once, through any node.
		if !n.awaitKnown(p.index, before) {
			return errNoMajority
		}
		return err
	case <-timeout.C:
	case <-n.ctx.Done():
	}
	n.inbox.post(func() { m.pending = slices.DeleteFunc(m.pending, func(other *proposal) bool { return other == p }) })
	return errNoMajority
}

func (m *metadata) add(g *group, p *proposal) {
	m.number++
	p.number, m.pending = m.number, append(m.pending, p)
	p.send(g)
}

func (p *proposal) send(g *group) {
	if p.age = 0; g != nil && !g.paused {
		s := stamp{member: memberOf(g.replica), boot: g.n.boot, number: p.number}
		_ = g.raw.Propose(s.appendTo(slices.Clip(p.command))) // if there is no leader, it goes again when there is
	}
}

func (m *metadata) resend(g *group) {
	for _, p := range m.pending {
		p.send(g)
	}
}

func (m *metadata) tick(n *Node) {
	if len(m.pending) > 0 {
		if m.pending[0].age++; m.pending[0].age >= resendTicks {
			m.resend(n.groups[topologyGroup])
		}
	}
}

func (m *metadata) apply(w *queue.Work, g *group, index uint64, command []byte, s stamp) {
	if g.senders.has(s) {
		return
	}
	g.senders.note(s)
	n := g.n
	mine := new(proposal)
	for s.boot == n.boot && len(m.pending) > 0 && m.pending[0].number <= s.number {
		p := m.pending[0]
		if m.pending = m.pending[1:]; p.number == s.number {
			mine = p
		} else {
			m.add(g, p)
		}
	}
	n.applying.Store(index)
	accessChanged, err := n.topology.Apply(w, index, command, mine.owner)
	if accessChanged && n.journal != nil {
		n.host.ReviewAccess()
	}
	if n.journal != nil {
		n.readPlan()
	}
	if mine.result != nil {
		n.applied.Store(index)
		mine.index = index
		mine.result <- err
	}
}

// abandon fails the proposals that a snapshot has passed, since it does not say how they fared.
func (m *metadata) abandon(g *group) {
	m.pending = slices.DeleteFunc(m.pending, func(p *proposal) bool {
		passed := g.senders.has(stamp{member: memberOf(g.replica), boot: g.n.boot, number: p.number})
		if passed {
			p.result <- errOvertaken
		}
		return passed
	})
}

// topologyApplied is told of each step of the topology's group.
func (n *Node) topologyApplied(g *group) {
	n.applied.Store(g.applied)
	n.applying.Store(g.applied)
	n.news = true
	n.checkSettled(g)
}

// checkSettled notes when the topology is again all that it was before a restart,
// which can forget how much was committed. A leader's first entry comes after all
// that was ever committed before it.
func (n *Node) checkSettled(g *group) {
	if g == nil || g.raw == nil || g.paused || n.settled.Load() {
		return
	}
	if s := g.raw.BasicStatus(); s.Lead != raft.None && g.appliedTerm == s.GetTerm() && g.applied >= min(g.recovered, g.log.last()) {
		n.settled.Store(true)
	}
}
