package stats

import (
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/store/codec"
)

// A timeline is the history of one queue, one vhost or the node. It holds only
// changes, so a quiet spell takes no room, and it is read backwards from the
// present values, which its owner keeps.
type timeline struct {
	log  []byte // periods, oldest first
	end  second // of the last of them
	live *live  // nil unless something changed a moment ago
}

// live is the second that is being recorded, and the flows that lead up to it.
type live struct {
	period
	// recent is the flows of the slots up to last, oldest first.
	recent [slotsPerSecond + 1][flowCount]int64
	last   slot
}

var lives = sync.Pool{New: func() any { return new(live) }}

// busiest returns the flow in the second that ends with the last slot.
//
// A second seldom begins on a slot's edge: it covers nine slots, and parts of
// the two around them. Counting both whole would put a steady flow a tenth too
// high, and counting only one would cut a burst that lasts nearly a second. So
// the two together count for the larger of them, or for as much as an inner
// slot if that is more.
func (l *live) busiest(m Metric) int64 {
	first, last := l.recent[0][m], l.recent[slotsPerSecond][m]
	inner, least := int64(0), first+last
	for i := 1; i < slotsPerSecond; i++ {
		inner += l.recent[i][m]
		least = min(least, l.recent[i][m])
	}
	return inner + max(first, last, least)
}

// periods yields the periods that end after since, newest first. Each is valid
// until the next.
func (l *timeline) periods(since second, yield func(*period)) {
	if l.live != nil && l.live.end > since {
		yield(&l.live.period)
	}
	var p period
	for log, end := l.log, l.end; len(log) > 0 && end > since; {
		var err error
		if log, end, err = p.readLast(log, end); err != nil {
			panic("stats: a timeline is malformed") // one from a file was checked as it was read
		}
		yield(&p)
	}
}

// grains says how finely the past is kept: in periods of a length, until they
// reach an age. Each length divides the next.
var grains = [...]struct{ length, age, ageIfCrowded second }{
	{1, minute + 5, rateWindow},
	{5, 10 * minute, rateWindow},
	{10, 10 * minute, minute},
	{minute, hour, 5 * minute},
	{5 * minute, 8 * hour, 5 * minute},
	{10 * minute, 8 * hour, hour},
	{30 * minute, day, hour},
	{2 * hour, week, hour},
	{4 * hour, week, day},
	{12 * hour, week, day},
	{day, week, week},
}

// bucket returns the start of the stretch whose periods are merged with the one
// at s. It is the longest that has come of age as a whole, so it only grows.
func bucket(s, now second, crowded bool) second {
	start := s
	for i, next := range grains[1:] {
		age := grains[i].age
		if crowded {
			age = grains[i].ageIfCrowded
		}
		wider := s - s%next.length
		if now-(wider+next.length) < age {
			break
		}
		start = wider
	}
	return start
}

const (
	// Timelines keep their detail up to this size of all logs together, and this
	// many that are live.
	roomyBytes, roomyLives = 8 << 20, 2000
	// crowdedLength is how long a live period may grow past that. It is one of the grains.
	crowdedLength second = 5
)

func (r *recorder) crowded(l *timeline) bool {
	return (r.bytes > roomyBytes || len(r.warm) > roomyLives) && l != r.node
}

// A recorder writes the timelines of one node.
type recorder struct {
	// from and to are the slots, inclusive, in which the changes now being
	// recorded were made. They differ if the tracker has been held up, or has slowed down.
	from, to slot
	cooled   slot
	started  bool
	// node never loses detail for lack of room.
	node *timeline
	// warm is the timelines that are live, with their present values.
	warm  []subject
	bytes int // that the logs take

	encoded codec.Writer
	merged  []period
}

// A subject is what has a timeline.
type subject interface {
	line() *timeline
	values() Values
}

func (l *timeline) line() *timeline { return l }

// record notes that the values of s are about to become the given ones.
func (r *recorder) record(s subject, next *Values) {
	l, values := s.line(), s.values()
	if values == *next || !r.started {
		return
	}
	r.wake(s)
	// A stall of more than a minute, such as a laptop's sleep, had no traffic to speak of.
	for from := max(r.from, r.to-minute.slot()); from <= r.to; {
		to, share := min((from.second()+1).slot()-1, r.to), *next
		if share.subtract(&values); to < r.to {
			for m := range share {
				share[m] = share[m] / int64(r.to-from+1) * int64(to-from+1)
			}
		}
		r.add(l, from, to, &values, &share)
		from = to + 1
	}
}

func (r *recorder) wake(s subject) {
	if l := s.line(); l.live == nil {
		l.live = lives.Get().(*live)
		*l.live = live{}
		r.warm = append(r.warm, s)
	}
}

