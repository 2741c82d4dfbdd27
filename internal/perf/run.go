package perf

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/perf/client"
	"github.com/leveret-mq/leveret/internal/wire"
)

// DefaultTimeout is the Options.Timeout that 0 stands for.
const DefaultTimeout = 30 * time.Second

// graceTime is how long a declaration in flight may take to finish when a run
// is cut short. Cut off at once, it could take effect after the clean-up.
const graceTime = 2 * time.Second

// ErrInterrupted is the failure of a run whose context ended.
var ErrInterrupted = errors.New("interrupted")

// Options say where and how to run a workload.
type Options struct {
	URI string
	// Timeout is how long the broker may make no progress.
	Timeout time.Duration
	// BrokerPID, if set, is the process on this machine whose memory to report.
	BrokerPID int
	// Progress, if set, is called each second, and never after Run returns.
	Progress func(Sample)
}

// Run runs a workload. It fails on a message lost, doubled, out of order or
// refused, on a stall and on any error from the broker. However it ends, it
// removes what it declared.
func Run(ctx context.Context, w Workload, options Options) (*Result, error) {
	if err := w.Validate(); err != nil {
		return nil, err
	}
	endpoint, err := client.ParseURI(options.URI)
	if err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	r := &run{
		endpoint: endpoint, options: options, workload: w,
		name:           "leveret-perf-" + strings.ToLower(rand.Text()[:6]),
		confirmLatency: newRecorder(w.Warmup), deliveryLatency: newRecorder(w.Warmup),
		began: time.Now(),
	}
	if len(w.QueueArgs) > 0 {
		if r.queueArgs, err = wire.TableOf(w.QueueArgs); err != nil {
			return nil, fmt.Errorf("queue arguments: %w", err)
		}
	}

	if err = r.supervise(ctx, r.work); err != nil && ctx.Err() != nil {
		err = ErrInterrupted
	}
	if len(r.declared.exchanges) > 0 {
		if cleanUp := r.supervise(context.WithoutCancel(ctx), r.remove); cleanUp != nil {
			err = errors.Join(err, fmt.Errorf("the exchanges and queues named %s* may be left behind: %w", r.name, cleanUp))
		}
	}
	if err != nil {
		return nil, err
	}
	r.result.Published, r.result.Confirmed, r.result.Delivered = r.published.Load(), r.confirmed.Load(), r.delivered.Load()
	r.result.ConfirmLatency, r.result.DeliveryLatency = r.confirmLatency.total(), r.deliveryLatency.total()
	return &r.result, nil
}

// A run is one execution of a workload. One goroutine takes it through its
// phases; those that it spawns touch only the counters and recorders.
type run struct {
	endpoint  *client.Endpoint
	options   Options
	workload  Workload
	name      string // Of its exchange, and the start of every other name.
	queueArgs wire.Table
	began     time.Time

	ctx     context.Context // Ends with the first failure, and closes the sockets of the traffic.
	fail    context.CancelCauseFunc
	grace   context.Context // Ends a little later, and closes the sockets that declare.
	spawned sync.WaitGroup

	control  *client.Conn // Has channel 1 open.
	declared declared
	result   Result

	stopping                        atomic.Bool // The time is up.
	confirmLatency, deliveryLatency *recorder
	progress
}

// supervise runs a job under the watch for stalls, and returns the first
// failure of it or of what it spawned, once all that has ended.
func (r *run) supervise(ctx context.Context, job func() error) error {
	r.ctx, r.fail = context.WithCancelCause(ctx)
	var endGrace context.CancelFunc
	r.grace, endGrace = context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	context.AfterFunc(r.ctx, func() { time.AfterFunc(graceTime, endGrace) })

	r.enter(phaseSetUp)
	r.spawned.Go(r.monitor)
	if err := job(); err != nil {
		r.fail(err)
	}
	err := context.Cause(r.ctx)
	r.fail(nil)
	r.spawned.Wait()
	return err
}

// spawn runs a job in a goroutine of group. Its failure is the run's.
func (r *run) spawn(group *sync.WaitGroup, job func() error) {
	group.Add(1)
	r.spawned.Go(func() {
		defer group.Done()
		if err := job(); err != nil {
			r.fail(err)
		}
	})
}

// join waits for group, and returns the run's failure if it has one.
func (r *run) join(group *sync.WaitGroup) error {
	group.Wait()
	return context.Cause(r.ctx)
}

func (r *run) work() (err error) {
	if r.control, err = r.endpoint.Dial(r.grace, client.Options{Channels: 1}); err != nil {
		return err
	}
	r.result.Workload = r.workload
	r.result.Broker = Broker{URI: r.endpoint.String(), Product: r.control.Product, Version: r.control.Version}
	if pid := r.options.BrokerPID; pid != 0 {
		r.result.Memory = new(Memory)
		if r.result.Memory.Before, err = ResidentMemory(pid); err != nil {
			return err
		}
	}
	job, known := map[Kind]func() error{
		KindStream: r.stream, KindBacklog: r.backlog, KindGet: r.get,
		KindChurn: r.churn, KindConnect: r.connect, KindQueues: r.manyQueues, KindIdle: r.idle,
	}[r.workload.Kind]
	if !known {
		return fmt.Errorf("no kind of workload is named %q", r.workload.Kind)
	}
	if err := job(); err != nil {
		return err
	}
	return r.control.Close()
}
