package protocol_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func delayedExchange(ch *bt.Channel, kind string) string {
	return ch.Exchange("x-delayed-message", table{"x-delayed-type": kind})
}

func delayed(body string, milliseconds any) amqp.Publishing {
	return withHeaders(body, table{"x-delay": milliseconds})
}

func TestDelayedMessagesLeaveEarliestFirstAndNoneEarly(t *testing.T) {
	ch := openLeveret(t)
	exchange := delayedExchange(ch, "direct")
	consumer := ch.SubscribeNoAck(ch.BoundQueue(exchange, "k"))
	began, tx := time.Now(), ch.Conn.TxChannel() // so that all three start at one moment
	for _, delay := range []int{300, hour, 100, 200} {
		tx.Send(exchange, "k", delayed(strconv.Itoa(delay), delay))
	}
	bt.Must(t, tx.TxCommit())
	for _, delay := range []int{100, 200, 300} {
		got := consumer.Next(strconv.Itoa(delay))
		wantNotBefore(t, "the delivery", began, time.Duration(delay)*time.Millisecond)
		wantAddress(t, got, exchange, "k")
		bt.Equal(t, "headers and redelivered", []any{got.Headers, got.Redelivered}, []any{table{"x-delay": int64(-delay)}, false})
	}
	consumer.Cancel()
}

func TestADelayIsAnyKindOfNumberOrText(t *testing.T) {
	ch := openLeveret(t)
	exchange := delayedExchange(ch, "fanout")
	queue := ch.BoundQueue(exchange, "")
	for _, delay := range []any{int32(hour), int64(hour), float32(hour), float64(hour), strconv.Itoa(hour), []byte(strconv.Itoa(hour)), 1e300} {
		ch.Send(exchange, "", delayed(fmt.Sprintf("held by a %T", delay), delay))
	}
	ch.WantQueue(queue)
	for _, none := range []any{0, -5, "soon", "", true, nil, table{}} {
		ch.Send(exchange, "", delayed("at once", none))
		bt.Equal(t, fmt.Sprintf("messages ready after a delay of %#v", none), ch.Purge(queue), 1)
	}
}

func TestADelayedMessageIsRoutedByTheBindingsOfWhenItIsDue(t *testing.T) {
	ch := openLeveret(t)
	for kind, binding := range map[string]struct {
		key       string
		arguments table
	}{"direct": {key: "a.b"}, "topic": {key: "a.*"}, "fanout": {}, "headers": {arguments: table{"size": "big"}}, "x-consistent-hash": {key: "1"}} {
		exchange, late := delayedExchange(ch, kind), ch.Queue(nil)
		tx := ch.Conn.TxChannel() // routing happens at the publish, and the wait begins at the commit
		tx.Send(exchange, "a.b", withHeaders(kind, table{"x-delay": 1, "size": "big"}))
		tx.Inspect(late)
		bt.Must(t, ch.QueueBind(late, binding.key, exchange, false, binding.arguments))
		bt.Must(t, tx.TxCommit())
		ch.WantQueue(late, kind)
	}
}

func TestADelayedMessageKeepsItsCopiesAndHidesBCC(t *testing.T) {
	ch := openLeveret(t)
	exchange := delayedExchange(ch, "direct")
	queues := []string{ch.BoundQueue(exchange, "key"), ch.BoundQueue(exchange, "cc"), ch.BoundQueue(exchange, "bcc")}
	ch.Send(exchange, "key", withHeaders("a", table{"x-delay": 1, "CC": []any{"cc"}, "BCC": []any{"bcc"}}))
	for _, queue := range queues {
		bt.Equal(t, "headers", ch.WantQueue(queue, "a")[0].Headers, table{"x-delay": int64(-1), "CC": []any{"cc"}})
	}
}

func TestExpirationRunsFromTheEndOfTheDelay(t *testing.T) {
	ch := openLeveret(t)
	exchange := delayedExchange(ch, "fanout")
	queue, dead := withDeadLetters(ch, nil)
	ch.Bind(queue, exchange, "")
	message, began := delayed("a", 100), time.Now()
	message.Expiration = "50"
	ch.Send(exchange, "k", message)
	got := ch.SubscribeNoAck(dead).Next("a")
	wantNotBefore(t, "the expiry", began, 150*time.Millisecond)
	wantTrio(t, got, "last", queue, "expired", exchange)
}

func TestOnlyTheDelayedBranchOfARouteWaits(t *testing.T) {
	ch := openLeveret(t)
	entry, exchange := ch.Exchange("fanout", nil), delayedExchange(ch, "fanout")
	bt.Must(t, ch.ExchangeBind(exchange, "", entry, false, nil))
	prompt, late := ch.BoundQueue(entry, ""), ch.BoundQueue(exchange, "")
	ch.Send(entry, "k", delayed("never", hour))
	ch.Send(entry, "k", delayed("soon", 1))
	ch.WantQueue(prompt, "never", "soon")
	wantAddress(t, ch.WantQueue(late, "soon")[0], entry, "k")
	ch.WantQueue(prompt)
}

