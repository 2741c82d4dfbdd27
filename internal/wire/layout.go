package wire

import "math"

// layout says how to find the end of a property or field value: after a fixed
// number of bytes, or as its length prefix says.
type layout uint8

const (
	unknownLayout layout = 0

	fixed0 layout = 0x10
	fixed1        = fixed0 + 1
	fixed2        = fixed0 + 2
	fixed4        = fixed0 + 4
	fixed5        = fixed0 + 5
	fixed8        = fixed0 + 8

	shortPrefix layout = 1
	longPrefix  layout = 4
)

// span returns where the value at b[at:] starts and ends, its prefix left out.
// If b does not hold all of it, end is beyond len(b).
func (l layout) span(b []byte, at int) (start, end int) {
	switch {
	case l >= fixed0:
		return at, at + int(l-fixed0)
	case l == shortPrefix && at < len(b):
		return at + 1, at + 1 + int(b[at])
	case l == longPrefix && at+4 <= len(b):
		// Clamped, so that the sum cannot overflow a 32-bit int.
		return at + 4, at + 4 + int(min(be.Uint32(b[at:]), uint32(len(b))))
	}
	return at, math.MaxInt
}
