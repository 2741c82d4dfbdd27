package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"go/build"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

var quiet = client.WithLogger(slog.New(slog.DiscardHandler))

func TestKitImportsNothingOfTheBroker(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	must(t, err)
	for _, path := range pkg.Imports {
		if strings.Contains(path, "leveret") {
			t.Errorf("it imports %s", path)
		}
	}
}

func TestRefusedLoginIsNamedAndNotRetried(t *testing.T) {
	r := start(t)
	good := urlVia(r.broker, r.proxy)
	login, _, _ := strings.Cut(good, r.proxy.listener.Addr().String())
	address := r.proxy.listener.Addr().String()
	for url, want := range map[string]error{
		"amqp://guest:s3cret@" + address:                              client.ErrCredentials,
		"amqp://guest:s3cret@" + address + "?auth_mechanism=amqplain": client.ErrCredentials,
		good + "?auth_mechanism=external":                             client.ErrCredentials,
		login + address + "/no-such-vhost":                            client.ErrVhost,
	} {
		before := r.proxy.accepted.Load()
		_, err := client.Dial(r.ctx, url)
		wantErr(t, err, want)
		brokertest.Equal(t, "attempts", r.proxy.accepted.Load()-before, 1)
		brokertest.Equal(t, "the error has the password", strings.Contains(err.Error(), "s3cret"), false)
	}
}

func TestLoginRefusedAtReconnectFailsCallsUntilItWorksAgain(t *testing.T) {
	r := start(t, client.WithPool(1, 1))
	q := r.queue("x")
	seen, consuming := r.watch(q, succeed)
	receive(t, seen)
	r.proxy.trap.Store(&trap{bait: "PLAIN", code: 403, reason: "ACCESS_REFUSED - the password has changed"})
	r.proxy.cut()
	wantErr(t, consuming.wait(), client.ErrCredentials)
	r.awaitLog(`cannot reconnect" connection="` + clientName + ` publisher 1`)
	wantErr(t, r.Publish(r.ctx, client.Message{Key: q}), client.ErrRefused, client.ErrCredentials)

	r.proxy.trap.Store(nil)
	brokertest.Eventually(t, "a publish", func() error { return r.Publish(r.ctx, client.Message{Key: q}) }, nil)
}

func TestBadSettingsAreRefusedBeforeConnecting(t *testing.T) {
	for _, option := range []client.Option{
		client.WithFallbacks("http://127.0.0.1:1"), client.WithFallbacks("amqp://me:s3cret/x@127.0.0.1:1"),
		client.WithFallbacks("amqp://127.0.0.1:99999"), client.WithFallbacks("amqp://127.0.0.1:1?auth_mechanism=magic"),
		client.WithPool(0, 1), client.WithWindow(0, 100), client.WithBackoff(0, 0), client.WithLogger(nil),
	} {
		_, err := client.Dial(patient(t), url, option)
		wantErr(t, err, client.ErrInvalid)
		brokertest.Equal(t, "the error has the password", strings.Contains(err.Error(), "s3cret"), false)
	}
}

func TestDialWaitsForTheBrokerUntilItsContextEnds(t *testing.T) {
	r := start(t)
	p := startProxy(t, "")
	_, err := client.Dial(within(t, 500*time.Millisecond), urlVia(r.broker, p), quiet)
	wantErr(t, err, context.DeadlineExceeded)
	wantText(t, err, "last attempt: connect to "+p.listener.Addr().String())
	if n := p.accepted.Load(); n > 6 {
		t.Errorf("%d attempts in half a second: there is no back-off", n)
	}

	dialling := r.run(func(ctx context.Context) error {
		c, err := client.Dial(ctx, urlVia(r.broker, p), quiet, client.WithBackoff(time.Millisecond, time.Millisecond))
		if err != nil {
			return err
		}
		return c.Close()
	})
	brokertest.Eventually(t, "many attempts", func() bool { return p.accepted.Load() > 50 }, true)
	p.redirect(r.broker.Addr())
	must(t, dialling.wait())
}

func TestHandshakeCutAfterThePasswordIsNotTakenForAWrongOne(t *testing.T) {
	r := start(t)
	r.proxy.trap.Store(&trap{bait: "PLAIN"})
	r.proxy.cut()
	r.awaitLog("lost during the handshake")
	r.proxy.trap.Store(nil)
	r.queue("the client carries on")
}

func TestSilentAddressIsGivenUpForTheNext(t *testing.T) {
	r := start(t)
	silent := startProxy(t, r.broker.Addr())
	silent.muted.Store(true)
	r.dial(urlVia(r.broker, silent)+"?connection_timeout=50", client.WithFallbacks(r.broker.URI().String()))
	r.awaitLog("no answer within 50ms")
}

func TestClientMovesToAFallbackAndBack(t *testing.T) {
	r := start(t)
	second := startProxy(t, r.broker.Addr())
	r.Client = r.dial(urlVia(r.broker, r.proxy), client.WithFallbacks(urlVia(r.broker, second)))
	q := r.queue("first")
	brokertest.Equal(t, "connections to the fallback", second.connections(), 0)

	r.proxy.redirect("")
	r.awaitLog("reconnected")
	brokertest.Equal(t, "bodies", r.drain(q), []string{"first"})

	r.proxy.redirect(r.broker.Addr())
	second.redirect("")
	r.send(q, "second")
	brokertest.Equal(t, "body", string(r.next(q).Body), "second")
}

