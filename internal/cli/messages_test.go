package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
)

// numbers is the lines from first to last.
func numbers(first, last int) string {
	var b strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&b, n)
	}
	return b.String()
}

// startWithQueue returns a broker whose queue q holds the numbers from 1 to n.
func startWithQueue(t testing.TB, n int, declare ...string) *harness {
	h := startBroker(t)
	h.ok(append([]string{"queues", "declare", "q"}, declare...)...)
	h.ok("publish", "q", "--lines", numbers(1, n))
	return h
}

// background runs a command until stop is called, which returns its exit code.
func (h *harness) background(stdin io.Reader, stdout, stderr io.Writer, args ...string) (stop func() int) {
	ctx, cancel := context.WithCancel(h.t.Context())
	code := make(chan int, 1)
	go func() { code <- Run(ctx, append(args, "--url", h.url), stdin, stdout, stderr) }()
	return func() int {
		cancel()
		return <-code
	}
}

func TestLinesComeBackInOrder(t *testing.T) {
	h := startWithQueue(t, 0)
	lines := numbers(1, 5000) + "\n" + strings.Repeat("long", 100_000) + "\nlast"
	wantText(t, h.pipe(lines, "publish", "q", "--lines").stdout, "Published 5,003 messages.")
	if got := h.ok("consume", "q"); got != lines+"\n" {
		t.Errorf("got %d bytes for %d", len(got), len(lines)+1)
	}
	wantText(t, h.pipe("", "consume", "q").stderr, "no messages ready")
	wantText(t, h.ok("queues"), "q classic 0 0")
}

func TestABodyPassesUnchangedFromAFileOrStandardInput(t *testing.T) {
	h := startWithQueue(t, 0)
	body := strings.Repeat("\x00\xff\r\n", 100_000)
	file := filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(file, []byte(body), 0o600); err != nil {
		t.Fatal(err)
	}
	h.ok("publish", "q", "--file", file)
	h.pipe(body, "publish", "q")
	h.pipe("", "publish", "q")
	for _, want := range []string{body, body} {
		if got := h.ok("consume", "q", "--count", "1", "--raw"); got != want {
			t.Errorf("got %d bytes for %d", len(got), len(want))
		}
	}
	if got := h.ok("consume", "q"); got != "\n" {
		t.Errorf("the empty message is %q", got)
	}
}

