package queue

import (
	"crypto/sha256"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/codec"
)

const (
	// A queue remembers between one and two times this many ids at most.
	generationSize = 1 << 20
	// idCost is about the memory that one id takes, and idShare the part of the
	// budget that all the node's ids may have.
	idCost  = 80
	idShare = 8
	// smallestGeneration is what a queue may have however many ids others hold.
	smallestGeneration = 1 << 10
	seenSize           = len(idHash{}) + 8
)

type idHash [16]byte

func hashID(id []byte) idHash {
	sum := sha256.Sum256(id)
	return idHash(sum[:])
}

// dedup is the message ids that a queue has taken lately, in two generations.
// The older one is dropped whole, once its newest id has left the window or
// the newer one is full.
type dedup struct{ older, newer generation }

type generation struct {
	// seen is when each id was taken: negated, if its message was not stored.
	seen map[idHash]int64
	// stored is the ids of stored messages, as a manifest has them: hash | time u64.
	// It only grows, so a checkpoint can read it after the lock is released.
	stored []byte
	latest int64
}

// duplicate reports whether the queue took that id within its window. A message
// that was not stored is no original for one that would be.
func (q *Queue) duplicate(id idHash, stored bool, now int64) bool {
	if q.replica != nil {
		if _, promised := q.replica.promisedIDs[id]; promised {
			return true
		}
	}
	if q.dedup == nil {
		return false
	}
	at, ok := q.dedup.newer.seen[id]
	if !ok {
		at, ok = q.dedup.older.seen[id]
	}
	return ok && (at > 0 || !stored) && now-max(at, -at) < int64(q.cfg.DedupWindow)
}

func (q *Queue) remember(id idHash, stored bool, at int64) {
	if q.dedup == nil {
		q.dedup = new(dedup)
	}
	s, g := q.store, &q.dedup.newer
	if g.seen[id] == at {
		return // a replay of what the checkpoint had
	}
	if n := len(g.seen); n >= generationSize || n >= smallestGeneration && s.ids.Load()*idCost > s.pool.Budget()/idShare {
		if at-q.dedup.older.latest < int64(q.cfg.DedupWindow) {
			q.counters.ForgottenEarly += uint64(len(q.dedup.older.seen))
			q.ailing().ForgotAt = at
		}
		q.ageIDs()
	}
	if g.seen == nil {
		g.seen = map[idHash]int64{}
	}
	before := len(g.seen)
	if g.seen[id] = -at; stored {
		g.seen[id] = at
		g.stored = le.AppendUint64(append(g.stored, id[:]...), uint64(at))
	}
	g.latest = max(g.latest, at)
	s.ids.Add(int64(len(g.seen) - before))
}

func (q *Queue) ageIDs() {
	d := q.dedup
	q.store.ids.Add(-int64(len(d.older.seen)))
	d.older, d.newer = d.newer, generation{}
}

// forgetIDs drops the ids that have left the window, and returns when to look again.
func (q *Queue) forgetIDs(now int64) int64 {
	for d := q.dedup; d != nil; d = q.dedup {
		if due := d.older.latest + int64(q.cfg.DedupWindow); due > now {
			return due
		}
		if q.ageIDs(); d.older.seen == nil {
			q.dedup = nil
		}
	}
	return never
}

// storedIDs returns the ids of stored messages, which stay valid without the lock.
func (q *Queue) storedIDs() (ids [2][]byte) {
	if q.dedup != nil {
		ids = [2][]byte{q.dedup.older.stored, q.dedup.newer.stored}
	}
	return ids
}

func (w *Work) logSeen(q *Queue, id idHash) {
	// It goes ahead of the pending put, which keeps runs of puts whole.
	w.beginOp(opSeen, q)
	w.ops = le.AppendUint64(append(w.ops, id[:]...), uint64(w.now))
}

// recall remembers n stored ids from r.
func (q *Queue) recall(r *codec.Reader, n int) {
	for seen := range slices.Chunk(r.Take(n*seenSize), seenSize) {
		if q.replica != nil {
			delete(q.replica.promisedIDs, idHash(seen))
		}
		if !q.deleted {
			q.remember(idHash(seen), true, int64(le.Uint64(seen[len(idHash{}):])))
		}
	}
}
