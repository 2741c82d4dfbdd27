package broker_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// This file is the model: a queue that is slow, and plainly right. Its times are
// in hours, beside which the real time that a test takes is nothing.

// rules are a queue's arguments. A negative limit is none.
type rules struct {
	maxLength, maxBytes, deliveryLimit int
	overflow                           string
	maxPriority                        uint8
	quorum                             bool
	// These are none if 0.
	ttl, dedupWindow, retryMin int
}

var noRules = rules{maxLength: -1, maxBytes: -1, deliveryLimit: -1, overflow: "drop-head"}

type modelMessage struct {
	number, size int
	priority     uint8
	persistent   bool
	id           string
	ttl          int    // its own, if not 0
	death        string // why it was dead-lettered

	deadline           int  // or 0
	due                int  // while it waits for a delay or a retry
	ahead              bool // it is back from a retry
	arrival            int
	unacked, delivered bool
	// doubtful says that a power cut allows it to be marked redelivered without
	// having been delivered.
	doubtful bool
	survivor bool // it has been through a power cut
	returns  int
	// turn is its place among those that a quorum queue has had back, or 0.
	turn int
}

type modelQueue struct {
	rules
	name     string
	dead     *modelQueue     // or nil
	messages []*modelMessage // by level and then by arrival, unacked ones among them
	arrivals int
	turns    int
	crashed  bool // the latest start followed a power cut, or found a survivor of one
	now      int
	// These wait outside it, in the order of their coming.
	delayed, retrying []*modelMessage
	seen              map[string]sighting
}

// sighting is the latest message that a queue took with some id.
type sighting struct {
	at     int
	stored bool
}

func (q *modelQueue) stores(m *modelMessage) bool { return m.persistent || q.quorum }

func (q *modelQueue) level(m *modelMessage) uint8 {
	if m.ahead && q.maxPriority == 0 {
		return 2
	}
	if q.quorum && q.maxPriority == 0 && m.priority >= 5 {
		return 1
	}
	return min(m.priority, q.maxPriority)
}

func (q *modelQueue) ready() (ready []*modelMessage) {
	for _, m := range q.messages {
		if !m.unacked {
			ready = append(ready, m)
		}
	}
	slices.SortStableFunc(ready, func(x, y *modelMessage) int {
		return cmp.Or(cmp.Compare(q.level(y), q.level(x)), cmp.Compare(cmp.Or(x.turn, math.MaxInt), cmp.Or(y.turn, math.MaxInt)))
	})
	return ready
}

func weigh(messages []*modelMessage) (bytes int) {
	for _, m := range messages {
		bytes += m.size
	}
	return bytes
}

func (q *modelQueue) tooMuch(ready []*modelMessage) bool {
	return q.maxLength >= 0 && len(ready) > q.maxLength || q.maxBytes >= 0 && weigh(ready) > q.maxBytes
}

func (q *modelQueue) limited() bool { return q.maxLength >= 0 || q.maxBytes >= 0 }

// refuses reports whether the queue would turn any of the messages away.
func (q *modelQueue) refuses(messages ...*modelMessage) bool {
	messages = slices.DeleteFunc(slices.Clone(messages), q.duplicate)
	return q.overflow != "drop-head" && len(messages) > 0 && q.tooMuch(append(q.ready(), messages...))
}

func (q *modelQueue) duplicate(m *modelMessage) bool {
	s, ok := q.seen[m.id]
	return ok && q.now < s.at+q.dedupWindow && (s.stored || !q.stores(m))
}

// accept reports whether a published message is new, and remembers its id.
func (q *modelQueue) accept(m *modelMessage) bool {
	if q.duplicate(m) {
		return false
	}
	if m.id != "" {
		q.seen[m.id] = sighting{q.now, q.stores(m)}
	}
	return true
}

func (q *modelQueue) add(m *modelMessage) {
	if ttl := min(cmp.Or(m.ttl, q.ttl), cmp.Or(q.ttl, m.ttl)); ttl > 0 {
		m.deadline = q.now + ttl
	}
	q.arrivals++
	m.arrival = q.arrivals
	at, _ := slices.BinarySearchFunc(q.messages, m, func(x, y *modelMessage) int {
		return cmp.Or(cmp.Compare(q.level(y), q.level(x)), cmp.Compare(x.arrival, y.arrival))
	})
	q.messages = slices.Insert(q.messages, at, m)
}

