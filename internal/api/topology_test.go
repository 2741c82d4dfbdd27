package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestAnyNameWorksInEveryPath(t *testing.T) {
	_, guest := start(t)
	for _, name := range []string{"a/b", "a b+c", "100%", "%2F", ".", "..", "订单/队列", `?#&"<b>`, "~:~"} {
		quoted, _ := json.Marshal(name)
		named := fmt.Sprintf(`{"name": %s, "vhost": %[1]s}`, quoted)
		guest.put(path("vhosts", name), nil)
		guest.addUser(name)
		guest.permitAll(name, name)
		guest.get(path("permissions", name, name)).has(fmt.Sprintf(`{"user": %s}`, quoted))
		guest.put(path("policies", name, name), `{"pattern": "", "definition": {"max-length": 9}}`)
		for _, kind := range []string{"queues", "exchanges"} {
			guest.do("PUT", path(kind, name, name), nil).expect(201)
			guest.do("PUT", path(kind, name, name), nil).expect(204)
			guest.get(path(kind, name, name)).has(named)
		}

		between := path("bindings", name, "e", name, "q", name)
		location := guest.post(between, object{"routing_key": name}).header.Get("Location")
		binding := between[:strings.LastIndex(between, "/")+1] + location
		guest.get(binding).has(fmt.Sprintf(`{"routing_key": %s}`, quoted))
		guest.post(path("exchanges", name, name, "publish"), object{"routing_key": name, "payload": "m"}).has(`{"routed": true}`)
		guest.get(path("queues", name) + "?name=" + url.QueryEscape(name)).has(`[{"messages": 1}]`)
		guest.as(name, name).dial(name).Channel().WantQueue(name, "m")

		for _, each := range []string{binding, path("queues", name, name), path("exchanges", name, name), path("policies", name, name), path("users", name), path("vhosts", name)} {
			guest.delete(each)
			guest.do("GET", each, nil).expect(404).has(`{"error": "Object Not Found", "reason": "Not Found"}`)
		}
	}
}

func TestUnescapedTextMayStandBesideAnEscapedSlash(t *testing.T) {
	b, guest := start(t)
	guest.put(path("queues", "/", "订单"), nil)
	in := &http.Request{Method: "GET", URL: &url.URL{Scheme: "http", Host: b.HTTPAddr(), Opaque: "/api/queues/%2F/订单"}, Header: http.Header{}}
	in.SetBasicAuth("guest", "guest")
	out, err := http.DefaultClient.Do(in)
	brokertest.Must(t, err)
	defer out.Body.Close()
	brokertest.Equal(t, "status", out.StatusCode, 200)
}

func TestBindingsAreToldApartByPropertiesKey(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	ch.Bind(ch.DeclareQueue("q", brokertest.Durable, nil), "amq.match", "", "a.b/c ~%#*中_-")
	brokertest.Must(t, ch.QueueBind("q", "k", "amq.match", false, amqp.Table{"n": int16(1)}))
	guest.post("/api/bindings/%2F/e/amq.match/q/q", `{"routing_key": "k", "arguments": {"n": 1}}`)
	guest.post("/api/bindings/%2F/e/amq.match/e/amq.topic", `{"arguments": []}`)

	// The keys without arguments are those that RabbitMQ gives.
	var bindings []struct {
		Key string `json:"properties_key"`
	}
	guest.get("/api/queues/%2F/q/bindings").has(`[{"source": "", "properties_key": "q"}, {"properties_key": "~"},
		{"properties_key": "a.b%2Fc+%7E%25%23%2A%E4%B8%AD_-"}, {"arguments": {"n": 1}}, {"arguments": {"n": 1}}]`).into(&bindings)
	guest.get("/api/exchanges/%2F/amq.default/bindings/source").has(`[{"destination": "q"}]`)
	guest.get("/api/exchanges/%2F/amq.topic/bindings/destination").has(`[{"source": "amq.match", "destination_type": "exchange"}]`)
	guest.get("/api/bindings").has(`[{}, {}, {}, {}, {}, {}]`)
	for _, each := range bindings[1:] {
		guest.delete(path("bindings", "/", "e", "amq.match", "q", "q", each.Key))
	}
	guest.get("/api/exchanges/%2F/amq.match/bindings/source").has(`[{"destination": "amq.topic"}]`)
	guest.do("DELETE", "/api/bindings/%2F/e/amq.default/q/q/q", nil).expect(401, "default exchange")
}

