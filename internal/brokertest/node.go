package brokertest

import (
	"cmp"
	"log/slog"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/amqp"
	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/version"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Node is a broker put together from its parts, for tests of storage: they
// choose its file system and its sizes, and may look at its insides.
type Node struct {
	*Broker
	Core *broker.Broker

	amqp *amqp.Server // nil once closed
	http *httptest.Server
}

// OpenNode recovers o.FS and serves AMQP on a free port. By default the node
// logs nothing and has 64 MiB for messages.
func OpenNode(t testing.TB, o broker.Options) *Node {
	t.Helper()
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MemoryBudget = cmp.Or(o.MemoryBudget, 64<<20)
	core, err := broker.Open(o)
	Must(t, err)
	n := &Node{Core: core, amqp: amqp.NewServer(amqp.Options{
		Broker: core, Logger: o.Logger, MaxMessageSize: leveret.DefaultMaxMessageSize, HandshakeTimeout: Patience,
		Version: version.Number(), ClusterName: "leveret@test",
	})}
	t.Cleanup(func() { n.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	n.amqp.Serve(listener, nil)
	n.Broker = At(t, listener.Addr().String())
	return n
}

// ServeAPI serves the API on a free port until the node is closed, and returns
// its address. The routes that need statistics do not work.
func (n *Node) ServeAPI(t testing.TB) string {
	t.Helper()
	n.http = httptest.NewServer(api.NewServer(api.Options{Broker: n.Core, Logger: slog.New(slog.DiscardHandler)}).Handler)
	return n.http.Listener.Addr().String()
}

// Close stops the node cleanly, unless it has been closed. It returns the
// failure of its storage, if there was one.
func (n *Node) Close() error {
	if n.amqp == nil {
		return nil
	}
	n.Core.BeginStop()
	if n.http != nil {
		n.http.Close()
		n.http = nil
	}
	n.amqp.Close(wire.Errorf(wire.ConnectionForced, "the test is closing the node"))
	core := n.Core
	n.amqp, n.Core = nil, nil // A test may open thousands, and its clean-ups keep n.
	return core.Close()
}

// Stats returns the counts of a queue.
func (n *Node) Stats(t testing.TB, name string) queue.Stats {
	t.Helper()
	session, err := n.Core.Visit(n.uri.Username, n.uri.Vhost)
	Must(t, err)
	q := session.VHost().Queue(name)
	if q == nil {
		t.Fatalf("there is no queue %q", name)
	}
	return q.Stats()
}
