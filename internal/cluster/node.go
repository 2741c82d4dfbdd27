package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wake"
)

// Options say how a node takes part in a cluster.
type Options struct {
	// Name is this node's, and Peers the address of each node by name, its own included.
	Name  string
	Peers map[string]string
	// Listen is where to listen, if not at its own address in Peers.
	Listen string
	// Secret is what every node of the cluster knows, and no one else.
	Secret string
	// Network is TCP, unless a test brings its own.
	Network Network
	// Offline is for a node that only reads its data directory. It needs just its Name, and never starts.
	Offline bool
}

// Network carries the traffic between nodes.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Tamperer is a Network that also decides the fate of each Raft message.
type Tamperer interface {
	// Tamper may call send at any later time, any number of times. It must not block.
	Tamper(to string, send func())
}

// Host is the node's broker, as the cluster needs it.
type Host interface {
	// Checkpoint returns once a checkpoint that began after the call is durable.
	Checkpoint() error
	// LocalAlarm is why this node can take no messages, or empty.
	LocalAlarm() string
	// AwaitRoom returns once the node's own memory and disk have room, or cancel is closed.
	AwaitRoom(cancel <-chan struct{})
	// ReviewAccess ends whatever connections may no longer do.
	ReviewAccess()
	// Abandoned says that a queue has lost its last consumer with another node.
	Abandoned(q *topology.Queue)
	// Answer is given what another node has passed to Node.Survey.
	Answer(question []byte) []byte
	// Fail stops the node.
	Fail(err error)
}

// Node is one member of a cluster. It is brought up in steps: New, Restore from
// the manifest, Replay of the journal, and Start.
type Node struct {
	Options
	host     Host
	log      *slog.Logger
	store    *queue.Store
	topology *topology.Topology
	journal  *journal.Journal // nil during recovery
	boot     uint64
	started  time.Time
	tls      *tls.Config
	listener net.Listener

	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	identity atomic.Pointer[identity]
	plan     atomic.Pointer[Plan] // nil until it has joined
	applied  atomic.Uint64        // the topology's Raft index
	applying atomic.Uint64        // the same, or the index that it is in the middle of
	settled  atomic.Bool          // it has applied an entry of a leader that it has heard from
	lease    atomic.Int64         // until when it is current, in the store's time
	alarm    atomic.Pointer[string]
	stopping atomic.Bool
	leaving  atomic.Bool
	inbox    inbox

	mu       sync.Mutex // held by the loop while it works
	groups   map[uint32]*group
	recorded journal.Position // the end of the latest record
	metadata metadata
	entering *identity // what it is about to be
	news     bool      // its status has changed
	strained string    // its own alarm, as of the last tick

	state    sync.Mutex
	peers    map[string]*peer
	self     *peer
	ports    map[site]*port
	stubs    map[queue.ID]*queue.Queue
	services map[uint32]*service
	changed  chan struct{} // closed when anything above, or a peer's status, has
	promise  promise
	everUp   bool

	reporter reporter
}

// identity is what a node knows of itself, and keeps in its manifest.
type identity struct {
	Name string `json:"name"`
	// Incarnation is made up when the data directory is.
	Incarnation uint64 `json:"incarnation"`
	// Cluster and Number are set once it has joined.
	Cluster string `json:"cluster"`
	Number  uint32 `json:"number"`
	// Rejoins is the cluster that it was in before a repair, until it has joined again.
	Rejoins string `json:"rejoins,omitempty"`
}

