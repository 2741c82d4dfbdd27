package perf_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/perf"
)

// startBroker returns the AMQP address of a broker that lasts for the test.
func startBroker(t *testing.T) string {
	broker, err := leveret.Start(leveret.Config{
		InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Error(err)
		}
	})
	return broker.AMQPAddr()
}

// mustRun checks the totals of a run against its shape.
func mustRun(t *testing.T, uri string, w perf.Workload) {
	t.Helper()
	result, err := perf.Run(t.Context(), w, perf.Options{URI: uri})
	if err != nil {
		t.Fatal(err)
	}
	copies := int64(min(w.Consumers, 1))
	if w.Exchange == "fanout" {
		copies *= int64(w.Queues)
	}
	switch {
	case result.Broker.Product != "Leveret",
		w.Kind.Holds() && result.Rate <= 0,
		w.Kind != perf.KindGet && result.Delivered != result.Published*copies,
		w.Confirm+w.Commit > 0 && result.Confirmed != result.Published,
		w.Rate > 0 && result.DeliveryLatency.Count != result.Delivered:
		t.Errorf("the totals are wrong:\n%v", result)
	}
}

func TestEveryWorkloadRuns(t *testing.T) {
	for _, preset := range perf.Presets() {
		t.Run(preset.Name, func(t *testing.T) {
			mustRun(t, "amqp://"+startBroker(t), perf.Brief(t, preset.Name))
		})
	}
}

func TestUsersShapesRun(t *testing.T) {
	for name, change := range map[string]func(w *perf.Workload){
		"empty bodies":          func(w *perf.Workload) { w.Size = 0 },
		"bodies under a stamp":  func(w *perf.Workload) { w.Size, w.Headers = 7, true },
		"the largest bodies":    func(w *perf.Workload) { w.Size, w.Count, w.Kind = 16<<20, 2, perf.KindBacklog },
		"many publishers":       func(w *perf.Workload) { w.Publishers, w.Queues = 7, 2 },
		"many queues":           func(w *perf.Workload) { w.Publishers, w.Queues, w.Priorities = 2, 7, 3 },
		"many consumers":        func(w *perf.Workload) { w.Consumers, w.Prefetch = 20, 1 },
		"shared connections":    func(w *perf.Workload) { w.Publishers, w.Queues, w.Channels, w.Window = 25, 25, 10, 50 },
		"multiple acks":         func(w *perf.Workload) { w.Ack = perf.AckMultiple },
		"shuffled acks":         func(w *perf.Workload) { w.Ack, w.Consumers, w.Channels = perf.AckShuffled, 3, 3 },
		"a frame per write":     func(w *perf.Workload) { w.FramePerWrite, w.Size = true, 200_000 },
		"a fixed rate":          func(w *perf.Workload) { w.Rate, w.Publishers, w.Channels, w.Priorities = 1000, 3, 2, 2 },
		"consumed transactions": func(w *perf.Workload) { w.Confirm, w.Commit, w.Publishers, w.Window = 0, 7, 3, 21 },
		"a delayed fan-out":     func(w *perf.Workload) { w.Exchange, w.Queues, w.Delay = "fanout", 3, time.Millisecond },
		"no consumers":          func(w *perf.Workload) { w.Consumers, w.Confirm, w.Size = 0, 0, 16 },
	} {
		t.Run(name, func(t *testing.T) {
			w := perf.Brief(t, "safe")
			change(&w)
			mustRun(t, "amqp://"+startBroker(t), w)
		})
	}
}

func TestTheBrokersRefusalIsPassedOn(t *testing.T) {
	addr := startBroker(t)
	for want, test := range map[string]struct {
		login string
		args  map[string]any
	}{
		"ACCESS_REFUSED": {login: "guest:s3cret@"},
		"x-overflow":     {args: map[string]any{"x-overflow": "sideways"}},
		"nacked":         {args: map[string]any{"x-overflow": "reject-publish", "x-max-length": int64(5)}},
	} {
		w := perf.Brief(t, "backlog")
		w.QueueArgs = test.args
		_, err := perf.Run(t.Context(), w, perf.Options{URI: "amqp://" + test.login + addr})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the run ended with %v, want %q", err, want)
		}
	}
}

func TestAMQPSTrustsOnlyTheCertificateItIsGiven(t *testing.T) {
	addr := startBroker(t)
	// The HTTPS test server is here for its certificate, which names 127.0.0.1.
	https := httptest.NewTLSServer(nil)
	https.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", https.TLS)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := net.Dial("tcp", addr); err == nil {
				go splice(inner, outer)
				go splice(outer, inner)
			}
		}
	}()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: https.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}

	uri := "amqps://" + listener.Addr().String()
	mustRun(t, uri+"?cacertfile="+url.QueryEscape(authority), perf.Brief(t, "safe"))
	if _, err := perf.Run(t.Context(), perf.Brief(t, "safe"), perf.Options{URI: uri}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the authority the run ended with %v", err)
	}
}

func splice(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from) // Either end may hang up.
}
