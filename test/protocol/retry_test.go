package protocol_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func retries(kind string, least int) table {
	return table{"x-delayed-retry-type": kind, "x-delayed-retry-min": least}
}

func TestARetryWaitsLongerEachTimeUpToItsMaximum(t *testing.T) {
	forEachQueueType(t, startOwn(t), func(t *testing.T, ch *bt.Channel, args table) {
		queue := ch.Queue(merged(args, retries("all", 40)))
		ch.Put(queue, "a")
		consumer := ch.Subscribe(queue, nil)
		got := consumer.Next("a")
		for count := int64(1); count <= 3; count++ {
			began := time.Now()
			bt.Must(t, got.Reject(true))
			got = consumer.Next("a")
			wantNotBefore(t, "the retry", began, time.Duration(count)*40*time.Millisecond)
			wantAddress(t, got, "", queue)
			bt.Equal(t, "headers and redelivered", []any{got.Headers, got.Redelivered}, []any{table{"x-delivery-count": count}, true})
		}

		capped := ch.Queue(merged(args, retries("all", hour), table{"x-delayed-retry-max": 10}))
		ch.Put(capped, "b")
		bt.Must(t, ch.Take(capped, "b").Reject(true))
		ch.WantQueue(capped, "b")
	})
}

func TestTheRetryTypeSaysWhichRequeuesWait(t *testing.T) {
	b := startOwn(t)
	requeues := []struct {
		name, kind string
		do         func(*bt.Channel, amqp.Delivery) error
	}{
		{"reject", "failed", func(_ *bt.Channel, d amqp.Delivery) error { return d.Reject(true) }},
		{"a closed channel", "failed", func(ch *bt.Channel, _ amqp.Delivery) error { return ch.Close() }},
		{"a closed connection", "failed", func(ch *bt.Channel, _ amqp.Delivery) error { return ch.Conn.Close() }},
		{"nack", "returned", func(_ *bt.Channel, d amqp.Delivery) error { return d.Nack(false, true) }},
		{"recover", "returned", func(ch *bt.Channel, _ amqp.Delivery) error { return ch.Recover(true) }}, //nolint:staticcheck // Clients still send it.
	}
	for _, kind := range []string{"all", "failed", "returned", "disabled"} {
		for _, requeue := range requeues {
			t.Run(kind+"/"+requeue.name, func(t *testing.T) {
				ch, worker := b.Channel(t), b.Channel(t)
				queue := ch.Queue(retries(kind, hour))
				ch.Put(queue, "a")
				bt.Must(t, requeue.do(worker, worker.Take(queue, "a")))
				if kind != "all" && kind != requeue.kind {
					ch.WantQueue(queue, "a")
					return
				}
				ch.WantQueue(queue)
				bt.Eventually(t, "the messages that a purge finds waiting", func() int { return ch.Purge(queue) }, 1)
			})
		}
	}
}

func TestAMessageThatWaitsHoldsUpNoOtherAndThenGoesFirst(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(retries("all", hour))
	ch.Put(queue, "waits", "next")
	ch.Prefetch(1)
	consumer := ch.Subscribe(queue, nil)
	bt.Must(t, consumer.Next("waits").Reject(true))
	consumer.Next("next")

	queue = ch.Queue(retries("all", 10))
	ch.Put(queue, "a", "b", "c")
	ch.Take(queue, "a")
	bt.Must(t, ch.Take(queue, "b").Nack(true, true))
	ch.WantReady(queue, 3)
	ch.WantQueue(queue, "a", "b", "c")
}

func TestARetryKeepsItsPriority(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(merged(retries("all", 50), table{"x-max-priority": 9}))
	putByPriority(ch, queue, "5a", "1b")
	got := ch.Take(queue, "5a")
	putByPriority(ch, queue, "9c")
	bt.Must(t, got.Reject(true))
	ch.Take(queue, "9c")
	putByPriority(ch, queue, "9d")
	ch.WantReady(queue, 3)
	ch.WantQueue(queue, "9d", "5a", "1b")
}

