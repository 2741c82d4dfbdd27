package protocol_test

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestQuorumDeclareRules(t *testing.T) {
	bt.NeedClassicByDefault(t)
	b := start(t)
	ch, r, name, args := b.Channel(t), b.Raw(t), b.Name(), bt.Table(quorum)
	existing, other := ch.Queue(quorum), ch.Queue(classic)
	wantRefusals(t, r, []refusal{
		{&wire.QueueDeclare{Queue: name, Arguments: args}, 406, badRequest},
		{&wire.QueueDeclare{Queue: name, Durable: true, Exclusive: true, Arguments: args}, 406, badRequest},
		{&wire.QueueDeclare{Queue: name, Durable: true, AutoDelete: true, Arguments: args}, 406, badRequest},
		{&wire.QueueDeclare{Durable: true, Arguments: args}, 406, badRequest},
		{&wire.QueueDeclare{Queue: name, Durable: true, Arguments: bt.Table(merged(quorum, table{"x-queue-mode": "lazy"}))}, 406, badRequest},
		{&wire.QueueDeclare{Queue: existing, Durable: true}, 406, inequivalent("x-queue-type", "queue", existing)},
		{&wire.QueueDeclare{Queue: other, Durable: true, Arguments: args}, 406, inequivalent("x-queue-type", "queue", other)},
	})
	ch.DeclareQueue(existing, bt.Durable, quorum)
}

func deliveryCount(delivery amqp.Delivery) any { return delivery.Headers["x-delivery-count"] }

// wantDeliveryLimit returns a message by turns with nack and by closing the
// channel, and checks that it is delivered limit + 1 times.
func wantDeliveryLimit(t *testing.T, ch *bt.Channel, args table, limit int64) {
	queue, dead := withDeadLetters(ch, args)
	ch.Put(queue, "poison")
	var count any // Absent at first.
	for n := range limit + 1 {
		worker := ch.Conn.PlainChannel()
		consumer := worker.Subscribe(queue, nil)
		delivery := consumer.Next("poison")
		wantCount(t, delivery, count)
		if n%2 == 0 {
			consumer.Cancel()
			bt.Must(t, delivery.Nack(false, true))
		}
		bt.Must(t, worker.Close())
		count = n + 1
	}
	got := ch.WantQueue(dead, "poison")[0]
	bt.Equal(t, "x-death", deaths(t, got), []table{death(queue, "delivery_limit", 1, "", queue)})
	bt.Equal(t, "x-delivery-count of the dead letter", deliveryCount(got), nil)
	ch.WantQueue(queue)
}

func TestQuorumDeliveryLimit(t *testing.T) {
	ch := open(t)
	wantDeliveryLimit(t, ch, quorum, 20)
	for limit := range int64(3) {
		wantDeliveryLimit(t, ch, merged(quorum, table{"x-delivery-limit": limit}), limit)
	}
}

func TestAClassicQueueMaySetADeliveryLimit(t *testing.T) {
	ch := openLeveret(t)
	for limit := range int64(3) {
		wantDeliveryLimit(t, ch, table{"x-delivery-limit": limit}, limit)
	}
}

func TestWithoutADeliveryLimitRequeuesNeverEnd(t *testing.T) {
	ch := open(t)
	for _, c := range []struct {
		args  table
		count any
	}{{classic, nil}, {merged(quorum, table{"x-delivery-limit": -1}), int64(30)}} {
		queue := ch.Queue(c.args)
		ch.Put(queue, "a")
		consumer := ch.Subscribe(queue, nil)
		for range 30 {
			bt.Must(t, consumer.Next("a").Reject(true))
		}
		bt.Equal(t, "x-delivery-count", deliveryCount(consumer.Next("a")), c.count)
	}
}

// requeueInTurn returns deliveries one by one, to a queue that has that many ready.
func requeueInTurn(t *testing.T, ch *bt.Channel, queue string, ready int, deliveries ...amqp.Delivery) {
	t.Helper()
	for i, delivery := range deliveries {
		bt.Must(t, delivery.Reject(true))
		ch.WantReady(queue, ready+i+1)
	}
}

