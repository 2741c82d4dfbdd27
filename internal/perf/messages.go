package perf

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// lateness is how long after the end of a run publishers that are behind
	// their schedule may go on catching up.
	lateness = time.Second

	// The queue of a get workload holds enough for this rate, within this many
	// bytes. If a broker is faster still, the measurement ends early.
	getRate  = 100_000
	getBytes = 1 << 30
)

// stream publishes and consumes together.
func (r *run) stream() error {
	t, err := r.newTraffic(true)
	if err != nil {
		return err
	}
	if err := t.subscribe(); err != nil {
		return err
	}
	t.schedule = schedule{time.Now(), int64(t.Rate), int64(t.Publishers)}
	t.startReceivers()
	total := int64(math.MaxInt64 - maxClients)
	if t.Rate > 0 {
		total = int64(math.Ceil((r.workload.Warmup + r.workload.Duration).Seconds() * float64(t.Rate)))
	}
	t.startSenders(total)

	counter, unit := &r.delivered, "deliveries"
	if t.Consumers == 0 {
		counter, unit = &r.published, "messages"
		if t.unsettled() > 0 {
			counter = &r.confirmed
		}
	}
	if err := r.measure(counter, unit, nil); err != nil {
		return err
	}
	r.enter(phaseDrain)
	if t.Rate > 0 {
		defer time.AfterFunc(lateness, func() { r.stopping.Store(true) }).Stop()
	} else {
		r.stopping.Store(true)
	}
	expected, err := t.finishSending()
	if err != nil {
		return err
	}
	if t.Rate > 0 {
		r.result.Unsent = total - r.published.Load()
	}
	if t.Consumers == 0 {
		if err := t.awaitDepth(expected); err != nil {
			return err
		}
		return t.hangUp()
	}
	if err := t.awaitDeliveries(); err != nil {
		return err
	}
	return t.verify(expected)
}

// fill returns when the queues hold count messages.
func (t *traffic) fill(count int) ([]tally, error) {
	t.enter(phaseFill)
	t.startSenders(int64(count))
	expected, err := t.finishSending()
	if err != nil {
		return nil, err
	}
	return expected, t.awaitDepth(expected)
}

// backlog fills the queues and then drains them.
func (r *run) backlog() error {
	t, err := r.newTraffic(false)
	if err != nil {
		return err
	}
	began := markOf(&r.published)
	expected, err := t.fill(r.workload.Count)
	if err != nil {
		return err
	}
	fill := markOf(&r.published).since(began)
	if err := r.hold(); err != nil {
		return err
	}

	r.enter(phaseDrain)
	began = markOf(&r.delivered)
	if err := t.subscribe(); err != nil {
		return err
	}
	t.startReceivers()
	if err := t.awaitDeliveries(); err != nil {
		return err
	}
	drain := markOf(&r.delivered).since(began)
	r.result.FillRate, r.result.DrainRate = fill.rate(), drain.rate()
	r.report(span{drain.count, fill.elapsed + drain.elapsed, fill.cpu + drain.cpu}, "deliveries")
	return t.verify(expected)
}

// get fills a queue and then fetches from it, a message at a time.
func (r *run) get() error {
	t, err := r.newTraffic(false)
	if err != nil {
		return err
	}
	count := r.workload.Count
	if count == 0 {
		seconds := (r.workload.Warmup + r.workload.Duration).Seconds()
		count = int(min(math.Ceil(seconds*getRate), float64(getBytes/max(t.Size, 16))))
	}
	expected, err := t.fill(count)
	if err != nil {
		return err
	}

	receiver := t.receivers[0]
	t.unread = append(t.unread, receiver.read)
	seen := &receiver.consumers[0].seen
	request := wire.AppendMethod(nil, 1, &wire.BasicGet{Queue: t.queues[0].name, NoAck: t.Ack == AckAuto})
	err = r.repeat(&r.delivered, "deliveries", func() (more bool, err error) {
		had := seen.count
		err = receiver.conn.Write(request)
		for err == nil && seen.count == had {
			err = receiver.read()
		}
		return seen.count < int64(count), err
	})
	if err != nil {
		return err
	}
	if err := t.awaitDepth(expected); err != nil {
		return err
	}
	return t.hangUp()
}
