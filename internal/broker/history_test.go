package broker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Each history runs three times, and must give the model's results each time:
// with the default sizes and memory to spare, and with two sets of tiny ones.
func TestQueuesAgreeWithTheModelWhateverTheSizes(t *testing.T) {
	bt.Seeds(t, 12, 2, func(t *testing.T, rng *rand.Rand) {
		seed := rng.Uint64()
		tiny := func() broker.Options {
			return broker.Options{MemoryBudget: bt.Pick[int64](rng, 48*kib, 256*kib, mib), Sizes: broker.Sizes{
				Block:       bt.Pick[int64](rng, 256, kib, 8*kib, 64*kib),
				Segment:     bt.Pick[int64](rng, 4*kib, 64*kib, mib),
				Checkpoint:  bt.Pick[int64](rng, 8*kib, 128*kib, 64*mib),
				JournalFile: bt.Pick[int64](rng, 32*kib, mib),
			}}
		}
		for i, o := range []broker.Options{{MemoryBudget: 1 << 30}, tiny(), tiny()} {
			t.Run(fmt.Sprint("sizes=", i), func(t *testing.T) {
				t.Logf("budget %d, sizes %+v", o.MemoryBudget, o.Sizes)
				h := &history{rig: newRigWith(t, o.MemoryBudget, o.Sizes), rng: rand.New(rand.NewPCG(seed, 0)), neverPaged: i == 0}
				h.run(300)
			})
		}
	})
}

// history does random things to a queue, to its dead-letter queue and to their
// models, one at a time, and compares all that the broker says.
type history struct {
	*rig
	rng *rand.Rand
	// neverPaged says that no message is only on disk, so that byte counts are exact.
	neverPaged bool
	// timed says that messages may have TTLs.
	timed bool

	queue, dead *modelQueue
	raw         *bt.Raw
	held        []heldMessage // by tag
	published   int
	told        []string
}

type heldMessage struct {
	*modelMessage
	from *modelQueue
	tag  uint64
}

func (h *history) note(format string, args ...any) {
	h.told = append(h.told, fmt.Sprintf(format, args...))
}

func (h *history) run(steps int) {
	defer func() {
		if h.t.Failed() {
			h.t.Logf("%+v, after:\n%s", h.queue.rules, strings.Join(h.told[max(len(h.told)-30, 0):], "\n"))
		}
	}()
	h.connect()
	h.declare()
	var actions []func()
	for _, a := range []struct {
		weight int
		do     func()
	}{
		{30, h.publish}, {12, h.get}, {14, h.consume}, {30, h.settle}, {5, h.transact}, {5, h.delay}, {6, h.pass},
		{2, h.reopenChannel}, {1, h.purge}, {2, h.restartCleanly}, {2, h.restartFromPowerCut},
	} {
		actions = append(actions, slices.Repeat([]func(){a.do}, a.weight)...)
	}
	for range steps {
		bt.Pick(h.rng, actions...)()
		h.compareCounts(h.neverPaged)
	}

	h.reopenChannel()
	h.compareCounts(h.neverPaged)
	h.machine.Pass(year, h.Node)
	h.queue.pass(int(year.Hours()))
	h.compareCounts(h.neverPaged)
	h.consumeFrom(h.queue, 0, true)
	h.consumeFrom(h.dead, 0, true)
	h.compareCounts(true)
	h.raw.Close()
	h.wantNoMemoryHeld()
}

func (h *history) connect() {
	h.raw, h.held = h.dial(), nil
	h.raw.Call(&wire.ConfirmSelect{})
}

// dial asks for no notices of being blocked, which a slow machine brings about under a tiny budget.
func (h *history) dial() *bt.Raw {
	login := h.Login()
	login.StartOk.ClientProperties = nil
	return h.RawLogin(h.t, login)
}

