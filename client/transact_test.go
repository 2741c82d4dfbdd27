package client_test

import (
	"context"
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

var errFailed = errors.New("it failed")

func (r *rig) commit(ctx context.Context, all ...client.Message) error {
	return r.Transact(ctx, func(tx *client.Tx) error {
		for _, m := range all {
			tx.Publish(m)
		}
		return nil
	})
}

// move takes a message and publishes it elsewhere, and then returns what end does.
func (r *rig) move(from, to string, end func() error) error {
	return r.Transact(r.ctx, func(tx *client.Tx) error {
		m, err := tx.Get(r.ctx, from)
		if err != nil {
			return err
		}
		m.Key = to
		tx.Publish(m)
		return end()
	})
}

func TestTransactionCommitsOrRollsBackAsItsFunctionEnds(t *testing.T) {
	r := start(t)
	from, to := r.queue("parcel"), r.queue()

	wantErr(t, r.move(from, to, func() error { return errFailed }), errFailed)
	r.awaitReady(from, 1)
	func() {
		defer func() { brokertest.Equal(t, "panic", recover(), any("boom")) }()
		must(t, r.move(from, to, func() error { panic("boom") }))
	}()
	r.awaitReady(from, 1)
	brokertest.Equal(t, "published by rollbacks", r.info(to).Ready, 0)

	must(t, r.move(from, to, func() error { return nil }))
	wantErr(t, r.move(from, to, nil), client.ErrEmpty)
	must(t, r.Close())
	other := r.direct()
	brokertest.Equal(t, "bodies", [][]string{other.drain(from), other.drain(to)}, [][]string{nil, {"parcel"}})
}

func TestConcurrentTransactionsDoNotMix(t *testing.T) {
	r := start(t)
	q := r.queue()
	var all errgroup.Group
	for i := range 40 {
		all.Go(func() error {
			if i%2 == 0 {
				return r.commit(r.ctx, messages(q, "a", "b", "c")...)
			}
			err := r.commit(r.ctx, client.Message{Key: q}, client.Message{Exchange: q})
			if errors.Is(err, client.ErrRefused) && errors.Is(err, client.ErrNotFound) {
				return nil
			}
			return errors.Join(errFailed, err)
		})
	}
	must(t, all.Wait())
	brokertest.Equal(t, "stored", r.info(q).Ready, 60)
}

func TestTransactionReportsReturnsAndInvalidMessages(t *testing.T) {
	r := start(t)
	q := r.queue()
	wantErr(t, r.commit(r.ctx, client.Message{Key: q}, client.Message{TTL: -1}), client.ErrRefused, client.ErrInvalid)

	failed, ok := errors.AsType[*client.BatchError](r.commit(r.ctx, client.Message{Key: q}, client.Message{Key: r.name()}))
	if !ok {
		t.Fatal("there is no BatchError")
	}
	must(t, failed.Results[0])
	wantErr(t, failed.Results[1], client.ErrReturned)
	brokertest.Equal(t, "stored", r.info(q).Ready, 1)
}

func TestCommitToAFullQueueIsRefusedOnlyIfItHadNoEffect(t *testing.T) {
	r := start(t)
	q := r.queue()
	err := r.commit(r.ctx, client.Message{Key: q}, client.Message{Key: r.boundedQueue(0)})
	if len(r.drain(q)) == 0 {
		wantErr(t, err, client.ErrRefused)
	} else {
		wantErr(t, err, client.ErrUnknown)
	}
}

func TestUnansweredCommitIsUnknownAndNotRepeated(t *testing.T) {
	r := start(t)
	q := r.queue()
	must(t, r.commit(r.ctx, messages(q, "opens the channel")...))
	r.proxy.muted.Store(true)
	committing := r.run(func(ctx context.Context) error { return r.commit(ctx, messages(q, "unanswered")...) })
	r.direct().awaitReady(q, 2)
	r.proxy.cut()
	wantErr(t, committing.wait(), client.ErrUnknown)

	must(t, r.commit(r.ctx, messages(q, "after")...))
	brokertest.Equal(t, "bodies", r.drain(q), []string{"opens the channel", "unanswered", "after"})
}
