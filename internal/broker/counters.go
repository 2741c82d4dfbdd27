package broker

import (
	"path"
	"sync"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// SizeBounds are the upper bounds of PublishCounters.Sizes, whose last bucket has none.
var SizeBounds = [...]int{100, 1e3, 1e4, 1e5, 1e6, 1e7, 5e7, 1e8}

// PublishCounters count what clients have published.
type PublishCounters struct {
	// Received is all of it, and ReceivedConfirm the part in confirm mode.
	Received, ReceivedConfirm uint64
	// Routed counts a message once for each queue that it went to.
	Routed uint64
	// Dropped and Returned reached no queue.
	Dropped, Returned uint64
	// Sizes counts bodies by SizeBounds, and Bytes is their sum.
	Sizes [len(SizeBounds) + 1]uint64
	Bytes uint64
}

func (c *PublishCounters) receive(bodySize int) {
	bucket := 0
	for bucket < len(SizeBounds) && bodySize > SizeBounds[bucket] {
		bucket++
	}
	c.Received++
	c.Sizes[bucket]++
	c.Bytes += uint64(bodySize)
}

// published is the node's PublishCounters, to which each batch adds its own.
type published struct {
	mu sync.Mutex
	PublishCounters
}

func (p *published) add(c *PublishCounters) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Received += c.Received
	p.ReceivedConfirm += c.ReceivedConfirm
	p.Routed += c.Routed
	p.Dropped += c.Dropped
	p.Returned += c.Returned
	p.Bytes += c.Bytes
	for i, n := range c.Sizes {
		p.Sizes[i] += n
	}
}

// Counters are the node's own counts since it started. Those of messages in
// queues are the queues'.
type Counters struct {
	PublishCounters
	Confirmed                            uint64
	ConnectionsOpened, ConnectionsClosed uint64
	ChannelsOpened, ChannelsClosed       uint64
	QueuesDeclared                       uint64
	// Publishers is the open channels that have published.
	Publishers int64
	// BytesIn and BytesOut are what AMQP sockets have carried.
	BytesIn, BytesOut uint64
	// LostDropped counts the messages that have passed the lost-and-found's bounds.
	LostDropped uint64
	// Damaged counts the messages that have failed their checksums.
	Damaged uint64
}

// DamagedCopies returns the files in which damaged data has been set aside, by
// their paths in the data directory. They stay until someone removes them.
func (b *Broker) DamagedCopies() []string {
	names, _ := b.fs.List(vfs.DamagedDir) // it is made for the first of them
	for i, name := range names {
		names[i] = path.Join(vfs.DamagedDir, name)
	}
	return names
}

// CountConfirms counts publishes that have been acked.
func (b *Broker) CountConfirms(n uint64) { b.confirmed.Add(n) }

// Counters returns the node's counts.
func (b *Broker) Counters() Counters {
	c := Counters{
		Confirmed: b.confirmed.Load(), QueuesDeclared: b.declared.Load(),
		LostDropped: b.lost.dropped.Load(), Damaged: b.store.Damaged(),
	}
	b.published.mu.Lock()
	c.PublishCounters = b.published.PublishCounters
	b.published.mu.Unlock()

	b.sessions.mu.Lock()
	defer b.sessions.mu.Unlock()
	s := &b.sessions.counters
	c.ConnectionsOpened, c.ConnectionsClosed, c.ChannelsOpened, c.ChannelsClosed = s.opened, s.closed, s.channelsOpened, s.channelsClosed
	c.Publishers, c.BytesIn, c.BytesOut = s.publishers.Load(), s.bytesIn.Load(), s.bytesOut.Load()
	return c
}
