package protocol_test

import (
	"maps"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// deaths returns the entries of x-death, having checked and removed their times.
func deaths(t *testing.T, delivery amqp.Delivery) []table {
	t.Helper()
	list, _ := delivery.Headers["x-death"].([]any)
	var entries []table
	for _, item := range list {
		entry := maps.Clone(item.(table))
		if at, ok := entry["time"].(time.Time); !ok || time.Since(at).Abs() > time.Hour {
			t.Fatalf("time of death is %#v", entry["time"])
		}
		delete(entry, "time")
		entries = append(entries, entry)
	}
	return entries
}

func death(queue, reason string, count int64, exchange string, keys ...any) table {
	return table{"queue": queue, "reason": reason, "count": count, "exchange": exchange, "routing-keys": keys}
}

// wantTrio checks the x-first-death or x-last-death headers.
func wantTrio(t *testing.T, delivery amqp.Delivery, which, queue, reason, exchange string) {
	t.Helper()
	prefix := "x-" + which + "-death-"
	got := []any{delivery.Headers[prefix+"queue"], delivery.Headers[prefix+"reason"], delivery.Headers[prefix+"exchange"]}
	bt.Equal(t, prefix+"*", got, []any{queue, reason, exchange})
}

func TestADeadLetterSaysWhereAndWhyItDied(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		for reason, cause := range map[string]table{"rejected": nil, "expired": {"x-message-ttl": 1}, "maxlen": {"x-max-length": 0}} {
			entry, graveyard := ch.Exchange("direct", nil), ch.Exchange("direct", nil)
			queue := ch.Queue(merged(args, cause, table{"x-dead-letter-exchange": graveyard}))
			ch.Bind(queue, entry, "k")
			dead := ch.Queue(classic)
			ch.Bind(dead, graveyard, "k")
			message := withHeaders("a", table{"own": "kept"})
			message.Priority, message.MessageId = 3, "id"
			ch.Send(entry, "k", message)
			if reason == "rejected" {
				bt.Must(t, ch.Take(queue, "a").Reject(true))
				bt.Must(t, ch.Take(queue, "a").Reject(false))
			}

			got := ch.WantQueue(dead, "a")[0]
			wantAddress(t, got, graveyard, "k")
			bt.Equal(t, "x-death", deaths(t, got), []table{death(queue, reason, 1, entry, "k")})
			wantTrio(t, got, "first", queue, reason, entry)
			wantTrio(t, got, "last", queue, reason, entry)
			bt.Equal(t, "redelivered, mode, priority, id and header",
				[]any{got.Redelivered, got.DeliveryMode, got.Priority, got.MessageId, got.Headers["own"]},
				[]any{false, amqp.Persistent, uint8(3), "id", "kept"})
		}
	})
}

func TestADeadLetterLosesItsExpiration(t *testing.T) {
	ch := open(t)
	queue, dead := withDeadLetters(ch, nil)
	ch.Send("", queue, expiring("a", 10))
	ch.WantReady(dead, 1)
	pause(ch, 30)
	got := ch.WantQueue(dead, "a")[0]
	wantAddress(t, got, "", dead)
	bt.Equal(t, "expiration", got.Expiration, "")
	bt.Equal(t, "x-death", deaths(t, got), []table{merged(death(queue, "expired", 1, "", queue), table{"original-expiration": "10"})})
}

