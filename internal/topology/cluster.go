package topology

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/wire"
)

// DefaultReplicas is how many nodes hold a quorum queue, unless it asks otherwise.
const DefaultReplicas = 3

// Cluster is what a topology needs in order to be the same on several nodes.
//
// Operations still decide against the local state. Their commands then go through
// Raft, and every node applies them. Another node's command may come in between,
// so applying checks again what it depends on, and fails alike on every node.
type Cluster interface {
	// Propose returns what Apply did, once every reachable node has applied the command.
	Propose(command []byte, owner *Owner) error
	// Here is the place of a queue that lives on this node.
	Here() Place
	// Home is Here, unless this node is drained.
	Home() Place
	// Replicated returns a place with that many replicas. It may take a round of consensus.
	Replicated(replicas int) (Place, error)
	// Open makes the queue or the stub for q, which has its place. It is called
	// under the topology's lock.
	Open(q *Queue, id queue.ID, cfg queue.Config) *queue.Queue
	// Gone reports that the node of a queue that is not durable has stopped since.
	Gone(p Place) bool
}

// Place is where a queue's messages are: on a node, or in a Raft group. It is
// the zero value outside a cluster.
type Place struct {
	Node string
	// Boot is the run of that node in which the queue was declared.
	Boot  uint64
	Group uint32
}

// FoundingGroup holds the replicated queues that a cluster's first node brings with it.
const FoundingGroup = 1

func (p Place) encode() string {
	if p == (Place{}) {
		return ""
	}
	return fmt.Sprintf("%d %d %s", p.Group, p.Boot, p.Node)
}

// placeOf reads a command's place. In a cluster, only what its first node
// declared while it stood alone has none.
func (t *Topology) placeOf(c *command, replicated bool) Place {
	if fields := strings.SplitN(c.source, " ", 3); len(fields) == 3 {
		group, _ := strconv.ParseUint(fields[0], 10, 32)
		boot, _ := strconv.ParseUint(fields[1], 10, 64)
		return Place{fields[2], boot, uint32(group)}
	}
	switch {
	case t.cluster == nil:
		return Place{}
	case replicated:
		return Place{Group: FoundingGroup}
	}
	return t.cluster.Here()
}

// place chooses where a new queue goes: on one node, if replicas is 0. It may let go of
// the lock for a while.
func (t *Topology) place(replicas int) (Place, error) {
	switch {
	case t.cluster == nil:
		return Place{}, nil
	case replicas == 0:
		return t.cluster.Home(), nil
	}
	t.mu.Unlock()
	defer t.mu.Lock()
	return t.cluster.Replicated(replicas)
}

func (s *QueueSpec) replicas() int {
	if s.Type != Quorum {
		return 0
	}
	f, _ := s.Arguments.Get(argGroupSize)
	if n, given := f.Int(); given {
		const most = 9
		return int(min(n, most))
	}
	return DefaultReplicas
}

// Join makes the topology one of a cluster's. It comes before all else.
func (t *Topology) Join(c Cluster) { t.cluster = c }

// Leave makes the topology a lone node's. It is then good only for a Snapshot.
func (t *Topology) Leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cluster, t.index, t.snapshot = nil, 0, nil
	t.plan.Store(nil)
	for v := range t.VHosts() {
		for _, queues := range []iter.Seq[*Queue]{v.Queues(), v.Annexes()} {
			for q := range queues {
				q.Place = Place{}
			}
		}
	}
}

// errConflict means that another node's command came first. The operation decides again.
var errConflict = wire.Errorf(wire.PreconditionFailed, "it has just been changed through another node")

// Apply applies the command that Raft has committed at that index, unless the
// snapshot had it. The owner is that of Propose, on the node that proposed it.
func (t *Topology) Apply(w *queue.Work, index uint64, encoded []byte, owner *Owner) (accessChanged bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if index <= t.index {
		return false, nil
	}
	t.index, t.snapshot = index, nil
	r := &codec.Reader{Rest: encoded}
	c := readCommand(r)
	if c.owner = owner; r.Err != nil {
		return false, r.Err
	}
	return c.op == opPutGrant || c.op == opRemoveUser || c.op == opRemoveVHost, t.apply(w, &c)
}

