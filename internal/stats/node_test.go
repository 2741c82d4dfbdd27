package stats

import (
	"bytes"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// testNode is a broker without sockets, and its tracker.
type testNode struct {
	*Tracker
	t       testing.TB
	disk    *vfs.Mem
	logged  *bytes.Buffer
	session *broker.Session
	stopped bool
}

// onNode runs a test in a bubble, where sleeping takes no time.
func onNode(t *testing.T, test func(*testing.T, *testNode)) {
	synctest.Test(t, func(t *testing.T) { test(t, startNode(t, vfs.NewMem())) })
}

func startNode(t testing.TB, disk *vfs.Mem) *testNode {
	b, err := broker.Open(broker.Options{
		FS: disk, Logger: slog.New(slog.DiscardHandler), MemoryBudget: 1 << 30, DiskFreeLimit: 1 << 20,
		Sizes: broker.Sizes{JournalFile: 1 << 20},
		// The machine's uptime knows nothing of a bubble.
		Machine: func() clock.Machine { return clock.Machine{Wall: time.Now().UnixNano()} },
	})
	must(t, err)
	n := &testNode{t: t, disk: disk, logged: new(bytes.Buffer)}
	n.Tracker = Start(b, slog.New(slog.NewTextHandler(n.logged, nil)))
	t.Cleanup(n.close)
	n.session, err = b.Visit("guest", "/")
	must(t, err)
	return n
}

func (n *testNode) close() {
	if !n.stopped {
		n.stopped = true
		n.Stop()
		must(n.t, n.broker.Close())
	}
}

func (n *testNode) restart(downtime time.Duration) *testNode {
	n.close()
	time.Sleep(downtime)
	return startNode(n.t, n.disk)
}

func (n *testNode) work(do func(w *queue.Work)) {
	w := n.broker.Work()
	defer w.Finish()
	do(w)
}

func (n *testNode) declare(name string, arguments ...map[string]any) *topology.Queue {
	spec := topology.QueueSpec{Name: name, Durable: true}
	for _, a := range arguments {
		var err error
		spec.Arguments, err = wire.TableOf(a)
		must(n.t, err)
	}
	n.work(func(w *queue.Work) {
		_, err := n.session.DeclareQueue(w, spec, false)
		must(n.t, err)
	})
	return n.queue(name)
}

func (n *testNode) queue(name string) *topology.Queue { return n.session.VHost().Queue(name) }

func (n *testNode) delete(name string) {
	n.work(func(w *queue.Work) {
		_, _, err := n.session.DeleteQueue(w, name, 0)
		must(n.t, err)
	})
}

// persistent is the properties of a message with delivery-mode 2.
var persistent = wire.Properties{0x10, 0, 2}

const bodySize = 100

func (n *testNode) publish(key string, count int) {
	p := n.session.Publisher()
	defer p.Release()
	address, body := wire.AppendAddress(nil, "", key), make([]byte, bodySize)
	for range count {
		_, err := p.Publish(&broker.Publication{Address: address, Properties: persistent, Body: body})
		must(n.t, err)
	}
	n.work(func(w *queue.Work) {
		_, err := p.Commit(w)
		must(n.t, err)
	})
	n.broker.CountTraffic(count*bodySize, 0)
}

func (n *testNode) get(q *topology.Queue, count int) {
	n.work(func(w *queue.Work) {
		for range count {
			found, err := q.Get(w, true, func(*queue.Delivery, int) int { return bodySize })
			if must(n.t, err); !found {
				n.t.Fatalf("%s is empty", q)
			}
		}
	})
}

// steadily calls do every 20 ms for a while, clear of the edges of slots.
func steadily(d time.Duration, do func()) {
	for range d / (20 * time.Millisecond) {
		time.Sleep(10 * time.Millisecond)
		do()
		time.Sleep(10 * time.Millisecond)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func near[T ~float64 | ~int64](t testing.TB, what string, got, want, tolerance T) {
	t.Helper()
	if within := got >= want-tolerance && got <= want+tolerance; !within {
		t.Errorf("%s: got %v, want %v give or take %v", what, got, want, tolerance)
	}
}
