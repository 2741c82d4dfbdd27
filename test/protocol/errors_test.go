package protocol_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// refusal is a method, and the close that it must cause.
type refusal struct {
	method wire.Method
	code   int
	text   string
}

// wantRefusals sends each method on a fresh channel 1 of one connection.
func wantRefusals(t *testing.T, r *bt.Raw, refusals []refusal) {
	t.Helper()
	for _, c := range refusals {
		wantRefused(t, r, c.method, c.code, c.text)
	}
}

// wantRefused checks the close that a method causes, and that it names the method.
func wantRefused(t *testing.T, r *bt.Raw, method wire.Method, code int, text string) {
	t.Helper()
	failed := true
	defer func() {
		if failed {
			t.Logf("in answer to %v %+v", method.ID(), method)
		}
	}()
	r.Send(method)
	if _, ok := method.(*wire.BasicPublish); ok {
		r.Write(bt.HeaderFrame(1, 0, nil))
	}
	var culprit [2]uint16
	if code < 500 {
		closed := r.WantChannelClose(code, text)
		culprit = [2]uint16{closed.ClassID, closed.MethodID}
	} else {
		closed := r.WantConnectionClose(code, text)
		culprit = [2]uint16{closed.ClassID, closed.MethodID}
	}
	bt.Equal(t, "class and method in the close", culprit, [2]uint16{method.ID().Class(), method.ID().Method()})
	failed = false
}

func TestMissingQueuesAndExchangesAreNotFound(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	missing := b.Name()
	noQueue, noExchange := "NOT_FOUND - no "+inVhost("queue", missing), "NOT_FOUND - no "+inVhost("exchange", missing)
	wantRefusals(t, r, []refusal{
		{&wire.QueueDeclare{Queue: missing, Passive: true}, 404, noQueue},
		{&wire.QueueBind{Queue: missing, Exchange: "amq.direct"}, 404, noQueue},
		{&wire.QueuePurge{Queue: missing}, 404, noQueue},
		{&wire.BasicConsume{Queue: missing}, 404, noQueue},
		{&wire.BasicGet{Queue: missing}, 404, noQueue},
		{&wire.ExchangeDeclare{Exchange: missing, Passive: true}, 404, noExchange},
		{&wire.QueueBind{Queue: queue, Exchange: missing}, 404, noExchange},
		{&wire.ExchangeBind{Source: missing, Destination: "amq.direct"}, 404, noExchange},
		{&wire.ExchangeBind{Source: "amq.direct", Destination: missing}, 404, noExchange},
		{&wire.BasicPublish{Exchange: missing}, 404, noExchange},

		{&wire.QueueDeclare{Queue: missing, Passive: true, NoWait: true}, 404, noQueue},
		{&wire.QueueBind{Queue: queue, Exchange: missing, NoWait: true}, 404, noExchange},
		{&wire.BasicConsume{Queue: missing, NoWait: true}, 404, noQueue},
	})
}

func TestReservedNamesAreRefused(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	internal := b.Channel(t).DeclareExchange(b.Name(), "fanout", bt.Internal, nil)
	const onDefault = "ACCESS_REFUSED - operation not permitted on the default exchange"
	wantRefusals(t, r, []refusal{
		{&wire.ExchangeDeclare{Type: "direct", Durable: true}, 403, onDefault},
		{&wire.ExchangeDeclare{Passive: true}, 403, onDefault},
		{&wire.ExchangeDelete{}, 403, onDefault},
		{&wire.QueueBind{Queue: queue, RoutingKey: "k"}, 403, onDefault},
		{&wire.QueueUnbind{Queue: queue, RoutingKey: queue}, 403, onDefault},
		{&wire.ExchangeBind{Source: "amq.direct"}, 403, onDefault},
		{&wire.ExchangeBind{Destination: "amq.direct"}, 403, onDefault},
		{&wire.ExchangeUnbind{Destination: "amq.direct"}, 403, onDefault},
		{&wire.QueueDeclare{Queue: "amq.x"}, 403, "ACCESS_REFUSED - queue name 'amq.x' contains reserved prefix"},
		{&wire.ExchangeDeclare{Exchange: "amq.x", Type: "direct"}, 403, "ACCESS_REFUSED - exchange name 'amq.x' contains reserved prefix"},
		{&wire.ExchangeDelete{Exchange: "amq.direct"}, 403, "ACCESS_REFUSED - deletion of system " + inVhost("exchange", "amq.direct")},
		{&wire.ExchangeDelete{Exchange: "amq.x"}, 403, "ACCESS_REFUSED - deletion of system " + inVhost("exchange", "amq.x")},
		{&wire.BasicPublish{Exchange: internal}, 403, "ACCESS_REFUSED - cannot publish to internal " + inVhost("exchange", internal)},
	})
}

