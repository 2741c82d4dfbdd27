package format_test

import (
	"net/http/httptest"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// An exhibit is something that a data directory can hold. Directories that were
// written long ago name their exhibits, so one is never renamed, and never changed
// in what it writes: a new feature gets a new one.
type exhibit struct {
	name  string
	write func(*room)
	// check runs within an hour of write. Due runs two days on, and may be nil.
	check, due func(*room)
}

const aDay = int64(24 * time.Hour / time.Millisecond)

var exhibits = []exhibit{
	{"access", writeAccess, checkAccess, nil},
	{"routes", writeRoutes, checkRoutes, nil},
	{"properties", writeProperties, checkProperties, nil},
	{"backlog", writeBacklog, checkBacklog, nil},
	{"priorities", writePriorities, checkPriorities, nil},
	{"requeues", writeRequeues, checkRequeues, nil},
	{"deaths", writeDeaths, checkDeaths, checkExpired},
	{"waits", writeWaits, checkWaits, checkWaitsOver},
	{"dedup", writeDedup, checkDedup, nil},
	{"lost", writeLost, checkLost, nil},
}

func writeAccess(r *room) {
	for _, put := range [][2]string{
		{"users/@", `{"password":"secret","tags":"monitoring"}`},
		{"permissions/@/@", `{"configure":"^a","write":"^b","read":"^c"}`},
		{"topic-permissions/@/@", `{"exchange":"amq.topic","write":"^d","read":"^e"}`},
		{"user-limits/@/max-channels", `{"value":7}`},
		{"vhost-limits/@/max-queues", `{"value":9}`},
		{"global-parameters/@", `{"value":{"team":[1,"two"]}}`},
		{"policies/@/p", `{"pattern":".*","apply-to":"queues","priority":3,"definition":{"max-length":10}}`},
		{"operator-policies/@/p", `{"pattern":".*","definition":{"max-length":2}}`},
	} {
		r.call("PUT", put[0], put[1])
	}
	r.queue("q", nil)
	for _, gone := range removed {
		r.call("PUT", gone[0], gone[1])
		r.call("DELETE", gone[0], "")
	}
}

var removed = [][2]string{
	{"vhosts/@-gone", `{}`},
	{"users/@-gone", `{"password_hash":"","tags":""}`},
	{"global-parameters/@-gone", `{"value":1}`},
	{"policies/@/gone", `{"pattern":"","definition":{"max-length":1}}`},
	{"queues/@/gone", `{"durable":true}`},
	{"exchanges/@/gone", `{"type":"direct","durable":true}`},
}

func checkAccess(r *room) {
	r.node.Dial(amqp.Config{Vhost: r.vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: r.vhost, Password: "secret"}}})
	r.want("vhosts/@", `{"description":"kept","tags":["a","b"]}`)
	r.want("users/@", `{"tags":["monitoring"],"limits":{"max-channels":7}}`)
	r.want("permissions/@/@", `{"configure":"^a","write":"^b","read":"^c"}`)
	r.want("topic-permissions/@/@", `[{"exchange":"amq.topic","write":"^d","read":"^e"}]`)
	r.want("vhost-limits/@", `[{"value":{"max-queues":9}}]`)
	r.want("global-parameters/@", `{"value":{"team":[1,"two"]}}`)
	r.want("policies/@", `[{"name":"p","pattern":".*","apply-to":"queues","priority":3,"definition":{"max-length":10}}]`)
	r.want("queues/@/q", `{"policy":"p","operator_policy":"p","effective_policy_definition":{"max-length":2}}`)
	for _, gone := range removed {
		bt.Equal(r.t, "the status of "+gone[0], r.node.Serve(httptest.NewRequestWithContext(r.t.Context(), "GET", r.path(gone[0]), nil)).Code, 404)
	}
}

