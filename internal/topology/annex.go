package topology

import (
	"fmt"
	"iter"

	"github.com/leveret-mq/leveret/internal/queue"
)

// Role is what a queue is for. The values are stored.
type Role string

// A queue in any role but Listed is an annex: the broker's own, made on first
// use, in no listing, and out of the reach of clients' names.
const (
	Listed Role = ""
	// Retrying holds a queue's messages while they wait for their next delivery.
	Retrying Role = "retry"
	// Delaying holds a delayed exchange's messages until they are due.
	Delaying Role = "delay"
	// Lost is one shelf of the lost-and-found: one source's messages, for one cause.
	// It outlives its source.
	Lost Role = "lost"
	// Replying takes the replies for one direct reply-to consumer.
	Replying Role = "reply"
)

// Annex identifies a queue of the broker's own.
type Annex struct {
	Role Role
	// Source is the name of the queue, or of the exchange, that it serves.
	Source     string
	OfExchange bool
	Cause      string // for Lost
}

// SourceKind is "queue" or "exchange".
func (a Annex) SourceKind() string {
	if a.OfExchange {
		return "exchange"
	}
	return "queue"
}

func (a Annex) describe(v *VHost) string {
	return fmt.Sprintf("the %s store of %s", a.Role, v.Describe(a.SourceKind(), a.Source))
}

func (a Annex) command(op op, v *VHost, id queue.ID, durable bool) command {
	return command{
		op: op, id: id, vhost: v.Name, name: a.Source, kind: string(a.Role), key: a.Cause,
		flags: flagDurable.when(durable) | flagToExchange.when(a.OfExchange),
	}
}

func (c *command) annex() Annex { return Annex{Role(c.kind), c.name, c.has(flagToExchange), c.key} }

// Annex returns the annex, or nil if it has not been needed.
func (v *VHost) Annex(a Annex) *Queue {
	found, _ := v.annexes.Load(a)
	q, _ := found.(*Queue)
	return q
}

// Annexes yields the vhost's annexes, in no order.
func (v *VHost) Annexes() iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		v.annexes.Range(func(_, q any) bool { return yield(q.(*Queue)) })
	}
}

// Retries identifies where q's messages wait for a retry.
func (q *Queue) Retries() Annex { return Annex{Role: Retrying, Source: q.Name} }

// Delays identifies where x's messages wait until they are due.
func (x *Exchange) Delays() Annex { return Annex{Role: Delaying, Source: x.Name, OfExchange: true} }

// NeedAnnex returns the annex, and makes it if need be. It returns nil if what
// the annex would belong to has been deleted.
func (t *Topology) NeedAnnex(v *VHost, a Annex) *Queue {
	if q := v.Annex(a); q != nil {
		return q
	}
	if t.lock(v) != nil {
		return nil
	}
	defer t.mu.Unlock()
	durable := true
	switch a.Role {
	case Retrying:
		source := v.Queue(a.Source)
		if source == nil {
			return nil
		}
		durable = source.Persists()
	case Delaying:
		if v.Exchange(a.Source) == nil {
			return nil
		}
	default:
	}
	if v.Annex(a) == nil {
		t.commit(nil, a.command(opAddAnnex, v, t.nextID, durable), durable)
	}
	return v.Annex(a)
}

// DropAnnex removes an annex, if it is empty.
func (t *Topology) DropAnnex(w *queue.Work, q *Queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v := q.VHost; v.Annex(q.Annex) == q && q.Stats().Disk == 0 {
		t.commit(w, q.Annex.command(opRemoveAnnex, v, 0, false), q.Persists())
	}
}

// ReplyQueue returns a transient queue that nothing leads to. Its holder
// deletes it with Delete.
func (t *Topology) ReplyQueue(v *VHost, name string) *Queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.newQueue(v, QueueSpec{Name: name, Type: Classic}, Annex{Role: Replying, Source: name}, t.nextID, &defaultSettings)
}

func (t *Topology) applyAddAnnex(v *VHost, c *command) {
	a, s := c.annex(), defaultSettings
	s.DeadLetters = true // the broker acts on whatever comes due
	if a.Role == Lost {
		s.MessageTTL = t.LostTime
	}
	v.annexes.Store(a, t.newQueue(v, QueueSpec{Name: a.Source, Durable: c.has(flagDurable), Type: Classic}, a, c.id, &s))
}

func (v *VHost) removeAnnex(w *queue.Work, a Annex) {
	if q := v.Annex(a); q != nil {
		v.annexes.Delete(a)
		_, _ = q.Delete(w, 0) // it fails only on a condition
	}
}