func TestConditionalDeletes(t *testing.T) {
	b := start(t)
	ch, r := b.Channel(t), b.Raw(t)
	exchange := ch.Exchange("direct", nil)
	full, used := ch.BoundQueue(exchange, "k"), ch.Queue(nil)
	ch.Put(full, "a")
	consumer := ch.Subscribe(used, nil)
	refusals := []refusal{
		{&wire.ExchangeDelete{Exchange: exchange, IfUnused: true}, 406, badRequest + inVhost("exchange", exchange) + " in use"},
		{&wire.QueueDelete{Queue: used, IfUnused: true}, 406, badRequest + inVhost("queue", used) + " in use"},
		{&wire.QueueDelete{Queue: full, IfEmpty: true}, 406, badRequest + inVhost("queue", full) + " not empty"},
	}
	wantRefusals(t, r, refusals)

	consumer.Cancel()
	ch.Take(full, "a") // Unacked, so if-empty ignores it.
	for _, c := range slices.Backward(refusals) {
		r.Call(c.method)
	}
	bt.Equal(t, "any left", ch.Conn.HasQueue(full) || ch.Conn.HasQueue(used) || ch.Conn.HasExchange(exchange), false)
}

func TestAnUnknownExchangeTypeIsRefusedByName(t *testing.T) {
	b := start(t)
	r := b.Raw(t)
	r.Send(&wire.ExchangeDeclare{Exchange: b.Name(), Type: "sideways"})
	wantMatch(t, r.WantChannelClose(406, badRequest).ReplyText, "(invalid|unknown) exchange type.*sideways")
}

func TestStreamsAreRefusedByName(t *testing.T) {
	ch := openLeveret(t)
	_, err := ch.QueueDeclare("s", true, false, false, false, table{"x-queue-type": "stream"})
	wantMatch(t, fmt.Sprint(err), `\((406|540)\).*stream`)
	bt.Equal(t, "declared", ch.Conn.Broker.Dial(t).HasQueue("s"), false)
}

func TestWhatRabbitMQDoesNotImplementClosesTheConnection(t *testing.T) {
	b := start(t)
	for _, method := range []wire.Method{
		&wire.BasicPublish{Immediate: true},
		&wire.BasicQos{PrefetchSize: 1},
		&wire.BasicRecover{Requeue: false},
		&wire.ChannelFlow{Active: false},
	} {
		wantRefused(t, b.Raw(t), method, 540, "NOT_IMPLEMENTED - ")
	}
}

func TestBadPropertiesCloseTheChannel(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	for _, c := range []struct {
		properties wire.BasicProperties
		text       string
	}{
		{wire.BasicProperties{Expiration: new("")}, "invalid expiration"},
		{wire.BasicProperties{Expiration: new("-1")}, "invalid expiration"},
		{wire.BasicProperties{Expiration: new("1.5")}, "invalid expiration"},
		{wire.BasicProperties{Expiration: new("soon")}, "invalid expiration"},
		{wire.BasicProperties{UserID: new("somebody-else")}, "user_id property set to 'somebody-else'"},
		{wire.BasicProperties{Headers: bt.Table(fields{"CC": "not an array"})}, ""},
		{wire.BasicProperties{Headers: bt.Table(fields{"BCC": 1})}, ""},
	} {
		r.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, c.properties.Append(nil), "refused"))
		r.WantChannelClose(406, badRequest+c.text)
	}
	b.Channel(t).WantQueue(queue)
}

