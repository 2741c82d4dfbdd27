package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// withBaseTemplate starts a broker with the base template of a shop.
func withBaseTemplate(t *testing.T) (*harness, *bt.Channel) {
	h := startBroker(t)
	h.ok("exchanges", "declare", "shop.alternate", "--type", "fanout", "--internal", "--transient")
	h.ok("queues", "declare", "shop.strays")
	h.ok("bindings", "declare", "shop.alternate", "shop.strays")
	h.ok("exchanges", "declare", "shop", "--arg", "alternate-exchange=shop.alternate")
	h.ok("queues", "declare", "orders")
	h.ok("bindings", "declare", "shop", "orders", "order.craeted")
	return h, bt.At(t, h.AMQPAddr()).Channel(t)
}

// placeOrders publishes that many to the shop, and returns their bodies.
func placeOrders(t *testing.T, h *harness, count int) (bodies []string) {
	t.Helper()
	for n := range count {
		bodies = append(bodies, "order "+strconv.Itoa(n))
	}
	got := h.pipe(strings.Join(bodies, "\n"), "publish", "order.created", "--exchange", "shop", "--lines")
	bt.Equal(t, "exit code of publish: "+got.stderr, got.code, 0)
	return bodies
}

func TestTheBaseTemplatesStoryFromAMissingBindingToEachMessageOnceInOrder(t *testing.T) {
	h, _ := withBaseTemplate(t)
	wantText(t, h.ok("doctor"), "Nothing is wrong.")
	bodies := placeOrders(t, h, 1500)

	// The alternate exchange is not durable, and the story must not depend on that.
	restarted, err := h.Restart()
	bt.Must(t, err)
	t.Cleanup(func() { restarted.Close() })
	ch := bt.At(t, h.AMQPAddr()).Channel(t)
	consumer := ch.Subscribe("orders", nil)

	got := h.pipe("", "doctor")
	bt.Equal(t, "exit code of doctor", got.code, 1)
	wantText(t, got.stdout+got.stderr, `WARNING strays-waiting: queue "shop.strays"`, `It holds 1,500 messages that exchange "shop" could not route.`,
		`with no binding is "order.created"`, `close to the binding "order.craeted"`, "found 1 problem",
		"leveret explain shop order.created leveret bindings declare shop orders order.created leveret replay shop.strays")
	wantText(t, h.ok("explain", "shop", "order.created"), "Its one binding does not match:",
		`"order.craeted" to queue "orders" the key differs by 2 characters`, `alternate exchange "shop.alternate"`, "It ends as a stray in 1 queue: shop.strays")
	wantText(t, h.ok("peek", "shop.strays"), "Message 0:", `Stray exchange "shop" could not route it`, "Body order 0")

	got = h.pipe("", "replay", "shop.strays")
	bt.Equal(t, "exit code of a replay that comes too soon", got.code, 1)
	wantText(t, got.stdout+got.stderr, "Moved 0 of 1,500", "1,500 stayed: exchange 'shop' has no route for key 'order.created'", "leveret explain shop order.created")

	h.ok("bindings", "declare", "shop", "orders", "order.created")
	wantText(t, h.ok("explain", "shop", "order.created"), "1 of 2 bindings matches:", "It ends in 1 queue: orders 1 consumer")
	wantText(t, h.pipe("", "doctor").stdout, "Their keys have a route now.")
	wantText(t, h.ok("replay", "shop.strays", "--dry-run"), "Would move 1,500 of 1,500 messages.", `1,500 to queue "orders"`)
	ch.WantReady("shop.strays", len(bodies))
	wantText(t, h.ok("replay", "shop.strays"), "Moved 1,500 of 1,500 messages", `1,500 to queue "orders"`)

	for _, d := range consumer.Want(bodies...) {
		bt.Equal(t, "address and redelivered", []any{d.Exchange, d.RoutingKey, d.Redelivered}, []any{"shop", "order.created", false})
		bt.Must(t, d.Ack(false))
	}
	wantText(t, h.ok("replay", "shop.strays"), "There are no messages to replay.")
	consumer.Cancel()
	wantText(t, h.ok("doctor"), "Nothing is wrong.")
}

// interrupter is standard error for a user who presses Ctrl-C at the first progress.
type interrupter struct {
	strings.Builder
	interrupt func()
}

func (w *interrupter) Write(p []byte) (int, error) {
	w.interrupt()
	return w.Builder.Write(p)
}

func TestAnInterruptedReplayHasShownProgressAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	h, ch := withBaseTemplate(t)
	bodies := placeOrders(t, h, 2000)
	h.ok("bindings", "declare", "shop", "orders", "order.created")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stderr := &interrupter{interrupt: cancel}
	bt.Equal(t, "exit code", Run(ctx, []string{"replay", "shop.strays", "--rate", "50", "--url", h.url}, nil, t.Output(), stderr), 1)
	wantText(t, stderr.String(), "of 2,000, moved", "interrupted after moving at least")

	var report replayReport
	h.json(&report, "replay", "shop.strays")
	bt.Equal(t, "whether some were left for the second run", report.Moved > 0, true)
	ch.WantReady("orders", len(bodies))
}

