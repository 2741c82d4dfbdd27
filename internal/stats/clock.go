package stats

import "time"

// A second is the node's time, and a slot is the same in tenths: how often a busy
// node is looked at.
type (
	second int64
	slot   int64
)

const (
	slotsPerSecond = 10
	slotLength     = time.Second / slotsPerSecond

	minute second = 60
	hour          = 60 * minute
	day           = 24 * hour
	week          = 7 * day
)

// Retention is how far back history goes.
const Retention = time.Duration(week) * time.Second

func slotAt(nanoseconds int64) slot     { return slot(nanoseconds / int64(slotLength)) }
func secondAt(nanoseconds int64) second { return second(nanoseconds / int64(time.Second)) }
func seconds(d time.Duration) second    { return second(d / time.Second) }

func (s slot) second() second { return second(s / slotsPerSecond) }
func (s second) slot() slot   { return slot(s * slotsPerSecond) }

// wall is when a slot begins, by the machine's clock, as are all times that the tracker gives out.
func (t *Tracker) wall(s slot) time.Time { return t.broker.Wall(int64(s) * int64(slotLength)) }

// until is the seconds from s to a time in nanoseconds.
func (s second) until(now int64) float64 {
	return time.Duration(now - int64(s)*int64(time.Second)).Seconds()
}
