// These tests check a cluster as a whole. Most run whole brokers in a bubble of
// testing/synctest, on a network and on disks in memory, where time costs nothing.
package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	server "github.com/leveret-mq/leveret/internal/amqp"
	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	kib, mib = 1 << 10, 1 << 20
	roomy    = 1 << 40 // the size of a disk that never fills
	// patience is how long a cluster may take to heal, in the bubble's time.
	patience = 90 * time.Second
)

// world is machines and the network between them. Only the test's own goroutine
// starts and stops them.
type world struct {
	t        *testing.T
	rng      *rand.Rand
	net      *network
	log      bt.Log
	machines []*machine
}

// machine is a disk, and the settings that a node starts with on it.
type machine struct {
	w       *world
	name    string
	address string
	disk    *vfs.Mem
	// clockError is how far its clock is ahead, at its next start.
	clockError time.Duration
	options    broker.Options
	running    atomic.Pointer[run]
	// isolation is not 0 while it is cut off from all others, and differs each time.
	isolation atomic.Int64
}

// run is a node from its start to its end.
type run struct {
	*broker.Broker
	host   *host
	amqp   *server.Server
	ending atomic.Bool
}

// newWorld prepares the nodes n0, n1 and n2, and starts none. Their sizes make
// a little data reach paging, checkpoints and segments.
func newWorld(t *testing.T, rng *rand.Rand) *world {
	t.Helper()
	const size = 3
	w := &world{t: t, rng: rng, net: newNetwork(rand.New(rand.NewPCG(rng.Uint64(), 0)))}
	peers := map[string]string{}
	for i := range size {
		peers[fmt.Sprint("n", i)] = fmt.Sprint("n", i, ":25672")
	}
	for range size {
		w.addMachine(peers)
	}
	t.Cleanup(func() {
		for _, m := range w.machines {
			m.kill()
		}
		if t.Failed() {
			lines := slices.DeleteFunc(strings.Split(w.log.String(), "\n"), func(line string) bool { return strings.Contains(line, " client=") })
			t.Logf("the log ends:\n%s", strings.Join(lines[max(len(lines)-200, 0):], "\n"))
		}
	})
	return w
}

// addMachine prepares the next node, which knows of those peers and itself.
func (w *world) addMachine(peers map[string]string) *machine {
	name := fmt.Sprint("n", len(w.machines))
	m := &machine{w: w, name: name, address: name + ":25672", disk: vfs.NewMem()}
	peers = maps.Clone(peers)
	peers[name] = m.address
	m.options = broker.Options{
		Logger: w.logger().With("at", name), MemoryBudget: 2 * mib,
		Sizes:   broker.Sizes{JournalFile: 128 * kib, Segment: 128 * kib, Block: 8 * kib, Checkpoint: 256 * kib},
		Cluster: &cluster.Options{Name: name, Peers: peers, Secret: "a secret for tests"},
	}
	w.machines = append(w.machines, m)
	return m
}

func (w *world) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&w.log, nil)) }

// startAll starts every node that is not running, and waits for a steady cluster.
func (w *world) startAll() {
	w.t.Helper()
	for _, m := range w.machines {
		m.start()
	}
	w.awaitSteady()
}

// start starts the node, unless it is running.
func (m *machine) start() {
	m.w.t.Helper()
	if m.running.Load() == nil {
		bt.Must(m.w.t, m.open())
	}
}

func (m *machine) open() error {
	r, o := &run{host: &host{net: m.w.net, name: m.name}}, m.options
	if o.FS = m.disk; o.Cluster != nil {
		o.Cluster = new(*o.Cluster)
		o.Cluster.Network = r.host
	}
	wrong := m.clockError
	o.Machine = func() clock.Machine { return clock.Machine{Wall: time.Now().Add(wrong).UnixNano()} }
	// A sync takes time, so that a power cut finds some under way. Only the
	// journal's writer is slowed: a bubble's time stands still while a mutex is awaited.
	latency := time.Duration(1+m.w.rng.IntN(12)) * time.Millisecond
	m.disk.SetHook(func(op vfs.Op, name string) error {
		if op == vfs.OpSync && strings.HasPrefix(name, "journal") && !strings.HasSuffix(name, ".tmp") {
			time.Sleep(latency)
		}
		return nil
	})
	var err error
	if r.Broker, err = broker.Open(o); err != nil {
		return fmt.Errorf("starting %s: %w", m.name, err)
	}
	r.amqp = server.NewServer(server.Options{Broker: r.Broker, Logger: o.Logger, MaxMessageSize: leveret.DefaultMaxMessageSize, HandshakeTimeout: patience})
	l, err := r.host.Listen("amqp:" + m.address)
	r.amqp.Serve(l, nil)
	m.running.Store(r)
	return err
}

// stop stops the node cleanly, if it is running, and returns why it had failed.
func (m *machine) stop() error {
	r := m.running.Swap(nil)
	if r == nil {
		return nil
	}
	r.ending.Store(true)
	r.BeginStop()
	r.amqp.Close(wire.Errorf(wire.ConnectionForced, "the test is stopping the node"))
	return r.Close()
}

var errHalted = errors.New("the machine has halted")

