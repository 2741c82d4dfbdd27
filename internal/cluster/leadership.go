package cluster

import (
	"maps"
	"math/rand/v2"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/leveret-mq/leveret/internal/queue"
)

// leadership is what a group keeps about leading, or wanting to.
type leadership struct {
	svc     *service
	svcTerm uint64
	// opening is the number in the stamp of the entry that will begin a service.
	// All that came before it is then applied, or never will be.
	opening, openingTerm uint64

	lead       uint64 // as last seen
	ticks      int
	eager      int // ticks on which to call an election, while there is no leader
	campaignIn int // ticks until it calls one
	restUntil  int // the tick before which it changes nothing more
	// The commit index at the last two whole seconds, against which lag is told.
	marks [2]uint64
	// sending is the index of the snapshot on its way to each replica.
	sending map[uint64]uint64
}

func (g *group) leads() bool { return g.raw.BasicStatus().RaftState == raft.StateLeader }

// noteRole is called when the leader, or this replica's role, may have changed.
func (g *group) noteRole() {
	s := g.raw.BasicStatus()
	if s.RaftState != raft.StateLeader || g.svcTerm != s.GetTerm() {
		g.endService()
	}
	if s.Lead != g.lead && s.Lead != raft.None {
		g.eager, g.campaignIn = 0, 0
		if g.id == topologyGroup {
			g.n.metadata.resend(g)
		}
	}
	g.lead, g.n.news = s.Lead, true
	g.open()
}

// open has a leader that is not serving, or about to hand over, begin to.
func (g *group) open() {
	s := g.raw.BasicStatus()
	if g.id == topologyGroup || g.svc != nil || s.RaftState != raft.StateLeader || s.LeadTransferee != raft.None || g.openingTerm == s.GetTerm() {
		return
	}
	first := stamp{number: rand.Uint64(), topology: g.n.applied.Load()}
	if g.raw.Propose(first.appendTo(nil)) == nil {
		g.opening, g.openingTerm = first.number, s.GetTerm()
	}
}

// committed is told of each entry that has been applied.
func (g *group) committed(w *queue.Work, e *pb.Entry, s stamp) {
	switch {
	case g.svc != nil && e.GetTerm() == g.svcTerm:
		g.svc.advance(s.position)
	case g.raw != nil && s.member == 0 && s.number == g.opening && g.openingTerm == g.raw.BasicStatus().GetTerm() && g.leads():
		g.svc, g.svcTerm, g.n.news = newService(g.n, g.id, e.GetIndex(), maps.Clone(g.senders)), g.openingTerm, true
		for _, q := range g.n.replicasOf(g.id) {
			q.Serve(w, g.svc)
		}
		g.n.state.Lock()
		g.n.services[g.id] = g.svc
		g.n.state.Unlock()
	}
}

// propose puts a service's entry into the log, unless that service has ended.
// If Raft will not have it, none after it may get in either.
func (g *group) propose(svc *service, entry []byte) {
	if g.svc == svc && (g.raw.BasicStatus().GetTerm() != g.svcTerm || g.raw.Propose(entry) != nil) {
		g.endService()
	}
}

func (g *group) endService() {
	svc := g.svc
	if g.svc, g.openingTerm = nil, 0; svc == nil {
		return
	}
	n := g.n
	n.news = true
	n.state.Lock()
	delete(n.services, g.id)
	n.state.Unlock()
	svc.end()
	w := n.work()
	defer w.Finish()
	for _, q := range n.replicasOf(g.id) {
		q.Retire(w)
	}
}

// mourn has the groups that a member led replace it now, rather than when they
// would notice. The voters go in turn, so as not to split the vote.
func (n *Node) mourn(member uint32) {
	for _, g := range n.groups {
		if g.paused || memberOf(g.raw.BasicStatus().Lead) != member {
			continue
		}
		_ = g.raw.ForgetLeader() // it fails only with lease reads, which are not used
		voters := slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(g.conf.GetVoters()), on(member))))
		if i := slices.Index(voters, g.replica); i >= 0 {
			g.campaignIn = 1 + 2*((i+int(g.id))%len(voters))
		}
	}
}

func (g *group) tick() {
	if g.paused {
		return
	}
	g.raw.Tick()
	s := g.raw.BasicStatus()
	if g.ticks++; g.ticks%10 == 0 {
		g.marks = [2]uint64{g.marks[1], s.GetCommit()}
	}
	if s.Lead == raft.None && (g.campaignIn == 1 || g.eager > 0 && s.RaftState != raft.StateCandidate) {
		_ = g.raw.Campaign() // the timeout follows if it comes to nothing
	}
	g.campaignIn, g.eager = max(g.campaignIn-1, 0), max(g.eager-1, 0)
	if s.RaftState == raft.StateLeader {
		g.open()
		if plan := g.n.plan.Load(); plan != nil && plan.group(g.id) != nil && g.ticks >= g.restUntil {
			g.follow(plan, plan.group(g.id))
		}
	}
	g.trim()
}

