package protocol_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// backlog declares a queue that holds the messages "1" to "9".
func backlog(ch *bt.Channel, args table) string {
	queue := ch.Queue(args)
	ch.Put(queue, numbers(1, 9)...)
	return queue
}

// wantUpTo checks that the consumer of a backlog gets messages from..to, and no more.
func wantUpTo(ch *bt.Channel, consumer *bt.Consumer, queue string, from, to int) []amqp.Delivery {
	deliveries := consumer.Want(numbers(from, to)...)
	ch.WantReady(queue, 9-to)
	return deliveries
}

func TestAConsumerKeepsTheLimitItStartedWith(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		unlimited, two, three := ch.Queue(args), backlog(ch, args), backlog(ch, args)
		earliest := ch.Subscribe(unlimited, nil)
		ch.Prefetch(2)
		earlier := ch.Subscribe(two, nil)
		ch.Prefetch(3)
		wantUpTo(ch, ch.Subscribe(three, nil), three, 1, 3)
		held := wantUpTo(ch, earlier, two, 1, 2)
		ch.Put(unlimited, numbers(1, 9)...)
		wantUpTo(ch, earliest, unlimited, 1, 9)

		bt.Must(t, held[0].Ack(false))
		wantUpTo(ch, earlier, two, 3, 3)
		bt.Must(t, held[1].Reject(false))
		wantUpTo(ch, earlier, two, 4, 4)
	})
}

func wantChannelLimitAdjustable(t *testing.T, ch *bt.Channel, args table) {
	queue := ch.Queue(args)
	consumer := ch.Subscribe(queue, nil)
	ch.Put(queue, "1", "2")
	held := consumer.Want("1", "2")
	ch.ChannelPrefetch(3) // It is in force at once, and counts what is outstanding.
	ch.Put(queue, numbers(3, 9)...)
	wantUpTo(ch, consumer, queue, 3, 3)

	ch.ChannelPrefetch(4)
	held = append(held, wantUpTo(ch, consumer, queue, 4, 4)...)

	ch.ChannelPrefetch(2)
	bt.Must(t, held[1].Ack(true))
	ch.WantReady(queue, 5)
	bt.Must(t, held[2].Ack(false))
	wantUpTo(ch, consumer, queue, 5, 5)

	ch.ChannelPrefetch(0)
	wantUpTo(ch, consumer, queue, 6, 9)
}

func TestTheChannelLimitCanBeRaisedLoweredAndLifted(t *testing.T) {
	wantChannelLimitAdjustable(t, open(t), nil)
}

// wantBothLimits checks a limit of 2 for each consumer and of 3 for the channel.
func wantBothLimits(t *testing.T, ch *bt.Channel, args table) {
	first, second := backlog(ch, args), backlog(ch, args)
	one := ch.Subscribe(first, nil)
	held := wantUpTo(ch, one, first, 1, 2)
	other := ch.Subscribe(second, nil)
	wantUpTo(ch, other, second, 1, 1)

	// What one consumer frees, the other may use, up to its own limit.
	one.Cancel()
	bt.Must(t, held[1].Ack(true))
	wantUpTo(ch, other, second, 2, 2)
}

func TestAChannelLimitAddsToTheConsumerLimit(t *testing.T) {
	ch := open(t)
	ch.Prefetch(2)
	ch.ChannelPrefetch(3)
	wantBothLimits(t, ch, nil)
}

func TestBothLimitsHoldInEitherOrderOnEveryQueueType(t *testing.T) {
	forEachQueueType(t, startOwn(t), func(t *testing.T, ch *bt.Channel, args table) {
		ch.Prefetch(2)
		ch.ChannelPrefetch(3)
		wantBothLimits(t, ch, args)

		ch = ch.Conn.Channel()
		ch.ChannelPrefetch(3)
		ch.Prefetch(2)
		wantBothLimits(t, ch, args)

		wantChannelLimitAdjustable(t, ch.Conn.Channel(), args)
	})
}