// publish reports whether the queue took the message. One that expires does so
// before anything else happens.
func (q *modelQueue) publish(m *modelMessage, expires bool) bool {
	switch {
	case q.refuses(m):
		if q.overflow == "reject-publish-dlx" {
			q.kill(m, "maxlen")
		}
		return false
	case !q.accept(m):
	case expires:
		q.kill(m, "expired")
	default:
		q.add(m)
		q.trim()
	}
	return true
}

// expire kills the ready messages whose time has come, earliest first.
func (q *modelQueue) expire() {
	due := slices.DeleteFunc(q.ready(), func(m *modelMessage) bool { return m.deadline == 0 || m.deadline > q.now })
	slices.SortFunc(due, func(x, y *modelMessage) int {
		return cmp.Or(cmp.Compare(x.deadline, y.deadline), cmp.Compare(x.arrival, y.arrival))
	})
	for _, m := range due {
		q.kill(m, "expired")
	}
}

// pass lets time pass, and returns how many messages have finished waiting.
func (q *modelQueue) pass(hours int) (released int) {
	q.now += hours
	q.expire()
	for _, waiting := range []*[]*modelMessage{&q.delayed, &q.retrying} {
		slices.SortStableFunc(*waiting, func(x, y *modelMessage) int { return cmp.Compare(x.due, y.due) })
		for ; len(*waiting) > 0 && (*waiting)[0].due <= q.now; *waiting = (*waiting)[1:] {
			q.add((*waiting)[0])
			released++
		}
	}
	// A power cut may have undone an earlier move of one of them.
	for _, m := range q.messages {
		m.doubtful = m.doubtful || q.crashed && released > 0
	}
	q.trim()
	return released
}

// trim drops what has expired, and then what is over the limits.
func (q *modelQueue) trim() {
	q.expire()
	for q.limited() && q.overflow == "drop-head" && q.tooMuch(q.ready()) {
		q.kill(q.ready()[0], "maxlen")
	}
}

func (q *modelQueue) remove(m *modelMessage) {
	q.messages = slices.DeleteFunc(q.messages, func(other *modelMessage) bool { return other == m })
}

func (q *modelQueue) kill(m *modelMessage, reason string) {
	q.remove(m)
	if q.dead != nil {
		// A power cut may have undone an earlier move of this letter, or of one near it.
		q.dead.add(&modelMessage{
			number: m.number, size: m.size, priority: m.priority, persistent: m.persistent, death: reason, doubtful: q.crashed,
		})
	}
}

// requeue leaves trimming to its caller, who may have more to requeue at once.
func (q *modelQueue) requeue(m *modelMessage) {
	if m.unacked, m.turn = false, 0; q.quorum && q.retryMin == 0 {
		q.turns++
		m.turn = q.turns
	}
	if q.quorum || q.deliveryLimit >= 0 || q.retryMin > 0 {
		m.returns++
	}
	if q.deliveryLimit >= 0 && m.returns > q.deliveryLimit {
		q.kill(m, "delivery_limit")
	} else if q.retryMin > 0 {
		q.remove(m)
		m.due, m.ahead, q.retrying = q.now+q.retryMin*m.returns, true, append(q.retrying, m)
	}
}

func (q *modelQueue) purge() int {
	before := len(q.messages) + len(q.retrying)
	q.retrying = nil
	q.messages = slices.DeleteFunc(q.messages, func(m *modelMessage) bool { return !m.unacked })
	return before - len(q.messages)
}

// restart leaves trimming to its caller, who must restart every queue first.
func (q *modelQueue) restart(powerCut bool) {
	q.crashed = powerCut
	lost := func(m *modelMessage) bool { return !q.stores(m) }
	q.messages, q.retrying = slices.DeleteFunc(q.messages, lost), slices.DeleteFunc(q.retrying, lost)
	for _, m := range slices.Concat(q.messages, q.retrying) {
		m.survivor = m.survivor || powerCut
		q.crashed = q.crashed || m.survivor
	}
	maps.DeleteFunc(q.seen, func(_ string, s sighting) bool { return !s.stored })
	for _, m := range q.messages {
		m.unacked, m.turn, m.doubtful = false, 0, m.doubtful || powerCut
	}
}
