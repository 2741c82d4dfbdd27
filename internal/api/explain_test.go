package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func (c *client) explain(exchange string, message object) response {
	c.t.Helper()
	return c.post(path("exchanges", "/", exchange, "explain"), message)
}

func TestExplainFollowsBindingsAndAlternatesAndPublishesNothing(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template, entry := ch.BaseTemplate("order.created", "refund"), ch.Exchange("topic", nil)
	audit := ch.Queue(amqp.Table{"x-max-length": 0})
	ch.Bind(audit, entry, "*.created")
	bt.Must(t, ch.ExchangeBind(template.Exchange, "#", entry, false, nil))

	guest.explain(entry, object{"routing_key": "order.created"}).has(fmt.Sprintf(`{"outcome": "queued", "refused": null,
		"queues": [{"name": %[1]q, "stray": false, "full": false}, {"name": %[2]q, "full": true}],
		"hops": [{"bindings": 2, "matched": [{"routing_key": "#", "destination_type": "exchange"}, {"destination": %[2]q}], "nearest": []},
		         {"exchange": %[3]q, "matched": [{"destination": %[1]q}], "alternate": null}]}`, template.Work, audit, template.Exchange))
	guest.explain(template.Exchange, object{"routing_key": "order.craeted"}).has(fmt.Sprintf(`{"outcome": "stray",
		"queues": [{"name": %[1]q, "stray": true}],
		"hops": [{"matched": [], "alternate": {"exchange": %[2]q, "exists": true},
		          "nearest": [{"routing_key": "order.created", "kind": "other-key", "distance": 2, "slip": true}, {"routing_key": "refund", "slip": false}]},
		         {"exchange": %[2]q, "stray_of": %[3]q, "matched": [{"destination": %[1]q}]}]}`, template.Strays, template.Alternate, template.Exchange))
	guest.explain(template.Exchange, object{"routing_key": "none", "headers": object{"CC": []string{"refund"}}}).has(`{"outcome": "queued"}`)
	ch.WantQueue(template.Work)
	ch.WantQueue(template.Strays)
}

func TestExplainSaysWhereAMessageWithNoRouteEnds(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	ch.DeclareQueue("orders", bt.Durable, nil)
	guest.explain("amq.default", object{"routing_key": "orders"}).has(`{"outcome": "queued", "hops": [{"matched": [{"destination": "orders"}]}]}`)
	guest.explain("amq.default", object{"routing_key": "Orders"}).has(`{"outcome": "dropped", "hops": [{"nearest": [{"kind": "letter-case"}]}]}`)
	guest.explain(ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"}), nil).
		has(`{"outcome": "lost", "lost_cause": "alternate-missing", "hops": [{"bindings": 0, "alternate": {"exists": false}}]}`)
	guest.explain(ch.Exchange("x-delayed-message", amqp.Table{"x-delayed-type": "topic"}), object{"headers": object{"x-delay": 500}}).
		has(`{"outcome": "lost", "lost_cause": "delayed-unroutable", "hops": [{"delay": 500, "routes_as": "topic"}]}`)
	guest.get(lostShelves).has(`{"shelves": []}`)

	guest.explain("amq.rabbitmq.log", nil).expect(http.StatusOK, "cannot publish to internal")
	guest.limitedUser("", "").explain("amq.direct", nil).expect(http.StatusOK, "write access")
	guest.do("POST", path("exchanges", "/", "missing", "explain"), nil).expect(http.StatusNotFound, "no exchange 'missing'")
	guest.do("POST", path("exchanges", "/", "amq.direct", "explain"), object{"routing_key": strings.Repeat("k", 256)}).expect(http.StatusBadRequest, "255")
}

func TestExplainNamesTheQueueThatAHashPicks(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	exchange := ch.Exchange("x-consistent-hash", amqp.Table{"hash-property": "message_id"})
	for range 4 {
		ch.BoundQueue(exchange, "1")
	}
	for _, id := range numbered(10) {
		var e struct{ Queues []struct{ Name string } }
		guest.explain(exchange, object{"message_id": id}).into(&e)
		ch.Send(exchange, "", amqp.Publishing{MessageId: id, Body: []byte(id)})
		ch.WantQueue(e.Queues[0].Name, id)
	}
}

func TestExplainSaysWhyEachNearBindingMissed(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(nil)
	for _, c := range []struct {
		kind, bound, key   string
		arguments, headers object
		want               string
	}{
		{kind: "direct", bound: "order", key: "order ", want: "only white space"},
		{kind: "direct", bound: "order.*", key: "order.paid", want: "wildcards only in a topic exchange"},
		{kind: "direct", bound: "order", key: "orders", want: "differs by 1 character"},
		{kind: "direct", bound: "order", key: "refund", want: "for another key"},
		{kind: "topic", bound: "order.*", key: "Order.paid", want: "only the case differs"},
		{kind: "topic", bound: "*.paid.#", key: "order.pay.eu", want: `word 2 is "pay", not "paid"`},
		{kind: "topic", bound: "order.*", key: "order.paid.eu", want: `no place for word 3, "eu"`},
		{kind: "topic", bound: "order.*", key: "order", want: `lacks "*" as word 2`},
		{kind: "topic", bound: "order*", key: "orders", want: "a wildcard must be a whole word"},
		{kind: "headers", arguments: object{"a": "x", "pages": 3}, headers: object{"a": "x", "pages": "3"}, want: `"pages" is of type string, not integer`},
		{kind: "headers", arguments: object{"format": "pdf"}, headers: object{"format": "png"}, want: `"format" is "png", not "pdf"`},
		{kind: "headers", arguments: object{"format": nil}, headers: object{"Format": "pdf"}, want: `no header "format", only "Format"`},
		{kind: "headers", arguments: object{"x-match": "any", "x-only": 1}, headers: object{"x-only": 1}, want: "it has none"},
	} {
		exchange := ch.Exchange(c.kind, nil)
		bt.Must(t, ch.QueueBind(queue, c.bound, exchange, false, c.arguments))
		var e struct {
			Hops []struct{ Nearest []struct{ Reason string } }
		}
		if guest.explain(exchange, object{"routing_key": c.key, "headers": c.headers}).into(&e); !strings.Contains(e.Hops[0].Nearest[0].Reason, c.want) {
			t.Errorf("%+v: the reason is %s", c, e.Hops[0].Nearest[0].Reason)
		}
	}
}
