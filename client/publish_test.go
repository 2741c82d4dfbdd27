package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestMessageArrivesWhole(t *testing.T) {
	r := start(t)
	sent := client.Message{
		Key: r.queue(), Body: []byte("body"), ID: "id", Priority: 3, TTL: time.Hour, Transient: true,
		Headers:     client.Table{"text": "é", "list": []any{int64(1), client.Table{"deep": true}}},
		ContentType: "text/plain", ContentEncoding: "identity", CorrelationID: "c", ReplyTo: "r",
		Type: "t", AppID: "a", UserID: r.broker.URI().Username, Timestamp: time.Unix(1700000000, 0),
	}
	must(t, r.Publish(r.ctx, sent))
	brokertest.Equal(t, "message", r.next(sent.Key).Message, sent)
}

func TestMessageIsPersistentAndHasItsOwnIDByDefault(t *testing.T) {
	r := start(t)
	q := r.queue("a", "b")
	a, b := r.next(q), r.next(q)
	if a.Transient || a.ID == "" || a.ID == b.ID {
		t.Fatalf("got %+v and %+v", a.Message, b.Message)
	}
}

func (r *rig) boundedQueue(limit int) string {
	name := r.name()
	r.declare(client.Queue{Name: name, Args: client.Table{"x-max-length": limit, "x-overflow": "reject-publish"}})
	return name
}

func TestEachMessageOfABatchHasItsOwnResult(t *testing.T) {
	r := start(t)
	open, full, nowhere := r.queue(), r.boundedQueue(0), r.name()
	kinds := []struct {
		message client.Message
		want    error
	}{
		{client.Message{Key: open}, nil},
		{client.Message{Key: full}, client.ErrRefused},
		{client.Message{Key: nowhere}, client.ErrReturned},
		{client.Message{Key: nowhere, Optional: true}, nil},
	}
	var batch []client.Message
	for i := range 2000 {
		m := kinds[i%len(kinds)].message
		if i > 1950 {
			m.ID = "shared" // A return must not be pinned on a namesake.
		}
		batch = append(batch, m)
	}
	failed, ok := errors.AsType[*client.BatchError](r.PublishBatch(r.ctx, batch))
	if !ok {
		t.Fatal("there is no BatchError")
	}
	wantText(t, failed, "1000 of 2000 messages failed")
	for i, result := range failed.Results {
		wantErr(t, result, kinds[i%len(kinds)].want)
	}
	brokertest.Equal(t, "stored", r.info(open).Ready, 500)
}

func TestBadPublishHarmsNoOtherMessage(t *testing.T) {
	r := start(t, client.WithPool(1, 1))
	q, internal := r.queue(), r.name()
	r.declare(client.Exchange{Name: internal, Internal: true})
	deep := client.Table{}
	deep["itself"] = deep

	var good errgroup.Group
	sending, stop := context.WithCancel(r.ctx)
	defer stop()
	counts := make([]int, 20)
	for i := range counts {
		good.Go(func() (err error) {
			for ; err == nil && sending.Err() == nil; counts[i]++ {
				err = r.Publish(r.ctx, client.Message{Key: q})
			}
			return err
		})
	}
	for _, bad := range []struct {
		message client.Message
		cause   error
		text    string
	}{
		{client.Message{Exchange: r.name()}, client.ErrNotFound, "no exchange"},
		{client.Message{Exchange: internal}, client.ErrForbidden, "internal exchange"},
		{client.Message{Key: q, UserID: "someone else"}, client.ErrRefused, "user_id"},
		{client.Message{Key: q, Body: make([]byte, 16<<20+1)}, client.ErrRefused, "message size"},
		{client.Message{Key: strings.Repeat("k", 256)}, client.ErrInvalid, "Key has 256 bytes"},
		{client.Message{Exchange: "\xff"}, client.ErrInvalid, "UTF-8"},
		{client.Message{Key: q, TTL: -1}, client.ErrInvalid, "TTL"},
		{client.Message{Key: q, ReplyTo: "amq.rabbitmq.reply-to"}, client.ErrInvalid, "only Call"},
		{client.Message{Key: q, Headers: client.Table{"CC": "a"}}, client.ErrInvalid, `"CC"`},
		{client.Message{Key: q, Headers: client.Table{"list": []string{"a"}}}, client.ErrInvalid, `"list" has the type []string`},
		{client.Message{Key: q, Headers: client.Table{strings.Repeat("k", 256): 1}}, client.ErrInvalid, "key longer"},
		{client.Message{Key: q, Headers: client.Table{"big": make([]byte, 200<<10)}}, client.ErrInvalid, "frames hold"},
		{client.Message{Key: q, Headers: deep}, client.ErrInvalid, "nested"},
	} {
		err := r.Publish(r.ctx, bad.message)
		wantErr(t, err, client.ErrRefused, bad.cause)
		wantText(t, err, bad.text)
	}
	stop()
	must(t, good.Wait())
	sum := 0
	for _, n := range counts {
		sum += n
	}
	brokertest.Equal(t, "stored, each once", r.info(q).Ready, sum)
	brokertest.Equal(t, "connections made", r.proxy.accepted.Load(), 2)
}

