package brokertest

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/testport"
	"github.com/leveret-mq/leveret/internal/topology"
)

// clusterVariable has Start return one node of a cluster of three. Its value says
// where the test's queues are: local, remote (on another node) or quorum.
const clusterVariable = "LEVERET_TEST_CLUSTER"

// Cluster is nodes called n0, n1 and so on, in this process and in memory.
type Cluster struct {
	Nodes []*Node
	// Options are what each node starts with.
	Options []broker.Options
}

// NewCluster prepares that many nodes from o, and starts none.
func NewCluster(t testing.TB, size int, o broker.Options) *Cluster {
	t.Helper()
	c, peers := &Cluster{Nodes: make([]*Node, size)}, map[string]string{}
	log := cmp.Or(o.Logger, slog.New(slog.NewTextHandler(t.Output(), nil)))
	for i := range size {
		name := fmt.Sprint("n", i)
		peers[name] = testport.Reserve(t)
		o.FS, o.Logger = vfs.NewMem(), log.With("at", name)
		o.Cluster = &cluster.Options{Name: name, Peers: peers, Secret: "a secret for tests"}
		c.Options = append(c.Options, o)
	}
	return c
}

// StartCluster starts that many nodes, and waits until they are one cluster.
func StartCluster(t testing.TB, size int, o broker.Options) *Cluster {
	t.Helper()
	c := NewCluster(t, size, o)
	for i := range size {
		c.Start(t, i)
	}
	c.AwaitSteady(t)
	return c
}

// Start starts a node, or starts it again.
func (c *Cluster) Start(t testing.TB, i int) *Node {
	t.Helper()
	c.Nodes[i] = OpenNode(t, c.Options[i])
	return c.Nodes[i]
}

// AwaitSteady is the function of that name, for the nodes that run.
func (c *Cluster) AwaitSteady(t testing.TB) {
	t.Helper()
	var running []*broker.Broker
	for _, n := range c.Nodes {
		if n != nil && n.Core != nil {
			running = append(running, n.Core)
		}
	}
	AwaitSteady(t, running...)
}

// AwaitSteady waits until every node is current, and sees the others up, every
// group led and nothing on the move.
func AwaitSteady(t testing.TB, running ...*broker.Broker) {
	t.Helper()
	for _, core := range running {
		AwaitStatus(t, &Node{Core: core}, "a steady cluster", func(s cluster.Status) bool {
			up := 0
			for _, node := range s.Nodes {
				if node.Member && node.Up {
					up++
				}
			}
			return s.Current && up == len(running) &&
				!slices.ContainsFunc(append(s.Groups, s.Topology), func(g cluster.GroupStatus) bool { return g.Leader == "" || g.Moving })
		})
	}
}

// AwaitStatus waits until the cluster, as one node sees it, is as wanted.
func AwaitStatus(t testing.TB, n *Node, what string, wanted func(cluster.Status) bool) {
	t.Helper()
	timeout := time.After(Patience)
	for node := n.Core.Cluster(); ; {
		changed := node.Changed()
		if wanted(node.Status()) {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			t.Fatalf("waited %v for %s; the status is %+v", Patience, what, node.Status())
		}
	}
}

// Clustered reports that Start returns a node of a cluster.
func Clustered() bool { return os.Getenv(clusterVariable) != "" }

// NeedClassicByDefault skips the test if queues that name no type are quorum queues.
func NeedClassicByDefault(t testing.TB) {
	t.Helper()
	if os.Getenv(clusterVariable) == "quorum" {
		t.Skip("queues that name no type are quorum queues, and this test is about classic ones")
	}
}

// startInCluster returns a node whose queues are where clusterVariable says, or nil.
func startInCluster(t testing.TB) *Broker {
	t.Helper()
	o := broker.Options{MemoryBudget: 1 << 30}
	where := os.Getenv(clusterVariable)
	switch where {
	case "":
		return nil
	case "quorum":
		o.DefaultQueueType = topology.Quorum
	case "local", "remote":
	default:
		t.Fatalf("%s must be local, remote or quorum, not %q", clusterVariable, where)
	}
	c := StartCluster(t, 3, o)
	if where != "local" {
		Must(t, c.Nodes[0].Core.Cluster().Drain("n0", true)) // so new queues are put elsewhere
		AwaitStatus(t, c.Nodes[0], "n0 to lead nothing", func(s cluster.Status) bool {
			return !slices.ContainsFunc(s.Groups, func(g cluster.GroupStatus) bool { return g.Leader == "" || g.Leader == "n0" })
		})
	}
	return c.Nodes[0].Broker
}
