package perf

import (
	"context"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/leveret-mq/leveret/internal/perf/client"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Setting up and clearing away are not measured, so they use up to maxWorkers
// connections at once, one for each tasksPerWorker things to do.
const (
	maxWorkers     = 32
	tasksPerWorker = 16
)

// inParallel calls task with each number below n, until one fails or ctx ends.
// No two calls at a time have the same worker, which is below maxWorkers.
func inParallel(ctx context.Context, n int, task func(worker, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for worker := range min(maxWorkers, (n+tasksPerWorker-1)/tasksPerWorker) {
		group.Go(func() error {
			for i := int(taken.Add(1) - 1); i < n; i = int(taken.Add(1) - 1) {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if err := task(worker, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// callAll makes n calls in parallel, on connections of their own.
func (r *run) callAll(n int, method func(i int) wire.Method) error {
	var conns [maxWorkers]*client.Conn
	err := inParallel(r.ctx, n, func(worker, i int) (err error) {
		if conns[worker] == nil {
			if conns[worker], err = r.endpoint.Dial(r.grace, client.Options{Channels: 1}); err != nil {
				return err
			}
		}
		defer r.steps.Add(1)
		return conns[worker].Call(1, method(i))
	})
	for _, conn := range conns {
		if conn != nil && err == nil {
			err = conn.Close()
		}
	}
	return err
}

// declareExchange declares a durable exchange, to be removed at the end.
func (r *run) declareExchange(name, typ string) error {
	r.declared.exchanges = append(r.declared.exchanges, name)
	return r.control.Call(1, &wire.ExchangeDeclare{Exchange: name, Type: typ, Durable: true})
}

// declare makes the exchanges, queues and bindings of the layout.
func (t *traffic) declare() error {
	if err := t.declareExchange(t.exchange, t.Exchange); err != nil {
		return err
	}
	args := t.queueArgs
	if t.Priorities > 1 {
		args = args.AppendInt64("x-max-priority", int64(t.Priorities-1))
	}
	var queues []*wire.QueueDeclare
	var bindings []*wire.QueueBind
	for i := range t.Queues * t.bindingsPerQueue() {
		bindings = append(bindings, t.binding(i))
	}
	deadLetters := t.exchange + ".expired"
	if t.Delay > 0 {
		if err := t.declareExchange(deadLetters, direct); err != nil {
			return err
		}
	}
	for i, q := range t.queues {
		queues = append(queues, &wire.QueueDeclare{Queue: q.name, Durable: true, Arguments: args})
		if t.Delay > 0 {
			key := strconv.Itoa(i)
			queues = append(queues, &wire.QueueDeclare{Queue: t.entrance(i), Durable: true, Arguments: wire.Table(nil).
				AppendInt64("x-message-ttl", t.Delay.Milliseconds()).
				AppendString("x-dead-letter-exchange", deadLetters).
				AppendString("x-dead-letter-routing-key", key)})
			bindings = append(bindings, &wire.QueueBind{Queue: q.name, Exchange: deadLetters, RoutingKey: key})
		}
	}
	for _, q := range queues {
		t.declared.queues = append(t.declared.queues, q.Queue)
	}
	if err := t.callAll(len(queues), func(i int) wire.Method { return queues[i] }); err != nil {
		return err
	}
	return t.callAll(len(bindings), func(i int) wire.Method { return bindings[i] })
}

// declared lists what a run may have made. A name is listed before the broker
// hears of it, and deleting what does not exist is no error.
type declared struct {
	exchanges, queues []string
}

// remove deletes what the run declared.
func (r *run) remove() error {
	d := r.declared
	r.enter(phaseCleanUp)
	err := r.callAll(len(d.exchanges), func(i int) wire.Method { return &wire.ExchangeDelete{Exchange: d.exchanges[i]} })
	if err == nil {
		err = r.callAll(len(d.queues), func(i int) wire.Method { return &wire.QueueDelete{Queue: d.queues[i]} })
	}
	return err
}
