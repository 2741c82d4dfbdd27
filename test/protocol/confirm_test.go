package protocol_test

import (
	"fmt"
	"slices"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// readConfirms reads until messages 1 to count each have exactly one confirm,
// and returns those that were nacked.
func readConfirms(t *testing.T, r *bt.Raw, count uint64) (nacked []uint64) {
	t.Helper()
	confirmed := map[uint64]bool{}
	for uint64(len(confirmed)) < count {
		var tag uint64
		var multiple, refused bool
		switch method := r.Next().(type) {
		case *wire.BasicAck:
			tag, multiple = method.DeliveryTag, method.Multiple
		case *wire.BasicNack:
			tag, multiple, refused = method.DeliveryTag, method.Multiple, true
		default:
			t.Fatalf("got %v %+v, want a confirm", method.ID(), method)
		}
		if tag < 1 || tag > count || confirmed[tag] {
			t.Fatalf("confirm of %d is out of range or repeated", tag)
		}
		for each := tag; each == tag || multiple && each > 0; each-- {
			if refused && !confirmed[each] {
				nacked = append(nacked, each)
			}
			confirmed[each] = true
		}
	}
	r.Sync()
	slices.Sort(nacked)
	return nacked
}

var persistent = wire.BasicProperties{DeliveryMode: new(uint8(2))}.Append(nil)

func TestEveryPublishAfterSelectIsConfirmedOnce(t *testing.T) {
	b := start(t)
	ch := b.Channel(t)
	r, durable := withQueue(t, b)
	transient := ch.DeclareQueue(b.Name(), bt.Transient, nil)
	full := ch.Queue(table{"x-max-length": 1, "x-overflow": "reject-publish"})
	ch.Put(full, "only")
	r.Put(durable, "not counted")
	r.Call(&wire.ConfirmSelect{})

	const count = 700
	keys := []string{full, durable, durable, "amq.nowhere", transient, durable, ch.Queue(quorum)}
	var burst [][]byte
	var refused []uint64
	for n := range uint64(count) {
		key := keys[n%uint64(len(keys))]
		burst = append(burst, bt.MessageFrames(1, wire.BasicPublish{RoutingKey: key}, []wire.Properties{nil, persistent}[n%2], "m"))
		if key == full {
			refused = append(refused, n+1)
		}
	}
	r.Write(burst...)
	bt.Equal(t, "nacked", readConfirms(t, r, count), refused)
	ch.WantReady(durable, 301)
}

func TestAReturnComesWithContentBeforeTheAck(t *testing.T) {
	r := start(t).Raw(t)
	r.Call(&wire.ConfirmSelect{})
	r.Write(bt.MessageFrames(1, wire.BasicPublish{Exchange: "amq.direct", RoutingKey: "unbound", Mandatory: true}, persistent, "back"))
	bt.Equal(t, "return", *bt.Expect[*wire.BasicReturn](r), wire.BasicReturn{ReplyCode: 312, ReplyText: "NO_ROUTE", Exchange: "amq.direct", RoutingKey: "unbound"})
	bt.Equal(t, "content", r.Content(), bt.Content{Properties: persistent, Body: "back", FrameSizes: []int{4}})
	bt.Equal(t, "nacked", readConfirms(t, r, 1), nil)
}

func TestOnlyMandatoryMessagesAreReturned(t *testing.T) {
	r := start(t).Raw(t)
	r.Put("amq.nowhere", "dropped")
	r.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: "amq.nowhere", Mandatory: true}, nil, "returned"))
	bt.Expect[*wire.BasicReturn](r)
	bt.Equal(t, "body", r.Content().Body, "returned")
	r.Sync()
}

func TestAMissingExchangeClosesTheChannelWithNoNack(t *testing.T) {
	b := start(t)
	r := b.Raw(t)
	r.Call(&wire.ConfirmSelect{})
	wantRefused(t, r, &wire.BasicPublish{Exchange: b.Name()}, 404, "NOT_FOUND - no exchange")
}

func TestConfirmsAndTransactionsExcludeEachOther(t *testing.T) {
	r := start(t).Raw(t)
	r.Call(&wire.ConfirmSelect{})
	wantRefused(t, r, &wire.TxSelect{}, 406, badRequest+"cannot switch from confirm to tx")
	r.Call(&wire.TxSelect{})
	wantRefused(t, r, &wire.ConfirmSelect{}, 406, badRequest+"cannot switch from tx to confirm")
}

func TestConcurrentPublishersKeepTheirOrderAndLoseNothing(t *testing.T) {
	const publishers, each = 4, 500
	b := start(t)
	forEachQueueType(t, b, func(t *testing.T, ch *bt.Channel, args table) {
		queue := ch.Queue(args)
		ch.Prefetch(50)
		consumer := ch.Subscribe(queue, nil)
		var clients []*bt.Raw
		for range publishers {
			r := b.Raw(t)
			r.Call(&wire.ConfirmSelect{})
			clients = append(clients, r)
		}
		for n := range each {
			for id, r := range clients {
				r.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, persistent, fmt.Sprint(id, n)))
			}
		}
		var next [publishers]int
		for range publishers * each {
			delivery := bt.Receive(t, "a delivery", consumer.Deliveries)
			id := int(delivery.Body[0] - '0')
			bt.Equal(t, "publisher and number", string(delivery.Body), fmt.Sprint(id, next[id]))
			next[id]++
			bt.Must(t, delivery.Ack(false))
		}
		consumer.Cancel()
		for _, r := range clients {
			bt.Equal(t, "nacked", readConfirms(t, r, each), nil)
		}
	})
}
