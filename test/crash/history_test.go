// Package crash_test checks that a crash breaks no promise. A client does random
// things (workload_test.go) and writes down what it sent and what it was told
// (history_test.go). For any moment of that history, the oracle works out what a
// broker that crashed then must, may and must not hold (oracle_test.go), and
// compares that with what a restarted one does hold (inspect_test.go).
//
// To add a feature, give it a queue in queues_test.go, or an action whose events
// say what it does to a message's places.
package crash_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
)

// moment is a reading of a clock that ticks with each event.
type moment = int64

const never moment = math.MaxInt64

// event is something that a client did or saw.
type event struct {
	what string
	// sent is before the broker can have heard of it, and told is after the client
	// learnt that it is durable.
	sent, told moment
	// atomic says that a crash keeps all of its effect or none.
	atomic bool
	// effect applies it to the oracle, as sure to have happened or as possible.
	effect func(o *oracle, sure bool)
}

// cut is when a crash happened: no earlier than told, and no later than sent.
type cut struct{ told, sent moment }

// history is one client's events, in the order in which they were sent.
type history struct {
	clock  *atomic.Int64
	events []*event
}

// begin notes an event that is about to be sent.
func (h *history) begin(what string, effect func(o *oracle, sure bool)) *event {
	e := &event{what: what, sent: h.clock.Add(1), told: never, effect: effect}
	h.events = append(h.events, e)
	return e
}

// confirm notes that the events are durable.
func (h *history) confirm(events ...*event) {
	for _, e := range events {
		e.told = h.clock.Add(1)
	}
}

// witness notes something that the client has seen, which is therefore so.
func (h *history) witness(what string, effect func(o *oracle)) {
	e := h.begin(what, func(o *oracle, sure bool) {
		if sure {
			effect(o)
		}
	})
	e.told = e.sent
}

// endAt makes c the crash that really happened: what came later never did, and
// what was in doubt stays so. The history may then go on.
func (h *history) endAt(c cut) {
	h.events = slices.DeleteFunc(h.events, func(e *event) bool { return e.sent > c.sent })
	for _, e := range h.events {
		if e.told > c.told {
			e.told = never
		}
	}
	h.witness("restart", (*oracle).restart)
}

// expect returns the oracle for a crash at c. If settled is not nil, that event
// is taken to have happened or not to have, rather than to be in doubt.
func (h *history) expect(c cut, settled *event, happened bool) *oracle {
	o := newOracle()
	for _, e := range h.events {
		if e.sent <= c.sent && (e != settled || happened) {
			e.effect(o, e.told <= c.told || e == settled)
		}
	}
	o.restart()
	return o
}

// check returns an error unless a crash at c could have left what was found.
func (h *history) check(c cut, found *findings) error {
	if err := h.expect(c, nil, false).check(found); err != nil {
		return fmt.Errorf("%w\n%s", err, h.around(c))
	}
	for _, e := range h.events {
		if !e.atomic || e.sent > c.sent || e.told <= c.told {
			continue
		}
		if with := h.expect(c, e, true).check(found); with != nil {
			if without := h.expect(c, e, false).check(found); without != nil {
				return fmt.Errorf("%q happened in part.\nIf it did: %w\nIf not: %w\n%s", e.what, with, without, h.around(c))
			}
		}
	}
	return nil
}

// around lists the last events before c.
func (h *history) around(c cut) string {
	var lines []string
	for _, e := range h.events {
		if e.sent <= c.sent {
			lines = append(lines, fmt.Sprintf("  %s (durable: %v)", e.what, e.told <= c.told))
		}
	}
	return "The last events were:\n" + strings.Join(lines[max(len(lines)-25, 0):], "\n")
}
