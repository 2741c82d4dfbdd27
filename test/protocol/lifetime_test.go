package protocol_test

import (
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func locked(queue string) string {
	return "RESOURCE_LOCKED - cannot obtain exclusive access to locked " + inVhost("queue", queue)
}

func TestOthersMayOnlyPublishToAnExclusiveQueue(t *testing.T) {
	b := start(t)
	owner := b.Channel(t)
	queue := owner.DeclareQueue(b.Name(), bt.Exclusive, nil)
	owner.Bind(queue, "amq.direct", queue)
	other := b.Raw(t)
	for _, method := range []wire.Method{
		&wire.QueueDeclare{Queue: queue, Exclusive: true},
		&wire.QueueDeclare{Queue: queue, Passive: true},
		&wire.BasicGet{Queue: queue},
		&wire.BasicConsume{Queue: queue},
		&wire.QueueBind{Queue: queue, Exchange: "amq.direct"},
		&wire.QueueUnbind{Queue: queue, Exchange: "amq.direct", RoutingKey: queue},
		&wire.QueuePurge{Queue: queue},
		&wire.QueueDelete{Queue: queue},
	} {
		wantRefused(t, other, method, 405, locked(queue))
	}
	other.Put(queue, "a")
	owner.WantQueue(queue, "a")
}

func TestAnExclusiveQueueLivesAsLongAsItsConnection(t *testing.T) {
	b := start(t)
	ch, observer := b.Channel(t), b.Dial(t)
	queue := ch.DeclareQueue(b.Name(), bt.Exclusive, nil)
	ch.Put(queue, "a")
	bt.Must(t, ch.Close())
	ch.Conn.Channel().WantQueue(queue, "a")
	bt.Must(t, ch.Conn.Close())
	bt.Equal(t, "there after close-ok", observer.HasQueue(queue), false)

	r := b.Raw(t)
	r.Call(&wire.QueueDeclare{Queue: queue, Exclusive: true})
	r.Close()
	wantGone(t, observer, queue)
}

func wantGone(t *testing.T, conn *bt.Conn, queue string) {
	t.Helper()
	bt.Eventually(t, "the queue's existence", func() bool { return conn.HasQueue(queue) }, false)
}

func TestRedeclareComparesExclusiveButNotItsDurability(t *testing.T) {
	b := start(t)
	r, shared := withQueue(t, b)
	private := b.Name()
	r.Call(&wire.QueueDeclare{Queue: private, Exclusive: true})
	r.Call(&wire.QueueDeclare{Queue: private, Exclusive: true, Durable: true})
	wantRefusals(t, r, []refusal{
		{&wire.QueueDeclare{Queue: private}, 405, locked(private)},
		{&wire.QueueDeclare{Queue: shared, Durable: true, Exclusive: true}, 405, locked(shared)},
	})
}

func TestAnAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	b := start(t)
	for name, leave := range map[string]func(*bt.Raw){
		"cancel":           func(r *bt.Raw) { r.Call(&wire.BasicCancel{ConsumerTag: "last"}) },
		"channel close":    func(r *bt.Raw) { r.Call(&wire.ChannelClose{}) },
		"connection close": func(r *bt.Raw) { r.Call(&wire.ConnectionClose{}) },
		"lost socket":      (*bt.Raw).Close,
	} {
		t.Run(name, func(t *testing.T) {
			ch, last := b.Channel(t), b.Raw(t)
			queue := ch.DeclareQueue(b.Name(), bt.AutoDelete, nil)
			last.Call(&wire.BasicConsume{Queue: queue, ConsumerTag: "last"})
			ch.Subscribe(queue, nil).Cancel()
			bt.Equal(t, "consumers", ch.Inspect(queue).Consumers, 1)
			leave(last)
			wantGone(t, ch.Conn, queue)
		})
	}
}

func TestAnAutoDeleteQueueThatNeverHadAConsumerStays(t *testing.T) {
	ch := open(t)
	queue := ch.DeclareQueue(ch.Name(), bt.AutoDelete, nil)
	ch.Put(queue, "a", "b")
	bt.Must(t, ch.Take(queue, "a").Ack(false))
	bt.Must(t, ch.Conn.Close())
	ch.Conn.Broker.Channel(t).WantQueue(queue, "b")
}