func TestQueueShowsCurrentCountsAndItsConsumers(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	ch.DeclareQueue("q", brokertest.Durable, amqp.Table{"x-single-active-consumer": true, "x-delayed-retry-min": 3600000})
	ch.Put("q", "a", "bb", "ccc", "dddd")
	brokertest.Must(t, ch.Take("q", "a").Reject(true))
	ch.Prefetch(1)
	active := ch.Subscribe("q", nil).Next("bb").ConsumerTag
	b.Channel(t).Subscribe("q", nil)

	r := guest.get("/api/queues/%2F/q?lengths_age=10&lengths_incr=5").has(`{"messages": 3, "messages_ready": 2, "messages_unacknowledged": 1,
		"messages_delayed": 1, "message_bytes_ready": 7, "consumers": 2, "idle_since": null, "single_active_consumer_tag": "` + active + `",
		"consumer_details": [{}, {}], "message_stats": {"publish": 4, "deliver": 1, "get": 1, "deliver_get": 2}}`)
	var q struct {
		Details struct{ Samples []struct{ Timestamp int64 } } `json:"messages_details"`
		Stats   struct {
			Publish struct{ Rate float64 } `json:"publish_details"`
		} `json:"message_stats"`
	}
	r.into(&q)
	if s := q.Details.Samples; len(s) < 2 || s[0].Timestamp-s[1].Timestamp != 5000 || q.Stats.Publish.Rate <= 0 {
		t.Errorf("the samples or the rate are wrong: %s", r.body)
	}
	guest.get("/api/consumers?sort=activity_status").has(`[{"activity_status": "single_active", "prefetch_count": 1, "messages_unacknowledged": 1}, {"activity_status": "waiting", "active": false}]`)
	guest.get("/api/overview").has(`{"queue_totals": {"messages": 3, "messages_delayed": 1}, "message_stats": {"publish": 4, "confirm": 4}, "object_totals": {"consumers": 2}}`)

	guest.do("DELETE", "/api/queues/%2F/q?if-empty=true", nil).expect(400, "not empty")
	guest.delete("/api/queues/%2F/q/contents")
	guest.get("/api/queues/%2F/q").has(`{"messages": 1, "messages_delayed": 0}`)
	guest.do("DELETE", "/api/queues/%2F/q?if-unused=true", nil).expect(400, "in use")
}

func TestExchangeShowsWhatItCouldNotRouteAndWhatItHolds(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	ch.DeclareExchange("x", "x-delayed-message", brokertest.Durable, amqp.Table{"x-delayed-type": "direct"})
	ch.BoundQueue("x", "bound")
	brokertest.Must(t, ch.Publish("x", "old", false, false, amqp.Publishing{}))
	ch.Offer("x", "new", amqp.Publishing{})
	ch.Offer("x", "new", amqp.Publishing{})
	ch.Offer("x", "bound", amqp.Publishing{Headers: amqp.Table{"x-delay": 3600000}})
	guest.get("/api/exchanges/%2F/x").has(`{"messages_delayed": 1, "message_stats": {"publish_in": 4, "drop_unroutable": 1, "return_unroutable": 2},
		"unroutable_keys": [{"routing_key": "new", "count": 2}, {"routing_key": "old", "count": 1}]}`)
	guest.do("DELETE", "/api/exchanges/%2F/x?if-unused=true", nil).expect(400, "in use")
}

