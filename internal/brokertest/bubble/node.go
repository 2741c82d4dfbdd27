// Package bubble runs whole brokers that touch nothing outside their process:
// disks, sockets and the network between nodes are all in memory.
//
// So they can run under testing/synctest. There every run begins at the same
// moment, waiting costs nothing, and a goroutine that is left behind fails the test.
package bubble

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlclark/regexp2"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/amqp"
	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Run is synctest.Test for tests that use nodes.
//
// A process's patterns share one goroutine that times them, and which never ends
// at a time before the first match. So no two bubbles run at once, and one cannot
// match a pattern if the process's first match was outside any.
func Run(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(regexp2.StopTimeoutClock)
		matchFirst()
		test(t)
	})
}

var matchFirst = sync.OnceValue(func() bool {
	p, err := topology.CompilePattern("a")
	return err == nil && p.Matches("a")
})

// Skip lets a long time pass, while no node is running.
func Skip(d time.Duration) {
	regexp2.StopTimeoutClock() // or else it would tick all the way
	time.Sleep(d)
}

// Node is a broker with its front ends.
type Node struct {
	Core *broker.Broker

	t      testing.TB
	amqp   *amqp.Server
	stats  *stats.Tracker
	api    http.Handler
	closed bool
}

// Open recovers o.FS, or starts on an empty disk if that is nil. By default the
// node logs nothing, and its files are small. It is closed when the test ends.
func Open(t testing.TB, o broker.Options) (*Node, error) {
	if o.FS == nil {
		o.FS = vfs.NewMem()
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MemoryBudget = cmp.Or(o.MemoryBudget, 64<<20)
	o.Sizes = cmp.Or(o.Sizes, Sizes)
	o.Machine = func() clock.Machine { return clock.Machine{Wall: time.Now().UnixNano()} } // a bubble has no uptime
	core, err := broker.Open(o)
	if err != nil {
		return nil, err
	}
	n := &Node{Core: core, t: t, stats: stats.Start(core, o.Logger), amqp: amqp.NewServer(amqp.Options{
		Broker: core, Logger: o.Logger, MaxMessageSize: leveret.DefaultMaxMessageSize, HandshakeTimeout: leveret.DefaultHandshakeTimeout,
	})}
	n.api = api.NewServer(api.Options{
		Broker: core, Logger: o.Logger, Stats: n.stats, Node: "n0", MaxMessageSize: leveret.DefaultMaxMessageSize,
	}).Handler
	t.Cleanup(func() { _ = n.Close() }) // a test that cares calls it itself
	return n, nil
}

// Sizes make a node cheap to start, and bring no checkpoint for a little data.
var Sizes = broker.Sizes{JournalFile: 128 << 10, Segment: 128 << 10, Block: 4 << 10}

// Start is Open for a node that must start.
func Start(t testing.TB, o broker.Options) *Node {
	t.Helper()
	n, err := Open(t, o)
	bt.Must(t, err)
	return n
}

// Close stops the node cleanly, unless it has been closed. It returns why the node
// failed, if it did.
func (n *Node) Close() error {
	if n.closed {
		return nil
	}
	n.closed = true
	n.Core.BeginStop()
	n.amqp.Close(wire.Errorf(wire.ConnectionForced, "the test is closing the node"))
	n.stats.Stop()
	return n.Core.Close()
}

// Crash returns what a power cut would leave of the node's disk, which is in memory.
func (n *Node) Crash() vfs.FS { return n.Core.FS().(*vfs.Mem).Crash(rand.New(rand.NewPCG(1, 1))) }

// Socket connects for AMQP, and sends nothing.
func (n *Node) Socket() *Socket {
	near, far := Pipe()
	n.amqp.Adopt(far, "")
	return near
}

// Dial opens an amqp091-go connection, by default as guest and to the vhost /.
func (n *Node) Dial(config amqp091.Config) *bt.Conn {
	n.t.Helper()
	config.Dial = func(string, string) (net.Conn, error) { return n.Socket(), nil }
	return bt.At(n.t, loopback.String()).DialConfig(n.t, config)
}

// Channel opens a channel in confirm mode on a connection of its own.
func (n *Node) Channel() *bt.Channel {
	n.t.Helper()
	return n.Dial(amqp091.Config{}).Channel()
}

// StatusCutShort stands for an answer that broke off once it had begun.
const StatusCutShort = 599

// Serve hands the API a request as guest's.
func (n *Node) Serve(r *http.Request) (response *httptest.ResponseRecorder) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			response.Code = StatusCutShort
		} else if cause != nil {
			panic(cause)
		}
	}()
	r.RemoteAddr, r.Host = loopback.String(), "localhost"
	r.SetBasicAuth("guest", "guest")
	response = httptest.NewRecorder()
	n.api.ServeHTTP(response, r)
	return response
}

// Call makes a request of the API that must succeed, and returns the answer.
func (n *Node) Call(method, path, body string) string {
	n.t.Helper()
	response := n.Serve(httptest.NewRequestWithContext(n.t.Context(), method, path, strings.NewReader(body)))
	if response.Code/100 != 2 {
		n.t.Fatalf("%s %s: status %d: %s", method, path, response.Code, response.Body)
	}
	return response.Body.String()
}

// WantInProportion fails the test if the process allocates more during f than an
// input of that size can account for. It catches a length that is taken on trust.
func WantInProportion(t testing.TB, inputSize int, f func()) {
	t.Helper()
	const overhead, perByte = 8 << 20, 2 << 10
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := allocated()
	f()
	if n := allocated() - before; n > uint64(overhead+perByte*inputSize) {
		t.Fatalf("%d bytes were allocated for an input of %d", n, inputSize)
	}
}