func TestADeadLetterGoesByItsKeysUnlessTheQueueNamesOne(t *testing.T) {
	ch := open(t)
	graveyard := ch.Exchange("direct", nil)
	for _, c := range []struct {
		args    table
		reached []string
	}{
		{nil, []string{"key", "cc", "bcc"}},
		{table{"x-dead-letter-routing-key": "named"}, []string{"named"}},
	} {
		entry, queue := ch.Exchange("fanout", nil), ch.Queue(merged(c.args, table{"x-dead-letter-exchange": graveyard}))
		ch.Bind(queue, entry, "")
		dead := map[string]string{}
		for _, key := range []string{"key", "cc", "bcc", "named"} {
			dead[key] = ch.BoundQueue(graveyard, key)
		}
		ch.Send(entry, "key", withHeaders("a", table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
		bt.Must(t, ch.Take(queue, "a").Reject(false))

		for _, key := range c.reached {
			got := ch.WantQueue(dead[key], "a")[0]
			wantAddress(t, got, graveyard, c.reached[0])
			bt.Equal(t, "CC and BCC", []any{got.Headers["CC"], got.Headers["BCC"]}, []any{[]any{"cc"}, nil})
			bt.Equal(t, "x-death", deaths(t, got), []table{death(queue, "rejected", 1, entry, "key", "cc")})
		}
		for _, queue := range dead {
			ch.WantQueue(queue)
		}
	}
}

func TestARetryLoopGoesRoundAndCountsEachDeath(t *testing.T) {
	ch := open(t)
	work := ch.Name()
	wait := ch.Queue(merged(deadLettersTo(work), table{"x-message-ttl": 10}))
	ch.DeclareQueue(work, bt.Durable, deadLettersTo(wait))
	consumer := ch.Subscribe(work, nil)
	ch.Put(work, "a")
	got := consumer.Next("a")
	for round := int64(1); round <= 3; round++ {
		bt.Must(t, got.Reject(false))
		got = consumer.Next("a")
		bt.Equal(t, "x-death", deaths(t, got), []table{death(wait, "expired", round, "", wait), death(work, "rejected", round, "", work)})
		wantTrio(t, got, "first", work, "rejected", "")
		wantTrio(t, got, "last", wait, "expired", "")
	}
}

func TestAPublishersDeathHeadersAreNotTrusted(t *testing.T) {
	ch := open(t)
	queue, dead := withDeadLetters(ch, table{"x-message-ttl": 1})
	for _, forged := range []any{[]any{death(queue, "expired", 41, "", queue), death(dead, "expired", 1, "", dead)}, "not an array"} {
		ch.Send("", queue, withHeaders("a", table{"x-death": forged, "x-first-death-queue": "forged", "x-first-death-reason": "forged"}))
		got := ch.WantQueue(dead, "a")[0]
		bt.Equal(t, "x-death", deaths(t, got), []table{death(queue, "expired", 1, "", queue)})
		wantTrio(t, got, "first", queue, "expired", "")
	}
}

func TestACycleWithNoRejectionEnds(t *testing.T) {
	ch := open(t)
	for _, cause := range []table{{"x-message-ttl": 1}, {"x-max-length": 0}} {
		back := ch.Exchange("fanout", nil)
		second := ch.Queue(merged(cause, table{"x-dead-letter-exchange": back}))
		first := ch.Queue(merged(cause, deadLettersTo(second)))
		ch.Bind(first, back, "")
		witness := ch.BoundQueue(back, "") // It gets a copy on each lap.
		ch.Put(first, "a")
		ch.Take(witness, "a")
		pause(ch, 50)
		for _, queue := range []string{witness, first, second} {
			ch.WantQueue(queue)
		}
	}
}

func TestPurgeDeleteAndQueueExpiryDeadLetterNothing(t *testing.T) {
	ch := open(t)
	dead := ch.Queue(nil)
	queue, expires := ch.Queue(deadLettersTo(dead)), ch.Queue(merged(deadLettersTo(dead), table{"x-expires": 100}))
	ch.Put(queue, "purged")
	ch.Purge(queue)
	ch.Put(queue, "deleted")
	ch.Delete(queue)
	wantExpired(t, ch, expires)
	ch.WantQueue(dead)
}

func TestAMissingDeadLetterExchangeDoesNotHoldUpTheQueue(t *testing.T) {
	ch := open(t)
	late := ch.Name()
	queue := ch.Queue(table{"x-dead-letter-exchange": late})
	ch.Put(queue, "too soon", "in time")
	bt.Must(t, ch.Take(queue, "too soon").Reject(false))
	held := ch.Take(queue, "in time")
	dead := ch.BoundQueue(ch.DeclareExchange(late, "fanout", bt.Internal, nil), "")
	bt.Must(t, held.Reject(false))
	ch.WantQueue(dead, "in time")
	ch.WantQueue(queue)
}

func TestADeadLetterCanBeCaughtByAnAlternate(t *testing.T) {
	ch := open(t)
	template := ch.BaseTemplate()
	ch.Put(ch.Queue(table{"x-dead-letter-exchange": template.Exchange, "x-message-ttl": 0}), "a")
	bt.Equal(t, "exchange", ch.WantQueue(template.Strays, "a")[0].Exchange, template.Exchange)
}

func TestADelayQueueReleasesABurstInOrder(t *testing.T) {
	b := start(t)
	ch := b.Channel(t)
	delay, work := withDeadLetters(ch, table{"x-message-ttl": 50})
	b.Raw(t).Put(delay, numbers(1, 3000)...)
	ch.SubscribeNoAck(work).Want(numbers(1, 3000)...)
}