// New returns a node that listens, and is not yet talking to others. It makes
// the topology a cluster's.
func New(o Options, host Host, store *queue.Store, t *topology.Topology, log *slog.Logger) (*Node, error) {
	if o.Network == nil {
		o.Network = tcp{}
	}
	n := &Node{
		Options: o, host: host, log: log, store: store, topology: t, boot: rand.Uint64() | 1,
		groups: map[uint32]*group{}, peers: map[string]*peer{}, ports: map[site]*port{},
		stubs: map[queue.ID]*queue.Queue{}, services: map[uint32]*service{}, changed: make(chan struct{}),
	}
	if !o.Offline {
		if err := n.listen(); err != nil {
			return nil, err
		}
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.inbox.signal = wake.New()
	n.identity.Store(&identity{Name: o.Name, Incarnation: rand.Uint64()})
	n.self = &peer{name: o.Name, connected: true, boot: n.boot}
	n.services[0] = newService(n, 0, n.boot, nil)
	t.Join(n)
	return n, nil
}

func (n *Node) listen() (err error) {
	if err := n.Check(); err != nil {
		return err
	}
	if n.tls, err = secure(n.Secret); err != nil {
		return err
	}
	address := cmp.Or(n.Listen, n.Peers[n.Name])
	if n.listener, err = n.Network.Listen(address); err != nil {
		return fmt.Errorf("cannot listen for other nodes on %s: %w", address, err)
	}
	return nil
}

// Check returns an error if the options cannot work.
func (o *Options) Check() error {
	switch {
	case o.Secret == "":
		return errors.New("a cluster needs a secret: set LEVERET_CLUSTER_SECRET to the same long random text on every node")
	case o.Peers[o.Name] == "":
		return fmt.Errorf("peers must include this node, '%s'", o.Name)
	}
	byAddress := map[string]string{}
	for name, address := range o.Peers {
		if err := checkMember(name, address); err != nil {
			return fmt.Errorf("peers: %w", err)
		}
		if other := byAddress[address]; other != "" {
			return fmt.Errorf("peers: '%s' and '%s' have the same address", min(name, other), max(name, other))
		}
		byAddress[address] = name
	}
	return nil
}

// Start ends recovery, and begins to form, join or rejoin the cluster.
func (n *Node) Start(j *journal.Journal) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.journal, n.started = j, time.Now()
	for _, g := range n.groups {
		if err := g.start(); err != nil {
			return err
		}
	}
	n.self.number = n.Number()
	n.readPlan()
	n.store.Reports(false, func(*queue.Queue, queue.Report) {})
	for _, job := range []func(){n.loop, n.accept, n.watch, n.loopback, n.report, n.form, n.keepPlan} {
		n.wg.Go(job)
	}
	return nil
}

// BeginStop says that clients are about to be closed. If the node is cut off, they
// no longer wait for leaders that it cannot find.
func (n *Node) BeginStop() { n.stopping.Store(true) }

// Leave hands the node's leaderships to others, and lets what it has forwarded
// get there. It comes before Close, once clients have gone.
func (n *Node) Leave() {
	const patience = 2 * time.Second
	n.leaving.Store(true)
	n.await(patience, func() bool {
		if !n.Current() {
			return true
		}
		for _, p := range n.ports {
			if p.unanswered.Load() > 0 {
				return false
			}
		}
		for _, claim := range n.self.status.Groups {
			if claim.Heirs > 0 {
				return false
			}
		}
		return true
	})
}

// Close stops the node. A last checkpoint may follow.
func (n *Node) Close() {
	if n.cancel(); n.listener != nil {
		n.listener.Close()
	}
	n.wg.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, g := range n.groups {
		g.endService()
	}
	for _, p := range n.allPorts() {
		p.close()
	}
}

// announce tells those who await that something has changed. The caller holds state.
func (n *Node) announce() {
	close(n.changed)
	n.changed = make(chan struct{})
}

// await waits until done, which is called under state, and reports false if that
// takes too long or the node stops.
func (n *Node) await(patience time.Duration, done func() bool) bool {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for {
		n.state.Lock()
		ok, changed := done(), n.changed
		n.state.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-timeout.C:
			return false
		case <-n.ctx.Done():
			return false
		}
	}
}

// pause waits, and reports false if the node has stopped.
func (n *Node) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-n.ctx.Done():
		return false
	}
}

// work returns a Work for a goroutine that must not wait for consensus.
func (n *Node) work() *queue.Work {
	w := n.store.Work()
	w.Hurried = true
	return w
}

// Number is the node's own, or 0 until it has joined.
func (n *Node) Number() uint32 { return n.identity.Load().Number }

// Current reports that the node hears a majority and has the topology that they have.
func (n *Node) Current() bool { return n.store.Now() < n.lease.Load() }

// AwaitMembership reports whether the node knows the cluster's users. It gives a
// node that has just started a moment to become current.
func (n *Node) AwaitMembership() bool {
	const patience = 8 * time.Second
	return n.await(patience, func() bool { return n.everUp }) || n.applied.Load() > 0
}

// AlarmCutOff is why publishers are blocked on a node that is not current.
const AlarmCutOff = "cut off from the rest of the cluster"

// Alarm is why publishers must be blocked for the cluster's sake, or empty.
func (n *Node) Alarm() string {
	if !n.Current() {
		return AlarmCutOff
	}
	if alarm := n.alarm.Load(); alarm != nil {
		return *alarm
	}
	return ""
}

type tcp struct{}

func (tcp) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

func (tcp) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
