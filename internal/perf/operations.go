package perf

import (
	"context"
	"fmt"
	"strconv"

	"github.com/leveret-mq/leveret/internal/perf/client"
	"github.com/leveret-mq/leveret/internal/wire"
)

// The workloads here send no messages. Each does one thing at a time, on one goroutine.

// churn declares an exclusive queue, binds it and deletes it, over and over.
func (r *run) churn() error {
	if err := r.declareExchange(r.name, direct); err != nil {
		return err
	}
	declare := &wire.QueueDeclare{Exclusive: true, Arguments: r.queueArgs}
	bind := &wire.QueueBind{Exchange: r.name, RoutingKey: "key"}
	remove := &wire.QueueDelete{}
	return r.repeat(&r.operations, "queues", func() (bool, error) {
		ok, err := r.control.DeclareQueue(1, declare)
		if err != nil {
			return false, err
		}
		bind.Queue, remove.Queue = ok.Queue, ok.Queue
		if err := r.control.Call(1, bind); err != nil {
			return false, err
		}
		defer r.operations.Add(1)
		return true, r.control.Call(1, remove)
	})
}

// connect opens a connection and a channel and closes the connection, over and over.
func (r *run) connect() error {
	return r.repeat(&r.operations, "connections", func() (bool, error) {
		conn, err := r.endpoint.Dial(r.ctx, client.Options{Channels: 1})
		if err != nil {
			return false, err
		}
		defer r.operations.Add(1)
		return true, conn.Close()
	})
}

// manyQueues declares and binds durable queues, and holds them.
func (r *run) manyQueues() error {
	if err := r.declareExchange(r.name, direct); err != nil {
		return err
	}
	return r.build("queues", func(i int) error {
		name := queueName(r.name, i)
		r.declared.queues = append(r.declared.queues, name)
		if err := r.control.Call(1, &wire.QueueDeclare{Queue: name, Durable: true, Arguments: r.queueArgs}); err != nil {
			return err
		}
		return r.control.Call(1, &wire.QueueBind{Queue: name, Exchange: r.name, RoutingKey: strconv.Itoa(i)})
	})
}

// idle opens connections, and holds them. Each must still answer afterwards.
func (r *run) idle() error {
	var conns []*client.Conn
	err := r.build("connections", func(i int) error {
		conn, err := r.endpoint.Dial(r.ctx, client.Options{Channels: 1})
		if err != nil {
			return fmt.Errorf("connection %d: %w", i+1, err)
		}
		conns = append(conns, conn)
		return nil
	})
	if err != nil {
		return err
	}
	r.enter(phaseCleanUp)
	return inParallel(r.ctx, len(conns), func(_, i int) error {
		defer r.steps.Add(1)
		return conns[i].Close()
	})
}

// build times the making of Count things, and then holds them.
func (r *run) build(unit string, add func(i int) error) error {
	r.enter(phaseMeasure)
	began := markOf(&r.operations)
	for i := range r.workload.Count {
		if err := context.Cause(r.ctx); err != nil {
			return err
		}
		if err := add(i); err != nil {
			return err
		}
		r.operations.Add(1)
	}
	r.report(markOf(&r.operations).since(began), unit)
	return r.hold()
}
