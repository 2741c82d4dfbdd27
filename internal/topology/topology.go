// Package topology is what has been declared: vhosts, exchanges, queues and
// bindings, users and policies, with RabbitMQ's rules for declaring them.
//
// It is a state machine. An operation takes the one lock, decides, and then
// changes the state only by commands, which are recorded and applied. Recovery
// applies the same commands, and a snapshot is a list of them.
//
// Publishing never takes that lock. Names resolve through concurrent maps, and
// each exchange guards its own matcher.
package topology

import (
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Topology is a node's declarations. It is brought up in steps: New, Restore
// from the manifest, Replay of the journal, and Start.
//
// Operations return the journal position that must be durable before a client
// is told of their success, or 0. Their errors are *wire.Error.
type Topology struct {
	// LostTime is how long the lost-and-found keeps a message. It is set before Restore.
	LostTime time.Duration
	// DefaultQueueType is for vhosts that name none, and is set then too.
	DefaultQueueType string
	// MaxFootprint, unless it is 0, bounds the memory of what has been declared.
	MaxFootprint int64

	cluster    Cluster // or nil
	plan       atomic.Pointer[command]
	store      *queue.Store
	vhosts     registry[VHost]
	version    atomic.Uint64
	users      registry[User]
	parameters registry[Parameter]

	mu        sync.Mutex
	journal   *journal.Journal // nil during recovery
	last      journal.Position // the end of the latest command that was recorded
	index     uint64           // in a cluster, the Raft index of the latest command
	nextID    queue.ID
	footprint int64
	snapshot  []byte    // of the present state, or nil
	settings  *Settings // of the newest queue, which the next shares if it can
}

// New returns an empty topology whose queues will live in store.
func New(store *queue.Store) *Topology { return &Topology{store: store, nextID: 1} }

// Version changes whenever a queue or an exchange comes or goes, so that a
// listing can tell whether its sorted copy of the names is still good.
func (t *Topology) Version() uint64 { return t.version.Load() }

// VHost returns the vhost of that name, or nil.
func (t *Topology) VHost(name string) *VHost { return t.vhosts.get(name) }

// VHosts yields every vhost, in no order.
func (t *Topology) VHosts() iter.Seq[*VHost] { return t.vhosts.all() }

// settled is the position for an operation that found nothing to change. What
// it found may be someone else's doing, and not durable yet.
func (t *Topology) settled(durable bool) journal.Position {
	if durable {
		return t.last
	}
	return 0
}

// registry is a map from names that is read without a lock, and written under
// the topology's.
type registry[T any] struct {
	m     sync.Map
	order order[T]
}

func (r *registry[T]) get(name string) *T {
	v, _ := r.m.Load(name)
	item, _ := v.(*T)
	return item
}

func (r *registry[T]) put(name string, item *T) {
	r.m.Store(name, item)
	r.order.note(name)
}

func (r *registry[T]) remove(name string) {
	r.m.Delete(name)
	r.order.note(name)
}

func (r *registry[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		r.m.Range(func(_, v any) bool { return yield(v.(*T)) })
	}
}
