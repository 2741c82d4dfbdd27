package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// patience is how long a page may take to show something, on a busy machine.
const patience = 30 * time.Second

// A tab is a page in a browser profile of its own. It finds things by what a
// person sees, and acts with the mouse and the keyboard.
type tab struct {
	t    testing.TB
	ctx  context.Context
	base string
}

// openTab loads an address. Its test fails if the page throws, or does anything
// that its content security policy refuses.
func openTab(t testing.TB, base string) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(sharedBrowser(t), chromedp.WithNewBrowserContext())
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err != nil {
				return
			}
			// Refusals from the API are logged under network, and are the page's to show.
			if m.IsException() || m.Type == "error" && m.Source != "network" {
				t.Errorf("the page reported: %v", m)
			}
		}
	}()
	t.Cleanup(func() { cancel(); <-heard })
	p := &tab{t, ctx, base}
	p.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(base))
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	bt.Must(p.t, chromedp.Do(p.ctx, steps...))
}

// scope defines what scripts may use: the dialog that is open or else the page,
// the name of a control as a screen reader says it, and the visible ones by name.
const scope = `
	const front = document.querySelector("dialog[open]") ?? document.body;
	const nameOf = (e) => (e.ariaLabel ?? e.labels?.[0]?.innerText ?? e.innerText ?? e.textContent).trim().split("\n")[0];
	const named = (selector, name) =>
		[...front.querySelectorAll(selector)].filter((e) => e.checkVisibility() && !e.disabled && nameOf(e) === name);`

// evaluate runs an expression, in which args are the arguments.
func evaluate[T any](p *tab, expression string, args ...any) (T, error) {
	encoded, err := json.Marshal(args)
	bt.Must(p.t, err)
	script := fmt.Sprintf("(async (args) => {%s\nreturn (%s)})(%s)", scope, expression, encoded)
	return chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func ask[T any](p *tab, expression string, args ...any) T {
	p.t.Helper()
	value, err := evaluate[T](p, expression, args...)
	bt.Must(p.t, err)
	return value
}

// await waits until a condition holds. It outlasts a page that is reloading.
func (p *tab) await(condition string, args ...any) {
	p.t.Helper()
	const nextFrame = "await new Promise((resolve) => setTimeout(resolve, 10, false))"
	for deadline := time.Now().Add(patience); ; {
		holds, err := evaluate[bool](p, "!!("+condition+") || "+nextFrame, args...)
		if holds {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("never came to pass: %s %q (%v). The page shows:\n%s", condition, args, err, ask[string](p, "front.innerText"))
		}
	}
}

// sees waits until all the texts are in sight, and lacks until none is.
func (p *tab) sees(texts ...string) {
	p.t.Helper()
	p.await(`args[0].every((text) => front.innerText.replace(/\s+/g, " ").includes(text))`, texts)
}

func (p *tab) lacks(texts ...string) {
	p.t.Helper()
	p.await(`!args[0].some((text) => front.innerText.includes(text))`, texts)
}

const controls = "a, button, summary, input, select, textarea"

// click clicks the last control of that name, which is the one nearest the content.
func (p *tab) click(name string) {
	p.t.Helper()
	p.clickOn("named(args[0], args[1]).at(-1)", controls, name)
}

// clickFirst clicks the first element that a selector finds.
func (p *tab) clickFirst(selector string) {
	p.t.Helper()
	p.clickOn("front.querySelector(args[0])", selector)
}

// clickOn aims at an element, and clicks again until a click has reached it: the page
// may move it meanwhile, and a busy browser may drop a click.
func (p *tab) clickOn(element string, args ...any) {
	p.t.Helper()
	for range 10 {
		p.await(`((target) => {
			if (!target) return false;
			target.scrollIntoView({block: "center"});
			const box = target.getClientRects()[0];
			window.aim = [box.x + box.width / 2, box.y + box.height / 2];
			window.missed = "no click came";
			removeEventListener("click", window.judge, true);
			window.judge = (event) => {
				window.missed = target.contains(event.target) ? "" : "it hit " + event.target.nodeName;
				if (missed) event.preventDefault(), event.stopPropagation();
			};
			addEventListener("click", judge, {capture: true, once: true});
			return true;
		})(`+element+`)`, args...)
		at := ask[[2]float64](p, "aim")
		p.do(chromedp.MouseClickXY(at[0], at[1]))
		missed, _ := evaluate[string](p, `window.missed ?? ""`) // it fails if the click has loaded another page
		if missed == "" {
			return
		}
		p.t.Logf("a click on %q missed: %s", args, missed)
	}
	p.t.Fatalf("%s %q cannot be clicked: something covers it", element, args)
}

// fill replaces the text of the box with that label.
func (p *tab) fill(label, text string) {
	p.t.Helper()
	p.await(`((box) => box && (box.focus(), box.select(), true))(named("input, textarea", args[0]).at(-1))`, label)
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	bt.Must(p.t, err)
}

// press presses keys. It is not chromedp.KeyEvent, which types a character even
// when the page has taken its key as a shortcut.
func (p *tab) press(keys string) {
	p.t.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		for _, kind := range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
				Type: kind, Key: key.Key, Code: key.Code, Text: key.Text, WindowsVirtualKeyCode: key.Windows,
			})
			bt.Must(p.t, err)
		}
	}
}

// offers reports whether the page has a control of that name.
func (p *tab) offers(name string) bool {
	p.t.Helper()
	return ask[bool](p, "named(args[0], args[1]).length > 0", controls, name)
}

// place joins names into a path, for the console's addresses and the API's alike.
func place(names ...string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.PathEscape(name)
	}
	return "/" + strings.Join(escaped, "/")
}

// visit goes to a view, and waits until it has all that it reads.
func (p *tab) visit(path string) {
	p.t.Helper()
	ask[bool](p, `location.hash === "#" + args[0] || await new Promise((resolve) => {
		addEventListener("hashchange", () => setTimeout(resolve, 0, true), {once: true});
		location.hash = args[0];
	})`, path)
	p.settle()
}

func (p *tab) settle() {
	p.t.Helper()
	p.await(`document.querySelector("main h1") && !document.querySelector(".loading, [aria-busy=true]")`)
}

func (p *tab) logIn(user, password string) *tab {
	p.t.Helper()
	p.fill("User name", user)
	p.fill("Password", password)
	p.press("\r")
	p.await(`document.querySelector(".page")`)
	return p
}