func TestQuorumRequeueOrder(t *testing.T) {
	b := start(t)
	for name, c := range map[string]struct {
		limit int
		order []string
	}{
		"to the front, in the order returned": {20, []string{"b", "a", "c"}},
		"to the back when unlimited":          {-1, []string{"c", "b", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			ch := b.Channel(t)
			queue := ch.Queue(merged(quorum, table{"x-delivery-limit": c.limit}))
			ch.Put(queue, "a", "b", "c")
			first, second := ch.Take(queue, "a"), ch.Take(queue, "b")
			requeueInTurn(t, ch, queue, 1, second, first)
			ch.WantQueue(queue, c.order...)
		})
	}
}

func TestAMessageRequeuedAgainWaitsBehindTheOtherRequeuedOnes(t *testing.T) {
	ch := open(t)
	queue, leaving := ch.Queue(quorum), ch.Conn.Channel()
	ch.Put(queue, numbers(1, 200)...)
	leaving.Prefetch(150)
	leaving.Subscribe(queue, nil).Want(numbers(1, 150)...)
	bt.Must(t, leaving.Close())
	ch.WantReady(queue, 200)
	first, second := ch.Take(queue, "1"), ch.Take(queue, "2")
	requeueInTurn(t, ch, queue, 198, second, first)
	ch.SubscribeNoAck(queue).Want(slices.Concat(numbers(3, 150), []string{"2", "1"}, numbers(151, 200))...)
}

func TestALengthLimitDropsWhatWasRequeuedFirst(t *testing.T) {
	ch := open(t)
	queue, dead := withDeadLetters(ch, merged(quorum, table{"x-max-length": 2}))
	ch.Put(queue, "a", "b")
	first, second := ch.Take(queue, "a"), ch.Take(queue, "b")
	requeueInTurn(t, ch, queue, 0, second, first)
	ch.Put(queue, "c")
	ch.WantQueue(dead, "b")
	ch.WantQueue(queue, "a", "c")
}

func TestASingleActiveConsumerGetsRequeuedMessagesInTheirPlaces(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(merged(quorum, singleActive))
	ch.Put(queue, "a", "b", "c")
	first, second := ch.Take(queue, "a"), ch.Take(queue, "b")
	requeueInTurn(t, ch, queue, 1, second, first)
	ch.Subscribe(queue, nil).Want("a", "b", "c")
}

func TestRequeuesTooScatteredToListKeepThePublishOrder(t *testing.T) {
	const count = 4200
	b := startLeveret(t, bt.Config{})
	ch := b.Channel(t)
	queue := ch.Queue(quorum)
	b.Raw(t).Put(queue, numbers(1, count)...)
	ch.Prefetch(count)
	consumer := ch.Subscribe(queue, nil)
	held := consumer.Want(numbers(1, count)...)
	consumer.Cancel()
	for _, delivery := range slices.Backward(held) {
		bt.Must(t, delivery.Reject(true))
	}
	ch.SubscribeNoAck(queue).Want(numbers(1, count)...)
}

func TestTheLargestPrefetchIsNextOnAQuorumQueueAndThenTheOldest(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(merged(quorum, singleActive))
	var consumers []*bt.Consumer
	for _, prefetch := range []int{1, 2, 5, 0, 5, 3000} {
		ch.Prefetch(prefetch)
		consumers = append(consumers, ch.Subscribe(queue, nil))
	}
	for _, i := range []int{0, 5, 3, 2, 4, 1} {
		ch.Put(queue, "a")
		bt.Must(t, consumers[i].Next("a").Ack(false))
		consumers[i].Cancel()
	}
}

func wantCount(t *testing.T, delivery amqp.Delivery, count any) {
	t.Helper()
	bt.Equal(t, "x-delivery-count and redelivered", []any{deliveryCount(delivery), delivery.Redelivered}, []any{count, count != nil})
}

