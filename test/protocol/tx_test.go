package protocol_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestCommitAndRollbackNeedTxSelect(t *testing.T) {
	wantRefusals(t, start(t).Raw(t), []refusal{
		{&wire.TxCommit{}, 406, badRequest + "channel is not transactional"},
		{&wire.TxRollback{}, 406, badRequest + "channel is not transactional"},
	})
}

func TestOnlyCommittedPublishesAreEnqueued(t *testing.T) {
	forEachQueueType(t, start(t), func(t *testing.T, ch *bt.Channel, args table) {
		queue, tx := ch.Queue(args), ch.Conn.TxChannel()
		bt.Must(t, tx.TxCommit())
		tx.Put(queue, "rolled back")
		bt.Must(t, tx.TxRollback())
		tx.Put(queue, "a", "b")
		tx.WantQueue(queue)
		bt.Must(t, tx.TxCommit())
		tx.Put(queue, "abandoned")
		bt.Must(t, tx.Close())
		ch.WantQueue(queue, "a", "b")
	})
}

func TestATransactionRoutesAtPublishTime(t *testing.T) {
	tx := start(t).Dial(t).TxChannel()
	exchange := tx.Exchange("fanout", nil)
	unbound := tx.BoundQueue(exchange, "")
	tx.Send(exchange, "", bt.Text("a"))
	bt.Must(t, tx.QueueUnbind(unbound, "", exchange, nil))
	late := tx.BoundQueue(exchange, "")
	bt.Must(t, tx.TxCommit())
	tx.WantQueue(unbound, "a")
	tx.WantQueue(late)

	tx.Send(tx.Name(), "", bt.Text("fails at once"))
	tx.WantClose(404, "NOT_FOUND - no exchange")
}

func TestReturnsWaitForTheCommit(t *testing.T) {
	r := start(t).Raw(t)
	r.Call(&wire.TxSelect{})
	unroutable := wire.BasicPublish{RoutingKey: "amq.nowhere", Mandatory: true}
	r.Write(bt.MessageFrames(1, unroutable, nil, "rolled back"))
	r.Call(&wire.TxRollback{})
	r.Write(bt.MessageFrames(1, unroutable, nil, "committed"))
	r.Sync()
	r.Send(&wire.TxCommit{})
	bt.Expect[*wire.BasicReturn](r)
	bt.Equal(t, "body", r.Content().Body, "committed")
	bt.Expect[*wire.TxCommitOk](r)
}

func TestSettlingTakesEffectAtCommit(t *testing.T) {
	ch := open(t)
	queue, dead := withDeadLetters(ch, nil)
	ch.Put(queue, "acked", "rejected", "requeued", "next")
	tx := ch.Conn.TxChannel()
	tx.Prefetch(3)
	consumer := tx.Subscribe(queue, nil)
	held := consumer.Want("acked", "rejected", "requeued")
	settle := func() {
		bt.Must(t, errors.Join(held[0].Ack(false), held[1].Reject(false), held[2].Nack(false, true)))
		bt.Equal(t, "ready before the commit", []int{tx.Inspect(queue).Messages, tx.Inspect(dead).Messages}, []int{1, 0})
	}
	settle()
	bt.Must(t, tx.TxRollback()) // The same tags are unacked again, and are not redelivered.
	settle()
	bt.Must(t, tx.TxCommit())

	// Which comes first depends on whether the ack or the requeue is applied first.
	var bodies []string
	for range 2 {
		bodies = append(bodies, string(bt.Receive(t, "a delivery", consumer.Deliveries).Body))
	}
	slices.Sort(bodies)
	bt.Equal(t, "delivered after the commit", bodies, []string{"next", "requeued"})
	ch.WantQueue(dead, "rejected")
	bt.Must(t, tx.Close())
	ch.WantReady(queue, 2)
}

func TestUncommittedAcksAreUndoneWhenTheChannelCloses(t *testing.T) {
	ch := open(t)
	queue, tx := ch.Queue(nil), ch.Conn.TxChannel()
	ch.Put(queue, "a")
	delivery := tx.Take(queue, "a")
	bt.Must(t, delivery.Ack(false))
	bt.Must(t, delivery.Ack(false))
	tx.WantClose(406, badRequest+"unknown delivery tag 1")
	bt.Equal(t, "redelivered", ch.Take(queue, "a").Redelivered, true)
}

func TestAFullQueueFailsTheWholeCommit(t *testing.T) {
	forEachQueueType(t, startOwn(t), func(t *testing.T, ch *bt.Channel, args table) {
		source, roomy := ch.Queue(args), ch.Queue(args)
		small := ch.Queue(merged(args, table{"x-max-length": 2, "x-overflow": "reject-publish"}))
		ch.Put(source, "acked in vain")
		ch.Put(small, "first")

		tx := ch.Conn.TxChannel()
		bt.Must(t, tx.Take(source, "acked in vain").Ack(false))
		tx.Put(roomy, "before")
		tx.Put(small, "fits", "does not")
		tx.Put(roomy, "after")
		wantMatch(t, fmt.Sprint(tx.TxCommit()), `\(406\).*PRECONDITION_FAILED`)

		ch.WantQueue(source, "acked in vain")
		ch.WantQueue(roomy)
		ch.WantQueue(small, "first")
	})
}
