package journal

import (
	"sync"
	"time"
)

// SyncBounds are the upper bounds of SyncTimes.Counts, whose last bucket has none.
var SyncBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second,
}

// SyncTimes is how long groups have taken to write and sync, since Open.
type SyncTimes struct {
	Counts [len(SyncBounds) + 1]uint64
	Sum    time.Duration
}

type latency struct {
	mu sync.Mutex
	SyncTimes
}

func (l *latency) add(took time.Duration) {
	bucket := 0
	for bucket < len(SyncBounds) && took > SyncBounds[bucket] {
		bucket++
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Counts[bucket]++
	l.Sum += took
}

// SyncTimes returns how long the disk has been taking.
func (j *Journal) SyncTimes() SyncTimes {
	j.latency.mu.Lock()
	defer j.latency.mu.Unlock()
	return j.latency.SyncTimes
}
