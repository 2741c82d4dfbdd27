package stats

import (
	"fmt"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
)

func TestABurstShowsWholeWhereverItFalls(t *testing.T) {
	for _, length := range []time.Duration{0, 87 * time.Millisecond, 600 * time.Millisecond, 990 * time.Millisecond} {
		for _, offset := range []time.Duration{0, 455 * time.Millisecond, 955 * time.Millisecond} {
			t.Run(fmt.Sprint(length, " from ", offset), func(t *testing.T) {
				onNode(t, func(t *testing.T, n *testNode) {
					q := n.declare("q")
					time.Sleep(70*time.Second + offset + time.Microsecond)
					began := time.Now()
					for range 100 {
						n.publish("q", 50)
						time.Sleep(length / 99)
					}
					n.get(q, 5000)
					time.Sleep(10 * time.Second)
					for name, c := range map[string]Capacity{
						"queue": n.QueueCapacity(time.Minute, q), "vhost": n.VHostCapacity(time.Minute, q.VHost), "node": n.NodeCapacity(time.Minute).Capacity,
					} {
						equal(t, name+" in", c.Of[In].Peak, 5000)
						equal(t, name+" out", c.Of[Out].Peak, 5000)
						near(t, name+" average", c.Of[In].Average, 5000.0/60, 1.5)
						near(t, name+" time", c.Of[In].PeakAt.Sub(began), length, slotLength)
					}
				})
			})
		}
	}
}

func TestASteadyFlowPeaksAtItsRate(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		q := n.declare("q")
		flow := func() { n.publish("q", 2) }
		steadily(5*time.Second, flow)
		in := n.QueueCapacity(time.Minute, q).Of[In]
		equal(t, "peak", in.Peak, 100)
		near(t, "average over the history that there is", in.Average, 100, 0.01)

		n.publish("q", 1000)
		steadily(2*time.Second, flow)
		equal(t, "peak with a spike", n.QueueCapacity(time.Minute, q).Of[In].Peak, 1100)
	})
}

func TestPeaksRatesAndAveragesHoldAmongManyBusyQueues(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		const others = roomyLives + 1
		q := n.declare("q")
		for i := range others {
			_, _, err := n.broker.Topology().DeclareQueue(q.VHost, topology.QueueSpec{Name: fmt.Sprint(i)}, nil)
			must(t, err)
		}
		steps, extra := 0, 0
		flow := func() { // Each of the others gets one a second.
			for i := steps % 50; i < others; i += 50 {
				n.publish(fmt.Sprint(i), 1)
			}
			n.publish("q", 2+extra)
			steps++
		}
		// The tracker slows down once a look has found many changed, and stays so.
		steadily(20*time.Millisecond, func() {
			for range 50 {
				flow()
			}
			n.get(q, 100)
		})
		steadily(20*time.Second-20*time.Millisecond, flow)
		n.mu.Lock()
		equal(t, "pace and crowding", fmt.Sprint(n.pace(), n.recorder.crowded(nil)), "500ms true")
		n.mu.Unlock()
		c := n.QueueCapacity(10*time.Second, q)
		near(t, "steady peak", c.Of[In].Peak, 100, 2)
		near(t, "steady rate", c.Of[In].Now, 100, 2)
		near(t, "average depth", c.Of[Depth].Average, 1545, 15)
		near(t, "the node's steady peak", n.NodeCapacity(10 * time.Second).Of[In].Peak, others+100, 50)

		steadily(800*time.Millisecond, flow)
		extra = 50
		steadily(400*time.Millisecond, flow)
		extra = 0
		steadily(2*time.Second, flow)
		near(t, "peak with a burst across two seconds", n.QueueCapacity(time.Minute, q).Of[In].Peak, 1100, 2)
	})
}

func TestEachWindowHasItsOwnPeak(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		q := n.declare("q")
		bursts := []struct {
			size        int
			ago, window time.Duration
		}{
			{500, 8 * 24 * time.Hour, 0},
			{400, 3 * 24 * time.Hour, Retention},
			{300, 5 * time.Hour, 24 * time.Hour},
			{200, 10 * time.Minute, time.Hour},
			{100, 30 * time.Second, time.Minute},
		}
		end := time.Now().Add(9 * 24 * time.Hour)
		for _, b := range bursts {
			time.Sleep(time.Until(end.Add(-b.ago)))
			n.publish("q", b.size)
			time.Sleep(time.Second)
			n.get(q, b.size)
		}
		time.Sleep(time.Until(end))
		for _, b := range bursts[1:] {
			c := n.QueueCapacity(b.window, q)
			for _, m := range []Metric{In, Depth} {
				equal(t, fmt.Sprint("peak over ", b.window), c.Of[m].Peak, int64(b.size))
				equal(t, "its age", end.Sub(c.Of[m].PeakAt), b.ago)
			}
		}
	})
}

func TestAStandingBacklogCountsForAllOfTheWindow(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		q := n.declare("q")
		n.publish("q", 100)
		time.Sleep(2 * time.Hour)
		c := n.QueueCapacity(time.Hour, q)
		equal(t, "depth", c.Of[Depth], Usage{100, 100, 100, n.Since(time.Hour)})
		equal(t, "in", c.Of[In], Usage{})
		equal(t, "drains in", c.DrainsIn, Never)

		n.get(q, 100)
		time.Sleep(45 * time.Minute)
		c = n.QueueCapacity(time.Hour, q)
		near(t, "average depth", c.Of[Depth].Average, 25, 0.01)
		equal(t, "drains in", c.DrainsIn, 0)
	})
}

func TestForecastsFollowThePresentRate(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		n.disk.SetCapacity(1 << 30)
		q := n.declare("q")
		steadily(10*time.Second, func() { n.publish("q", 20) })
		c := n.NodeCapacity(time.Minute)
		want := time.Duration(float64(c.DiskFree-c.DiskFreeLimit) / (float64(q.Stats().Disk) / 10) * float64(time.Second))
		near(t, "disk full in", c.DiskFullIn, want, want/100)
		equal(t, "drains in", c.DrainsIn, Never)

		time.Sleep(time.Minute)
		steadily(10*time.Second, func() { n.get(q, 4) })
		near(t, "drains in", n.QueueCapacity(time.Minute, q).DrainsIn, 40*time.Second, time.Second/10)
		equal(t, "disk full in", n.NodeCapacity(time.Minute).DiskFullIn, Never)
	})
}
