package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Declare creates what does not exist yet, and has the client declare it all again
// after every reconnect. If the broker has something of the same name that
// differs, the error matches [ErrConflict] and says how.
func (c *Client) Declare(ctx context.Context, declarations ...Declaration) error {
	entities, err := flatten(declarations)
	if err != nil {
		return err
	}
	return c.atHome(ctx, func(ch *amqp.Channel) error {
		if err := declare(ch, entities...); err != nil {
			return err
		}
		c.topology.add(entities)
		return nil
	})
}

// Delete is the opposite of [Client.Declare]. Queues go with their messages, and
// with the companions that their presets add. What is missing is no error.
func (c *Client) Delete(ctx context.Context, declarations ...Declaration) error {
	entities, err := flatten(declarations)
	if err != nil {
		return err
	}
	c.topology.forget(entities)
	return c.atHome(ctx, func(ch *amqp.Channel) error {
		for _, e := range slices.Backward(entities) {
			if err := e.remove(ch); err != nil {
				return fmt.Errorf("delete %v: %w", e.id(), translate(err))
			}
		}
		return nil
	})
}

// QueueInfo is the state of a queue at one moment.
type QueueInfo struct {
	Ready     int // messages that wait for a consumer
	Consumers int
}

// Inspect asks the broker about a queue.
func (c *Client) Inspect(ctx context.Context, queue string) (QueueInfo, error) {
	if err := checkName("queue name", queue); err != nil {
		return QueueInfo{}, err
	}
	var q amqp.Queue
	err := c.atHome(ctx, func(ch *amqp.Channel) (err error) {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	if err != nil {
		return QueueInfo{}, fmt.Errorf("inspect queue %q: %w", queue, err)
	}
	return QueueInfo{Ready: q.Messages, Consumers: q.Consumers}, nil
}

// atHome runs op on a channel of its own, and again if the connection is lost.
func (c *Client) atHome(ctx context.Context, op func(*amqp.Channel) error) error {
	ch, err := c.consumers.open(ctx, c.home, func(ch *amqp.Channel) error {
		if err := op(ch); err != nil {
			return err
		}
		// A connection that outlasts op was not replaced before op changed the
		// registry, so its successor restores all of it.
		if ch.IsClosed() {
			return amqp.ErrClosed
		}
		return ch.Close()
	})
	if err == nil {
		ch.close()
	}
	return err
}

// flatten returns checked entities that share nothing with the caller, in an
// order in which they can be declared.
func flatten(t Topology) (entities []entity, err error) {
	entities = t.entities(nil)
	for i, e := range entities {
		if entities[i], err = e.normalise(); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(entities, compareEntities)
	return entities, nil
}

func declare(ch *amqp.Channel, entities ...entity) error {
	for _, e := range entities {
		err := translate(e.declare(ch))
		if err == nil {
			continue
		}
		if refusal, ok := errors.AsType[*BrokerError](err); ok {
			if refusal.Code == amqp.PreconditionFailed || refusal.Code == amqp.ResourceLocked {
				refusal.cause = ErrConflict
			}
		}
		return fmt.Errorf("declare %v: %w", e.id(), err)
	}
	return nil
}

// registry is what a client has declared.
type registry struct {
	mu       sync.Mutex
	entities map[entityID]entity
}

func (r *registry) add(entities []entity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entities == nil {
		r.entities = map[entityID]entity{}
	}
	for _, e := range entities {
		r.entities[e.id()] = e
	}
}

// forget also forgets the bindings that lose an end, as the broker does.
func (r *registry) forget(entities []entity) {
	gone := map[entityID]bool{}
	for _, e := range entities {
		gone[e.id()] = true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.entities, func(id entityID, e entity) bool {
		b, ok := e.(Binding)
		return gone[id] || ok && (gone[b.source()] || gone[b.destination()])
	})
}

// queue returns the queue's declaration, or the zero Queue.
func (r *registry) queue(name string) Queue {
	r.mu.Lock()
	defer r.mu.Unlock()
	q, _ := r.entities[entityID{queueKind, name}].(Queue)
	return q
}

// all returns everything, with or without the exclusive queues and their bindings.
func (r *registry) all(exclusive bool) []entity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(r.entities), compareEntities), func(e entity) bool {
		if b, ok := e.(Binding); ok {
			e = r.entities[b.destination()]
		}
		q, _ := e.(Queue)
		return q.Exclusive && !exclusive
	})
}

// feeding returns the queue, its bindings and their exchanges, as far as they are
// declared here. They can all vanish while the connection stays.
func (r *registry) feeding(queue string) []entity {
	r.mu.Lock()
	defer r.mu.Unlock()
	target := entityID{queueKind, queue}
	found := map[entityID]entity{target: r.entities[target]}
	for id, e := range r.entities {
		if b, ok := e.(Binding); ok && b.destination() == target {
			found[id], found[b.source()] = b, r.entities[b.source()]
		}
	}
	maps.DeleteFunc(found, func(_ entityID, e entity) bool { return e == nil })
	return slices.SortedFunc(maps.Values(found), compareEntities)
}