func TestPropertiesAndHeadersArePublishedAndPrinted(t *testing.T) {
	h := startWithQueue(t, 0)
	h.ok("publish", "q", "\xff", "--lines", "--content-type", "a/b", "--content-encoding", "gzip", "--priority", "3", "--expiration", "90s",
		"--message-id", "m", "--correlation-id", "c", "--reply-to", "r", "--type", "t", "--app-id", "a", "--user-id", "guest",
		"--timestamp", "2030-01-01T00:00:00Z", "-H", "big=9007199254740993", "-H", `deep={"a":[1.5,{"b":true}]}`, "-H", "word=订单")
	h.ok("publish", "q", "plain", "--transient")
	if err := h.channel().Publish("", "q", false, false, amqp091.Publishing{Headers: amqp091.Table{"n": math.NaN()}}); err != nil {
		t.Fatal(err)
	}
	const start = `{"exchange":"","routing_key":"q","redelivered":false,"properties":`
	want := start + `{"content_type":"a/b","content_encoding":"gzip","headers":{"big":9007199254740993,"deep":{"a":[1.5,{"b":true}]},"word":"订单"},` +
		`"delivery_mode":2,"priority":3,"correlation_id":"c","reply_to":"r","expiration":"90000","message_id":"m-1","timestamp":1893456000,` +
		`"type":"t","user_id":"guest","app_id":"a"},"payload":"/w==","payload_encoding":"base64"}` + "\n" +
		start + `{"delivery_mode":1},"payload":"plain","payload_encoding":"string"}` + "\n" +
		start + `{"headers":{"n":"NaN"}},"payload":"","payload_encoding":"string"}` + "\n"
	if got := h.ok("consume", "q", "--json", "--follow", "--count", "3"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPublishFailsAndSaysWhatBecameOfTheMessages(t *testing.T) {
	h := startBroker(t, func(c *leveret.Config) { c.MaxMessageSize = 10 })
	h.ok("queues", "declare", "q", "--arg", "x-max-length=3", "--arg", "x-overflow=reject-publish")
	h.fails(`1 message not routed: there is no queue "typo"`, "publish", "typo", "body")
	h.fails(`no binding of exchange "amq.topic"`, "publish", "-e", "amq.topic", "q", "body")
	h.fails("no exchange 'typo'", "publish", "-e", "typo", "q", "body")
	h.fails("max-message-size", "publish", "q", strings.Repeat("x", 1<<20))
	h.fails(`vhost "typo"`, "publish", "q", "body", "--vhost", "typo")
	h.fails("longer than the limit of 255", "publish", strings.Repeat("k", 256), "body")
	h.fails("either a body or a --file", "publish", "q", "body", "--file", "f")

	got := h.pipe(numbers(1, 100_000), "publish", "q", "--lines", "--json")
	var sum tally
	if err := json.Unmarshal([]byte(got.stdout), &sum); err != nil || got.code != exitFailure ||
		sum.Published != 3 || sum.Refused == 0 || sum.Refused > windowMessages {
		t.Errorf("%+v", got)
	}
	wantText(t, got.stderr, "a full queue refused")
}

func TestPublishSaysThatItIsBlockedAndThenGoesOn(t *testing.T) {
	h := startWithQueue(t, 0)
	h.BlockPublishers(true)
	said, w := io.Pipe()
	stop := h.background(nil, w, w, "publish", "q", "body")
	lines := bufio.NewScanner(said)
	lines.Scan()
	wantText(t, lines.Text(), "blocked publishers")
	h.BlockPublishers(false)
	lines.Scan()
	if wantText(t, lines.Text(), "Published 1 message."); stop() != 0 {
		t.Error("it failed")
	}
}

func TestConsumeTouchesNoMessageBeyondItsCount(t *testing.T) {
	for _, declare := range []string{"--type=quorum", "--auto-delete"} {
		h := startWithQueue(t, 600, declare)
		taken := 0
		for _, n := range []int{1, 2, 7, 400} {
			if got := h.ok("consume", "q", "--count", fmt.Sprint(n)); got != numbers(taken+1, taken+n) {
				t.Fatalf("%s: --count %d printed %q", declare, n, got)
			}
			taken += n
		}
		if rest := h.ok("consume", "q", "--json", "--count", "1000"); strings.Count(rest, `"redelivered":false`) != 600-taken {
			t.Errorf("%s: the rest is\n%s", declare, rest)
		}
	}
}

// fullDisk takes whole writes until one would pass its room.
type fullDisk struct {
	text []byte
	room int
}

func (d *fullDisk) Write(p []byte) (int, error) {
	if len(d.text)+len(p) > d.room {
		return 0, errors.New("no space left")
	}
	d.text = append(d.text, p...)
	return len(p), nil
}

func TestAMessageThatCannotBePrintedStaysInItsQueue(t *testing.T) {
	for _, declare := range []string{"--type=classic", "--auto-delete"} {
		h := startWithQueue(t, 1000, declare)
		disk, stderr := &fullDisk{room: 500}, new(strings.Builder)
		if code := Run(t.Context(), []string{"consume", "q", "--url", h.url}, nil, disk, stderr); code != exitFailure {
			t.Errorf("exit %d", code)
		}
		wantText(t, stderr.String(), "stays in the queue: no space left")
		if all := string(disk.text) + h.ok("consume", "q"); len(disk.text) == 0 || all != numbers(1, 1000) {
			t.Errorf("%s: printed %q, and in all %q", declare, disk.text, all)
		}
	}
}

func TestLinesFlowFromPublishToAFollowerAsTheyCome(t *testing.T) {
	h := startWithQueue(t, 0)
	input, typed := io.Pipe()
	defer typed.Close()
	printed, stdout := io.Pipe()
	var published strings.Builder
	stopPublishing := h.background(input, &published, io.Discard, "publish", "q", "--lines")
	stopFollowing := h.background(nil, stdout, io.Discard, "consume", "q", "--follow")
	lines := bufio.NewScanner(printed)
	for _, word := range []string{"one", "two"} {
		fmt.Fprintln(typed, word)
		if lines.Scan(); lines.Text() != word {
			t.Errorf("got %q for %q", lines.Text(), word)
		}
	}
	if follower, publisher := stopFollowing(), stopPublishing(); follower != 0 || publisher != exitFailure {
		t.Errorf("interrupted, the follower exits with %d and the publisher with %d", follower, publisher)
	}
	wantText(t, published.String(), "Published 2 messages.")
	wantText(t, h.ok("queues"), "q classic 0 0")
}

func TestAFollowerFailsWhenItsQueueOrItsConnectionGoes(t *testing.T) {
	for want, cut := range map[string]func(*harness){
		"was deleted":           func(h *harness) { h.ok("queues", "delete", "q", "--yes") },
		"connection to the bro": func(h *harness) { h.DropConnections() },
		"shutdown":              func(h *harness) { h.Close() },
	} {
		h := startWithQueue(t, 1)
		said, w := io.Pipe()
		stop := h.background(nil, w, w, "consume", "q", "--follow")
		lines := bufio.NewScanner(said)
		lines.Scan()
		cut(h)
		lines.Scan()
		if wantText(t, lines.Text(), want); stop() != exitFailure {
			t.Errorf("%s: it succeeded", want)
		}
	}
}

func BenchmarkPublishAndConsume(b *testing.B) {
	for name, input := range map[string]string{"lines=100000": numbers(1, 100_000), "body=16MiB": strings.Repeat("x", 16<<20) + "\n"} {
		b.Run(name, func(b *testing.B) {
			h := startWithQueue(b, 0)
			b.SetBytes(int64(len(input)))
			for b.Loop() {
				if h.pipe(input, "publish", "q", "--lines"); h.ok("consume", "q") != input {
					b.Fatal("what came out is not what went in")
				}
			}
		})
	}
}
