package stats

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
)

// Never is when something happens that will not at the present rate.
const Never time.Duration = math.MaxInt64

// Usage is one metric over a window. For a count, the numbers are per second.
type Usage struct {
	// Now is a level's present value, or a count's present rate.
	Now, Average float64
	// Peak is a level's highest value, or the most that a count grew within one
	// second. PeakAt is when that was first reached, and is zero if Peak is.
	Peak   int64
	PeakAt time.Time
}

// Capacity is what a queue, a vhost or the node has used over a window.
//
// The window is cut to the history that there is. Where it begins inside a
// stretch that has been merged, it takes in all of that stretch, so that an
// average and a peak always speak of the same time.
type Capacity struct {
	// Of is indexed by the metrics from In to Disk.
	Of [peakedCount]Usage
	// DrainsIn is how long the backlog will last at the present rate: 0 if there
	// is none, and Never if it is not shrinking.
	DrainsIn time.Duration
}

// NodeCapacity is the node's Capacity, and the state of its disk.
type NodeCapacity struct {
	Capacity
	DiskFree, DiskTotal, DiskFreeLimit int64
	// DiskFullIn is how long it will be until publishers are blocked for lack of
	// disk, if messages pile up as they have in the last minute, or Never.
	DiskFullIn time.Duration
}

// Since returns when a window that ends now begins, or history does if that is later.
func (t *Tracker) Since(window time.Duration) time.Time {
	t.lock()
	defer t.mu.Unlock()
	return t.wall(t.from(window).slot())
}

func (t *Tracker) from(window time.Duration) second {
	return max(secondAt(t.now)-min(seconds(window), week), t.since)
}

// NodeCapacity returns what the node has used.
func (t *Tracker) NodeCapacity(window time.Duration) NodeCapacity {
	t.lock()
	defer t.mu.Unlock()
	n := &t.node
	c := NodeCapacity{Capacity: t.capacity(n, window), DiskFree: n.DiskFree, DiskTotal: n.DiskTotal, DiskFreeLimit: n.DiskFreeLimit}
	// Free space would be the obvious thing to follow, but it rises and falls by
	// whole files, and with whatever else is on the disk.
	from := min(t.from(time.Minute), secondAt(t.now)-rateWindow)
	if c.DiskFullIn = timeToCover(n.DiskFree-n.DiskFreeLimit, n.rates(from, t.now)[Disk]); n.DiskTotal == 0 {
		c.DiskFullIn = Never // the system does not say how much there is
	}
	return c
}

// VHostCapacity returns what the queues of a vhost have used together.
func (t *Tracker) VHostCapacity(window time.Duration, v *topology.VHost) Capacity {
	t.lock()
	defer t.mu.Unlock()
	if r := t.vhosts[v]; r != nil {
		return t.capacity(r, window)
	}
	return Capacity{}
}

// QueueCapacity returns what a queue has used.
func (t *Tracker) QueueCapacity(window time.Duration, q *topology.Queue) Capacity {
	r, _ := t.lockQueue(q)
	defer t.mu.Unlock()
	return t.capacity(r, window)
}

// Capacities returns one figure of each of the queues, for Rank.
func (t *Tracker) Capacities(window time.Duration, queues []*topology.Queue, figure func(*Capacity) float64) []float64 {
	var c Capacity
	none := figure(&c)
	return t.keys(queues, func(r *queueRecord) float64 {
		if r == &blank {
			return none
		}
		c = t.capacity(r, window)
		return figure(&c)
	})
}

func (t *Tracker) capacity(s subject, window time.Duration) (c Capacity) {
	present, rates := s.values(), t.rates(s.line())
	whole := s.line().whole(present, t.from(window), secondAt(t.now)+1)
	for m := range peakedCount {
		u := &c.Of[m]
		if m < flowCount {
			u.Now, u.Average = rates[m], float64(whole.change[m])/max(whole.start.until(t.now), 1)
		} else {
			u.Now, u.Average = float64(present[m]), whole.areas[m-flowCount]/float64((whole.end-whole.start).slot())
		}
		if p := whole.peaks[m]; p.value > 0 {
			u.Peak, u.PeakAt = p.value, t.wall(p.at)
		}
	}
	c.DrainsIn = timeToCover(present[Depth], -rates[Depth])
	return c
}

// whole returns the timeline from one second up to another as one period.
func (l *timeline) whole(values Values, from, end second) period {
	whole := period{start: end, end: end}
	l.periods(from, func(p *period) {
		whole.prepend(p, &values)
		values.subtract(&p.change)
	})
	if whole.start > from {
		still := period{start: from, end: from}
		for m := flowCount; m < peakedCount; m++ {
			still.peaks[m] = peak{values[m], from.slot()}
		}
		whole.prepend(&still, &values)
	}
	return whole
}

// timeToCover is how long an amount lasts at a rate. Ten years is as good as for ever.
func timeToCover(amount int64, perSecond float64) time.Duration {
	const longest = float64(10 * 365 * day)
	switch left := float64(amount) / perSecond; {
	case amount <= 0:
		return 0
	case perSecond <= 0 || left > longest:
		return Never
	default:
		return time.Duration(left * float64(time.Second))
	}
}
