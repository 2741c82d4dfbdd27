package perf

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// A stamp identifies a message:
//
//	sequence:40 lane:24
//
// A lane is the messages of one publisher for one queue at one priority, which
// is what a broker must keep in order. The sequence counts from 0 within the
// lane, and may wrap. A stamp carries no time, since the schedule says when its
// message was due.
//
// It is the first eight bytes of the body. A shorter body leaves it to the
// app-id property, in hexadecimal, where it ends the header frame.
type stamp uint64

const (
	stampSize    = 8
	hexStampSize = 2 * stampSize
	laneBits     = 24
	maxLanes     = 1 << laneBits
	stampStep    = stamp(maxLanes) // From one message of a lane to the next.
)

func (s stamp) lane() int       { return int(s % maxLanes) }
func (s stamp) sequence() int64 { return int64(s >> laneBits) }

func (s stamp) put(b []byte)   { binary.LittleEndian.PutUint64(b, uint64(s)) }
func readStamp(b []byte) stamp { return stamp(binary.LittleEndian.Uint64(b)) }

func (s stamp) putHex(b []byte) {
	var raw [stampSize]byte
	s.put(raw[:])
	hex.Encode(b, raw[:])
}

// readHexStamp reads the stamp that ends b.
func readHexStamp(b []byte) (s stamp, ok bool) {
	if len(b) < hexStampSize {
		return 0, false
	}
	var raw [stampSize]byte
	_, err := hex.Decode(raw[:], b[len(b)-hexStampSize:])
	return readStamp(raw[:]), err == nil
}

// tally sums up a set of stamps. A loss that a duplicate hides from the count
// shows in the sum.
type tally struct {
	count int64
	sum   stamp
}

func (t *tally) add(other tally) {
	t.count += other.count
	t.sum += other.sum
}

// laneTally is the tally of the first n messages of a lane.
func laneTally(lane int, n int64) tally {
	return tally{n, stamp(n)*stamp(lane) + stamp(n)*stamp(n-1)/2*stampStep}
}

// checker holds one consumer's deliveries to the order of their lanes.
type checker struct {
	firstLane int
	next      []stamp // For each lane of the queue, the lowest stamp that may come.
	shared    bool    // Other consumers take some of the messages, so gaps are in order.
	seen      tally
}

func newChecker(firstLane, lanes int, shared bool) checker {
	c := checker{firstLane: firstLane, next: make([]stamp, lanes), shared: shared}
	for i := range c.next {
		c.next[i] = stamp(firstLane + i)
	}
	return c
}

// accept records s, unless it is at fault.
func (c *checker) accept(s stamp) bool {
	i := uint(s.lane() - c.firstLane)
	if i >= uint(len(c.next)) || s != c.next[i] && (!c.shared || int64(s-c.next[i]) < 0) {
		return false
	}
	c.next[i] = s + stampStep
	c.seen.count++
	c.seen.sum += s
	return true
}

// fault explains why accept refused s.
func (c *checker) fault(s stamp) error {
	i := s.lane() - c.firstLane
	if i < 0 || i >= len(c.next) {
		return fmt.Errorf("a message arrived that was not sent to this queue (stamp %016x)", uint64(s))
	}
	if due := c.next[i]; int64(s-due) > 0 {
		return fmt.Errorf("a gap: message %d arrived when %d was next", s.sequence(), due.sequence())
	}
	return fmt.Errorf("a duplicate or a reordering: message %d arrived after %d", s.sequence(), (c.next[i] - stampStep).sequence())
}