func TestAQuorumQueueCountsTheRoundsOfARetryLoop(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		work := ch.Name()
		wait := ch.Queue(merged(args, deadLettersTo(work), table{"x-message-ttl": 1}))
		ch.DeclareQueue(work, bt.Durable, merged(quorum, deadLettersTo(wait), table{"x-delivery-limit": 1}))
		ch.Put(work, "a")
		consumer := ch.Subscribe(work, nil)
		// The rounds do not count against the limit.
		for _, count := range []any{nil, int64(1), int64(2), int64(3)} {
			delivery := consumer.Next("a")
			wantCount(t, delivery, count)
			bt.Must(t, delivery.Reject(false))
		}
		bt.Must(t, consumer.Next("a").Reject(true))
		wantCount(t, consumer.Next("a"), int64(1))
	})
}

func TestOnlyARejectionBetweenQuorumQueuesShowsInTheDeliveryCount(t *testing.T) {
	ch := open(t)
	for _, c := range []struct {
		from, to table
		requeue  bool
		count    any
	}{
		{quorum, quorum, false, int64(1)},
		{quorum, classic, false, nil},
		{classic, quorum, false, nil},
		{merged(quorum, table{"x-delivery-limit": 0}), quorum, true, nil},
	} {
		dead := ch.Queue(c.to)
		queue := ch.Queue(merged(c.from, deadLettersTo(dead)))
		ch.Put(queue, "a")
		bt.Must(t, ch.Take(queue, "a").Reject(c.requeue))
		wantCount(t, ch.WantQueue(dead, "a")[0], c.count)
	}
}

func TestQuorumPrefetchZeroMeans2000(t *testing.T) {
	b := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(quorum)
	b.Raw(t).Put(queue, numbers(1, 2001)...)
	ch.WantReady(queue, 2001)
	ch.Subscribe(queue, nil).Want(numbers(1, 2000)...)
	ch.WantQueue(queue, "2001")
}

func TestAHigherPriorityTakesOverAQuorumQueueOnceAllIsSettled(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(merged(quorum, singleActive))
	low := ch.Subscribe(queue, nil)
	ch.Put(queue, "a")
	held := low.Next("a")
	high := ch.Subscribe(queue, priority(5))
	ch.Put(queue, "b")
	ch.WantReady(queue, 1)
	bt.Must(t, held.Ack(false))
	high.Want("b")
}

func TestAQuorumQueueHasTwoStrictLevelsByDefault(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(quorum)
	putByPriority(ch, queue, "0", "5", "4", "9", "6", "1", "7")
	ch.WantQueue(queue, "5", "9", "6", "7", "0", "4", "1")
}

func TestAQuorumQueueHasTheFeaturesOfAClassicOne(t *testing.T) {
	b := startOwn(t)
	t.Run("x-max-priority", func(t *testing.T) { wantPriorityOrder(t, b.Channel(t), quorum) })
	t.Run("overflow", func(t *testing.T) { wantOverflowRejected(t, b.Channel(t), quorum) })
	t.Run("exclusive consumer", func(t *testing.T) { wantExclusiveConsumersAlone(t, b, quorum) })
	t.Run("get beside a single active consumer", func(t *testing.T) {
		ch := b.Channel(t)
		queue := ch.Queue(merged(quorum, singleActive))
		ch.Put(queue, "a")
		ch.WantQueue(queue, "a")
	})
	t.Run("conditional delete", func(t *testing.T) {
		ch, r := b.Channel(t), b.Raw(t)
		queue := ch.Queue(quorum)
		ch.Put(queue, "a")
		remove := &wire.QueueDelete{Queue: queue, IfEmpty: true, IfUnused: true}
		wantRefused(t, r, remove, 406, badRequest+inVhost("queue", queue)+" not empty")
		ch.Purge(queue)
		r.Call(remove)
	})
}

func TestWhatALostChannelHeldKeepsItsPlaceEvenWithNoDeliveryLimit(t *testing.T) {
	ch := open(t)
	queue, leaving := ch.Queue(merged(quorum, table{"x-delivery-limit": -1})), ch.Conn.Channel()
	ch.Put(queue, "a", "b")
	leaving.Take(queue, "a")
	bt.Must(t, leaving.Close())
	ch.WantReady(queue, 2)
	ch.WantQueue(queue, "a", "b")
}