func TestWhatIsNotAnError(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	missing := b.Name()
	bt.Equal[wire.Method](t, "reply", r.Call(&wire.QueueDelete{Queue: missing}), &wire.QueueDeleteOk{MessageCount: 0})
	bt.Equal[wire.Method](t, "reply", r.Call(&wire.BasicCancel{ConsumerTag: "c"}), &wire.BasicCancelOk{ConsumerTag: "c"})
	bt.Equal[wire.Method](t, "reply", r.Call(&wire.ChannelFlow{Active: true}), &wire.ChannelFlowOk{Active: true})
	for _, method := range []wire.Method{
		&wire.ExchangeDelete{Exchange: missing},
		&wire.QueueUnbind{Queue: queue, Exchange: "amq.direct", RoutingKey: "never bound"},
		&wire.QueueUnbind{Queue: missing, Exchange: missing},
		&wire.ExchangeUnbind{Source: missing, Destination: missing},
		&wire.TxSelect{}, &wire.TxSelect{},
		&wire.ChannelClose{}, &wire.ChannelOpen{},
		&wire.ConfirmSelect{}, &wire.ConfirmSelect{},
	} {
		r.Call(method)
	}
}

func TestNoWaitMethodsActAndSendNoReply(t *testing.T) {
	b := start(t)
	r, queue, outer, inner := b.Raw(t), b.Name(), b.Name(), b.Name()
	r.Send(
		&wire.ExchangeDeclare{Exchange: outer, Type: "fanout", NoWait: true},
		&wire.ExchangeDeclare{Exchange: inner, Type: "fanout", Durable: true, NoWait: true},
		&wire.QueueDeclare{Queue: queue, Durable: true, NoWait: true},
		&wire.ExchangeBind{Source: outer, Destination: inner, NoWait: true},
		&wire.QueueBind{Queue: queue, Exchange: inner, NoWait: true},
		&wire.QueuePurge{Queue: queue, NoWait: true},
		&wire.BasicConsume{Queue: queue, ConsumerTag: "c", NoAck: true, NoWait: true},
	)
	r.Write(bt.MessageFrames(1, wire.BasicPublish{Exchange: outer}, nil, "a"))
	r.WantDelivery("a")
	r.Send(
		&wire.BasicCancel{ConsumerTag: "c", NoWait: true},
		&wire.ExchangeUnbind{Source: outer, Destination: inner, NoWait: true},
		&wire.QueueDelete{Queue: queue, NoWait: true},
		&wire.ExchangeDelete{Exchange: outer, IfUnused: true, NoWait: true},
		&wire.ConfirmSelect{NoWait: true},
	)
	r.Put(queue, "unroutable")
	bt.Expect[*wire.BasicAck](r)
	conn := b.Dial(t)
	bt.Equal(t, "any left", conn.HasQueue(queue) || conn.HasExchange(outer), false)
}

func TestALongReplyTextIsCut(t *testing.T) {
	r := start(t).Raw(t)
	name := strings.Repeat("n", 255)
	r.Send(&wire.BasicGet{Queue: name})
	bt.Equal(t, "text", r.WantChannelClose(404, "").ReplyText, ("NOT_FOUND - no queue '" + name)[:252]+"...")
}

func TestAClosingChannelIgnoresAllButClose(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	r.Send(&wire.BasicGet{Queue: b.Name()})
	bt.Expect[*wire.ChannelClose](r)
	r.Put(queue, "ignored")
	r.Send(&wire.QueueDelete{Queue: queue})
	r.Call(&wire.ChannelClose{ReplyCode: 200})
	r.Send(&wire.ChannelCloseOk{})
	r.Call(&wire.ChannelOpen{})
	r.Send(&wire.BasicGet{Queue: queue})
	bt.Expect[*wire.BasicGetEmpty](r)
}

func TestMethodsThatNoChannelTakesCloseTheConnection(t *testing.T) {
	b := start(t)
	for _, method := range []wire.Method{&wire.BasicCancelOk{}, &wire.ConnectionClose{}} {
		r := b.Raw(t)
		r.Write(bt.MethodFrame(1, method))
		r.WantConnectionClose(503, "COMMAND_INVALID - ")
	}
}

func TestAPublishWithoutItsContentIsWhatTheCloseNames(t *testing.T) {
	r := start(t).Raw(t)
	r.Send(&wire.BasicPublish{}, &wire.BasicQos{})
	closed := r.WantConnectionClose(505, "UNEXPECTED_FRAME - ")
	bt.Equal(t, "method", []uint16{closed.ClassID, closed.MethodID}, []uint16{60, 40})
}
