package client

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"
)

// mostIdleLanes is how many exchanges keep their channels while nothing is sent to them.
const mostIdleLanes = 128

// Publish sends a message and waits for its result: nil once the broker has
// confirmed it, or else a [*PublishError]. It waits through lost connections and
// a blocking broker, until ctx ends. After that the message is not sent again.
//
// Calls from many goroutines share writes and confirms. From one goroutine,
// [Client.PublishBatch] and [Client.PublishAsync] are much faster.
func (c *Client) Publish(ctx context.Context, m Message) error {
	return c.publisher.submit(ctx, &Receipt{message: m}).finish(ctx)
}

// PublishBatch sends the messages and waits for all their results. Unless each is
// confirmed it returns a [*BatchError]. For all or nothing, use [Client.Transact].
func (c *Client) PublishBatch(ctx context.Context, messages []Message) error {
	receipts := make([]*Receipt, len(messages))
	for i, m := range messages {
		receipts[i] = c.publisher.submit(ctx, &Receipt{message: m})
	}
	// Backwards, so that ctx ending leaves no gap among the messages sent.
	results := make([]error, len(messages))
	for i, r := range slices.Backward(receipts) {
		results[i] = r.finish(ctx)
	}
	return batchError(results)
}

// PublishAsync sends a copy of the message without waiting for its result. It
// waits only for room in the window, and ctx bounds only that: from then on the
// client tries for as long as it is open.
//
// The receipt can be ignored. Failures are also logged, and reported by [Client.Flush].
// Messages for one exchange are sent in the order of the calls; see [WithUnordered].
func (c *Client) PublishAsync(ctx context.Context, m Message) *Receipt {
	return c.publisher.submit(ctx, &Receipt{message: m, async: true})
}

// Flush waits until every message published so far has its result. It returns an
// error if any from [Client.PublishAsync] have failed since the last Flush.
func (c *Client) Flush(ctx context.Context) error {
	p := c.publisher
	if left := p.drain(ctx); left > 0 {
		return fmt.Errorf("flush with %d messages unconfirmed: %w", left, ctx.Err())
	}
	p.failed.Lock()
	defer p.failed.Unlock()
	count, first := p.failed.count, p.failed.first
	p.failed.count, p.failed.first = 0, nil
	if count > 0 {
		return fmt.Errorf("%d messages failed; the first: %w", count, first)
	}
	return nil
}

// Receipt stands for the result of one publish.
type Receipt struct {
	message    Message
	async      bool
	body       *[]byte // the copy that an async publish sends
	isCall     bool    // it is settled by a reply, not by the confirm
	headerSize int
	weight     int64 // its share of the window
	lane       *lane
	number     uint64 // its place in the lane's order

	done  chan struct{} // closed once err and reply are final
	err   error
	reply *amqp.Delivery

	// The rest is guarded by the lane.
	confirm  *amqp.DeferredConfirmation // of the copy in flight, if there is one
	returned bool                       // that copy has come back
	sent     bool                       // some copy may have reached the broker
	strikes  int                        // times in flight when the broker objected to something
}

// ID returns the id under which the message is sent.
func (r *Receipt) ID() string { return r.message.ID }

// Done is closed once the publish has its result.
func (r *Receipt) Done() <-chan struct{} { return r.done }

// Wait returns the result, as [Client.Publish] does. If ctx ends first it returns
// ctx's own error, which is not a result: the publish goes on.
func (r *Receipt) Wait(ctx context.Context) error {
	select {
	case <-r.done:
	case <-ctx.Done():
		if !isClosed(r.done) {
			return ctx.Err()
		}
	}
	return r.err
}

// finish is Wait, except that the end of ctx ends the publish.
func (r *Receipt) finish(ctx context.Context) error {
	select {
	case <-r.done:
	case <-ctx.Done():
		if !isClosed(r.done) {
			r.lane.withdraw(r, ctx.Err())
		}
	}
	return r.err
}

// publisher admits messages to the window, and hands them to their lanes.
// Locks are taken in the order publisher.mu, lane.mu, publisher.failed.
type publisher struct {
	client   *Client
	idPrefix string
	lastID   atomic.Uint64
	// window counts bytes. No message weighs less than an even share of them,
	// which bounds the number of messages as well.
	window *semaphore.Weighted
	// bodies holds the *[]byte of confirmed async publishes, for the next to use.
	bodies sync.Pool

	mu     sync.RWMutex
	lanes  map[route]*lane
	closed bool

	failed struct { // of PublishAsync, since the last Flush
		sync.Mutex
		count int
		first error
	}
}

