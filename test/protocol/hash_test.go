package protocol_test

import (
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const consistentHash = "x-consistent-hash"

func hashRing(ch *bt.Channel, args table, weights ...string) (exchange string, queues []string) {
	exchange = ch.Exchange(consistentHash, args)
	for _, weight := range weights {
		queues = append(queues, ch.BoundQueue(exchange, weight))
	}
	return exchange, queues
}

// spread publishes a message for each number below count, twice, and returns the
// queue that each went to. The two must have gone to one queue, and to no other.
func spread(t *testing.T, ch *bt.Channel, exchange string, queues []string, count int, message func(n int) (string, amqp.Publishing)) []string {
	t.Helper()
	for n := range 2 * count {
		key, m := message(n % count)
		m.Body = []byte(strconv.Itoa(n % count))
		if n < 2*count-1 {
			bt.Must(t, ch.Publish(exchange, key, false, false, m))
		} else {
			ch.Send(exchange, key, m)
		}
	}
	bt.Eventually(t, "the messages in all queues", func() (sum int) {
		for _, queue := range queues {
			sum += ch.Inspect(queue).Messages
		}
		return sum
	}, 2*count)

	places := make([]string, count)
	for _, queue := range queues {
		ready, consumer := ch.Inspect(queue).Messages, ch.SubscribeNoAck(queue)
		for range ready {
			n, _ := strconv.Atoi(string(bt.Receive(t, "a delivery", consumer.Deliveries).Body))
			if places[n] != "" && places[n] != queue {
				t.Fatalf("message %d went to both %s and %s", n, places[n], queue)
			}
			places[n] = queue
		}
		consumer.Cancel()
	}
	return places
}

func byKey(n int) (string, amqp.Publishing) { return "order-" + strconv.Itoa(n), amqp.Publishing{} }

// wantShares checks that the queues got about these parts of the whole.
func wantShares(t *testing.T, places, queues []string, shares ...float64) {
	t.Helper()
	counts := map[string]float64{}
	for _, queue := range places {
		counts[queue]++
	}
	for i, queue := range queues {
		if share := counts[queue] / float64(len(places)); share < shares[i]*0.65 || share > shares[i]*1.35 {
			t.Fatalf("queue %d got %.2f of the keys, want about %.2f", i, share, shares[i])
		}
	}
}

func TestAConsistentHashSpreadsKeysByWeight(t *testing.T) {
	ch := open(t)
	exchange, queues := hashRing(ch, nil, "1", "1", "2")
	wantShares(t, spread(t, ch, exchange, queues, 1000, byKey), queues, 0.25, 0.25, 0.5)
}

func TestAConsistentHashCanUseAHeaderOrAProperty(t *testing.T) {
	ch := open(t)
	for _, c := range []struct {
		args    table
		message func(n int) amqp.Publishing
	}{
		{table{"hash-header": "h"}, func(n int) amqp.Publishing { return amqp.Publishing{Headers: table{"h": strconv.Itoa(n)}} }},
		{table{"hash-header": "h"}, func(n int) amqp.Publishing { return amqp.Publishing{Headers: table{"h": n}} }},
		{table{"hash-property": "message_id"}, func(n int) amqp.Publishing { return amqp.Publishing{MessageId: strconv.Itoa(n)} }},
		{table{"hash-property": "correlation_id"}, func(n int) amqp.Publishing { return amqp.Publishing{CorrelationId: strconv.Itoa(n)} }},
		{table{"hash-property": "timestamp"}, func(n int) amqp.Publishing { return amqp.Publishing{Timestamp: time.Unix(int64(n+1), 0)} }},
	} {
		exchange, queues := hashRing(ch, c.args, "1", "1")
		wantShares(t, spread(t, ch, exchange, queues, 300, func(n int) (string, amqp.Publishing) { return "one key", c.message(n) }), queues, 0.5, 0.5)

		// Messages that lack what is hashed all go to one queue.
		for places := spread(t, ch, exchange, queues, 20, byKey); len(places) > 1; places = places[1:] {
			bt.Equal(t, "queue", places[0], places[1])
		}
	}
}

func TestAConsistentHashMakesOneCopyDespiteCC(t *testing.T) {
	ch := open(t)
	exchange, queues := hashRing(ch, nil, "1", "1", "1")
	spread(t, ch, exchange, queues, 20, func(n int) (string, amqp.Publishing) {
		return strconv.Itoa(n), amqp.Publishing{Headers: table{"CC": []any{"a", "b", "c"}, "BCC": []any{"d", "e"}}}
	})
}

func TestANewQueueTakesKeysOnlyForItself(t *testing.T) {
	ch := open(t)
	exchange, queues := hashRing(ch, nil, "1", "1", "1")
	before := spread(t, ch, exchange, queues, 500, byKey)
	added := ch.BoundQueue(exchange, "1")
	after := spread(t, ch, exchange, append(queues, added), 500, byKey)
	wantShares(t, after, []string{added}, 0.25)
	for n := range after {
		if after[n] != before[n] && after[n] != added {
			t.Fatalf("key %d moved from %s to %s", n, before[n], after[n])
		}
	}
}

func TestKeysKeepTheirQueuesThroughARestartAndTheLossOfAnother(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	exchange, queues := hashRing(ch, nil, "1", "2", "1")
	before := spread(t, ch, exchange, queues, 300, byKey)
	b.Restart(t)
	ch = b.Channel(t)
	bt.Equal(t, "queues", spread(t, ch, exchange, queues, 300, byKey), before)

	ch.Delete(queues[0])
	for n, queue := range spread(t, ch, exchange, queues[1:], 300, byKey) {
		if queue != before[n] && before[n] != queues[0] {
			t.Fatalf("key %d moved from %s to %s", n, before[n], queue)
		}
	}
}

func TestAConsistentHashWithNoBindingsRoutesNothing(t *testing.T) {
	ch := open(t)
	exchange, queues := hashRing(ch, nil, "1")
	bt.Must(t, ch.QueueUnbind(queues[0], "1", exchange, nil))
	bt.Equal(t, "outcome", ch.Offer(exchange, "k", bt.Text("a")), bt.Returned)
}

func TestAConsistentHashRefusesBadWeightsAndArguments(t *testing.T) {
	b := start(t)
	for _, weight := range []string{"", "0", "-1", "1.5", "orders"} {
		ch := b.Channel(t)
		exchange, _ := hashRing(ch, nil)
		_ = ch.QueueBind(ch.Queue(nil), weight, exchange, false, nil)
		ch.WantClose(amqp.PreconditionFailed, badRequest)
	}
	for _, args := range []table{{"hash-property": "app_id"}, {"hash-property": "message_id", "hash-header": "h"}} {
		ch := b.Channel(t)
		_ = ch.ExchangeDeclare(ch.Name(), consistentHash, true, false, false, false, args)
		ch.WantClose(amqp.PreconditionFailed, badRequest)
	}
}
