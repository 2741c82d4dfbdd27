// Package protocol_test checks what an AMQP 0-9-1 client can observe, through
// real sockets. Each test has a broker of its own.
//
// Tests that begin with start or open hold for RabbitMQ 4.2.5 as well, which
// LEVERET_TEST_AMQP_URL=amqp://guest:guest@localhost:5672/ will show. Those that
// begin with startLeveret, openLeveret or startOnDisk need Leveret: they check
// its deliberate differences, its settings and its restarts.
package protocol_test

import (
	"flag"
	"log"
	"maps"
	"regexp"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// TestMain lets more tests run at once than there are cores, since the slow ones
// only wait for the broker's timers. An explicit -parallel still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

type (
	table  = amqp.Table
	fields = map[string]any
)

const (
	hour       = 3_600_000 // in milliseconds: a TTL that no test outlasts
	kib, mib   = 1 << 10, 1 << 20
	badRequest = "PRECONDITION_FAILED - "
)

func start(t *testing.T) *bt.Broker {
	t.Helper()
	t.Parallel()
	return bt.Start(t)
}

func startLeveret(t *testing.T, config bt.Config) *bt.Broker {
	t.Helper()
	t.Parallel()
	return bt.StartLeveret(t, config)
}

// startOwn is start for a test of where Leveret differs from RabbitMQ.
func startOwn(t *testing.T) *bt.Broker {
	t.Helper()
	if bt.Clustered() {
		return start(t)
	}
	return startLeveret(t, bt.Config{})
}

func startOnDisk(t *testing.T) *bt.Broker {
	t.Helper()
	t.Parallel()
	return bt.StartOnDisk(t)
}

func open(t *testing.T) *bt.Channel {
	t.Helper()
	return start(t).Channel(t)
}

// openOnOneNode is open for a test of whose turn it is, which credit that travels
// between nodes can change.
func openOnOneNode(t *testing.T) *bt.Channel {
	t.Helper()
	if bt.Clustered() {
		t.Skip("the queue must be on the client's node")
	}
	return open(t)
}

func openLeveret(t *testing.T) *bt.Channel {
	t.Helper()
	return startOwn(t).Channel(t)
}

// withQueue returns a raw client, and a durable queue that it has declared.
func withQueue(t *testing.T, b *bt.Broker) (*bt.Raw, string) {
	t.Helper()
	r, queue := b.Raw(t), b.Name()
	r.Call(&wire.QueueDeclare{Queue: queue, Durable: true})
	return r, queue
}

// withDeadLetters declares a queue with these arguments, and another for its dead letters.
func withDeadLetters(ch *bt.Channel, args table) (queue, dead string) {
	dead = ch.Queue(nil)
	return ch.Queue(merged(args, deadLettersTo(dead))), dead
}

func deadLettersTo(queue string) table {
	return table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func merged(tables ...table) table {
	all := table{}
	for _, t := range tables {
		maps.Copy(all, t)
	}
	return all
}

// A test that names no type also runs where the default is quorum.
var quorum, classic = table{"x-queue-type": "quorum"}, table{"x-queue-type": "classic"}

// forEachQueueType runs a test with the arguments that declare each type.
func forEachQueueType(t *testing.T, b *bt.Broker, test func(t *testing.T, ch *bt.Channel, args table)) {
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) { test(t, b.Channel(t), table{"x-queue-type": queueType}) })
	}
}

// inVhost names a queue or exchange as reply texts do.
func inVhost(kind, name string) string { return kind + " '" + name + "' in vhost '/'" }

// numbers returns the bodies "from" to "to".
func numbers(from, to int) []string {
	var bodies []string
	for n := from; n <= to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func expiring(body string, milliseconds int) amqp.Publishing {
	message := bt.Text(body)
	message.Expiration = strconv.Itoa(milliseconds)
	return message
}

func withHeaders(body string, headers table) amqp.Publishing {
	message := bt.Text(body)
	message.Headers = headers
	return message
}

// putByPriority publishes bodies such as "5a", whose first digit is their priority.
func putByPriority(ch *bt.Channel, queue string, bodies ...string) {
	for _, body := range bodies {
		message := bt.Text(body)
		message.Priority = body[0] - '0'
		ch.Send("", queue, message)
	}
}

func redelivered(deliveries []amqp.Delivery) []bool {
	flags := make([]bool, len(deliveries))
	for i, delivery := range deliveries {
		flags[i] = delivery.Redelivered
	}
	return flags
}

// wantNotBefore checks that something did not happen early. No test bounds time
// from above, which a busy machine could break. A little slack allows for clocks
// that count whole milliseconds.
func wantNotBefore(t *testing.T, what string, since time.Time, least time.Duration) {
	t.Helper()
	if elapsed := time.Since(since); elapsed < least-5*time.Millisecond {
		t.Fatalf("%s after %v, want at least %v", what, elapsed, least)
	}
}

// pause lets the broker's own clock show that this much time has passed.
func pause(ch *bt.Channel, milliseconds int) {
	timer, fired := withDeadLetters(ch, table{"x-message-ttl": milliseconds})
	ch.Put(timer, "time")
	ch.SubscribeNoAck(fired).Want("time")
}

// repeatFor does something ten times a second.
func repeatFor(duration time.Duration, do func()) {
	ticks := time.NewTicker(100 * time.Millisecond)
	defer ticks.Stop()
	for end := time.Now().Add(duration); time.Now().Before(end); <-ticks.C {
		do()
	}
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%q does not match %s", text, pattern)
	}
}
