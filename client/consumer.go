package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	errCancelled = errors.New("the broker cancelled the consumer")
	errPanicked  = errors.New("the handler panicked")
)

// consumer is one call of Consume or Serve. It subscribes on one channel after
// another. The bound on workers spans them all, so a reconnect neither waits for
// the handlers that are running nor adds to their number.
type consumer struct {
	consumeSettings
	client  *Client
	handler Responder
	replies bool
	busy    chan struct{} // has an entry for each handler that is running

	work    context.Context // for handlers; it outlasts a stop by stopTimeout
	closing sync.WaitGroup  // subscriptions that have ended but have work in hand
}

// subscription is a consumer's time on one channel.
type subscription struct {
	ch         *channel
	deliveries []<-chan amqp.Delivery // for each queue
	inHand     sync.WaitGroup
}

func (k *consumer) run(caller context.Context) error {
	c := k.client
	ctx, stop := context.WithCancel(caller)
	defer stop()
	defer context.AfterFunc(c.serving, stop)()
	var abort context.CancelFunc
	k.work, abort = context.WithCancel(context.WithoutCancel(caller))
	defer abort()
	defer context.AfterFunc(c.life, abort)()

	err := k.keepSubscribed(ctx)
	defer time.AfterFunc(k.stopTimeout, abort).Stop()
	k.closing.Wait()
	switch {
	case caller.Err() != nil:
		return nil
	case c.serving.Err() != nil:
		return ErrClosed
	}
	return err
}

func (k *consumer) keepSubscribed(ctx context.Context) error {
	var ended error // why the last subscription did
	for pauses := k.client.backoff; ; {
		s, err := k.subscribe(ctx)
		switch {
		case err == nil:
			ended = k.serve(ctx, s)
			err, pauses = ended, k.client.backoff
		case k.isFinal(err, ended):
			return err
		}
		if ctx.Err() == nil && !errors.Is(err, errConnectionLost) { // The link logs that.
			k.client.log.Warn("consumer interrupted", "queue", k.queues[0], "error", err)
		}
		if !sleep(ctx, pauses.next()) {
			return nil
		}
	}
}

// isFinal reports whether a failure to subscribe is one that waiting cannot cure.
func (k *consumer) isFinal(err, ended error) bool {
	switch code := replyCode(err); {
	case errors.Is(err, ErrVhost):
		return true
	case code == amqp.NotImplemented:
		return k.channelPrefetch > 0 // Otherwise another consumer closed the connection.
	case code >= 500:
		return false
	case ended == nil:
		return true
	case code == amqp.NotFound:
		// After a restart, whoever declares the queue may not be back yet, and in
		// a cluster its node may be down. Only a deletion is final.
		return errors.Is(ended, errCancelled) && strings.Contains(err.Error(), "no queue")
	}
	// An exclusive queue stays locked until the broker sees that its old connection is dead.
	return replyCode(err) != amqp.ResourceLocked
}

func (k *consumer) subscribe(ctx context.Context) (*subscription, error) {
	c := k.client
	var deliveries []<-chan amqp.Delivery
	ch, err := c.consumers.open(ctx, c.linkFor(k.queues...), func(ch *amqp.Channel) error {
		// In this order, or RabbitMQ forgets the channel's limit.
		if err := ch.Qos(k.prefetch, 0, false); err != nil {
			return err
		}
		if k.channelPrefetch > 0 {
			if err := ch.Qos(k.channelPrefetch, 0, true); err != nil {
				return err
			}
		}
		deliveries = nil
		for _, queue := range k.queues {
			if err := declare(ch, c.topology.feeding(queue)...); err != nil {
				return err
			}
			from, err := ch.Consume(queue, queue, false, false, false, false, k.args)
			if err != nil {
				return err
			}
			deliveries = append(deliveries, from)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &subscription{ch: ch, deliveries: deliveries}, nil
}

// serve starts handlers until ctx or the subscription ends, and returns why. The
// channel stays open until the work in hand is settled; closing it then requeues
// the deliveries that no handler has seen.
func (k *consumer) serve(ctx context.Context, s *subscription) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	var feeders sync.WaitGroup
	for i, queue := range k.queues {
		feeders.Go(func() {
			defer end()
			k.feed(ctx, s, queue, s.deliveries[i])
		})
	}
	reason := errCancelled
	select {
	case closed := <-s.ch.closed:
		reason = translate(closed)
	case <-ctx.Done():
		if s.ch.raw.IsClosed() {
			reason = translate(<-s.ch.closed)
		}
	}
	end()
	feeders.Wait()

	k.closing.Go(func() {
		for _, tag := range k.queues {
			_ = s.ch.call(k.work, func(ch *amqp.Channel) error { return ch.Cancel(tag, false) }) // Closing cancels too.
		}
		s.inHand.Wait()
		s.ch.close()
	})
	return reason
}

func (k *consumer) feed(ctx context.Context, s *subscription, queue string, deliveries <-chan amqp.Delivery) {
	for {
		var raw amqp.Delivery
		var open bool
		select {
		case raw, open = <-deliveries:
		case <-ctx.Done():
		}
		if !open {
			return
		}
		select {
		case k.busy <- struct{}{}:
		case <-ctx.Done():
			return
		}
		if ctx.Err() != nil || s.ch.raw.IsClosed() {
			<-k.busy
			return
		}
		d := k.client.newDelivery(s.ch, queue, &raw)
		d.requeueDelay = k.requeueDelay
		s.inHand.Go(func() { k.handle(ctx, d) })
	}
}

// handle frees its worker before it settles, so that waiting to retry or to reply
// holds up no other message. It settles in a deferred call to survive runtime.Goexit too.
func (k *consumer) handle(subscribed context.Context, d *Delivery) {
	var reply Message
	err := errPanicked
	defer func() {
		if p := recover(); p != nil {
			k.client.log.Error("handler panicked", "queue", d.Queue, "id", d.raw.MessageId, "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
		}
		<-k.busy
		err := d.settle(func() error { return k.conclude(subscribed, d, reply, err) })
		if err != nil && !errors.Is(err, ErrSettled) {
			k.client.log.Warn("message will be delivered again", "queue", d.Queue, "id", d.raw.MessageId, "error", err)
		}
	}()
	reply, err = k.handler(k.work, d)
}

func (k *consumer) conclude(subscribed context.Context, d *Delivery, reply Message, failure error) error {
	switch {
	case failure != nil && k.work.Err() != nil:
		return d.reject(true) // The stop failed it, which is no fault of the message.
	case k.replies && d.raw.ReplyTo != "":
		if err := k.client.reply(k.work, d, reply, failure); err != nil {
			sleep(subscribed, k.requeueDelay)
			return errors.Join(err, d.reject(true))
		}
		return d.ack()
	case failure == nil:
		return d.ack()
	}
	_, hopeless := errors.AsType[deadLetterError](failure)
	retries := k.client.topology.queue(d.Queue).retries
	log := k.client.log.With("queue", d.Queue, "id", d.raw.MessageId, "attempt", d.Attempt, "error", failure)
	if hopeless || retries != nil && d.Attempt > len(retries) {
		log.Error("handler failed; dead-lettering the message")
		return d.reject(false)
	}
	log.Warn("handler failed; retrying the message")
	return d.retry(k.work, subscribed)
}
