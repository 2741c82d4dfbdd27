package client_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

func fail(*client.Delivery) error { return errFailed }

func TestOneWorkerHandlesInOrderAndAcks(t *testing.T) {
	r := start(t)
	q := r.queue(numbers(300)...)
	seen, consuming := r.watch(q, succeed)
	for _, body := range numbers(300) {
		brokertest.Equal(t, "body", string(receive(t, seen).Body), body)
	}
	consuming.stop()
	brokertest.Equal(t, "queue", r.info(q), client.QueueInfo{})
}

func TestWorkersAndPrefetchAreBoundedAlsoAcrossAReconnect(t *testing.T) {
	r := start(t)
	q := r.queue(numbers(20)...)
	hold, open := r.gate()
	defer open()
	seen, _ := r.watch(q, hold, client.Workers(3), client.Prefetch(5))
	for range 3 {
		receive(t, seen)
	}
	r.awaitReady(q, 15)

	r.proxy.redirect("")
	r.direct().awaitReady(q, 20)
	r.proxy.redirect(r.broker.Addr())
	r.awaitReady(q, 15)
	brokertest.Equal(t, "further handlers", len(seen), 0)

	open()
	bodies := map[string]bool{}
	for range 20 {
		bodies[string(receive(t, seen).Body)] = true
	}
	brokertest.Equal(t, "distinct messages", len(bodies), 20)
}

func TestBothPrefetchLimitsHold(t *testing.T) {
	r := start(t)
	first, second := r.queue(numbers(10)...), r.queue()
	hold, open := r.gate()
	defer open()
	r.watch(first, hold, client.AlsoFrom(second), client.Prefetch(3), client.ChannelPrefetch(5))
	r.awaitReady(first, 7)
	r.send(second, numbers(10)...)
	r.awaitReady(second, 8)

	r.proxy.redirect("")
	other := r.direct()
	other.awaitReady(first, 10)
	other.awaitReady(second, 10)
	r.proxy.redirect(r.broker.Addr())
	brokertest.Eventually(t, "the number ready", func() int { return r.info(first).Ready + r.info(second).Ready }, 15)
}

func TestChannelPrefetchOnAQuorumQueueWorksOrIsRefusedOnce(t *testing.T) {
	r := start(t)
	q := r.name()
	r.declare(client.Queue{Name: q, Quorum: true})
	r.send(q, "x")
	seen, consuming := r.watch(q, succeed, client.ChannelPrefetch(5))
	select {
	case <-seen:
	case err := <-consuming.result:
		wantText(t, err, "NOT_IMPLEMENTED")
	}
}

func TestRetriesWaitOnTheBrokerAndEndAsADeadLetter(t *testing.T) {
	for _, quorum := range []bool{false, true} {
		t.Run(fmt.Sprint("quorum=", quorum), func(t *testing.T) {
			r := start(t)
			const delay = 40 * time.Millisecond
			shop, q := r.name(), client.Queue{Name: r.name(), Quorum: quorum}.WithRetries(delay, delay, 2*delay)
			bystander := r.queue()
			r.declare(client.BaseTemplate(shop, q, "placed"))
			began := time.Now()
			seen, consuming := r.watch(q.Name, fail)
			must(t, r.Publish(r.ctx, client.Message{
				Exchange: shop, Key: "placed", ID: "order-1", Body: []byte("order"),
				Headers: client.Table{"trace": "t", "CC": []any{bystander}},
			}))
			for attempt := 1; attempt <= 4; attempt++ {
				d := receive(t, seen)
				brokertest.Equal(t, "delivery", []any{d.Attempt, d.Exchange, d.Key, d.ID, string(d.Body), d.Headers["trace"], d.Transient},
					[]any{attempt, shop, "placed", "order-1", "order", "t", false})
			}
			if waited := time.Since(began); waited < 4*delay-5*time.Millisecond {
				t.Errorf("all attempts took %v", waited)
			}
			dead := r.next(q.DeadLetterQueue())
			brokertest.Equal(t, "dead letter", []any{dead.ID, dead.Key, dead.Attempt}, []any{"order-1", "placed", 1})
			consuming.stop()
			brokertest.Equal(t, "left over", []int{len(seen), r.info(q.Name).Ready, r.info(bystander).Ready}, []int{0, 0, 0})
		})
	}
}

func TestRetryPassesADeduplicatingQueue(t *testing.T) {
	r, _ := startLeveret(t)
	q := client.Queue{Name: r.name()}.WithDeduplication(time.Minute).WithRetries(time.Millisecond)
	r.declare(q)
	r.send(q.Name, "x")
	seen, _ := r.watch(q.Name, fail)
	brokertest.Equal(t, "attempts", []int{receive(t, seen).Attempt, receive(t, seen).Attempt}, []int{1, 2})
}

