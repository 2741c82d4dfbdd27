package broker

import (
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

// The clock's section of the manifest is a reading, taken after the queues':
//
//	node's time u64 | machine's time u64 | boot | uptime u64

// Now is the node's time in nanoseconds, which setting the machine's clock does not move.
func (b *Broker) Now() int64 { return b.clock.Now() }

// Wall turns a time of the node's into the machine's, for people and clients to see.
func (b *Broker) Wall(at int64) time.Time { return b.clock.Wall(at) }

// resumeClock sets the node's time from a manifest's section. A node of a cluster
// starts from the machine's time instead, which is all that it has in common with
// the nodes whose deadlines it will keep.
func (b *Broker) resumeClock(o *Options, section []byte) error {
	last, err := parseReading(section)
	if err != nil {
		return err
	}
	if o.Cluster != nil {
		last = clock.Reading{}
	}
	machine := o.Machine
	if machine == nil {
		machine = clock.System
	}
	var believed bool
	if b.clock, believed = clock.Resume(machine, last); !believed {
		b.log.Warn("the machine's clock is wrong, or was in the last run; deadlines go on as if the broker had not been stopped",
			"then", time.Unix(0, last.Wall), "now", b.Wall(b.Now()))
	}
	return nil
}

func parseReading(section []byte) (clock.Reading, error) {
	if len(section) == 0 {
		return clock.Reading{}, nil
	}
	r := codec.Reader{Rest: section}
	node, wall, boot, uptime := int64(r.Word()), int64(r.Word()), r.Text(), time.Duration(r.Word())
	if r.Err != nil {
		return clock.Reading{}, fmt.Errorf("the manifest's clock: %w", r.Err)
	}
	return clock.Reading{Node: node, Machine: clock.Machine{Wall: wall, Boot: boot, Uptime: uptime}}, nil
}

func (b *Broker) clockSection() []byte {
	var w codec.Writer
	r := b.clock.Read()
	w.Word(uint64(r.Node))
	w.Word(uint64(r.Wall))
	w.Text(r.Boot)
	w.Word(uint64(r.Uptime))
	return w
}
