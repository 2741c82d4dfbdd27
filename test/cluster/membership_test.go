package cluster_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// inWorld runs a test in a bubble, with three nodes that have not been started.
func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, rand.New(rand.NewPCG(1, 0)))) })
}

// channel opens a channel in confirm mode.
func (m *machine) channel() *bt.Channel { return m.dial().Channel() }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want one with %q", err, text)
	}
}

// wantFailure waits for the node to stop by itself.
func (m *machine) wantFailure(text string) {
	m.w.t.Helper()
	select {
	case <-m.running.Load().Failed():
	case <-time.After(patience):
	}
	wantError(m.w.t, m.stop(), text)
}

// wantService checks that a quorum queue can be declared and used.
func (w *world) wantService() {
	w.t.Helper()
	up := w.up()
	ch := up[0].channel()
	name := ch.Queue(quorum())
	up[len(up)-1].channel().Put(name, "hello")
	ch.WantQueue(name, "hello")
}

func TestNodesFormOneClusterInAnyOrder(t *testing.T) {
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		for _, gap := range []time.Duration{0, 5050 * time.Millisecond, 8 * time.Second} {
			t.Run(fmt.Sprint(order, gap), func(t *testing.T) {
				inWorld(t, func(_ *testing.T, w *world) {
					for _, i := range order {
						w.machines[i].start()
						time.Sleep(gap)
					}
					w.awaitSteady()
					w.wantService()
				})
			})
		}
	}
}

func TestFormingSurvivesCrashesAtAnyMoment(t *testing.T) {
	bt.Seeds(t, 30, 5, func(t *testing.T, rng *rand.Rand) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, rng)
			for range 10 {
				for _, i := range rng.Perm(3) {
					w.machines[i].start()
				}
				time.Sleep(time.Duration(rng.IntN(150)) * time.Millisecond)
				if m := bt.Pick(rng, w.machines...); rng.IntN(2) == 0 {
					m.kill()
				} else {
					w.cutPower(m)
				}
			}
			w.startAll()
			w.wantService()
		})
	})
}

func TestClusterShrinksToOneNodeAndKeepsItsMessages(t *testing.T) {
	for last := range 3 {
		t.Run(fmt.Sprint("n", last), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.startAll()
				ch := w.machines[last].channel()
				name := ch.Queue(quorum())
				ch.Put(name, "a", "b")
				for _, m := range w.machines {
					if m != w.machines[last] {
						_, err := m.node().Remove(m.name, false)
						bt.Must(t, err)
						m.wantFailure("has been removed from the cluster")
						w.awaitSteady()
					}
				}
				ch.WantQueue(name, "a", "b")
				w.wantService()
			})
		})
	}
}

func TestWrongSecretIsRefused(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.machines[2].options.Cluster.Secret = "another secret"
		for _, m := range w.machines {
			m.start()
		}
		w.machines[2].wantFailure("a different LEVERET_CLUSTER_SECRET")
		w.awaitSteady()
		w.wantService()
	})
}

func TestDuplicateNameIsRefused(t *testing.T) {
	for _, copied := range []bool{false, true} {
		t.Run(fmt.Sprint("copied=", copied), func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				w.startAll()
				original, twin := w.machines[1], w.addMachine(w.machines[1].options.Cluster.Peers)
				o := twin.options.Cluster
				delete(o.Peers, twin.name)
				if o.Name, o.Peers["n1"] = "n1", twin.address; copied {
					twin.disk = original.disk.Crash(w.rng)
				}
				twin.start()
				twin.wantFailure("the name 'n1' is taken by a node that is running")
				w.awaitSteady()
				w.wantService()
			})
		})
	}
}

func TestDirectoryOfAnotherClusterIsRefused(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.startAll()
		m := w.machines[2]
		foreign := m.disk.Crash(w.rng)
		for _, m := range w.machines {
			m.wipe()
		}
		w.startAll()
		m.kill()
		own := m.disk
		m.disk = foreign
		m.start()
		m.wantFailure("data directory belongs to another cluster")
		m.disk = own
		w.startAll()
	})
}

func TestDirectoryOfAClusterNeedsItsSettings(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		m, other := w.machines[1], w.machines[2]
		bt.Must(t, m.stop())
		bt.Must(t, other.stop())
		settings := m.options.Cluster
		m.options.Cluster = nil
		wantError(t, m.open(), "it belongs to node 'n1' of a cluster: start it with its node and peers settings")
		m.options.Cluster = other.options.Cluster
		wantError(t, m.open(), "it belongs to node 'n1', not 'n2'")
		m.options.Cluster = settings
		w.startAll()
	})
}

func TestSecondNodeWithDataIsRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		m := w.machines[2]
		m.alone(func() { m.channel().Queue(nil) })
		w.machines[0].start()
		w.machines[1].start()
		w.awaitSteady()
		m.start()
		m.wantFailure("to join, it needs an empty data directory")
		m.disk = vfs.NewMem()
		w.startAll()
		bt.Equal(t, "the members", len(m.node().Status().Nodes), 3)
	})
}

// alone runs the node outside any cluster for a while, and kills it.
func (m *machine) alone(meanwhile func()) {
	settings := m.options.Cluster
	m.options.Cluster = nil
	m.start()
	meanwhile()
	m.kill()
	m.options.Cluster = settings
}