func TestRetryWhileBlockedHoldsUpNoOtherMessage(t *testing.T) {
	r, b := startLeveret(t)
	q := client.Queue{Name: r.name()}.WithRetries(time.Millisecond)
	r.declare(q)
	r.send(q.Name, numbers(100)...)
	b.BlockPublishers()
	seen, _ := r.watch(q.Name, func(d *client.Delivery) error {
		if len(d.Body) == 1 && d.Attempt == 1 {
			return errFailed
		}
		return nil
	})
	for range 100 {
		receive(t, seen)
	}
	b.UnblockPublishers()
	for range 10 {
		brokertest.Equal(t, "attempt", receive(t, seen).Attempt, 2)
	}
}

func TestMissingRetryQueueLosesNothing(t *testing.T) {
	r := start(t, client.WithPool(1, 1)) // A further connection would declare it again.
	q := client.Queue{Name: r.name()}.WithRetries(time.Hour)
	r.declare(q)
	r.send(q.Name, "x")
	must(t, r.direct().Delete(r.ctx, client.Queue{Name: q.Name + ".retry.1h"}))
	seen, _ := r.watch(q.Name, fail, client.RequeueDelay(20*time.Millisecond))
	brokertest.Equal(t, "redelivered", []bool{receive(t, seen).Redelivered, receive(t, seen).Redelivered}, []bool{false, true})
	r.awaitLog("requeued instead of retried")
}

func TestDeadLetterErrorSkipsTheRetries(t *testing.T) {
	r := start(t)
	q := client.Queue{Name: r.name()}.WithRetries(time.Hour)
	r.declare(q)
	r.send(q.Name, "garbage")
	r.watch(q.Name, func(*client.Delivery) error { return fmt.Errorf("parsing: %w", client.DeadLetter(errFailed)) })
	brokertest.Equal(t, "dead letter", string(r.next(q.DeadLetterQueue()).Body), "garbage")
	r.awaitLog("parsing: it failed")
}

func TestFailingHandlerCannotSpinOrHoldUpOthers(t *testing.T) {
	r := start(t)
	q := r.queue("poison", "fine")
	seen, consuming := r.watch(q, func(d *client.Delivery) error {
		if string(d.Body) == "poison" {
			return errFailed
		}
		return nil
	})
	began := time.Now()
	for _, want := range []string{"poison", "fine", "poison"} {
		brokertest.Equal(t, "body", string(receive(t, seen).Body), want)
	}
	if waited := time.Since(began); waited < 900*time.Millisecond {
		t.Errorf("it came back after %v", waited)
	}
	consuming.stop()
	brokertest.Equal(t, "left", r.drain(q), []string{"poison"})
}

func TestPanicLosesNeitherTheMessageNorTheWorker(t *testing.T) {
	r := start(t)
	q := r.queue("x")
	var calls atomic.Int32
	seen, consuming := r.watch(q, func(*client.Delivery) error {
		switch calls.Add(1) {
		case 1:
			panic("boom")
		case 2:
			runtime.Goexit()
		}
		return nil
	}, client.RequeueDelay(time.Millisecond))
	for range 3 {
		receive(t, seen)
	}
	consuming.stop()
	brokertest.Equal(t, "left", r.info(q).Ready, 0)
	r.awaitLog("panic=boom")
}

func TestHandlerCanSettleEarly(t *testing.T) {
	r := start(t)
	q := r.queue("a", "b")
	seen, consuming := r.watch(q, func(d *client.Delivery) error { return fmt.Errorf("failed after the ack (%w)", d.Ack()) })
	receive(t, seen)
	receive(t, seen)
	consuming.stop()
	brokertest.Equal(t, "left", r.info(q).Ready, 0)
}

func TestAckFromBeforeAReconnectIsRefused(t *testing.T) {
	r := start(t)
	q, other := r.queue("first", "second"), r.direct()
	stale := r.next(q)
	r.proxy.cut()
	other.awaitReady(q, 2)
	must(t, other.next(q).Ack())

	// This has the same delivery tag on the new channel.
	brokertest.Equal(t, "body", string(r.next(q).Body), "second")
	wantErr(t, stale.Ack(), client.ErrStale)
	must(t, r.Close())
	brokertest.Equal(t, "body", string(other.next(q).Body), "second")
}

func TestStopWaitsForWorkInHandAndReturnsTheRest(t *testing.T) {
	r := start(t)
	q := r.queue(numbers(10)...)
	hold, open := r.gate()
	begun := make(chan *client.Delivery, 10)
	consuming := r.consume(q, func(ctx context.Context, d *client.Delivery) error {
		begun <- d
		_ = hold(d)
		return ctx.Err()
	}, client.Workers(2))
	receive(t, begun)
	receive(t, begun)

	consuming.cancel()
	r.awaitConsumers(q, 0)
	brokertest.Equal(t, "results so far", len(consuming.result), 0)
	open()
	must(t, consuming.wait())
	r.awaitReady(q, 8)
	brokertest.Equal(t, "left", r.drain(q), numbers(10)[2:])
}

