package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

// A sender publishes one message each time more returns true, and returns once all are confirmed.
type sender func(more func() bool) error

// bench is a durable queue on a broker in another process, on disk.
type bench struct {
	*testing.B
	url        string
	kit        *client.Client
	message    client.Message
	goroutines int
	// window is how many messages a goroutine may leave unconfirmed.
	window int
}

// BenchmarkPublish sets the kit against hand-written amqp091-go loops, for
// persistent, mandatory and confirmed messages of 1 KiB. The loops set no message
// id, watch for no returns, and survive no failure.
//
// An iteration gives each contender one short turn, so that a busy machine slows
// them alike. The metrics are medians: of each one's messages a second, and of the
// kit's rate as a share of that of the loop that did best overall.
func BenchmarkPublish(b *testing.B) {
	url := os.Getenv("LEVERET_TEST_AMQP_URL")
	if url == "" {
		address, _ := spawnBroker(b, b.TempDir())
		url = "amqp://guest:guest@" + address
	}
	for _, shape := range []struct{ goroutines, window int }{{1, 1}, {1, 4096}, {200, 1}, {200, 20}} {
		b.Run(fmt.Sprintf("goroutines=%d/window=%d", shape.goroutines, shape.window), func(b *testing.B) {
			kit, err := client.Dial(b.Context(), url)
			must(b, err)
			defer kit.Close()
			message := client.Message{Key: "bench-" + rand.Text(), Body: make([]byte, 1024)}
			(&bench{b, url, kit, message, shape.goroutines, shape.window}).compare()
		})
	}
}

func (b *bench) compare() {
	contenders := map[string][]sender{"kit": b.kitSenders(b.kit), "one-channel": b.handSenders(1, 1)}
	if b.goroutines > 1 {
		contenders["channel-each"], contenders["four-connections"] = b.handSenders(1, b.goroutines), b.handSenders(4, 4)
		unordered, err := client.Dial(b.Context(), b.url, client.WithUnordered(), client.WithPool(4, 1))
		must(b, err)
		defer unordered.Close()
		contenders["unordered-kit"] = b.kitSenders(unordered)
	}
	rates := map[string][]float64{}
	for b.Loop() {
		for name, senders := range contenders { // in a random order
			rates[name] = append(rates[name], b.turn(senders))
		}
	}
	best := "one-channel"
	for name := range contenders {
		b.ReportMetric(median(rates[name]), name+"-msg/s")
		if !strings.HasSuffix(name, "kit") && median(rates[name]) > median(rates[best]) {
			best = name
		}
	}
	for _, kit := range []string{"kit", "unordered-kit"} {
		var shares []float64
		for i, rate := range rates[kit] {
			shares = append(shares, 100*rate/rates[best][i])
		}
		if shares != nil {
			b.ReportMetric(median(shares), kit+"-%-of-best")
		}
	}
	b.ReportMetric(0, "ns/op")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// turn runs the senders on a new queue, and returns their messages a second.
func (b *bench) turn(senders []sender) float64 {
	const length = 300 * time.Millisecond // several windows, so that filling and draining count for little
	ctx, queue := b.Context(), client.Queue{Name: b.message.Key}
	must(b, b.kit.Declare(ctx, queue))

	var over atomic.Bool
	var sent atomic.Int64
	var all errgroup.Group
	began := time.Now()
	time.AfterFunc(length, func() { over.Store(true) })
	for _, send := range senders {
		all.Go(func() error { return send(func() bool { return !over.Load() && sent.Add(1) > 0 }) })
	}
	must(b, all.Wait())
	took := time.Since(began)

	info, err := b.kit.Inspect(ctx, queue.Name)
	must(b, errors.Join(err, b.kit.Delete(ctx, queue)))
	brokertest.Equal(b, "stored", int64(info.Ready), sent.Load())
	return float64(info.Ready) / took.Seconds()
}

func (b *bench) kitSenders(kit *client.Client) (senders []sender) {
	for range b.goroutines {
		senders = append(senders, func(more func() bool) error {
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			for more() {
				if b.window > 1 {
					kit.PublishAsync(ctx, b.message)
				} else if err := kit.Publish(ctx, b.message); err != nil {
					return err
				}
			}
			return kit.Flush(ctx)
		})
	}
	return senders
}

func (b *bench) handSenders(connections, channels int) (senders []sender) {
	var conns []*amqp.Connection
	for range connections {
		conn, err := amqp.Dial(b.url)
		must(b, err)
		b.Cleanup(func() { conn.Close() })
		conns = append(conns, conn)
	}
	var chans []*amqp.Channel
	for i := range channels {
		ch, err := conns[i%connections].Channel()
		must(b, err)
		must(b, ch.Confirm(false))
		chans = append(chans, ch)
	}
	for i := range b.goroutines {
		senders = append(senders, func(more func() bool) error { return b.handLoop(chans[i%channels], more) })
	}
	return senders
}

func (b *bench) handLoop(ch *amqp.Channel, more func() bool) (err error) {
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: b.message.Body}
	ring := make([]*amqp.DeferredConfirmation, b.window)
	for i := 0; err == nil; i = (i + 1) % len(ring) {
		if ring[i] != nil && !ring[i].Wait() {
			return errFailed
		}
		if !more() {
			break
		}
		ring[i], err = ch.PublishWithDeferredConfirm("", b.message.Key, true, false, message)
	}
	for _, confirm := range ring {
		if confirm != nil && !confirm.Wait() {
			return errFailed
		}
	}
	return err
}
