package stats

import (
	"fmt"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

func TestTotalsAreCurrentAndKeepTheCountsOfDeletedQueues(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		a := n.declare("a")
		n.declare("b")
		n.declare("unused")
		n.publish("a", 7)
		n.publish("b", 5)
		n.get(a, 2)
		node, reading := n.Node()
		equal(t, "queues, ready, published", [3]int{node.Queues, node.Ready, int(node.Published)}, [3]int{3, 10, 12})
		equal(t, "out", reading.Values[Out], 2)

		n.publish("a", 1)
		n.delete("a")
		n.Queue(a) // a listing may still hold it
		n.declare("brief")
		n.delete("brief")
		node, _ = n.Node()
		equal(t, "queues, ready, published", [3]int{node.Queues, node.Ready, int(node.Published)}, [3]int{2, 5, 13})
		equal(t, "created and deleted", [2]uint64{node.QueuesCreated, node.QueuesDeleted}, [2]uint64{4, 2})
		equal(t, "bytes", node.Bytes, 5*bodySize)
		totals, _ := n.VHost(n.session.VHost())
		equal(t, "the one vhost", totals, node.Totals)
	})
}

func TestTotalsStayExactWhileQueuesComeAndGo(t *testing.T) {
	n := startNode(t, vfs.NewMem())
	const clients, rounds = 4, 200
	var running sync.WaitGroup
	for c := range clients {
		client := *n
		client.session, _ = n.broker.Visit("guest", "/")
		running.Go(func() {
			for i := range rounds {
				name := fmt.Sprint(c, "-", i)
				q := client.declare(name)
				client.publish(name, 3)
				client.Queue(q)
				client.get(q, 1)
				if i%2 == 0 {
					client.delete(name)
				}
				client.Node()
			}
		})
	}
	running.Wait()
	node, _ := n.Node()
	const all = clients * rounds
	equal(t, "queues, ready, published, got", [4]int{node.Queues, node.Ready, int(node.Published), int(node.GotNoAck)}, [4]int{all / 2, all, 3 * all, all})
}

func TestEveryCountOfAQueueIsSummed(t *testing.T) {
	var stats queue.Stats
	for _, field := range reflect.VisibleFields(reflect.TypeOf(stats)) {
		if v := reflect.ValueOf(&stats).Elem().FieldByIndex(field.Index); v.CanUint() {
			v.SetUint(1)
		} else if v.CanInt() && field.Name != "LastUsed" {
			v.SetInt(1)
		}
	}
	var sum Sum
	sum.move(&nothing, &stats)
	equal(t, "the sum of one", sum.Stats, stats)
}

func TestAnnexesAreCountedApart(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		n.declare("q", map[string]any{"x-message-ttl": 1, "x-dead-letter-exchange": "missing"})
		n.publish("q", 4)
		time.Sleep(time.Second)
		node, reading := n.Node()
		equal(t, "listed queues, ready, published", [3]int{node.Queues, node.Ready, int(node.Published)}, [3]int{1, 0, 4})
		equal(t, "lost", node.Lost.Ready, 4)
		equal(t, "created", node.QueuesCreated, 1)
		if node.Lost.Disk == 0 || reading.Values[Disk] != node.Lost.Disk {
			t.Errorf("the node's disk is %d, and that of the lost-and-found %d", reading.Values[Disk], node.Lost.Disk)
		}
	})
}

func TestRatesFollowTheTrafficAndFallToZero(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		q, other := n.declare("q"), n.declare("other")
		steadily(7500*time.Millisecond, func() {
			n.publish("q", 4)
			n.get(q, 1)
			n.publish("nowhere", 2)
		})
		_, node := n.Node()
		_, vhost := n.VHost(q.VHost)
		got := n.Queue(q)
		near(t, "in", got.Rates[In], 200, 0.01)
		near(t, "out", got.Rates[Out], 50, 0.01)
		near(t, "growth", got.Rates[Depth], 150, 0.01)
		near(t, "the vhost's", vhost.Rates[In], 200, 0.01)
		near(t, "the node's", node.Rates[In], 300, 0.01)
		near(t, "dropped", node.Rates[Dropped], 100, 0.01)
		equal(t, "the keys", [2]float64(n.RatesOf([]*topology.Queue{other, q}, In)), [2]float64{0, got.Rates[In]})
		x := q.VHost.Exchange("")
		counts := x.Stats()
		near(t, "the exchange's", n.ExchangeRates(x, &counts).In, 300, 3)
		if _, idle := got.IdleSince(time.Now()); idle {
			t.Error("a busy queue is idle")
		}

		stopped := time.Now()
		time.Sleep(12 * time.Second)
		got = n.Queue(q)
		equal(t, "rates", got.Rates, Rates{})
		equal(t, "the exchange's", n.ExchangeRates(x, &counts), ExchangeRates{})
		since, idle := got.IdleSince(time.Now())
		equal(t, "idle", idle, true)
		near(t, "idle since", since.Sub(stopped), 0, slotLength)
	})
}

