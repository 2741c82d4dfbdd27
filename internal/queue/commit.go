package queue

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Commit makes the changes of b, and returns the position at which they are
// durable, or 0 if they need no disk. A full queue refuses what it cannot take.
// Changes to queues on other nodes are sent there, and b.Later tells of them.
func (w *Work) Commit(b *Batch) journal.Position {
	if b.source != nil {
		return w.commitLetters(b)
	}
	local, stubs := w.lockTargets(b)
	at := w.apply(b, local, false)
	w.forward(b, stubs)
	return at
}

// CommitAll is Commit, unless some queue has no room for all of its messages:
// then it changes nothing and returns that queue. The queues are either all here
// or all at one other site, which then makes that choice.
//
// Replicas only record the settlements. Once that is committed, the caller makes
// them with Commit.
func (w *Work) CommitAll(b *Batch) (journal.Position, *Queue) {
	b.Atomic = true
	local, stubs := w.lockTargets(b)
	for _, t := range local {
		if q := t.Queue; !q.admitsAll(w, b, t) {
			w.unlock()
			return 0, q
		}
	}
	at := w.apply(b, local, true)
	w.forward(b, stubs)
	return at, nil
}

// lockTargets locks the queues that are here, in the order of their ids.
func (w *Work) lockTargets(b *Batch) (local, stubs []*Target) {
	isStub := func(t *Target) bool { return t.Queue.stub != nil }
	slices.SortStableFunc(b.targets, func(x, y *Target) int {
		switch {
		case isStub(x) && isStub(y):
			return 0
		case isStub(x):
			return 1
		case isStub(y):
			return -1
		}
		return cmp.Compare(x.Queue.id, y.Queue.id)
	})
	n := 0
	for ; n < len(b.targets) && !isStub(b.targets[n]); n++ {
		w.acquire(b.targets[n].Queue)
	}
	w.now = w.store.Now() // under the locks, so that time never runs back within a queue
	return b.targets[:n], b.targets[n:]
}

func (w *Work) apply(b *Batch, targets []*Target, admitted bool) journal.Position {
	w.items, w.original = b.Items, 0
	if b.Settler != nil {
		b.Settler.Settling()
	}
	for _, last := range [2]bool{false, true} {
		for _, t := range targets {
			if q := t.Queue; t.Last == last && !q.deleted && !q.passive() {
				if b.Atomic {
					q.entangle(t.settlements)
				}
				if b.Atomic && q.replica != nil {
					w.promiseSettlements(t)
				} else {
					q.judgeAll(w, t.settlements)
				}
				q.counters.BytesIn += uint64(t.Traffic)
				q.accept(w, b, t, admitted)
				q.advance(w)
			}
		}
	}
	if b.Log != nil {
		w.original = b.Log.Append(w.encodeRecord())
	}
	return max(w.unlock(), w.original)
}

// commitLetters is Commit for a batch of dead letters. On one node they leave
// their queue in the same record. Across sites they stay, dying, until every
// target has them, so that a failure can repeat the move but not lose it.
func (w *Work) commitLetters(b *Batch) journal.Position {
	source := b.source
	b.source, b.Patient = nil, true
	if source.replica == nil && !slices.ContainsFunc(b.targets, func(t *Target) bool { return t.Queue.stub != nil }) {
		for _, s := range b.deaths {
			b.Target(source).Settle(s, nil, reaped)
		}
		return w.Commit(b)
	}
	at := w.Commit(b)
	deaths, term, later, s := slices.Clone(b.deaths), b.term, b.Later, w.store
	finish := waiterFunc(func() {
		s.workers.run(func(w *Work) {
			if (later == nil || later.Err() == nil) && s.journal.Load().Durable() >= at {
				source.finishReaping(w, deaths, term)
			}
		})
	})
	if later == nil {
		s.journal.Load().Notify(at, finish)
	} else {
		later.Notify(waiterFunc(func() { s.journal.Load().Notify(at, finish) }))
	}
	return at
}

func (q *Queue) term() int {
	if q.replica == nil {
		return 0
	}
	return q.replica.term
}

func (q *Queue) finishReaping(w *Work, deaths []Span, term int) {
	w.lock(q)
	defer w.unlock()
	if q.deleted || q.term() != term {
		return
	}
	for _, s := range deaths {
		q.judge(w, Settlement{Span: s, Verdict: reaped})
	}
}
