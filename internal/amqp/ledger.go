package amqp

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/leveret-mq/leveret/internal/queue"
)

// ledger is a channel's unacked deliveries, by tag. Deliveries that follow one
// another share an entry, so millions of them take a few megabytes, and
// settling many is a few operations on masks.
type ledger struct {
	runs  []run // by tag
	spent int   // how many of them have nothing open
}

// run is deliveries with consecutive tags, of one span to one consumer. The
// k'th tag from the first belongs to the span's k'th message.
type run struct {
	tag  uint64
	span queue.Span
	open uint64 // the part of the span that is unacked
	to   *consumer
	at   int64 // when it was delivered
}

func (r *run) endTag() uint64 { return r.tag + uint64(r.span.Len()) }

// from returns the mask of the run's messages with that tag or a later one.
func (r *run) from(tag uint64) uint64 {
	mask := r.span.Mask
	if tag <= r.tag {
		return mask
	}
	if tag >= r.endTag() {
		return 0
	}
	// Find the shift that drops exactly that many of the set bits.
	skip, shift := int(tag-r.tag), 0
	for width := 32; width > 0; width /= 2 {
		if n := bits.OnesCount64(mask >> shift & (1<<width - 1)); n <= skip {
			skip, shift = skip-n, shift+width
		}
	}
	return mask >> shift << shift
}

func (l *ledger) add(tag uint64, ref queue.Ref, to *consumer, at int64) {
	s := ref.Span()
	if n := len(l.runs); n > 0 {
		if r := &l.runs[n-1]; r.to == to && r.at == at && r.open != 0 && r.endTag() == tag && r.span.Extend(s) {
			r.open |= s.Mask
			return
		}
	}
	l.runs = append(l.runs, run{tag: tag, span: s, open: s.Mask, to: to, at: at})
}

// search returns the index of the first run that ends after tag.
func (l *ledger) search(tag uint64) int {
	if len(l.runs) > 0 && l.runs[0].endTag() > tag {
		return 0
	}
	return sort.Search(len(l.runs), func(i int) bool { return l.runs[i].endTag() > tag })
}

// firstUnknown returns the first tag from lo to hi that is not unacked, or hi+1.
func (l *ledger) firstUnknown(lo, hi uint64) uint64 {
	for i := l.search(lo); lo <= hi && i < len(l.runs) && l.runs[i].tag <= lo; i++ {
		r := &l.runs[i]
		if settled := r.from(lo) &^ r.open; settled != 0 {
			lo = r.tag + uint64(bits.OnesCount64(r.span.Mask&(settled&-settled-1)))
			break
		}
		lo = r.endTag()
	}
	return min(lo, hi+1)
}

// take removes the unacked deliveries from lo to hi, and appends them to out.
func (l *ledger) take(lo, hi uint64, verdict queue.Verdict, out []settled) []settled {
	for i := l.search(lo); i < len(l.runs) && l.runs[i].tag <= hi; i++ {
		r := &l.runs[i]
		mask := r.open & r.from(lo) &^ r.from(hi+1)
		if mask == 0 {
			continue
		}
		out = append(out, settled{run: *r, verdict: verdict})
		out[len(out)-1].open = mask
		if r.open &^= mask; r.open == 0 {
			r.to = nil
			l.spent++
		}
	}
	l.tidy()
	return out
}

func (l *ledger) tidy() {
	switch {
	case l.spent == len(l.runs) && cap(l.runs) > 64:
		*l = ledger{}
	case l.spent > len(l.runs)/2:
		l.runs, l.spent = slices.DeleteFunc(l.runs, func(r run) bool { return r.open == 0 }), 0
	}
}

// restore puts back what take removed.
func (l *ledger) restore(taken run) {
	i := l.search(taken.tag)
	if i == len(l.runs) || l.runs[i].tag != taken.tag {
		l.runs = slices.Insert(l.runs, i, taken)
		return
	}
	r := &l.runs[i]
	if r.open == 0 {
		l.spent--
	}
	// Both spans begin alike, and one of them may have grown since.
	r.span.Mask, r.open, r.to = r.span.Mask|taken.span.Mask, r.open|taken.open, taken.to
}
