package protocol_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestConsumeOkPrecedesDeliveriesAndNoLocalIsIgnored(t *testing.T) {
	r, queue := withQueue(t, start(t))
	r.Put(queue, "a")
	r.Call(&wire.BasicConsume{Queue: queue, ConsumerTag: "c", NoLocal: true})
	bt.Equal(t, "deliver", *r.WantDelivery("a"), wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 1, RoutingKey: queue})
}

func TestNoDeliveryFollowsCancelOkOrCloseOk(t *testing.T) {
	const count = 2000
	b := start(t)
	r, queue := withQueue(t, b)
	r.Put(queue, numbers(1, count)...)
	ch := b.Channel(t)
	for _, stop := range []wire.Method{&wire.BasicCancel{ConsumerTag: "c"}, &wire.ChannelClose{}} {
		ch.WantReady(queue, count)
		r.Call(&wire.BasicConsume{Queue: queue, ConsumerTag: "c"})
		r.Send(stop)
		for r.Next().ID() == wire.IDBasicDeliver {
			r.Content()
		}
		if stop.ID() == wire.IDBasicCancel {
			r.Call(&wire.ChannelClose{})
		}
		r.Call(&wire.ChannelOpen{})
	}
	ch.SubscribeNoAck(queue).Want(numbers(1, count)...)
}

func TestConsumersAreServedInTurn(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	ch := b.Channel(t)
	consumers := []*bt.Consumer{ch.Subscribe(queue, nil), ch.Subscribe(queue, nil), b.Channel(t).Subscribe(queue, nil)}
	bt.Equal(t, "consumers", ch.Inspect(queue).Consumers, 3)
	ch.Put(queue, "1", "2", "3")          // One at a time,
	r.Put(queue, "4", "5", "6", "7", "8") // and in a burst.
	consumers[0].Want("1", "4", "7")
	consumers[1].Want("2", "5", "8")
	consumers[2].Want("3", "6")
}

func TestDeliveryTagsCountPerChannel(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "1", "2", "3", "4")
	tags := []uint64{ch.Take(queue, "1").DeliveryTag, ch.Conn.Channel().Take(queue, "2").DeliveryTag, ch.Take(queue, "3").DeliveryTag}
	noAck := ch.SubscribeNoAck(queue)
	tags = append(tags, noAck.Next("4").DeliveryTag)
	noAck.Cancel()
	ch.Put(queue, "5")
	tags = append(tags, ch.Subscribe(queue, nil).Next("5").DeliveryTag)
	bt.Equal(t, "tags", tags, []uint64{1, 1, 2, 3, 4})
}

func TestSettling(t *testing.T) {
	b := start(t)
	for name, c := range map[string]struct {
		method     wire.Method
		left, dead []string
	}{
		"ack":                 {&wire.BasicAck{DeliveryTag: 2}, []string{"1", "3"}, nil},
		"ack multiple":        {&wire.BasicAck{DeliveryTag: 2, Multiple: true}, []string{"3"}, nil},
		"ack everything":      {&wire.BasicAck{Multiple: true}, nil, nil},
		"reject":              {&wire.BasicReject{DeliveryTag: 2}, []string{"1", "3"}, []string{"2"}},
		"reject with requeue": {&wire.BasicReject{DeliveryTag: 2, Requeue: true}, numbers(1, 3), nil},
		"nack":                {&wire.BasicNack{DeliveryTag: 2}, []string{"1", "3"}, []string{"2"}},
		"nack multiple":       {&wire.BasicNack{DeliveryTag: 2, Multiple: true}, []string{"3"}, numbers(1, 2)},
		"nack everything":     {&wire.BasicNack{Multiple: true}, nil, numbers(1, 3)},
		"nack with requeue":   {&wire.BasicNack{Multiple: true, Requeue: true}, numbers(1, 3), nil},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "reject with requeue" {
				bt.NeedClassicByDefault(t)
			}
			ch, r := b.Channel(t), b.Raw(t)
			queue, dead := withDeadLetters(ch, nil)
			ch.Put(queue, numbers(1, 3)...)
			r.Send(&wire.BasicAck{Multiple: true}) // "Everything" may be nothing.
			for range 3 {
				r.Call(&wire.BasicGet{Queue: queue})
				r.Content()
			}
			r.Send(c.method)
			r.Call(&wire.ChannelClose{})
			ch.WantReady(queue, len(c.left))
			ch.WantQueue(queue, c.left...)
			ch.WantQueue(dead, c.dead...)
		})
	}
}