func TestAnAutoDeleteExchangeGoesWithTheLastBindingFromIt(t *testing.T) {
	ch := open(t)
	declare := func() string { return ch.DeclareExchange(ch.Name(), "direct", bt.AutoDelete, nil) }
	exchange, queue := declare(), ch.Queue(nil)
	bt.Must(t, ch.QueueUnbind(queue, "never bound", exchange, nil))
	bt.Must(t, ch.ExchangeBind(exchange, "to", "amq.direct", false, nil))
	bt.Must(t, ch.ExchangeUnbind(exchange, "to", "amq.direct", false, nil))
	ch.Bind(queue, exchange, "a", "b")
	bt.Must(t, ch.QueueUnbind(queue, "a", exchange, nil))
	bt.Equal(t, "there with one binding left", ch.Conn.HasExchange(exchange), true)
	bt.Must(t, ch.QueueUnbind(queue, "b", exchange, nil))
	bt.Equal(t, "there with none", ch.Conn.HasExchange(exchange), false)

	outer, inner := declare(), declare()
	bt.Must(t, ch.ExchangeBind(inner, "", outer, false, nil))
	ch.Delete(ch.BoundQueue(inner, ""))
	bt.Equal(t, "there after the queue has gone", []bool{ch.Conn.HasExchange(inner), ch.Conn.HasExchange(outer)}, []bool{false, false})
}

// wantExpired waits for a queue to go, while doing only what must not keep it alive.
func wantExpired(t *testing.T, ch *bt.Channel, queue string) {
	t.Helper()
	bt.Eventually(t, "the outcome of publishing", func() bt.Outcome {
		// A publish that races with the expiry may also be nacked.
		return ch.Offer("", queue, bt.Text(""))
	}, bt.Returned)
}

func TestUseKeepsAQueueFromExpiring(t *testing.T) {
	b := start(t)
	args := table{"x-expires": 1000}
	for name, use := range map[string]func(*bt.Channel, string){
		"get":             func(ch *bt.Channel, queue string) { ch.WantQueue(queue) },
		"declare":         func(ch *bt.Channel, queue string) { ch.DeclareQueue(queue, bt.Durable, args) },
		"passive declare": func(ch *bt.Channel, queue string) { ch.Inspect(queue) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ch := b.Channel(t)
			queue := ch.Queue(args)
			ch.Bind(queue, "amq.direct", queue) // The binding tells the queue from a successor.
			repeatFor(1500*time.Millisecond, func() { use(ch, queue) })
			ch.Send("amq.direct", queue, bt.Text(""))
			wantExpired(t, ch, queue)
		})
	}
}

func TestAConsumerHoldsAQueueThatExpires(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-expires": 1000})
	consumer := ch.SubscribeNoAck(queue)
	pause(ch, 1200)
	ch.Put(queue, "a")
	consumer.Want("a")
	left := time.Now()
	consumer.Cancel()
	wantExpired(t, ch, queue)
	wantNotBefore(t, "expired", left, time.Second)
}

func TestBindAndPurgeDoNotKeepAQueueFromExpiring(t *testing.T) {
	b := start(t)
	r, queue := b.Raw(t), b.Channel(t).Queue(table{"x-expires": 300})
	for _, method := range []wire.Method{&wire.QueueBind{Queue: queue, Exchange: "amq.direct"}, &wire.QueuePurge{Queue: queue}} {
		r.Call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(fields{"x-expires": 300})})
		bt.Eventually(t, "the answer to "+method.ID().String(), func() wire.MethodID {
			r.Send(method)
			return r.Next().ID()
		}, wire.IDChannelClose)
		r.Send(&wire.ChannelCloseOk{})
		r.Call(&wire.ChannelOpen{})
	}
}

func TestAMissingExchangeOrBindingComesBeforeAnothersExclusiveQueue(t *testing.T) {
	b := start(t)
	r, queue := b.Raw(t), b.Name()
	b.Raw(t).Call(&wire.QueueDeclare{Queue: queue, Exclusive: true})
	r.Call(&wire.QueueUnbind{Queue: queue, Exchange: b.Name()})
	r.Call(&wire.QueueUnbind{Queue: queue, Exchange: "amq.direct", RoutingKey: "never bound"})
	wantRefused(t, r, &wire.QueueBind{Queue: queue, Exchange: b.Name()}, 404, "NOT_FOUND - no exchange")
}