func newPublisher(c *Client) *publisher {
	return &publisher{
		client: c, idPrefix: cryptorand.Text()[:20] + "-", lanes: map[route]*lane{},
		window: semaphore.NewWeighted(int64(c.windowBytes / c.windowMessages * c.windowMessages)),
	}
}

func (p *publisher) newID() string {
	var buf [40]byte
	return string(strconv.AppendUint(append(buf[:0], p.idPrefix...), p.lastID.Add(1), 10))
}

// prepare gives the message an id if it has none, and checks it.
func (p *publisher) prepare(m *Message) (headerSize int, err error) {
	if m.ID == "" {
		m.ID = p.newID()
	}
	return m.check()
}

// submit returns r, which is then either settled or in a lane.
func (p *publisher) submit(ctx context.Context, r *Receipt) *Receipt {
	r.done = make(chan struct{})
	if err := p.admit(ctx, r); err != nil {
		p.settle(r, ErrRefused, err)
		if r.async {
			p.logFailures(1, r.err)
		}
	}
	return r
}

func (p *publisher) admit(ctx context.Context, r *Receipt) (err error) {
	m := &r.message
	if r.headerSize, err = p.prepare(m); err != nil {
		return err
	}
	to := route{exchange: m.Exchange}
	if r.isCall {
		m.ReplyTo, r.headerSize = directReplyTo, r.headerSize+len(directReplyTo)
		to.calls, to.unusual = true, len(m.Body) > usualBodySize || m.UserID != ""
	} else if p.client.unordered {
		to.stripe = rand.Uint32N(uint32(p.client.publishing))
	}
	share := p.client.windowBytes / p.client.windowMessages
	r.weight = int64(min(max(share, r.headerSize+len(m.Body)), share*p.client.windowMessages))
	if err := p.window.Acquire(ctx, r.weight); err != nil {
		return err
	}
	if r.async {
		r.body = p.copyBody(m.Body)
		m.Body, m.Headers = *r.body, cloneTable(m.Headers)
	}
	for {
		l, err := p.laneFor(to)
		if err != nil {
			p.window.Release(r.weight)
			return err
		}
		if l.add(r) {
			return nil
		}
	}
}

// copyBody reuses no buffer that is much too large, since the window counts only the body.
func (p *publisher) copyBody(body []byte) *[]byte {
	buffer, _ := p.bodies.Get().(*[]byte)
	if buffer == nil || cap(*buffer) > 2*len(body)+1024 {
		buffer = new([]byte)
	}
	*buffer = append((*buffer)[:0], body...)
	return buffer
}

// settle gives r its result, which is nil for a confirm. It must be called once.
func (p *publisher) settle(r *Receipt, result, cause error) {
	if result != nil {
		r.err = &PublishError{Message: r.message, Result: result, Cause: cause}
		if r.async {
			p.failed.Lock()
			if p.failed.count++; p.failed.count == 1 {
				p.failed.first = r.err
			}
			p.failed.Unlock()
		}
	} else if r.body != nil {
		p.bodies.Put(r.body)
		r.body, r.message.Body = nil, nil
	}
	close(r.done)
}

func (p *publisher) logFailures(count int, first error) {
	p.client.log.Warn("publishing failed", "messages", count, "error", first)
}

func (p *publisher) laneFor(to route) (*lane, error) {
	p.mu.RLock()
	l, closed := p.lanes[to], p.closed
	p.mu.RUnlock()
	if l != nil && !closed {
		return l, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if p.lanes[to] == nil {
		p.lanes[to] = startLane(p, to)
	}
	return p.lanes[to], nil
}

// retireIdleLanes keeps a program that uses ever new exchanges from running out of channels.
func (p *publisher) retireIdleLanes(atLeast int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.lanes) > atLeast {
		maps.DeleteFunc(p.lanes, func(_ route, l *lane) bool { return l.retireIfIdle() })
	}
}

func (p *publisher) refuseMore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}

// drain waits for the results of the messages now in the lanes, and returns how
// many still have none when ctx ends.
func (p *publisher) drain(ctx context.Context) (left int) {
	marks := map[*lane]uint64{}
	p.mu.RLock()
	for to, l := range p.lanes {
		if !to.calls {
			marks[l] = l.mark()
		}
	}
	p.mu.RUnlock()
	for l, mark := range marks {
		left += l.drain(ctx, mark)
	}
	return left
}
