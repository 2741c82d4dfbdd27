package cluster_test

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/topology"
)

func TestNodeWithDataBecomesTheFirstMember(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		first, other := w.machines[2], w.machines[0]
		first.alone(func() {
			ch := first.channel()
			ch.Put(ch.DeclareQueue("classic", bt.Durable, nil), "c1", "c2")
			ch.Put(ch.DeclareQueue("quorum", bt.Durable, quorum()), "q1", "q2")
			ch.DeclareExchange("later", "x-delayed-message", bt.Durable, amqp.Table{"x-delayed-type": "fanout"})
			ch.Bind(ch.DeclareQueue("due", bt.Durable, quorum()), "later", "")
			delayed := bt.Text("d1")
			delayed.Headers = amqp.Table{"x-delay": 60_000}
			ch.Send("later", "", delayed)
			astray := ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"})
			bt.Must(t, ch.Publish(astray, "", false, false, bt.Text("l1")))
			time.Sleep(time.Second)
			core := first.running.Load()
			bt.Must(t, core.Await(core.Topology().PutUser("ann", func(*topology.User, bool) error { return nil })))
		})
		w.startAll()
		other.channel().WantQueue("classic", "c1", "c2")
		bt.Equal(t, "the messages on each replica", w.awaitAgreement("quorum", nil), 2)
		for _, m := range w.machines {
			bt.Equal(t, "the messages at "+m.name, m.held("quorum").Ready, 2)
		}

		// What it brought is now the cluster's.
		first.wipe()
		time.Sleep(time.Minute)
		ch := other.channel()
		ch.WantQueue("quorum", "q1", "q2")
		ch.WantQueue("due", "d1")
		declared := other.running.Load().Topology()
		bt.Equal(t, "whether the user exists", declared.User("ann") != nil, true)
		lost := 0
		for q := range declared.VHost("/").Annexes() {
			if q.Annex.Role == topology.Lost {
				lost += q.Local().Stats().Ready
			}
		}
		bt.Equal(t, "the messages in the lost-and-found", lost, 1)
	})
}

func TestReplicaCatchesUpOnABacklogFarBeyondItsMemory(t *testing.T) {
	const count, size = 6000, 4 * kib
	for _, wiped := range []bool{false, true} {
		t.Run(fmt.Sprint("wiped=", wiped), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.startAll()
				late, ch := w.machines[2], w.machines[0].channel()
				name := ch.Queue(quorum())
				if late.kill(); wiped {
					late.wipe()
				}
				confirms := make([]*amqp.DeferredConfirmation, count)
				for i := range confirms {
					var err error
					confirms[i], err = ch.PublishWithDeferredConfirm("", name, false, false, bt.Text(string(bt.Body(i, size))))
					bt.Must(t, err)
					if i >= 100 && !confirms[i-100].Wait() {
						t.Fatalf("message %d was nacked", i-100)
					}
				}
				bt.Equal(t, "the last confirm", confirms[count-1].Wait(), true)
				time.Sleep(5 * time.Second) // for the leader to let go of its log

				late.start()
				pool, most := late.running.Load().Pool(), int64(0)
				for deadline := time.Now().Add(patience); late.held(name).Ready < count && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
					most = max(most, pool.Used())
				}
				if most > 2*pool.Budget() {
					t.Errorf("it used %d bytes of memory, with a budget of %d", most, pool.Budget())
				}
				w.awaitSteady()

				// Its copy has to be whole, and on its disk, once it alone is left.
				w.cutPower(late)
				w.startAll()
				for _, m := range w.machines[:2] {
					_, err := late.node().Remove(m.name, false)
					bt.Must(t, err)
					m.wantFailure("removed")
					w.awaitSteady()
				}
				deliveries, err := late.channel().Consume(name, "", true, false, false, false, nil)
				bt.Must(t, err)
				for i := range count {
					bt.Equal(t, "the next message", bt.NumberOf(string(bt.Receive(t, "a delivery", deliveries).Body)), i)
				}
			})
		})
	}
}

