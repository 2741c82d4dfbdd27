package cluster_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/api"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

// between separates the frames or records of an input, so that they can grow and shrink.
var between = []byte("\xfe|\xfe")

// FuzzPeer sends any frames to a cluster of one, whose queues have messages and a
// consumer. A peer may take or spoil those. But the node must not fail, must serve
// a new queue, and must recover from whatever it has recorded.
func FuzzPeer(f *testing.F) {
	for _, frames := range cluster.Forgeries() {
		f.Add(bytes.Join(frames, between))
	}
	collectRarely(f)
	f.Fuzz(func(t *testing.T, frames []byte) {
		disk := furnished(t)
		bubble.Run(t, func(t *testing.T) {
			bt.Must(t, withTarget(t, disk, func(n *target) {
				n.ready(t)
				n.hold(t, 2)
				recorded := n.Journal().End()
				split := bytes.Split(frames, between)
				if slices.ContainsFunc(split, cluster.Asks) {
					tracker := stats.Start(n.Broker, silent)
					defer tracker.Stop()
					api.NewServer(api.Options{Broker: n.Broker, Logger: silent, Stats: tracker, Node: "n0"})
				}
				bubble.WantInProportion(t, len(frames), func() {
					for _, frame := range split {
						n.Send(t, frame)
						synctest.Wait()
					}
				})
				if n.Journal().End() != recorded {
					bt.Must(t, withTarget(t, n.FS(), func(*target) {}))
				}
				n.wantService(t)
			}))
		})
	})
}

// hold gives the quorum queue a consumer with that many unacked messages.
func (n *target) hold(t *testing.T, messages int32) {
	w, h := n.Work(), new(holder)
	h.room.Store(messages)
	bt.Must(t, n.Queue.Subscribe(w, &queue.Consumer{Sink: h}))
	w.Finish()
	synctest.Wait()
	bt.Equal(t, "the consumer's room", h.Credit(), 0)
}

func (n *target) wantService(t *testing.T) {
	session, err := n.Visit("guest", "/")
	bt.Must(t, err)
	w := n.Work()
	defer w.Finish()
	_, err = session.DeclareQueue(w, topology.QueueSpec{Name: "new", Durable: true}, false)
	bt.Must(t, err)
	bodies, err := n.drain(session.VHost().Queue("new").Queue)
	bt.Must(t, err)
	bt.Equal(t, "messages in a new queue", len(bodies), 0)
}

// snapshot is what a leader sends of the topology's group, or of the quorum queue's.
type snapshot struct {
	ofTopology    bool
	data, records []byte
}

func (n *target) groupOf(s snapshot) uint32 {
	if s.ofTopology {
		return cluster.TopologyGroup
	}
	return n.Queue.Place.Group
}

// soundSnapshot is from a copy of the furnished node that has gone on: its quorum
// queue has lost "a" and gained "d" and "e", and there is an exchange "later".
func soundSnapshot(t *testing.T, ofTopology bool) snapshot {
	disk, s := furnished(t), snapshot{ofTopology: ofTopology}
	ahead := changed(t, disk, func(ch *bt.Channel) {
		_, _, err := ch.Get("quorum", true)
		bt.Must(t, err)
		ch.Put("quorum", "d", "e")
		bt.Must(t, ch.ExchangeDeclare("later", "topic", true, false, false, false, nil))
		bt.Must(t, ch.QueueBind("quorum", "#", "later", false, nil))
	})
	bubble.Run(t, func(t *testing.T) {
		var reach []queue.Ref
		bt.Must(t, withTarget(t, disk, func(n *target) { n.ready(t); reach = n.Reach() }))
		bt.Must(t, withTarget(t, ahead, func(n *target) {
			n.ready(t)
			var records [][]byte
			s.data, records = n.Snapshot(t, n.groupOf(s), reach)
			s.records = bytes.Join(records, between)
		}))
	})
	return s
}

// install sends the furnished node a snapshot. If the node takes it, there is a
// power cut, and then is given the node that has recovered.
func install(t *testing.T, s snapshot, then func(*testing.T, *target)) (installed bool) {
	disk := furnished(t)
	bubble.Run(t, func(t *testing.T) {
		var left vfs.FS
		err := withTarget(t, disk, func(n *target) {
			n.ready(t)
			var records [][]byte
			if len(s.records) > 0 {
				records = bytes.Split(s.records, between)
			}
			bubble.WantInProportion(t, len(s.data)+len(s.records), func() { installed = n.SendSnapshot(n.groupOf(s), s.data, records) })
			left = alone(n.FS()).FS
		})
		if installed {
			err = errors.Join(err, withTarget(t, left, func(n *target) { then(t, n) }))
		}
		// A node stops if it cannot be what its leader says it is, but it says why.
		if err != nil && !strings.Contains(err.Error(), "snapshot") && !strings.Contains(err.Error(), "cluster") {
			t.Fatal(err)
		}
	})
	return installed
}

func TestAForgedSnapshotIsInstalledAndOutlastsAPowerCut(t *testing.T) {
	bt.Equal(t, "the queue's is installed", install(t, soundSnapshot(t, false), func(t *testing.T, n *target) {
		n.ready(t)
		bodies, err := n.drain(n.Queue.Queue)
		bt.Must(t, err)
		bt.Equal(t, "messages", bodies, []string{"b", "c", "d", "e"})
	}), true)
	bt.Equal(t, "the topology's is installed", install(t, soundSnapshot(t, true), func(t *testing.T, n *target) {
		bt.Equal(t, "the new exchange is there", n.Topology().VHost("/").Exchange("later") != nil, true)
	}), true)
}

// FuzzSnapshot has a deposed node install any snapshot. It may refuse one, or stop
// and say why. If it takes it, it must recover from what it has written.
//
// An input is laid over a sound snapshot: the bytes that it keeps of the beginning,
// its own, and what is left once some are dropped. Sound ones cannot be seeds,
// since each process makes up its own cluster.
func FuzzSnapshot(f *testing.F) {
	for _, part := range []uint8{0, 1, 2} {
		f.Add(part, uint16(0), uint16(0), []byte{})
		for at := uint16(1); at < 1000; at *= 5 {
			f.Add(part, at, uint16(1), []byte{2})
		}
	}
	collectRarely(f)
	var sound []snapshot
	f.Fuzz(func(t *testing.T, part uint8, keep, drop uint16, own []byte) {
		if sound == nil {
			sound = []snapshot{soundSnapshot(t, true), soundSnapshot(t, false)}
		}
		s := sound[min(part%3, 1)]
		edited := &s.data
		if part%3 == 2 {
			edited = &s.records
		}
		at := int(keep) % (len(*edited) + 1)
		*edited = slices.Concat((*edited)[:at], own, (*edited)[min(at+int(drop), len(*edited)):])
		install(t, s, func(t *testing.T, n *target) {
			if s.ofTopology {
				time.Sleep(300 * time.Millisecond) // it may be any cluster's now, and never be steady
				return
			}
			n.ready(t)
			_, _ = n.drain(n.Queue.Queue) // it may hold anything, or have been spoilt
		})
	})
}
