package queue

import (
	"context"
	"errors"
	"slices"
)

// Sighting is a message as a scan finds it.
type Sighting struct {
	Delivery
	// Position counts the messages before it that the scan covers, from 0.
	Position int
	Unacked  bool
}

// ScanOptions say what a scan covers.
type ScanOptions struct {
	// Skip is how many messages to pass over, which costs no reading.
	Skip int
	// Unacked covers the messages that are unacked, in place of the ready ones.
	Unacked bool
	// Only, if not nil, covers that message alone.
	Only *Ref
}

// Scan is a walk over the messages that a queue held when it was begun, in the
// order of delivery. It changes nothing, not even what is in memory, and messages
// may leave meanwhile. It passes over those that fail their checksums.
type Scan struct {
	q *Queue
	ScanOptions
	levels   []stretch
	live     bool // it covers all that is not gone
	asIs     bool // it asks no other replica for what is damaged
	err      error
	position int
	found    []Sighting
	held     contents
}

type stretch struct{ from, end Ref }

// Scan begins a scan. It holds nothing until it is run.
func (q *Queue) Scan(o ScanOptions) *Scan {
	s := &Scan{q: q, ScanOptions: o}
	if q.stub != nil {
		s.askBounds()
		return s
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range slices.Backward(q.levels) {
		if l != nil && len(l.blocks) > 0 {
			s.cover(stretch{l.blocks[0].first, l.next})
		}
	}
	return s
}

func (s *Scan) cover(level stretch) {
	if s.Only != nil {
		level = stretch{max(level.from, *s.Only), min(level.end, *s.Only+1)}
	}
	s.levels = append(s.levels, level)
}

// Run shows visit the messages, a block at a time, until it returns false. They
// are valid during the call, which is made with no lock held.
func (s *Scan) Run(ctx context.Context, visit func([]Sighting) bool) error {
	err := s.each(func(found []Sighting) error {
		if err := ctx.Err(); err != nil || visit(found) {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

var errEnough = errors.New("the scan has been stopped")

func (s *Scan) each(visit func([]Sighting) error) error {
	next := s.next
	if s.q.stub != nil {
		next = s.askNext
	}
	for _, l := range s.levels {
		for s.err == nil && l.from < l.end {
			if l.from, s.err = next(l.from, l.end); s.err == nil && len(s.found) > 0 {
				s.err = visit(s.found)
			}
			s.held.release()
		}
	}
	return s.err
}

// Covered is how many messages the scan has shown or skipped.
func (s *Scan) Covered() int { return s.position }

// next finds the messages of the first block from that ref on, and returns
// where the block ends.
func (s *Scan) next(from, end Ref) (Ref, error) {
	q := s.q
	s.found = s.found[:0]
	q.mu.Lock()
	b := q.firstBetween(from, end)
	if b == nil {
		q.mu.Unlock()
		return end, nil
	}
	end = min(end, b.end)
	s.list(b, max(from, b.first), end)
	saved, cold := b.saved, !b.resident() && len(s.found) > 0
	if cold {
		saved.Retain()
		defer saved.Release()
	} else {
		s.held = b.retain()
	}
	q.mu.Unlock()

	if cold {
		read := q.readMended
		if s.asIs {
			read = q.readBack
		}
		u, err := read(b.first, saved)
		if err != nil {
			return end, err
		}
		s.held = u.contents
		listed := len(s.found)
		if s.found = slices.DeleteFunc(s.found, func(m Sighting) bool { return !u.has(b.first, m.Ref) }); len(s.found) < listed {
			q.store.log.Error("damaged messages were found on disk and passed over; "+CheckAdvice,
				"queue", q.owner.String(), "messages", listed-len(s.found), "file", saved.File.Name(), "offset", saved.Offset)
		}
	}
	for i := range s.found {
		s.held.read(b.index(s.found[i].Ref), &s.found[i].Message)
	}
	return end, nil
}

func (s *Scan) list(b *block, from, end Ref) {
	for span := range spansOf(from, end) {
		switch ready := b.readyIn(span); {
		case s.live:
			span = b.liveIn(span)
		case s.Unacked:
			span = b.liveIn(span).only(^ready.Mask)
		default:
			span = ready
		}
		if s.position+span.Len() <= s.Skip {
			s.position += span.Len()
			continue
		}
		for r := range span.refs() {
			if s.position >= s.Skip {
				returns := b.returns(r)
				d := Delivery{Ref: r, Redelivered: r < b.level.delivered || returns > 0, Returns: returns}
				s.found = append(s.found, Sighting{d, s.position, s.Unacked})
			}
			s.position++
		}
	}
}
