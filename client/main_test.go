package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/leverettest"
)

// TestMain gives the examples a broker, and fails if any test leaves a goroutine.
func TestMain(m *testing.M) {
	if dir := os.Getenv(dataDirVariable); dir != "" {
		serveUntilKilled(dir)
		return
	}
	b, err := leveret.Start(leveret.Config{InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	url = "amqp://guest:guest@" + b.AMQPAddr()
	code := m.Run()
	if err := errors.Join(b.Close(), goleak.Find()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

const clientName = "shop"

var must = brokertest.Must

// rig is a client that reaches its broker through a proxy.
type rig struct {
	*client.Client
	t      *testing.T
	ctx    context.Context // ends if the test hangs
	broker *brokertest.Broker
	proxy  *proxy
	logs   *logBook
}

// start returns a rig on the broker that LEVERET_TEST_AMQP_URL names, or on a new Leveret.
func start(t *testing.T, options ...client.Option) *rig {
	t.Helper()
	t.Parallel()
	b := brokertest.Start(t)
	r := &rig{t: t, ctx: patient(t), broker: b, proxy: startProxy(t, b.Addr()), logs: &logBook{}}
	r.Client = r.dial(urlVia(b, r.proxy), options...)
	return r
}

// startLeveret returns a rig, without a proxy, on a broker that the test controls.
func startLeveret(t *testing.T, options ...client.Option) (*rig, *leverettest.Broker) {
	t.Helper()
	needLeveret(t)
	t.Parallel()
	b := leverettest.Start(t)
	r := &rig{t: t, ctx: patient(t), broker: &brokertest.Broker{}, logs: &logBook{}}
	r.Client = r.dial(b.URL(), options...)
	return r, b
}

func needLeveret(t *testing.T) {
	t.Helper()
	if os.Getenv("LEVERET_TEST_AMQP_URL") != "" {
		t.Skip("this needs Leveret's deduplication, or control of the broker")
	}
}

func patient(t *testing.T) context.Context { return within(t, 2*brokertest.Patience) }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

// soon is for a call that the test expects to wait in vain.
func soon(t *testing.T) context.Context { return within(t, 100*time.Millisecond) }

func urlVia(b *brokertest.Broker, p *proxy) string {
	uri := b.URI()
	address := p.listener.Addr().(*net.TCPAddr)
	uri.Host, uri.Port = address.IP.String(), address.Port
	return uri.String()
}

func (r *rig) dial(url string, options ...client.Option) *client.Client {
	r.t.Helper()
	c, err := client.Dial(r.ctx, url, append([]client.Option{
		client.WithLogger(slog.New(slog.NewTextHandler(io.MultiWriter(r.logs, r.t.Output()), nil))),
		client.WithBackoff(time.Millisecond, 20*time.Millisecond), client.WithName(clientName),
	}, options...)...)
	must(r.t, err)
	r.t.Cleanup(func() {
		if err := c.Close(); err != nil {
			r.t.Errorf("Close: %v", err)
		}
	})
	return c
}

// direct returns another client, which the proxy's failures do not touch.
func (r *rig) direct() *rig {
	r.t.Helper()
	other := *r
	other.Client = r.dial(r.broker.URI().String())
	return &other
}

func (r *rig) name() string { return r.broker.Name() }

// declare declares for the length of the test.
func (r *rig) declare(declarations ...client.Declaration) {
	r.t.Helper()
	must(r.t, r.Declare(r.ctx, declarations...))
	if os.Getenv("LEVERET_TEST_AMQP_URL") != "" {
		janitor := r.direct()
		r.t.Cleanup(func() {
			if err := janitor.Delete(r.ctx, declarations...); err != nil {
				r.t.Log(err) // An exclusive queue goes with its connection.
			}
		})
	}
}

// queue declares a plain queue that holds the bodies.
func (r *rig) queue(bodies ...string) string {
	r.t.Helper()
	name := r.name()
	r.declare(client.Queue{Name: name})
	r.send(name, bodies...)
	return name
}

func (r *rig) send(queue string, bodies ...string) {
	r.t.Helper()
	must(r.t, r.PublishBatch(r.ctx, messages(queue, bodies...)))
}

func messages(queue string, bodies ...string) (all []client.Message) {
	for _, body := range bodies {
		all = append(all, client.Message{Key: queue, Body: []byte(body)})
	}
	return all
}

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}

func (r *rig) info(queue string) client.QueueInfo {
	r.t.Helper()
	info, err := r.Inspect(r.ctx, queue)
	must(r.t, err)
	return info
}

func (r *rig) awaitReady(queue string, want int) {
	r.t.Helper()
	brokertest.Eventually(r.t, "the number ready", func() int { return r.info(queue).Ready }, want)
}

func (r *rig) awaitConsumers(queue string, want int) {
	r.t.Helper()
	brokertest.Eventually(r.t, "the number of consumers", func() int { return r.info(queue).Consumers }, want)
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	brokertest.Eventually(r.t, "that the log has "+text, func() bool { return r.logs.has(text) }, true)
}

// next waits for a message, and leaves it unsettled.
func (r *rig) next(queue string) (d *client.Delivery) {
	r.t.Helper()
	var err error
	brokertest.Eventually(r.t, "that the queue is empty", func() bool {
		d, err = r.Get(r.ctx, queue)
		return errors.Is(err, client.ErrEmpty)
	}, false)
	must(r.t, err)
	return d
}

// drain acks what is ready, and returns the bodies.
func (r *rig) drain(queue string) (bodies []string) {
	r.t.Helper()
	for {
		d, err := r.Get(r.ctx, queue)
		if errors.Is(err, client.ErrEmpty) {
			return bodies
		}
		must(r.t, err)
		must(r.t, d.Ack())
		bodies = append(bodies, string(d.Body))
	}
}

// task is a call that runs beside the test.
type task struct {
	t      *testing.T
	cancel context.CancelFunc
	result chan error
}

func (r *rig) run(call func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(r.ctx)
	k, done := &task{r.t, cancel, make(chan error, 1)}, make(chan struct{})
	go func() {
		defer close(done)
		k.result <- call(ctx)
	}()
	r.t.Cleanup(func() {
		cancel()
		<-done
	})
	return k
}

func (k *task) wait() error {
	k.t.Helper()
	return brokertest.Receive(k.t, "the call to return", k.result)
}

func (k *task) stop() {
	k.t.Helper()
	k.cancel()
	must(k.t, k.wait())
}

func (r *rig) consume(queue string, handler client.Handler, options ...client.ConsumeOption) *task {
	return r.run(func(ctx context.Context) error { return r.Consume(ctx, queue, handler, options...) })
}

// watch consumes with a handler that passes on each delivery, and then returns result's error.
func (r *rig) watch(queue string, result func(*client.Delivery) error, options ...client.ConsumeOption) (<-chan *client.Delivery, *task) {
	seen := make(chan *client.Delivery, 1000)
	return seen, r.consume(queue, func(_ context.Context, d *client.Delivery) error {
		seen <- d
		return result(d)
	}, options...)
}

func succeed(*client.Delivery) error { return nil }

// gate returns a result for watch that holds each handler until open is called.
func (r *rig) gate() (hold func(*client.Delivery) error, open func()) {
	opened, open := context.WithCancel(r.ctx)
	return func(*client.Delivery) error {
		<-opened.Done()
		return nil
	}, open
}

func receive(t *testing.T, seen <-chan *client.Delivery) *client.Delivery {
	t.Helper()
	return brokertest.Receive(t, "a delivery", seen)
}

// wantErr fails the test unless err matches all the targets, and no other result of a publish.
func wantErr(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got the error %q, want one that matches %q", fmt.Sprint(err), target)
		}
	}
	for _, result := range []error{client.ErrReturned, client.ErrRefused, client.ErrUnknown} {
		if errors.Is(err, result) && !errors.Is(errors.Join(targets...), result) {
			t.Fatalf("the error %q also matches %q", err, result)
		}
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one that says %q", err, text)
	}
}

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) has(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}
