package topology

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// DefaultVHost is the vhost that a new node starts with, unless it is given another.
const DefaultVHost = "/"

// VHostSpec is what an administrator has said of a vhost. One that the topology
// holds never changes: it is replaced.
type VHostSpec struct {
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	// DefaultQueueType is the type of queues that name none and could be quorum
	// queues. If it is empty, the node's setting applies.
	DefaultQueueType string `json:"default_queue_type"`
	// Protected keeps the vhost from being deleted.
	Protected bool   `json:"protected"`
	Limits    Limits `json:"limits"`
}

// VHost is a namespace of exchanges and queues.
type VHost struct {
	Name       string
	spec       atomic.Pointer[VHostSpec]
	policies   atomic.Pointer[[]*Policy]
	exchanges  registry[Exchange]
	queues     registry[Queue]
	grants     registry[Grant]
	annexes    sync.Map // Annex to *Queue
	queueCount atomic.Int64
	// Guarded by the topology's lock: its part of the node's footprint, and the whole.
	footprint     int64
	nodeFootprint *int64

	nodeQueueType string
}

// Draft returns a vhost that no topology holds, against which declarations can
// be checked before the vhost exists.
func Draft(name string, spec VHostSpec) *VHost {
	v := &VHost{Name: name}
	v.spec.Store(&spec)
	return v
}

// Spec returns the vhost's settings.
func (v *VHost) Spec() *VHostSpec { return v.spec.Load() }

// DefaultQueueType is the type of queues that name none, where they can have it.
func (v *VHost) DefaultQueueType() string {
	return cmp.Or(v.Spec().DefaultQueueType, v.nodeQueueType, Classic)
}

// Exchange returns the exchange of that name, or nil.
func (v *VHost) Exchange(name string) *Exchange { return v.exchanges.get(name) }

// Queue returns the queue of that name, or nil.
func (v *VHost) Queue(name string) *Queue { return v.queues.get(name) }

// Exchanges yields every exchange, in no order.
func (v *VHost) Exchanges() iter.Seq[*Exchange] { return v.exchanges.all() }

// Queues yields every queue, in no order.
func (v *VHost) Queues() iter.Seq[*Queue] { return v.queues.all() }

// QueueCount is how many queues there are.
func (v *VHost) QueueCount() int { return int(v.queueCount.Load()) }

// Describe names something in the vhost as RabbitMQ's errors do.
func (v *VHost) Describe(kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, v.Name)
}

// NotFound is the error for something that the vhost does not have.
func (v *VHost) NotFound(kind, name string) error {
	return wire.Errorf(wire.NotFound, "no %s", v.Describe(kind, name))
}

// checkLabel checks a name that did not come in a frame, and must fit in one.
func checkLabel(kind, name string) error {
	if name == "" || len(name) > wire.MaxShortString || !utf8.ValidString(name) {
		return invalid("the name of a %s must be 1 to %d bytes of UTF-8", kind, wire.MaxShortString)
	}
	return nil
}

// Check returns an error if a vhost of that name cannot have the spec.
func (s *VHostSpec) Check(name string) error {
	if err := checkLabel("vhost", name); err != nil {
		return err
	}
	if s.DefaultQueueType != "" && !slices.Contains(queueTypes, s.DefaultQueueType) {
		return invalid("default_queue_type: '%s' is not supported; there are %v", s.DefaultQueueType, queueTypes)
	}
	return s.Limits.check(MaxConnections, MaxQueues)
}

// PutVHost creates a vhost or changes one. Edit is given a copy, whose slices and
// maps it must replace rather than change.
func (t *Topology) PutVHost(name string, edit func(s *VHostSpec, exists bool) error) (journal.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	spec, v := VHostSpec{}, t.VHost(name)
	if v != nil {
		spec = *v.Spec()
	}
	if err := edit(&spec, v != nil); err != nil {
		return 0, err
	}
	if err := spec.Check(name); err != nil {
		return 0, err
	}
	return t.commit(nil, document(opPutVHost, name, "", spec), true)
}

// DeleteVHost removes a vhost and all that is in it.
func (t *Topology) DeleteVHost(w *queue.Work, v *VHost) (journal.Position, error) {
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	if v.Spec().Protected {
		return 0, invalid("vhost '%s' is protected from deletion", v.Name)
	}
	return t.commit(w, command{op: opRemoveVHost, vhost: v.Name}, true)
}

// lock takes the topology's lock, unless v has been deleted.
func (t *Topology) lock(v *VHost) error {
	t.mu.Lock()
	if t.VHost(v.Name) != v {
		t.mu.Unlock()
		return missing("vhost", v.Name)
	}
	return nil
}

var builtInExchanges = []ExchangeSpec{
	{Name: "", Type: route.Direct},
	{Name: "amq.direct", Type: route.Direct},
	{Name: "amq.fanout", Type: route.Fanout},
	{Name: "amq.topic", Type: route.Topic},
	{Name: "amq.headers", Type: route.Headers},
	{Name: "amq.match", Type: route.Headers},
	{Name: "amq.rabbitmq.trace", Type: route.Topic, Internal: true},
	{Name: "amq.rabbitmq.log", Type: route.Topic, Internal: true},
}

// BuiltInExchange returns the exchange that every vhost has by that name, or nil.
func BuiltInExchange(name string) *ExchangeSpec {
	if i := slices.IndexFunc(builtInExchanges, func(x ExchangeSpec) bool { return x.Name == name }); i >= 0 {
		return &builtInExchanges[i]
	}
	return nil
}

func (t *Topology) applyPutVHost(name string, spec *VHostSpec) {
	if v := t.VHost(name); v != nil {
		v.spec.Store(spec)
		return
	}
	v := Draft(name, *spec)
	v.nodeQueueType, v.nodeFootprint = t.DefaultQueueType, &t.footprint
	for _, x := range builtInExchanges {
		x.Durable = true
		v.addExchange(x)
	}
	t.vhosts.put(name, v)
}

func (t *Topology) applyRemoveVHost(w *queue.Work, v *VHost) {
	t.vhosts.remove(v.Name)
	v.grants.m.Clear()
	for q := range v.Queues() {
		v.removeQueue(w, q)
	}
	for q := range v.Annexes() {
		v.removeAnnex(w, q.Annex)
	}
	v.exchanges.m.Clear()
	v.grow(-v.footprint)
}
