package journal

import (
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// The first write to a block that is only allocated changes the file's metadata,
// which the sync must then write too. A large group hardly notices, and filling
// whole files with zeros beforehand would halve the disk's bandwidth. A small
// group takes half as long again. So only a run of small groups writes zeros,
// just ahead of itself: one group in some hundreds pays for the rest. A recycled
// file needs none.
const (
	smallGroupSize = 32 << 10
	smallGroupRun  = 16
	zeroAheadSize  = 1 << 20
)

// tail is the end of the journal on disk. Between calls, all of it is synced.
type tail struct {
	file     *file // nil until a new journal's first write
	offset   int64
	position Position // of the next batch

	restarted   bool // no records have been written since Open
	unvouched   bool // no batch says that the last records were synced
	smallGroups int  // in a row
}

// markSpace is what records leave free at the end of a file, for a vouch and the
// seal. So a new file is only ever begun by a record, and frees the one before.
const markSpace = 2 * blockSize

// room returns the bytes left in the file.
func (t *tail) room() int64 {
	if t.file == nil {
		return 0
	}
	return t.file.size - t.offset
}

// fitting returns how many of the batches the file has room for.
func (t *tail) fitting(batches []batch) int {
	room := t.room() - markSpace
	for i, b := range batches {
		if room -= wholeBlocks(int64(len(b.data))); room < 0 {
			return i
		}
	}
	return len(batches)
}

// commit writes and syncs batches that fit.
func (t *tail) commit(batches []batch) error {
	synced := t.offset
	for _, b := range batches {
		if b.position != t.position {
			panic("journal: batches out of order")
		}
		h := header{carried: uint32(b.carried), synced: synced}
		if t.restarted {
			h.flags, t.restarted = flagRestart, false
		}
		if err := t.write(b.data, h); err != nil {
			return err
		}
	}
	t.unvouched = true
	if err := t.zeroAhead(t.offset - synced); err != nil {
		return err
	}
	return t.file.handle.Sync()
}

// vouch records that the last group was synced, so that damage to it cannot
// pass for a torn write. It never takes the seal's block.
func (t *tail) vouch() error {
	if !t.unvouched || t.room() < markSpace {
		return nil
	}
	return t.mark(0)
}

// mark writes and syncs a batch without records.
func (t *tail) mark(flags uint32) error {
	if err := t.write(vfs.AlignedBuffer(blockSize)[:headerSize], header{flags: flags, synced: t.offset}); err != nil {
		return err
	}
	t.unvouched = false
	return t.file.handle.Sync()
}

// write completes the header h, puts it and the padding into data, and writes that.
func (t *tail) write(data []byte, h header) error {
	payload := data[headerSize:]
	h.payloadSum, h.length, h.file, h.position = checksum(payload), uint32(len(payload)), t.file.fileID, t.position
	h.encode(data)
	blocks := data[:h.size()]
	clear(blocks[len(data):])
	if _, err := t.file.handle.WriteAt(blocks, t.offset); err != nil {
		return err
	}
	t.offset, t.position = t.offset+h.size(), h.next()
	t.file.written = max(t.file.written, t.offset)
	return nil
}

func (t *tail) zeroAhead(groupSize int64) error {
	if groupSize > smallGroupSize {
		t.smallGroups = 0
		return nil
	}
	t.smallGroups = min(t.smallGroups+1, smallGroupRun)
	if t.smallGroups < smallGroupRun || t.file.written > t.offset {
		return nil
	}
	size := min(zeroAheadSize, t.file.size-t.offset)
	t.file.written = t.offset + size
	_, err := t.file.handle.WriteAt(zeros[:size], t.offset)
	return err
}

// zeros is never written to, so the system backs it with no memory.
var (
	zeroSpace [zeroAheadSize + blockSize]byte
	zeros     = vfs.Align(zeroSpace[:])
)
