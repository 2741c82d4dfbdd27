package queue

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/segment"
)

// verifiers is how many reads a verification keeps in flight.
const verifiers = 8

// Casualty is the damaged messages that one queue has in one segment.
type Casualty struct {
	Queue *Queue
	File  string
	// Offset is where the first of them lies.
	Offset   int64
	Fault    segment.Fault
	Messages int
}

// Holding is what one queue has, damaged or not.
type Holding struct {
	Queue    *Queue
	Messages int
	// Files are the segments in which the manifest has them.
	Files []string
}

// Verification is what Verify finds.
type Verification struct {
	Holdings   []Holding
	Casualties []Casualty // by file and offset
}

type savedBlock struct {
	q *Queue
	b *block
}

// Verify reads back every message that the manifest names, in the order of the
// disk, and changes nothing. The store has been closed without being started.
func (s *Store) Verify() (v Verification, err error) {
	var blocks []savedBlock
	for _, q := range s.all() {
		h, files := Holding{Queue: q}, map[*segment.File]bool{}
		for _, b := range q.blocks() {
			if h.Messages += b.live; b.saved.File != nil && b.saved.File.Inherited() {
				blocks, files[b.saved.File] = append(blocks, savedBlock{q, b}), true
			}
		}
		for f := range maps.Keys(files) {
			h.Files = append(h.Files, f.Name())
		}
		v.Holdings = append(v.Holdings, h)
	}
	slices.SortFunc(blocks, func(x, y savedBlock) int {
		return cmp.Or(cmp.Compare(x.b.saved.File.Number, y.b.saved.File.Number), cmp.Compare(x.b.saved.Offset, y.b.saved.Offset))
	})

	found, errs := make([]*Casualty, len(blocks)), make([]error, verifiers)
	var next atomic.Int64
	var readers sync.WaitGroup
	for reader := range errs {
		readers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(blocks)) && errs[reader] == nil; i = next.Add(1) - 1 {
				found[i], errs[reader] = blocks[i].verify()
			}
		})
	}
	readers.Wait()
	v.Casualties = mergeCasualties(found)
	return v, cmp.Or(errs...)
}

// verify returns nil if the block's live messages are sound.
func (sb savedBlock) verify() (*Casualty, error) {
	q, first, from := sb.q, sb.b.first, sb.b.saved
	u, err := q.readBack(first, from)
	defer u.release()
	if err != nil || u.soundRows == from.rows {
		return nil, err
	}
	lacking := slices.Collect(maps.Keys(q.lacking(first, from, &u)))
	if len(lacking) == 0 {
		return nil, nil
	}
	c := &Casualty{Queue: q, File: from.File.Name(), Offset: from.Offset, Fault: q.store.segments.Diagnose(from.Extent), Messages: len(lacking)}
	if offset, end, _ := findRow(u.data.B[:from.rows*rowSize], int(slices.Min(lacking)-first), from.Size); offset < end {
		c.Offset += offset
	}
	return c, nil
}

func mergeCasualties(found []*Casualty) (merged []Casualty) {
	index := map[Casualty]int{}
	for _, c := range found {
		if c == nil {
			continue
		}
		key := Casualty{Queue: c.Queue, File: c.File, Fault: c.Fault}
		if i, seen := index[key]; seen {
			merged[i].Messages += c.Messages
		} else {
			index[key], merged = len(merged), append(merged, *c)
		}
	}
	return merged
}
