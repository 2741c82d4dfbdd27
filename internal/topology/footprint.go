package topology

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Queues, exchanges and bindings cannot leave memory, so a program that declares
// without end must be refused while the node can still checkpoint and restart.
//
// These are about what each takes, with its statistics and its share of a
// snapshot. They only refuse operations: a command that has been recorded always
// applies, so a node with less memory than before still starts.
const (
	queueFootprint    = 2048
	exchangeFootprint = 1024
	bindingFootprint  = 320
	wordFootprint     = 128 // of a topic binding's key
	termFootprint     = 384 // of a headers binding's arguments
	// copies is how often a name or an argument is held while a snapshot is written.
	copies = 4
)

func footprintOf(base int, name string, arguments wire.Table) int64 {
	return int64(base + copies*(len(name)+len(arguments)))
}

func (s *QueueSpec) footprint() int64 { return footprintOf(queueFootprint, s.Name, s.Arguments) }

func (s *ExchangeSpec) footprint() int64 { return footprintOf(exchangeFootprint, s.Name, s.Arguments) }

func (b *Binding) footprint() int64 {
	base := bindingFootprint
	switch b.Source.routing.kind {
	case route.Topic:
		base += wordFootprint * (strings.Count(b.Key, ".") + 1)
	case route.Headers:
		for range b.Arguments().All() {
			base += termFootprint
		}
	}
	return footprintOf(base+(copies-1)*(len(b.Source.Name)+len(b.Destination())), b.Key, b.Arguments())
}

// grow counts what the vhost has gained or lost. The caller holds the topology's lock.
func (v *VHost) grow(bytes int64) {
	v.footprint += bytes
	*v.nodeFootprint += bytes
}

// checkRoom refuses one more of what is named if it would pass MaxFootprint.
func (t *Topology) checkRoom(what string, bytes int64) error {
	if t.MaxFootprint == 0 || t.footprint+bytes <= t.MaxFootprint {
		return nil
	}
	return invalid("no room for another %s: queues, exchanges and bindings have reached their limit of %d bytes, a share of the memory-limit",
		what, t.MaxFootprint)
}
