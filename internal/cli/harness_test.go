package cli

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
)

// outcome is what a command left behind.
type outcome struct {
	code           int
	stdout, stderr string
}

// runCommand runs leveret in process.
func runCommand(t testing.TB, stdin io.Reader, args ...string) outcome {
	var stdout, stderr strings.Builder
	code := Run(t.Context(), args, stdin, &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

// harness is a broker in memory, and the command line pointed at it.
type harness struct {
	*leveret.Broker

	t   testing.TB
	url string
}

// startBroker starts a broker that stops when the test ends.
func startBroker(t testing.TB, adjust ...func(*leveret.Config)) *harness {
	t.Helper()
	config := leveret.Config{InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"}
	for _, f := range adjust {
		f(&config)
	}
	broker, err := leveret.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { broker.Close() })
	return (&harness{Broker: broker, t: t}).as("guest", "guest")
}

// as returns a harness whose commands log in as another user.
func (h *harness) as(user, password string) *harness {
	return &harness{Broker: h.Broker, t: h.t, url: "http://" + user + ":" + password + "@" + h.HTTPAddr()}
}

// pipe runs a command against the broker, with this on standard input.
func (h *harness) pipe(stdin string, args ...string) outcome {
	return runCommand(h.t, strings.NewReader(stdin), slices.Concat(args, []string{"--url", h.url})...)
}

// ok runs a command that must succeed, and returns its standard output.
func (h *harness) ok(args ...string) string {
	h.t.Helper()
	got := h.pipe("", args...)
	if got.code != 0 {
		h.t.Fatalf("leveret %q: exit %d: %s%s", args, got.code, got.stdout, got.stderr)
	}
	return got.stdout
}

// fails runs a command that must fail with want in its standard error.
func (h *harness) fails(want string, args ...string) {
	h.t.Helper()
	if got := h.pipe("", args...); got.code == 0 || !strings.Contains(got.stderr, want) {
		h.t.Fatalf("leveret %q: exit %d with %q, want a failure with %q", args, got.code, got.stderr, want)
	}
}

// json runs a command with --json, and decodes what it prints.
func (h *harness) json(into any, args ...string) {
	h.t.Helper()
	stdout := h.ok(slices.Concat(args, []string{"--json"})...)
	if err := json.Unmarshal([]byte(stdout), into); err != nil {
		h.t.Fatalf("leveret %q: %v: %s", args, err, stdout)
	}
}

// channel opens an AMQP channel to the default vhost, on a connection of its own.
func (h *harness) channel() *amqp091.Channel {
	h.t.Helper()
	conn, err := amqp091.Dial("amqp://guest:guest@" + h.AMQPAddr())
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		h.t.Fatal(err)
	}
	return ch
}

// wantText fails unless text contains each of wants, with any run of white
// space taken as one space.
func wantText(t testing.TB, text string, wants ...string) {
	t.Helper()
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, want := range wants {
		if !strings.Contains(squeezed, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