func TestRetriesEndInADeadLetterAtTheDeliveryLimit(t *testing.T) {
	forEachQueueType(t, startOwn(t), func(t *testing.T, ch *bt.Channel, args table) {
		queue, dead := withDeadLetters(ch, merged(args, retries("all", 1), table{"x-delivery-limit": 2}))
		ch.Put(queue, "a")
		consumer := ch.Subscribe(queue, nil)
		for range 3 {
			bt.Must(t, consumer.Next("a").Nack(false, true))
		}
		bt.Equal(t, "x-death", deaths(t, ch.WantQueue(dead, "a")[0]), []table{death(queue, "delivery_limit", 1, "", queue)})
		consumer.Cancel()
	})
}

func TestAMessageExpiresOnTimeWhileItWaitsForARetry(t *testing.T) {
	ch := openLeveret(t)
	for _, wait := range []int{hour, 1} { // it expires while it waits, or once it is back
		queue, dead := withDeadLetters(ch, merged(retries("all", wait), table{"x-message-ttl": 300}))
		consumer, began := ch.Subscribe(queue, nil), time.Now()
		ch.Put(queue, "a")
		got := consumer.Next("a")
		consumer.Cancel()
		bt.Must(t, got.Reject(true))
		bt.Equal(t, "x-death", deaths(t, ch.WantQueue(dead, "a")[0]), []table{death(queue, "expired", 1, "", queue)})
		wantNotBefore(t, "the expiry", began, 300*time.Millisecond)
		ch.WantQueue(queue)
	}
}

func TestAFullQueueTakesItsRetriesBack(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(merged(retries("all", 1), table{"x-max-length": 1, "x-overflow": "reject-publish"}))
	ch.Put(queue, "a")
	got := ch.Take(queue, "a")
	ch.Put(queue, "b")
	bt.Must(t, got.Reject(true))
	ch.WantReady(queue, 2)
	ch.WantQueue(queue, "a", "b")
}

func TestARetryKeepsItsWaitAndItsCountAcrossARestart(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.Queue(retries("all", 400))
	ch.Put(queue, "a")
	ch.Send("", queue, amqp.Publishing{Body: []byte("transient")})
	began := time.Now()
	ch.Take(queue, "a")
	bt.Must(t, ch.Take(queue, "transient").Nack(true, true))
	ch.Inspect(queue)
	b.Restart(t)

	got := b.Channel(t).WantQueue(queue, "a")[0]
	wantNotBefore(t, "the retry", began, 400*time.Millisecond)
	bt.Equal(t, "x-delivery-count", got.Headers["x-delivery-count"], any(int64(1)))
}

func TestAChannelLostToAStopOfTheBrokerIsAFailedDelivery(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.Queue(retries("failed", 300))
	ch.Put(queue, "a")
	ch.Take(queue, "a")
	began := time.Now()
	b.Restart(t)
	bt.Equal(t, "x-delivery-count", b.Channel(t).WantQueue(queue, "a")[0].Headers["x-delivery-count"], any(int64(1)))
	wantNotBefore(t, "the retry", began, 300*time.Millisecond)
}

func TestAQueueWithRetriesWaitingIsNotEmpty(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(retries("all", 500))
	ch.Put(queue, "old")
	bt.Must(t, ch.Take(queue, "old").Reject(true))
	_, _ = ch.QueueDelete(queue, false, true, false)
	ch.WantClose(amqp.PreconditionFailed, badRequest+inVhost("queue", queue)+" not empty")

	ch = ch.Conn.Channel()
	ch.Delete(queue)
	ch.Put(ch.DeclareQueue(queue, bt.Durable, retries("all", 500)), "new")
	bt.Must(t, ch.Take(queue, "new").Reject(true))
	ch.WantQueue(queue, "new")
}

func TestBadRetryArgumentsAreRefused(t *testing.T) {
	b := startOwn(t)
	for name, args := range map[string]table{
		"x-delayed-retry-type": retries("sometimes", 1),
		"x-delayed-retry-min":  retries("all", 0),
		"x-delayed-retry-max":  merged(retries("all", 1), table{"x-delayed-retry-max": "1"}),
	} {
		ch := b.Channel(t)
		_, _ = ch.QueueDeclare(ch.Name(), true, false, false, false, args)
		ch.WantClose(amqp.PreconditionFailed, badRequest+"invalid arg '"+name+"'")
	}
}
