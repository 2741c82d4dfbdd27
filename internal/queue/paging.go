package queue

import (
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const (
	// readAhead is how many blocks past the head are kept in memory.
	readAhead = 3
	// retryDelay is the pause after the disk has refused a read or a write.
	retryDelay = 250 * time.Millisecond
)

// allowance is the depth of ready messages at which b leaves memory even when
// the node has room for more. Behind consumers that are only a little late, or
// when it is about to expire, it is worth the memory to spare the disk; in a real
// backlog it is not.
func (q *Queue) allowance(b *block) int64 {
	if len(q.all) > 0 || b.earliest != never && !b.unordered && b.latest-q.store.Now() < int64(time.Second) {
		return q.store.allowance
	}
	return q.store.allowance / 8
}

// seal closes b, which is a tail, and sends it to disk if it is deep in a backlog.
func (q *Queue) seal(b *block) {
	b.sealed = true
	if q.readyBytes+int64(q.ready)*overhead > q.allowance(b) && !q.imminent(b) {
		q.offload(b)
	}
}

// imminent reports whether b is among the next few blocks to be delivered.
func (q *Queue) imminent(b *block) bool {
	l := b.level
	return b.ready > 0 && l.search(b.first)-l.search(l.cursor) <= readAhead
}

// movedOn is told that delivery has left one block, which may be nil, for the
// first of ahead.
func (q *Queue) movedOn(passed *block, ahead []*block) {
	if passed != nil && q.resident > 2*q.store.allowance {
		q.offload(passed) // all that it holds is unacked
	}
	if !q.store.pool.Tight() {
		for _, b := range ahead[1:min(len(ahead), readAhead+1)] {
			if b.ready > 0 {
				q.fetch(b)
			}
		}
	}
}

// offload frees b's memory: at once if a segment has its messages, and
// otherwise once the pager has written them.
func (q *Queue) offload(b *block) {
	if !b.resident() || b.leaving {
		return
	}
	b.sealed = true
	if !b.dirty() {
		q.evict(b)
		return
	}
	b.leaving = true
	q.store.pager.add(departure{q, b, b.size()})
}

// save writes b to a segment if it is dirty, or if its segment is sparse. It
// leaves b resident.
func (q *Queue) save(b *block) error {
	s := q.store
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	q.mu.Lock()
	if !b.resident() || !b.dirty() && !b.saved.File.Sparse() {
		q.mu.Unlock()
		return nil
	}
	// A small tail stays open and is written again when it has grown. Otherwise
	// a slowly growing queue would get a block for each checkpoint.
	if int64(b.used) > s.blockSize/8 {
		b.sealed = true
	}
	im := b.image(b.retain())
	q.mu.Unlock()
	return q.write(b, im)
}

// write makes an image b's saved copy. The caller holds saveMu.
func (q *Queue) write(b *block, im image) error {
	s := q.store
	packed, n, tail := im.pack(s.pool, q.id)
	extent, err := s.segments.Write(im.logged, packed.B[:n], tail)
	packed.Release()
	im.release()
	if err != nil {
		return fmt.Errorf("saving messages of %s: %w", q.owner, err)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if b.live == 0 {
		extent.Release()
		return nil
	}
	q.thin(b, b.live)
	b.saved.Supersede()
	b.saved, b.saved.Extent = im.saved, extent
	return nil
}

// fetch has a worker load b, if it is on disk, and then advance the queue.
func (q *Queue) fetch(b *block) {
	if b.resident() || b.loading {
		return
	}
	b.loading = true
	var job func(w *Work)
	job = func(w *Work) {
		if err := q.load(w, b); err != nil {
			q.store.log.Error("cannot read messages back from disk; will try again. If a sector is bad, stop the broker and run 'leveret check'", "error", err)
			time.AfterFunc(retryDelay, func() { q.store.workers.run(job) })
		}
	}
	q.store.workers.run(job)
}

// load makes b resident and advances the queue, under one hold of the lock so
// that no shortage of memory can come between the two.
func (q *Queue) load(w *Work, b *block) error {
	q.mu.Lock()
	from := b.saved
	wanted := b.live > 0 && !b.resident()
	if wanted {
		from.Retain()
		defer from.Release()
	}
	q.mu.Unlock()

	var u unpacked
	var fault segment.Fault
	var copyName string
	if wanted {
		var err error
		if u, err = q.readMended(b.first, from); err != nil {
			return err
		}
		if u.soundRows < from.rows && q.store.audit == nil && len(q.lacking(b.first, from, &u)) > 0 {
			if fault, copyName, err = q.setAside(from, &u); err != nil {
				u.release()
				return err
			}
		}
	}

	w.lock(q)
	b.loading = false
	damaged := 0
	if wanted && b.live > 0 && !b.resident() {
		damaged = q.install(w, b, u)
	} else {
		u.release()
	}
	q.advance(w)
	if b.refilling && b.resident() && b.ready > 0 {
		b.nextDue()
		q.tend(b, w.now)
	}
	b.refilling = b.refilling && b.loading
	w.unlock()
	if damaged > 0 {
		q.store.damaged.Add(uint64(damaged))
		what := "damaged messages were found on disk and will not be delivered"
		if fault == segment.Missing {
			what = "messages are lost, because their file is missing"
		}
		q.store.log.Error(what+"; "+CheckAdvice, "queue", q.owner.String(), "messages", damaged,
			"file", from.File.Name(), "offset", from.Offset, "problem", fault, "copy", copyName)
	}
	return nil
}

// CheckAdvice goes with every report of damage.
const CheckAdvice = "with the broker stopped, 'leveret check' lists all damage"

// setAside keeps what was read of a damaged extent, and returns the name of the copy.
func (q *Queue) setAside(from saved, u *unpacked) (fault segment.Fault, copyName string, err error) {
	segments := q.store.segments
	if fault = segments.Diagnose(from.Extent); fault == segment.Missing {
		return fault, "none", nil
	}
	copyName, err = segments.SetAside(from.Extent, u.data.B[:u.extentSize])
	if vfs.IsNoSpace(err) {
		return fault, "none: " + err.Error(), nil // waiting for room would stop the consumers that make it
	} else if err != nil {
		err = fmt.Errorf("setting aside damaged messages of %s from %s: %w", q.owner, from.File.Name(), err)
	}
	return fault, copyName, err
}

// readMended is readBack, with what other replicas have in place of any damage.
func (q *Queue) readMended(first Ref, from saved) (unpacked, error) {
	u, err := q.readBack(first, from)
	if err != nil || u.soundRows == from.rows || q.replica == nil || q.replica.remote == nil || q.store.audit != nil {
		return u, err
	}
	return q.mend(first, from, u)
}

// readBack reads and checks the saved copy of the block that begins at first.
func (q *Queue) readBack(first Ref, from saved) (unpacked, error) {
	failed := func(err error) (unpacked, error) {
		return unpacked{}, fmt.Errorf("loading messages of %s from %s: %w", q.owner, from.File.Name(), err)
	}
	held, err := q.store.segments.Held(from.Extent)
	if err != nil {
		return failed(err)
	}
	from.Size = max(held, int64(from.rows*rowSize)) // rows that the file lacks are read as zeros
	data := q.store.borrowForLoad(int(from.Size) + int(from.end-first)*slotSize)
	if err := q.store.segments.Read(from.Extent, data.B); err != nil {
		data.Release()
		return failed(err)
	}
	return unpack(data, q.id, first, from), nil
}

// install gives b its bytes back, and makes its counts exact again. It removes
// the messages that failed their checksums, and returns how many there were.
func (q *Queue) install(w *Work, b *block, u unpacked) (damaged int) {
	for s := range spansOf(b.first, b.end) {
		if bad := b.liveIn(s).only(^u.sound[b.spanIndex(s)]); bad.Mask != 0 && b.live > 0 {
			damaged += bad.Len()
			q.settle(w, b, bad)
		}
	}
	if b.live == 0 {
		u.release()
		return damaged
	}
	b.contents, b.unordered, b.due, b.sizes = u.contents, u.unordered, nil, nil
	q.resident += b.size()
	if b.stale {
		var live, ready, transient int64
		for s := range spansOf(b.first, b.end) {
			s = b.liveIn(s)
			live, ready = live+b.weigh(s), ready+b.weigh(b.readyIn(s))
			transient += b.weigh(s.only(b.marksOf(s).transient))
		}
		q.addLive(b, 0, live-b.bytes, 0)
		q.addReady(b, 0, ready-b.readyBytes)
		b.transientBytes, b.stale = transient, false
	}
	return damaged
}