func TestAnAlternateCatchesADelayedMessageWithNoRoute(t *testing.T) {
	ch := openLeveret(t)
	template := ch.BaseTemplate()
	exchange := ch.Exchange("x-delayed-message", table{"x-delayed-type": "direct", "alternate-exchange": template.Alternate})
	ch.Send(exchange, "k", delayed("a", 1))
	wantAddress(t, ch.WantQueue(template.Strays, "a")[0], exchange, "k")
}

func TestDelayedMessagesSurviveARestartWhateverTheirMode(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	exchange := ch.DeclareExchange(ch.Name(), "x-delayed-message", bt.Transient, table{"x-delayed-type": "direct"})
	queue, began := ch.BoundQueue(exchange, "k"), time.Now()
	transient := delayed("transient", 400)
	transient.DeliveryMode = amqp.Transient
	ch.Send(exchange, "k", delayed("persistent", 400))
	ch.Send(exchange, "k", transient)
	ch.Send(exchange, "k", delayed("later", hour))
	b.Restart(t)

	consumer := b.Channel(t).SubscribeNoAck(queue)
	bt.Equal(t, "delivery mode", consumer.Want("persistent", "transient")[1].DeliveryMode, amqp.Transient)
	wantNotBefore(t, "the deliveries", began, 400*time.Millisecond)
	consumer.Cancel()
	b.Restart(t)
	b.Channel(t).WantQueue(queue)
}

func TestDeletingADelayedExchangeDropsWhatItHolds(t *testing.T) {
	ch := openLeveret(t)
	exchange := delayedExchange(ch, "fanout")
	ch.Send(exchange, "", delayed("dropped", 500))
	bt.Must(t, ch.ExchangeDelete(exchange, false, false))
	ch.DeclareExchange(exchange, "x-delayed-message", bt.Durable, table{"x-delayed-type": "fanout"})
	queue := ch.BoundQueue(exchange, "")
	ch.Send(exchange, "", delayed("kept", 500))
	ch.WantQueue(queue, "kept")
}

func TestADelayedExchangeNeedsAType(t *testing.T) {
	b := startOwn(t)
	for _, args := range []table{nil, {"x-delayed-type": "x-delayed-message"}, {"x-delayed-type": "tpoic"}, {"x-delayed-type": 1}} {
		ch := b.Channel(t)
		_ = ch.ExchangeDeclare(ch.Name(), "x-delayed-message", true, false, false, false, args)
		ch.WantClose(amqp.PreconditionFailed, badRequest+"invalid arg 'x-delayed-type'")
	}
	ch := b.Channel(t)
	_ = ch.ExchangeDeclare(delayedExchange(ch, "topic"), "x-delayed-message", true, false, false, false, table{"x-delayed-type": "direct"})
	ch.WantClose(amqp.PreconditionFailed, badRequest+"inequivalent arg 'x-delayed-type'")
}

func TestScatteredDelaysBeyondTheMemoryBudgetAllLeaveOnceAndNoneEarly(t *testing.T) {
	const count, spread = 6000, 1500 // 6 MB, of which a third is due within the test
	b := startLeveret(t, bt.Config{DataDir: t.TempDir(), MemoryBudget: mib})
	ch := b.Channel(t)
	exchange := delayedExchange(ch, "fanout")
	queue := ch.BoundQueue(exchange, "")
	random, due := rand.New(rand.NewPCG(1, 2)), map[string]time.Time{}
	for n := range count {
		message := delayed(strings.Repeat("x", kib), hour+random.IntN(hour))
		if message.MessageId = strconv.Itoa(n); n%3 == 0 {
			delay := 1 + random.IntN(spread)
			message.Headers["x-delay"], due[message.MessageId] = delay, time.Now().Add(time.Duration(delay)*time.Millisecond)
		}
		bt.Must(t, ch.Publish(exchange, "", false, false, message))
	}
	ch.Send(exchange, "", delayed("the last", hour))
	b.Restart(t)

	consumer := b.Channel(t).SubscribeNoAck(queue)
	for len(due) > 0 {
		id := bt.Receive(t, "a delayed message", consumer.Deliveries).MessageId
		at, expected := due[id]
		if delete(due, id); !expected {
			t.Fatalf("message %s came twice, or an hour early", id)
		}
		wantNotBefore(t, "message "+id, at, 0)
	}
	consumer.Cancel()
}