// wantTurns checks that consumers who share a channel's prefetch are dealt a message
// each in turn, however much of it comes back at once.
func wantTurns(t *testing.T, ch *bt.Channel, args table, count, prefetch int) {
	queue, total := ch.Queue(args), 3*count*prefetch
	ch.ChannelPrefetch(prefetch)
	consumers := make([]*bt.Consumer, count)
	for i := range consumers {
		consumers[i] = ch.Subscribe(queue, nil)
	}
	ch.Put(queue, numbers(1, total)...)
	for i, body := range numbers(1, total) {
		if delivery := consumers[i%count].Next(body); (i+1)%prefetch == 0 {
			bt.Must(t, delivery.Ack(true))
		}
	}
}

func TestConsumersThatShareAChannelLimitTakeTurns(t *testing.T) {
	conn := openOnOneNode(t).Conn
	for _, count := range []int{2, 3, 20} {
		for _, prefetch := range []int{1, 4} {
			wantTurns(t, conn.Channel(), classic, count, prefetch)
		}
	}
}

func TestConsumersOfAQuorumQueueThatShareAChannelLimitTakeTurns(t *testing.T) {
	conn := startLeveret(t, bt.Config{}).Dial(t)
	wantTurns(t, conn.Channel(), quorum, 3, 1)
	wantTurns(t, conn.Channel(), quorum, 3, 4)
}

func TestWaitingForItsOwnLimitKeepsAConsumerItsTurn(t *testing.T) {
	ch := openOnOneNode(t)
	queue := ch.Queue(classic)
	ch.Prefetch(1)
	narrow := ch.Subscribe(queue, nil)
	ch.Prefetch(2)
	wide := ch.Subscribe(queue, nil)
	ch.ChannelPrefetch(2)
	ch.Put(queue, numbers(1, 9)...)
	held := narrow.Next("1")
	bt.Must(t, wide.Next("2").Ack(false))
	wantUpTo(ch, wide, queue, 3, 3)
	bt.Must(t, held.Ack(false))
	wantUpTo(ch, narrow, queue, 4, 4)
}

func TestGetIsNeitherLimitedNorCounted(t *testing.T) {
	ch := open(t)
	ch.Prefetch(1)
	ch.ChannelPrefetch(1)
	queue := backlog(ch, nil)
	got := ch.Take(queue, "1")
	wantUpTo(ch, ch.Subscribe(queue, nil), queue, 2, 2)
	ch.Take(queue, "3")
	bt.Must(t, got.Ack(false)) // Frees nothing.
	ch.Take(queue, "4")
}

func TestANoAckConsumerIsHeldUpOnlyByTheChannelLimit(t *testing.T) {
	ch := open(t)
	ch.Prefetch(1)
	ch.ChannelPrefetch(1)
	free, acked, heldUp := backlog(ch, nil), ch.Queue(nil), backlog(ch, nil)
	wantUpTo(ch, ch.SubscribeNoAck(free), free, 1, 9)

	ch.Put(acked, "fills the channel")
	held := ch.Subscribe(acked, nil).Next("fills the channel")
	consumer := ch.SubscribeNoAck(heldUp)
	ch.Take(heldUp, "1")
	bt.Must(t, held.Ack(false))
	wantUpTo(ch, consumer, heldUp, 2, 9)
}

// Celery raises its prefetch with global=false unless the broker calls itself RabbitMQ.
func TestPyAmqpChangesTheLimitOfExistingConsumers(t *testing.T) {
	b := startOwn(t)
	ch := b.DialConfig(t, amqp.Config{Properties: table{"product": "py-amqp"}}).Channel()
	queue := backlog(ch, nil)
	ch.Prefetch(1)
	consumer := ch.Subscribe(queue, nil)
	wantUpTo(ch, consumer, queue, 1, 1)
	ch.Prefetch(3)
	held := wantUpTo(ch, consumer, queue, 2, 3)
	ch.Prefetch(1)
	bt.Must(t, held[1].Ack(true))
	wantUpTo(ch, consumer, queue, 4, 4)
}
