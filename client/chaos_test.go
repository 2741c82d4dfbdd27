package client_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

// dataDirVariable makes the test binary a broker, so that a test can kill one.
const dataDirVariable = "CLIENT_TEST_DATA_DIR"

func serveUntilKilled(dir string) {
	b, err := leveret.Start(leveret.Config{DataDir: dir, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(b.AMQPAddr())
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the parent, however that ends.
}

// spawnBroker runs a broker in a process of its own.
func spawnBroker(t testing.TB, dir string) (address string, kill func()) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), dataDirVariable+"="+dir), os.Stderr
	_, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		must(t, cmd.Process.Kill())
		_ = cmd.Wait() // It reports the kill.
	})
	t.Cleanup(kill)
	address, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(address), kill
}

// storm publishes numbered messages in all three ways, and meanwhile calls upset
// at seeded points of the progress. It fails unless every message is confirmed.
func (r *rig) storm(total int, address client.Message, upset func(n int)) {
	const publishers, batch, upsets = 20, 100, 40
	progress := make(chan error, batch)
	var all sync.WaitGroup
	var taken atomic.Int64
	for p := range publishers {
		all.Go(func() {
			for end := taken.Add(batch); end <= int64(total); end = taken.Add(batch) {
				messages := make([]client.Message, batch)
				for i := range messages {
					messages[i] = address
					messages[i].Body = strconv.AppendInt(nil, end-batch+int64(i), 10)
				}
				r.publishEach(p%3, messages, progress)
			}
		})
	}
	go func() {
		all.Wait()
		close(progress)
	}()

	random := rand.New(rand.NewPCG(6, 6))
	results, next, n := 0, total/upsets/2, 0
	for err := range progress {
		if err != nil && !r.t.Failed() {
			r.t.Errorf("result %d: %v", results, err)
		}
		if results++; results == next {
			upset(n)
			next, n = next+1+random.IntN(2*total/upsets), n+1
		}
	}
	brokertest.Equal(r.t, "results", results, total)
	r.t.Logf("%d messages, %d upsets, %d connections", results, n, r.proxy.accepted.Load())
}

func (r *rig) publishEach(way int, messages []client.Message, results chan<- error) {
	switch way {
	case 0:
		for _, m := range messages {
			results <- r.Publish(r.ctx, m)
		}
	case 1:
		err := r.PublishBatch(r.ctx, messages)
		for range messages {
			results <- err
		}
	default:
		var receipts []*client.Receipt
		for _, m := range messages {
			receipts = append(receipts, r.PublishAsync(r.ctx, m))
		}
		for _, receipt := range receipts {
			results <- receipt.Wait(r.ctx)
		}
	}
}

// tally consumes numbered messages. Its wait returns once it has seen them all.
func (r *rig) tally(queue string, total int) (wait func()) {
	seen := make([]atomic.Bool, total)
	var distinct atomic.Int64
	complete := make(chan bool, 1)
	consuming := r.consume(queue, func(_ context.Context, d *client.Delivery) error {
		n, err := strconv.Atoi(string(d.Body))
		if err == nil && !seen[n].Swap(true) && distinct.Add(1) == int64(total) {
			complete <- true
		}
		return err
	}, client.Workers(4), client.Prefetch(500))
	return func() {
		select {
		case <-complete:
			consuming.stop()
		case err := <-consuming.result:
			r.t.Fatalf("only %d of %d confirmed messages arrived: %v", distinct.Load(), total, err)
		}
	}
}

func TestNothingIsLostWhileConnectionsAreCut(t *testing.T) {
	r := start(t, client.WithWindow(100, 1<<20)) // It must reconnect to reach the next cut.
	const total = 10_000
	q := r.queue()
	wait := r.tally(q, total)
	r.storm(total, client.Message{Key: q}, func(int) { r.proxy.cut() })
	wait()
}

func TestNothingIsLostOrStoredTwiceWhileTheBrokerIsKilled(t *testing.T) {
	needLeveret(t)
	const total = 100_000
	dir := t.TempDir()
	address, kill := spawnBroker(t, dir)
	r := &rig{t: t, ctx: within(t, 5*time.Minute), proxy: startProxy(t, address), logs: &logBook{}}
	r.Client = r.dial("amqp://guest:guest@"+r.proxy.listener.Addr().String(), quiet)
	r.declare(
		client.Exchange{Name: "both", Type: client.Fanout, Transient: true},
		client.Queue{Name: "stored"}.WithDeduplication(time.Hour), client.Binding{Exchange: "both", Queue: "stored"},
		client.Queue{Name: "live"}, client.Binding{Exchange: "both", Queue: "live"},
		client.Queue{Name: "control"}, client.Binding{Exchange: "both", Queue: "control"},
	)

	waitForLive := r.tally("live", total)
	kills := 0
	r.storm(total, client.Message{Exchange: "both"}, func(n int) {
		if n%4 != 3 {
			r.proxy.cut()
			return
		}
		kill()
		kills++
		address, kill = spawnBroker(t, dir)
		r.proxy.redirect(address)
	})
	waitForLive()

	twice := r.info("control").Ready - total
	t.Logf("%d kills; a queue that does not deduplicate has %d extra copies", kills, twice)
	if twice <= 0 {
		t.Error("no stored message was resent, so deduplication was not put to the test")
	}
	// As many messages as numbers, and every number among them: each is there once.
	brokertest.Equal(t, "stored", r.info("stored").Ready, total)
	r.tally("stored", total)()
}