func TestConnectionsAndChannelsShowTheirClients(t *testing.T) {
	b, guest := start(t)
	conn := b.DialConfig(t, amqp.Config{Properties: amqp.Table{"connection_name": "billing"}})
	ch := conn.Channel()
	ch.Put(ch.DeclareQueue("own", brokertest.Exclusive, nil), "m")
	ch.Subscribe("own", nil).Next("m")
	name := conn.LocalAddr().String() + " -> " + conn.RemoteAddr().String()

	guest.get(path("connections", name)).has(`{"user_provided_name": "billing", "user": "guest", "state": "running", "channels": 1, "peer_host": "127.0.0.1", "ssl": false}`)
	guest.get(path("connections", name, "channels")).has(`[{"number": 1, "confirm": true, "messages_unacknowledged": 1, "message_stats": {"publish": 1, "deliver_get": 1}}]`)
	guest.get(path("channels", name+" (1)")).has(`{"consumer_details": [{"queue": {"name": "own"}, "channel_details": {"connection_name": "` + name + `"}}]}`)
	guest.do("GET", path("channels", name+" (2)"), nil).expect(404)
	guest.get("/api/queues/%2F/own").has(`{"exclusive": true, "owner_pid_details": {"name": "` + name + `"}}`)
	guest.do("DELETE", "/api/queues/%2F/own", nil).expect(400, "exclusive access")

	guest.delete(path("connections", name))
	ch.WantClose(320, "CONNECTION_FORCED - Closed via management plugin")
}

