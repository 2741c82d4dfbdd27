// Package api is the HTTP front end.
package api

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
)

// NewServer returns the HTTP server of a broker.
func NewServer(b *broker.Broker, log *slog.Logger) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		status, body := http.StatusOK, map[string]string{"status": "ok"}
		if b.Err() != nil {
			status, body = http.StatusServiceUnavailable, map[string]string{"status": "failed", "reason": "storage has failed"}
		} else if alarms := b.Alarms(); len(alarms) > 0 {
			// Consumers are still served, and they are the cure, so this is no failure.
			body["publishers_blocked"] = strings.Join(alarms, ", ")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // the client has gone
	})
	return &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
