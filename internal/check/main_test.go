package check_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

const kib = 1 << 10

// sizes give a small directory many files, and no checkpoint but the one at a stop.
var sizes = broker.Sizes{JournalFile: 64 * kib, Segment: 24 * kib, Block: 2 * kib, Checkpoint: 1 << 40}

func options(disk vfs.FS, log *bt.Log) broker.Options {
	return broker.Options{FS: disk, Sizes: sizes, MemoryBudget: 8 << 20, Logger: slog.New(slog.NewTextHandler(log, nil))}
}

func open(t *testing.T, disk vfs.FS) *bt.Node { return bt.OpenNode(t, options(disk, new(bt.Log))) }

// clone copies a disk that has been synced.
func clone(disk *vfs.Mem) *vfs.Mem { return disk.Crash(rand.New(rand.NewPCG(1, 1))) }

// crash returns what a power cut leaves of a node that has fallen idle, and closes it.
func crash(t *testing.T, n *bt.Node, disk *vfs.Mem) *vfs.Mem {
	t.Helper()
	bt.Must(t, n.Core.Journal().Close())
	left := clone(disk)
	_ = n.Close() // It has no journal any more.
	return left
}

// verify is a check that must not write. Its budget is less than the journal holds.
func verify(t *testing.T, disk *vfs.Mem) *check.Report {
	t.Helper()
	disk.SetHook(func(op vfs.Op, name string) error {
		if op.Mutates() {
			t.Errorf("a check did this: %s %s", op, name)
		}
		return nil
	})
	defer disk.SetHook(nil)
	r, err := check.Run(t.Context(), check.Options{FS: disk, MemoryBudget: 64 * kib})
	bt.Must(t, err)
	return r
}

func tryRepair(disk *vfs.Mem) (*check.Report, error) {
	return check.Run(context.Background(), check.Options{FS: disk, Repair: true, MemoryBudget: 64 * kib})
}

// repair must leave a directory that is sound, whatever a power cut then does.
func repair(t *testing.T, disk *vfs.Mem) *check.Report {
	t.Helper()
	r, err := tryRepair(disk)
	bt.Must(t, err)
	if after := verify(t, clone(disk)); after.Status != check.Sound {
		t.Fatalf("the repair of %s left %s", describe(r), describe(after))
	}
	return r
}

func describe(r *check.Report) string {
	text := fmt.Sprintf("%s %v", r.Status, r.DefinitionsLost)
	for _, d := range r.Damage {
		offset := int64(-1)
		if d.Offset != nil {
			offset = *d.Offset
		}
		text += fmt.Sprintf("\n\t%s %d %s %d: %s", d.File, offset, d.Queue, d.Messages, d.Problem)
	}
	return text
}

// files returns the content of each file that recovery looks at.
func files(t *testing.T, disk vfs.FS) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	for _, dir := range []string{".", journal.Dir, segment.Dir} {
		names, err := disk.List(dir)
		bt.Must(t, err)
		for _, name := range names {
			if data, err := vfs.ReadFile(disk, path.Join(dir, name)); err == nil { // or else it is a directory
				all[path.Join(dir, name)] = data
			}
		}
	}
	return all
}

// contents is the numbers of the messages in each queue, in the order of delivery.
type contents map[string][]int

// holdings returns what a node's own queues have. Each message must be whole.
func holdings(t *testing.T, n *bt.Node) contents {
	t.Helper()
	all := contents{}
	for v := range n.Core.Topology().VHosts() {
		for q := range v.Queues() {
			all[q.Name] = numbersIn(t, q)
		}
	}
	return all
}

func numbersIn(t *testing.T, q *topology.Queue) []int {
	t.Helper()
	numbers := []int{}
	bt.Must(t, q.Local().Scan(queue.ScanOptions{}).Run(t.Context(), func(found []queue.Sighting) bool {
		for _, m := range found {
			numbers = append(numbers, bt.NumberOf(string(m.Body)))
		}
		return true
	}))
	if slices.Contains(numbers, -1) {
		t.Fatalf("%s has a message that was never published", q)
	}
	return numbers
}