func TestMessageThatKillsConnectionsIsGivenUpAlone(t *testing.T) {
	r := start(t)
	q := r.queue("opens the channel")
	r.proxy.trap.Store(&trap{bait: "poison", code: 505, reason: "UNEXPECTED_FRAME - no"})
	failed, ok := errors.AsType[*client.BatchError](r.PublishBatch(r.ctx, messages(q, "before", "poison", "after")))
	if !ok {
		t.Fatal("there is no BatchError")
	}
	must(t, errors.Join(failed.Results[0], failed.Results[2]))
	wantErr(t, failed.Results[1], client.ErrUnknown)
	wantText(t, failed.Results[1], "UNEXPECTED_FRAME")
}

func TestExchangeDeletedUnderAPublisherRefusesWhatFollows(t *testing.T) {
	r := start(t)
	exchange := client.Exchange{Name: r.name()}
	batch := make([]client.Message, 20)
	for i := range batch {
		batch[i] = client.Message{Exchange: exchange.Name, Optional: true}
	}
	r.declare(exchange)
	must(t, r.PublishBatch(r.ctx, batch))

	must(t, r.Delete(r.ctx, exchange))
	err := r.PublishBatch(r.ctx, batch)
	wantErr(t, err, client.ErrRefused, client.ErrNotFound)
	wantText(t, err, "20 of 20")

	r.declare(exchange)
	must(t, r.PublishBatch(r.ctx, batch))
}

func TestAsyncKeepsOrderAndCopiesTheMessage(t *testing.T) {
	r := start(t, client.WithWindow(16, 1<<20))
	q := r.queue()
	var buffer []byte
	headers := client.Table{}
	for i := range 200 {
		buffer, headers["n"] = fmt.Append(buffer[:0], i), i
		r.PublishAsync(r.ctx, client.Message{Key: q, Body: buffer, Headers: headers})
	}
	must(t, r.Flush(r.ctx))
	brokertest.Equal(t, "the first header", r.next(q).Headers["n"], any(int32(0)))
	brokertest.Equal(t, "bodies", r.drain(q), numbers(200)[1:])
}

func TestIgnoredFailuresAreLoggedAndReportedByFlushOnce(t *testing.T) {
	r := start(t)
	r.PublishAsync(r.ctx, client.Message{Key: r.name()})
	r.PublishAsync(r.ctx, client.Message{Key: r.name()})
	err := r.Flush(r.ctx)
	wantErr(t, err, client.ErrReturned)
	wantText(t, err, "2 messages failed")
	r.awaitLog("no queue takes the message")
	must(t, r.Flush(r.ctx))
}

func TestWindowBoundsMessagesAndBytes(t *testing.T) {
	for name, size := range map[string]int{"messages": 1, "bytes": 4000} {
		t.Run(name, func(t *testing.T) {
			r := start(t, client.WithWindow(10, 10000))
			m := client.Message{Key: r.queue(), Body: make([]byte, size)}
			r.proxy.redirect("")
			for range min(10, 10000/size) {
				r.PublishAsync(r.ctx, m)
			}
			wantErr(t, r.PublishAsync(soon(t), m).Wait(r.ctx), client.ErrRefused, context.DeadlineExceeded)

			r.proxy.redirect(r.broker.Addr())
			must(t, r.Publish(r.ctx, client.Message{Key: m.Key, Body: make([]byte, 20000)}))
			brokertest.Equal(t, "stored", r.info(m.Key).Ready, min(10, 10000/size)+1)
		})
	}
}

