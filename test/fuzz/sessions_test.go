package fuzz_test

import (
	"slices"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

type args = map[string]any

// logIn returns a handshake, up to the opening of channel 1.
func logIn(mechanism, response string) []byte {
	properties := bt.Table(args{"product": "py-amqp", "capabilities": args{"authentication_failure_close": true, "consumer_cancel_notify": true}})
	return slices.Concat([]byte(wire.ProtocolHeader),
		bt.MethodFrame(0, &wire.ConnectionStartOk{ClientProperties: properties, Mechanism: mechanism, Response: response, Locale: "en_US"}),
		bt.MethodFrame(0, &wire.ConnectionTuneOk{ChannelMax: 16, FrameMax: 128 << 10, Heartbeat: 5}),
		bt.MethodFrame(0, &wire.ConnectionOpen{VirtualHost: "/"}), on1(&wire.ChannelOpen{}))
}

var asGuest = logIn("PLAIN", "\x00guest\x00guest")

func on1(methods ...wire.Method) (frames []byte) {
	for _, m := range methods {
		frames = wire.AppendMethod(frames, 1, m)
	}
	return frames
}

func declare(name string, arguments args) wire.Method {
	return &wire.QueueDeclare{Queue: name, Durable: true, Arguments: bt.Table(arguments)}
}

func exchange(name, kind string, arguments args) wire.Method {
	return &wire.ExchangeDeclare{Exchange: name, Type: kind, Durable: true, Arguments: bt.Table(arguments)}
}

func bind(queue, exchange, key string, arguments args) wire.Method {
	return &wire.QueueBind{Queue: queue, Exchange: exchange, RoutingKey: key, Arguments: bt.Table(arguments)}
}

func publish(exchange, key string, p wire.BasicProperties) []byte {
	p.DeliveryMode = new(uint8(2))
	return bt.MessageFrames(1, wire.BasicPublish{Exchange: exchange, RoutingKey: key, Mandatory: true}, p.Append(nil), "body")
}

func headers(h args) wire.BasicProperties { return wire.BasicProperties{Headers: bt.Table(h)} }

// sessions returns what clients send once they have logged in. Between them they
// have each method, and each argument and header that the broker reads.
func sessions() [][]byte {
	var plain wire.BasicProperties
	// Only FuzzChannels can pause, and a heartbeat that has a channel ends any other session.
	pause, settle := bt.Frame(wire.FrameHeartbeat, 3, nil), wire.AppendHeartbeat(nil)
	consume := &wire.BasicConsume{Queue: "q", ConsumerTag: "c"}
	return [][]byte{
		slices.Concat(on1(&wire.ConfirmSelect{}, declare("q", nil), &wire.BasicQos{PrefetchCount: 2}, consume), settle,
			publish("", "q", plain), publish("", "q", plain), publish("", "none", plain), settle,
			on1(&wire.BasicAck{DeliveryTag: 1}, &wire.BasicRecover{Requeue: true}, &wire.BasicCancel{ConsumerTag: "c"},
				&wire.QueuePurge{Queue: "q"}, &wire.QueueDelete{Queue: "q", IfEmpty: true}, &wire.ChannelClose{}),
			bt.MethodFrame(0, &wire.ConnectionClose{})),
		slices.Concat(on1(exchange("t", "topic", args{"alternate-exchange": "h"}), exchange("h", "headers", nil), declare("q", nil),
			bind("q", "t", "a.*.#", nil), bind("q", "h", "", args{"x-match": "any", "k": 1}),
			&wire.ExchangeBind{Destination: "amq.fanout", Source: "t", RoutingKey: "#.z"}),
			publish("t", "a.b.c", headers(args{"CC": []any{"y.z"}, "BCC": []any{"a.a"}})), publish("t", "b", headers(args{"k": 1})),
			on1(&wire.BasicGet{Queue: "q"}, &wire.QueueUnbind{Queue: "q", Exchange: "t", RoutingKey: "a.*.#"},
				&wire.ExchangeUnbind{Destination: "amq.fanout", Source: "t", RoutingKey: "#.z"}, &wire.ExchangeDelete{Exchange: "t"})),
		slices.Concat(on1(declare("d", args{"x-message-ttl": 100, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"}),
			declare("q", args{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "d", "x-max-length": 1}), consume), settle,
			publish("", "q", headers(args{"x-death": []any{args{"count": 1, "queue": "q", "reason": "rejected", "routing-keys": []any{"q"}}}})),
			publish("", "d", wire.BasicProperties{Expiration: new("50")}), on1(&wire.BasicReject{DeliveryTag: 1}), pause,
			on1(&wire.BasicNack{Multiple: true}), pause),
		slices.Concat(on1(declare("q", args{"x-max-priority": 5, "x-dedup-window": 500, "x-max-length-bytes": 9, "x-overflow": "reject-publish-dlx"}),
			&wire.TxSelect{}), publish("", "q", wire.BasicProperties{Priority: new(uint8(3)), MessageID: new("m"), UserID: new("guest")}),
			on1(&wire.TxCommit{}, &wire.BasicGet{Queue: "q"}), settle, publish("", "q", wire.BasicProperties{MessageID: new("m")}),
			on1(&wire.BasicAck{DeliveryTag: 1}, &wire.TxRollback{}, &wire.BasicAck{DeliveryTag: 1}, &wire.TxCommit{})),
		slices.Concat(on1(exchange("l", "x-delayed-message", args{"x-delayed-type": "x-consistent-hash", "hash-header": "k"}),
			declare("q", args{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-delayed-retry-min": 100, "x-delayed-retry-type": "all"}),
			bind("q", "l", "2", nil), consume), publish("l", "", headers(args{"x-delay": "100", "k": "v"})), pause,
			on1(&wire.BasicReject{DeliveryTag: 1, Requeue: true}), pause, on1(&wire.BasicNack{DeliveryTag: 2, Requeue: true})),
		slices.Concat(on1(&wire.QueueDeclare{Queue: "q", Exclusive: true, AutoDelete: true, Arguments: bt.Table(args{"x-expires": 200, "x-single-active-consumer": true})},
			&wire.BasicConsume{Queue: "amq.rabbitmq.reply-to", NoAck: true}, &wire.BasicQos{PrefetchCount: 1, Global: true},
			&wire.BasicConsume{Queue: "q", Arguments: bt.Table(args{"x-priority": 1, "x-consumer-timeout": 100})}, &wire.ChannelFlow{Active: true}),
			publish("", "q", wire.BasicProperties{ReplyTo: new("amq.rabbitmq.reply-to")}), bt.MethodFrame(2, &wire.ChannelOpen{}),
			bt.MethodFrame(2, &wire.BasicGet{Queue: "q", NoAck: true}), pause, on1(&wire.ChannelCloseOk{})),
	}
}
