package topology

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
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

var queueTypes = []string{Classic, Quorum}

// QueueSpec is a queue as it was declared.
type QueueSpec struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Arguments                      wire.Table
	// Type is filled in by DeclareQueue, from the arguments.
	Type      string
	generated bool
}

// Queue is a declared queue, and through the embedded one its messages.
type Queue struct {
	QueueSpec
	*queue.Queue
	VHost *VHost
	// Annex is the zero value for a queue that a client declared.
	Annex Annex
	Place Place
	// Tracking belongs to whoever keeps statistics, and is guarded by their lock.
	Tracking any
	owner    *Owner
	settings atomic.Pointer[Settings]
	incoming bindingSet // guarded by the topology's lock
}

// Owner stands for a connection, to which exclusive queues belong. The zero
// value owns none, and a nil one is a caller that cannot own any.
type Owner struct {
	// Name is the connection's.
	Name   string
	queues map[*Queue]struct{} // guarded by the topology's lock
}

func (q *Queue) String() string {
	if q.Annex.Role != Listed {
		return q.Annex.describe(q.VHost)
	}
	return q.VHost.Describe("queue", q.Name)
}

// ExclusiveTo returns the owner of an exclusive queue, or nil.
func (q *Queue) ExclusiveTo() *Owner { return q.owner }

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

func (s *QueueSpec) command(v *VHost, id queue.ID, place Place) command {
	return command{
		op: opAddQueue, id: id, vhost: v.Name, name: s.Name, kind: s.Type, source: place.encode(), arguments: s.Arguments,
		flags: flagDurable.when(s.Durable) | flagAutoDelete.when(s.AutoDelete) | flagExclusive.when(s.Exclusive),
	}
}

const generatedPrefix = "amq.gen-"

// GenerateName names a queue whose client left that to the server.
func (s *QueueSpec) GenerateName() { s.Name, s.generated = RandomName(generatedPrefix), true }

// Check returns an error if no new queue in v can have the spec. It fills in Type.
func (s *QueueSpec) Check(v *VHost) error {
	return cmp.Or(s.checkName(), s.resolveType(v, nil), s.checkArguments(v), s.checkType(v))
}

func (s *QueueSpec) checkName() error {
	if reserved(s.Name) && !s.generated {
		return reservedName("queue", s.Name)
	}
	return checkLabel("queue", s.Name)
}

// CheckEquivalent returns an error if declaring spec would contradict q.
func (q *Queue) CheckEquivalent(spec QueueSpec) error {
	if q.Exclusive != spec.Exclusive {
		return q.locked()
	}
	if err := spec.resolveType(q.VHost, q); err != nil {
		return err
	}
	return q.checkEquivalent(&spec)
}

// DeclareQueue creates a queue, or checks that the one of that name is equivalent.
func (t *Topology) DeclareQueue(v *VHost, spec QueueSpec, by *Owner) (*Queue, journal.Position, error) {
	if err := spec.checkName(); err != nil {
		return nil, 0, err
	}
	if err := t.lock(v); err != nil {
		return nil, 0, err
	}
	defer t.mu.Unlock()
	for created := false; ; {
		var err error
		switch q := v.Queue(spec.Name); {
		case q == nil:
			err = t.createQueue(v, &spec, by)
			created = err == nil
		case created:
			return q, t.settled(q.Persists()), nil
		case t.cluster != nil && !q.Persists() && t.cluster.Gone(q.Place):
			_, err = t.removeQueue(nil, q)
		default:
			return q, t.settled(q.Persists()), cmp.Or(q.CheckOwner(by), q.CheckEquivalent(spec))
		}
		if err != nil && !conflicted(err) {
			return nil, 0, err
		}
	}
}

func (t *Topology) createQueue(v *VHost, spec *QueueSpec, by *Owner) error {
	if err := spec.Check(v); err != nil {
		return err
	}
	if limit, reached := v.Spec().Limits.Reached(MaxQueues, v.QueueCount()); reached {
		return invalid("cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", spec.Name, v.Name, limit)
	}
	if err := t.checkRoom("queue", spec.footprint()); err != nil {
		return err
	}
	place, err := t.place(spec.replicas())
	if err != nil {
		return err
	}
	if spec.Exclusive && t.cluster != nil {
		place = t.cluster.Here() // so that it goes with its connection's node
	}
	c := spec.command(v, 0, place)
	if spec.Exclusive {
		c.owner = by
	}
	_, err = t.commit(nil, c, spec.Persists())
	return err
}

func (q *Queue) checkEquivalent(spec *QueueSpec) error {
	err := cmp.Or(
		sameValue(q, "durable", spec.Durable && !q.Exclusive, q.Persists()),
		sameValue(q, "auto_delete", spec.AutoDelete, q.AutoDelete),
		sameValue(q, argQueueType, spec.Type, q.Type))
	for _, arg := range queueArguments {
		if err == nil && arg.has(compared) && arg.suits(q.Type) {
			err = sameArgument(q, arg.name, spec.Arguments, q.Arguments)
		}
	}
	return err
}

