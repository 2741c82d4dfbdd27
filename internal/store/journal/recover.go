package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// recovered is the journal as Open finds it.
type recovered struct {
	end    Position // of the last record
	tail   tail
	sealed []*file // from the one that holds the starting position
	free   []*file // in the order that supply needs
	// unmarked says that StartedName is needed, and is not there.
	unmarked bool
}

// recovery reads the journal once, from a position to its tail.
type recovery struct {
	fs     vfs.FS
	logger *slog.Logger
	from   Position

	files   []*file            // by number
	starts  map[*file]Position // of the files whose first header is intact
	window  window
	records assembler
	tail    tail // how far the reading has come
	index   int  // of the tail's file
	torn    bool
	reached bool // it has come to from
	started bool // StartedName exists
}

func damaged(f *file, offset int64, problem string) *Damage {
	return &Damage{f.name(), offset, problem}
}

func missing(number uint64) *Damage {
	return &Damage{fmt.Sprintf("%s/%016x-*.log", Dir, number), -1, "the file is missing"}
}

func newRecovery(fs vfs.FS, from Position, logger *slog.Logger) *recovery {
	return &recovery{
		fs: fs, logger: logger, from: from, reached: from == 0,
		starts:  map[*file]Position{},
		records: assembler{end: from},
		tail:    tail{restarted: true},
	}
}

func recoverFiles(fs vfs.FS, from Position, logger *slog.Logger, replay func([]byte, Position) error) (*recovered, error) {
	r := newRecovery(fs, from, logger)
	r.records.replay = replay
	if err := r.list(); err != nil {
		return nil, err
	}
	if r.unused() {
		return &recovered{tail: r.tail, unmarked: true}, nil
	}
	found, err := r.read()
	if err != nil {
		r.tail.file.close()
	}
	return found, err
}

// list finds the files, and where each starts.
func (r *recovery) list() error {
	if err := r.fs.MkdirAll(Dir); err != nil {
		return err
	}
	// A process that was killed may have left names that are not durable.
	if err := errors.Join(r.fs.SyncDir("."), r.fs.SyncDir(Dir)); err != nil {
		return err
	}
	names, err := r.fs.List(".")
	if r.started = slices.Contains(names, StartedName); err == nil {
		names, err = r.fs.List(Dir)
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if id, ok := parseName(Dir + "/" + name); ok {
			f := &file{fileID: id}
			if err := r.readStart(f); err != nil {
				return err
			}
			r.files = append(r.files, f)
		}
	}
	return nil
}

// unused reports that the journal has never had a file.
func (r *recovery) unused() bool { return len(r.files) == 0 && r.from == 0 && !r.started }

func (r *recovery) readStart(f *file) error {
	if err := f.open(r.fs); err != nil {
		return err
	}
	defer f.close()
	if f.size == 0 {
		return nil
	}
	block := vfs.AlignedBuffer(blockSize)
	if err := readFull(f, block, 0); err != nil {
		return err
	}
	if h, ok := decodeHeader(block, f.fileID); ok {
		r.starts[f] = h.position
	}
	return nil
}

// firstFile returns the index of the file in which reading starts: the one that
// holds the byte before from.
func (r *recovery) firstFile() (int, error) {
	if len(r.files) == 0 {
		return 0, &Damage{Dir + "/", -1, "its files are missing"}
	}
	if r.from == 0 {
		if r.files[0].number != 1 {
			return 0, missing(1)
		}
		return 0, nil
	}
	for i, f := range slices.Backward(r.files) {
		if start, ok := r.starts[f]; ok && start < r.from {
			r.tail.position = start
			return i, nil
		}
	}
	return 0, r.noStart(r.files[0])
}

// noStart is the damage when the starting position is in no file before f, and not in f.
func (r *recovery) noStart(f *file) error {
	if _, ok := r.starts[f]; ok {
		return missing(f.number - 1)
	}
	return damaged(f, 0, "its first batch is corrupt, or the file before it is missing")
}

// readOn replays from the tail to the end of the journal.
func (r *recovery) readOn() error {
	for ; ; r.index, r.tail.offset = r.index+1, 0 {
		f, later := r.files[r.index], r.files[r.index+1:]
		switch sealed, err := r.readFile(f); {
		case err != nil:
			return err
		case !sealed:
			return r.cutTail(later)
		case len(later) > 0 && later[0].number > f.number+1 && r.tail.position < r.from:
			return r.noStart(later[0]) // f had been released
		case len(later) == 0 || later[0].number != f.number+1:
			return missing(f.number + 1)
		}
		// A process that was killed may have written the seal and not synced it.
		if _, written := r.starts[later[0]]; !written {
			if err := f.handle.Sync(); err != nil {
				return err
			}
		}
		f.close()
		f.next = r.tail.position
	}
}

