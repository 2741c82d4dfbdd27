package protocol_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func restart(t *testing.T, b *bt.Broker) *bt.Channel {
	t.Helper()
	b.Restart(t)
	return b.Channel(t)
}

func TestACleanStopTellsEveryClient(t *testing.T) {
	b := startOnDisk(t)
	idle, busy := b.Channel(t), b.Channel(t)
	queue := busy.Queue(nil)
	busy.Put(queue, "a")
	busy.Subscribe(queue, nil).Want("a")
	deaf, greeted := b.Raw(t), b.Socket(t) // Neither answers, and neither can hold the broker up.
	greeted.Greet()

	b.Stop(t)
	idle.WantClose(320, "CONNECTION_FORCED - ")
	busy.WantClose(320, "CONNECTION_FORCED - ")
	deaf.WantConnectionClose(320, "CONNECTION_FORCED - ")
	greeted.WantHangUp()
}

func TestOnlyDurableQueuesAndPersistentMessagesSurvive(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	survivors := []string{ch.Queue(nil), ch.DeclareQueue(b.Name(), bt.Durable|bt.AutoDelete, nil), ch.DeclareQueue("", bt.Durable, nil)}
	casualties := []string{ch.DeclareQueue(b.Name(), bt.Transient, nil), ch.DeclareQueue(b.Name(), bt.Durable|bt.Exclusive, nil)}
	for _, queue := range slices.Concat(survivors, casualties) {
		for mode := range uint8(3) {
			ch.Send("", queue, amqp.Publishing{DeliveryMode: mode, Body: fmt.Append(nil, "mode ", mode)})
		}
	}

	ch = restart(t, b)
	for _, queue := range survivors {
		ch.WantQueue(queue, "mode 2")
	}
	for _, queue := range casualties {
		bt.Equal(t, "survived", ch.Conn.HasQueue(queue), false)
	}
}

// A stop is not a consumer leaving, or a restart would destroy the backlog.
func TestAnAutoDeleteQueueSurvivesAStopThatFindsItInUse(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.DeclareQueue(b.Name(), bt.Durable|bt.AutoDelete, nil)
	ch.Put(queue, "a")
	ch.Subscribe(queue, nil).Want("a")
	restart(t, b).WantQueue(queue, "a")
}

func TestWhatWasUnackedComesBackRedelivered(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queues := []string{ch.Queue(nil), ch.Queue(quorum)}
	for _, queue := range queues {
		ch.Put(queue, "unacked", "acked", "rejected", "requeued", "untouched")
		ch.Take(queue, "unacked")
		bt.Must(t, ch.Take(queue, "acked").Ack(false))
		bt.Must(t, ch.Take(queue, "rejected").Reject(false))
		bt.Must(t, ch.Take(queue, "requeued").Reject(true))
		ch.WantReady(queue, 2)
	}

	ch = restart(t, b)
	for _, queue := range queues {
		ch.Put(queue, "new")
		got := ch.WantQueue(queue, "unacked", "requeued", "untouched", "new")
		bt.Equal(t, "redelivered", redelivered(got), []bool{true, true, false, false})
	}

	ch = restart(t, b)
	for _, queue := range queues {
		ch.WantQueue(queue)
	}
}

func TestDeliveryCountsSurvive(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue, dead := withDeadLetters(ch, merged(quorum, table{"x-delivery-limit": 2}))
	ch.Put(queue, "a")
	for range 2 {
		bt.Must(t, ch.Take(queue, "a").Reject(true))
	}
	ch.WantReady(queue, 1)

	ch = restart(t, b)
	last := ch.Take(queue, "a")
	bt.Equal[any](t, "x-delivery-count", deliveryCount(last), int64(2))
	bt.Must(t, last.Reject(true))
	ch.WantQueue(dead, "a")
}

func TestADeadLettersRejectionsSurvive(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	dead := ch.Queue(quorum)
	queue := ch.Queue(merged(quorum, deadLettersTo(dead)))
	ch.Put(queue, "a")
	bt.Must(t, ch.Take(queue, "a").Reject(false))
	ch.WantReady(dead, 1)
	wantCount(t, restart(t, b).Take(dead, "a"), int64(1))
}

