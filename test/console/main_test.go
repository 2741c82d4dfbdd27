// Package console_test uses the console as a person would, in headless Chromium.
// Without chromium on the PATH its tests are skipped, unless CI is "true".
package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is the one Chromium of the package, started when it is first needed.
var browser struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

func TestMain(m *testing.M) {
	if findChromium() == "" {
		announce("test/console: skipped, since there is no chromium on the PATH")
	}
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

// announce tells the person who runs the tests. Given a list of packages, go test
// hides all that a passing one prints, but it cannot hide the terminal.
func announce(news string) {
	out, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		out = os.Stderr
	} else {
		defer out.Close()
	}
	fmt.Fprintln(out, news)
}

func findChromium() string {
	for _, name := range []string{"chromium", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("needs " + what)
	}
	t.Skip("needs " + what)
}

func sharedBrowser(t testing.TB) context.Context {
	t.Helper()
	path := findChromium()
	if path == "" {
		missing(t, "chromium")
	}
	browser.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
			chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("disable-quic", true), chromedp.Flag("force-prefers-reduced-motion", true),
			chromedp.Flag("accept-lang", "en"),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // As root, it will not start with one.
		allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, cancel := chromedp.NewContext(allocator)
		browser.ctx, browser.err, browser.stop = ctx, chromedp.Do(ctx), func() { cancel(); release() }
	})
	if browser.err != nil {
		t.Fatalf("starting %s: %v", path, browser.err)
	}
	return browser.ctx
}