func held(t *testing.T, disk *vfs.Mem) contents {
	t.Helper()
	n := open(t, disk)
	defer func() { bt.Must(t, n.Close()) }()
	return holdings(t, n)
}

const shortestBody = 40

func numbered(number, size int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: bt.Body(number, size)}
}

// mixed is a directory with a bit of everything, some in segments and some only in the journal.
type mixed struct {
	disk *vfs.Mem
	want contents
	// passed is the messages that each queue has ever had.
	passed map[string]map[int]bool
}

// The queues that are declared since the last checkpoint have this in their names.
const (
	lateQueue, lateExchange = "late-queue", "late-exchange"
	goneQueue               = "gone-queue"
)

func writeMixed(t *testing.T, rng *rand.Rand, clean bool) *mixed {
	t.Helper()
	m := &mixed{disk: vfs.NewMem(), passed: map[string]map[int]bool{}}
	n := open(t, m.disk)
	ch := n.Channel(t)
	queues := []string{"plain", "ranked", "quorum", goneQueue}
	ch.DeclareQueue("dead", bt.Durable, nil)
	ch.DeclareQueue("plain", bt.Durable, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	ch.DeclareQueue("ranked", bt.Durable, amqp.Table{"x-max-priority": 3})
	ch.DeclareQueue("quorum", bt.Durable, amqp.Table{"x-queue-type": "quorum"})
	ch.DeclareQueue(goneQueue, bt.Durable, nil)
	ch.Bind("ranked", "amq.fanout", "")
	ch.Bind("quorum", "amq.fanout", "")

	number := 1000
	work := func(steps int) {
		for range steps {
			name := bt.Pick(rng, queues...)
			if rng.IntN(5) > 0 {
				number++
				message, exchange, targets := numbered(number, shortestBody+rng.IntN(1500)), "", []string{name}
				if message.Priority = uint8(rng.IntN(3)); rng.IntN(6) == 0 {
					exchange, targets = "amq.fanout", []string{"ranked", "quorum"}
				}
				ch.Send(exchange, name, message)
				m.pass(number, targets...)
			} else if d, ok, err := ch.Get(name, false); ok && name == "plain" && rng.IntN(2) == 0 {
				bt.Must(t, d.Reject(false))
				m.pass(bt.NumberOf(string(d.Body)), "dead")
			} else if bt.Must(t, err); ok {
				bt.Must(t, d.Ack(false))
			}
		}
	}
	work(160)
	bt.Must(t, n.Close())
	n = open(t, m.disk)
	ch = n.Channel(t)
	work(10)
	ch.DeclareExchange(lateExchange, "fanout", bt.Durable, nil)
	ch.Bind(ch.DeclareQueue(lateQueue, bt.Durable, nil), lateExchange, "")
	queues = append(queues, lateQueue)
	work(20)
	ch.Delete(goneQueue)
	queues = slices.DeleteFunc(queues, func(name string) bool { return name == goneQueue })
	work(20)
	// Two harms could take the last write and the note that it was synced, and look like a crash.
	ch.Bind("plain", "amq.direct", "filler")
	bt.Must(t, ch.Conn.Close())
	if clean {
		bt.Must(t, n.Close())
	} else {
		m.disk = crash(t, n, m.disk)
	}
	m.want = held(t, clone(m.disk))
	bt.Equal(t, "the queues", slices.Sorted(maps.Keys(m.want)), []string{"dead", lateQueue, "plain", "quorum", "ranked"})
	return m
}

func (m *mixed) pass(number int, queues ...string) {
	for _, name := range queues {
		if m.passed[name] == nil {
			m.passed[name] = map[int]bool{}
		}
		m.passed[name][number] = true
	}
}