func TestLastNodeIsDetachedAndFoundsANewCluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		last, ch := w.machines[2], w.machines[0].channel()
		bodies := numbered(300, kib)
		ch.Put(ch.DeclareQueue("elsewhere", bt.Durable, nil), "gone")
		ch.Put(last.channel().DeclareQueue("here", bt.Durable, nil), "mine")
		ch.Bind(ch.DeclareQueue("replicated", bt.Durable, quorum()), "amq.direct", "key")
		last.channel().DeclareQueue("private", bt.Exclusive, nil)
		ch.Put("replicated", bodies[:299]...)
		bt.Must(t, ch.Take("replicated", bodies[0]).Ack(false))
		// The last confirm needs this node's disk, which then never hears that it was committed.
		w.machines[1].wipe()
		ch.Put("replicated", bodies[299])
		w.cutPower(w.machines...)
		w.machines[0].wipe()

		o := last.options
		o.FS = last.disk
		wantError(t, broker.Detach(o, func(*broker.Salvage) error { return errors.New("declined") }), "declined")
		bt.Must(t, broker.Detach(o, func(s *broker.Salvage) error {
			bt.Equal(t, "what is left", *s, broker.Salvage{Node: "n2", Queues: []broker.SalvagedQueue{
				{VHost: "/", Name: "elsewhere"},
				{VHost: "/", Name: "here", HadCopy: true, Messages: 1},
				{VHost: "/", Name: "replicated", HadCopy: true, Messages: 299},
			}})
			return nil
		}))
		wantError(t, broker.Detach(o, nil), "does not belong to a cluster")
		last.disk = last.disk.Crash(w.rng)
		last.alone(func() { last.channel().Send("amq.direct", "key", bt.Text("alone")) })

		w.startAll()
		ch = w.machines[0].channel()
		ch.WantQueue("elsewhere")
		ch.WantQueue("here", "mine")
		last.wipe()
		ch.WantQueue("replicated", append(bodies[1:], "alone")...)
	})
}

func TestAWrongClockOnOneNodeMovesNoDeadline(t *testing.T) {
	for _, wrong := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		t.Run(wrong.String(), func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				w.startAll()
				odd, ch := w.machines[1], w.machines[0].channel()
				lasting, brief := ch.Queue(quorum("x-message-ttl", 3_600_000)), ch.Queue(quorum("x-message-ttl", 30_000))
				ch.Put(lasting, "before")
				ch.Put(brief, "before")
				odd.kill()
				odd.clockError = wrong
				if odd.start(); wrong > 0 {
					odd.wantFailure("24h0m0s ahead of the cluster's")
					odd.clockError = 0
				}
				w.startAll()
				w.handTo(odd, lasting)
				w.handTo(odd, brief)
				ch.Put(lasting, "after")
				time.Sleep(time.Minute)
				ch.WantQueue(brief)
				w.handTo(w.machines[0], lasting)
				ch.WantQueue(lasting, "before", "after")
			})
		})
	}
}

func TestANodeWithAWrongClockWaitsToHearFromTheOthers(t *testing.T) {
	for _, wrong := range []time.Duration{-24 * time.Hour, 0, 24 * time.Hour} {
		t.Run(wrong.String(), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.startAll()
				odd, far := w.machines[1], w.machines[2]
				odd.kill()
				time.Sleep(5 * time.Second)
				if w.machines[0].node().Status().Topology.Leader == far.name {
					far = w.machines[0]
				}
				w.net.sever(odd.name, far.name)
				odd.clockError = wrong
				odd.start()
				time.Sleep(1500 * time.Millisecond)
				bt.Equal(t, "whether it takes publishes at once", odd.node().Current(), wrong == 0)
				time.Sleep(time.Second) // One peer cannot say whose clock is wrong.
				bt.Equal(t, "whether it takes them in the end", odd.node().Current(), true)
			})
		})
	}
}

func TestRemovingANodeThatAMajorityNeedsIsRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		w.machines[2].kill()
		time.Sleep(3 * time.Second)
		_, err := w.machines[0].node().Remove("n1", true)
		wantError(t, err, "node 'n1' is needed for a majority: without it, 1 of 2 nodes would be up")
		w.wantService()
	})
}

func TestLeadersSpreadAndComeBackAfterARebalance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		first := w.machines[0]
		ch := first.channel()
		for range 12 {
			ch.Queue(quorum())
		}
		led := func() map[string]int {
			w.awaitSteady()
			queues := map[string]int{}
			for _, g := range first.node().Status().Groups {
				queues[g.Leader] += g.Queues
			}
			return queues
		}
		even := map[string]int{"n0": 4, "n1": 4, "n2": 4}
		bt.Equal(t, "the queues that each node leads", led(), even)

		bt.Must(t, first.node().Drain("n1", true))
		bt.Eventually(t, "the queues that a drained node leads", func() int { return led()["n1"] }, 0)
		bt.Must(t, first.node().Drain("n1", false))
		bt.Must(t, first.node().Rebalance())
		bt.Equal(t, "the queues that each node leads after a rebalance", led(), even)
	})
}
