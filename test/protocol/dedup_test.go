package protocol_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

var deduplicates = table{"x-dedup-window": hour}

func withID(id, body string) amqp.Publishing {
	message := bt.Text(body)
	message.MessageId = id
	return message
}

func TestADuplicateIsConfirmedAndNotStored(t *testing.T) {
	forEachQueueType(t, startOwn(t), func(_ *testing.T, ch *bt.Channel, args table) {
		exchange := ch.Exchange("fanout", nil)
		queue, plain := ch.Queue(merged(args, deduplicates)), ch.BoundQueue(exchange, "")
		ch.Bind(queue, exchange, "")
		for _, message := range []amqp.Publishing{withID("1", "a"), withID("2", "b"), withID("1", "again"), withID("", "c"), withID("", "d")} {
			ch.Send(exchange, "", message)
		}
		ch.WantQueue(queue, "a", "b", "c", "d")
		ch.WantQueue(plain, "a", "b", "again", "c", "d")

		ch.Send(exchange, "", withID("2", "after the original was consumed"))
		ch.WantQueue(queue)
	})
}

func TestAnIDIsNewAgainOnceItsWindowHasPassed(t *testing.T) {
	ch := openLeveret(t)
	queue := ch.Queue(table{"x-dedup-window": 50})
	ch.Send("", queue, withID("1", "a"))
	pause(ch, 50)
	ch.Send("", queue, withID("1", "b"))
	ch.WantQueue(queue, "a", "b")
}

func TestDuplicatesWithinATransactionAreDroppedAndARollbackIsForgotten(t *testing.T) {
	ch := openLeveret(t)
	queue, tx := ch.Queue(deduplicates), ch.Conn.TxChannel()
	tx.Send("", queue, withID("1", "rolled back"))
	bt.Must(t, tx.TxRollback())
	for _, message := range []amqp.Publishing{withID("1", "a"), withID("1", "again"), withID("2", "b")} {
		tx.Send("", queue, message)
	}
	bt.Must(t, tx.TxCommit())
	ch.WantQueue(queue, "a", "b")
}

func TestAFullQueueConfirmsADuplicateAndForgetsWhatItRefused(t *testing.T) {
	ch := openLeveret(t)
	queue, tx := ch.Queue(merged(deduplicates, table{"x-max-length": 1, "x-overflow": "reject-publish"})), ch.Conn.TxChannel()
	ch.Send("", queue, withID("1", "a"))
	ch.Send("", queue, withID("1", "again"))
	tx.Send("", queue, withID("1", "again"))
	bt.Must(t, tx.TxCommit())
	bt.Equal(t, "outcome", ch.Offer("", queue, withID("2", "refused")), bt.Nacked)
	ch.WantQueue(queue, "a")
	ch.Send("", queue, withID("2", "resent"))
	ch.WantQueue(queue, "resent")
}

func TestATransientOriginalDoesNotStandInForAPersistentCopy(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.Queue(deduplicates)
	transient := func(id, body string) amqp.Publishing { return amqp.Publishing{MessageId: id, Body: []byte(body)} }
	for _, message := range []amqp.Publishing{
		transient("1", "a"), transient("1", "again"), withID("1", "persistent"), transient("1", "again"), withID("1", "again"),
	} {
		ch.Send("", queue, message)
	}
	ch.WantQueue(queue, "a", "persistent")

	ch.Send("", queue, transient("2", "lost in the restart"))
	b.Restart(t)
	ch = b.Channel(t)
	ch.Send("", queue, transient("2", "resent"))
	ch.WantQueue(queue, "resent")
}

func TestIDsAreRememberedAcrossRestartsUntilTheQueueIsDeleted(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.Queue(deduplicates)
	ch.Send("", queue, withID("1", "consumed"))
	ch.WantQueue(queue, "consumed")
	ch.Send("", queue, withID("2", "kept"))
	for range 2 {
		b.Restart(t)
		ch = b.Channel(t)
		ch.Send("", queue, withID("1", "again"))
		ch.Send("", queue, withID("2", "again"))
	}
	ch.WantQueue(queue, "kept")

	ch.Delete(queue)
	ch.Send("", ch.DeclareQueue(queue, bt.Durable, deduplicates), withID("1", "new"))
	ch.WantQueue(queue, "new")
}

func TestPastItsMemoryAQueueForgetsItsOldestIDsFirst(t *testing.T) {
	const count = 10_000
	ch := startLeveret(t, bt.Config{MemoryBudget: mib}).Channel(t)
	queue := ch.Queue(deduplicates)
	for _, id := range numbers(1, count) {
		bt.Must(t, ch.Publish("", queue, false, false, withID(id, "")))
	}
	ch.WantReady(queue, count)
	ch.Purge(queue)
	for _, id := range numbers(count-1000, count) {
		bt.Must(t, ch.Publish("", queue, false, false, withID(id, "again")))
	}
	ch.Send("", queue, withID("1", "forgotten"))
	ch.WantQueue(queue, "forgotten")
}

func TestTheBrokersOwnMovesAreNeverDuplicates(t *testing.T) {
	ch := openLeveret(t)
	work, exchange := ch.Name(), delayedExchange(ch, "fanout")
	wait := ch.Queue(merged(deduplicates, deadLettersTo(work), table{"x-message-ttl": 1}))
	ch.DeclareQueue(work, bt.Durable, merged(deduplicates, deadLettersTo(wait), retries("all", 1)))
	ch.Bind(work, exchange, "")
	ch.Send("", work, withID("1", "a"))
	for _, requeue := range []bool{true, false, false} { // a retry, and two laps of dead-lettering
		bt.Must(t, ch.Take(work, "a").Reject(requeue))
	}
	ch.WantQueue(work, "a")

	message := delayed("comes due", 1)
	message.MessageId = "1"
	ch.Send(exchange, "", message)
	ch.WantQueue(work, "comes due")
}
