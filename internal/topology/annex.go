package topology

import (
	"crypto/sha256"
	"encoding/binary"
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

func (a Annex) command(op op, v *VHost, id queue.ID, durable bool, place Place) command {
	return command{
		op: op, id: id, vhost: v.Name, name: a.Source, kind: string(a.Role), key: a.Cause, source: place.encode(),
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
// the annex would belong to has been deleted, and fails only in a cluster.
func (t *Topology) NeedAnnex(v *VHost, a Annex) (*Queue, error) {
	if q := v.Annex(a); q != nil {
		return q, nil
	}
	if t.lock(v) != nil {
		return nil, nil
	}
	defer t.mu.Unlock()
	if v.Annex(a) != nil || !v.canHave(a) {
		return v.Annex(a), nil
	}
	var place Place
	var err error
	durable := true
	if a.Role == Retrying {
		durable, place = v.Queue(a.Source).Persists(), v.Queue(a.Source).Place
	} else if place, err = t.place(DefaultReplicas); err != nil {
		return nil, err
	}
	if _, err := t.commit(nil, a.command(opAddAnnex, v, 0, durable, place), durable); err != nil && !conflicted(err) {
		return nil, err
	}
	return v.Annex(a), nil
}

func (v *VHost) canHave(a Annex) bool {
	return a.Role == Lost || a.Role == Retrying && v.Queue(a.Source) != nil || a.Role == Delaying && v.Exchange(a.Source) != nil
}

// DropAnnex removes an annex, if it is empty. In a cluster it does not, since
// another node may be about to use it.
func (t *Topology) DropAnnex(w *queue.Work, q *Queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v := q.VHost; t.cluster == nil && v.Annex(q.Annex) == q && q.Stats().Disk == 0 {
		_, _ = t.commit(w, q.Annex.command(opRemoveAnnex, v, 0, false, Place{}), q.Persists()) // only a cluster fails
	}
}

// ReplyQueue returns a transient queue that no name leads to, or if remote is
// set the stub of another node's. Its holder deletes it with Delete.
func (t *Topology) ReplyQueue(v *VHost, address string, remote queue.Remote) *Queue {
	q := &Queue{QueueSpec: QueueSpec{Name: address, Type: Classic}, VHost: v, Annex: Annex{Role: Replying, Source: address}}
	q.settings.Store(&defaultSettings)
	// Any node can work out the id, and it is far from those that are counted.
	sum := sha256.Sum256([]byte(address + v.Name))
	id := queue.ID(binary.LittleEndian.Uint64(sum[:]) | 1<<63)
	if remote != nil {
		q.Queue = t.store.Stub(id, q, remote, defaultSettings.Config, false, false)
	} else {
		q.Queue = t.store.Create(id, q, false, defaultSettings.Config)
	}
	return q
}

func (t *Topology) applyAddAnnex(v *VHost, c *command) error {
	a, s := c.annex(), defaultSettings
	if v.Annex(a) != nil || !v.canHave(a) {
		return errConflict
	}
	s.DeadLetters = true // the broker acts on whatever comes due
	if a.Role == Lost {
		s.MessageTTL = t.LostTime
	}
	s.StoresAll = a.Role == Retrying && v.Queue(a.Source).Type == Quorum
	spec := QueueSpec{Name: a.Source, Durable: c.has(flagDurable), Type: Classic}
	if a.Role == Retrying && !v.Queue(a.Source).Persists() {
		spec.Durable = false // a snapshot could not have it without its queue
	}
	place := t.placeOf(c, a.Role != Retrying || v.Queue(a.Source).Type == Quorum)
	v.annexes.Store(a, t.newQueue(&Queue{QueueSpec: spec, VHost: v, Annex: a, Place: place}, c.id, &s))
	return nil
}

func (v *VHost) removeAnnex(w *queue.Work, a Annex) {
	if q := v.Annex(a); q != nil {
		v.annexes.Delete(a)
		_, _ = q.Delete(w, 0) // it fails only on a condition
	}
}
