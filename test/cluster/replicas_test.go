package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/queue"
)

// A leader removes a message when it is acked, and records that afterwards. One
// that is deposed in between differs from the others by those messages alone.
func TestAcksThatADeposedLeaderKeptToItselfLoseNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		first := w.machines[0]
		ch := first.channel()
		name := ch.Queue(quorum())
		bodies := numbered(6, 16)
		ch.Put(name, bodies...)
		bt.Equal(t, "the leader", w.leader(name).name, first.name)
		acked := ch.Take(name, bodies[0])
		ch.Take(name, bodies[1])

		w.isolate(first)
		bt.Must(t, acked.Ack(false))
		time.Sleep(5 * time.Second)
		w.net.mend()
		w.awaitSteady()
		bt.Equal(t, "the messages at the old leader", first.numbers(name), []int{1, 2, 3, 4, 5})
		bt.Equal(t, "the messages at the new leader", w.leader(name).numbers(name), []int{0, 1, 2, 3, 4, 5})

		w.handTo(first, name)
		bt.Equal(t, "the messages on each replica", w.awaitAgreement(name, nil), 5)
		first.channel().WantQueue(name, bodies[1:]...)
	})
}

func TestDamageOnOneNodeCostsAQuorumQueueNothing(t *testing.T) {
	for _, when := range []string{"leading", "following", "sending a snapshot"} {
		t.Run(when, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.startAll()
				ch, bodies := w.machines[0].channel(), numbered(600, kib)
				name := ch.Queue(quorum())
				ch.Put(name, bodies...)
				rotten := w.machines[0]
				if when == "following" {
					rotten = w.machines[1]
				}
				bt.Must(t, rotten.stop())
				rotten.rot()
				w.startAll()
				w.handTo(rotten, name)
				if when == "sending a snapshot" {
					w.machines[2].wipe()
					w.startAll()
					w.handTo(w.machines[2], name)
				}
				w.machines[2].channel().WantQueue(name, bodies...)
				bt.Equal(t, "whether the log tells of it", strings.Contains(w.log.String(), "replaced from another replica"), true)
				bt.Equal(t, "the messages given up", rotten.running.Load().Store().Damaged(), 0)
			})
		})
	}
}

func TestDamageOnEveryNodeIsSetAside(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		ch := w.machines[0].channel()
		name := ch.Queue(quorum())
		ch.Put(name, numbered(20, 4*kib)...)
		for _, m := range w.machines { // A copy that is still only in a node's log would escape.
			bt.Eventually(t, "the messages at "+m.name, func() int { return len(m.numbers(name)) }, 20)
		}
		for _, m := range w.machines {
			bt.Must(t, m.stop())
			m.rot()
		}
		w.startAll()
		ch = w.machines[0].channel()
		ch.Put(name, "sound")
		ch.Subscribe(name, nil).Next("sound")
		bt.Equal(t, "the messages given up", w.leader(name).running.Load().Store().Damaged(), 20)
	})
}

func numbered(count, size int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, string(bt.Body(i, size)))
	}
	return bodies
}

// leader returns the machine that serves a queue, or nil.
func (w *world) leader(name string) *machine {
	for _, m := range w.up() {
		if m.queue(name).ServedHere() {
			return m
		}
	}
	return nil
}

// handTo makes a machine the leader of a queue.
func (w *world) handTo(heir *machine, name string) {
	w.t.Helper()
	for _, draining := range []bool{true, false} {
		for _, m := range w.up() {
			if m != heir {
				bt.Must(w.t, heir.node().Drain(m.name, draining))
			}
		}
		bt.Eventually(w.t, "whether "+heir.name+" leads", func() bool { return w.leader(name) == heir }, true)
	}
}

// numbers returns those of the ready messages in the node's own copy of a queue.
func (m *machine) numbers(name string) (numbers []int) {
	m.w.t.Helper()
	if local := m.queue(name).Local(); local != nil {
		bt.Must(m.w.t, local.Scan(queue.ScanOptions{}).Run(m.w.t.Context(), func(found []queue.Sighting) bool {
			for _, s := range found {
				numbers = append(numbers, bt.NumberOf(string(s.Body)))
			}
			return true
		}))
	}
	return numbers
}

// awaitAgreement waits until a queue's replicas hold the same messages in the same
// order, and other nodes none. It returns how many that is. A follower may lack
// those that are settled, if that is not nil: it may have been leading then.
func (w *world) awaitAgreement(name string, settled func(number int) bool) (count int) {
	w.t.Helper()
	w.await(func() string {
		leader := w.leader(name)
		if leader == nil {
			return name + " has no leader"
		}
		status, want := leader.node().Status(), leader.numbers(name)
		holders := slices.Concat(status.Standing(leader.queue(name).Place).Members, []string{leader.name})
		for _, m := range w.up() {
			has, should := m.numbers(name), []int(nil)
			if slices.Contains(holders, m.name) {
				should = slices.DeleteFunc(slices.Clone(want), func(n int) bool { return settled != nil && settled(n) && !slices.Contains(has, n) })
			}
			if held := m.held(name); !slices.Equal(has, should) || held.Ready != len(has) || held.Unacked > 0 || held.Bytes > 0 && len(has) == 0 {
				return fmt.Sprintf("the replicas of %s, on %v, differ: %s counts %d ready, %d unacked and %d bytes, and has\n%v, not\n%v",
					name, holders, m.name, held.Ready, held.Unacked, held.Bytes, has, should)
			}
		}
		count = len(want)
		return ""
	})
	return count
}