// trim lets go of applied entries. An idle group keeps none.
func (g *group) trim() {
	n := g.n
	// Raft hears only of whole batches being applied, and reads the rest before it campaigns.
	applied := g.raw.BasicStatus().Applied
	needed := applied
	if g.leads() {
		g.raw.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			if index, ok := g.sending[id]; ok {
				needed = min(needed, index)
			} else if n.memberUp(memberOf(id)) {
				needed = min(needed, p.Match)
			}
		})
	}
	g.log.trim(min(needed, g.marks[0]), 0)
	g.log.trim(needed, keptTail/len(n.groups))
	g.log.trim(applied, max(keptForFollower/len(n.groups), keptForFollower/3))
}

func (n *Node) memberUp(number uint32) bool {
	n.state.Lock()
	defer n.state.Unlock()
	return n.up(n.peerNumbered(number))
}

// heirs returns the voters that could lead at once, and should.
func (g *group) heirs(plan *Plan) (heirs []uint64) {
	planned := plan.group(g.id)
	g.raw.WithProgress(func(id uint64, kind raft.ProgressType, p tracker.Progress) {
		m := plan.numbered(memberOf(id))
		if id != g.replica && kind == raft.ProgressTypePeer && g.keepsUp(p) && m != nil && !m.Draining && !m.Leaving &&
			planned != nil && slices.Contains(planned.Replicas, id) && g.n.memberUp(m.Number) {
			heirs = append(heirs, id)
		}
	})
	slices.Sort(heirs)
	return heirs
}

func (g *group) keepsUp(p tracker.Progress) bool {
	return p.State == tracker.StateReplicate && p.Match >= max(g.marks[1], 1)
}

// follow takes one step towards the plan. It adds before it removes, so the group
// is never weaker than it need be, except that a replica whose disk is gone goes first.
func (g *group) follow(plan *Plan, planned *Group) {
	progress := map[uint64]tracker.Progress{}
	g.raw.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { progress[id] = p })
	complete := len(planned.Replicas) > 0
	for id := range progress {
		if id != g.replica && plan.removed(memberOf(id)) {
			g.change(pb.ConfChangeRemoveNode, id)
			return
		}
	}
	for _, id := range planned.Replicas {
		switch p, known := progress[id]; {
		case !known:
			g.change(pb.ConfChangeAddLearnerNode, id)
			return
		case p.IsLearner && g.keepsUp(p):
			g.change(pb.ConfChangeAddNode, id)
			return
		case p.IsLearner:
			complete = false
		}
	}
	for id, p := range progress {
		if id != g.replica && !slices.Contains(planned.Replicas, id) && (complete || p.IsLearner) {
			g.change(pb.ConfChangeRemoveNode, id)
			return
		}
	}

	me, heirs := plan.numbered(memberOf(g.replica)), g.heirs(plan)
	switch i := slices.IndexFunc(heirs, on(planned.Lead)); {
	case planned.Steer && i >= 0:
		g.handOver(heirs[i])
	case len(heirs) > 0 && (me == nil || me.Draining || me.Leaving || g.n.leaving.Load() || !slices.Contains(planned.Replicas, g.replica)):
		g.handOver(heirs[int(g.id)%len(heirs)])
	}
}

func (g *group) change(kind pb.ConfChangeType, id uint64) {
	// Raft passes over a change while another is under way, and the next tick tries again.
	_ = g.raw.ProposeConfChange(&pb.ConfChange{Type: kind.Enum(), NodeId: &id})
}

func (g *group) handOver(to uint64) {
	g.endService()
	g.raw.TransferLeader(to)
	g.restUntil = g.ticks + 3*electionTicks // if it fails, serve for a while first
}

func (g *group) claim() claim {
	c := claim{Group: g.id, Term: g.raw.BasicStatus().GetTerm()}
	if g.svc != nil {
		c.Epoch = g.svc.epoch
	}
	g.raw.WithProgress(func(id uint64, kind raft.ProgressType, p tracker.Progress) {
		c.Replicas = append(c.Replicas, tracked{ID: id, Voter: kind == raft.ProgressTypePeer, Lag: max(g.marks[0], p.Match) - p.Match})
	})
	if plan := g.n.plan.Load(); plan != nil {
		c.Heirs = len(g.heirs(plan))
	}
	return c
}
