package api_test

import (
	"bytes"
	"math"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

const publishByName = "/api/exchanges/%2F/amq.default/publish"

func TestPublishedMessageKeepsItsPropertiesThroughARestart(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest := guestOf(t, b)
	guest.put("/api/queues/%2F/q", `{"durable": true}`)
	const properties = `{"content_type": "a", "content_encoding": "b", "delivery_mode": 2, "priority": 0, "correlation_id": "", "reply_to": "c",
		"expiration": "3600000", "message_id": "d", "timestamp": 5, "type": "e", "user_id": "guest", "app_id": "f", "cluster_id": "g",
		"headers": {"n": 1, "x": 1.5, "list": [true, {"inner": "文"}]}}`
	guest.post(publishByName, `{"routing_key": "q", "payload": "/wA=", "payload_encoding": "base64", "properties": `+properties+`}`).has(`{"routed": true}`)
	guest.post(publishByName, `{"routing_key": "nowhere", "payload": "", "properties": []}`).has(`{"routed": false}`)
	b.Restart(t)

	guest.post("/api/queues/%2F/q/get", `{"count": 5, "ackmode": "ack_requeue_true"}`).
		has(`[{"payload": "/wA=", "payload_encoding": "base64", "payload_bytes": 2, "message_count": 0, "properties": ` + properties + `}]`)
	brokertest.Equal(t, "headers", b.Channel(t).Take("q", "\xff\x00").Headers, amqp.Table{"n": int64(1), "x": 1.5, "list": []any{true, amqp.Table{"inner": "文"}}})
}

func TestGetShowsHeadersThatJSONHasNoTypeFor(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	ch.Send("", ch.DeclareQueue("q", brokertest.Durable, nil), amqp.Publishing{Body: []byte("héllo"), Headers: amqp.Table{
		"nan": math.NaN(), "time": time.Unix(7, 0), "decimal": amqp.Decimal{Scale: 2, Value: 150}, "text": []byte("ok"), "binary": []byte{0xff},
	}})
	guest.post("/api/queues/%2F/q/get", `{"count": "1", "ackmode": "ack_requeue_false", "truncate": 3}`).has(`[{"payload": "hé", "payload_bytes": 6,
		"properties": {"headers": {"nan": "NaN", "time": 7, "decimal": 1.5, "text": "ok", "binary": "Not UTF-8, base64 is: /w=="}}}]`)
}

func TestGetSettlesAsItsAckModeSays(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	dead := ch.BoundQueue("amq.fanout", "")
	for mode, want := range map[string]struct{ left, dead []string }{
		"ack_requeue_true": {left: []string{"1", "2", "3"}}, "reject_requeue_true": {left: []string{"1", "2", "3"}},
		"ack_requeue_false": {left: []string{"3"}}, "reject_requeue_false": {[]string{"3"}, []string{"1", "2"}},
	} {
		ch.Put(ch.DeclareQueue(mode, brokertest.Durable, amqp.Table{"x-dead-letter-exchange": "amq.fanout"}), "1", "2", "3")
		guest.post(path("queues", "/", mode, "get"), object{"count": 2, "ackmode": mode, "encoding": "base64"}).
			has(`[{"payload": "MQ==", "message_count": 2, "redelivered": false}, {"payload": "Mg==", "message_count": 1}]`)
		brokertest.Equal(t, mode+" redelivered", ch.WantQueue(mode, want.left...)[0].Redelivered, len(want.left) == 3)
		ch.WantQueue(dead, want.dead...)
		guest.get(path("queues", "/", mode)).has(`{"messages": 0}`)
	}
}

func TestPublishIsRefusedByAFullQueueOrTheSizeLimit(t *testing.T) {
	const limit = 2 << 20
	guest := guestOf(t, brokertest.StartLeveret(t, brokertest.Config{MaxMessageSize: limit}))
	guest.put("/api/queues/%2F/q", `{"arguments": {"x-max-length": 1, "x-overflow": "reject-publish"}}`)
	of := func(size int) object {
		return object{"routing_key": "q", "payload": bytes.Repeat([]byte{0xff}, size), "payload_encoding": "base64"}
	}
	guest.do("POST", publishByName, of(limit+1)).expect(400, "max-message-size")
	guest.post(publishByName, of(limit))
	guest.do("POST", publishByName, of(1)).expect(400, "full")
	guest.get("/api/queues/%2F/q").has(`{"message_bytes": 2097152, "message_stats": {"refused": 1}}`)
}
