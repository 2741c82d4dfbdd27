package queue

import (
	"math/bits"
	"time"
)

// watchPatience is how long a message that was requeued is watched for the next time.
const watchPatience = int64(time.Minute)

// Symptoms are what the counters cannot tell of a queue's troubles.
type Symptoms struct {
	// Bounces is how often one message, which is still there, has been requeued.
	// Counters cannot tell that from as many messages being requeued once each.
	Bounces int64
	// UnsafeAt and ForgotAt are when Counters.Unsafe and ForgottenEarly last grew.
	UnsafeAt, ForgotAt int64
}

// symptoms is made on first use, since most queues have none.
type symptoms struct {
	Symptoms
	// One requeued message at a time is watched, until it leaves or settles down.
	// A loop soon has the watch to itself, since its message does neither.
	watched   Ref
	bouncedAt int64
	roaming   bool // each requeue gives it a new ref
}

// Symptoms returns the queue's symptoms.
func (q *Queue) Symptoms() Symptoms {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stub != nil {
		return q.stub.symptoms
	}
	return q.currentSymptoms()
}

func (q *Queue) currentSymptoms() (s Symptoms) {
	if q.symptoms != nil {
		if s = q.symptoms.Symptoms; !q.holds(q.symptoms.watched.Span()) && !q.roams() {
			s.Bounces = 0
		}
	}
	return s
}

func (q *Queue) roams() bool {
	const lately = int64(5 * time.Second)
	return q.symptoms.roaming && q.weight() > 0 && q.store.Now()-q.symptoms.bouncedAt < lately
}

func (q *Queue) ailing() *symptoms {
	if q.symptoms == nil {
		q.symptoms = new(symptoms)
	}
	return q.symptoms
}

// watch is told of messages that are being requeued, and have been counted if
// the queue counts that. Those that are retried keep their counts but not their refs.
func (q *Queue) watch(b *block, s Span, retried bool, now int64) {
	w := q.ailing()
	first, watched := s.Base+Ref(bits.TrailingZeros64(s.Mask)), w.watched.Span()
	switch {
	case retried:
		if n := b.returns(first); n >= w.Bounces || !q.roams() {
			w.watched, w.Bounces, w.bouncedAt, w.roaming = first, n, now, true
		}
	case s.Base == watched.Base && s.Mask&watched.Mask != 0:
		w.Bounces, w.bouncedAt = w.Bounces+1, now
	case now-w.bouncedAt > watchPatience || !q.holds(watched):
		w.watched, w.Bounces, w.bouncedAt, w.roaming = first, 1, now, false
	}
}