func (r *recovery) read() (*recovered, error) {
	first, err := r.firstFile()
	if r.index = first; err == nil {
		err = r.readOn()
	}
	if err != nil {
		return nil, err
	}
	last := r.index
	found := &recovered{end: r.records.end, tail: r.tail, sealed: slices.Clone(r.files[first:last]), unmarked: r.from == 0 && !r.started}
	for i := last + 1; i < len(r.files); i++ {
		// A crash can undo a deletion and keep the next file of that number.
		if f := r.files[i]; f.number != r.files[i-1].number {
			found.free = append(found.free, f)
		} else if err := r.fs.Remove(f.name()); err != nil {
			return nil, err
		}
	}
	found.free = append(found.free, r.files[:first]...)
	return found, nil
}

// readFile replays f from the tail up to its seal, or up to the first batch that is not whole.
func (r *recovery) readFile(f *file) (sealed bool, err error) {
	t := &r.tail
	if t.file = f; f.handle == nil {
		if err := f.open(r.fs); err != nil {
			return false, err
		}
	}
	for t.offset < f.size {
		h, ok, err := r.header(t.offset)
		if !ok {
			return false, err
		}
		switch {
		case h.position != t.position:
			return false, damaged(f, t.offset, fmt.Sprintf("the batch has position %d, not %d", h.position, t.position))
		case h.size() > min(maxBatchSize, f.size-t.offset):
			return false, damaged(f, t.offset, "the file has been cut short within a batch")
		}
		if ok, err := r.replayBatch(h); !ok {
			return false, err
		}
		t.offset, t.position, t.unvouched = t.offset+h.size(), h.next(), h.length > 0
		f.written = t.offset
		if h.flags&flagSeal != 0 {
			return true, nil
		}
	}
	return false, damaged(f, t.offset, "the file has been cut short")
}

func (r *recovery) header(offset int64) (h header, ok bool, err error) {
	block, err := r.window.blocks(r.tail.file, offset, blockSize)
	if err != nil {
		return header{}, false, err
	}
	h, ok = decodeHeader(block, r.tail.file.fileID)
	return h, ok, nil
}

// replayBatch replays the batch at the tail, and reports whether it is whole.
// What lies before from is not needed, and so not checked.
func (r *recovery) replayBatch(h header) (ok bool, err error) {
	t := &r.tail
	start := h.position + headerSize
	if end := start + Position(h.length); h.length == 0 || end <= r.from {
		r.reached = r.reached || h.length > 0 && end == r.from
		return true, nil
	}
	blocks, err := r.window.blocks(t.file, t.offset, h.size())
	if err != nil {
		return false, err
	}
	payload := blocks[headerSize:][:h.length]
	switch {
	case checksum(payload) != h.payloadSum:
		return false, nil
	case !r.reached && r.from <= start:
		return false, damaged(t.file, t.offset, fmt.Sprintf("no record ends at position %d", r.from))
	case !r.reached:
		payload, start, r.reached = payload[r.from-start:], r.from, true
	case h.flags&flagRestart != 0:
		r.records.missing = 0
	}
	if err = r.records.feed(r.records.resume(h, payload, start)); errors.Is(err, errBadLength) {
		err = damaged(t.file, t.offset, err.Error())
	}
	return err == nil, err
}

// cutTail decides what it means that no whole batch is at the tail. It is damage
// if anything shows that the place had been synced: the starting position, a
// later file that was written, or the synced offset of a later batch. Otherwise
// any later batches belong to a group that a crash tore. Their headers are
// erased, or else one of them could line up with new batches and come back.
func (r *recovery) cutTail(later []*file) error {
	t := &r.tail
	corrupt := damaged(t.file, t.offset, "a batch that was synced is corrupt or missing")
	if !r.reached {
		return corrupt
	}
	for _, f := range later {
		if _, written := r.starts[f]; written {
			return corrupt
		}
	}
	var torn []int64
	for offset := t.offset; offset < t.file.size; offset += blockSize {
		switch h, ok, err := r.header(offset); {
		case err != nil:
			return err
		case ok && h.synced > t.offset:
			return corrupt
		case ok:
			torn = append(torn, offset)
		}
	}
	if r.torn = len(torn) > 0 || r.records.missing > 0; r.torn {
		r.logger.Warn("cut an unfinished write from the end of the journal", "file", t.file.name(), "offset", t.offset)
	}
	for _, offset := range torn {
		if _, err := t.file.handle.WriteAt(zeros[:blockSize], offset); err != nil {
			return err
		}
	}
	// This also covers what a killed process wrote and did not sync.
	return t.file.handle.Sync()
}
