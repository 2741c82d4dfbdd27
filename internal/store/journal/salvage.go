package journal

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// Damage is a place where synced data is corrupt or gone. It matches ErrDamaged.
type Damage struct {
	File string
	// Offset is negative if the whole file is meant.
	Offset  int64
	Problem string
}

func (d *Damage) Error() string {
	if d.Offset < 0 {
		return fmt.Sprintf("%v: %s: %s", ErrDamaged, d.File, d.Problem)
	}
	return fmt.Sprintf("%v: %s at offset %d: %s", ErrDamaged, d.File, d.Offset, d.Problem)
}

// Unwrap returns ErrDamaged.
func (*Damage) Unwrap() error { return ErrDamaged }

// Hole is damage that reading has had to skip.
type Hole struct {
	Damage
	// Bytes is how much of the journal it took: 0 if that held no record, and
	// negative if nothing follows it to tell.
	Bytes int64
}

// Salvager is given what a journal still has, in order. Records are as in Open.
type Salvager interface {
	// Record is given a sound record. An error from it makes the record a hole.
	Record(record []byte, end Position) error
	Hole(h Hole)
	// Suspect is given what looks like a record of the latest hole. It has failed
	// its checksum, and is good only for telling people what may have been lost.
	Suspect(record []byte, end Position)
}

// Salvage reads the journal as Open does, and goes on past damage. It reports
// whether a crash tore the last write. The caller gives it a file system that
// ignores writes.
func Salvage(fs vfs.FS, from Position, to Salvager) (torn bool, err error) {
	r := newRecovery(fs, from, slog.New(slog.DiscardHandler))
	r.records.replay = func(record []byte, end Position) error {
		if err := to.Record(record, end); err != nil {
			to.Hole(Hole{*damaged(r.tail.file, r.tail.offset, "a record cannot be applied: "+err.Error()), int64(len(record))})
		}
		return nil
	}
	if err := r.list(); err != nil || r.unused() {
		return false, err
	}
	defer func() { r.tail.file.close() }()
	if r.index, err = r.firstFile(); err != nil {
		r.tail.offset = -blockSize
	}
	for more := true; more; {
		if err == nil {
			err = r.readOn()
		}
		damage, ok := errors.AsType[*Damage](err)
		if !ok {
			break
		}
		more, err = r.pass(damage, to)
	}
	return r.torn, err
}

// pass moves the tail past damage, and reports whether anything follows.
func (r *recovery) pass(damage *Damage, to Salvager) (more bool, err error) {
	t := &r.tail
	stopped, from := *t, max(t.position, r.from)
	next, more, err := r.nextBatch()
	if err != nil {
		return false, err
	}
	hole := Hole{*damage, -1}
	if more {
		hole.Bytes, t.position = int64(max(next.position, from)-from), next.position
	}
	if to.Hole(hole); hole.Bytes == 0 {
		r.reached = r.reached || next.position >= r.from
		return true, nil
	}
	suspect := r.records.abandon(to.Suspect)
	if f := stopped.file; f != nil && damage.File == f.name() && stopped.offset+blockSize <= f.size {
		size := min(maxBatchSize, stopped.file.size-stopped.offset)
		if more {
			size = min(size, int64(next.position-stopped.position))
		}
		err = r.guess(suspect, stopped, size)
	}
	r.reached = true
	return more, err
}

// nextBatch moves the tail to the next intact header that can lead on from it.
func (r *recovery) nextBatch() (h header, found bool, err error) {
	t := &r.tail
	for t.offset += blockSize; r.index < len(r.files); r.index, t.offset = r.index+1, 0 {
		t.file.close()
		t.file = r.files[r.index]
		if err := t.file.open(r.fs); err != nil {
			return h, false, err
		}
		for ; t.offset < t.file.size; t.offset += blockSize {
			h, found, err = r.header(t.offset)
			if err != nil || found && h.position >= t.position && h.position+Position(h.size()) > r.from {
				return h, found, err
			}
		}
	}
	return h, false, nil
}

// guess feeds suspect the size bytes at which reading stopped, as if they were a sound batch.
func (r *recovery) guess(suspect *assembler, stopped tail, size int64) error {
	f := &file{fileID: stopped.file.fileID} // the tail may be using the original
	if err := f.open(r.fs); err != nil {
		return err
	}
	defer f.close()
	blocks, err := r.window.blocks(f, stopped.offset, size)
	start := max(stopped.position+headerSize, r.from)
	if skip := int64(start - stopped.position); err == nil && skip < size {
		_ = suspect.feed(blocks[skip:], start) // It ends at the padding, or at the damage.
	}
	return err
}

// abandon has a skip to the next record that begins. It returns an assembler that
// takes over the unfinished one, and is fed what is skipped.
func (a *assembler) abandon(suspect func([]byte, Position)) *assembler {
	heir := &assembler{partial: a.partial, missing: a.missing}
	heir.replay = func(record []byte, end Position) error { suspect(record, end); return nil }
	a.partial, a.missing, a.heir = nil, 0, heir
	return heir
}

// resume returns the part of a batch's payload that a is to be fed.
func (a *assembler) resume(h header, payload []byte, position Position) ([]byte, Position) {
	if a.heir == nil {
		return payload, position
	}
	carried := min(int(h.carried), len(payload))
	if a.heir.missing > 0 {
		_ = a.heir.feed(payload[:carried], position) // It is only a guess.
	}
	if carried < len(payload) {
		a.heir = nil
	}
	return payload[carried:], position + Position(carried)
}
