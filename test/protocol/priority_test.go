package protocol_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func wantPriorityOrder(t *testing.T, ch *bt.Channel, args table) {
	queue := ch.Queue(merged(args, table{"x-max-priority": 5}))
	putByPriority(ch, queue, "1a", "5a", "0a", "9b", "3a", "1b", "5c", "0b")
	got := ch.WantQueue(queue, "5a", "9b", "5c", "3a", "1a", "1b", "0a", "0b")
	bt.Equal(t, "a priority above the maximum", got[1].Priority, 9)
}

func TestHigherPrioritiesGoFirstAndEachLevelIsFIFO(t *testing.T) { wantPriorityOrder(t, open(t), nil) }

func TestAllLevelsUpTo255AreDistinct(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-max-priority": 255})
	for _, level := range []uint8{127, 254, 0, 255, 128} {
		ch.Send("", queue, amqp.Publishing{Priority: level, Body: fmt.Append(nil, level)})
	}
	ch.WantQueue(queue, "255", "254", "128", "127", "0")
}

func TestPriorityIsIgnoredWithoutTheArgument(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(classic)
	putByPriority(ch, queue, "1", "9", "5")
	ch.WantQueue(queue, "1", "9", "5")
}

func TestARequeuedMessageReturnsToItsLevel(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-max-priority": 5})
	putByPriority(ch, queue, "1a", "1b")
	held := ch.Take(queue, "1a")
	putByPriority(ch, queue, "5a")
	bt.Must(t, held.Reject(true))
	ch.WantQueue(queue, "5a", "1a", "1b")
}

func TestAnUrgentMessageOvertakesWhatPrefetchHoldsBack(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-max-priority": 5})
	ch.Prefetch(1)
	consumer := ch.Subscribe(queue, nil)
	putByPriority(ch, queue, "1a", "1b", "5a")
	for _, body := range []string{"1a", "5a", "1b"} {
		bt.Must(t, consumer.Next(body).Ack(false))
	}
}

func TestDropHeadRemovesTheHighestPriority(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-max-priority": 5, "x-max-length": 2})
	putByPriority(ch, queue, "1", "5", "3")
	ch.WantQueue(queue, "3", "1")
}

func TestAMaxPriorityOfZeroStillHasTwoLevels(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(merged(classic, table{"x-max-priority": 0}))
	putByPriority(ch, queue, "0a", "1b", "9c")
	ch.WantQueue(queue, "1b", "9c", "0a")
}

func TestPrioritiesDoNotDependOnHowPublishesAreBatched(t *testing.T) {
	ch := openOnOneNode(t)
	ranked := merged(classic, table{"x-max-priority": 9})
	burst := func(queue string, bodies ...string) {
		var frames [][]byte
		for _, body := range bodies {
			properties := wire.BasicProperties{Priority: new(body[0] - '0')}.Append(nil)
			frames = append(frames, bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, properties, body))
		}
		r := ch.Conn.Broker.Raw(t)
		r.Call(&wire.ConfirmSelect{})
		r.Write(frames...)
		for confirmed := 0; confirmed < len(bodies); {
			confirmed = int(bt.Expect[*wire.BasicAck](r).DeliveryTag)
		}
	}

	served := ch.Queue(ranked)
	waiting := ch.Subscribe(served, nil)
	burst(served, "1a", "5b", "9c")
	waiting.Want("1a", "5b", "9c")

	// The long one is dropped as it comes, which leaves room for the last.
	full := ch.Queue(merged(ranked, table{"x-max-length-bytes": 4}))
	burst(full, "1a", "2long", "9c")
	ch.WantQueue(full, "9c", "1a")
}