func TestTLSVerifiesTheBroker(t *testing.T) {
	r := start(t)
	site := httptest.NewTLSServer(nil) // for its certificate
	site.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", site.TLS)
	must(t, err)
	secure := strings.Replace(urlVia(r.broker, serveProxy(t, listener, r.broker.Addr())), "amqp:", "amqps:", 1)

	_, err = client.Dial(r.ctx, secure)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Fatalf("with an unknown authority: %v", err)
	}
	_, err = client.Dial(r.ctx, secure+"?cacertfile=no-such-file.pem")
	wantText(t, err, "no-such-file.pem")

	roots := x509.NewCertPool()
	roots.AddCert(site.Certificate())
	r.Client = r.dial(secure, client.WithTLS(&tls.Config{RootCAs: roots}))
	brokertest.Equal(t, "bodies", r.drain(r.queue("secret")), []string{"secret"})
}

func TestChannelsAreSpreadEvenlyOverSeparatePools(t *testing.T) {
	r := start(t, client.WithPool(3, 2))
	brokertest.Equal(t, "connections after Dial", r.proxy.connections(), 1)
	for range 6 {
		exchange := r.name()
		r.declare(client.Exchange{Name: exchange})
		must(t, r.Publish(r.ctx, client.Message{Exchange: exchange, Optional: true}))
	}
	q := r.queue()
	for i := range 6 {
		r.watch(q, succeed)
		brokertest.Eventually(t, "the consumers' channels", func() int { _, c := r.Channels(); return c[0] + c[1] }, i+1)
	}
	r.awaitConsumers(q, 6)
	publishing, consuming := r.Channels()
	brokertest.Equal(t, "channels", [][]int{publishing, consuming}, [][]int{{2, 2, 2}, {3, 3}})
	brokertest.Equal(t, "connections", r.proxy.connections(), 5)
}

func TestUnorderedClientUsesEveryConnectionForOneExchange(t *testing.T) {
	r := start(t, client.WithPool(3, 1), client.WithUnordered())
	q := r.queue(numbers(300)...)
	publishing, _ := r.Channels()
	brokertest.Equal(t, "channels", publishing, []int{1, 1, 1})
	brokertest.Equal(t, "stored", r.info(q).Ready, 300)
}

func TestCloseFinishesHandlersAndThenTheirMessages(t *testing.T) {
	r := start(t)
	in, out := r.queue("in hand", "not begun"), r.queue()
	hold, open := r.gate()
	seen, consuming := r.watch(in, func(d *client.Delivery) error {
		err := hold(d)
		for _, m := range messages(out, numbers(500)...) {
			r.PublishAsync(r.ctx, m)
		}
		return err
	})
	receive(t, seen)

	closing := r.run(func(context.Context) error { return r.Close() })
	other := r.direct()
	other.awaitConsumers(in, 0)
	open()
	must(t, closing.wait())
	wantErr(t, consuming.wait(), client.ErrClosed)
	brokertest.Equal(t, "published", other.info(out).Ready, 500)
	brokertest.Equal(t, "left", string(other.next(in).Body), "not begun")
}

func TestShutdownOutOfTimeGivesEveryMessageAResult(t *testing.T) {
	r := start(t)
	q := r.queue("opens the channel")
	r.proxy.muted.Store(true)
	sent := r.PublishAsync(r.ctx, client.Message{Key: q})
	unsent := r.PublishAsync(r.ctx, client.Message{Exchange: "amq.direct"})

	wantText(t, r.Shutdown(soon(t)), "2 messages unconfirmed")
	wantErr(t, sent.Wait(r.ctx), client.ErrUnknown, client.ErrClosed)
	wantErr(t, unsent.Wait(r.ctx), client.ErrRefused, client.ErrClosed)
}

func TestClosedClientRefusesEverything(t *testing.T) {
	r := start(t)
	q := r.queue("x")
	r.drain(q)
	must(t, r.Transact(r.ctx, func(tx *client.Tx) error { tx.Publish(client.Message{Key: q}); return nil }))
	must(t, r.Close())

	wantErr(t, r.Publish(r.ctx, client.Message{Key: q}), client.ErrRefused, client.ErrClosed)
	wantErr(t, r.Transact(r.ctx, func(tx *client.Tx) error { tx.Publish(client.Message{Key: q}); return nil }), client.ErrRefused, client.ErrClosed)
	wantErr(t, r.Declare(r.ctx, client.Queue{Name: q}), client.ErrClosed)
	_, consuming := r.watch(q, succeed)
	wantErr(t, consuming.wait(), client.ErrClosed)
	_, err := r.Get(r.ctx, q)
	wantErr(t, err, client.ErrClosed)
	_, err = r.Call(r.ctx, client.Message{Key: q})
	wantErr(t, err, client.ErrRefused, client.ErrClosed)
}
