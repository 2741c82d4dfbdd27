package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

func (r *rig) serve(responder client.Responder, options ...client.ConsumeOption) (queue string) {
	queue = r.queue()
	r.run(func(ctx context.Context) error { return r.Serve(ctx, queue, responder, options...) })
	return queue
}

func (r *rig) call(ctx context.Context, queue, body string) error {
	reply, err := r.Call(ctx, client.Message{Key: queue, Body: []byte(body)})
	if err == nil && string(reply.Body) != body {
		return fmt.Errorf("the reply to %q is %q", body, reply.Body)
	}
	return err
}

func echo(_ context.Context, request *client.Delivery) (client.Message, error) {
	return client.Message{Body: request.Body}, nil
}

func TestManyCallsInFlightEachGetTheirOwnReply(t *testing.T) {
	r := start(t)
	const calls = 200
	var arrived sync.WaitGroup
	arrived.Add(calls)
	q := r.direct().serve(func(ctx context.Context, request *client.Delivery) (client.Message, error) {
		arrived.Done()
		arrived.Wait()
		return echo(ctx, request)
	}, client.Workers(calls))
	var all errgroup.Group
	for _, body := range numbers(calls) {
		all.Go(func() error { return r.call(r.ctx, q, body) })
	}
	must(t, all.Wait())
}

func TestServerFailuresReachTheCaller(t *testing.T) {
	r := start(t)
	q := r.serve(func(_ context.Context, request *client.Delivery) (client.Message, error) {
		switch string(request.Body) {
		case "it failed":
			return client.Message{}, errFailed
		case "the handler panicked":
			panic("a secret")
		}
		return client.Message{TTL: -1}, nil
	})
	for _, text := range []string{"it failed", "the handler panicked", "the reply was refused"} {
		remote, ok := errors.AsType[*client.RemoteError](r.call(r.ctx, q, text))
		if !ok {
			t.Fatalf("%s: there is no RemoteError", text)
		}
		wantText(t, remote, text)
	}
}

func TestCallThatNoQueueTakesFailsAtOnceAndAlone(t *testing.T) {
	r := start(t)
	hold, open := r.gate()
	defer open()
	begun := make(chan *client.Delivery, 1)
	q := r.serve(func(ctx context.Context, request *client.Delivery) (client.Message, error) {
		begun <- request
		_ = hold(request)
		return echo(ctx, request)
	})
	good := r.run(func(ctx context.Context) error { return r.call(ctx, q, "good") })
	receive(t, begun)

	wantErr(t, r.call(r.ctx, r.name(), "x"), client.ErrReturned)
	wantErr(t, r.call(r.ctx, r.boundedQueue(0), "x"), client.ErrRefused)
	_, err := r.Call(r.ctx, client.Message{Exchange: r.name()})
	wantErr(t, err, client.ErrRefused, client.ErrNotFound)
	_, err = r.Call(r.ctx, client.Message{Key: q, UserID: "someone else"})
	wantErr(t, err, client.ErrRefused)
	open()
	must(t, good.wait())
}

func TestDeadlineEndsTheCallTheRequestAndTheHandler(t *testing.T) {
	r := start(t)
	ended := make(chan error, 1)
	q := r.serve(func(ctx context.Context, request *client.Delivery) (client.Message, error) {
		if string(request.Body) == "slow" {
			<-ctx.Done()
			ended <- ctx.Err()
			time.Sleep(50 * time.Millisecond) // Its reply must come too late.
		}
		return echo(ctx, request)
	})
	must(t, r.call(r.ctx, q, "opens the channel"))
	wantErr(t, r.call(within(t, 300*time.Millisecond), q, "slow"), client.ErrUnknown, context.DeadlineExceeded)
	wantErr(t, brokertest.Receive(t, "the handler's context", ended), context.DeadlineExceeded)
	must(t, r.call(r.ctx, q, "the late reply is not mine"))

	unserved := client.Queue{Name: r.name()}.WithDeadLetters()
	r.declare(unserved)
	wantErr(t, r.call(soon(t), unserved.Name, "x"), client.ErrUnknown, context.DeadlineExceeded)
	r.awaitReady(unserved.DeadLetterQueue(), 1)
}

func TestLostConnectionFailsCallsInFlightButNotLaterOnes(t *testing.T) {
	r := start(t)
	unserved, q := r.queue(), r.serve(echo)
	waiting := r.run(func(ctx context.Context) error { return r.call(ctx, unserved, "x") })
	r.awaitReady(unserved, 1)
	r.proxy.cut()
	wantErr(t, waiting.wait(), client.ErrUnknown)
	must(t, r.call(r.ctx, q, "later"))
	brokertest.Equal(t, "requests", r.info(unserved).Ready, 1)
}

func TestServerAnswersAReplyQueue(t *testing.T) {
	r := start(t)
	replies := r.queue()
	must(t, r.Publish(r.ctx, client.Message{Key: r.serve(echo), Body: []byte("hello"), ReplyTo: replies, CorrelationID: "7"}))
	reply := r.next(replies)
	brokertest.Equal(t, "reply", []string{string(reply.Body), reply.CorrelationID}, []string{"hello", "7"})
}