func TestSettlingAnUnknownTagClosesTheChannel(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	const settled, noAck, neverSent = 1, 2, 5
	for _, tag := range []uint64{0, settled, noAck, neverSent} {
		methods := []wire.Method{&wire.BasicAck{DeliveryTag: tag}, &wire.BasicNack{DeliveryTag: tag}, &wire.BasicReject{DeliveryTag: tag}}
		if tag != 0 {
			methods = append(methods, &wire.BasicAck{DeliveryTag: tag, Multiple: true}, &wire.BasicNack{DeliveryTag: tag, Multiple: true})
		}
		for _, method := range methods {
			r.Put(queue, "settled", "no-ack")
			r.Call(&wire.BasicGet{Queue: queue})
			r.Content()
			r.Get(queue)
			r.Send(&wire.BasicAck{DeliveryTag: settled})
			wantRefused(t, r, method, 406, fmt.Sprint(badRequest, "unknown delivery tag ", tag))
		}
	}
}

func TestRequeuedMessagesRegainTheirPlace(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(classic)
	ch.Put(queue, numbers(1, 5)...)
	closing, disconnecting := ch.Conn.Channel(), ch.Conn.Broker.Channel(t)
	rejected := ch.Take(queue, "1")
	closing.Take(queue, "2")
	nacked := ch.Take(queue, "3")
	disconnecting.Take(queue, "4")
	bt.Must(t, errors.Join(nacked.Nack(false, true), rejected.Reject(true), disconnecting.Conn.Close(), closing.Close()))
	ch.WantReady(queue, 5)
	bt.Equal(t, "redelivered", redelivered(ch.WantQueue(queue, numbers(1, 5)...)), []bool{true, true, true, true, false})
}

func TestNoAckDeliveriesAreNotRequeued(t *testing.T) {
	ch := open(t)
	queue, other := ch.Queue(nil), ch.Conn.Channel()
	ch.Put(queue, "a")
	other.SubscribeNoAck(queue).Want("a")
	bt.Must(t, other.Close())
	ch.WantQueue(queue)
}

func TestRecoverRedeliversUnderNewTags(t *testing.T) {
	r, queue := withQueue(t, start(t))
	r.Put(queue, "a", "b")
	r.Call(&wire.BasicConsume{Queue: queue, ConsumerTag: "c"})
	r.WantDelivery("a")
	r.WantDelivery("b")
	r.Call(&wire.BasicRecover{Requeue: true})
	for i, body := range []string{"a", "b"} {
		want := wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: uint64(3 + i), Redelivered: true, RoutingKey: queue}
		bt.Equal(t, "deliver", *r.WantDelivery(body), want)
	}
	wantRefused(t, r, &wire.BasicAck{DeliveryTag: 1}, 406, badRequest+"unknown delivery tag 1")
}

