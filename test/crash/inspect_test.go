package crash_test

import (
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// The bodies that an inspection publishes.
const (
	probe  = "probe"  // through the fanout exchange, to show its bindings
	marker = "marker" // behind all else in a queue, to show where it ends
)

// inspection finds out what a broker holds for one client, and uses it up.
//
// Messages are still on the move: expiring, coming due, being dead-lettered. So
// each queue gets a marker, which takes the slowest way that a message can and
// ends as a dead letter. Once all markers have arrived, nothing is behind them.
type inspection struct {
	findings
	t       *testing.T
	raw     *bt.Raw
	prefix  string
	markers int // on their way
}

func inspect(t *testing.T, b *bt.Broker, httpAddr, prefix string) *findings {
	t.Helper()
	in := &inspection{findings: findings{facts: map[string]bool{}}, t: t, raw: b.Raw(t), prefix: prefix}
	defer in.raw.Close()
	for _, exchange := range []string{fanout, spare, delayed} {
		in.facts[exchangeFact(exchange)] = in.exists(&wire.ExchangeDeclare{Exchange: prefix + exchange, Passive: true})
	}
	var consume, publish [][]byte
	for _, queue := range allQueues {
		in.facts[bindingFact(queue)] = false
		if in.facts[queueFact(queue)] = in.exists(&wire.QueueDeclare{Queue: prefix + queue, Passive: true}); !in.facts[queueFact(queue)] {
			continue
		}
		consume = append(consume, bt.MethodFrame(1, &wire.BasicConsume{Queue: prefix + queue, ConsumerTag: queue, NoWait: true}))
		publish = append(publish, in.marker(queue))
		in.markers++
	}
	if in.facts[queueFact(later)] && in.facts[exchangeFact(delayed)] {
		in.raw.Call(&wire.QueueBind{Queue: prefix + later, Exchange: prefix + delayed})
	}
	in.raw.Write(consume...)
	if in.facts[exchangeFact(fanout)] {
		in.raw.Write(bt.MessageFrames(1, wire.BasicPublish{Exchange: prefix + fanout}, nil, probe))
	}
	in.raw.Write(publish...)
	for in.markers > 0 {
		in.receive()
	}
	in.peekLost(httpAddr)
	return &in.findings
}

func (in *inspection) exists(passive wire.Method) bool {
	in.raw.Send(passive)
	closed, missing := in.raw.Next().(*wire.ChannelClose)
	if missing {
		bt.Equal(in.t, "the reply code", closed.ReplyCode, wire.NotFound)
		in.raw.Send(&wire.ChannelCloseOk{})
		in.raw.Call(&wire.ChannelOpen{})
	}
	return !missing
}

func (in *inspection) marker(queue string) []byte {
	if queue == later && in.facts[exchangeFact(delayed)] {
		delay := wire.BasicProperties{Headers: bt.Table(map[string]any{"x-delay": int64(waitMillis)})}
		return bt.MessageFrames(1, wire.BasicPublish{Exchange: in.prefix + delayed}, delay.Append(nil), marker)
	}
	return bt.MessageFrames(1, wire.BasicPublish{RoutingKey: in.prefix + queue}, nil, marker)
}

func (in *inspection) receive() {
	deliver, content := bt.Expect[*wire.BasicDeliver](in.raw), in.raw.Content()
	queue, headers := deliver.ConsumerTag, content.Properties.Headers()
	diedIn, _ := headers.Get("x-first-death-queue")
	death, _ := headers.Get("x-first-death-reason")
	count, _ := headers.Get("x-delivery-count")
	returns, _ := count.Int()
	id := identify(in.prefix, queue, content.Body, string(diedIn.Data))
	switch {
	case content.Body == probe:
		in.facts[bindingFact(id.origin)] = true
	case content.Body != marker:
		in.messages = append(in.messages, sighting{id, queue, len(content.Body), deliver.Redelivered, int(returns), string(death.Data)})
	case queue == dead:
		in.markers--
	case queue == orphaned:
		in.markers--
		in.raw.Send(&wire.BasicReject{DeliveryTag: deliver.DeliveryTag, Requeue: true})
	default:
		in.raw.Send(&wire.BasicReject{DeliveryTag: deliver.DeliveryTag, Requeue: queueKinds[queue].retries && returns == 0})
	}
}

// wantNoComplaint fails the test if the broker's log tells of an error, such as
// damage: a crash causes none.
func wantNoComplaint(t *testing.T, log string) {
	t.Helper()
	if strings.Contains(log, "level=ERROR") {
		t.Fatalf("the broker complains:\n%s", log)
	}
}
