package journal

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// MaxRecordSize is the size of the largest record.
const MaxRecordSize = math.MaxInt32 - maxBatchSize

const (
	// Records that nobody waits for ride with the next sync that somebody
	// wants, because a sync of their own would delay it. They go alone only
	// once there are lazyBytes of them, or the oldest is lazyDelay old.
	lazyBytes = 1 << 20
	lazyDelay = 10 * time.Millisecond
	// starvedDelay replaces lazyDelay on a full disk. Each sync takes a block,
	// and the reserve must last until the acks have emptied a segment: only once
	// they are synced can that be removed.
	starvedDelay = 30 * time.Second

	maxIdleBuffers = 24
)

// batch is a buffer that is full, or was taken, and awaits the disk.
type batch struct {
	data     []byte // room for the header, then the payload; capacity for the padding
	position Position
	end      Position // of the last record that ends in or before the batch
	carried  int      // bytes of the payload that belong to a record of an earlier batch
}

// Record is the record being appended, valid from Begin until its End. There is
// one for each journal, and it holds the records that await the next group.
type Record struct {
	mu sync.Mutex // held from Begin to End; guards the fields that are not atomic

	buffer   []byte   // the batch being filled; nil if it would be empty
	used     int      // bytes of buffer
	limit    int      // what used must be at End
	carried  int      // see batch
	position Position // of buffer
	end      atomic.Uint64

	full       []batch
	idle       [][]byte
	bufferSize int

	gathering  bool      // there are records that no group has taken
	since      time.Time // when the first of them came
	overdueAt  Position  // when they amount to lazyBytes
	overdue    atomic.Bool
	timer      *time.Timer
	timerArmed bool

	journal *Journal
}

func (r *Record) start(j *Journal, found *recovered) {
	r.journal = j
	r.position = found.tail.position
	r.end.Store(uint64(found.end))
	// Any batch fits into any new file.
	r.bufferSize = int(min(maxBatchSize, j.supply.smallSize-markSpace))
}

// Begin starts a record of exactly size bytes, from 1 to MaxRecordSize, and
// holds up other appenders until its End. Appending never waits for the disk and
// never fails: a journal that has stopped discards the record, and its position
// never becomes durable.
func (j *Journal) Begin(size int) *Record {
	if size < 1 || size > MaxRecordSize {
		panic(fmt.Sprintf("journal: record of %d bytes", size))
	}
	r := &j.pending
	r.mu.Lock()
	if len(r.buffer)-r.used < lengthSize {
		r.nextBuffer()
	}
	binary.LittleEndian.PutUint32(r.buffer[r.used:], uint32(size))
	r.used += lengthSize
	r.limit = r.used + size
	return r
}

// Write adds a copy of p to the record.
func (r *Record) Write(p []byte) {
	n := copy(r.buffer[r.used:], p)
	r.used += n
	if n < len(p) {
		r.spill(p[n:])
	}
}

func (r *Record) spill(p []byte) {
	for len(p) > 0 {
		r.limit -= r.used - headerSize
		r.nextBuffer()
		r.carried = min(r.limit, len(r.buffer)) - headerSize
		n := copy(r.buffer[r.used:], p)
		r.used += n
		p = p[n:]
	}
}

// End completes the record and returns the position just past it.
func (r *Record) End() Position {
	if r.used != r.limit {
		panic(fmt.Sprintf("journal: record differs from its declared size by %d bytes", r.used-r.limit))
	}
	end := r.position + Position(r.used)
	if !r.gathering {
		r.beginGathering()
	}
	r.end.Store(uint64(end))
	overdue := end >= r.overdueAt && !r.overdue.Load() && !r.overdue.Swap(true)
	r.mu.Unlock()
	if overdue {
		r.journal.wake.Send()
	}
	return end
}

// Append adds a record that is in one piece, as Begin, Write and End do.
func (j *Journal) Append(record []byte) Position {
	r := j.Begin(len(record))
	r.Write(record)
	return r.End()
}

func (r *Record) nextBuffer() {
	if r.journal.Err() != nil && r.buffer != nil {
		// Nothing will be written any more: fill the same buffer again.
		r.position += Position(len(r.buffer))
		r.used = headerSize
		return
	}
	r.closeBuffer()
	if last := len(r.idle) - 1; last >= 0 {
		r.buffer, r.idle[last] = r.idle[last], nil
		r.idle = r.idle[:last]
	} else {
		r.buffer = vfs.AlignedBuffer(r.bufferSize)
	}
	r.used = headerSize
}

func (r *Record) closeBuffer() {
	if r.buffer != nil {
		r.full = append(r.full, batch{r.buffer[:r.used], r.position, Position(r.end.Load()), r.carried})
		r.position += Position(wholeBlocks(int64(r.used)))
		r.buffer, r.used, r.carried = nil, 0, 0
	}
}

// beginGathering notes the first record of a group. Taking a group leaves the
// timer running, so a busy journal sets it once per lazyDelay, not per group.
func (r *Record) beginGathering() {
	r.gathering, r.since = true, time.Now()
	r.overdueAt = Position(r.end.Load()) + lazyBytes
	if r.timerArmed || r.journal.Err() != nil {
		return
	}
	r.timerArmed = true
	if r.timer == nil {
		r.timer = time.AfterFunc(lazyDelay, r.checkAge)
	} else {
		r.timer.Reset(lazyDelay)
	}
}

func (r *Record) checkAge() {
	delay := lazyDelay
	if r.journal.Starved() {
		delay = starvedDelay
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	left := delay - time.Since(r.since)
	r.timerArmed = r.gathering && left > 0
	if r.timerArmed {
		r.timer.Reset(min(left, retryDelay)) // There may be room again by then.
	} else if r.gathering {
		r.overdue.Store(true)
		r.journal.wake.Send()
	}
}

// take appends all that has gathered to group. The caller owns the buffers until
// it gives them to reuse.
func (r *Record) take(group []batch) []batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.journal.Err() != nil {
		return group // Appenders may have begun to discard.
	}
	r.closeBuffer()
	group = append(group, r.full...)
	clear(r.full)
	r.full, r.gathering = r.full[:0], false
	r.overdue.Store(false)
	return group
}

func (r *Record) reuse(written []batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range written[:min(len(written), maxIdleBuffers-len(r.idle))] {
		r.idle = append(r.idle, b.data[:cap(b.data)])
	}
}

func (r *Record) trim() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = nil
}

// stop drops whatever is left when the journal stops.
func (r *Record) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeBuffer()
	r.full, r.idle, r.gathering = nil, nil, false
	if r.timer != nil {
		r.timer.Stop()
	}
}
