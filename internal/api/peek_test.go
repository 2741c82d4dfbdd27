package api_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const anHour = 3_600_000 // in milliseconds: a time that no test outlasts

type peekedPage struct {
	Total    int
	Next     *int
	Messages []struct {
		ID, Payload string
		Position    int
		Due         time.Time `json:"due_at"`
	}
}

func messagesOf(queue string) string { return path("queues", "/", queue, "messages") }

func (c *client) peek(path string) (page peekedPage) {
	c.t.Helper()
	c.get(path).into(&page)
	return page
}

// wantPeeked waits until a peek shows exactly these bodies.
func (c *client) wantPeeked(path string, bodies ...string) {
	c.t.Helper()
	bt.Eventually(c.t, "what "+path+" shows", func() string {
		var got []string
		for _, m := range c.peek(path).Messages {
			got = append(got, m.Payload)
		}
		return fmt.Sprintf("%q", got)
	}, fmt.Sprintf("%q", bodies))
}

// limitedUser adds a management user who may read and write what matches.
func (c *client) limitedUser(read, write string) *client {
	c.t.Helper()
	name := c.broker.Name()
	c.put(path("users", name), object{"password": "secret", "tags": "management"})
	c.put(path("permissions", "/", name), object{"configure": "", "read": read, "write": write})
	return c.as(name, "secret")
}

func textWith(body string, headers amqp.Table) amqp.Publishing {
	message := bt.Text(body)
	message.Headers = headers
	return message
}

