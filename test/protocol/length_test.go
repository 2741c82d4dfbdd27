package protocol_test

import (
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestDropHeadMakesRoomAndAcksThePublisher(t *testing.T) {
	b := start(t)
	for name, c := range map[string]struct {
		args            table
		put, left, dead string
	}{
		"by count":             {table{"x-max-length": 2}, "a b c d", "c d", "a b"},
		"spelled out":          {table{"x-max-length": 1, "x-overflow": "drop-head"}, "a b", "b", "a"},
		"at the byte limit":    {table{"x-max-length-bytes": 4}, "aa bb", "aa bb", ""},
		"past the byte limit":  {table{"x-max-length-bytes": 4}, "a b cc ddd", "ddd", "a b cc"},
		"one body above it":    {table{"x-max-length-bytes": 4}, "a bbbbb", "", "a bbbbb"},
		"whichever is reached": {table{"x-max-length": 2, "x-max-length-bytes": 4}, "a b c dddd", "dddd", "a b c"},
		"length 0":             {table{"x-max-length": 0}, "a", "", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			ch := b.Channel(t)
			queue, dead := withDeadLetters(ch, c.args)
			for body := range strings.FieldsSeq(c.put) {
				ch.Send("", queue, withHeaders(body, table{"headers": "do not count"}))
			}
			ch.WantQueue(queue, strings.Fields(c.left)...)
			ch.WantQueue(dead, strings.Fields(c.dead)...)
		})
	}
}

func TestUnackedMessagesCountOnlyOnceRequeued(t *testing.T) {
	ch := open(t)
	for overflow, left := range map[string][]string{"drop-head": {"b"}, "reject-publish": {"a", "b"}} {
		for _, limit := range []string{"x-max-length", "x-max-length-bytes"} {
			queue := ch.Queue(table{limit: 1, "x-overflow": overflow})
			ch.Put(queue, "a")
			held := ch.Take(queue, "a")
			ch.Put(queue, "b")
			bt.Must(t, held.Reject(true))
			ch.WantQueue(queue, left...)
		}
	}
}

func TestLengthZeroStillFeedsAWaitingConsumer(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-max-length": 0})
	consumer := ch.Subscribe(queue, nil)
	ch.Put(queue, "a")
	consumer.Want("a")
}

func wantOverflowRejected(t *testing.T, ch *bt.Channel, args table) {
	for overflow, deadLetters := range map[string][]string{"reject-publish": nil, "reject-publish-dlx": {"refused"}} {
		for _, limit := range []table{{"x-max-length": 2}, {"x-max-length-bytes": 2}} {
			exchange := ch.Exchange("fanout", nil)
			queue, dead := withDeadLetters(ch, merged(args, limit, table{"x-overflow": overflow}))
			ch.Bind(queue, exchange, "")
			sibling := ch.BoundQueue(exchange, "")
			ch.Put(queue, "a", "b")
			bt.Equal(t, "outcome", ch.Offer(exchange, "", bt.Text("refused")), bt.Nacked)
			ch.WantQueue(sibling, "refused")
			for _, delivery := range ch.WantQueue(dead, deadLetters...) {
				bt.Equal[any](t, "reason", delivery.Headers["x-first-death-reason"], "maxlen")
			}
			ch.WantQueue(queue, "a", "b")
			ch.Put(queue, "c")
		}
	}
}

func TestRejectPublishNacksWhenFull(t *testing.T) { wantOverflowRejected(t, open(t), nil) }

func TestARequeueIntoAFullQueueDropsTheHeadBeforeAnyoneIsServed(t *testing.T) {
	ch := openOnOneNode(t)
	queue, dead := withDeadLetters(ch, merged(classic, table{"x-max-length": 1}))
	consumer := ch.Subscribe(queue, nil)
	ch.Put(queue, "a", "b")
	bt.Must(t, consumer.Want("a", "b")[1].Nack(true, true))
	consumer.Want("b")
	ch.WantQueue(dead, "a")
}

func TestMessagesThatExpireAtOnceLeaveRoomForTheRestOfTheirBatch(t *testing.T) {
	ch := openOnOneNode(t)
	queue := ch.Queue(merged(classic, table{"x-max-length": 1, "x-overflow": "reject-publish", "x-message-ttl": 0}))
	r := ch.Conn.Broker.Raw(t)
	r.Call(&wire.ConfirmSelect{})
	r.Put(queue, "a", "b", "c")
	for confirmed := uint64(0); confirmed < 3; {
		confirmed = bt.Expect[*wire.BasicAck](r).DeliveryTag
	}
	tx := ch.Conn.TxChannel()
	tx.Put(queue, "a", "b", "c")
	bt.Must(t, tx.TxCommit())
}

func TestWhatCouldNeverFitFailsACommitThoughAConsumerWaits(t *testing.T) {
	ch := openOnOneNode(t)
	queue, tx := ch.Queue(merged(classic, table{"x-max-length": 0, "x-overflow": "reject-publish"})), ch.Conn.TxChannel()
	ch.Subscribe(queue, nil)
	tx.Put(queue, "a")
	bt.Equal(t, "committed", tx.TxCommit() == nil, false)
	tx.WantClose(406, badRequest)
}

func TestAQueueThatFailsBothConditionsOfADeleteIsNotEmpty(t *testing.T) {
	b := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(classic)
	ch.Prefetch(1)
	ch.Subscribe(queue, nil)
	ch.Put(queue, "a", "b")
	wantRefused(t, b.Raw(t), &wire.QueueDelete{Queue: queue, IfUnused: true, IfEmpty: true}, 406, badRequest+inVhost("queue", queue)+" not empty")
}