// Plan returns the cluster's own document, which the topology keeps for it, and
// how often that has been put.
func (t *Topology) Plan() ([]byte, uint64) {
	if p := t.plan.Load(); p != nil {
		return p.arguments, uint64(p.id)
	}
	return nil, 0
}

// PutPlan replaces the plan, and reports false if it is no longer at that version.
func (t *Topology) PutPlan(plan []byte, version uint64) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.commit(nil, command{op: opPutPlan, id: queue.ID(version + 1), arguments: plan}, true)
	if conflicted(err) {
		return false, nil
	}
	return err == nil, err
}

// Found gives the topology its first plan, before it has a Raft group.
func (t *Topology) Found(plan []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.plan.Store(&command{op: opPutPlan, id: 1, arguments: plan})
	t.snapshot = nil
}

// Used reports that something has been declared beyond what a new node has.
func (t *Topology) Used() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	const seeded = 3 // a user, a vhost and a grant
	n := 0
	t.describe(func(command) { n++ })
	return n > seeded
}

// Install makes the topology that of another node's snapshot, by the commands
// that make the difference. What both have is left alone, with its messages.
func (t *Topology) Install(w *queue.Work, snapshot []byte) error {
	r := &codec.Reader{Rest: snapshot}
	_, nextID, index := r.Uint(), queue.ID(r.Uint()), r.Uint()
	var theirs []command
	wanted := map[string]bool{}
	for r.More() {
		theirs = append(theirs, readCommand(r))
		wanted[theirs[len(theirs)-1].identity()] = true
	}
	if r.Err != nil {
		return fmt.Errorf("another node's topology: %w", r.Err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var ours []command
	t.describe(func(c command) { ours = append(ours, c) })
	for _, c := range slices.Backward(ours) {
		if !wanted[c.identity()] {
			_ = t.apply(w, new(c.inverse())) // it may have gone with something else
		}
	}
	have := map[string]bool{}
	t.describe(func(c command) { have[string(c.encode())] = true })
	t.plan.Store(nil)
	for _, c := range theirs {
		if c.op != opPutPlan && have[string(c.encode())] {
			continue
		}
		if err := t.apply(w, &c); err != nil {
			return fmt.Errorf("another node's topology: %w", err)
		}
	}
	t.nextID, t.index, t.snapshot = nextID, index, nil
	t.store.SettleFoundlings(w)
	return nil
}

// identity tells apart what commands put. A document is the same thing whatever it says.
func (c command) identity() string {
	if slices.Contains([]op{opPutVHost, opPutUser, opPutGrant, opPutPolicy, opPutParameter, opPutPlan}, c.op) {
		c.arguments, c.id = nil, 0
	}
	return string(c.encode())
}

// inverse returns the command that takes away what c puts.
func (c command) inverse() command {
	if c.op == opPutGrant {
		return document(opPutGrant, c.vhost, c.name, Grant{User: c.name})
	}
	c.op = map[op]op{
		opPutVHost: opRemoveVHost, opAddExchange: opRemoveExchange, opAddQueue: opRemoveQueue, opBind: opUnbind,
		opAddAnnex: opRemoveAnnex, opPutUser: opRemoveUser, opPutPolicy: opRemovePolicy, opPutParameter: opRemoveParameter,
	}[c.op]
	return c
}

// DropWhere deletes the queues that doomed picks, without asking their nodes.
func (t *Topology) DropWhere(w *queue.Work, doomed func(*Queue) bool) error {
	for v := range t.VHosts() {
		for q := range v.Queues() {
			if !doomed(q) {
				continue
			}
			t.mu.Lock()
			_, err := t.removeQueue(w, q)
			t.mu.Unlock()
			if err != nil && v.Queue(q.Name) == q { // or else another node has deleted it
				return err
			}
		}
	}
	return nil
}