func numbered(count int) (bodies []string) {
	for n := range count {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

// stream publishes without waiting for any confirm but the last.
func stream(t *testing.T, ch *bt.Channel, exchange, key string, bodies []string) {
	t.Helper()
	for i, body := range bodies {
		confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, bt.Text(body))
		bt.Must(t, err)
		if i == len(bodies)-1 && !confirm.Wait() {
			t.Fatal("the last message was not confirmed")
		}
	}
}

func TestPeekChangesNothing(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	ch.Put(queue, "a", "b")
	for range 25 {
		guest.get(messagesOf(queue)).has(`{"total": 2, "next": null, "messages": [
			{"position": 0, "payload": "a", "redelivered": false, "delivery_count": 0}, {"position": 1, "payload": "b"}]}`)
	}
	for _, got := range ch.WantQueue(queue, "a", "b") {
		bt.Equal(t, "redelivered and headers", []any{got.Redelivered, len(got.Headers)}, []any{false, 0})
	}
}

func TestPeekShowsPropertiesAndDeathsAndNeverBCC(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	entry, graveyard := ch.Exchange("direct", nil), ch.Exchange("fanout", nil)
	queue, dead := ch.Queue(amqp.Table{"x-dead-letter-exchange": graveyard}), ch.BoundQueue(graveyard, "")
	ch.Bind(queue, entry, "k")
	ch.Send(entry, "k", amqp.Publishing{
		ContentType: "text/plain", MessageId: "m1", Priority: 3, Timestamp: time.Unix(1700000000, 0), Body: []byte("a"),
		Headers: amqp.Table{"CC": []any{"copy"}, "BCC": []any{"hidden"}, "odd": math.NaN(), "x-death": []any{amqp.Table{"queue": "forged"}}},
	})
	wantNoBCC := func(r response) {
		if bytes.Contains(r.body, []byte("hidden")) {
			t.Fatalf("the BCC key is shown: %s", r.body)
		}
	}
	wantNoBCC(guest.get(messagesOf(queue)).has(`{"messages": [{"routing_key": "k", "deaths": [], "died_in": null, "properties":
		{"content_type": "text/plain", "message_id": "m1", "priority": 3, "timestamp": 1700000000, "headers": {"CC": ["copy"]}}}]}`))
	guest.wantPeeked(messagesOf(queue) + "?header=BCC")
	guest.wantPeeked(messagesOf(queue) + "?key=hidden")

	bt.Must(t, ch.Take(queue, "a").Reject(false))
	ch.WantReady(dead, 1)
	wantNoBCC(guest.get(messagesOf(dead)).has(fmt.Sprintf(`{"messages": [{"exchange": %q, "died_in": %q, "deaths":
		[{"queue": %[2]q, "reason": "rejected", "count": 1, "exchange": %q, "routing_keys": ["k", "copy"]}]}]}`, graveyard, queue, entry)))
}

func TestPeekFilters(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	exchange := ch.Exchange("fanout", nil)
	queue := ch.BoundQueue(exchange, "")
	ch.Send(exchange, "order.paid", textWith("first 订单", amqp.Table{"tenant": "acme", "n": 7}))
	ch.Send(exchange, "order.sent.eu", textWith("second", amqp.Table{"tenant": "a=b"}))
	ch.Send(exchange, "", bt.Text("third"))
	for query, want := range map[string][]string{
		"key=order.paid": {"first 订单"}, "key=order.*": {"first 订单"}, "key=order.%23": {"first 订单", "second"}, "key=": {"third"},
		"header=tenant": {"first 订单", "second"}, "header=tenant=a=b": {"second"}, "header=n=7&header=tenant=acme": {"first 订单"}, "header=n=8": nil,
		"body=" + url.QueryEscape("订单"): {"first 订单"}, "body=ir&from=1": {"third"},
		"max_age=3600000&limit=1": {"first 订单"}, "min_age=3600000": nil, "min_age=20&key=": {"third"},
	} {
		guest.wantPeeked(messagesOf(queue)+"?"+query, want...)
	}
	guest.wantPeeked(messagesOf(queue) + "?max_age=10&key=")
	for _, query := range []string{"from=-1", "limit=0", "limit=1001", "truncate=x", "min_age=1h", "state=dead", "encoding=hex", "id=nonsense"} {
		guest.do("GET", messagesOf(queue)+"?"+query, nil).expect(http.StatusBadRequest)
	}
}

func TestPeekPagesThroughABacklogOnDiskInTheOrderOfDelivery(t *testing.T) {
	b := bt.StartLeveret(t, bt.Config{DataDir: t.TempDir(), MemoryBudget: 1 << 20})
	guest, ch := guestOf(t, b), b.Channel(t)
	queue, bodies := ch.Queue(amqp.Table{"x-max-priority": 1}), numbered(3000)
	for i := range bodies {
		bodies[i] += strings.Repeat(" ", 1000)
	}
	stream(t, ch, "", queue, bodies[1:])
	ch.Send("", queue, amqp.Publishing{Priority: 1, DeliveryMode: amqp.Persistent, Body: []byte(bodies[0])})
	b.Restart(t)

	seen := 0
	for next := new(0); next != nil; {
		page := guest.peek(fmt.Sprintf("%s?from=%d&limit=700&truncate=4", messagesOf(queue), *next))
		for _, m := range page.Messages {
			bt.Equal(t, "position and body", []any{m.Position, m.Payload}, []any{seen, bodies[seen][:4]})
			seen++
		}
		next = page.Next
	}
	bt.Equal(t, "messages seen", seen, len(bodies))
	guest.get(messagesOf(queue) + "?body=2999").has(`{"total": 3000, "messages": [{"position": 2999}]}`)
}

func TestABodyIsTruncatedAsTextOrBase64AndCanBeDownloadedWhole(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue, large := ch.Queue(nil), strings.Repeat("\xff\x00large", 100_000)
	ch.Put(queue, "a订单", large)
	guest.get(messagesOf(queue) + "?truncate=6").has(fmt.Sprintf(`{"messages": [
		{"payload": "a订", "payload_encoding": "string", "payload_bytes": 7, "truncated": true},
		{"payload": %q, "payload_encoding": "base64", "payload_bytes": 700000}]}`, base64.StdEncoding.EncodeToString([]byte(large[:6]))))
	guest.get(messagesOf(queue) + "?encoding=base64&limit=1").has(`{"next": 1, "messages": [{"payload": "YeiuouWNlQ==", "truncated": false}]}`)

	whole := messagesOf(queue) + "/" + guest.peek(messagesOf(queue)).Messages[1].ID + "/body"
	ch.Take(queue, "a订单") // which changes its position, and not its id
	got := guest.get(whole)
	bt.Equal(t, "body", string(got.body), large)
	bt.Equal(t, "disposition", strings.Split(got.header.Get("Content-Disposition"), ";")[0], "attachment")
	ch.Purge(queue)
	guest.do("GET", whole, nil).expect(http.StatusNotFound, "it has left")
}

func TestPeekShowsWhatIsUnackedOrWaitsForItsTime(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": anHour})
	exchange := ch.Exchange("x-delayed-message", amqp.Table{"x-delayed-type": "direct"})
	guest.get(messagesOf(queue) + "?state=retrying").has(`{"total": 0, "messages": []}`)
	ch.Put(queue, "unacked", "retrying", "ready")
	ch.Take(queue, "unacked")
	bt.Must(t, ch.Take(queue, "retrying").Reject(true))
	ch.Send(exchange, "k", textWith("delayed", amqp.Table{"x-delay": anHour}))

	for _, state := range []string{"retrying", "unacked", "ready"} {
		guest.wantPeeked(messagesOf(queue)+"?state="+state, state)
		page := guest.peek(messagesOf(queue) + "?state=" + state)
		bt.Equal(t, "total", page.Total, 1)
		bt.Equal(t, "body", string(guest.get(messagesOf(queue)+"/"+page.Messages[0].ID+"/body?state="+state).body), state)
	}
	guest.wantPeeked(path("exchanges", "/", exchange, "messages"), "delayed")
	for _, waiting := range []string{messagesOf(queue) + "?state=retrying", path("exchanges", "/", exchange, "messages")} {
		bt.Equal(t, "time until it is due", time.Until(guest.peek(waiting).Messages[0].Due).Round(10*time.Minute), time.Hour)
	}
	guest.do("GET", path("exchanges", "/", "amq.direct", "messages"), nil).expect(http.StatusBadRequest, "holds no messages")
	guest.do("GET", messagesOf("missing"), nil).expect(http.StatusNotFound, "no queue 'missing'")
}

func TestPeekNeedsReadPermission(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	mine, other := ch.DeclareQueue("mine", bt.Durable, nil), ch.Queue(nil)
	exchange := ch.Exchange("x-delayed-message", amqp.Table{"x-delayed-type": "direct"})
	ch.Put(mine, "a")
	ch.Put(other, "private")
	id, reader := guest.peek(messagesOf(other)).Messages[0].ID, guest.limitedUser("^mine$", ".*")
	reader.wantPeeked(messagesOf(mine), "a")
	for _, refused := range []string{messagesOf(other), messagesOf(other) + "/" + id + "/body", path("exchanges", "/", exchange, "messages")} {
		reader.do("GET", refused, nil).expect(http.StatusUnauthorized, "read access")
	}
	reader.do("GET", messagesOf(mine)+"/"+id+"/body", nil).expect(http.StatusNotFound)
}

func TestAPolicyGivesAndTakesAwayRetries(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue := ch.Queue(nil)
	guest.put(path("policies", "/", "retry"), object{"pattern": queue, "definition": object{"delayed-retry-type": "failed", "delayed-retry-min": anHour}})
	ch.Put(queue, "waits", "comes back")
	bt.Must(t, ch.Take(queue, "waits").Reject(true))
	guest.wantPeeked(messagesOf(queue)+"?state=retrying", "waits")

	guest.delete(path("policies", "/", "retry"))
	bt.Must(t, ch.Take(queue, "comes back").Reject(true))
	ch.WantQueue(queue, "comes back")
	guest.wantPeeked(messagesOf(queue)+"?state=retrying", "waits")
}