func TestReplayRefusesFlagsThatWouldMoveMoreThanMeant(t *testing.T) {
	h, ch := withBaseTemplate(t)
	placeOrders(t, h, 3)
	for want, flags := range map[string][]string{
		"--limit": {"--limit", "0"}, "--rate": {"--rate", "0"}, "--body": {"--body", ""}, "--to-key": {"--to-key", "k"},
		"--older-than": {"--older-than=-1s"}, "can't be used together": {"--to-exchange", "shop"}, "not an id": {"--id", "7"},
	} {
		h.fails(want, append([]string{"replay", "shop.strays", "--to", "orders"}, flags...)...)
	}
	wantText(t, h.ok("replay", "shop.strays", "--older-than", "1h"), "None of 3 messages passes the filter.")
	h.ok("replay", "shop.strays", "--to-exchange", "shop", "--to-key", "order.craeted", "--body", "order", "--key", "order.*", "--limit", "2")
	ch.WantQueue("orders", "order 0", "order 1")
}

func TestPeekPagesAndPrintsInEachForm(t *testing.T) {
	h, ch := withBaseTemplate(t)
	bodies := placeOrders(t, h, 2100)
	var all []peekedMessage
	h.json(&all, "peek", "shop.strays", "--limit", "0")
	for i, body := range bodies {
		bt.Equal(t, "body", all[i].Payload, body)
	}
	h.json(&all, "peek", "orders")
	bt.Equal(t, "messages of an empty queue", len(all), 0)
	got := h.pipe("", "peek", "shop.strays", "--from", "7", "-n", "2", "--brief")
	wantText(t, got.stdout+got.stderr, "order.created 7 B stray of shop order 7", "Showed 2 of 2,100 messages. Go on with --from 9.")

	binary := strings.Repeat("\xff\x00", 3000)
	ch.Send("", "orders", amqp091.Publishing{ContentType: "text/plain", Headers: amqp091.Table{"n": 1, "evil": "\x1b[2J"}, Body: []byte("one\n\x1b[31mtwo")})
	ch.Put("orders", binary)
	shown := h.ok("peek", "orders", "--truncate", "16")
	wantText(t, shown, "Properties content_type=text/plain", `Headers evil=\x1b[2J n=1`, `Body one \x1b[31mtwo`, "00000000 ff 00 ff 00", "--raw all of it")
	bt.Equal(t, "whether an escape reaches the terminal", strings.Contains(shown, "\x1b"), false)
	bt.Equal(t, "a whole body", h.ok("peek", "orders", "--from", "1", "--raw"), binary)
	wantText(t, h.ok("peek", "orders", "--header", "n=1", "--brief"), "two")
	h.fails("no such message", "peek", "orders", "--from", "2", "--raw")
	h.fails("no queue 'missing'", "peek", "missing")

	h.ok("exchanges", "declare", "later", "--type", "x-delayed-message", "--arg", "x-delayed-type=direct")
	h.ok("publish", "k", "reminder", "--exchange", "later", "--header", "x-delay=7200000")
	wantText(t, h.ok("peek", "later", "--delayed"), "Due in 1h59m", "Body reminder")
}

func TestLostMessagesAreListedShownReplayedAndPurged(t *testing.T) {
	h := startBroker(t)
	wantText(t, h.ok("lost"), "Nothing is in the lost-and-found.")
	ch := bt.At(t, h.AMQPAddr()).Channel(t)
	for i, queue := range []string{"orders", "mail"} {
		ch.DeclareQueue(queue, bt.Durable, amqp091.Table{"x-dead-letter-exchange": "dead"})
		ch.Put(queue, fmt.Sprint("body ", i))
		bt.Must(t, ch.Take(queue, fmt.Sprint("body ", i)).Reject(false))
	}
	bt.Eventually(t, "whether both are listed", func() bool { return strings.Count(h.ok("lost"), "dead-letter-missing") == 2 }, true)
	wantText(t, h.ok("lost", "-A", "--source", "orders"), "/ queue orders dead-letter-missing 1", "the dead-letter exchange does not exist")
	wantText(t, h.ok("lost", "peek", "--source", "mail"), `Lost by queue "mail"`, `Died in queue "mail": rejected`, "Body body 1")
	bt.Equal(t, "a whole body", h.ok("lost", "peek", "--raw"), "body 0")
	h.fails("2 messages could not be moved", "lost", "replay")

	h.fails("drop 1 message", "lost", "purge", "--source", "mail")
	h.fails("must not be empty", "lost", "purge", "--source", "", "--yes")
	h.fails("cause must be one of", "lost", "purge", "--cause", "typo", "--yes")
	wantText(t, h.ok("lost", "purge", "--source", "mail", "--yes"), "of 1 message")
	dead := ch.BoundQueue(ch.DeclareExchange("dead", "fanout", bt.Durable, nil), "")
	wantText(t, h.ok("lost", "replay"), "Moved 1 of 1 message")
	h.ok("replay", dead)
	ch.WantQueue("orders", "body 0")
}
