package cli

import (
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func commandsAt(t *testing.T, b *brokertest.Broker) *harness {
	return &harness{t: t, url: "http://guest:guest@" + b.HTTPAddr()}
}

func (h *harness) clusterNow() *clusterInfo {
	h.t.Helper()
	c := new(clusterInfo)
	h.json(c, "cluster", "status")
	return c
}

func TestClusterCommandsTellALoneNodeHowToBecomeAMember(t *testing.T) {
	h := startBroker(t)
	wantText(t, h.ok("cluster"), "No cluster", "--node NAME", "LEVERET_CLUSTER_SECRET")
	for _, command := range []string{"add n1 127.0.0.1:1", "remove n1", "drain n1", "rebalance"} {
		h.fails("first member", strings.Fields("cluster "+command)...)
	}
}

func TestAClusterIsDrainedGrownAndShrunkFromAnyNode(t *testing.T) {
	t.Parallel()
	servers := brokertest.StartServers(t, 3, brokertest.Config{})
	h, other := commandsAt(t, servers[0]), commandsAt(t, servers[1])
	h.ok("cluster", "rebalance")
	for _, name := range strings.Fields("a b c d e f g h") {
		h.ok("queues", "declare", name, "--arg", "x-queue-type=quorum")
	}
	h.ok("queues", "declare", "homely")
	wantText(t, other.ok("cluster", "status"), "can lose 1 node", "NODE ADDRESS LEADERS REPLICAS CLASSIC STATE", "8 1 up")

	other.ok("cluster", "drain", "n0")
	brokertest.Equal(t, "leaders of the drained node", other.clusterNow().member("n0").Leaders, 0)
	wantText(t, h.ok("cluster"), "0 8 1 up, drained")
	other.ok("cluster", "drain", "n0", "--undo")
	h.fails("no node 'n9'", "cluster", "drain", "n9")
	h.fails("HOST:PORT", "cluster", "add", "n3", "nowhere")

	added := servers.StartNext(t)
	wantText(t, h.ok("cluster", "add", "n3", added.Config.Cluster.Peers["n3"]), "has joined")
	h.ok("cluster", "rebalance")
	for _, n := range h.clusterNow().Nodes {
		if n.Leaders == 0 || n.Replicas == 0 {
			t.Errorf("after a rebalance: %+v", n)
		}
	}

	servers[0].Dial(t).Channel().Put("homely", "a", "b")
	for _, at := range []*harness{h, other} {
		at.fails("would delete 1 classic queue with 2 messages: queue 'homely' in vhost '/' (2)", "cluster", "remove", "n0")
	}
	wantText(t, h.ok("cluster", "remove", "n0", "--force"), "Deleting 1 classic queue with 2 messages:", `"homely" in vhost "/": 2 messages`)
	brokertest.Eventually(t, "nodes", func() int { return len(other.clusterNow().Nodes) }, 3)
	other.fails("no queue 'homely'", "queues", "show", "homely")
	if err := servers[0].Close(); err == nil || !strings.Contains(err.Error(), "removed") {
		t.Errorf("the removed node stopped with %v", err)
	}

	other.ok("cluster", "rebalance")
	commandsAt(t, servers[2]).ok("queues", "declare", "stranded")
	servers[2].Stop(t)
	brokertest.Eventually(t, "queues at risk", func() int { return other.clusterNow().Counts["at_risk"] }, 8)
	wantText(t, other.ok("cluster"), "cannot lose another node", "DOWN", "Stopped: 1 queue", "/ stranded n2 (down)", "One failure from stopping: 8 queues")
	other.fails("needed for a majority", "cluster", "remove", "n3")
}

func TestAStoppedNodeIsDetachedWithConsent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node := brokertest.StartServers(t, 1, brokertest.Config{DataDir: dir})[0]
	h := commandsAt(t, node)
	h.ok("queues", "declare", "orders", "--arg", "x-queue-type=quorum")
	node.Dial(t).Channel().Put("orders", "kept")
	h.fails("in use", "cluster", "detach", "--data-dir", dir, "--yes")
	node.Stop(t)

	h.fails("not a data directory", "cluster", "detach", "--data-dir", t.TempDir())
	h.fails("add --yes", "cluster", "detach", "--data-dir", dir)
	wantText(t, h.ok("cluster", "detach", "--data-dir", dir, "--yes"), "/ orders 1", "Detached")
	h.fails("does not belong to a cluster", "cluster", "detach", "--data-dir", dir, "--yes")
	brokertest.StartLeveret(t, brokertest.Config{DataDir: dir}).Dial(t).Channel().WantQueue("orders", "kept")
}
