package protocol_test

import (
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func alternate(exchange string) table { return table{"alternate-exchange": exchange} }

func TestAlternatesChainAndRouteByTheOriginalKey(t *testing.T) {
	ch := open(t)
	last := ch.Exchange("topic", nil)
	middle := ch.Exchange("direct", alternate(last))
	first := ch.Exchange("direct", alternate(middle))
	queues := map[string]string{"1": ch.BoundQueue(first, "1"), "2": ch.BoundQueue(middle, "1", "2"), "3": ch.BoundQueue(last, "*")}
	for key := range queues {
		ch.Send(first, key, bt.Text(key))
	}
	for key, queue := range queues {
		wantAddress(t, ch.WantQueue(queue, key)[0], first, key)
	}
}

func TestAMandatoryMessageIsReturnedUnlessItEndsInAQueue(t *testing.T) {
	ch := open(t)
	catchAll := ch.Exchange("fanout", nil)
	caught := ch.BoundQueue(catchAll, "")

	deadEnd := ch.Exchange("direct", alternate(catchAll))
	bt.Must(t, ch.ExchangeBind(ch.Exchange("direct", nil), "k", deadEnd, false, nil))
	loop := ch.Name()
	ch.DeclareExchange(loop, "direct", bt.Durable, alternate(ch.Exchange("direct", alternate(loop))))
	for name, exchange := range map[string]string{
		"a match that dies in another exchange": deadEnd,
		"a missing alternate":                   ch.Exchange("direct", alternate(ch.Name())),
		"an alternate that routes nowhere":      ch.Exchange("direct", alternate(ch.Exchange("fanout", nil))),
		"alternates in a loop":                  loop,
		"the argument with an x- prefix":        ch.Exchange("direct", table{"x-alternate-exchange": catchAll}),
	} {
		bt.Equal(t, name, ch.Offer(exchange, "k", bt.Text(name)), bt.Returned)
	}
	ch.WantQueue(caught)
}

func TestAnExchangeReachedByABindingUsesItsAlternate(t *testing.T) {
	ch := open(t)
	template, front := ch.BaseTemplate(), ch.Exchange("fanout", nil)
	bt.Must(t, ch.ExchangeBind(template.Exchange, "", front, false, nil))
	ch.Send(front, "k", bt.Text("stray"))
	wantAddress(t, ch.WantQueue(template.Strays, "stray")[0], front, "k")
}

func TestAnAlternateMayBeDeclaredLater(t *testing.T) {
	ch := open(t)
	late := ch.Name()
	exchange := ch.Exchange("direct", alternate(late))
	bt.Equal(t, "outcome", ch.Offer(exchange, "k", bt.Text("too soon")), bt.Returned)
	strays := ch.BoundQueue(ch.DeclareExchange(late, "fanout", bt.Durable, nil), "")
	ch.Send(exchange, "k", bt.Text("caught"))
	ch.WantQueue(strays, "caught")
}

// putStrayBack does what an operator does: mend the binding, then republish the
// stray to where it was first sent, in one transaction with its ack.
func putStrayBack(t *testing.T, conn *bt.Conn, template bt.Template, key, body string) {
	t.Helper()
	ch := conn.TxChannel()
	ch.Bind(template.Work, template.Exchange, key)
	stray := ch.Take(template.Strays, body)
	wantAddress(t, stray, template.Exchange, key)
	ch.Send(stray.Exchange, stray.RoutingKey, withHeaders(string(stray.Body), stray.Headers))
	bt.Must(t, stray.Ack(false))
	bt.Must(t, ch.TxCommit())
	bt.Must(t, ch.Close())
}

func TestTheBaseTemplateCatchesStrays(t *testing.T) {
	bt.NeedClassicByDefault(t) // its transaction involves two queues
	ch := open(t)
	template := ch.BaseTemplate("known")
	ch.Send(template.Exchange, "known", bt.Text("work"))
	ch.Send(template.Exchange, "unknown", withHeaders("stray", table{"k": "v"}))
	putStrayBack(t, ch.Conn, template, "unknown", "stray")
	bt.Equal(t, "headers", ch.WantQueue(template.Work, "work", "stray")[1].Headers, table{"k": "v"})
	ch.WantQueue(template.Strays)
}

func TestTheBaseTemplateStaysArmedAcrossRestarts(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	template := ch.BaseTemplate("known")
	ch.Send(template.Exchange, "early", bt.Text("before"))

	b.Restart(t)
	ch = b.Channel(t)
	ch.Send(template.Exchange, "late", bt.Text("after"))
	ch.Send(template.Exchange, "known", bt.Text("work"))
	ch.DeclareExchange(template.Alternate, "fanout", bt.Internal, nil) // As a service does when it starts.
	putStrayBack(t, ch.Conn, template, "early", "before")

	b.Restart(t)
	ch = b.Channel(t)
	putStrayBack(t, ch.Conn, template, "late", "after")
	ch.Send(template.Exchange, "early", bt.Text("mended"))
	ch.Send(template.Exchange, "new", bt.Text("still caught"))
	ch.WantQueue(template.Work, "work", "before", "after", "mended")
	ch.WantQueue(template.Strays, "still caught")
}

func TestTheDefaultExchangeIsNoAlternate(t *testing.T) {
	ch := open(t)
	queue, exchange := ch.Queue(nil), ch.Exchange("direct", table{"alternate-exchange": ""})
	bt.Equal(t, "outcome", ch.Offer(exchange, queue, bt.Text("a")), bt.Returned)
	ch.WantQueue(queue)
}
