package broker

import (
	"bytes"
	"errors"
	"io"

	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Moment is the data directory as a power cut would have left it: a manifest, the
// segments that it names, and the journal from its position to one that is durable.
// None of those bytes ever changes, so all it takes is to keep their files from
// being deleted or recycled. Publishers and checkpoints go on meanwhile.
type Moment struct {
	fs       vfs.FS
	manifest []byte
	journal  *journal.Excerpt
	segments []segment.Extent // those not copied yet
	closed   func()
}

// Moment fixes the node's durable state, with every change that was made before
// the call. The caller must Close the result.
func (b *Broker) Moment() (*Moment, error) {
	if b.cluster != nil {
		// Restored, the node would have forgotten votes and promises that others rely on.
		return nil, wire.Errorf(wire.PreconditionFailed, "a node of a cluster cannot be backed up: its replicas are the copies of "+
			"quorum queues, and 'leveret definitions export' saves the rest")
	}
	// Acks are not synced for their own sake, and a restore should not undo them.
	if err := b.checkpointer.syncJournal(); err != nil {
		return nil, err
	}
	b.checkpointer.replacing.Lock()
	defer b.checkpointer.replacing.Unlock()
	found, err := manifest.Read(b.fs)
	if err != nil {
		return nil, err
	}
	// The journal comes second, so that it knows why any segment has been abandoned.
	m := &Moment{fs: b.fs, manifest: found.Data, segments: b.segments.Pin(), closed: b.checkpointer.stir}
	m.journal = b.journal.Excerpt(found.From)
	return m, nil
}

// Copy hands over the files one at a time, and lets go of each. It may be called once.
func (m *Moment) Copy(each func(name string, size int64, content io.Reader) error) error {
	whole := func(name string, data []byte) error { return each(name, int64(len(data)), bytes.NewReader(data)) }
	if err := whole(manifest.Name, m.manifest); err != nil {
		return err
	}
	m.manifest = nil
	if err := m.journal.Copy(whole); err != nil {
		return err
	}
	for ; len(m.segments) > 0; m.segments = m.segments[1:] {
		e := m.segments[0]
		f, err := m.fs.Open(e.File.Name())
		if err != nil {
			return err
		}
		size, err := f.Size()
		if size = min(size, e.Size); err == nil { // the extent may end in padding that was never written
			err = each(e.File.Name(), size, io.NewSectionReader(f, 0, size))
		}
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
		e.Release()
	}
	return nil
}

// Close lets go of the files that have not been copied.
func (m *Moment) Close() {
	m.journal.Close()
	for _, e := range m.segments {
		e.Release()
	}
	m.segments = nil
	m.closed()
}
