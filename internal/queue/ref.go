package queue

import (
	"iter"
	"math/bits"
)

// ID names a queue in the journal and the manifest. It is never used twice.
type ID uint64

// Ref names a message within its queue: the priority level in the top byte, and
// below it a number that counts the level's messages.
type Ref uint64

const levelShift = 56

func (r Ref) level() uint8 { return uint8(r >> levelShift) }

// Span returns the span that holds r alone.
func (r Ref) Span() Span { return Span{Base: r &^ 63, Mask: 1 << (r & 63)} }

// Span is a set of up to 64 neighbouring messages: bit i of Mask stands for
// Base+i, and Base is a multiple of 64.
type Span struct {
	Base Ref
	Mask uint64
}

// Len is the number of messages in s.
func (s Span) Len() int { return bits.OnesCount64(s.Mask) }

// Extend adds the messages of next to s, if all of them follow all of s's and
// fit. The order in which messages were added is thus the order of their bits.
func (s *Span) Extend(next Span) bool {
	if s.Base != next.Base || next.Mask&-next.Mask <= s.Mask {
		return false
	}
	s.Mask |= next.Mask
	return true
}

// refs yields the messages of s in order.
func (s Span) refs() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for m := s.Mask; m != 0; m &= m - 1 {
			if !yield(s.Base + Ref(bits.TrailingZeros64(m))) {
				return
			}
		}
	}
}

// only returns the part of s that is also in mask.
func (s Span) only(mask uint64) Span { return Span{s.Base, s.Mask & mask} }

// within returns the part of s from first up to end.
func (s Span) within(first, end Ref) Span {
	if end <= s.Base {
		return s.only(0)
	}
	if first > s.Base {
		s.Mask &= ^uint64(0) << (first - s.Base)
	}
	return s.only(^(^uint64(0) << (end - s.Base)))
}

// spansOf yields the spans that cover first up to end.
func spansOf(first, end Ref) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for base := first &^ 63; base < end; base += 64 {
			if !yield(Span{base, ^uint64(0)}.within(first, end)) {
				return
			}
		}
	}
}
