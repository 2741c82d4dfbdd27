// Package metrics shows a node to Prometheus, under RabbitMQ's names where
// RabbitMQ has the same thing, so that its dashboards and alerts carry over.
//
// Everything is read at the time of a scrape, from counts that the broker keeps
// anyway. Nothing here is on a message's path, and nothing is built until the
// first scrape.
package metrics

import (
	"compress/gzip"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/lobby"
	"github.com/leveret-mq/leveret/internal/loglimit"
	"github.com/leveret-mq/leveret/internal/stats"
)

// patience is how long a scraper may take to read an answer.
const patience = time.Minute

// Options configure a Handler.
type Options struct {
	// Lobby bounds the connections of NewServer.
	Lobby  *lobby.Lobby
	Broker *broker.Broker
	Stats  *stats.Tracker
	Logger *slog.Logger
	// Node is the node's name, and the cluster's until that is given another.
	Node string
}

// endpoint is one of RabbitMQ's ways to be scraped. The values are those of the
// label rabbitmq_endpoint.
type endpoint string

const (
	// aggregated is the node's totals, and a bounded number of queues.
	aggregated endpoint = "aggregated"
	// perObject has each queue in place of the sums over queues.
	perObject endpoint = "per-object"
	// detailed has each queue and little else, so it can be scraped beside the first.
	detailed endpoint = "detailed"
)

var endpoints = map[string]endpoint{"/metrics": aggregated, "/metrics/per-object": perObject, "/metrics/detailed": detailed}

// Handler serves /metrics, /metrics/per-object and /metrics/detailed, to anyone.
type Handler struct {
	Options
	registries func() map[endpoint]*prometheus.Registry
	oldest     oldest
	// turn lets one answer at a time cover every queue, which takes memory for each.
	turn chan struct{}
}

// NewHandler returns the handler of a node.
func NewHandler(o Options) *Handler {
	h := &Handler{Options: o, turn: make(chan struct{}, 1)}
	h.registries = sync.OnceValue(func() map[endpoint]*prometheus.Registry {
		registries := map[endpoint]*prometheus.Registry{}
		for _, e := range endpoints {
			registries[e] = prometheus.NewRegistry()
			registries[e].MustRegister(&nodeCollector{Options: o, endpoint: e})
		}
		process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "rabbitmq"})
		runtime := collectors.NewGoCollector()
		registries[aggregated].MustRegister(process, runtime)
		registries[perObject].MustRegister(process, runtime)
		return registries
	})
	return h
}

// NewServer returns a server for a listener that has nothing but the metrics.
func NewServer(h *Handler) *http.Server {
	return &http.Server{
		Handler: h, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: patience, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: 16<<10 - 4<<10, // net/http allows 4 KiB more than it is told
		ErrorLog:       loglimit.ForHTTP(h.Logger), ConnState: h.Lobby.Track,
	}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, known := endpoints[strings.TrimSuffix(r.URL.Path, "/")]
	if !known {
		http.Error(w, "this address serves /metrics, /metrics/per-object and /metrics/detailed", http.StatusNotFound)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "metrics can only be read", http.StatusMethodNotAllowed)
		return
	}
	if e != aggregated {
		select {
		case h.turn <- struct{}{}:
			defer func() { <-h.turn }()
		case <-r.Context().Done():
			return
		}
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(patience)) // if it fails, so does the write
	if err := h.answer(w, r, e); err != nil {
		panic(http.ErrAbortHandler) // a broken connection tells the scraper that what it has is not whole
	}
}

func (h *Handler) answer(w http.ResponseWriter, r *http.Request, e endpoint) error {
	families, err := h.registries()[e].Gather()
	if err != nil {
		h.Logger.Warn("some metrics could not be gathered", "error", err)
	}
	// The process collector cannot tell this on macOS without cgo.
	const resident = "rabbitmq_process_resident_memory_bytes"
	if e != detailed && !slices.ContainsFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == resident }) {
		node, _ := h.Stats.Node()
		families = append(families, gaugeFamily(resident, "Resident memory size in bytes", float64(node.Memory)))
	}
	queues := h.queues(e, r.URL.Query()["vhost"])

	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	w.Header().Set("Content-Type", string(format))
	w.Header().Set("Vary", "Accept-Encoding")
	var body io.WriteCloser = plain{w}
	// A compressor takes more memory than a short answer is worth.
	const many = 100
	if len(queues.rows) > many && acceptsGzip(r) {
		w.Header().Set("Content-Encoding", "gzip")
		body, _ = gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(body, family); err != nil {
			return err
		}
	}
	for family := range queues.families() {
		if _, err := expfmt.MetricFamilyToText(body, family); err != nil {
			return err
		}
	}
	return body.Close()
}

type plain struct{ io.Writer }

func (plain) Close() error { return nil }

func acceptsGzip(r *http.Request) bool {
	return slices.ContainsFunc(strings.Split(r.Header.Get("Accept-Encoding"), ","), func(s string) bool { return strings.TrimSpace(s) == "gzip" })
}
