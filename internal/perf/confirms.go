package perf

import (
	"fmt"
	"sync/atomic"
)

// confirms follows which of a publisher's messages the broker has answered
// for, by ack or by commit-ok. Tags count from 1, and acks may come in any order.
// The writer stores sent and loads settled; the rest is the reader's.
type confirms struct {
	sent    atomic.Int64
	settled atomic.Int64

	floor int64              // Every tag up to this one is acked.
	ahead map[int64]struct{} // The acked tags above floor+1.
}

// ack takes in a basic.ack, and calls each, if it is set, with every tag newly
// acked. The writer learns of it at share.
func (c *confirms) ack(tag int64, multiple bool, each func(tag int64)) error {
	if tag < 1 || tag > c.sent.Load() {
		return fmt.Errorf("the broker confirmed message %d, which was not sent", tag)
	}
	from := c.floor + 1
	if !multiple {
		from = tag
		if _, again := c.ahead[tag]; again || tag <= c.floor {
			return fmt.Errorf("the broker confirmed message %d twice", tag)
		}
	}
	if each != nil || len(c.ahead) > 0 {
		for t := from; t <= tag; t++ {
			if !c.forget(t) && each != nil {
				each(t)
			}
		}
	}
	if from > c.floor+1 {
		if c.ahead == nil {
			c.ahead = map[int64]struct{}{}
		}
		c.ahead[tag] = struct{}{}
		return nil
	}
	c.floor = max(c.floor, tag)
	for c.forget(c.floor + 1) {
		c.floor++
	}
	return nil
}

// forget takes tag out of ahead, and reports whether it was there.
func (c *confirms) forget(tag int64) bool {
	_, ok := c.ahead[tag]
	if ok {
		delete(c.ahead, tag)
	}
	return ok
}

// share tells the writer of the acks so far, and returns how many are news to it.
func (c *confirms) share() int64 {
	n := c.floor + int64(len(c.ahead))
	return n - c.settled.Swap(n)
}