func TestDeliveriesOutliveTheirConsumerAndTheirQueue(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "a", "b", "c")
	consumer := ch.Subscribe(queue, nil)
	held := consumer.Want("a", "b", "c")
	consumer.Cancel()
	bt.Must(t, held[0].Ack(false))
	ch.WantQueue(queue)

	ch.Delete(queue)
	ch.DeclareQueue(queue, bt.Durable, nil)
	bt.Must(t, errors.Join(held[1].Ack(false), held[2].Reject(true)))
	ch.WantQueue(queue) // A namesake does not inherit the requeued message.
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	b := start(t)
	ch, unannounced := b.Channel(t), b.Login()
	unannounced.StartOk.ClientProperties = nil
	told, untold := b.Raw(t), b.RawLogin(t, unannounced)
	doomed, other := ch.Queue(nil), ch.Queue(nil)
	untold.Call(&wire.BasicConsume{Queue: doomed, ConsumerTag: "c"})
	told.Call(&wire.BasicConsume{Queue: doomed, ConsumerTag: "c"})
	ch.Delete(doomed)
	bt.Equal(t, "notice", *bt.Expect[*wire.BasicCancel](told), wire.BasicCancel{ConsumerTag: "c", NoWait: true})
	told.Call(&wire.BasicConsume{Queue: other, ConsumerTag: "c"})
	untold.Sync()
}

func TestAConsumerTagIsLiveOnceOnAChannel(t *testing.T) {
	r, queue := withQueue(t, start(t))
	consume := &wire.BasicConsume{Queue: queue, ConsumerTag: "c"}
	r.Call(consume)
	r.Call(&wire.BasicCancel{ConsumerTag: "c"})
	r.Call(consume)
	r.Write(bt.MethodFrame(2, &wire.ChannelOpen{}), bt.MethodFrame(2, consume))
	bt.Expect[*wire.ChannelOpenOk](r)
	bt.Expect[*wire.BasicConsumeOk](r)
	wantRefused(t, r, consume, 530, "NOT_ALLOWED - attempt to reuse consumer tag")
}

func wantExclusiveConsumersAlone(t *testing.T, b *bt.Broker, args table) {
	for _, firstIsExclusive := range []bool{true, false} {
		first, second, queue := b.Raw(t), b.Raw(t), b.Channel(t).Queue(args)
		first.Call(&wire.BasicConsume{Queue: queue, ConsumerTag: "c", Exclusive: firstIsExclusive})
		consume := &wire.BasicConsume{Queue: queue, Exclusive: !firstIsExclusive}
		wantRefused(t, second, consume, 403, "ACCESS_REFUSED - "+inVhost("queue", queue)+" in exclusive use")
		first.Call(&wire.BasicCancel{ConsumerTag: "c"})
		second.Call(consume)
	}
}

func TestAnExclusiveConsumerIsAlone(t *testing.T) { wantExclusiveConsumersAlone(t, start(t), nil) }

func priority(level int) table { return table{"x-priority": level} }

func TestLowerConsumersGetOnlyWhatHigherOnesCannotTake(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		queue := ch.Queue(args)
		ch.Prefetch(2)
		low, normal, high := ch.Subscribe(queue, priority(-1)), ch.Subscribe(queue, nil), ch.Subscribe(queue, priority(5))
		ch.Put(queue, numbers(1, 5)...)
		held := high.Want("1", "2")
		normal.Want("3", "4")
		low.Want("5")
		bt.Must(t, held[0].Ack(false))
		ch.Put(queue, "6")
		high.Want("6")
	})
}

func TestAConsumerPriorityMustBeAnInteger(t *testing.T) {
	r, queue := withQueue(t, start(t))
	consume := &wire.BasicConsume{Queue: queue, Arguments: bt.Table(fields{"x-priority": "high"})}
	wantRefused(t, r, consume, 406, badRequest+"invalid arg 'x-priority' for "+inVhost("queue", queue))
}

var singleActive = table{"x-single-active-consumer": true}

func TestASingleActiveConsumerIsSucceededByPriorityThenAge(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(merged(classic, singleActive))
	first, low := ch.Subscribe(queue, nil), ch.Subscribe(queue, nil)
	older, younger := ch.Subscribe(queue, priority(5)), ch.Subscribe(queue, priority(5))
	bt.Equal(t, "consumers", ch.Inspect(queue).Consumers, 4)
	for _, active := range []*bt.Consumer{first, older, younger, low} {
		ch.Put(queue, "a", "b")
		active.Want("a", "b") // Left unacked, which does not hold up the successor.
		active.Cancel()
	}
}

