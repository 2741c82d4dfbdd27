package check_test

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

var quorum = amqp.Table{"x-queue-type": "quorum"}

// withBothKinds returns a cluster whose first node has a classic queue and a replica.
func withBothKinds(t *testing.T, nodes int) (*bt.Cluster, contents) {
	t.Helper()
	c := bt.StartCluster(t, nodes, broker.Options{Sizes: sizes})
	ch := c.Nodes[0].Channel(t)
	want := contents{
		"classic": fill(ch, ch.DeclareQueue("classic", bt.Durable, nil), 100, 110),
		"quorum":  fill(ch, ch.DeclareQueue("quorum", bt.Durable, quorum), 200, 210),
	}
	c.AwaitSteady(t)
	awaitHoldings(t, c.Nodes[0], want)
	return c, want
}

func awaitHoldings(t *testing.T, n *bt.Node, want contents) {
	t.Helper()
	for name, numbers := range want {
		bt.Eventually(t, "whether the node has all of "+name, func() bool {
			q := n.Core.Topology().VHost("/").Queue(name)
			return q != nil && slices.Equal(numbersIn(t, q), numbers)
		}, true)
	}
}

func TestDamageToASegmentOfANodeCostsItsReplicasNothing(t *testing.T) {
	for victim, standing := range map[int]broker.Standing{105: broker.Stays, 205: broker.Rejoins} {
		t.Run(string(standing), func(t *testing.T) {
			t.Parallel()
			c, want := withBothKinds(t, 3)
			number, disk := c.Nodes[0].Core.Cluster().Number(), c.Options[0].FS.(*vfs.Mem)
			bt.Must(t, c.Nodes[0].Close())
			bt.Equal(t, "the status", verify(t, disk).Status, check.Sound)
			flip(t, disk, segment.Dir, bt.Body(victim, 100))
			bt.Equal(t, "the standing", repair(t, disk).Standing, standing)

			n := c.Start(t, 0)
			c.AwaitSteady(t)
			want["classic"], want["quorum"] = without(want["classic"], victim), append(want["quorum"], fill(n.Channel(t), "quorum", 300, 302)...)
			awaitHoldings(t, n, want)
			bt.Equal(t, "whether it has kept its number", n.Core.Cluster().Number() == number, standing == broker.Stays)
		})
	}
}

func TestANodeWithAHoleInItsJournalComesBackAsANewMemberWithItsClassicQueues(t *testing.T) {
	t.Parallel()
	c, want := withBothKinds(t, 3)
	n := c.Nodes[0]
	number, ch := n.Core.Cluster().Number(), n.Channel(t)
	// The node knows of these two only from Raft entries that follow the hole.
	want["later"] = fill(ch, ch.DeclareQueue("later", bt.Durable, nil), 300, 305)
	fill(ch, ch.DeclareQueue("deleted", bt.Durable, nil), 400, 405)
	ch.Delete("deleted")
	disk := crash(t, n, c.Options[0].FS.(*vfs.Mem))
	flip(t, disk, journal.Dir, bt.Body(205, 100))
	r := repair(t, disk)
	bt.Equal(t, "the standing", r.Standing, broker.Rejoins)

	c.Options[0].FS = disk
	bt.Must(t, c.Start(t, 0).Close()) // It may be stopped before it has joined.
	n = c.Start(t, 0)
	c.AwaitSteady(t)
	awaitHoldings(t, n, want)
	if n.Core.Cluster().Number() == number {
		t.Error("it votes under its old number")
	}
	c.Nodes[1].Channel(t).Take("later", string(bt.Body(300, 500)))
	bt.Equal(t, "the queues that nothing names", len(n.Core.Store().Foundlings()), 0)
}

func TestANodeThatItsClusterCannotDoWithoutKeepsItsReplicas(t *testing.T) {
	t.Parallel()
	c, want := withBothKinds(t, 2)
	holed := crash(t, c.Nodes[0], c.Options[0].FS.(*vfs.Mem))
	c.Options[0].FS = clone(holed)
	bt.Must(t, c.Start(t, 0).Close())

	disk := c.Options[0].FS.(*vfs.Mem)
	flip(t, disk, segment.Dir, bt.Body(205, 100))
	before := files(t, disk)
	r, err := tryRepair(disk)
	bt.Must(t, err)
	bt.Equal(t, "the outcome", [2]any{r.Status, r.Standing}, [2]any{check.Damaged, broker.Borrows})
	bt.Equal(t, "the files", files(t, disk), before)

	want["classic"] = without(want["classic"], 105)
	flip(t, holed, journal.Dir, bt.Body(105, 100))
	bt.Equal(t, "the standing", repair(t, holed).Standing, broker.Detaches)
	bt.Equal(t, "the classic queue of the lone node", held(t, holed)["classic"], want["classic"])
}