func (h *history) declare() {
	r, args := noRules, map[string]any{}
	sometimes := func(name string, value int, rule *int) {
		if h.rng.IntN(3) == 0 {
			args[name], *rule = int64(value), value
		}
	}
	if r.quorum = h.rng.IntN(4) == 0; r.quorum {
		args["x-queue-type"], r.deliveryLimit = "quorum", 20
	}
	sometimes("x-max-length", bt.Pick(h.rng, 1, 30, 150), &r.maxLength)
	sometimes("x-max-length-bytes", bt.Pick(h.rng, 8*kib, 100*kib), &r.maxBytes)
	sometimes("x-delivery-limit", h.rng.IntN(5), &r.deliveryLimit)
	if r.maxPriority = bt.Pick[uint8](h.rng, 0, 0, 2, 9); r.maxPriority > 0 {
		args["x-max-priority"] = int64(r.maxPriority)
	}
	r.overflow = bt.Pick(h.rng, "drop-head", "drop-head", "reject-publish", "reject-publish-dlx")
	args["x-overflow"] = r.overflow

	sometimesHours := func(name string, rule *int) {
		if sometimes(name, h.someHours(), rule); *rule > 0 {
			args[name] = milliseconds(*rule)
		}
	}
	sometimesHours("x-dedup-window", &r.dedupWindow)
	// A message that expires as it awaits a retry would race those that expire in the queue.
	if r.maxLength < 0 && r.maxBytes < 0 {
		sometimesHours("x-delayed-retry-min", &r.retryMin)
	}
	if h.timed = r.retryMin == 0 && h.rng.IntN(4) > 0; h.timed {
		sometimesHours("x-message-ttl", &r.ttl)
	}

	h.queue, h.dead = &modelQueue{name: "queue", rules: r, seen: map[string]sighting{}}, &modelQueue{name: "dead", rules: noRules}
	// Without a dead-letter exchange, a delivery limit fills the lost-and-found.
	if r.deliveryLimit >= 0 || h.rng.IntN(4) > 0 {
		args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"], h.queue.dead = "", h.dead.name, h.dead
	}
	h.raw.Call(&wire.QueueDeclare{Queue: h.dead.name, Durable: true})
	h.raw.Call(&wire.QueueDeclare{Queue: h.queue.name, Durable: true, Arguments: bt.Table(args)})
	h.raw.Call(&wire.ExchangeDeclare{
		Exchange: delayedExchange, Type: "x-delayed-message", Durable: true, Arguments: bt.Table(map[string]any{"x-delayed-type": "fanout"}),
	})
	h.raw.Call(&wire.QueueBind{Queue: h.queue.name, Exchange: delayedExchange})
}

// compareCounts waits for the counts of both queues, since what needs the disk
// is done a little later. The bytes of messages on disk may be estimates, unless
// a limit depends on them.
func (h *history) compareCounts(exactBytes bool) {
	h.t.Helper()
	h.compareWaiting()
	type counts struct{ ready, unacked, bytes, readyBytes int }
	for _, q := range []*modelQueue{h.queue, h.dead} {
		ready := q.ready()
		want := counts{len(ready), len(q.messages) - len(ready), weigh(q.messages), weigh(ready)}
		bt.Eventually(h.t, "ready, unacked, bytes and ready bytes of "+q.name, func() counts {
			stats := h.Stats(h.t, q.name)
			if !exactBytes && q.maxBytes < 0 && len(q.messages) > 0 {
				return counts{stats.Ready, stats.Unacked, want.bytes, want.readyBytes}
			}
			return counts{stats.Ready, stats.Unacked, int(stats.Bytes), int(stats.ReadyBytes)}
		}, want)
	}
}

// compareWaiting waits for the counts of delayed and retrying messages.
func (h *history) compareWaiting() {
	h.t.Helper()
	v := h.Core.Topology().VHost("/")
	for annex, want := range map[topology.Annex]int{
		v.Exchange(delayedExchange).Delays(): len(h.queue.delayed), v.Queue(h.queue.name).Retries(): len(h.queue.retrying),
	} {
		bt.Eventually(h.t, fmt.Sprint("the messages that await a ", annex.Role), func() int {
			if q := v.Annex(annex); q != nil {
				return q.Stats().Ready
			}
			return 0
		}, want)
		// Or else those on their way could make up for others that are yet to expire.
		if q := v.Annex(annex); q != nil {
			w := h.Core.Work()
			q.FinishDeaths(w)
			w.Finish()
		}
	}
}

func (h *history) either() *modelQueue { return bt.Pick(h.rng, h.queue, h.queue, h.dead) }

// receive reads the content of what must be q's next message.
func (h *history) receive(q *modelQueue, m *modelMessage, tag uint64, redelivered, noAck bool) {
	h.t.Helper()
	type seen struct {
		number, size, returns int
		death                 string
		redelivered           bool
	}
	content := h.raw.Content()
	returns, _ := content.Properties.Headers().Get("x-delivery-count")
	death, _ := content.Properties.Headers().Get("x-first-death-reason")
	count, _ := returns.Int()
	bt.Equal(h.t, "the next message of "+q.name,
		seen{bt.NumberOf(content.Body), len(content.Body), int(count), string(death.Data), redelivered},
		seen{m.number, m.size, m.returns, m.death, m.delivered || m.doubtful && redelivered})
	m.delivered, m.unacked = true, true
	if noAck {
		q.remove(m)
	} else {
		h.held = append(h.held, heldMessage{m, q, tag})
	}
}

func (h *history) get() { h.getFrom(h.either()) }

func (h *history) getFrom(q *modelQueue) {
	noAck := h.rng.IntN(3) == 0
	h.note("get from %s, no-ack: %v", q.name, noAck)
	h.raw.Send(&wire.BasicGet{Queue: q.name, NoAck: noAck})
	ready := q.ready()
	if len(ready) == 0 {
		bt.Expect[*wire.BasicGetEmpty](h.raw)
		return
	}
	ok := bt.Expect[*wire.BasicGetOk](h.raw)
	bt.Equal(h.t, "the count in get-ok", int(ok.MessageCount), len(ready)-1)
	h.receive(q, ready[0], ok.DeliveryTag, ok.Redelivered, noAck)
}