func TestPrioritiesSurvive(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.Queue(table{"x-max-priority": 9})
	putByPriority(ch, queue, "1a", "9a", "5a", "1b", "9b")
	ch.Take(queue, "9a")

	ch = restart(t, b)
	putByPriority(ch, queue, "5b", "7a")
	ch.WantQueue(queue, "9a", "9b", "7a", "5a", "5b", "1a", "1b")
}

func TestDeadlinesRunOnWhileTheBrokerIsDown(t *testing.T) {
	const ttl = 1000
	b := startOnDisk(t)
	ch := b.Channel(t)
	byQueue, dead := withDeadLetters(ch, table{"x-message-ttl": ttl})
	byMessage := ch.Queue(deadLettersTo(dead))
	ch.Put(byQueue, "overdue")
	ch.Send("", byMessage, expiring("overdue", ttl))
	ch.Send("", byMessage, expiring("lasting", hour))
	b.Stop(t)
	time.Sleep(ttl * time.Millisecond)

	ch = restart(t, b)
	ch.WantQueue(byQueue)
	ch.WantQueue(byMessage, "lasting")
	ch.WantQueue(dead, "overdue", "overdue")
}

func TestADelayThatSpansARestartEndsOnTime(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	delay, work := withDeadLetters(ch, nil)
	sent := time.Now()
	ch.Send("", delay, expiring("much later", hour))
	ch.Send("", delay, expiring("later", 1000))
	expires := ch.Queue(table{"x-expires": 1000})

	ch = restart(t, b)
	ch.SubscribeNoAck(work).Want("later")
	wantNotBefore(t, "delivered", sent, time.Second)
	wantExpired(t, ch, expires)
}

func TestMessagesSurviveWhole(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	exchange := ch.Exchange("fanout", nil)
	queues := []string{ch.BoundQueue(exchange, ""), ch.BoundQueue(exchange, "")}
	properties := wire.BasicProperties{DeliveryMode: new(uint8(2)), Headers: wire.Table(everyFieldType), MessageID: new("id")}.Append(nil)
	body := strings.Join(numbers(1, 200_000), " ")
	r := b.Raw(t)
	r.Call(&wire.ConfirmSelect{})
	r.Write(bt.MessageFrames(1, wire.BasicPublish{Exchange: exchange, RoutingKey: "k"}, properties, body))
	bt.Expect[*wire.BasicAck](r)
	r.Close()

	b.Restart(t)
	r = b.Raw(t)
	for _, queue := range queues {
		got := r.Call(&wire.BasicGet{Queue: queue}).(*wire.BasicGetOk)
		content := r.Content()
		bt.Equal(t, "message", []any{got.Exchange, got.RoutingKey, content.Properties, content.Body}, []any{exchange, "k", properties, body})
	}
}

func TestDeathsAndBlindCopiesAreRememberedAcrossARestart(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	entry, onward, last := ch.Exchange("fanout", nil), ch.Exchange("fanout", nil), ch.Exchange("direct", nil)
	first, second := ch.Queue(table{"x-dead-letter-exchange": onward}), ch.Queue(table{"x-dead-letter-exchange": last})
	ch.Bind(first, entry, "")
	ch.Bind(second, onward, "")
	blind := ch.BoundQueue(last, "bcc")
	ch.Send(entry, "k", withHeaders("a", table{"BCC": []any{"bcc"}}))
	bt.Must(t, ch.Take(first, "a").Reject(false))
	ch.WantReady(second, 1)

	ch = restart(t, b)
	ch.WantQueue(first)
	bt.Must(t, ch.Take(second, "a").Reject(false))
	bt.Equal(t, "x-death", deaths(t, ch.WantQueue(blind, "a")[0]),
		[]table{death(second, "rejected", 1, onward, "k"), death(first, "rejected", 1, entry, "k")})
}

func TestOnlyCommittedWorkSurvives(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	from, to := ch.Queue(nil), ch.Queue(nil)
	ch.Put(from, "committed", "pending")
	tx := ch.Conn.TxChannel()
	move := func(body string) {
		bt.Must(t, tx.Take(from, body).Ack(false))
		tx.Put(to, body)
	}
	move("committed")
	bt.Must(t, tx.TxCommit())
	move("pending")
	tx.WantReady(from, 0)

	ch = restart(t, b)
	ch.WantQueue(from, "pending")
	ch.WantQueue(to, "committed")
}

