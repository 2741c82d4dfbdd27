// These tests check the broker's storage through real sockets, on a disk in
// memory: that it agrees with a model, stays within its bounds, and meets faults
// as it promises to.
package broker_test

import (
	"flag"
	"log"
	"log/slog"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// TestMain lets more tests run at once than there are cores, since the slow ones
// only wait for the broker's timers. An explicit -parallel still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

const kib, mib = 1 << 10, 1 << 20

// rig is a node on a disk in memory, and its log.
type rig struct {
	*bt.Node
	t       *testing.T
	disk    *vfs.Mem
	log     bt.Log
	machine bt.Machine
	options broker.Options
}

// newRig has the smallest budget that users can set, and sizes to match.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return newRigWith(t, mib, broker.Sizes{JournalFile: 256 * kib, Segment: 512 * kib, Block: 16 * kib, Checkpoint: mib})
}

func newRigWith(t *testing.T, budget int64, sizes broker.Sizes) *rig {
	t.Helper()
	r := &rig{t: t, disk: vfs.NewMem()}
	logger := slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	r.options = broker.Options{FS: r.disk, Logger: logger, MemoryBudget: budget, Sizes: sizes, Machine: r.machine.Read}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the broker's log:\n%.4000s", r.log.String())
		}
	})
	r.Node = bt.OpenNode(t, r.options)
	return r
}

// restart stops the node cleanly, does what is to be done meanwhile, and starts it.
func (r *rig) restart(meanwhile ...func()) {
	r.t.Helper()
	bt.Must(r.t, r.Close())
	for _, f := range meanwhile {
		f()
	}
	r.Node = bt.OpenNode(r.t, r.options)
}

// cutPower starts a node on what a power cut would leave of the disk.
// It first hangs up the raw clients, for which the old node would wait.
func (r *rig) cutPower(hangUps ...func()) {
	r.t.Helper()
	r.cutPowerFor(hangUps)
}

// cutPowerFor is cutPower with things to do while the node is down.
func (r *rig) cutPowerFor(hangUps []func(), meanwhile ...func()) {
	r.t.Helper()
	r.disk = r.disk.Crash(rand.New(rand.NewPCG(1, 1)))
	r.options.FS = r.disk
	for _, hangUp := range hangUps {
		hangUp()
	}
	_ = r.Close() // Whatever it does or meets now is on another disk.
	for _, f := range meanwhile {
		f()
	}
	r.Node = bt.OpenNode(r.t, r.options)
}

// files returns the paths in a directory of the disk.
func (r *rig) files(dir string) []string {
	r.t.Helper()
	names, err := r.disk.List(dir)
	bt.Must(r.t, err)
	for i, name := range names {
		names[i] = path.Join(dir, name)
	}
	return names
}

func (r *rig) diskUsed() int64 {
	r.t.Helper()
	free, total, err := r.disk.Space()
	bt.Must(r.t, err)
	return int64(total - free)
}

func (r *rig) wantLogged(parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		bt.Eventually(r.t, "the log mentioning "+part, func() bool { return strings.Contains(r.log.String(), part) }, true)
	}
}

// wantAtMost waits for a quantity to come down to limit.
func wantAtMost(t *testing.T, what string, got func() int64, limit int64) {
	t.Helper()
	bt.Eventually(t, what, func() int64 { return max(got(), limit) }, limit)
}

// numbered returns the persistent message with that number and size.
func numbered(number, size int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: bt.Body(number, size)}
}

// stream publishes the messages 0 up to count without waiting, and returns their confirms.
func stream(ch *bt.Channel, queue string, count, size int) ([]*amqp.DeferredConfirmation, error) {
	confirms := make([]*amqp.DeferredConfirmation, count)
	for i := range confirms {
		var err error
		if confirms[i], err = ch.PublishWithDeferredConfirm("", queue, false, false, numbered(i, size)); err != nil {
			return nil, err
		}
	}
	return confirms, nil
}

// fill publishes the messages 0 up to count, which must all be confirmed.
func fill(t *testing.T, ch *bt.Channel, queue string, count, size int) {
	t.Helper()
	bt.Must(t, bt.Receive(t, "the confirms", fillAside(ch, queue, count, size)))
}

// fillAside is fill on a goroutine of its own.
func fillAside(ch *bt.Channel, queue string, count, size int) <-chan error {
	done := make(chan error, 1)
	go func() {
		confirms, err := stream(ch, queue, count, size)
		for _, confirm := range confirms {
			if !confirm.Wait() {
				err = amqp.ErrClosed
			}
		}
		done <- err
	}()
	return done
}

// next returns the consumer's next delivery, which must be that message, whole.
func next(t *testing.T, c *bt.Consumer, number int) amqp.Delivery {
	t.Helper()
	d := bt.Receive(t, "a delivery", c.Deliveries)
	bt.Equal(t, "the number of the next message", bt.NumberOf(string(d.Body)), number)
	return d
}

// drain consumes the messages from up to end, which must be all that the queue holds.
func drain(t *testing.T, ch *bt.Channel, queue string, from, end int) {
	t.Helper()
	c := ch.SubscribeNoAck(queue)
	for i := from; i < end; i++ {
		next(t, c, i)
	}
	c.Cancel()
	ch.WantReady(queue, 0)
}
