package protocol_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// bystander is a well-behaved client that holds an unacked message and a backlog
// while another client misbehaves.
type bystander struct {
	ch       *bt.Channel
	queue    string
	consumer *bt.Consumer
	held     amqp.Delivery
}

func newBystander(t *testing.T, b *bt.Broker) *bystander {
	ch := b.Channel(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "held", "waiting")
	ch.Prefetch(1)
	consumer := ch.Subscribe(queue, nil)
	return &bystander{ch, queue, consumer, consumer.Next("held")}
}

func (s *bystander) wantUnharmed(t *testing.T) {
	t.Helper()
	bt.Must(t, s.held.Ack(false))
	s.consumer.Want("waiting")
	s.ch.Put(s.queue, "new")
	s.ch.Conn.Broker.Channel(t).WantQueue(s.queue, "new")
}

type badInput struct {
	frames [][]byte
	code   int
}

// wantEachToCloseOnlyItsConnection sends each input on a connection with channel 1 open.
func wantEachToCloseOnlyItsConnection(t *testing.T, b *bt.Broker, inputs map[string]badInput) {
	for name, input := range inputs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			other, r := newBystander(t, b), b.Raw(t)
			r.Write(input.frames...)
			closed := r.WantConnectionClose(input.code, wire.ReplyCode(input.code).String()+" - ")
			wantMatch(t, closed.ReplyText, ` - \S`)
			other.wantUnharmed(t)
		})
	}
}

func frames(each ...[]byte) [][]byte { return each }

func bodyFrame(channel uint16, body string) []byte {
	return bt.Frame(wire.FrameBody, channel, []byte(body))
}

var publishFrame = bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: "nowhere"})

func TestBadFramesCloseOnlyTheirConnection(t *testing.T) {
	qos := bt.MethodFrame(1, &wire.BasicQos{})
	wantEachToCloseOnlyItsConnection(t, start(t), map[string]badInput{
		"wrong end octet":      {frames(qos[:len(qos)-1], []byte{0}), 501},
		"unknown frame type":   {frames(bt.Frame(9, 1, nil)), 501},
		"frame of 4 GiB":       {frames([]byte{wire.FrameMethod, 0, 1, 0xff, 0xff, 0xff, 0xff}), 501},
		"queue name not UTF-8": {frames(bt.MethodFrame(1, &wire.QueueDeclare{Queue: "\xff\xfe"})), 501},

		"channel opened twice":        {frames(bt.MethodFrame(1, &wire.ChannelOpen{})), 504},
		"method on unopened channel":  {frames(bt.MethodFrame(2, &wire.BasicQos{})), 504},
		"channel method on channel 0": {frames(bt.MethodFrame(0, &wire.BasicQos{})), 504},
		"opening channel 0":           {frames(bt.MethodFrame(0, &wire.ChannelOpen{})), 504},

		"header without publish":    {frames(bt.HeaderFrame(1, 1, nil)), 505},
		"body without publish":      {frames(bodyFrame(1, "a")), 505},
		"body in place of header":   {frames(publishFrame, bodyFrame(1, "a")), 505},
		"method in place of header": {frames(publishFrame, qos), 505},
		"header in place of body":   {frames(publishFrame, bt.HeaderFrame(1, 1, nil), bt.HeaderFrame(1, 1, nil)), 505},
		"method amid the body":      {frames(publishFrame, bt.HeaderFrame(1, 2, nil), bodyFrame(1, "a"), qos), 505},
		"heartbeat on channel 1":    {frames(bt.Frame(wire.FrameHeartbeat, 1, nil)), 505},
	})
}

// RabbitMQ meets most of these with an internal error, or not at all.
func TestMalformedPayloadsCloseOnlyTheirConnection(t *testing.T) {
	method := func(payload string) [][]byte { return frames(bt.Frame(wire.FrameMethod, 1, []byte(payload))) }
	declare := func(args string) [][]byte {
		return frames(bt.MethodFrame(1, &wire.QueueDeclare{Arguments: wire.Table(args)}))
	}
	publish := func(props []byte) [][]byte { return frames(publishFrame, bt.HeaderFrame(1, 0, props)) }
	wantEachToCloseOnlyItsConnection(t, startOwn(t), map[string]badInput{
		"empty method frame":          {method(""), 501},
		"method cut short":            {method("\x00\x32\x00\x0a\x00\x00\x09q"), 501},
		"publish cut short":           {method("\x00\x3c\x00\x28\x00\x00\x00\x09k"), 501},
		"ack cut short":               {method("\x00\x3c\x00\x50\x00"), 501},
		"unknown class":               {method("\x00\x63\x00\x0a"), 540},
		"unknown method":              {method("\x00\x3c\x00\x63"), 540},
		"field type U in arguments":   {declare("\x01kU\x00\x01"), 501},
		"string that overruns table":  {declare("\x01kS\xff\xff\xff\xff"), 501},
		"field type U in headers":     {publish(wire.BasicProperties{Headers: wire.Table("\x01kU\x00\x01")}.Append(nil)), 501},
		"property flagged but absent": {publish([]byte{0x80, 0}), 501},
		"content header cut short":    {frames(publishFrame, bt.Frame(wire.FrameHeader, 1, []byte{0, 60, 0})), 501},
	})
}

