package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const manyQueues = 10_000

// largeViews are the pages whose subject grows with the number of queues, and a
// text that shows that each is usable.
var largeViews = []struct{ name, path, text string }{
	{"overview", "/", "Nothing is wrong"},
	{"queues", "/queues", "1–50 of 10,000"},
	{"deepest", "/queues?sort=-messages_ready&page=200", "9,951–10,000"},
	{"queue", "/queues/%2F/tenant-09999.jobs", "Effective settings"},
	{"exchange", "/exchanges/%2F/hub", "1–10 of 10,000"},
	{"bindings", "/bindings", "1–50 of 20,000"},
	{"topology", "/topology", "9 of 10,001"},
	{"route", "/topology/%2F?from=hub&key=tenant-07777.jobs", "It reaches tenant-07777.jobs"},
	{"capacity", "/capacity", "1–50 of 10,000"},
}

// wantLight fails unless what the page has fetched and drawn is small.
func (p *tab) wantLight(what string) {
	p.t.Helper()
	const mostElements, mostBytes = 2500, 256 << 10
	elements := ask[int](p, `document.querySelectorAll("*").length`)
	largest := ask[int](p, `Math.max(...performance.getEntriesByType("resource").map((r) => r.encodedBodySize))`)
	if elements > mostElements || largest > mostBytes {
		p.t.Errorf("%s has %d elements, and its largest answer %d bytes", what, elements, largest)
	}
}

func TestPagesStaySmallOnALargeBroker(t *testing.T) {
	t.Parallel()
	p := newStage(t).withQueues(manyQueues).asGuest()
	for _, v := range largeViews {
		p.visit(v.path)
		p.sees(v.text)
		p.wantLight(v.path)
	}
	p.press("/tenant")
	p.sees("19,980 more")
	p.wantLight("the search")
}

// withLargeBody puts 16 MiB of JSON in the queue large.
func (s stage) withLargeBody() stage {
	const item = `{"sku":"teapot","n":1234567890},`
	body := "[" + strings.Repeat(item, 16<<20/len(item)-1)
	body += strings.Repeat(" ", 16<<20-len(body)-2) + "0]"
	ch := s.Channel(s.t)
	ch.Send("", ch.DeclareQueue("large", bt.Durable, nil), amqp.Publishing{Body: []byte(body)})
	return s
}

func (p *tab) viewLargeBody() {
	p.t.Helper()
	p.visit(place("queues", "/", "large", "messages"))
	p.clickFirst(".message summary")
	p.sees("The first 64 KiB of 16 MiB", `"sku": "teapot"`)
	for _, view := range []string{"Hex", "Text"} {
		p.click(view)
		p.await(`document.querySelector("pre." + args[0].toLowerCase())`, view)
	}
}

func TestOnlyTheStartOfALargeBodyIsShown(t *testing.T) {
	t.Parallel()
	p := newStage(t).withLargeBody().asGuest()
	p.viewLargeBody()
	p.wantLight("a body of 16 MiB")
}

// watchStalls returns a function that reports the longest that the page has since
// gone without running a timer, which is how long a key or a click could wait.
func (p *tab) watchStalls(b *testing.B) (report func()) {
	ask[int](p, `(window.stall = 0, window.tick = performance.now(), setInterval(() => {
		stall = Math.max(stall, performance.now() - tick);
		tick = performance.now();
	}, 4))`)
	return func() { b.ReportMetric(ask[float64](p, "stall"), "ms-longest-stall") }
}

// Each operation loads the console anew at a page, until that is usable.
func BenchmarkPageWith10000Queues(b *testing.B) {
	s := newStage(b).withQueues(manyQueues)
	for _, v := range largeViews {
		b.Run(v.name, func(b *testing.B) {
			p := stage{s.Broker, b}.asGuest()
			p.visit(v.path)
			for b.Loop() {
				p.do(chromedp.Reload())
				p.sees(v.text)
				p.settle()
			}
		})
	}
}

// Each operation types a name into the search box, until its queue is found.
func BenchmarkSearchWith10000Queues(b *testing.B) {
	p := newStage(b).withQueues(manyQueues).asGuest()
	p.visit("/queues")
	report := p.watchStalls(b)
	for b.Loop() {
		p.press("/tenant-07777")
		p.sees("tenant-07777.jobs")
		p.press(kb.Escape)
	}
	report()
}

// Each operation opens a message and shows its body in all three ways.
func BenchmarkBodyOf16MiB(b *testing.B) {
	p := newStage(b).withLargeBody().asGuest()
	report := p.watchStalls(b)
	for b.Loop() {
		p.viewLargeBody()
		p.visit("/queues")
	}
	report()
}
