package api_test

import (
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

// meteredConn counts what a client's socket carries.
type meteredConn struct {
	net.Conn
	read, written atomic.Int64
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func (c *meteredConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, err
}

func TestNetworkBytesAgreeWithTheSockets(t *testing.T) {
	for _, size := range []int{0, 1000, 200_000} {
		b, guest := start(t)
		socket := new(meteredConn)
		ch := b.DialConfig(t, amqp.Config{Dial: func(network, address string) (_ net.Conn, err error) {
			socket.Conn, err = net.Dial(network, address)
			return socket, err
		}}).PlainChannel()
		q, count := ch.DeclareQueue("q", brokertest.Durable, nil), 1+200_000/(100+size)
		body := strings.Repeat("b", size)
		consumer := ch.Subscribe(q, nil)
		for range count {
			brokertest.Must(t, ch.Publish("", q, false, false, brokertest.Text(body)))
			brokertest.Must(t, consumer.Next(body).Ack(false))
		}
		ch.Inspect(q)

		// An average is a sum over a time that the clock decides, but that is the
		// same for the messages, whose number is known.
		type usage struct{ Average float64 }
		type figures struct {
			Messages usage `json:"messages_in"`
			In       usage `json:"bytes_in"`
			Out      usage `json:"bytes_out"`
		}
		var got struct {
			Node  figures
			Items []figures
		}
		guest.get("/api/capacity?window=minute").into(&got)
		for name, f := range map[string]figures{"node": got.Node, "queue": got.Items[0]} {
			seconds := float64(count) / f.Messages.Average
			in, out := f.In.Average*seconds/float64(socket.written.Load()), f.Out.Average*seconds/float64(socket.read.Load())
			t.Logf("bodies of %d B: the %s has %.4f of the bytes in and %.4f of those out", size, name, in, out)
			if agree := math.Abs(in-1) < 0.05 && math.Abs(out-1) < 0.05; !agree {
				t.Error("that is not within a twentieth")
			}
		}
	}
}

func TestCapacityIsSortedFilteredAndPaged(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	for name, depth := range map[string]int{"a/订单": 1, "b": 3, "ab": 2, "unused": 0} {
		ch.Put(ch.DeclareQueue(name, 0, nil), make([]string, depth)...)
	}
	guest.get(path("capacity", "/", "b")).has(`{"depth":{"now":3}}`)
	ch.Purge("b")
	for query, want := range map[string]string{
		"":                                   `{"window":"hour","total_count":4,"items":[{"name":"a/订单"},{"name":"ab"},{"name":"b"},{"name":"unused"}]}`,
		"sort=depth.peak&sort_reverse=true":  `{"items":[{"name":"b"},{"name":"ab"},{"name":"a/订单"},{"name":"unused"}]}`,
		"sort=depth.now&page=2&page_size=3":  `{"page":2,"page_count":2,"item_count":1,"items":[{"name":"ab"}]}`,
		"name=B&sort=name&sort_reverse=true": `{"filtered_count":2,"items":[{"name":"b"},{"name":"ab"}]}`,
		"name=^b&use_regex=true&window=week": `{"window":"week","total":{"depth":{"now":3}},"items":[{"depth":{"now":0,"peak":3},"drains_in":0}]}`,
		"name=nothing&page=1":                `{"filtered_count":0,"items":[]}`,
	} {
		guest.get(path("capacity", "/") + "?" + query).has(want)
	}
	guest.get(path("capacity", "/", "a/订单")).has(`{"vhost":"/","depth":{"now":1},"messages_in":{"peak":1},"messages_out":{"peak":0,"peak_at":null},"drains_in":null}`)
	guest.do("GET", path("capacity", "/", "missing"), nil).expect(http.StatusNotFound, "missing")
	for query, reason := range map[string]string{
		"window=year": "minute, hour, day or week", "sort=depth": ".peak", "page=0": "page", "name=(&use_regex=true": "name",
	} {
		guest.do("GET", "/api/capacity?"+query, nil).expect(http.StatusBadRequest, reason)
	}
}

func TestCapacityShowsOnlyWhatTheCallerSees(t *testing.T) {
	_, guest := start(t)
	guest.put("/api/vhosts/theirs", nil)
	guest.put("/api/users/ann", object{"password": "secret", "tags": "management"})
	for _, user := range []string{"ann", "guest"} {
		guest.put(path("permissions", "theirs", user), object{"configure": ".*", "write": ".*", "read": ".*"})
	}
	guest.put(path("queues", "theirs", "seen"), object{"durable": true})
	guest.put(path("queues", "/", "hidden"), object{"durable": true})

	guest.get("/api/capacity").has(`{"node":{"depth":{"now":0}},"items":[{"name":"hidden"},{"name":"seen"}]}`)
	ann := guest.as("ann", "secret")
	ann.get("/api/capacity").has(`{"node":null,"total_count":1,"items":[{"name":"seen"}]}`)
	ann.do("GET", path("capacity", "/"), nil).expect(http.StatusUnauthorized)
	ann.do("GET", path("capacity", "/", "hidden"), nil).expect(http.StatusUnauthorized)
}

func TestCapacityOutlivesARestart(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	ch := b.Channel(t)
	ch.Put(ch.DeclareQueue("q", brokertest.Durable, nil), "a", "b", "c")
	guestOf(t, b).get("/api/capacity").has(`{"items":[{"depth":{"now":3}}]}`)
	ch.Purge("q")
	b.Restart(t)
	guestOf(t, b).get("/api/capacity").has(`{"node":{"depth":{"peak":3}},"items":[{"depth":{"now":0,"peak":3}}]}`)
}
