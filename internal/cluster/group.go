package cluster

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// group is this node's replica of one Raft group. It is guarded by Node.mu.
type group struct {
	n       *Node
	id      uint32
	replica uint64
	raw     *raft.RawNode // nil during recovery
	log     raftLog
	// recovered is the last index that its log had at the start.
	recovered uint64

	// The state machine's own part. The rest is the queues, or the topology.
	applied, appliedTerm uint64
	conf                 *pb.ConfState
	senders              senders

	unsynced []unsynced    // responses that wait for the journal
	applying []*pb.Message // committed entries, of which the first waits for the topology
	// paused is set from a snapshot's arrival until a checkpoint has it.
	paused bool
	leadership
}

type unsynced struct {
	at        journal.Position
	responses []*pb.Message
}

// newGroup makes a replica: a founder's, whose log begins after a first entry that
// is taken as read, or an empty one that waits for a snapshot.
func (n *Node) newGroup(id uint32, replica uint64, founders []uint64) *group {
	g := &group{n: n, id: id, replica: replica, conf: pb.EnsureConfState(nil), senders: senders{}}
	g.log = raftLog{MemoryStorage: raft.NewMemoryStorage(), g: g}
	if len(founders) > 0 {
		g.reset(1, 1, &pb.ConfState{Voters: founders})
		g.log.setState(1, 0, 1)
	}
	n.groups[id] = g
	return g
}

// reset has the log begin after that entry, which has been applied.
func (g *group) reset(index, term uint64, conf *pb.ConfState) {
	g.applied, g.appliedTerm, g.conf, g.applying = index, term, pb.EnsureConfState(conf), nil
	g.log.reset(index, term)
	if g.id == topologyGroup && !g.paused {
		g.n.applied.Store(index)
		g.n.applying.Store(index)
	}
}

func (g *group) start() (err error) {
	defer func() { // Raft refuses stored state that makes no sense by panicking
		if refusal := recover(); refusal != nil {
			err = fmt.Errorf("the stored state of Raft group %d: %v", g.id, refusal)
		}
	}()
	g.recovered = g.log.last()
	g.raw, err = raft.NewRawNode(&raft.Config{
		ID: g.replica, ElectionTick: electionTicks, HeartbeatTick: 1, Storage: &g.log, Applied: g.applied,
		AsyncStorageWrites: true, CheckQuorum: true, PreVote: true, StepDownOnRemoval: true,
		MaxSizePerMsg: 1 << 20, MaxCommittedSizePerReady: 8 << 20, MaxInflightMsgs: 4096, MaxInflightBytes: 16 << 20,
		// A service must know which of its records can still be committed.
		DisableProposalForwarding: g.id != topologyGroup,
		Logger:                    raftLogger{g.n.log.With("group", g.id)},
	})
	if slices.Equal(g.conf.GetVoters(), []uint64{g.replica}) {
		g.campaignIn = 1
	}
	return err
}

// keepGroups makes the replicas that the plan puts on this member, and drops those
// that it no longer does.
func (n *Node) keepGroups(member uint32) {
	plan := n.plan.Load()
	for _, planned := range append([]Group{*plan.group(topologyGroup)}, plan.Groups...) {
		ids := slices.Concat(planned.Replicas, planned.Leaving)
		g, i := n.groups[planned.ID], slices.IndexFunc(ids, on(member))
		if g != nil && (i < 0 || g.replica != ids[i]) {
			n.recordDrop(g)
			g.drop()
			g = nil
		}
		if g != nil || i < 0 {
			continue
		}
		var founders []uint64
		if slices.Contains(planned.Founders, ids[i]) {
			founders = planned.Founders
		}
		g = n.newGroup(planned.ID, ids[i], founders)
		n.recordBirth(g, founders)
		if err := g.start(); err != nil {
			delete(n.groups, g.id)
			n.host.Fail(err)
			return
		}
		if founders != nil && planned.Lead == member {
			g.eager = electionTicks / 2
			_ = g.raw.Campaign() // it is tried again with each tick
		}
	}
}

func (g *group) drop() {
	g.endService()
	delete(g.n.groups, g.id)
	w := g.n.work()
	defer w.Finish()
	for _, q := range g.n.replicasOf(g.id) {
		q.Clear(w)
	}
}