// add records a change that was made evenly in some slots of one second, and
// applies it to values.
func (r *recorder) add(l *timeline, from, to slot, values, change *Values) {
	v := l.live
	switch now := to.second(); {
	case now < v.end:
	case v.end > 0 && now/crowdedLength == v.start/crowdedLength && r.crowded(l):
		v.extend(now+1, values)
	default:
		r.seal(l, values)
		l.begin(now, values)
	}
	if passed := min(int(to-v.last), len(v.recent)); passed > 0 {
		clear(v.recent[copy(v.recent[:], v.recent[passed:]):])
		v.last = to
	}
	v.change.add(change)
	values.add(change)
	for m := range peakedCount {
		if change[m] == 0 {
			continue
		}
		reached := values[m]
		if m < flowCount {
			v.spread(m, change[m], int(to-from+1))
			reached = v.busiest(m)
		} else {
			v.areas[m-flowCount] += float64(change[m]) * (float64(v.end.slot()-to) + float64(to-from)/2)
		}
		if reached > v.peaks[m].value {
			v.peaks[m] = peak{reached, to}
		}
	}
}

// spread shares out a flow among the last slots.
func (l *live) spread(m Metric, flow int64, slots int) {
	each := flow / int64(slots)
	for i := range slots {
		l.recent[slotsPerSecond-i][m] += each
	}
	l.recent[slotsPerSecond][m] += flow - each*int64(slots)
}

func (l *timeline) begin(now second, values *Values) {
	p := &l.live.period
	if len(l.log) > 0 && l.end > now {
		// The node has stopped and started within this second.
		l.log, l.end, _ = p.readLast(l.log, l.end) // it was checked as it was read
		return
	}
	*p = period{start: now, end: now + 1}
	for m := flowCount; m < peakedCount; m++ {
		p.peaks[m], p.areas[m-flowCount] = peak{values[m], now.slot()}, float64(values[m])*slotsPerSecond
	}
}

// seal moves the live period, if one has begun, to the log.
func (r *recorder) seal(l *timeline, values *Values) {
	p := &l.live.period
	if p.end == 0 {
		return
	}
	if r.encoded = l.appendNext(r.encoded[:0], p); len(r.encoded) <= cap(l.log)-len(l.log) {
		l.log, l.end = append(l.log, r.encoded...), p.end
	} else {
		r.compact(l, *values, true)
	}
	p.end = 0
}

// appendNext appends p to w as it would follow l's log.
func (l *timeline) appendNext(w codec.Writer, p *period) codec.Writer {
	if len(l.log) == 0 {
		return p.appendTo(w, 0)
	}
	return p.appendTo(w, p.start-l.end)
}

// compact rewrites the log, with the live period if there is one, at the grain
// that suits the age of each part. If it is growing it gets an eighth to spare,
// so the work comes to a few periods' worth for each that is added.
func (r *recorder) compact(l *timeline, values Values, growing bool) {
	now, crowded := r.to.second(), r.crowded(l)
	merged, current := r.merged[:0], second(-1)
	l.periods(now-week, func(p *period) {
		if b := bucket(p.start, now, crowded); b == current {
			merged[len(merged)-1].prepend(p, &values)
		} else {
			merged, current = append(merged, *p), b
		}
		values.subtract(&p.change)
	})
	w := r.encoded[:0]
	for i := len(merged) - 1; i >= 0; i-- {
		p := &merged[i]
		if len(w) == 0 {
			l.end = p.start
		}
		w, l.end = p.appendTo(w, p.start-l.end), p.end
	}
	r.merged, r.encoded = merged, w

	room := len(w)
	if growing {
		room += room / 8
	}
	if room > cap(l.log) || room < cap(l.log)*3/4 {
		r.replace(l, slices.Grow([]byte(nil), room))
	}
	l.log = append(l.log[:0], w...)
}

func (r *recorder) replace(l *timeline, log []byte) {
	r.bytes += cap(log) - cap(l.log)
	l.log = log
}

// cool seals the timelines whose last change is too old to be part of a peak.
func (r *recorder) cool() {
	if len(r.warm) > roomyLives && r.to-r.cooled < crowdedLength.slot() {
		return
	}
	r.cooled = r.to
	r.warm = slices.DeleteFunc(r.warm, func(s subject) bool {
		l := s.line()
		if l.live != nil && r.to-l.live.last > 2*slotsPerSecond {
			values := s.values()
			r.seal(l, &values)
			l.release()
		}
		return l.live == nil
	})
}

func (l *timeline) release() {
	if l.live != nil {
		lives.Put(l.live)
		l.live = nil
	}
}

// forget ends a timeline for good.
func (r *recorder) forget(l *timeline) {
	l.release()
	r.replace(l, nil)
}
