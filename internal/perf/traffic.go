package perf

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/perf/client"
	"github.com/leveret-mq/leveret/internal/wire"
)

// traffic is the engine of every workload that sends messages: the connections
// of one shape, and the steps that those workloads are made of.
type traffic struct {
	*run
	*layout
	flows     []*flow
	gauges    []*gauge // Of each queue.
	schedule  schedule // Set before the first message, if there is a rate.
	senders   []*sender
	receivers []*receiver

	sending sync.WaitGroup
	reading sync.WaitGroup
	unread  []func() error // The read methods of connections that no goroutine listens to.
}

// newTraffic declares the topology and connects everyone. Unless the consumers
// run alongside, publishers do not wait for them.
func (r *run) newTraffic(alongside bool) (*traffic, error) {
	t := &traffic{run: r, layout: newLayout(r.name, &r.workload.Shape)}
	window := int64(math.MaxInt64)
	if alongside && t.Consumers > 0 {
		window = int64(t.window())
	}
	t.flows, t.gauges = newFlows(t.Shape, window)
	err := t.declare()
	if err == nil {
		t.senders, err = connectAll(t, t.Publishers, t.openSender)
	}
	if err == nil {
		t.receivers, err = connectAll(t, t.Consumers*t.Queues, t.openReceiver)
	}
	return t, err
}

// connectAll puts clients on connections, Channels of them on each.
func connectAll[C any](t *traffic, clients int, open func(first, n int) (C, error)) ([]C, error) {
	all := make([]C, (clients+t.Channels-1)/t.Channels)
	return all, inParallel(t.ctx, len(all), func(_, i int) (err error) {
		all[i], err = open(i*t.Channels, min(t.Channels, clients-i*t.Channels))
		return err
	})
}

func (t *traffic) dial(channels int) (*client.Conn, error) {
	defer t.steps.Add(1)
	return t.endpoint.Dial(t.ctx, client.Options{
		Channels:      channels,
		FramePerWrite: t.FramePerWrite,
		OnBlocked:     func(reason string) { t.blocked.Store(&reason) },
	})
}

// listen calls read until its connection is closed.
func (t *traffic) listen(read func() error) {
	t.spawn(&t.reading, func() error {
		for {
			if err := read(); errors.Is(err, client.ErrClosed) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

// startSenders lets the publishers go, each with its share of total messages.
func (t *traffic) startSenders(total int64) {
	for _, s := range t.senders {
		for i := range s.publishers {
			s.publishers[i].quota = share(total, t.Publishers, s.publishers[i].id)
		}
		if s.heard != nil {
			t.listen(s.read)
		} else {
			t.unread = append(t.unread, s.read)
		}
		t.spawn(&t.sending, s.send)
	}
}

// subscribe returns when every consumer is consuming.
func (t *traffic) subscribe() error {
	return inParallel(t.ctx, len(t.receivers), func(_, i int) error {
		defer t.steps.Add(1)
		return t.receivers[i].consume()
	})
}

// startReceivers has the consumers' connections read from now on.
func (t *traffic) startReceivers() {
	// With one message in flight, its publisher has nothing to do but read it.
	lockstep := t.Window == 1 && t.Rate == 0 && t.Publishers == 1 && t.Consumers*t.Queues == 1
	for _, r := range t.receivers {
		if lockstep {
			t.gauges[0].pump, t.unread = r.read, append(t.unread, r.read)
		} else {
			t.listen(r.read)
		}
	}
}

// finishSending waits for the publishers, and returns what each queue was sent.
func (t *traffic) finishSending() ([]tally, error) {
	if err := t.join(&t.sending); err != nil {
		return nil, err
	}
	var sent []int64
	for _, s := range t.senders {
		for i := range s.publishers {
			sent = append(sent, s.publishers[i].sent.Load())
		}
	}
	expected := make([]tally, t.Queues)
	for q := range expected {
		expected[q] = t.expected(q, sent)
	}
	return expected, nil
}

// awaitDeliveries waits until the consumers have had as many as were sent.
func (t *traffic) awaitDeliveries() error {
	var owed int64
	for _, f := range t.flows {
		owed += f.taken.Load() * int64(len(f.gauges))
	}
	t.awaited.Store(new(fmt.Sprintf("some of the %d deliveries never came", owed)))
	for _, f := range t.flows {
		if err := f.await(t.ctx, f.taken.Load()); err != nil {
			return err
		}
	}
	t.awaited.Store(nil)
	return nil
}

// awaitDepth waits until the queues hold what was sent and not delivered. A
// broker's counts may lag, and AMQP has no way but asking again.
func (t *traffic) awaitDepth(expected []tally) error {
	for q, seen := range t.seen() {
		want, name := expected[q].count-seen.count, t.queues[q].name
		for had := int64(-1); had != want; {
			ok, err := t.control.DeclareQueue(1, &wire.QueueDeclare{Queue: name, Passive: true})
			if err != nil {
				return err
			}
			if has := int64(ok.MessageCount); has != had {
				had = has
				t.steps.Add(1)
				t.awaited.Store(new(fmt.Sprintf("queue %s holds %d messages and not %d", name, has, want)))
			} else if err := t.sleep(5*time.Millisecond, nil); err != nil {
				return err
			}
		}
	}
	t.awaited.Store(nil)
	return nil
}

// seen is what the consumers of each queue have had. They must be at rest.
func (t *traffic) seen() []tally {
	seen := make([]tally, t.Queues)
	for _, r := range t.receivers {
		for i := range r.consumers {
			seen[r.consumers[i].queue].add(r.consumers[i].seen)
		}
	}
	return seen
}

// hangUp closes every connection in an orderly way. A surplus delivery that was
// on its way is read before the close-ok.
func (t *traffic) hangUp() error {
	for _, read := range t.unread {
		t.listen(read)
	}
	var errs []error
	for _, s := range t.senders {
		errs = append(errs, s.conn.Goodbye())
	}
	for _, r := range t.receivers {
		errs = append(errs, r.conn.Goodbye())
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return t.join(&t.reading)
}

// verify hangs up, and checks that each queue's consumers had what it was sent.
func (t *traffic) verify(expected []tally) error {
	if err := t.hangUp(); err != nil {
		return err
	}
	for q, seen := range t.seen() {
		if seen != expected[q] {
			return fmt.Errorf("queue %s: messages were lost or duplicated: %d were sent, and the %d that arrived are not the same",
				t.queues[q].name, expected[q].count, seen.count)
		}
	}
	return nil
}
