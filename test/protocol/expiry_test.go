package protocol_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func TestTheSmallerTTLApplies(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		for _, c := range []struct {
			args    table
			message amqp.Publishing
		}{
			{table{"x-message-ttl": 100}, bt.Text("a")},
			{nil, expiring("a", 100)},
			{table{"x-message-ttl": 100}, expiring("a", hour)},
			{table{"x-message-ttl": hour}, expiring("a", 100)},
		} {
			queue, dead := withDeadLetters(ch, merged(args, c.args))
			sent := time.Now()
			ch.Send("", queue, c.message)
			ch.SubscribeNoAck(dead).Want("a")
			wantNotBefore(t, "expired", sent, 100*time.Millisecond)
			ch.WantQueue(queue)
		}
	})
}

func TestExpiredMessagesAreDroppedAndOthersKeepTheirExpiration(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(table{"x-message-ttl": 2 * hour})
	ch.Send("", queue, expiring("brief", 20))
	ch.Send("", queue, expiring("lasting", hour))
	ch.WantReady(queue, 1)
	bt.Equal(t, "expiration", ch.WantQueue(queue, "lasting")[0].Expiration, "3600000")
}

func TestEachQueueExpiresItsOwnCopy(t *testing.T) {
	ch := open(t)
	exchange := ch.Exchange("fanout", nil)
	brief, dead := withDeadLetters(ch, table{"x-message-ttl": 20})
	ch.Bind(brief, exchange, "")
	lasting := ch.BoundQueue(exchange, "")
	ch.Send(exchange, "", bt.Text("a"))
	ch.WantQueue(dead, "a")
	bt.Equal(t, "headers of the other copy", len(ch.WantQueue(lasting, "a")[0].Headers), 0)
}

func TestMessagesExpireOnTimeWhereverTheyStand(t *testing.T) {
	b := startOwn(t)
	forEachQueueType(t, b, func(t *testing.T, ch *bt.Channel, args table) {
		queue, dead := withDeadLetters(ch, args)
		// One transaction, so that a slow machine cannot reorder the deadlines.
		tx := ch.Conn.TxChannel()
		tx.Put(queue, "for ever")
		for _, ttl := range []int{hour, 600, 100, 350} {
			tx.Send("", queue, expiring(strconv.Itoa(ttl), ttl))
		}
		tx.Put(queue, "last")
		bt.Must(t, tx.TxCommit())
		ch.SubscribeNoAck(dead).Want("100", "350", "600")
		bt.Equal(t, "count", ch.Inspect(queue).Messages, 3)
		ch.WantQueue(queue, "for ever", "3600000", "last")
	})
}

func TestAnUnackedMessageKeepsItsDeadline(t *testing.T) {
	ch := open(t)
	queue, dead := withDeadLetters(ch, table{"x-message-ttl": 200})
	consumer := ch.Subscribe(queue, nil)
	ch.Put(queue, "acked late", "requeued late")
	held := consumer.Want("acked late", "requeued late")
	pause(ch, 250)
	ch.WantQueue(dead)
	bt.Must(t, errors.Join(held[0].Ack(false), held[1].Reject(true)))
	ch.WantQueue(dead, "requeued late")
	consumer.Cancel()
}

func TestTTLZeroDeliversOnlyToAConsumerWithRoom(t *testing.T) {
	ch := open(t)
	for _, args := range []table{{"x-message-ttl": 0}, nil} {
		queue, dead := withDeadLetters(ch, args)
		put := func(body string) {
			if args == nil {
				ch.Send("", queue, expiring(body, 0))
			} else {
				ch.Put(queue, body)
			}
		}
		put("no consumer")
		ch.WantQueue(dead, "no consumer")
		ch.Prefetch(1)
		consumer := ch.Subscribe(queue, nil)
		put("delivered")
		put("no room")
		held := consumer.Next("delivered")
		ch.WantQueue(dead, "no room")
		bt.Must(t, held.Reject(true))
		ch.WantQueue(dead, "delivered")
		consumer.Cancel()
	}
}

func TestAnExpirationLosesItsSignAndLeadingZeros(t *testing.T) {
	ch := open(t)
	queue, dead := withDeadLetters(ch, nil)
	send := func(expiration string) {
		message := bt.Text("a")
		message.Expiration, message.MessageId = expiration, "next to it"
		ch.Send("", queue, message)
	}
	for _, expiration := range []string{"+3600000", "003600000"} {
		send(expiration)
		got := ch.WantQueue(queue, "a")[0]
		bt.Equal(t, "expiration and message id", []string{got.Expiration, got.MessageId}, []string{"3600000", "next to it"})
	}
	for _, expiration := range []string{"00", "-0"} {
		send(expiration)
		bt.Equal(t, "original-expiration", deaths(t, ch.WantQueue(dead, "a")[0])[0]["original-expiration"], any("0"))
	}
}