func (h *history) consume() {
	h.consumeFrom(h.either(), bt.Pick(h.rng, 1, 5, 20, 130), h.rng.IntN(12) == 0)
}

func (h *history) consumeFrom(q *modelQueue, prefetch int, noAck bool) {
	h.note("consume from %s, prefetch %d, no-ack: %v", q.name, prefetch, noAck)
	h.raw.Call(&wire.BasicQos{PrefetchCount: uint16(prefetch)})
	h.raw.Call(&wire.BasicConsume{Queue: q.name, ConsumerTag: "c", NoAck: noAck})
	for i, m := range q.ready() {
		if !noAck && i == prefetch {
			break
		}
		deliver := bt.Expect[*wire.BasicDeliver](h.raw)
		h.receive(q, m, deliver.DeliveryTag, deliver.Redelivered, noAck)
	}
	h.raw.Call(&wire.BasicCancel{ConsumerTag: "c"})
}

// settle acks, rejects or requeues one delivery, or all up to it.
func (h *history) settle() {
	if len(h.held) == 0 {
		return
	}
	from, multiple, verdict := h.rng.IntN(len(h.held)), h.rng.IntN(3) == 0, bt.Pick(h.rng, "ack", "reject", "requeue", "requeue")
	end, tag := from+1, h.held[from].tag
	if multiple {
		from = 0
	}
	h.note("%s %d up to number %d", verdict, end-from, h.held[end-1].number)
	if verdict == "ack" {
		h.raw.Send(&wire.BasicAck{DeliveryTag: tag, Multiple: multiple})
	} else {
		h.raw.Send(&wire.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: verdict == "requeue"})
	}
	h.raw.Sync()
	h.judge(verdict, from, end)
}

func (h *history) judge(verdict string, from, end int) {
	for _, m := range h.held[from:end] {
		switch verdict {
		case "ack":
			m.from.remove(m.modelMessage)
		case "reject":
			m.from.kill(m.modelMessage, "rejected")
		default:
			m.from.requeue(m.modelMessage)
		}
	}
	h.held = slices.Delete(h.held, from, end)
	h.queue.trim()
}

func (h *history) reopenChannel() {
	h.note("close the channel with %d unacked", len(h.held))
	h.raw.Call(&wire.ChannelClose{})
	h.judge("requeue", 0, len(h.held))
	h.raw.Call(&wire.ChannelOpen{})
	h.raw.Call(&wire.ConfirmSelect{})
}

func (h *history) purge() { h.purgeOf(h.either()) }

func (h *history) purgeOf(q *modelQueue) {
	h.note("purge %s", q.name)
	h.raw.Send(&wire.QueuePurge{Queue: q.name})
	bt.Equal(h.t, "the count in purge-ok", int(bt.Expect[*wire.QueuePurgeOk](h.raw).MessageCount), q.purge())
}

// pass lets time pass while the node runs, and sets the machine's clock, which must not matter.
func (h *history) pass() {
	hours := h.someHours()
	h.note("%d hours pass", hours)
	h.machine.SetError(bt.Pick(h.rng, 0, -30*year, -day, day, 30*year))
	h.machine.Pass(time.Duration(hours)*time.Hour, h.Node)
	h.hurry(h.queue.pass(hours))
}

func (h *history) someHours() int { return 1 + h.rng.IntN(bt.Pick(h.rng, 3, 30, 100)) }

// hurry may act before the node has caught up with the time, where that leaves one right answer.
func (h *history) hurry(released int) {
	if released > 0 || h.queue.limited() {
		return
	}
	switch h.rng.IntN(4) {
	case 0:
		h.consumeFrom(h.queue, 20, false)
	case 1:
		h.getFrom(h.queue)
	case 2:
		if h.queue.dead != nil { // or else the count may include some that have just expired
			h.purgeOf(h.queue)
		}
	}
}

func (h *history) restartCleanly() {
	h.reopenChannel()
	h.compareCounts(h.neverPaged)
	hours := h.rng.IntN(2) * h.someHours()
	h.note("stop for %d hours", hours)
	h.raw.Close()
	h.restart(func() { h.machine.Pass(time.Duration(hours) * time.Hour) })
	h.restarted(false, hours)
}

// restartFromPowerCut cuts the power once all is synced, which leaves one right answer.
func (h *history) restartFromPowerCut() {
	hours := h.rng.IntN(2) * h.someHours()
	h.note("cut the power for %d hours, with %d unacked", hours, len(h.held))
	bt.Must(h.t, h.Core.Journal().Wait(h.Core.Journal().End()))
	h.cutPowerFor([]func(){h.raw.Close}, func() { h.machine.Pass(time.Duration(hours) * time.Hour) })
	h.restarted(true, hours)
}

func (h *history) restarted(powerCut bool, hours int) {
	h.queue.restart(powerCut)
	h.dead.restart(powerCut)
	released := h.queue.pass(hours)
	h.connect()
	h.neverPaged = false
	if hours > 0 {
		h.hurry(released)
	} else if !h.queue.limited() && !h.timed {
		h.compareCounts(true) // Recovery counts again.
	}
}
