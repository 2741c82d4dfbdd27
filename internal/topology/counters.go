package topology

import (
	"slices"
	"sync"
)

// recentKeys is how many unroutable keys an exchange remembers.
const recentKeys = 10

// ExchangeStats count the messages that clients have published to an exchange
// since the node started.
type ExchangeStats struct {
	// In is all of them, and Out the copies that went to queues.
	In, Out uint64
	// Dropped and Returned reached no queue, and no alternate was asked for.
	Dropped, Returned uint64
	// Unroutable is the latest distinct keys of those, newest first.
	Unroutable []UnroutableKey
}

// UnroutableKey is a routing key that matched nothing.
type UnroutableKey struct {
	Key   string
	Count uint64
	// At is when it was last seen, and DroppedAt when last dropped or 0, in Unix nanoseconds.
	At, DroppedAt int64
}

type exchangeCounters struct {
	mu sync.Mutex
	ExchangeStats
}

// Stats returns the exchange's counts.
func (x *Exchange) Stats() ExchangeStats {
	c := &x.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.ExchangeStats
	stats.Unroutable = slices.Clone(stats.Unroutable)
	return stats
}

// Count adds to the messages that came in and the copies that went out.
func (x *Exchange) Count(in, out uint64) {
	c := &x.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	c.In, c.Out = c.In+in, c.Out+out
}

// CountUnroutable counts a message that reached no queue.
func (x *Exchange) CountUnroutable(key []byte, returned bool, now int64) {
	c := &x.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	if returned {
		c.Returned++
	} else {
		c.Dropped++
	}
	i := slices.IndexFunc(c.Unroutable, func(k UnroutableKey) bool { return k.Key == string(key) })
	if i < 0 {
		i = min(len(c.Unroutable), recentKeys-1)
		c.Unroutable = append(c.Unroutable[:i], UnroutableKey{Key: string(key)})
	}
	latest := UnroutableKey{c.Unroutable[i].Key, c.Unroutable[i].Count + 1, now, now}
	if returned {
		latest.DroppedAt = c.Unroutable[i].DroppedAt
	}
	copy(c.Unroutable[1:], c.Unroutable[:i])
	c.Unroutable[0] = latest
}