func TestStopOutOfTimeCancelsHandlersAndRequeues(t *testing.T) {
	r := start(t)
	q := client.Queue{Name: r.name()}.WithRetries()
	r.declare(q)
	r.send(q.Name, "slow")
	begun := make(chan *client.Delivery, 1)
	consuming := r.consume(q.Name, func(ctx context.Context, d *client.Delivery) error {
		begun <- d
		<-ctx.Done()
		return ctx.Err()
	}, client.StopTimeout(10*time.Millisecond))
	receive(t, begun)
	consuming.stop()
	brokertest.Equal(t, "redelivered", r.next(q.Name).Redelivered, true)
}

func TestDeletedQueueIsDeclaredAgainByItsOwnerAndReportedToOthers(t *testing.T) {
	r := start(t)
	q, other := r.queue(), r.direct()
	_, borrower := other.watch(q, succeed)
	r.awaitConsumers(q, 1)
	must(t, other.Delete(r.ctx, client.Queue{Name: q}))
	wantErr(t, borrower.wait(), client.ErrNotFound)

	r.watch(q, succeed)
	consumers := func() int {
		info, _ := r.Inspect(r.ctx, q) // The queue is missing for a moment.
		return info.Consumers
	}
	brokertest.Eventually(t, "consumers", consumers, 1)
	must(t, other.Delete(r.ctx, client.Queue{Name: q}))
	r.awaitLog("the broker cancelled the consumer")
	brokertest.Eventually(t, "consumers", consumers, 1)
}

func TestConsumerWaitsForAnotherClientsQueueAfterAReconnect(t *testing.T) {
	r := start(t)
	owner := r.direct()
	q := client.Queue{Name: owner.queue()}
	seen, _ := r.watch(q.Name, succeed)
	owner.send(q.Name, "before")
	receive(t, seen)

	r.proxy.redirect("")
	must(t, owner.Delete(r.ctx, q))
	r.proxy.redirect(r.broker.Addr())
	r.awaitLog("NOT_FOUND")
	owner.declare(q)
	owner.send(q.Name, "after")
	brokertest.Equal(t, "body", string(receive(t, seen).Body), "after")
}

func TestConsumeRefusesBadInput(t *testing.T) {
	r := start(t)
	q := r.queue()
	_, consuming := r.watch(r.name(), succeed)
	wantErr(t, consuming.wait(), client.ErrNotFound)
	wantErr(t, r.Consume(r.ctx, q, nil), client.ErrInvalid)
	for _, option := range []client.ConsumeOption{
		client.Workers(0), client.Prefetch(-1), client.ChannelPrefetch(1 << 16), client.AlsoFrom(q), client.AlsoFrom(""),
		client.RequeueDelay(0), client.StopTimeout(-1), client.ConsumerArgs(client.Table{"x-priority": uint64(1)}),
	} {
		_, consuming := r.watch(q, succeed, option)
		wantErr(t, consuming.wait(), client.ErrInvalid)
	}
	_, consuming = r.watch(q, succeed, client.ConsumerArgs(client.Table{"x-priority": "high"}))
	wantText(t, consuming.wait(), "x-priority")
}

func TestPulledDeliveryIsSettledOnceInAnyWay(t *testing.T) {
	r := start(t)
	q := client.Queue{Name: r.name()}.WithRetries(time.Millisecond)
	r.declare(q)
	r.send(q.Name, "ack", "dead", "retry")
	acked, dead, retried := r.next(q.Name), r.next(q.Name), r.next(q.Name)
	_, err := r.Get(r.ctx, q.Name)
	wantErr(t, err, client.ErrEmpty)
	_, err = r.Get(r.ctx, r.name())
	wantErr(t, err, client.ErrNotFound)

	must(t, acked.Ack())
	wantErr(t, acked.DeadLetter(), client.ErrSettled)
	must(t, dead.DeadLetter())
	must(t, retried.Retry(r.ctx))
	brokertest.Equal(t, "dead letter", string(r.next(q.DeadLetterQueue()).Body), "dead")
	again := r.next(q.Name)
	brokertest.Equal(t, "retry", []any{string(again.Body), again.Attempt}, []any{"retry", 2})
}

func TestAbandonedGetPutsItsMessageBack(t *testing.T) {
	r := start(t)
	q := r.queue(numbers(50)...)
	taken := 0
	for i := range 50 {
		if d, err := r.Get(within(t, time.Duration(i)*10*time.Microsecond), q); err == nil {
			must(t, d.Ack())
			taken++
		}
		r.awaitReady(q, 50-taken)
	}
}
