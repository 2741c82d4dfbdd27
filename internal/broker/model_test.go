package broker_test

import (
	"cmp"
	"slices"
)

// This file is the model: a queue that is slow, and plainly right.

// rules are a queue's arguments. A negative limit is none.
type rules struct {
	maxLength, maxBytes, deliveryLimit int
	overflow                           string
	maxPriority                        uint8
	quorum                             bool
}

var noRules = rules{maxLength: -1, maxBytes: -1, deliveryLimit: -1, overflow: "drop-head"}

type modelMessage struct {
	number, size int
	priority     uint8
	persistent   bool
	death        string // why it was dead-lettered

	arrival            int
	unacked, delivered bool
	// doubtful says that a power cut allows it to be marked redelivered without
	// having been delivered.
	doubtful bool
	returns  int
}

type modelQueue struct {
	rules
	name     string
	dead     *modelQueue     // or nil
	messages []*modelMessage // in the order of delivery, unacked ones among them
	arrivals int
	crashed  bool // the latest start followed a power cut
}

func (q *modelQueue) level(m *modelMessage) uint8 {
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
	return q.overflow != "drop-head" && len(messages) > 0 && q.tooMuch(append(q.ready(), messages...))
}

func (q *modelQueue) add(m *modelMessage) {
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
	case expires:
		q.kill(m, "expired")
	default:
		q.add(m)
		q.trim()
	}
	return true
}

func (q *modelQueue) trim() {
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
	m.unacked = false
	if q.quorum || q.deliveryLimit >= 0 {
		m.returns++
	}
	if q.deliveryLimit >= 0 && m.returns > q.deliveryLimit {
		q.kill(m, "delivery_limit")
	}
}

func (q *modelQueue) purge() int {
	before := len(q.messages)
	q.messages = slices.DeleteFunc(q.messages, func(m *modelMessage) bool { return !m.unacked })
	return before - len(q.messages)
}

// restart leaves trimming to its caller, who must restart every queue first.
func (q *modelQueue) restart(powerCut bool) {
	q.crashed = powerCut
	q.messages = slices.DeleteFunc(q.messages, func(m *modelMessage) bool { return !m.persistent && !q.quorum })
	for _, m := range q.messages {
		m.unacked, m.doubtful = false, m.doubtful || powerCut
	}
}
