package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

const (
	consumerTag = "leveret-consume"
	// lull is how long nothing must arrive before asking whether the queue is empty.
	lull = 50 * time.Millisecond
)

type consumeCmd struct {
	remote

	Queue string `arg:"" predictor:"queue" help:"The queue."`

	Count  *int `short:"n" placeholder:"N" help:"Take at most this many."`
	Follow bool `short:"f" help:"Wait for more, until Ctrl-C or --count."`
	Raw    bool `help:"Print bodies with no line feed after each."`
}

// Help gives examples.
func (*consumeCmd) Help() string {
	return `It takes the messages that are ready when it starts, and prints each body on a line, or with --json each message as a line of JSON. A message is acked only after it has been written to standard output, so one that cannot be written stays in the queue. To look without taking, use 'leveret peek'.

Examples:

  leveret consume orders
  leveret consume orders --follow --json
  leveret consume reports --count 1 --raw > report.pdf`
}

// Validate refuses a count that means nothing.
func (c *consumeCmd) Validate() error {
	if c.Count != nil && *c.Count < 1 {
		return errors.New("--count must be at least 1")
	}
	return nil
}

// Run prints and acks.
func (c *consumeCmd) Run(ctx context.Context, api *client, out *output) error {
	var q queueRow
	if err := api.get(ctx, route("queues", api.vhost, c.Queue), &q); err != nil {
		return err
	}
	t, err := openTunnel(ctx, api, "leveret consume")
	if err != nil {
		return err
	}
	r := &receiver{tunnel: t, printer: newMessagePrinter(out, c.Raw), queue: c.Queue, wanted: math.MaxInt}
	override(&r.wanted, c.Count)
	if !c.Follow {
		r.wanted = min(r.wanted, int(q.Ready)) // so that it ends even while publishers keep up
	}
	switch {
	case r.wanted == 0:
		out.remark("Queue %q has no messages ready; --follow waits for some.", c.Queue)
	case q.AutoDelete && !c.Follow:
		err = r.pull(ctx) // A consumer's leaving would delete the queue, with whatever it had not taken.
	default:
		err = r.subscribe(ctx, c.Follow)
	}
	if err = cmp.Or(t.explain(err), t.close()); err != nil || c.Follow {
		return err
	}
	return ctx.Err()
}

// receiver takes messages from a queue, and acks each only after writing it.
//
// It is never sent more than it wants, for a message sent back would be marked
// redelivered and come nearer its delivery limit. The broker sends at most the
// acked plus the prefetch, so the prefetch comes down before the acks go.
type receiver struct {
	*tunnel

	printer  *messagePrinter
	queue    string
	wanted   int // yet to be printed
	prefetch int
}

func (r *receiver) subscribe(ctx context.Context, follow bool) error {
	if err := r.limit(1); err != nil {
		return err
	}
	deliveries, err := r.Consume(r.queue, consumerTag, false, false, false, false, nil)
	if err != nil {
		return err
	}
	quiet := time.NewTimer(lull)
	defer quiet.Stop()
	for r.wanted > 0 {
		if quiet.Reset(lull); follow {
			quiet.Stop()
		}
		select {
		case d, open := <-deliveries:
			switch {
			case open:
				err = r.take(d, deliveries)
			case r.IsClosed():
				return amqp091.ErrClosed
			default:
				return fmt.Errorf("the broker ended the subscription: queue %q was deleted, or may no longer be read", r.queue)
			}
		case <-quiet.C:
			// Other consumers, or expiry, may have had the rest.
			var q amqp091.Queue
			if q, err = r.QueueDeclarePassive(r.queue, false, false, false, false, nil); err == nil && q.Messages == 0 {
				return r.drain(deliveries)
			}
		case <-ctx.Done():
			return r.drain(deliveries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take prints a delivery and those that have arrived behind it, with one write
// and one ack. The prefetch then grows, as far as the size of messages allows.
func (r *receiver) take(d amqp091.Delivery, behind <-chan amqp091.Delivery) error {
	var last uint64
	largest := 1
	for more := true; more; {
		r.printer.print(&d)
		last, largest, r.wanted = d.DeliveryTag, max(largest, len(d.Body)), r.wanted-1
		runtime.Gosched() // for the library to hand over the next
		select {
		case d, more = <-behind:
		default:
			more = false
		}
	}
	if err := r.printer.flush(); err != nil {
		return err
	}
	var err error
	if r.wanted == 0 {
		err = r.Cancel(consumerTag, false)
	} else {
		err = r.limit(min(r.wanted, 4*r.prefetch, windowMessages, max(windowBytes/largest, 1)))
	}
	return cmp.Or(err, r.Ack(last, true))
}

// limit sets the channel's prefetch, which unlike a consumer's holds at once.
func (r *receiver) limit(prefetch int) error {
	if prefetch == r.prefetch {
		return nil
	}
	r.prefetch = prefetch
	return r.Qos(prefetch, 0, true)
}

// drain ends the subscription, and takes what was already on its way.
func (r *receiver) drain(deliveries <-chan amqp091.Delivery) error {
	err := r.Cancel(consumerTag, false)
	for d := range deliveries {
		if err == nil {
			err = r.takeOne(&d)
		}
	}
	return err
}

// pull takes messages one at a time, without being a consumer.
func (r *receiver) pull(ctx context.Context) error {
	for ; r.wanted > 0 && ctx.Err() == nil; r.wanted-- {
		d, found, err := r.Get(r.queue, false)
		if found {
			err = r.takeOne(&d)
		}
		if !found || err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) takeOne(d *amqp091.Delivery) error {
	r.printer.print(d)
	if err := r.printer.flush(); err != nil {
		return err
	}
	return r.Ack(d.DeliveryTag, false)
}
