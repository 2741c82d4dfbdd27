package cluster_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func TestARemovalSaysWhatCanBeKnownOfTheLoss(t *testing.T) {
	bubble.Run(t, func(t *testing.T) {
		network, peers := new(bubble.Network), map[string]string{"n0": "n0:1", "n1": "n1:1", "n2": "n2:1"}
		start := func(name string, disk vfs.FS) *bubble.Node {
			return bubble.Start(t, broker.Options{FS: disk, Cluster: &cluster.Options{Name: name, Peers: peers, Secret: "a secret for tests", Network: network}})
		}
		wantRefusal := func(at *bubble.Node, text string) {
			t.Helper()
			if _, err := at.Core.Cluster().Remove("n2", false); err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("the answer is %v, want %q", err, text)
			}
		}
		n0, n1, n2 := start("n0", nil), start("n1", nil), start("n2", nil)
		bt.AwaitSteady(t, n0.Core, n1.Core, n2.Core)
		ch := n2.Channel()
		ch.Put(ch.DeclareQueue("replicated", bt.Durable, amqp.Table{"x-queue-type": "quorum"}), "safe")
		for i := range 6 {
			ch.DeclareQueue(fmt.Sprint("empty", i), bt.Durable, nil)
		}
		ch.Put(ch.DeclareQueue("orders", bt.Durable, amqp.Table{"x-delayed-retry-min": 3_600_000}), "retried", "unacked", "ready")
		retried, _, err := ch.Get("orders", false)
		bt.Must(t, err)
		bt.Must(t, retried.Reject(true))
		_, _, err = ch.Get("orders", false)
		bt.Must(t, err)
		time.Sleep(time.Second)
		ch.WantReady("orders", 1)
		wantRefusal(n0, "would delete 7 classic queues with 3 messages: queue 'orders' in vhost '/' (3), queue 'empty0' in vhost '/' (0), ")
		wantRefusal(n2, "'empty3' in vhost '/' (0), and 2 more; delete the durable ones first")

		bt.Must(t, n2.Close())
		bt.Must(t, n1.Close())
		n1 = start("n1", n1.Core.FS())
		time.Sleep(5 * time.Second)
		bt.AwaitSteady(t, n0.Core, n1.Core)
		wantRefusal(n0, "with 3 messages at the node's last report (it does not answer): queue 'orders' in vhost '/' (3)")
		wantRefusal(n1, "with an unknown number of messages (the node does not answer): queue 'empty0' in vhost '/' (unknown)")

		var loss struct {
			Current bool
			Queues  []map[string]any
		}
		bt.Must(t, json.Unmarshal([]byte(n1.Call("DELETE", "/api/cluster/nodes/n2?force=true", "")), &loss))
		bt.Equal(t, "current, and the queues", []any{loss.Current, len(loss.Queues)}, []any{false, 7})
		bt.Equal(t, "the last", loss.Queues[6], map[string]any{"vhost": "/", "name": "orders", "durable": true, "messages": nil})
	})
}
