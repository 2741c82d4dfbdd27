package amqp

import (
	"math"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// handleDeclaration handles the methods of the exchange and queue classes.
func (ch *channel) handleDeclaration(method wire.Method) error {
	s, w := ch.conn.session, ch.conn.turn.work
	var (
		at     journal.Position
		err    error
		ok     wire.Method
		noWait bool
	)
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		ok, noWait = &wire.ExchangeDeclareOk{}, m.NoWait
		if m.Passive {
			err = s.CheckExchange(m.Exchange)
			break
		}
		at, err = s.DeclareExchange(topology.ExchangeSpec{
			Name: m.Exchange, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
		})
	case *wire.ExchangeDelete:
		ok, noWait = &wire.ExchangeDeleteOk{}, m.NoWait
		at, err = s.DeleteExchange(w, m.Exchange, m.IfUnused)
	case *wire.ExchangeBind:
		ok, noWait = &wire.ExchangeBindOk{}, m.NoWait
		at, err = s.Bind(topology.BindingSpec{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments})
	case *wire.ExchangeUnbind:
		ok, noWait = &wire.ExchangeUnbindOk{}, m.NoWait
		at, err = s.Unbind(w, topology.BindingSpec{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments})
	case *wire.QueueDeclare:
		return ch.declareQueue(m)
	case *wire.QueueBind:
		ok, noWait = &wire.QueueBindOk{}, m.NoWait
		var spec topology.BindingSpec
		if spec, err = ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments); err == nil {
			at, err = s.Bind(spec)
		}
	case *wire.QueueUnbind:
		ok = &wire.QueueUnbindOk{}
		var spec topology.BindingSpec
		if spec, err = ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments); err == nil {
			at, err = s.Unbind(w, spec)
		}
	case *wire.QueuePurge:
		return ch.purgeQueue(m)
	case *wire.QueueDelete:
		return ch.deleteQueue(m)
	default:
		return wire.Errorf(wire.CommandInvalid, "%s is not a method that a client sends here", method.ID())
	}
	if err == nil {
		ch.replyUnless(noWait, at, ok)
	}
	return err
}

// queueName returns the queue that a method means. An empty name is the last
// one declared on the channel.
func (ch *channel) queueName(name string) (string, error) {
	if name != "" {
		return name, nil
	}
	if ch.lastQueue == "" {
		return "", wire.Errorf(wire.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

func (ch *channel) queueBinding(exchange, name, key string, arguments wire.Table) (topology.BindingSpec, error) {
	destination, err := ch.queueName(name)
	if name == "" && key == "" {
		key = destination
	}
	return topology.BindingSpec{Source: exchange, Destination: destination, Key: key, Arguments: arguments}, err
}

// count fits a number into the protocol's 32 bits.
func count(n int) uint32 { return uint32(min(int64(n), math.MaxUint32)) }

func (ch *channel) declareQueue(m *wire.QueueDeclare) error {
	spec := topology.QueueSpec{Name: m.Queue, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments}
	d, err := ch.conn.session.DeclareQueue(ch.conn.turn.work, spec, m.Passive)
	if err != nil {
		return err
	}
	ch.lastQueue = d.Name
	ch.replyUnless(m.NoWait, d.At, &wire.QueueDeclareOk{Queue: d.Name, MessageCount: count(d.Ready), ConsumerCount: count(d.Consumers)})
	return nil
}

func (ch *channel) purgeQueue(m *wire.QueuePurge) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	n, at, err := ch.conn.session.PurgeQueue(ch.conn.turn.work, name)
	if err == nil {
		ch.replyUnless(m.NoWait, at, &wire.QueuePurgeOk{MessageCount: count(n)})
	}
	return err
}

func (ch *channel) deleteQueue(m *wire.QueueDelete) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	var cond queue.Condition
	if m.IfUnused {
		cond |= queue.IfUnused
	}
	if m.IfEmpty {
		cond |= queue.IfEmpty
	}
	n, at, err := ch.conn.session.DeleteQueue(ch.conn.turn.work, name, cond)
	if err == nil {
		ch.replyUnless(m.NoWait, at, &wire.QueueDeleteOk{MessageCount: count(n)})
	}
	return err
}
