package console_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const axePath = "../../internal/console/web/node_modules/axe-core/axe.min.js"

// A view is a page, and what to click on it to open something more.
type view struct{ path, open string }

func (s stage) views() []view {
	var connections []struct{ Name string }
	bt.Eventually(s.t, "a connection of the shop with a channel", func() bool {
		bt.Must(s.t, json.Unmarshal([]byte(s.api("GET", "/channels", nil)), &connections))
		return len(connections) > 0
	}, true)
	channel := connections[0].Name
	connection, _, _ := strings.Cut(channel, " (")
	const header = ".page-header .actions > "
	return []view{
		{path: "/"},
		{"/queues/%2F/orders.strays/messages", ".message summary"},
		{"/queues/%2F/orders.strays", header + ":nth-child(3)"},
		{path: "/topology/%2F?from=orders&key=order.canceled"},
		{path: "/queues"},
		{path: "/queues/%2F/billing"},
		{"/queues/%2F/refunds", header + ":nth-child(4)"},
		{path: "/lost"},
		{"/lost/%2F/delivery-limit/queue/emails", ".message summary"},
		{path: "/capacity"},
		{path: "/exchanges"},
		{path: "/exchanges/%2F/orders"},
		{path: "/bindings"},
		{path: "/connections"},
		{path: place("connections", connection)},
		{path: "/channels"},
		{path: place("channels", channel)},
		{path: "/consumers"},
		{path: "/policies"},
		{"/policies?kind=operator", header + "*"},
		{path: "/users"},
		{path: "/users/guest"},
		{path: "/vhosts"},
		{path: "/definitions"},
	}
}

// audit fails the test for whatever axe-core finds serious or critical, and if
// the page is wider than the window.
func (p *tab) audit(what string) {
	p.t.Helper()
	faults := ask[[]string](p, `(await axe.run({resultTypes: ["violations"], preload: false})).violations
		.filter(({impact}) => impact === "serious" || impact === "critical")
		.map(({id, nodes: [first]}) => id + " at " + first.target + ": " + first.failureSummary)
		.concat(document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways"] : [])`)
	for _, fault := range faults {
		p.t.Errorf("%s: %s", what, fault)
	}
}

// Every view is audited in CI. Elsewhere, and when tests are short, it is the
// first four, which between them have most of the colours and controls.
func TestViewsAreAccessible(t *testing.T) {
	t.Parallel()
	sharedBrowser(t)
	axe, err := os.ReadFile(axePath)
	if err != nil {
		missing(t, "axe-core, from npm ci in internal/console/web")
	}
	for _, look := range []struct {
		theme, language, overview string
		width                     int64
	}{{"Light", "EN", "Needs attention", 1280}, {"Dark", "中文", "需要处理", 360}} {
		t.Run(look.theme, func(t *testing.T) {
			t.Parallel()
			s := newStage(t).withShop()
			p := openTab(t, s.url())
			_, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](string(axe)+";true"))
			bt.Must(t, err)
			p.click(look.theme)
			p.audit("the login")
			p.logIn("guest", "guest").click(look.language)
			p.sees(look.overview)
			p.do(chromedp.EmulateViewport(look.width, 800))
			p.press("/")
			p.audit("the search box")
			p.press(kb.Escape)

			views := s.views()
			if os.Getenv("CI") != "true" || testing.Short() {
				views = views[:4]
			}
			for _, v := range views {
				if p.visit(v.path); v.open != "" {
					p.clickFirst(v.open)
					p.await(`document.querySelector("dialog[open], .message-detail") && !document.querySelector("progress")`)
				}
				p.audit(v.path)
			}
		})
	}
}
