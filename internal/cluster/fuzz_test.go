package cluster_test

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/cluster"
)

// FuzzPeer sends any frames to a cluster of one, whose queues have messages and a
// consumer. A peer may take or spoil those. But the node must not fail, must serve
// a new queue, and must recover from whatever it has recorded.
func FuzzPeer(f *testing.F) {
	between := []byte("\xfe|\xfe")
	for _, frames := range cluster.Forgeries() {
		f.Add(bytes.Join(frames, between))
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		bubble.Run(t, func(t *testing.T) {
			options := broker.Options{Cluster: &cluster.Options{
				Name: "n0", Peers: map[string]string{"n0": "n0:1"}, Secret: "a secret for tests", Network: new(bubble.Network),
			}}
			node := bubble.Start(t, options)
			bt.AwaitSteady(t, node.Core)
			ch := node.Channel()
			for _, kind := range []string{"quorum", "classic"} {
				ch.DeclareQueue(kind, bt.Durable, amqp.Table{"x-queue-type": kind, "x-dedup-window": 1000, "x-delivery-limit": 1})
				ch.Put(kind, "a", "b", "c")
			}
			ch.Prefetch(2)
			ch.Subscribe("quorum", nil).Next("a")

			forger := cluster.Forger{Node: node.Core.Cluster(), Queue: node.Core.Topology().VHost("/").Queue("quorum")}
			bubble.WantInProportion(t, len(frames), func() {
				for frame := range bytes.SplitSeq(frames, between) {
					forger.Send(t, frame)
					synctest.Wait()
				}
			})
			_ = ch.Conn.CloseDeadline(time.Now().Add(time.Second)) // a forged delivery may have closed it

			ch = node.Channel()
			queue := ch.DeclareQueue("", bt.Exclusive, nil)
			ch.WantQueue(queue)
			options.FS = node.Crash()
			bt.Must(t, node.Close())
			bt.Must(t, bubble.Start(t, options).Close())
		})
	})
}