// advance does all that the group can do now, and reports whether there was any.
func (g *group) advance(w *queue.Work) (busy bool) {
	if g.paused {
		return false
	}
	for len(g.unsynced) > 0 && g.unsynced[0].at <= g.n.journal.Durable() {
		responses := g.unsynced[0].responses
		g.unsynced[0], g.unsynced = unsynced{}, g.unsynced[1:]
		g.deliver(responses)
	}
	for len(g.applying) > 0 && g.applyAll(w, g.applying[0].GetEntries()) {
		responses := g.applying[0].GetResponses()
		g.applying[0], g.applying, busy = nil, g.applying[1:], true
		g.deliver(responses)
	}
	if !g.raw.HasReady() {
		return busy
	}
	ready := g.raw.Ready()
	if ready.SoftState != nil {
		g.noteRole()
	}
	for _, m := range ready.Messages {
		switch m.GetTo() {
		case raft.LocalAppendThread:
			g.persist(w, m)
		case raft.LocalApplyThread:
			g.applying = append(g.applying, m)
		default:
			g.deliver([]*pb.Message{m})
		}
	}
	return true
}

func (g *group) deliver(messages []*pb.Message) {
	for _, m := range messages {
		switch {
		case m.GetTo() == g.replica:
			_ = g.raw.Step(m) // it refuses only what is out of date
		case m.GetType() == pb.MsgSnap:
			g.sendSnapshot(m)
		case !g.n.sendRaft(g.id, m):
			g.raw.ReportUnreachable(m.GetTo())
		}
	}
}

// persist does what a MsgStorageAppend asks. Its responses follow the sync.
func (g *group) persist(w *queue.Work, m *pb.Message) {
	if m.Term != nil {
		g.log.setState(m.GetTerm(), m.GetVote(), m.GetCommit())
	}
	if !raft.IsEmptySnap(m.GetSnapshot()) {
		g.install(w, m)
		return
	}
	g.log.append(m.GetEntries())
	if m.Term != nil || len(m.GetEntries()) > 0 {
		g.log.recorded = g.n.recordAppend(g, m.GetEntries())
	}
	if len(m.GetResponses()) > 0 {
		// An answer waits for entries and votes, but not for a commit index alone.
		if len(m.GetEntries()) > 0 || g.log.voted {
			g.log.needed, g.log.voted = g.log.recorded, false
			g.n.journal.Notify(g.log.needed, &g.n.inbox)
		}
		g.unsynced = append(g.unsynced, unsynced{g.log.needed, m.GetResponses()})
	}
}

// applyAll reports false if an entry has to wait.
func (g *group) applyAll(w *queue.Work, entries []*pb.Entry) bool {
	for _, e := range entries {
		if e.GetIndex() <= g.applied {
			continue
		}
		done, err := g.apply(w, e)
		if err != nil {
			g.n.host.Fail(fmt.Errorf("entry %d of Raft group %d: %w", e.GetIndex(), g.id, err))
		}
		if !done || err != nil {
			return false
		}
		if g.applied, g.appliedTerm = e.GetIndex(), e.GetTerm(); g.id == topologyGroup {
			g.n.topologyApplied(g)
		}
	}
	return true
}

func (g *group) apply(w *queue.Work, e *pb.Entry) (done bool, err error) {
	if e.GetType() == pb.EntryConfChange {
		change := new(pb.ConfChange)
		if err := proto.Unmarshal(e.GetData(), change); err != nil {
			return false, err
		}
		g.reconfigure(change)
		return true, nil
	}
	if len(e.GetData()) == 0 {
		return true, nil
	}
	body, s, err := unstamp(e.GetData())
	if err != nil {
		return false, err
	}
	if g.id == topologyGroup {
		g.n.metadata.apply(w, g, e.GetIndex(), body, s)
		return true, nil
	}
	// The record may be about a queue that this node has yet to hear of.
	if s.topology > g.n.applied.Load() {
		return false, nil
	}
	if len(body) > 0 {
		if err := w.Replay(body); err != nil {
			return false, err
		}
	}
	g.senders.note(s)
	g.committed(w, e, s)
	return true, nil
}

func (g *group) reconfigure(change *pb.ConfChange) {
	if g.raw != nil {
		g.conf, g.n.news = g.raw.ApplyConfChange(change), true
		return
	}
	// In recovery there is no Raft yet to ask.
	id := change.GetNodeId()
	others := func(ids []uint64) []uint64 {
		return slices.DeleteFunc(slices.Clone(ids), func(x uint64) bool { return x == id })
	}
	next := &pb.ConfState{Voters: others(g.conf.GetVoters()), Learners: others(g.conf.GetLearners())}
	switch change.GetType() {
	case pb.ConfChangeAddNode:
		next.Voters = append(next.Voters, id)
	case pb.ConfChangeAddLearnerNode:
		next.Learners = append(next.Learners, id)
	default:
	}
	g.conf = pb.EnsureConfState(next)
}
