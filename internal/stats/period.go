package stats

import (
	"encoding/binary"
	"math/bits"

	"github.com/leveret-mq/leveret/internal/store/codec"
)

// A period is a stretch of whole seconds in which something changed. Between
// periods, counts stand still and levels hold.
type period struct {
	start, end second
	change     Values
	peaks      [peakedCount]peak
	// areas is each level summed over the period's slots, which for a week of a
	// large disk is more than an integer holds.
	areas [levelCount]float64
}

// A peak is a level's highest value, or the most that a count grew in any one
// second, with the slot in which that was first reached.
type peak struct {
	value int64
	at    slot
}

// prefer takes an earlier peak if it is as high.
func (p *peak) prefer(earlier peak) {
	if earlier.value >= p.value {
		*p = earlier
	}
}

// prepend extends p back over an earlier period, at whose end the metrics had
// the given values.
func (p *period) prepend(earlier *period, values *Values) {
	p.change.add(&earlier.change)
	for m := range p.peaks {
		p.peaks[m].prefer(earlier.peaks[m])
	}
	gap := float64((p.start - earlier.end).slot())
	for i := range p.areas {
		p.areas[i] += earlier.areas[i] + gap*float64(values[flowCount+Metric(i)])
	}
	p.start = earlier.start
}

// extend moves p's end on, over seconds in which the metrics kept the given values.
func (p *period) extend(end second, values *Values) {
	for i := range p.areas {
		p.areas[i] += float64((end - p.end).slot()) * float64(values[flowCount+Metric(i)])
	}
	p.end = end
}

// A period is stored as varints, most of which are left out for being zero. Its
// size comes last, since every question is about the recent past.
//
//	gap since the period before | length | mask | field ... | size u16
//
// The mask has a bit for each field that is present. The fields are the peaks,
// each a value and a slot counted from the start; the areas; and the changes,
// which are signed.
const (
	areaBit   = int(peakedCount)
	changeBit = areaBit + int(levelCount)
	sizeWidth = 2
)

func (p *period) appendTo(w codec.Writer, gap second) codec.Writer {
	var mask uint64
	for i := range p.peaks {
		mask |= bit(i, p.peaks[i].value)
	}
	for i, n := range &p.areas {
		mask |= bit(areaBit+i, storedArea(n))
	}
	for i, n := range &p.change {
		mask |= bit(changeBit+i, n)
	}
	from := len(w)
	w.Int(int64(gap))
	w.Int(int64(p.end - p.start))
	w.Uint(mask)
	for ; mask != 0; mask &= mask - 1 {
		switch i := bits.TrailingZeros64(mask); {
		case i < areaBit:
			w.Int(p.peaks[i].value)
			w.Int(int64(p.peaks[i].at - p.start.slot()))
		case i < changeBit:
			w.Int(storedArea(p.areas[i-areaBit]))
		default:
			writeSigned(&w, p.change[i-changeBit])
		}
	}
	return binary.LittleEndian.AppendUint16(w, uint16(len(w)-from))
}

func storedArea(area float64) int64 { return int64(min(area, 1<<63-1024)) }

func bit(i int, n int64) uint64 {
	if n == 0 {
		return 0
	}
	return 1 << i
}

// readLast sets p to the last period of log, which ends at the given second. It
// returns the rest of the log and the second at which that ends.
func (p *period) readLast(log []byte, end second) ([]byte, second, error) {
	to := len(log) - sizeWidth
	if to < 0 || int(binary.LittleEndian.Uint16(log[to:])) > to {
		return nil, 0, codec.ErrMalformed
	}
	from := to - int(binary.LittleEndian.Uint16(log[to:]))
	r := codec.Reader{Rest: log[from:to]}
	gap, length := second(r.UpTo(int64(end))), second(r.UpTo(int64(end)))
	if length == 0 {
		r.Fail()
	}
	*p = period{start: end - length, end: end}
	for mask := uint64(r.UpTo(1<<(changeBit+int(metricCount)) - 1)); mask != 0; mask &= mask - 1 {
		switch i := bits.TrailingZeros64(mask); {
		case i < areaBit:
			p.peaks[i] = peak{int64(r.Uint()), p.start.slot() + slot(r.Uint())}
		case i < changeBit:
			p.areas[i-areaBit] = float64(r.Uint())
		default:
			p.change[i-changeBit] = readSigned(&r)
		}
	}
	return log[:from], p.start - gap, r.Err
}

func writeSigned(w *codec.Writer, n int64) { *w = binary.AppendVarint(*w, n) }

func readSigned(r *codec.Reader) int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}