// DeleteQueue removes a queue and its bindings, and returns how many messages
// were ready. It is no error if the queue has gone already.
func (t *Topology) DeleteQueue(w *queue.Work, q *Queue, cond queue.Condition) (int, journal.Position, error) {
	if cond&queue.IfEmpty != 0 && q.retrying(w) {
		return 0, 0, q.Refusal(queue.ErrNotEmpty)
	}
	var n int
	var err error
	if t.cluster == nil {
		q.FinishDeaths(w)
	} else if n, err = q.Condemn(w, cond); cond == 0 || errors.Is(err, queue.ErrDeleted) {
		err = nil // a queue whose node is down can be deleted, but not on a condition
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.VHost.Queue(q.Name) != q {
		return 0, t.last, nil
	}
	if t.cluster == nil {
		// Only the queue can test the condition and act on it in one step.
		n, err = q.DeleteAndRecord(w, cond, func() {
			if q.Persists() {
				t.record(q.removal())
			}
		})
	}
	if err != nil {
		return 0, 0, q.Refusal(err)
	}
	at, err := t.removeQueue(w, q)
	return n, at, err
}

// retrying reports that some of the queue's messages wait for a retry.
func (q *Queue) retrying(w *queue.Work) bool {
	_, _ = q.Condemn(w, 0) // with no condition it only finishes the moves that are under way
	waiting := q.VHost.Annex(q.Retries())
	if waiting == nil {
		return false
	}
	stats, err := waiting.Touch(w)
	return err == nil && stats.Ready > 0
}

func (q *Queue) removal() command {
	return command{op: opRemoveQueue, id: q.ID(), vhost: q.VHost.Name, name: q.Name}
}

// removeQueue takes q out of the topology. A lone node has recorded that already.
func (t *Topology) removeQueue(w *queue.Work, q *Queue) (journal.Position, error) {
	sources := q.incoming.sources()
	if _, err := t.commit(w, q.removal(), false); err != nil {
		return 0, err
	}
	return t.settled(t.dropUnbound(w, sources) || q.Persists()), nil
}

// Refusal returns the protocol's error for one of the queue's, or nil for nil.
func (q *Queue) Refusal(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, queue.ErrDeleted):
		return q.VHost.NotFound("queue", q.Name)
	case errors.Is(err, queue.ErrExclusive):
		return wire.Errorf(wire.AccessRefused, "%s %s", q, err)
	case errors.Is(err, queue.ErrInUse), errors.Is(err, queue.ErrNotEmpty):
		return invalid("%s %s", q, err)
	case errors.Is(err, queue.ErrUnavailable) && q.Place.Node != "":
		return wire.Errorf(wire.NotFound, "home node '%s' of %s is down or inaccessible", q.Place.Node, q)
	case errors.Is(err, queue.ErrUnavailable):
		return wire.Errorf(wire.NotFound, "%s has no leader: most of its replicas are down or inaccessible", q)
	}
	return wire.Errorf(wire.InternalError, "%s", err)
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
	owned := slices.Collect(maps.Keys(o.queues))
	t.mu.Unlock()
	for _, q := range owned {
		_, _, _ = t.DeleteQueue(w, q, 0) // it fails only on a condition
	}
}

func (t *Topology) newQueue(q *Queue, id queue.ID, s *Settings) *Queue {
	id = cmp.Or(id, t.nextID)
	t.nextID = max(t.nextID, id+1)
	if t.settings == nil || *t.settings != *s {
		t.settings = s
	}
	q.settings.Store(t.settings)
	if t.cluster != nil {
		q.Queue = t.cluster.Open(q, id, s.Config)
	} else {
		q.Queue = t.store.Create(id, q, q.Persists(), s.Config)
	}
	return q
}

func (t *Topology) applyAddQueue(v *VHost, c *command) error {
	spec := QueueSpec{
		Name: c.name, Type: c.kind, Arguments: c.arguments,
		Durable: c.has(flagDurable), AutoDelete: c.has(flagAutoDelete), Exclusive: c.has(flagExclusive),
	}
	if v.Queue(c.name) != nil {
		return errConflict
	}
	q := t.newQueue(&Queue{QueueSpec: spec, VHost: v, Place: t.placeOf(c, spec.Type == Quorum)}, c.id, spec.effectiveSettings(v))
	if q.Exclusive {
		q.owner = cmp.Or(c.owner, &Owner{Name: "a connection to node " + q.Place.Node})
		if q.owner.queues == nil {
			q.owner.queues = map[*Queue]struct{}{}
		}
		q.owner.queues[q] = struct{}{}
	}
	v.queues.put(q.Name, q)
	v.queueCount.Add(1)
	v.grow(q.footprint())
	return nil
}

func (v *VHost) applyRemoveQueue(w *queue.Work, c *command) {
	if q := v.Queue(c.name); q != nil && q.ID() == c.id {
		v.removeQueue(w, q)
	}
}

func (v *VHost) removeQueue(w *queue.Work, q *Queue) {
	v.queues.remove(q.Name)
	v.queueCount.Add(-1)
	v.grow(-q.footprint())
	q.incoming.detach()
	if q.owner != nil {
		delete(q.owner.queues, q)
	}
	_, _ = q.Delete(w, 0) // it fails only on a condition
	q.CountRemains(q.footprint())
	v.removeAnnex(w, q.Retries())
}