func TestTopologyAndArgumentsSurvive(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	topic, headers := ch.Exchange("topic", nil), ch.Exchange("headers", nil)
	args := table{"x-max-length": 2, "x-overflow": "reject-publish"}
	queue := ch.Queue(args)
	bt.Must(t, ch.ExchangeBind(headers, "a.*", topic, false, nil))
	bt.Must(t, ch.QueueBind(queue, "", headers, false, table{"h": 1}))
	ch.Bind(queue, "amq.direct", queue)
	ch.Put(queue, "before")

	ch = restart(t, b)
	bt.Equal(t, "routes without the header", routes(ch, topic, "a.b", nil), false)
	ch.Send(topic, "a.b", withHeaders("after", table{"h": 1}))
	bt.Equal(t, "outcome when full", ch.Offer("amq.direct", queue, bt.Text("")), bt.Nacked)
	ch.WantQueue(ch.DeclareQueue(queue, bt.Durable, args), "before", "after")
}

func TestWhatWasRemovedStaysRemoved(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	exchange, deletedExchange := ch.Exchange("fanout", nil), ch.Exchange("fanout", nil)
	purged, deleted, reborn := ch.BoundQueue(exchange, ""), ch.BoundQueue(exchange, ""), ch.BoundQueue(exchange, "")
	trimmed := ch.Queue(table{"x-max-length": 1})
	ch.Send(exchange, "", bt.Text("old"))
	ch.Put(trimmed, "old")
	ch.Purge(purged)
	ch.Delete(deleted)
	ch.Delete(reborn)
	ch.DeclareQueue(reborn, bt.Durable, nil)
	bt.Must(t, ch.QueueUnbind(purged, "", exchange, nil))
	bt.Must(t, ch.ExchangeDelete(deletedExchange, false, false))
	for _, queue := range []string{purged, reborn, trimmed} {
		ch.Put(queue, "new")
	}

	ch = restart(t, b)
	bt.Equal(t, "queue, exchange or binding came back",
		[]bool{ch.Conn.HasQueue(deleted), ch.Conn.HasExchange(deletedExchange), routes(ch, exchange, "", nil)}, []bool{false, false, false})
	for _, queue := range []string{purged, reborn, trimmed} {
		ch.WantQueue(queue, "new")
	}
}

func TestANonDurableExchangeSurvivesOnlyIfSomethingDurableNeedsIt(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	transientQueue := func(args table) string { return ch.DeclareQueue(b.Name(), bt.Transient, args) }
	cases := map[string]struct {
		use      func(exchange string)
		survives bool
	}{
		"unused":                            {func(string) {}, false},
		"durable queue bound":               {func(x string) { ch.BoundQueue(x, "") }, true},
		"durable exchange bound":            {func(x string) { bt.Must(t, ch.ExchangeBind(ch.Exchange("fanout", nil), "", x, false, nil)) }, true},
		"alternate of a durable exchange":   {func(x string) { ch.Exchange("direct", alternate(x)) }, true},
		"dead letters of a durable queue":   {func(x string) { ch.Queue(table{"x-dead-letter-exchange": x}) }, true},
		"transient queue bound":             {func(x string) { ch.Bind(transientQueue(nil), x, "") }, false},
		"alternate of a transient exchange": {func(x string) { ch.DeclareExchange(b.Name(), "direct", bt.Transient, alternate(x)) }, false},
		"dead letters of a transient queue": {func(x string) { transientQueue(table{"x-dead-letter-exchange": x}) }, false},
		"durable queue no longer there":     {func(x string) { ch.Delete(ch.BoundQueue(x, "")) }, false},
	}
	for name, c := range cases {
		c.use(ch.DeclareExchange(name, "fanout", bt.Transient, nil))
	}

	for range 2 {
		ch = restart(t, b)
		for name, c := range cases {
			bt.Equal(t, name, ch.Conn.HasExchange(name), c.survives)
		}
		ch.Send("durable queue bound", "", bt.Text("the binding stays too"))
	}
}
