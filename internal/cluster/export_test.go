package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// A forged frame is a way, a kind and a payload. The first four ways are the node's
// lane to itself, and the first three put the right group and epoch in front.
const (
	toGroup   = iota // as from a port, to the service of the replicated queues
	toNode           // the same, for classic queues
	fromGroup        // the other way
	bareAnswer
	asStranger // on a connection of its own, whose first frame is a hello
	bareHeader // the same, but it is all of a frame that is sent
	ways
)

// Forger sends a node what no sound peer would, knowing the secret.
type Forger struct {
	Node     *Node
	Queue    *topology.Queue // a replicated one
	stranger net.Conn
}

// Send sends a forged frame. In JSON, CLUSTER stands for the cluster's id.
func (f *Forger) Send(t *testing.T, frame []byte) {
	if len(frame) < 2 {
		return
	}
	n, way, kind, payload := f.Node, frame[0]%ways, frameKind(frame[1]), frame[2:]
	n.state.Lock()
	out, back, group := n.self.client, n.self.visitor.link, f.Queue.Place.Group
	_, claim := n.leader(group)
	n.state.Unlock()
	switch {
	case way >= asStranger:
		f.sendAsStranger(t, way, kind, bytes.ReplaceAll(payload, []byte("CLUSTER"), []byte(n.identity.Load().Cluster)))
	case out == nil:
	case way == toGroup:
		out.sendBytes(kind, fields(uint64(group), claim.Epoch, uint64(0), payload))
	case way == toNode && kind != frameRefresh:
		out.sendBytes(kind, fields(uint64(0), n.boot, uint64(0), payload))
	case way == toNode:
		out.sendBytes(kind, payload)
	case way == fromGroup:
		back.sendBytes(kind, fields(uint64(group), claim.Epoch, payload))
	default:
		back.sendBytes(kind, payload)
	}
}

func (f *Forger) sendAsStranger(t *testing.T, way byte, kind frameKind, payload []byte) {
	n := f.Node
	// Raft trusts its peers, and panics at a message that contradicts its log.
	if _, m := readRaft(&codec.Reader{Rest: payload}); kind == frameRaft && memberOf(m.GetTo()) == n.Number() {
		return
	}
	if f.stranger == nil {
		f.stranger = f.call()
	}
	l := &link{ctx: t.Context()}
	if l.sendBytes(kind, payload); way == bareHeader {
		l.out = payload[:min(len(payload), frameHeaderSize)]
	}
	_, _ = f.stranger.Write(l.out) // the node may have hung up
}

// call returns a connection that is past TLS, whose handshake would be most of an
// input's cost. What the node sends on it is dropped.
func (f *Forger) call() net.Conn {
	near, far := net.Pipe()
	f.Node.wg.Go(func() { f.Node.attend(f.Node.newLink(far, far)) })
	go io.Copy(io.Discard, near) //nolint:errcheck // it ends with the connection
	return near
}

// greeting is the hello of a second member.
func greeting(cluster string, l lane) hello {
	return hello{identity: identity{Name: "n1", Incarnation: 5, Cluster: cluster, Number: 2}, Version: protocolVersion, Lane: l, Boot: 9, Address: "n1:1"}
}

// Reach returns how far the queue has got in its replica.
func (f *Forger) Reach() []queue.Ref { return f.Node.replicasOf(f.Queue.Place.Group)[0].Reach() }

