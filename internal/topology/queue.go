package topology

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// The queue types.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

// QueueSpec is a queue as it was declared.
type QueueSpec struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Arguments                      wire.Table
	// Type is filled in by DeclareQueue, from the arguments.
	Type string
}

// Queue is a declared queue, and through the embedded one its messages.
type Queue struct {
	QueueSpec
	*queue.Queue
	VHost    *VHost
	owner    *Owner
	settings atomic.Pointer[Settings]
	incoming bindingSet // guarded by the topology's lock
}

// Owner stands for a connection, to which exclusive queues belong. The zero
// value owns none, and a nil one is a caller that cannot own any.
type Owner struct {
	queues map[*Queue]struct{} // guarded by the topology's lock
}

func (q *Queue) String() string { return q.VHost.Describe("queue", q.Name) }

// Settings returns the queue's rules.
func (q *Queue) Settings() *Settings { return q.settings.Load() }

// Persists reports that a restart keeps the queue.
func (s *QueueSpec) Persists() bool { return s.Durable && !s.Exclusive }

// CheckOwner refuses another connection's exclusive queue.
func (q *Queue) CheckOwner(by *Owner) error {
	if q.owner != nil && q.owner != by {
		return q.locked()
	}
	return nil
}

func (q *Queue) locked() error {
	return wire.Errorf(wire.ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on "+
		"another connection or the exclusive property value does not match that of the original declaration.", q)
}

// RandomName returns the prefix and 22 characters that no one can guess.
func RandomName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

func (s *QueueSpec) command(v *VHost, id queue.ID) command {
	return command{
		op: opAddQueue, id: id, vhost: v.Name, name: s.Name, kind: s.Type, arguments: s.Arguments,
		flags: flagDurable.when(s.Durable) | flagAutoDelete.when(s.AutoDelete),
	}
}

// DeclareQueue creates a queue, or checks that the one of that name is
// equivalent. An empty name asks for a generated one.
func (t *Topology) DeclareQueue(v *VHost, spec QueueSpec, by *Owner) (*Queue, journal.Position, error) {
	generated := spec.Name == ""
	if generated {
		spec.Name = RandomName("amq.gen-")
	} else if reserved(spec.Name) {
		return nil, 0, reservedName("queue", spec.Name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	q := v.Queue(spec.Name)
	if q != nil && (q.CheckOwner(by) != nil || q.Exclusive != spec.Exclusive) {
		return nil, 0, q.locked()
	}
	if err := spec.resolveType(v); err != nil {
		return nil, 0, err
	}
	if _, err := spec.settings(v); err != nil {
		return nil, 0, err
	}
	if q != nil {
		return q, t.settled(q.Persists()), q.checkEquivalent(&spec)
	}
	if err := spec.checkQuorum(v, generated); err != nil {
		return nil, 0, err
	}
	c := spec.command(v, t.nextID)
	if spec.Exclusive {
		c.owner = by
	}
	t.commit(nil, c, spec.Persists())
	return v.Queue(spec.Name), t.settled(spec.Persists()), nil
}

func (q *Queue) checkEquivalent(spec *QueueSpec) error {
	err := cmp.Or(
		sameValue(q, "durable", spec.Durable && !q.Exclusive, q.Persists()),
		sameValue(q, "auto_delete", spec.AutoDelete, q.AutoDelete),
		sameValue(q, argQueueType, spec.Type, q.Type))
	for _, arg := range queueArguments {
		if err == nil && arg.compared {
			err = sameArgument(q, arg.name, spec.Arguments, q.Arguments)
		}
	}
	return err
}

// DeleteQueue removes a queue and its bindings, and returns how many messages
// were ready. It is no error if the queue has gone already.
func (t *Topology) DeleteQueue(w *queue.Work, q *Queue, cond queue.Condition) (int, journal.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.deleteQueue(w, q, cond)
}

func (t *Topology) deleteQueue(w *queue.Work, q *Queue, cond queue.Condition) (int, journal.Position, error) {
	if q.VHost.Queue(q.Name) != q {
		return 0, t.last, nil
	}
	// Only the queue can test the condition and act on it in one step.
	n, err := q.Delete(w, cond)
	if err != nil {
		return 0, 0, wire.Errorf(wire.PreconditionFailed, "%s %s", q, err)
	}
	sources := q.incoming.sources()
	t.commit(w, command{op: opRemoveQueue, vhost: q.VHost.Name, name: q.Name}, q.Persists())
	return n, t.settled(t.dropUnbound(w, sources) || q.Persists()), nil
}

// Settled returns the position at which every change so far is durable.
func (t *Topology) Settled() journal.Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last
}

// Disown deletes the exclusive queues of a connection that has ended.
func (t *Topology) Disown(w *queue.Work, o *Owner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for q := range o.queues {
		_, _, _ = t.deleteQueue(w, q, 0) // it fails only on a condition
	}
}

// UnlistedQueue returns a transient queue that no name leads to. Its holder
// deletes it with Delete.
func (t *Topology) UnlistedQueue(v *VHost, name string) *Queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.newQueue(v, QueueSpec{Name: name, Type: Classic}, t.nextID, &defaultSettings)
}

func (t *Topology) newQueue(v *VHost, spec QueueSpec, id queue.ID, s *Settings) *Queue {
	q := &Queue{QueueSpec: spec, VHost: v}
	q.settings.Store(s)
	q.Queue = t.store.Create(id, q, spec.Persists(), s.Config)
	t.nextID = max(t.nextID, id+1)
	return q
}

func (t *Topology) applyAddQueue(v *VHost, c *command) error {
	spec := QueueSpec{
		Name: c.name, Type: c.kind, Arguments: c.arguments,
		Durable: c.has(flagDurable), AutoDelete: c.has(flagAutoDelete), Exclusive: c.owner != nil,
	}
	settings, err := spec.settings(v)
	if err != nil {
		return err
	}
	if v.Queue(c.name) != nil {
		return errors.New(v.Describe("queue", c.name) + " is declared twice")
	}
	q := t.newQueue(v, spec, c.id, settings)
	if q.owner = c.owner; q.owner != nil {
		if q.owner.queues == nil {
			q.owner.queues = map[*Queue]struct{}{}
		}
		q.owner.queues[q] = struct{}{}
	}
	v.queues.put(q.Name, q)
	return nil
}

func (v *VHost) applyRemoveQueue(w *queue.Work, c *command) error {
	q := v.Queue(c.name)
	if q == nil {
		return v.NotFound("queue", c.name)
	}
	v.queues.remove(c.name)
	q.incoming.detach()
	if q.owner != nil {
		delete(q.owner.queues, q)
	}
	_, err := q.Delete(w, 0)
	return err
}
