package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func TestASessionIsHiddenFromScriptsAndEndsAtLogout(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	p := openTab(t, s.url()+"/#/exchanges")
	p.fill("User name", "guest")
	p.fill("Password", "wrong")
	p.click("Log in")
	p.sees("The user name or the password is wrong")

	p.logIn("guest", "guest").sees("amq.topic")
	p.do(chromedp.Reload())
	p.sees("amq.topic")
	bt.Equal(t, "what scripts can read", ask[string](p, `document.cookie + Object.keys({...localStorage, ...sessionStorage})`), "")
	bt.Equal(t, "what came from elsewhere", ask[string](p,
		`performance.getEntriesByType("resource").map((r) => r.name).filter((url) => !url.startsWith(origin + "/")).join()`), "")

	p.click("Log out")
	p.sees("Log in to the console")
	bt.Equal(t, "the status after it", ask[int](p, `(await fetch("api/whoami")).status`), http.StatusUnauthorized)
}

func TestAnotherSiteCannotUseTheSession(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	queue := s.Channel(t).DeclareQueue("q", bt.Durable, nil)
	// Another port is the hardest case, since the browser sends it the same cookies.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<html><form method="post" enctype="text/plain" action="%s/api/exchanges/%%2F/amq.default/publish">
			<input type="hidden" name='{"routing_key":"q","properties":{},"payload_encoding":"string","payload":"' value='"}'>
			<button>Send</button></form>`, s.url())
	}))
	defer other.Close()

	p := s.asGuest()
	p.do(chromedp.Navigate(other.URL))
	p.click("Send")
	p.sees("cross-origin")
	s.Channel(t).WantReady(queue, 0)
}

func TestAReadOnlyUserIsOfferedNothingElse(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	ch := s.Channel(t)
	for _, name := range []string{"open", "closed"} {
		ch.Put(ch.DeclareQueue(name, bt.Durable, nil), "the body in "+name)
	}
	s.api("PUT", place("vhosts", "private"), object{})
	s.api("PUT", place("queues", "private", "hidden"), object{})
	s.addUser("reader", "management", "^open$")
	p := openTab(t, s.url()).logIn("reader", "reader")
	withholds := func(path string, names ...string) {
		t.Helper()
		p.visit(path)
		for _, name := range names {
			if p.offers(name) {
				t.Errorf("%s offers %s", path, name)
			}
		}
	}

	withholds("/queues", "New queue", "hidden", "Users", "Vhosts", "Policies", "Definitions")
	p.sees("open", "closed")
	withholds("/exchanges", "New exchange")
	withholds("/bindings", "Add binding", "Unbind")
	withholds(place("queues", "/", "closed"), "Publish", "Replay", "Purge", "Delete", "Add binding")
	withholds(place("queues", "/", "open", "messages"), "Publish", "Replay", "Delete")
	p.clickFirst(".message summary")
	p.sees("the body in open", "Download")
	bt.Equal(t, "an offer to replay it", p.offers("Replay this message"), false)

	for _, path := range []string{place("queues", "/", "closed", "messages"), place("queues", "private", "hidden"), "/users"} {
		p.visit(path)
		p.sees("You may not see this")
	}
	bt.Equal(t, "a delete from its script", ask[int](p, `(await fetch("api/queues/%2F/open", {method: "DELETE"})).status`), http.StatusUnauthorized)

	s.api("DELETE", place("users", "reader"), nil)
	p.sees("Log in to the console")
}

func TestMarkupInNamesHeadersAndBodiesStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<b id="planted">{name}</b> 50%/订单?#<img src=x onerror="document.title='ran'">`
	s := newStage(t)
	ch := s.DialConfig(t, amqp.Config{Properties: amqp.Table{"connection_name": markup}}).Channel()
	ch.DeclareExchange(markup, "direct", bt.Durable, amqp.Table{"alternate-exchange": markup + "2"})
	ch.Bind(ch.DeclareQueue(markup, bt.Durable, amqp.Table{markup: markup}), markup, markup)
	ch.Send(markup, markup, amqp.Publishing{
		ContentType: "text/html", Headers: amqp.Table{markup: markup, "id": int64(9007199254740993)}, Body: []byte("<script>" + markup),
	})
	p := s.asGuest()
	showsAsText := func(texts ...string) {
		t.Helper()
		p.sees(append(texts, markup)...)
		bt.Equal(t, "elements made of it", ask[int](p, `document.querySelectorAll("#planted, [onerror], body script").length`), 0)
	}

	for _, path := range []string{"/", "/exchanges", place("exchanges", "/", markup), "/bindings", "/connections", "/capacity", "/queues"} {
		p.visit(path)
		showsAsText()
	}
	p.click(markup)
	showsAsText("Effective settings")
	p.clickFirst(".tabs a:last-child")
	p.clickFirst(".message summary")
	showsAsText("<script>"+markup, markup+" "+markup, "id 9007199254740993")
	p.click("Hex")
	p.sees("3c 73 63 72 69 70 74 3e")
	p.click("Topology")
	p.fill("Routing key", markup)
	showsAsText("It reaches")
	p.visit("/")
	p.press("/")
	p.fill("Search everything", "planted")
	showsAsText("Binding key on " + markup)
}
