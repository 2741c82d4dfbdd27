package topology

import (
	"fmt"
	"iter"

	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/wire"
)

// DefaultVHost is the vhost that a new node starts with.
const DefaultVHost = "/"

// VHost is a namespace of exchanges and queues.
type VHost struct {
	Name      string
	exchanges registry[Exchange]
	queues    registry[Queue]
}

// Exchange returns the exchange of that name, or nil.
func (v *VHost) Exchange(name string) *Exchange { return v.exchanges.get(name) }

// Queue returns the queue of that name, or nil.
func (v *VHost) Queue(name string) *Queue { return v.queues.get(name) }

// Exchanges yields every exchange, in no order.
func (v *VHost) Exchanges() iter.Seq[*Exchange] { return v.exchanges.all() }

// Queues yields every queue, in no order.
func (v *VHost) Queues() iter.Seq[*Queue] { return v.queues.all() }

// Describe names a queue or an exchange as RabbitMQ's errors do.
func (v *VHost) Describe(kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, v.Name)
}

// NotFound is the error for a missing queue or exchange.
func (v *VHost) NotFound(kind, name string) error {
	return wire.Errorf(wire.NotFound, "no %s", v.Describe(kind, name))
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

func (t *Topology) addVHost(name string) {
	v := &VHost{Name: name}
	for _, spec := range builtInExchanges {
		spec.Durable = true
		v.addExchange(spec)
	}
	t.vhosts.put(name, v)
}
