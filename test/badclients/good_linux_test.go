package badclients_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

var largeBody = sized(2*mib, largestMessage)

// goodClient is a well-behaved program. It publishes persistent messages, and times
// each until it has both its confirm and its delivery. On other connections it does
// so with a large one now and then, and logs in anew to commit a transaction.
type goodClient struct {
	node   *node
	habits []*habit
	stop   chan struct{}
}

type habit struct {
	least  int64 // how many rounds must follow the harm
	rounds atomic.Int64
	took   []time.Duration
	err    error
	done   chan struct{}
}

func startGoodClient(n *node, connects bool) *goodClient {
	g := &goodClient{node: n, stop: make(chan struct{})}
	rest := time.Duration(sized(100, 1000)) * time.Millisecond
	g.start(sized(20, 1000), 2*time.Millisecond, roundTrip(n, "good-small", kib))
	g.start(sized(2, 5), rest, roundTrip(n, "good-large", largeBody))
	if url := "amqp://guest:guest@" + n.amqp.address; connects {
		g.start(sized(2, 5), rest, func() error { return connectAndCommit(url) })
	}
	n.t.Cleanup(g.end)
	return g
}

func (g *goodClient) start(least int, rest time.Duration, round func() error) {
	h := &habit{least: int64(least), done: make(chan struct{})}
	g.habits = append(g.habits, h)
	go func() {
		defer close(h.done)
		for {
			began := time.Now()
			if h.err = round(); h.err != nil {
				return
			}
			h.took = append(h.took, time.Since(began))
			h.rounds.Add(1)
			select {
			case <-g.stop:
				return
			case <-time.After(rest):
			}
		}
	}()
}

func roundTrip(n *node, queue string, size int) func() error {
	conn, err := amqp.Dial("amqp://guest:guest@" + n.amqp.address)
	bt.Must(n.t, err)
	n.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now()) }) // the broker has stopped
	ch, err := conn.Channel()
	bt.Must(n.t, err)
	_, err = ch.QueueDeclare(queue, true, false, false, false, nil)
	bt.Must(n.t, errors.Join(err, ch.Confirm(false)))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	bt.Must(n.t, err)
	body := noise()[:size]
	return func() error {
		confirm, err := ch.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
		if err != nil {
			return err
		}
		if d := <-deliveries; confirm.Wait() && bytes.Equal(d.Body, body) {
			return d.Ack(false)
		}
		return fmt.Errorf("a message of %d bytes was not confirmed, or did not come back whole", size)
	}
}

func connectAndCommit(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return errors.Join(ch.Tx(), ch.Publish("amq.fanout", "", false, false, amqp.Publishing{Body: noise()[:kib]}), ch.TxCommit())
}

// finish waits until the client has been served some more, and stops it.
func (g *goodClient) finish() {
	t := g.node.t
	t.Helper()
	var targets []int64
	for _, h := range g.habits {
		targets = append(targets, h.rounds.Load()+h.least)
	}
	for i, h := range g.habits {
		g.node.await("the good client's "+[]string{"small messages", "large messages", "logins"}[i], func() bool {
			select {
			case <-h.done:
				t.Fatalf("the good client failed: %v", h.err)
			default:
			}
			return h.rounds.Load() >= targets[i]
		})
	}
	g.end()
	for _, h := range g.habits {
		select {
		case <-h.done:
			bt.Must(t, h.err)
		case <-time.After(patience):
			t.Fatal("the good client is stuck")
		}
	}
}

func (g *goodClient) end() {
	select {
	case <-g.stop:
	default:
		close(g.stop)
	}
}

// latencies is its cells of the table, in milliseconds.
func (g *goodClient) latencies() string {
	var cells []string
	for i, h := range g.habits {
		slices.Sort(h.took)
		for _, share := range [][]float64{{0.5, 0.99, 1}, {0.5, 1}, {0.5, 1}}[i] {
			cells = append(cells, fmt.Sprintf("%.1f", h.took[int(share*float64(len(h.took)-1))].Seconds()*1000))
		}
	}
	return strings.Join(append(cells, "-", "-")[:7], "\t")
}