func TestBadInputIsRefusedByName(t *testing.T) {
	_, guest := start(t)
	guest.put("/api/queues/%2F/q", nil)
	long := strings.Repeat("x", 256)
	const publish = "POST /api/exchanges/%2F/amq.default/publish"
	for _, test := range []struct {
		call, body string
		status     int
		text       string
	}{
		{"GET /api/nope", ``, 404, "no such path"},
		{"GET /api/shovels", ``, 404, "Leveret has no shovels"},
		{"POST /api/queues", ``, 405, "GET"},
		{"GET /api/queues/nope", ``, 404, "no vhost 'nope'"},
		{"GET /api/queues?page=0", ``, 400, "page must be"},
		{"GET /api/queues?page=2", ``, 400, "page_out_of_range"},
		{"GET /api/queues?page=1&page_size=501", ``, 400, "page_size must be a whole number from 1 to 500"},
		{"GET /api/queues?name=(&use_regex=true", ``, 400, "not a regular expression"},
		{"GET /api/queues?sort_reverse=maybe", ``, 400, "sort_reverse must be true or false"},
		{"GET /api/overview?lengths_age=86400&lengths_incr=1", ``, 400, "lengths_age"},
		{"PUT /api/queues/%2F/n", `{"durable": 1}`, 400, "durable must be true or false"},
		{"PUT /api/queues/%2F/n", `{"arguments": 1}`, 400, "arguments must be an object"},
		{"PUT /api/queues/%2F/n", `[]`, 400, "the body must be an object"},
		{"PUT /api/queues/%2F/n", `{"a": }`, 400, "not JSON"},
		{"PUT /api/queues/%2F/n", `{} {}`, 400, "goes on after"},
		{"PUT /api/queues/%2F/n", "\"\xff\"", 400, "not UTF-8"},
		{"PUT /api/queues/%2F/n", `{"arguments": {"x-message-ttl": "1"}}`, 400, "x-message-ttl"},
		{"PUT /api/queues/%2F/n", `{"durable": true, "type": "stream"}`, 400, "stream"},
		{"PUT /api/queues/%2F/n", strings.Repeat(" ", 1<<20+1), 413, "1048576"},
		{"PUT /api/queues/%2F/%0A", ``, 400, "needs a name"},
		{"PUT /api/queues/%2F/%FF", ``, 400, "UTF-8"},
		{"PUT /api/queues/%2F/" + long, ``, 400, "255 bytes"},
		{"PUT /api/queues/%2F/q", `{"durable": "true"}`, 400, "inequivalent arg 'durable'"},
		{"PUT /api/queues/%2F/amq.n", ``, 401, "reserved prefix"},
		{"PUT /api/exchanges/%2F/n", `{"type": "x-random"}`, 400, "x-random"},
		{"POST /api/bindings/%2F/e/amq.topic/q/nope", ``, 404, "no queue 'nope'"},
		{publish, `{"payload": ""}`, 400, "routing_key is missing"},
		{publish, `{"routing_key": "` + long + `", "payload": ""}`, 400, "routing_key is longer"},
		{publish, `{"routing_key": "q", "payload": "!", "payload_encoding": "base64"}`, 400, "payload: illegal base64"},
		{publish, `{"routing_key": "q", "payload": "", "properties": {"priority": 256}}`, 400, "properties.priority must be a whole number from 0 to 255"},
		{publish, `{"routing_key": "q", "payload": "", "properties": {"reply_to": "` + long + `"}}`, 400, "properties.reply_to is longer"},
		{publish, `{"routing_key": "q", "payload": "", "properties": {"headers": {"h": "` + strings.Repeat(long, 512) + `"}}}`, 400, "one frame"},
		{publish, `{"routing_key": "q", "payload": "", "properties": {"user_id": "other"}}`, 400, "user_id"},
		{"POST /api/exchanges/%2F/nope/publish", `{"routing_key": "", "payload": ""}`, 404, "no exchange 'nope'"},
		{"POST /api/queues/%2F/q/get", `{"count": 1}`, 400, "ackmode"},
		{"PUT /api/vhosts/n", `{"default_queue_type": "stream"}`, 400, "stream"},
		{"PUT /api/vhosts/n", `{"tracing": true}`, 400, "tracing"},
		{"PUT /api/users/n", `{"password_hash": "AAAA", "hashing_algorithm": "bcrypt"}`, 400, "bcrypt"},
		{"PUT /api/permissions/%2F/guest", `{"configure": ""}`, 400, "write is missing"},
		{"PUT /api/permissions/%2F/guest", `{"configure": "", "write": "(", "read": ""}`, 400, "write: '('"},
		{"PUT /api/permissions/nope/guest", `{"configure": "", "write": "", "read": ""}`, 400, "vhost_or_user_not_found"},
		{"PUT /api/policies/%2F/p", `{"pattern": "", "definition": {"ha-mode": "all"}}`, 400, "ha-mode"},
		{"PUT /api/policies/%2F/p", `{"pattern": "", "definition": {"max-length": -1}}`, 400, "max-length"},
		{"PUT /api/operator-policies/%2F/p", `{"pattern": "", "definition": {"dead-letter-exchange": "x"}}`, 400, "not allowed in an operator policy"},
		{"PUT /api/vhost-limits/%2F/max-channels", `{"value": 1}`, 400, "unknown limit 'max-channels'"},
		{"PUT /api/user-limits/nope/max-channels", `{"value": 1}`, 400, "no user 'nope'"},
		{"PUT /api/parameters/shovel/%2F/s", `{"value": {}}`, 400, "no component 'shovel'"},
		{"PUT /api/global-parameters/p", `{}`, 400, "missing"},
		{"GET /api/health/checks/port-listener/1", ``, 503, "port 1"},
		{"GET /api/health/checks/protocol-listener/amqp091,mqtt", ``, 503, "listener for mqtt"},
	} {
		method, target, _ := strings.Cut(test.call, " ")
		guest.do(method, target, test.body).expect(test.status, test.text)
	}
	guest.get("/api/queues").has(`[{"name": "q", "messages": 0}]`)
	guest.get("/api/vhosts").has(`[{"name": "/"}]`)
}
