package stats

import (
	"fmt"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

// manyQueues returns queues that each hold a few messages.
func manyQueues(b *testing.B, count int) (*testNode, []*topology.Queue) {
	n, queues := startNode(b, vfs.NewMem()), make([]*topology.Queue, count)
	for i := range queues {
		var err error
		queues[i], _, err = n.broker.Topology().DeclareQueue(n.session.VHost(), topology.QueueSpec{Name: fmt.Sprint(i)}, nil)
		must(b, err)
		n.publish(queues[i].Name, 1+i%7)
	}
	n.Node()
	return n, queues
}

func BenchmarkRankQueues(b *testing.B) {
	n, queues := manyQueues(b, 100_000)
	for b.Loop() {
		Rank(n.Counts(queues, func(s *queue.Stats) int64 { return int64(s.Ready) }), true, 100)
	}
}

// BenchmarkVisit is what the tracker spends on one changed queue among many, ten
// times a second at most.
func BenchmarkVisit(b *testing.B) {
	n, queues := manyQueues(b, 10_000)
	for i := 0; i < b.N; i += len(queues) {
		b.StopTimer()
		n.mu.Lock()
		for _, q := range queues {
			n.publish(q.Name, 1)
			n.get(q, 1)
		}
		b.StartTimer()
		n.look()
		n.mu.Unlock()
	}
}

// BenchmarkLightlyBusy is what the tracker spends on each message when 10,000 queues
// have been passing on a few a second for a while.
func BenchmarkLightlyBusy(b *testing.B) {
	for _, perSecond := range []int{1, 10} {
		b.Run(fmt.Sprint("rate=", perSecond), func(b *testing.B) {
			n, queues := manyQueues(b, 10_000)
			n.mu.Lock()
			defer n.mu.Unlock()
			n.asleep = false
			next := 0
			pass := func(length time.Duration, messages int) {
				b.StopTimer()
				for range messages {
					q := queues[next%len(queues)]
					n.publish(q.Name, 1)
					n.get(q, 1)
					next += 7
				}
				n.broker.Store().Reach(n.now - n.now%int64(length) + int64(length))
				b.StartTimer()
				n.look()
			}
			for range 40 {
				pass(time.Second, len(queues))
			}
			b.ResetTimer()
			for sent := 0; sent < b.N; {
				pace := n.pace()
				messages := len(queues) * perSecond * int(pace/slotLength) / slotsPerSecond
				pass(pace, messages)
				sent += messages
			}
		})
	}
}