func writeRoutes(r *room) {
	r.queue("q", nil)
	r.queue("strays", amqp.Table{"x-queue-type": "classic"})
	r.DeclareExchange("alternate", "fanout", bt.Internal, nil)
	r.exchange("direct", "direct", amqp.Table{"alternate-exchange": "alternate"})
	r.exchange("topic", "topic", nil)
	r.exchange("headers", "headers", nil)
	r.exchange("hash", "x-consistent-hash", nil)
	r.Bind("strays", "alternate", "")
	r.Bind("q", "direct", "bound", "unbound")
	r.Bind("q", "hash", "3")
	bt.Must(r.t, r.QueueUnbind("q", "unbound", "direct", nil))
	bt.Must(r.t, r.QueueBind("q", "", "headers", false, amqp.Table{"x-match": "any", "k": int32(1)}))
	bt.Must(r.t, r.ExchangeBind("headers", "a.*.#", "topic", false, nil))
	r.Send("direct", "stray", bt.Text("stray"))
}

func checkRoutes(r *room) {
	r.want("exchanges/@/alternate", `{"type":"fanout","durable":false,"internal":true}`)
	r.want("queues/@/strays/messages", `{"messages":[{"stray_of":"direct","routing_key":"stray"}]}`)
	r.Send("direct", "bound", bt.Text("direct"))
	r.Send("direct", "unbound", bt.Text("unbound"))
	r.Send("hash", "any", bt.Text("hash"))
	r.Send("topic", "a.b", amqp.Publishing{Headers: amqp.Table{"k": int32(1)}, Body: []byte("chain")})
	bt.Equal(r.t, "a message without the header", r.Offer("topic", "a.b", bt.Text("none")), bt.Returned)
	r.WantQueue("q", "direct", "hash", "chain")
	r.WantQueue("strays", "stray", "unbound")
}

var laden = amqp.Publishing{
	ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
	Expiration: "86400000", MessageId: "m", Timestamp: time.Unix(1e9, 0), Type: "t", UserId: "guest", AppId: "a", Body: []byte("laden"),
	Headers: amqp.Table{
		"bool": true, "int8": int8(-1), "int16": int16(2), "int32": int32(3), "int64": int64(4), "float32": float32(0.5), "float64": 0.25,
		"decimal": amqp.Decimal{Scale: 2, Value: 314}, "text": "兔", "bytes": []byte{0, 255}, "time": time.Unix(2e9, 0), "void": nil,
		"array": []any{"a", int32(1)}, "table": amqp.Table{"nested": "yes"},
	},
}

// large is past the size from which queues share a body.
var large = string(bt.Body(1, 40<<10))

func writeProperties(r *room) {
	for _, name := range []string{"q", "twin"} {
		r.queue(name, nil)
		r.Bind(name, "amq.fanout", "")
	}
	for _, message := range []amqp.Publishing{laden, bt.Text(""), bt.Text(large)} {
		r.Send("amq.fanout", "key", message)
	}
}

func checkProperties(r *room) {
	for _, name := range []string{"q", "twin"} {
		d := r.WantQueue(name, "laden", "", large)[0]
		bt.Equal(r.t, "the address, and redelivered", []any{d.Exchange, d.RoutingKey, d.Redelivered}, []any{"amq.fanout", "key", false})
		bt.Equal(r.t, "the message", amqp.Publishing{
			ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
			CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
			Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers, Body: d.Body,
		}, laden)
	}
}

// A backlog has several blocks, and gaps where every third of its first messages was acked.
const backlog, taken = 100, 70

func writeBacklog(r *room) {
	r.queue("q", nil)
	r.Put("q", "purged")
	r.Purge("q")
	tx := r.Conn.TxChannel()
	for i := range backlog {
		tx.Put("q", strconv.Itoa(i))
	}
	bt.Must(r.t, tx.TxCommit())
	for i := range taken {
		if d := tx.Take("q", strconv.Itoa(i)); i%3 == 0 {
			bt.Must(r.t, d.Ack(false))
		}
	}
	bt.Must(r.t, tx.TxCommit())
}

func checkBacklog(r *room) {
	for i := range backlog {
		if i >= taken || i%3 != 0 {
			// After a crash, those that follow may be marked too.
			if d := r.Take("q", strconv.Itoa(i)); i < taken && !d.Redelivered {
				r.t.Fatalf("message %d is not marked redelivered", i)
			}
		}
	}
	r.WantQueue("q")
}

