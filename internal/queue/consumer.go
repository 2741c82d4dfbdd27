package queue

import (
	"math"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Sink is where a consumer's messages go. Its methods are called under the
// queue's lock, so they must not block or call back into a queue.
type Sink interface {
	// Take takes messages from f while it has room for them. If it then has no
	// room it returns false, and is offered no more until Resume.
	Take(f *Feed) (room bool)
	// Subscribed comes before the first Take. Nothing taken may be sent before the
	// position is durable.
	Subscribed(w *Work, at journal.Position)
	// Credit is how many more messages its prefetch limits allow.
	Credit() int
	// Cancelled says that the queue has been deleted.
	Cancelled(w *Work)
}

// Consumer is one subscription. The exported fields do not change after Subscribe.
type Consumer struct {
	Sink      Sink
	Priority  int64
	NoAck     bool
	Exclusive bool
	// Prefetch is the limit that it begins with. Only elections look at it.
	Prefetch int
	// CountedNoAck is for a no-ack consumer on another node, which acks for it.
	CountedNoAck bool
	// Handle and Relayed belong to the Remote, if the queue is a stub.
	Handle  uint64
	Relayed atomic.Bool

	// Guarded by the queue's lock.
	arrival    uint64
	unacked    int
	parked     bool // its sink is full
	retired    bool
	cancelled  bool
	inLine     bool
	prev, next *Consumer
}

// consumers is a queue's subscriptions. Those that can be served stand in a
// line, highest priority first and otherwise in turn.
type consumers struct {
	all         map[*Consumer]struct{}
	first, last *Consumer
	active      *Consumer // of a queue with a single active consumer
	successor   *Consumer // takes over once active has nothing unacked
	exclusive   bool
	arrivals    uint64
}

// Subscribe adds a consumer.
func (q *Queue) Subscribe(w *Work, c *Consumer) error {
	if q.stub != nil {
		return q.stub.remote.Subscribe(w, q, c)
	}
	at := q.Open(w)
	w.lock(q)
	defer w.unlock()
	switch {
	case q.deleted || q.condemned > w.now:
		return ErrDeleted
	case q.exclusive, c.Exclusive && (len(q.all) > 0 || q.cfg.SingleActive):
		return ErrExclusive
	}
	if q.all == nil {
		q.all = map[*Consumer]struct{}{}
	}
	q.arrivals++
	c.arrival = q.arrivals
	q.all[c], q.exclusive = struct{}{}, c.Exclusive
	c.Sink.Subscribed(w, at)
	q.elect()
	q.joinLine(c)
	q.advance(w)
	return nil
}

// Open returns the position that must be durable before a delivery from the
// queue may be sent. It is the note that makes recovery mark messages as
// redelivered, and is written once for all the queue's deliveries.
func (q *Queue) Open(w *Work) journal.Position {
	if !q.durable {
		return 0
	}
	w.acquire(q)
	defer w.release()
	if !q.opened {
		w.beginOp(opOpen, q)
		q.opened, q.openedAt = true, w.writeRecord()
	}
	return q.openedAt
}

// Recall prepares for the end of a single active consumer. If its queue is on another
// node, what is on the way to it goes back first, so that its successor skips nothing.
func (q *Queue) Recall(c *Consumer) {
	q.mu.Lock()
	needed := q.stub != nil && q.cfg.SingleActive
	q.mu.Unlock()
	if needed {
		q.stub.remote.Recall(c)
	}
}

// Unsubscribe removes a consumer, whose unacked messages stay unacked. It
// reports whether that was the queue's last.
func (q *Queue) Unsubscribe(w *Work, c *Consumer) (last bool) {
	if q.stub != nil {
		q.Recall(c)
		return q.stub.remote.Unsubscribe(w, c)
	}
	w.lock(q)
	defer w.unlock()
	if c.cancelled {
		return false
	}
	c.cancelled = true
	q.leaveLine(c)
	delete(q.all, c)
	q.exclusive, q.lastUsed = false, w.now
	if q.active == c {
		q.active = nil
	}
	q.elect()
	q.advance(w)
	return len(q.all) == 0
}

// Serves reports whether c is being served, rather than standing by. A stub
// knows only whether c has been given anything.
func (q *Queue) Serves(c *Consumer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.cfg.SingleActive || q.active == c || q.stub != nil && (c.Relayed.Load() || q.stub.mirror.Consumers == 1)
}

// retire replaces the single active consumer, which is about to unsubscribe, in the
// same hold as it gives its messages back. So those are the first that its successor gets.
func (q *Queue) retire(c *Consumer) {
	q.leaveLine(c)
	c.retired, q.active = true, nil
	q.elect()
}

// elect picks the single active consumer, if the queue has one.
func (q *Queue) elect() {
	if !q.cfg.SingleActive || q.active != nil && !q.cfg.Quorum {
		return
	}
	var best *Consumer
	for c := range q.all {
		if c.retired {
			continue
		}
		if best == nil || q.outranks(c, best) {
			best = c
		}
	}
	q.successor = nil
	switch {
	case q.active == nil:
		q.active = best
	case best.Priority > q.active.Priority:
		q.leaveLine(q.active)
		if q.successor = best; q.active.unacked == 0 {
			q.active, q.successor = best, nil
		}
	}
	if q.active != nil {
		q.joinLine(q.active)
	}
}

// outranks reports that c should be active sooner than other: by priority, then on a
// quorum queue by the larger prefetch, and then by age.
func (q *Queue) outranks(c, other *Consumer) bool {
	switch {
	case c.Priority != other.Priority:
		return c.Priority > other.Priority
	case q.cfg.Quorum && c.Prefetch != other.Prefetch:
		return c.Prefetch > other.Prefetch
	}
	return c.arrival < other.arrival
}

// Resume offers messages to consumers whose sinks were full. They join the line in
// this order, before any of them is served.
func (q *Queue) Resume(w *Work, consumers ...*Consumer) {
	if q.stub != nil {
		for _, c := range consumers {
			q.stub.remote.Resume(w, c)
		}
		return
	}
	w.lock(q)
	defer w.unlock()
	for _, c := range consumers {
		q.Rejoin(c)
	}
	q.advance(w)
}

// Rejoin is Resume for a Settler, which has the queue's lock already.
func (q *Queue) Rejoin(c *Consumer) {
	c.parked = false
	q.joinLine(c)
}

// IsStub reports that the queue's messages are reached through its Remote.
func (q *Queue) IsStub() bool { return q.stub != nil }

// joinLine puts c behind its equals, if it can be served.
func (q *Queue) joinLine(c *Consumer) {
	if c.inLine || c.parked || c.cancelled || q.cfg.SingleActive && (q.active != c || q.successor != nil) {
		return
	}
	var before *Consumer
	if q.first != nil && q.first.Priority >= c.Priority {
		for before = q.last; before.Priority < c.Priority; {
			before = before.prev
		}
	}
	c.inLine, c.prev = true, before
	if before == nil {
		c.next, q.first = q.first, c
	} else {
		c.next, before.next = before.next, c
	}
	if c.next == nil {
		q.last = c
	} else {
		c.next.prev = c
	}
}

func (q *Queue) leaveLine(c *Consumer) {
	if !c.inLine {
		return
	}
	if c.prev == nil {
		q.first = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		q.last = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.inLine, c.prev, c.next = false, nil, nil
}

// credit is how many messages the waiting consumers would take.
func (q *Queue) credit() (n int) {
	for c := q.first; c != nil && n < math.MaxInt32/2; c = c.next {
		n += min(c.Sink.Credit(), math.MaxInt32/2)
	}
	return n
}
