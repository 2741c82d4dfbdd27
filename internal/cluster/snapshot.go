package cluster

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

// A replica that the log can no longer serve is brought level on a lane of its own:
//
//  1. The leader sends Raft's message, and how far its topology has got.
//  2. The receiver says how far each of its queues reaches.
//  3. The leader streams what they lack, a block at a time, as ordinary records.
//     Queues run on meanwhile; the entries that follow the snapshot's index
//     change nothing that is there already.
//  4. The receiver steps the message, and answers Raft once a checkpoint has it all.
//
// A transfer that breaks off leaves a longer prefix, from which the next goes on.

var errReplicaGone = errors.New("the replica is no longer there, or is the leader")

// The messages of steps 1 and 2.
type (
	snapshotOffer struct{ Topology uint64 }
	snapshotWants struct{ Reach map[queue.ID][]queue.Ref }
)

func (g *group) sendSnapshot(m *pb.Message) {
	n, to := g.n, m.GetTo()
	if _, busy := g.sending[to]; busy {
		return // its end is reported for this one too
	}
	if g.sending == nil {
		g.sending = map[uint64]uint64{}
	}
	g.sending[to] = m.GetSnapshot().GetMetadata().GetIndex()
	n.wg.Go(func() {
		result := raft.SnapshotFinish
		if err := n.streamSnapshot(g, m); err != nil {
			n.log.Debug("a snapshot was not sent; will try again", "group", g.id, "error", err)
			result = raft.SnapshotFailure
			n.pause(redialPause)
		}
		n.inbox.post(func() {
			delete(g.sending, to)
			g.raw.ReportSnapshot(to, result)
		})
	})
}

func (n *Node) streamSnapshot(g *group, m *pb.Message) error {
	n.state.Lock()
	var name, address string
	if p := n.peerNumbered(memberOf(m.GetTo())); n.up(p) {
		name, address = p.name, p.address
	}
	n.state.Unlock()
	if address == "" {
		return queue.ErrUnavailable
	}
	l, _, err := n.dial(name, address, laneSnapshot)
	if err != nil {
		return err
	}
	defer l.close()
	replicas := n.replicasOf(g.id)
	l.send(frameRaft, func(w *codec.Writer) {
		w.Uint(uint64(g.id))
		*w, _ = proto.MarshalOptions{}.MarshalAppend(*w, m) // its own types always encode
	})
	l.sendJSON(snapshotOffer{n.applying.Load()})
	var wants snapshotWants
	if err := l.receiveJSON(&wants); err != nil {
		return err
	}
	// Only this read would notice a receiver that has stopped.
	finished := make(chan error, 1)
	n.wg.Go(func() {
		defer l.close()
		finished <- l.receiveJSON(new(struct{}))
	})

	w := n.work()
	defer w.Finish()
	for _, q := range replicas {
		err := q.CatchUp(w, wants.Reach[q.ID()], func(record []byte) error {
			n.mu.Lock()
			held := n.groups[g.id] == g // or else its queues have been emptied
			n.mu.Unlock()
			if !held {
				return errReplicaGone
			}
			if l.sendBytes(frameRecord, record); l.backlog() > 1<<20 {
				return l.flush()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	l.sendJSON(struct{}{})
	return <-finished
}

func (n *Node) receiveSnapshot(l *link) error {
	kind, payload, err := l.receive()
	if err != nil {
		return err
	}
	r := &codec.Reader{Rest: payload}
	id, m := readRaft(r)
	var offer snapshotOffer
	if err := l.receiveJSON(&offer); err != nil || r.Err != nil || kind != frameRaft || m.GetType() != pb.MsgSnap {
		return errors.Join(err, codec.ErrMalformed)
	}
	if id != topologyGroup && !n.await(proposalPatience, func() bool { return n.applied.Load() >= offer.Topology }) {
		return errors.New("the topology has not caught up")
	}
	// with runs f on the replica that the snapshot is for.
	with := func(f func(g *group) error) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if g := n.groups[id]; g != nil && g.replica == m.GetTo() && g.svc == nil && !g.paused && n.entering == nil {
			return f(g)
		}
		return errReplicaGone
	}
	wants := snapshotWants{Reach: map[queue.ID][]queue.Ref{}}
	err = with(func(*group) error {
		for _, q := range n.replicasOf(id) {
			wants.Reach[q.ID()] = q.Reach()
		}
		return nil
	})
	if err == nil {
		l.sendJSON(wants)
	}
	for err == nil {
		if kind, payload, err = l.receive(); err != nil || kind != frameRecord {
			break
		}
		n.host.AwaitRoom(l.ctx.Done())
		err = with(func(*group) error { return n.store.Replay(payload) })
	}
	if err == nil {
		err = with(func(g *group) error { return g.raw.Step(m) })
	}
	if err != nil {
		return err
	}
	n.inbox.signal.Send()
	l.sendJSON(struct{}{})
	return l.flush()
}

// install takes in the snapshot of a MsgStorageAppend. No record could stand for
// it, so the group does nothing more until a checkpoint does.
func (g *group) install(w *queue.Work, m *pb.Message) {
	n, meta := g.n, m.GetSnapshot().GetMetadata()
	r := &codec.Reader{Rest: m.GetSnapshot().GetData()}
	g.senders = readSenders(r)
	err := r.Err
	if err == nil && g.id == topologyGroup {
		n.applying.Store(meta.GetIndex())
		err = n.topology.Install(w, r.Rest)
	}
	if g.paused = true; err != nil {
		n.host.Fail(fmt.Errorf("a snapshot of Raft group %d: %w", g.id, err))
		return
	}
	superseded := g.applying
	g.reset(meta.GetIndex(), meta.GetTerm(), meta.GetConfState())
	g.applying = superseded // Raft still counts them as under way
	g.log.append(m.GetEntries())
	if g.id == topologyGroup {
		n.metadata.abandon(g)
		n.host.ReviewAccess()
		n.readPlan()
	}
	n.wg.Go(func() {
		for n.host.Checkpoint() != nil {
			if !n.pause(downAfter) {
				return
			}
		}
		n.inbox.post(func() {
			if g.paused = false; g.id == topologyGroup {
				n.topologyApplied(g) // only now may its new queues be given messages
			}
			g.unsynced = append(g.unsynced, unsynced{0, m.GetResponses()})
		})
	})
}