func writePriorities(r *room) {
	r.queue("q", amqp.Table{"x-max-priority": int32(9)})
	for _, body := range []string{"1a", "9a", "0a", "9b", "1b"} {
		r.Send("", "q", amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: body[0] - '0', Body: []byte(body)})
	}
}

func checkPriorities(r *room) { r.WantQueue("q", "9a", "9b", "1a", "1b", "0a") }

func writeRequeues(r *room) {
	r.queue("q", amqp.Table{"x-delivery-limit": int32(10)})
	r.Put("q", "thrice")
	for range 3 {
		bt.Must(r.t, r.Take("q", "thrice").Reject(true))
	}
	r.WantReady("q", 1)
}

func checkRequeues(r *room) {
	d := r.WantQueue("q", "thrice")[0]
	bt.Equal(r.t, "the count, and redelivered", []any{d.Headers["x-delivery-count"], d.Redelivered}, []any{int64(3), true})
}

func writeDeaths(r *room) {
	r.queue("dead", nil)
	r.queue("q", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead", "x-message-ttl": aDay})
	r.Put("q", "rejected", "expires")
	bt.Must(r.t, r.Take("q", "rejected").Reject(false))
	r.WantReady("dead", 1)
}

func checkDeaths(r *room) {
	r.WantReady("q", 1)
	r.want("queues/@/dead/messages", `{"messages":[{"died_in":"q","deaths":[{"queue":"q","reason":"rejected","count":1,"routing_keys":["q"]}]}]}`)
	r.WantQueue("dead", "rejected")
}

func checkExpired(r *room) {
	bt.Equal(r.t, "the reason", r.WantQueue("dead", "expires")[0].Headers["x-first-death-reason"], any("expired"))
	r.WantQueue("q")
}

func writeWaits(r *room) {
	r.exchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "direct"})
	r.queue("q", nil)
	r.Bind("q", "later", "hidden")
	for _, body := range []string{"2", "1"} {
		delayed := bt.Text(body)
		delayed.Headers = amqp.Table{"x-delay": aDay + int64(body[0]), "BCC": []any{"hidden"}}
		r.Send("later", "unbound", delayed)
	}
	r.queue("jobs", amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": aDay})
	r.Put("jobs", "retried")
	bt.Must(r.t, r.Take("jobs", "retried").Reject(true))
	r.want("queues/@/jobs/messages?state=retrying", `{"messages":[{"payload":"retried"}]}`)
}

func checkWaits(r *room) {
	r.want("exchanges/@/later", `{"messages_delayed":2}`)
	r.WantQueue("q")
	r.WantQueue("jobs")
}

func checkWaitsOver(r *room) {
	r.WantQueue("q", "1", "2")
	bt.Equal(r.t, "the count", r.WantQueue("jobs", "retried")[0].Headers["x-delivery-count"], any(int64(1)))
}

func identified(id string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: id, Body: []byte(id)}
}

func writeDedup(r *room) {
	r.queue("q", amqp.Table{"x-dedup-window": aDay})
	r.Send("", "q", identified("seen"))
	r.WantQueue("q", "seen")
}

func checkDedup(r *room) {
	r.Send("", "q", identified("seen"))
	r.Send("", "q", identified("new"))
	r.WantQueue("q", "new")
}

func writeLost(r *room) {
	for _, name := range []string{"purged", "x"} {
		r.exchange(name, "direct", amqp.Table{"alternate-exchange": "missing"})
		confirm, err := r.PublishWithDeferredConfirm(name, "key", false, false, bt.Text("lost"))
		bt.Must(r.t, err)
		bt.Equal(r.t, "confirmed", confirm.Wait(), true)
	}
	r.call("DELETE", "lost/@/messages?source=purged", "")
}

func checkLost(r *room) {
	r.want("lost/@/messages", `{"messages":[{"payload":"lost","routing_key":"key","lost":{"source":"x","source_kind":"exchange"}}]}`)
	r.queue("q", nil)
	r.Bind("q", "x", "key")
	r.call("POST", "lost/@/replay", `{}`)
	r.WantQueue("q", "lost")
}
