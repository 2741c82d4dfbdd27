package queue

import (
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
)

// Item is a message in a batch, and what became of it.
type Item struct {
	message.Message
	// TTL is the message's own expiration, or Forever.
	TTL time.Duration
	// ID is the message id by which a client's publish is deduplicated, or nil.
	ID []byte
	Handling

	// Commit sets these. Stored says that the message is in the journal, or that
	// the one that it duplicates is. Refused says that a full queue did not take it.
	Stored, Refused bool
	written         bool // it goes into the record
	forwarded       bool
	withdrawn       bool
}

// Handling is how an item differs from a new message.
type Handling struct {
	// Returns is how often it has been requeued. If it has, it is coming back to
	// its own queue, and no limit keeps it out.
	Returns int64
	// Answered says that its publisher will hear if it is refused.
	Answered bool
	// Ahead puts it before the messages that have yet to be tried.
	Ahead bool
	// Spare says to put it only if the item before it is refused. Its target must be Last.
	Spare bool
}

// Verdict is how an unacked message is settled.
type Verdict uint8

// The verdicts.
const (
	Ack Verdict = iota
	// Reject dead-letters it.
	Reject
	// Fail requeues it after a basic.reject, Return after a basic.nack or
	// basic.recover, and Abandon after the loss of its channel. Only retries tell
	// them apart.
	Fail
	Return
	Abandon
	// Unsend takes back a delivery that no client has had, and UnsendNew one that
	// no client has ever had.
	Unsend
	UnsendNew
	// Moved removes a message that is ready, having been put elsewhere.
	Moved
	reaped // a dead letter has been moved on
)

// Requeues reports that a client has had the message, and gives it back.
func (v Verdict) Requeues() bool { return v == Fail || v == Return || v == Abandon }

// Batch is changes to any number of queues, which Commit makes as one: they
// are one record, so a crash keeps all or none. The zero value is empty.
type Batch struct {
	Items []Item
	// Patient has what goes to other nodes wait for them however long that takes,
	// rather than be refused.
	Patient bool
	// Atomic is set by CommitAll.
	Atomic bool
	// Later is set by Commit if items have gone to other nodes.
	Later *Outcome
	// Log, if not nil, takes the record in place of the replicas' own log. It is
	// called even if there is nothing to record.
	Log Log
	// Settler, if not nil, hears when the changes are about to be made.
	Settler Settler

	// The dead letters that the items are made of, if they are.
	source *Queue
	deaths []Span
	term   int

	targets []*Target // those beyond len are spare
	index   map[*Queue]*Target
	// overdue is how long before this run an earlier one could have moved its items, if at all.
	overdue int64
}

// Settler is whoever has put settlements in a batch.
type Settler interface {
	// Settling is called under the locks of the batch's queues, stubs aside. Credit
	// that it gives back is used in the same hold as the settlements are made, so a
	// consumer that requeues a message is in line for it, and nothing newer overtakes.
	Settling()
}

// Target is a batch's changes to one queue.
type Target struct {
	Queue *Queue
	// Last has the queue changed after those of the other targets.
	Last bool
	// Traffic is bytes that clients sent about the queue, besides its messages.
	Traffic int

	// What CommitMoves has decided so far.
	promised      int
	promisedBytes int64
	full          bool

	runs        []itemRun
	bytes       int
	settlements []Settlement
}

type itemRun struct{ from, to int }

// Settlement is a verdict on some of a queue's messages.
type Settlement struct {
	Span
	By      *Consumer
	Verdict Verdict
}

// Settlements returns what Settle has been given.
func (t *Target) Settlements() []Settlement { return t.settlements }

// Targets returns the changes to each queue.
func (b *Batch) Targets() []*Target { return b.targets }

// Withdraw keeps an item from being put after all.
func (b *Batch) Withdraw(item int) { b.Items[item].withdrawn = true }

// A few targets are found faster by looking than by hashing.
const indexFrom = 12

// Target returns the changes to q, valid until Reset.
func (b *Batch) Target(q *Queue) *Target {
	if b.index == nil {
		for _, t := range b.targets {
			if t.Queue == q {
				return t
			}
		}
	} else if t := b.index[q]; t != nil {
		return t
	}
	n := len(b.targets)
	b.targets = slices.Grow(b.targets, 1)[:n+1]
	if b.targets[n] == nil {
		b.targets[n] = new(Target)
	}
	t := b.targets[n]
	t.Queue = q
	if b.index != nil {
		b.index[q] = t
	} else if n >= indexFrom {
		b.index = make(map[*Queue]*Target, cap(b.targets))
		for _, t := range b.targets {
			b.index[t.Queue] = t
		}
	}
	return t
}

// Add appends a message, whose bytes must stay as they are until Commit
// returns, and returns its index in Items.
func (b *Batch) Add(m *message.Message, ttl time.Duration) int {
	n := len(b.Items)
	b.Items = slices.Grow(b.Items, 1)[:n+1]
	it := &b.Items[n]
	it.Message, it.TTL, it.ID, it.Handling = *m, ttl, nil, Handling{}
	it.Stored, it.Refused, it.written, it.forwarded, it.withdrawn = false, false, false, false, false
	return n
}

// Empty reports that there is nothing to commit.
func (b *Batch) Empty() bool { return len(b.targets) == 0 }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for _, t := range b.targets {
		clear(t.settlements)
		*t = Target{runs: t.runs[:0], settlements: t.settlements[:0]}
	}
	*b = Batch{Items: b.Items[:0], targets: b.targets[:0], deaths: b.deaths[:0]}
}

// Put sends item i, of about size bytes, to the queue. Items must be put in order.
func (t *Target) Put(i, size int) {
	t.bytes += size + overhead
	if n := len(t.runs) - 1; n >= 0 && t.runs[n].to == i {
		t.runs[n].to++
		return
	}
	t.runs = append(t.runs, itemRun{i, i + 1})
}

// Has reports whether item i or a later one has been put.
func (t *Target) Has(i int) bool { return len(t.runs) > 0 && t.runs[len(t.runs)-1].to > i }

// Settle ends the deliveries of s, made to the consumer by or, if that is nil, by Get.
func (t *Target) Settle(s Span, by *Consumer, v Verdict) {
	t.settlements = append(t.settlements, Settlement{s, by, v})
}