// countingClient is a connection with one channel, whose counts a test sets.
type countingClient struct {
	broker.Client
	mu        sync.Mutex
	published uint64
}

func (*countingClient) Name() string { return "client" }

func (c *countingClient) Info(bool) broker.ConnectionInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	return broker.ConnectionInfo{BytesReceived: int64(c.published) * bodySize, Channels: []broker.ChannelInfo{{Number: 1, Published: c.published}}}
}

func TestConnectionsAndChannelsHaveRatesAtTheFirstAsking(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		client := new(countingClient)
		session, err := n.broker.Connect("guest", "/", client)
		must(t, err)
		for _, each := range []int{10, 1} {
			time.Sleep(time.Hour)
			steadily(3*time.Second, func() {
				n.publish("nowhere", each)
				client.mu.Lock()
				defer client.mu.Unlock()
				client.published += uint64(each)
			})
			info, want := client.Info(true), float64(50*each)
			received, _ := n.ConnectionRates(session, &info)
			near(t, "bytes", received, want*bodySize, want*bodySize/50)
			near(t, "messages", n.ChannelRates(session, &info.Channels[0]).Published, want, want/50)
		}
		reopened := broker.ChannelInfo{Number: 1, Published: 3}
		near(t, "a channel with the same number", n.ChannelRates(session, &reopened).Published, 1, 0.1)
	})
}

func TestSamplesGiveRunningTotalsAndLevels(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		q := n.declare("q")
		time.Sleep(12 * time.Second)
		n.publish("q", 10)
		time.Sleep(20 * time.Second)
		n.publish("q", 5)
		n.get(q, 12)
		time.Sleep(11 * time.Second)
		n.publish("q", 1) // after the newest sample

		r, err := NewRange(40, 10)
		must(t, err)
		for name, samples := range map[string][]Sample{"queue": n.QueueSamples(r, q), "vhost": n.VHostSamples(r, q.VHost), "node": n.NodeSamples(r)} {
			var got [5][2]int64
			for i, s := range samples {
				got[i] = [2]int64{s.Values[In], s.Values[Ready]}
				equal(t, "time", s.At.Sub(n.Started()), time.Duration(40-10*i)*time.Second)
			}
			equal(t, name, got, [5][2]int64{{15, 3}, {10, 10}, {10, 10}, {0, 0}, {0, 0}})
		}
	})
}

func TestBadRangesAreRefused(t *testing.T) {
	for _, bad := range [][2]int64{{0, 5}, {60, 0}, {-1, -1}, {int64(week) + 1, 3600}, {60, 1 << 62}, {86400, 1}} {
		if _, err := NewRange(bad[0], bad[1]); err == nil {
			t.Errorf("an age of %d at an increment of %d was accepted", bad[0], bad[1])
		}
	}
}

func TestAnIdleNodeIsLeftAlone(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		declared, used := n.declare("declared"), n.declare("used")
		n.publish("used", 1)
		time.Sleep(time.Hour)
		lastLook := func() int64 {
			synctest.Wait()
			n.mu.Lock()
			defer n.mu.Unlock()
			return n.now
		}
		before := lastLook()
		time.Sleep(24 * time.Hour)
		equal(t, "the last look", lastLook(), before)
		equal(t, "the record of a declared queue", recordOf(declared), &blank)
		if r := recordOf(used); r.live != nil || cap(r.log) > 128 {
			t.Errorf("a queue that was used once holds %d bytes of log, and %v", cap(r.log), r.live)
		}
	})
}

func TestWhatIsDeletedIsLetGo(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		n.declare("q")
		steadily(3*time.Second, func() { n.publish("q", 1) })
		_, err := n.broker.DeleteVHost(n.session.VHost())
		must(t, err)
		time.Sleep(time.Hour)
		n.mu.Lock()
		defer n.mu.Unlock()
		equal(t, "vhosts", len(n.vhosts), 0)
		equal(t, "bytes of logs", n.recorder.bytes, cap(n.node.log))
	})
}
