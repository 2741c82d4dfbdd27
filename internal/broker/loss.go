package broker

import (
	"fmt"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

const lossLogInterval = 10 * time.Second

// losses counts the messages that their owner meant to keep, by an alternate or
// a dead-letter exchange, and that had nowhere to go.
type losses struct {
	mu     sync.Mutex
	total  uint64
	logged map[lossKind]struct{} // within the present interval
	since  time.Time
}

type lossKind struct {
	source fmt.Stringer
	cause  string
}

// lose counts a message, and logs the first of its kind in each interval.
func (b *Broker) lose(source fmt.Stringer, cause string, address wire.Address) {
	l, kind := &b.losses, lossKind{source, cause}
	l.mu.Lock()
	l.total++
	if time.Since(l.since) > lossLogInterval {
		l.logged, l.since = map[lossKind]struct{}{}, time.Now()
	}
	_, known := l.logged[kind]
	l.logged[kind] = struct{}{}
	total := l.total
	l.mu.Unlock()
	if !known {
		b.log.Warn("a message was dropped: "+cause, "source", source.String(),
			"exchange", string(address.Exchange()), "routing_key", string(address.Key()), "dropped_since_start", total)
	}
}

// Lost is the number of messages whose alternate or dead-letter route led nowhere.
func (b *Broker) Lost() uint64 {
	b.losses.mu.Lock()
	defer b.losses.mu.Unlock()
	return b.losses.total
}
