package leveret

import (
	"net"
	"net/http"
	"sync"

	"github.com/leveret-mq/leveret/internal/metrics"
)

// metricsServer is the listener that needs no login. The zero value is none.
type metricsServer struct {
	address string
	server  *http.Server
	running sync.WaitGroup
}

// listenForMetrics returns nil for an empty address.
func listenForMetrics(address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	return listen("metrics", address)
}

func (m *metricsServer) serve(l net.Listener, h *metrics.Handler) {
	if l == nil {
		return
	}
	m.address, m.server = l.Addr().String(), metrics.NewServer(h)
	h.Logger.Info("serving metrics without a login", "address", m.address)
	m.running.Go(func() { _ = m.server.Serve(l) }) // it ends with close
}

func (m *metricsServer) close() {
	if m.server != nil {
		m.server.Close()
		m.running.Wait()
	}
}

// MetricsAddr returns the host and port on which the broker serves metrics
// without a login, or "" if it does not.
func (b *Broker) MetricsAddr() string { return b.metrics.address }
