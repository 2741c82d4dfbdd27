package route

import (
	"slices"
	"sync"
)

const (
	// scanLimit is the size up to which scanning a set beats hashing.
	scanLimit = 16

	// shrinkFactor is how many times too large a slice or map may become before
	// it is rebuilt; Go's maps never shrink on their own. A rebuild moves fewer
	// entries than were removed since the last, so removal stays O(1) amortised.
	shrinkFactor = 4
)

// set keeps its members side by side, so that matching them all is one copy,
// and adds and removes in constant time. The zero set is empty.
type set[T comparable] struct {
	members []T
	// position is either empty or has the place of every member. It is not
	// empty when there are more than scanLimit.
	position map[T]int
}

func (s *set[T]) empty() bool { return len(s.members) == 0 }

func (s *set[T]) appendTo(out []T) []T {
	if len(s.members) == 1 { // the usual case, and cheaper without a call to copy
		return append(out, s.members[0])
	}
	return append(out, s.members...)
}

// find returns the place of v in members, or -1.
func (s *set[T]) find(v T) int {
	if len(s.position) == 0 {
		return slices.Index(s.members, v)
	}
	if i, ok := s.position[v]; ok {
		return i
	}
	return -1
}

// add reports whether v is new.
func (s *set[T]) add(v T) bool {
	if s.find(v) >= 0 {
		return false
	}
	s.members = append(s.members, v)
	if len(s.position) > 0 {
		s.position[v] = len(s.members) - 1
	} else if len(s.members) > scanLimit {
		s.notePositions()
	}
	return true
}

func (s *set[T]) notePositions() {
	if s.position == nil {
		s.position = make(map[T]int, len(s.members))
	}
	for i, v := range s.members {
		s.position[v] = i
	}
}

// remove takes v out, if it is there, and moves the last member into its place.
func (s *set[T]) remove(v T) {
	i, last := s.find(v), len(s.members)-1
	if i < 0 {
		return
	}
	s.members[i] = s.members[last]
	if len(s.position) > 0 {
		s.position[s.members[i]] = i
		delete(s.position, v)
	}
	s.members = slices.Delete(s.members, last, last+1)

	if last*shrinkFactor <= cap(s.members) {
		*s = set[T]{members: append([]T(nil), s.members...)}
		if last > scanLimit {
			s.notePositions()
		}
	}
}

// reset empties the set and keeps its memory for reuse.
func (s *set[T]) reset() {
	s.members = s.members[:0]
	if len(s.position) > 0 {
		clear(s.position)
	}
}

// pool lends working memory to Match calls, which share a matcher and so cannot
// mark anything in it.
type pool[T any] struct{ idle sync.Pool }

func (p *pool[T]) get() *T {
	if v, ok := p.idle.Get().(*T); ok {
		return v
	}
	return new(T)
}

func (p *pool[T]) put(v *T) { p.idle.Put(v) }
