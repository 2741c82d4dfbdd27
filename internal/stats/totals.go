package stats

import (
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// Sum is the counts of some queues together. Its Counters include those of
// queues that have been deleted. LastUsed and Deleted mean nothing.
type Sum struct {
	Queues int
	queue.Stats
}

// Totals is the sum of the listed queues, and apart from it those of the annexes.
type Totals struct {
	Sum
	Retrying, Delaying, Lost, Replying Sum
}

func (t *Totals) of(role topology.Role) *Sum {
	switch role {
	case topology.Retrying:
		return &t.Retrying
	case topology.Delaying:
		return &t.Delaying
	case topology.Lost:
		return &t.Lost
	case topology.Replying:
		return &t.Replying
	default:
		return &t.Sum
	}
}

func (t *Totals) annexes() [4]*Sum { return [...]*Sum{&t.Retrying, &t.Delaying, &t.Lost, &t.Replying} }

func (t *Totals) empty() bool {
	return t.Queues+t.Retrying.Queues+t.Delaying.Queues+t.Lost.Queues+t.Replying.Queues == 0
}

// Add adds other to t.
func (t *Totals) Add(other *Totals) {
	t.add(&other.Sum)
	for i, s := range t.annexes() {
		s.add(other.annexes()[i])
	}
}

func (s *Sum) add(other *Sum) {
	s.Queues += other.Queues
	s.move(&nothing, &other.Stats)
}

// nothing is the counts of a queue that has only been declared.
var nothing queue.Stats

// move accounts for one queue's change.
func (s *Sum) move(from, to *queue.Stats) {
	s.Ready += to.Ready - from.Ready
	s.Unacked += to.Unacked - from.Unacked
	s.Consumers += to.Consumers - from.Consumers
	s.Bytes += to.Bytes - from.Bytes
	s.ReadyBytes += to.ReadyBytes - from.ReadyBytes
	s.Resident += to.Resident - from.Resident
	s.Disk += to.Disk - from.Disk
	s.Published += to.Published - from.Published
	s.Refused += to.Refused - from.Refused
	s.DeliveredAck += to.DeliveredAck - from.DeliveredAck
	s.DeliveredNoAck += to.DeliveredNoAck - from.DeliveredNoAck
	s.GotAck += to.GotAck - from.GotAck
	s.GotNoAck += to.GotNoAck - from.GotNoAck
	s.GotEmpty += to.GotEmpty - from.GotEmpty
	s.Redelivered += to.Redelivered - from.Redelivered
	s.Acked += to.Acked - from.Acked
	s.Requeued += to.Requeued - from.Requeued
	s.Died += to.Died - from.Died
	s.Duplicates += to.Duplicates - from.Duplicates
	s.ForgottenEarly += to.ForgottenEarly - from.ForgottenEarly
	s.Unsafe += to.Unsafe - from.Unsafe
	s.BytesIn += to.BytesIn - from.BytesIn
	s.BytesOut += to.BytesOut - from.BytesOut
}