// The protocol leaves open which code these get.
func TestOtherMisuseClosesOnlyItsConnection(t *testing.T) {
	b := start(t)
	for name, input := range map[string][][]byte{
		"body longer than its header says": frames(publishFrame, bt.HeaderFrame(1, 1, nil), bodyFrame(1, "ab"), publishFrame),
		"content on channel 0":             frames(bodyFrame(0, "a")),
		"content on an unopened channel":   frames(bodyFrame(2, "a")),
		"a method only brokers send":       frames(bt.MethodFrame(1, &wire.QueueDeclareOk{})),
		"connection method on channel 1":   frames(bt.MethodFrame(1, &wire.ConnectionOpen{VirtualHost: "/"})),
		"connection opened twice":          frames(bt.MethodFrame(0, &wire.ConnectionOpen{VirtualHost: "/"})),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			other, r := newBystander(t, b), b.Raw(t)
			r.Write(input...)
			if closed := bt.Expect[*wire.ConnectionClose](r); closed.ReplyCode < 500 {
				t.Errorf("closed with %+v, want a connection error", closed)
			}
			other.wantUnharmed(t)
		})
	}
}

func TestNoStepOfTheHandshakeCanBeSkipped(t *testing.T) {
	b := start(t)
	login, queue := b.Login(), b.Name()
	for name, c := range map[string]struct {
		authenticated bool
		methods       []wire.Method
	}{
		"start-ok":  {false, []wire.Method{&login.TuneOk, &login.Open}},
		"tune-ok":   {true, []wire.Method{&login.Open}},
		"open":      {true, []wire.Method{&login.TuneOk}},
		"all three": {false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := b.Socket(t)
			if c.authenticated {
				r.Authenticate(login)
			} else {
				r.Greet()
			}
			r.Send(append(c.methods, &wire.ChannelOpen{}, &wire.QueueDeclare{Queue: queue, Durable: true})...)
			r.WantHangUp()
			bt.Equal(t, "declared", b.Dial(t).HasQueue(queue), false)
		})
	}
}

func TestFramesMayArriveAByteAtATime(t *testing.T) {
	b := start(t)
	r, login, queue := b.Socket(t), b.Login(), b.Channel(t).Queue(nil)
	trickle := func(pieces ...[]byte) {
		for _, octet := range slices.Concat(pieces...) {
			r.Write([]byte{octet})
			// Without a gap, the broker would mostly read many bytes at once.
			time.Sleep(200 * time.Microsecond)
		}
	}
	trickle([]byte(wire.ProtocolHeader))
	bt.Expect[*wire.ConnectionStart](r)
	trickle(bt.MethodFrame(0, &login.StartOk))
	bt.Expect[*wire.ConnectionTune](r)
	trickle(bt.MethodFrame(0, &login.TuneOk), bt.MethodFrame(0, &login.Open))
	bt.Expect[*wire.ConnectionOpenOk](r)
	trickle(bt.MethodFrame(1, &wire.ChannelOpen{}))
	bt.Expect[*wire.ChannelOpenOk](r)
	trickle(bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: queue}), bt.HeaderFrame(1, 6, nil), bodyFrame(1, "slo"), bodyFrame(1, "wly"))
	bt.Equal(t, "body", r.Get(queue).Body, "slowly")
}

func TestFramesOfOtherChannelsMayInterruptAMessage(t *testing.T) {
	b := start(t)
	ch, r := b.Channel(t), b.Raw(t)
	first, second := ch.Queue(nil), ch.Queue(nil)
	interleaved := frames(
		bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: first}),
		bt.MethodFrame(2, &wire.ChannelOpen{}),
		bt.MethodFrame(2, &wire.BasicPublish{RoutingKey: second}),
		bt.HeaderFrame(1, 4, nil), bt.HeaderFrame(2, 4, nil),
		bodyFrame(1, "ab"), wire.AppendHeartbeat(nil), bodyFrame(2, "wx"),
		bodyFrame(2, "yz"), bodyFrame(1, "cd"),
	)
	r.Write(interleaved...)
	ch.WantQueue(first, "abcd")
	ch.WantQueue(second, "wxyz")
}

func TestAClientThatStopsMidMessageHarmsNothing(t *testing.T) {
	b := start(t)
	other := newBystander(t, b)
	r, queue := withQueue(t, b)
	r.Put(queue, "whole")
	r.Call(&wire.BasicGet{Queue: queue})
	r.Content()
	r.Write(bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: queue}), bt.HeaderFrame(1, 16*mib, nil), bodyFrame(1, "part")[:9])
	other.wantUnharmed(t)
	r.Close()
	other.ch.WantQueue(queue, "whole")
}

func TestWhatWasPublishedBeforeABadFrameIsKept(t *testing.T) {
	b := startOwn(t)
	r, queue := withQueue(t, b)
	r.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, nil, "a"), bt.Frame(9, 1, nil))
	r.WantConnectionClose(501, "FRAME_ERROR - ")
	b.Channel(t).WantQueue(queue, "a")
}

func TestAConsumerThatStopsReadingDelaysNobody(t *testing.T) {
	b := start(t)
	ch := b.Channel(t)
	exchange := ch.Exchange("fanout", nil)
	stalled, stalledQueue := withQueue(t, b)
	ch.Bind(stalledQueue, exchange, "")
	stalled.Call(&wire.BasicConsume{Queue: stalledQueue})
	lively := ch.SubscribeNoAck(ch.BoundQueue(exchange, ""))

	const count = 64 // Far more than socket buffers hold.
	body := strings.Repeat("x", 256*kib)
	for range count {
		ch.Send(exchange, "", amqp.Publishing{Body: []byte(body)})
		lively.Want(body)
	}
	stalled.Close()
	ch.WantReady(stalledQueue, count)
}
