package broker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestATransactionOnAReplicatedQueueMayHold32MiB(t *testing.T) {
	t.Parallel()
	const half = 16 << 20
	r := bt.StartCluster(t, 1, broker.Options{MemoryBudget: 512 << 20}).Nodes[0].Raw(t)
	r.Call(&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: bt.Table(map[string]any{"x-queue-type": "quorum"})})
	r.Call(&wire.TxSelect{})
	body := make([]byte, half)
	commit := func(size int) {
		begin := slices.Concat(bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: "q"}), bt.HeaderFrame(1, size, nil))
		message := wire.AppendBody(slices.Grow(begin, size+4*kib), 1, body[:size], 128*kib)
		r.Write(message)
		r.Write(message)
		r.Send(&wire.TxCommit{})
	}
	commit(half - 256) // A message counts for a little more than its body.
	bt.Expect[*wire.TxCommitOk](r)
	commit(half)
	r.WantChannelClose(406, "PRECONDITION_FAILED - transaction is larger than the limit of 33554432 bytes")
	bt.Equal[wire.Method](t, "kept", r.Call(&wire.QueuePurge{Queue: "q"}), &wire.QueuePurgeOk{MessageCount: 2})
}

func TestPastHalfOfTheBudgetTransactionsUnder64KiBHaveASixteenthMore(t *testing.T) {
	t.Parallel()
	const refused = "PRECONDITION_FAILED - open transactions hold more than half"
	node := bt.OpenNode(t, broker.Options{FS: vfs.NewMem(), MemoryBudget: 4096 * kib})
	body := strings.Repeat("x", 3500) // With what it takes to keep, a little under 4 KiB.
	begin := func(messages int) *bt.Raw {
		r := node.Raw(t)
		r.Call(&wire.TxSelect{})
		r.Put("nowhere", slices.Repeat([]string{body}, messages)...)
		return r
	}
	begin(2048 / 4).Sync()
	begin(64 / 4).Sync()
	begin(64/4+1).WantChannelClose(406, refused)
	for range 256/64 - 1 {
		begin(64 / 4).Sync()
	}
	begin(64/4).WantChannelClose(406, refused)
}
