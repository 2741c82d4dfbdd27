package stats

import (
	"fmt"
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
)

// MaxSamples bounds the samples of one answer.
const MaxSamples = 2500

// Range asks for samples: one every Increment, going back Age. The zero value
// asks for none.
type Range struct{ age, increment second }

// NewRange returns a range, or says what is wrong with it. Both are in seconds.
func NewRange(age, increment int64) (Range, error) {
	switch {
	case age < 1 || increment < 1:
		return Range{}, fmt.Errorf("the age and the increment of samples must be at least 1 second, not %d and %d", age, increment)
	case second(max(age, increment)) > week:
		return Range{}, fmt.Errorf("history covers %d seconds, not %d", week, max(age, increment))
	case age/increment >= MaxSamples:
		return Range{}, fmt.Errorf("an age of %d at an increment of %d is more than %d samples", age, increment, MaxSamples)
	}
	return Range{second(age), second(increment)}, nil
}

// Sample is the values at one time. Samples come newest first, at multiples of
// their increment, as RabbitMQ's do. Counts are running totals, so a rate is the
// difference between two samples. They run on through a restart, and then do not
// end at the node's present counts, which began again from zero.
type Sample struct {
	At     time.Time
	Values Values
}

// NodeSamples returns the node's past.
func (t *Tracker) NodeSamples(r Range) []Sample {
	t.lock()
	defer t.mu.Unlock()
	return t.samples(r, &t.node)
}

// VHostSamples returns the past of the queues of some vhosts together.
func (t *Tracker) VHostSamples(r Range, vhosts ...*topology.VHost) []Sample {
	t.lock()
	defer t.mu.Unlock()
	var subjects []subject
	for _, v := range vhosts {
		if record := t.vhosts[v]; record != nil {
			subjects = append(subjects, record)
		}
	}
	return t.samples(r, subjects...)
}

// QueueSamples returns a queue's past.
func (t *Tracker) QueueSamples(r Range, q *topology.Queue) []Sample {
	record, _ := t.lockQueue(q)
	defer t.mu.Unlock()
	return t.samples(r, record)
}

func (t *Tracker) samples(r Range, subjects ...subject) []Sample {
	if r.increment == 0 {
		return nil
	}
	newest := secondAt(t.now) / r.increment * r.increment
	samples := make([]Sample, r.age/r.increment+1)
	for i := range samples {
		samples[i].At = time.Unix(int64(newest-second(i)*r.increment), 0)
	}
	for _, s := range subjects {
		s.line().addSamples(samples, s.values())
	}
	for i := range samples {
		samples[i].At = t.broker.Wall(samples[i].At.UnixNano())
	}
	oldest := samples[len(samples)-1].Values
	for m := range metricCount {
		for i := 0; oldest[m] < 0 && !m.IsLevel() && i < len(samples); i++ {
			samples[i].Values[m] -= oldest[m]
		}
	}
	return samples
}

// addSamples adds to each sample the values at its time. Within a period, they
// are taken to have changed evenly.
func (l *timeline) addSamples(samples []Sample, values Values) {
	at := func(s *Sample) second { return second(s.At.Unix()) }
	l.periods(at(&samples[len(samples)-1]), func(p *period) {
		for ; len(samples) > 0 && at(&samples[0]) > p.start; samples = samples[1:] {
			s := &samples[0]
			s.Values.add(&values)
			if at(s) < p.end {
				share := p.shareAfter(at(s))
				for m, n := range &p.change {
					s.Values[m] -= int64(math.Round(float64(n) * share))
				}
			}
		}
		values.subtract(&p.change)
	})
	for i := range samples {
		samples[i].Values.add(&values)
	}
}