func TestClassicQueueIsUnavailableWhileItsNodeIsDown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		home, ch := w.machines[1], w.machines[0].channel()
		name := home.channel().Queue(nil)
		ch.Put(name, "before")
		watcher := w.machines[2].channel()
		cancels := watcher.NotifyCancel(make(chan string, 1))
		watcher.Subscribe(name, nil).Next("before")

		w.cutPower(home)
		bt.Equal(t, "a publish under way", ch.Offer("", name, bt.Text("during")), bt.Nacked)
		bt.Equal(t, "a later publish", ch.Offer("", name, bt.Text("during")), bt.Nacked)
		bt.Receive(t, "the consumer's cancel", cancels)

		w.startAll()
		ch.Put(name, "after")
		ch.WantQueue(name, "before", "after")
	})
}

// The node that is cut off from the declaring one still hears a majority.
func TestAcknowledgedBindingHoldsAcrossAPartialPartition(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		near, far := w.machines[0].channel(), w.machines[2].channel()
		name := w.machines[1].channel().Queue(nil)
		w.net.sever("n0", "n2")
		time.Sleep(3 * time.Second)
		near.Bind(name, "amq.direct", "key")
		time.AfterFunc(5*time.Second, w.net.mend)
		bt.Equal(t, "a publish through the far node", far.Offer("amq.direct", "key", bt.Text("routed")), bt.Acked)
		near.WantQueue(name, "routed")
	})
}

func TestCommittedAckSurvivesABrokenLane(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		ch := w.machines[0].channel()
		name := ch.Queue(quorum())
		for delay := range 30 {
			ch.Put(name, "once")
			tx := w.machines[1].dial().TxChannel()
			d := tx.Take(name, "once")
			bt.Must(t, d.Ack(false))
			time.AfterFunc(time.Duration(delay)*time.Millisecond, func() { w.net.reset(1) })
			err := tx.TxCommit()
			time.Sleep(3 * time.Second)
			if err == nil {
				ch.WantQueue(name)
			} else {
				ch.Purge(name)
			}
		}
	})
}

func TestSuccessorOfASingleActiveConsumerSkipsNothing(t *testing.T) {
	for _, ending := range []string{"close", "cancel", "kill"} {
		t.Run(ending, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.startAll()
				ch, first, second := w.machines[0].channel(), w.machines[1].channel(), w.machines[2].channel()
				name, bodies := ch.Queue(quorum("x-single-active-consumer", true)), numbered(60, 16)
				bt.Must(t, first.Qos(10, 0, false))
				firsts, err := first.Consume(name, "first", false, false, false, false, nil)
				bt.Must(t, err)
				successor := second.Subscribe(name, nil)
				ch.Put(name, bodies...)
				// These acks call for more, which are on their way when it ends.
				for range 10 {
					bt.Must(t, bt.Receive(t, "a delivery", firsts).Ack(false))
				}
				next := 10
				switch time.Sleep(time.Microsecond); ending {
				case "close":
					bt.Must(t, first.Close())
				case "cancel":
					bt.Must(t, first.Cancel("first", false))
					for range firsts {
						next++
					}
				default:
					bt.Receive(t, "a delivery that follows the acks", firsts)
					time.Sleep(time.Second)
					w.machines[1].kill()
				}
				for _, body := range bodies[next:] {
					successor.Next(body)
				}
			})
		})
	}
}

func TestExclusiveQueueGoesWithItsNode(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		name := w.machines[1].channel().DeclareQueue("mine", bt.Exclusive, nil)
		bt.Equal(t, "whether another node knows it", w.machines[0].queue(name) != nil, true)
		w.cutPower(w.machines[1])
		bt.Eventually(t, "another node knowing it", func() bool { return w.machines[0].queue(name) != nil }, false)
	})
}

func TestNodeThatIsCutOffStopsWithoutWaitingForACommit(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startAll()
		name, tx := w.machines[0].channel().Queue(quorum()), w.machines[0].dial().TxChannel()
		w.cutPower(w.machines[1:]...)
		bt.Must(t, tx.Publish("", name, false, false, bt.Text("stranded")))
		result := make(chan error, 1)
		go func() { result <- tx.TxCommit() }()
		time.Sleep(3 * time.Second)
		began := time.Now() // The bubble's clock does not depend on the machine.
		bt.Must(t, w.machines[0].stop())
		bt.Equal(t, "whether it stopped at once", time.Since(began) < 5*time.Second, true)
		bt.Equal(t, "whether the commit failed", <-result != nil, true)
	})
}