// halt lets the node change nothing more, on the network or on its disk.
func (m *machine) halt(silent bool) {
	if r := m.running.Load(); r != nil {
		r.ending.Store(true)
		r.host.unplug(silent)
	}
	m.disk.SetHook(func(op vfs.Op, _ string) error {
		if op.Mutates() {
			return errHalted
		}
		return nil
	})
}

// kill is kill -9: the disk keeps what was written, synced or not.
func (m *machine) kill() {
	m.halt(false)
	_ = m.stop() // It has met errHalted, or nothing.
}

// cutPower has the machines lose power at the same moment.
func (w *world) cutPower(machines ...*machine) {
	for _, m := range machines {
		m.halt(true)
		m.disk = m.disk.Crash(w.rng)
	}
	for _, m := range machines {
		_ = m.stop() // Whatever it meets now is on another disk.
	}
}

// isolate cuts a machine off from all others.
func (w *world) isolate(m *machine) {
	for _, other := range w.machines {
		w.net.sever(m.name, other.name)
	}
	m.isolation.Store(time.Now().UnixNano())
}

func (m *machine) wipe() {
	m.kill()
	m.disk = vfs.NewMem()
}

// rot changes a byte in every kibibyte of the machine's segments.
func (m *machine) rot() {
	names, _ := m.disk.List(segment.Dir) // None of these fails but for a halted machine, or a file just removed.
	for _, name := range names {
		if f, err := m.disk.Open(path.Join(segment.Dir, name)); err == nil {
			size, _ := f.Size()
			for at := m.w.rng.Int64N(kib); at < size; at += kib {
				_, _ = f.WriteAt([]byte{byte(m.w.rng.Uint32())}, at)
			}
			f.Close()
		}
	}
}

func (m *machine) node() *cluster.Node { return m.running.Load().Cluster() }

// queue returns a queue as a running node knows it, or nil.
func (m *machine) queue(name string) *topology.Queue {
	m.w.t.Helper()
	session, err := m.running.Load().Visit("guest", "/")
	bt.Must(m.w.t, err)
	return session.VHost().Queue(name)
}

// held returns the counts of the node's own copy of a queue.
func (m *machine) held(name string) queue.Stats {
	if q := m.queue(name); q != nil && q.Local() != nil {
		return q.Local().Stats()
	}
	return queue.Stats{}
}

func (m *machine) diskUsed() int64 {
	free, total, _ := m.disk.Space() // Only a hook makes it fail.
	return int64(total - free)
}

func (m *machine) files() string {
	journal, _ := m.disk.List("journal") // Only a hook makes these fail.
	segments, _ := m.disk.List(segment.Dir)
	return fmt.Sprintf("%d journal files and the segments %v", len(journal), segments)
}

// config leads a client to the node.
func (m *machine) config() amqp.Config {
	return amqp.Config{Heartbeat: time.Minute, Dial: func(string, string) (net.Conn, error) {
		return (&host{net: m.w.net}).Dial(context.Background(), "amqp:"+m.address)
	}}
}

// dial is for the test's own goroutine.
func (m *machine) dial() *bt.Conn {
	m.w.t.Helper()
	return bt.At(m.w.t, loopback.String()).DialConfig(m.w.t, m.config())
}

func (w *world) up() []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.running.Load() == nil })
}

// await waits until nothing is amiss.
func (w *world) await(amiss func() string) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		problem := amiss()
		if problem == "" {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("after %v, %s", patience, problem)
		}
	}
}

// awaitSteady waits until the nodes that run are the cluster's members, and each
// sees every group led, at its full size and with nothing on the move.
func (w *world) awaitSteady() {
	w.t.Helper()
	w.await(func() string {
		up := w.up()
		for _, m := range up {
			if err := m.running.Load().Err(); err != nil {
				w.t.Fatalf("%s has failed: %v", m.name, err)
			}
			if s := m.node().Status(); !steady(s, len(up)) {
				return fmt.Sprintf("the cluster is not steady; %s sees %+v", m.name, s)
			}
		}
		return ""
	})
}

func steady(s cluster.Status, size int) bool {
	members := slices.DeleteFunc(slices.Clone(s.Nodes), func(n cluster.NodeStatus) bool { return !n.Member })
	return s.Current && len(members) == size &&
		!slices.ContainsFunc(members, func(n cluster.NodeStatus) bool { return !n.Up || n.Leaving }) &&
		!slices.ContainsFunc(append(s.Groups, s.Topology), func(g cluster.GroupStatus) bool {
			return g.Leader == "" || g.Moving || len(g.Replicas) != min(g.Size, size) ||
				slices.ContainsFunc(g.Replicas, func(r cluster.ReplicaStatus) bool { return r.Lag > 0 })
		})
}

// crew is goroutines that work until they are told to stop.
type crew struct {
	sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
}

func newCrew(t *testing.T) *crew {
	c := new(crew)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	t.Cleanup(c.stop)
	return c
}

func (c *crew) stop() {
	c.cancel()
	c.Wait()
}

// pause waits, and reports false if it is time to stop.
func (c *crew) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return c.ctx.Err() == nil
	case <-c.ctx.Done():
		return false
	}
}
