package console_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func TestTheDemosFaultsAreFoundAndFixedFromTheOverview(t *testing.T) {
	t.Parallel()
	s := newStage(t).withShop()
	p := s.asGuest()

	p.sees("strays are waiting in orders.strays", "The key order.canceled has no binding", "close to order.cancelled")
	p.click("See why")
	p.sees("it strays into orders.strays", "The nearest binding is order.cancelled, to refunds")
	const lit = `[...document.querySelectorAll(".node.lit .node-name")].map((e) => e.textContent).join() === args[0]`
	p.await(lit, "orders,orders.unrouted,orders.strays")
	p.click("Add binding")
	p.click("Bind")
	p.sees("It reaches refunds")
	p.await(lit, "orders,refunds")

	p.click("Overview")
	p.sees("they can be replayed")
	waiting := s.Channel(t).Inspect("orders.strays").Messages
	p.clickFirst("[data-kind=strays-waiting] .primary")
	p.sees("Dry run", "and 0 would stay", "refunds")
	s.Channel(t).WantReady("orders.strays", waiting)
	p.clickFirst("footer .primary")
	p.sees("messages moved, and 0 stayed")
	s.Channel(t).WantReady("orders.strays", 0)
	p.click("Done")
	p.lacks("orders.strays")

	p.sees("1 message from emails in the lost-and-found")
	p.click("See the messages")
	p.clickFirst(".message summary")
	p.sees("it is not valid JSON", "Death history", "Over the delivery limit in emails")
	p.click("Discard")
	p.sees("1 message from emails will be deleted")
	p.click("Discard")
	p.sees("Nothing is lost")
	p.click("Overview")
	p.sees("Nothing is wrong")
}

func TestAReplayShowsItsProgressAndCanBeStopped(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	ch := s.Channel(t)
	from, to := ch.DeclareQueue("from", bt.Durable, nil), ch.DeclareQueue("to", bt.Durable, nil)
	ch.Put(from, strings.Fields(strings.Repeat("keep move ", 100))...)
	p := s.asGuest()

	p.visit(place("queues", "/", from, "messages") + "?body=move")
	p.click("Replay")
	p.sees("Only those that match", "0 messages would move, and 100 would stay")
	p.click("Options")
	p.fill("Messages a second", "1")
	p.await(`(named("select", "Destination")[0].focus(), true)`)
	p.press("Another q")
	p.fill("Name", to)
	p.click("Replay 100 messages")
	p.await(`front.querySelector("progress[aria-label=Replaying]")?.value > 0`)
	p.click("Stop")
	p.sees("Stopped after at least")

	if ch.Take(to, "move"); ch.Inspect(from).Messages <= 100 {
		t.Error("the replay ran to its end")
	}
}

func TestBrokenRoutesAreMarkedInThePicture(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	ch := s.Channel(t)
	ch.DeclareExchange("in", "direct", bt.Durable, amqp.Table{"alternate-exchange": "misspelt"})
	ch.DeclareExchange("unbound", "fanout", bt.Durable, nil)
	ch.DeclareQueue("sound", bt.Durable, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "a"})
	for _, name := range []string{"a", "b"} {
		ch.DeclareQueue(name, bt.Durable, amqp.Table{"x-dead-letter-exchange": "unbound"})
	}
	p := s.asGuest()
	p.sees("The alternate route of in leads nowhere", "The dead-letter route of a leads nowhere", "1 more share this route")

	p.visit("/topology")
	p.await(`Object.entries(args[0]).every(([selector, n]) => document.querySelectorAll(".picture " + selector).length === n)`,
		object{".node.missing": 1, ".alternate.broken": 1, ".dead-letter.broken": 2, ".dead-letter:not(.broken)": 1})
}