func TestASingleActiveConsumerAtItsPrefetchIsNotRelieved(t *testing.T) {
	b := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(singleActive)
	ch.Prefetch(1)
	active := ch.Subscribe(queue, nil)
	ch.Subscribe(queue, nil)
	ch.Put(queue, "a", "b")
	active.Want("a")
	ch.WantQueue(queue, "b")
	wantRefused(t, b.Raw(t), &wire.BasicConsume{Queue: ch.Queue(singleActive), Exclusive: true}, 403, "ACCESS_REFUSED - ")
}

func TestOnlyAQueueThatOptsInTimesItsConsumersOut(t *testing.T) {
	patient := openLeveret(t)
	hasty := patient.Conn.Channel()
	lenient, strict := patient.Queue(nil), patient.Queue(table{"x-consumer-timeout": 300})
	patient.Put(lenient, "a")
	patient.Put(strict, "b")
	held := patient.Subscribe(lenient, nil).Next("a")
	began := time.Now()
	hasty.Subscribe(strict, nil).Want("b")

	hasty.WantClose(406, badRequest)
	wantNotBefore(t, "timed out", began, 300*time.Millisecond)
	bt.Equal(t, "redelivered", patient.Take(strict, "b").Redelivered, true)
	bt.Must(t, held.Ack(false))
	patient.WantQueue(lenient)
}

func TestASingleActiveConsumersSuccessorBeginsWithWhatItHeld(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		queue, leaving := ch.Queue(merged(args, singleActive)), ch.Conn.Channel()
		leaving.Prefetch(1)
		active := leaving.Subscribe(queue, nil)
		successor := ch.Subscribe(queue, nil)
		ch.Put(queue, "a", "b", "c")
		active.Want("a")
		bt.Must(t, leaving.Close())
		successor.Want("a", "b", "c")
	})
}

func TestAQuorumQueuesLimitSparesWhatTheNextActiveConsumerCanTake(t *testing.T) {
	ch := open(t)
	queue, leaving := ch.Queue(merged(quorum, singleActive, table{"x-max-length": 1})), ch.Conn.Channel()
	active := leaving.Subscribe(queue, nil)
	successor := ch.Subscribe(queue, nil)
	ch.Put(queue, "a", "b", "c")
	active.Want("a", "b", "c")
	bt.Must(t, leaving.Close())
	successor.Want("a", "b", "c")
}

func TestAConsumerThatRequeuesIsInLineForThatMessage(t *testing.T) {
	ch := openOnOneNode(t)
	queue := ch.Queue(classic)
	ch.Prefetch(1)
	high := ch.Subscribe(queue, priority(1))
	ch.Subscribe(queue, nil)
	ch.Put(queue, "a")
	bt.Must(t, high.Next("a").Reject(true))
	high.Want("a")
}

func TestAConsumerAtItsPrefetchKeepsItsPlaceUntilItsTurnComes(t *testing.T) {
	ch := openOnOneNode(t)
	queue := ch.Queue(classic)
	ch.Prefetch(1)
	first := ch.Subscribe(queue, nil)
	ch.Put(queue, "a")
	held := first.Next("a")
	ch.Subscribe(queue, nil)
	bt.Must(t, held.Ack(false))
	ch.Put(queue, "b")
	first.Want("b")
}

func TestAChannelsPrefetchGoesToItsConsumerOfHighestPriority(t *testing.T) {
	ch := openOnOneNode(t)
	queue := ch.Queue(classic)
	ch.ChannelPrefetch(1)
	ch.Subscribe(queue, nil)
	high := ch.Subscribe(queue, priority(1))
	ch.Put(queue, "a", "b", "c", "d")
	for _, body := range []string{"a", "b", "c", "d"} {
		bt.Must(t, high.Next(body).Ack(false))
	}
}