// Snapshot returns what the node would send of a group, whose one queue has that
// reach at the receiver.
func (f *Forger) Snapshot(t testing.TB, id uint32, reach []queue.Ref) (data []byte, records [][]byte) {
	n := f.Node
	n.mu.Lock()
	snapshot, err := n.groups[id].log.Snapshot()
	n.mu.Unlock()
	w := n.work()
	defer w.Finish()
	for _, q := range n.replicasOf(id) {
		err = errors.Join(err, q.CatchUp(w, reach, func(record []byte) error {
			records = append(records, bytes.Clone(record))
			return nil
		}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return snapshot.GetData(), records
}

// SendSnapshot deposes the node in a group, and as the new leader sends it a
// snapshot. Only Raft's own part is sure to be sound. It reports whether the node
// has installed it. The caller is in a bubble.
func (f *Forger) SendSnapshot(id uint32, data []byte, records [][]byte) (installed bool) {
	n := f.Node
	n.mu.Lock()
	g := n.groups[id]
	term, index, conf := g.log.term+1, g.log.last()+100, proto.CloneOf(g.conf)
	n.mu.Unlock()
	send := func(on lane, m *pb.Message, rest func(*link)) {
		m.To, m.From, m.Term = &g.replica, new(replicaID(2, 0)), &term
		encoded, _ := proto.Marshal(m) // its own types always encode
		l := &link{ctx: n.ctx}
		l.sendJSON(greeting(n.ID(), on))
		l.sendBytes(frameRaft, fields(uint64(id), encoded))
		rest(l)
		_, _ = f.call().Write(l.out) // the node may have hung up
		synctest.Wait()
	}
	send(laneRaft, &pb.Message{Type: pb.MsgHeartbeat.Enum()}, func(*link) {})
	snapshot := &pb.Snapshot{Data: data, Metadata: &pb.SnapshotMetadata{Index: &index, Term: &term, ConfState: conf}}
	send(laneSnapshot, &pb.Message{Type: pb.MsgSnap.Enum(), Snapshot: snapshot}, func(l *link) {
		l.sendJSON(snapshotOffer{})
		for _, record := range records {
			l.sendBytes(frameRecord, record)
		}
		l.sendJSON(struct{}{})
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	return g.applied >= index && !g.paused
}

// fields encodes numbers as varints, and takes bytes as they are.
func fields(values ...any) (w codec.Writer) {
	for _, v := range values {
		switch v := v.(type) {
		case int:
			w.Int(int64(v))
		case uint64:
			w.Uint(v)
		case []byte:
			w = append(w, v...)
		case func(*codec.Writer):
			v(&w)
		default:
			text, _ := json.Marshal(v) // the protocol's own types always encode
			w = append(w, text...)
		}
	}
	return w
}

// Forgeries returns conversations that between them have each kind of frame, as a
// sound peer writes it. They are about the queue with id 1, which is replicated,
// and that with id 2.
func Forgeries() (all [][][]byte) {
	frame := func(way byte, kind frameKind, values ...any) []byte {
		return slices.Concat([]byte{way, byte(kind)}, fields(values...))
	}
	m := message.Message{
		Address: wire.AppendAddress(nil, "", "q"), Body: []byte("body"), Persistent: true, Time: 1,
		Properties: wire.BasicProperties{Headers: wire.Table{}.AppendString("k", "v")}.Append(nil),
		Notes:      wire.Table{}.AppendString(message.NoteDiedIn, "q"),
	}
	entry := func(w *codec.Writer) { queue.AppendEntry(w, &m) }
	delivery := func(w *codec.Writer) { queue.AppendDelivery(w, &queue.Delivery{Ref: 1, Returns: 1, Message: m}) }
	texts := func(all ...string) func(*codec.Writer) {
		return func(w *codec.Writer) {
			for _, text := range all {
				w.Text(text)
			}
		}
	}
	word := func(w *codec.Writer) { w.Word(0) }
	for way := range byte(toNode + 1) {
		id := int(way) + 1
		settle := func(handle uint64, verdict queue.Verdict) func(*codec.Writer) {
			return func(w *codec.Writer) {
				writeSettlements(w, []settlement{{holding{queue.ID(id), handle, 0}, 7, verdict}})
			}
		}
		parcel := []byte(fields(1, 1000, 0, 0, 2, []byte("id"), entry, 1, id, 50, 1, 0, 1))
		all = append(all,
			[][]byte{frame(way, frameParcel, 90, 0, 0, 0, parcel), frame(way, frameCall, 91, callGet, id), frame(way, frameParcel, 92, 0, 1, settle(0, queue.Ack), parcel)},
			[][]byte{frame(way, frameCall, 90, callSubscribe, id, 90, 1, word, 0, 0, 1), frame(way, frameGrant, 90, 3, 4),
				frame(way, frameSettle, settle(90, queue.Fail)), frame(way, frameSettle, settle(0, queue.Moved)), frame(way, frameCall, 91, callUnsubscribe, id, 90)},
			[][]byte{frame(way, frameCall, 90, callAsk, id, 5, 0, 0, 0, 9, 0, 1, 0), frame(way, frameCall, 91, callAsk, id, 4), frame(way, frameCall, 92, callAsk, id, 3, 1),
				frame(way, frameCall, 93, callAsk, id, 2, 0), frame(way, frameCall, 94, callAsk, id, 1), frame(way, frameCall, 95, callAsk, id, 0)})
	}
	greet := func(l lane) []byte { return frame(asStranger, frameJSON, greeting("CLUSTER", l)) }
	raft := func(m *pb.Message) []byte {
		m.To, m.From, m.Term = new(replicaID(3, 0)), new(replicaID(2, 0)), new(uint64(2))
		encoded, _ := proto.Marshal(m) // its own types always encode
		return frame(asStranger, frameRaft, 1, encoded)
	}
	var deliveries [][]byte
	for handle := range 10 { // one of which is the consumer's
		deliveries = append(deliveries, frame(fromGroup, frameDeliveries, 1, handle, delivery))
	}
	return append(all, deliveries,
		[][]byte{frame(fromGroup, frameResult, 1, 0, 1, 0), frame(fromGroup, frameReply, 1, 0, 3, delivery), frame(fromGroup, frameCancel, 5)},
		[][]byte{frame(bareAnswer, frameStats, 1, new(queue.Report).Append), frame(bareAnswer, frameRefresh, 1, 0), frame(toNode, frameRefresh, 1, 0)},
		[][]byte{frame(toNode, frameRefresh, 1, texts("guest", "GET", "/api/connections?", "")), frame(toNode, frameRefresh, 2, texts("", "", "", "", "/", ""), 0)},
		[][]byte{greet(laneRaft), raft(&pb.Message{Type: pb.MsgApp.Enum(), Entries: []*pb.Entry{{Data: []byte("data")}}}),
			frame(asStranger, frameJSON, status{Applied: 1, Current: true, Time: 1, Echoes: map[string]int64{"n0": 1},
				Groups: []claim{{Group: 1, Epoch: 1, Term: 9, Replicas: []tracked{{ID: 1, Voter: true}}}}})},
		[][]byte{greet(laneSnapshot), raft(&pb.Message{Type: pb.MsgSnap.Enum()}), frame(asStranger, frameJSON, snapshotOffer{1})},
		[][]byte{greet(laneLoan), frame(asStranger, frameJSON, loan{1, 0, 3})},
		[][]byte{greet(laneClient), frame(asStranger, frameSettle, 1, 1, 1, 0)},
		[][]byte{greet(laneJoin)}, [][]byte{greet(laneFound)},
		[][]byte{greet(laneProbe), frame(bareHeader, 0, []byte{0, 0, 0, 0x3f, byte(frameJSON)})})
}

// Asks reports that a forged frame may be a question for the node's API.
func Asks(frame []byte) bool { return len(frame) > 2 && frameKind(frame[1]) == frameRefresh }

// TopologyGroup is the id of the group that every node is in.
const TopologyGroup = topologyGroup