func TestUnconfirmedMessageIsResentWithItsID(t *testing.T) {
	r := start(t)
	q, other := r.queue("opens the channel"), r.direct()
	other.drain(q)
	r.proxy.muted.Store(true)
	receipt := r.PublishAsync(r.ctx, client.Message{Key: q})
	first := other.next(q)
	wantErr(t, receipt.Wait(soon(t)), context.DeadlineExceeded)

	r.proxy.cut()
	must(t, receipt.Wait(r.ctx))
	brokertest.Equal(t, "ids", []string{first.ID, other.next(q).ID}, []string{receipt.ID(), receipt.ID()})
}

func TestDeduplicatingQueueStoresAResentMessageOnce(t *testing.T) {
	needLeveret(t)
	r := start(t)
	q := r.name()
	r.declare(client.Queue{Name: q}.WithDeduplication(time.Minute))
	r.send(q, "opens the channel")
	r.proxy.muted.Store(true)
	receipt := r.PublishAsync(r.ctx, client.Message{Key: q})
	r.direct().awaitReady(q, 2)

	r.proxy.cut()
	must(t, receipt.Wait(r.ctx))
	brokertest.Equal(t, "stored", r.info(q).Ready, 2)
}

func TestPublishWhoseContextEndedIsNotSentAgain(t *testing.T) {
	r := start(t)
	q := r.queue("before")
	r.proxy.muted.Store(true)
	publishing := r.run(func(ctx context.Context) error { return r.Publish(ctx, messages(q, "unanswered")[0]) })
	r.direct().awaitReady(q, 2)
	publishing.cancel()
	wantErr(t, publishing.wait(), client.ErrUnknown, context.Canceled)

	r.proxy.redirect("")
	r.awaitLog(`publisher 1" error="connect to`)
	wantErr(t, r.Publish(soon(t), messages(q, "unsent")[0]), client.ErrRefused, context.DeadlineExceeded)

	r.proxy.redirect(r.broker.Addr())
	r.send(q, "after")
	brokertest.Equal(t, "bodies", r.drain(q), []string{"before", "unanswered", "after"})
}

func TestConsumersDrainWhilePublishersAreBlocked(t *testing.T) {
	r, b := startLeveret(t, client.WithPool(1, 1))
	full, out := r.queue(numbers(500)...), r.queue()
	b.BlockPublishers()
	// More than the kernel's buffers hold, so that writing to the socket stalls.
	large := client.Message{Key: out, Body: make([]byte, 200<<10)}
	for range 200 {
		r.PublishAsync(r.ctx, large)
	}
	r.awaitLog("the broker blocks publishing")

	wantErr(t, r.Publish(soon(t), large), client.ErrRefused, context.DeadlineExceeded)
	wantErr(t, r.Flush(soon(t)), context.DeadlineExceeded)
	_, err := r.Call(soon(t), large)
	wantErr(t, err, client.ErrRefused, context.DeadlineExceeded)
	err = r.Transact(soon(t), func(tx *client.Tx) error { tx.Publish(large); return nil })
	wantErr(t, err, client.ErrRefused, context.DeadlineExceeded)

	seen, consuming := r.watch(full, succeed)
	for _, body := range numbers(500) {
		brokertest.Equal(t, "body", string(receive(t, seen).Body), body)
	}
	consuming.stop()
	brokertest.Equal(t, "left", r.info(full).Ready, 0)

	b.UnblockPublishers()
	must(t, r.Flush(r.ctx))
	brokertest.Equal(t, "stored", r.info(out).Ready, 200)
}

func TestManyExchangesShareFewChannels(t *testing.T) {
	r := start(t)
	r.Client = r.dial(r.broker.URI().String()+"?channel_max=4", client.WithPool(1, 1))
	var batch []client.Message
	for range 12 {
		exchange := client.Exchange{Name: r.name(), Transient: true}
		r.declare(exchange)
		batch = append(batch, client.Message{Exchange: exchange.Name, Optional: true})
	}
	must(t, r.PublishBatch(r.ctx, batch))
}
