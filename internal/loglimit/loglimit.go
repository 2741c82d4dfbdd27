// Package loglimit keeps clients from flooding the log.
package loglimit

import (
	"context"
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// Each message may be logged burst times at once, and then once in each interval.
const (
	burst    = 50
	interval = time.Second
)

// New returns a logger that leaves out a message that comes too often. The next
// one that it lets through says, as left_out, how many that were. Messages must
// be constants, with whatever varies in attributes.
func New(to *slog.Logger) *slog.Logger {
	return slog.New(handler{to.Handler(), &counts{of: map[string]*count{}}})
}

type handler struct {
	slog.Handler
	counts *counts
}

type counts struct {
	mu sync.Mutex
	of map[string]*count
}

type count struct {
	paidUntil time.Time // each line that is logged takes one interval
	leftOut   int
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	leftOut, ok := h.counts.admit(r.Message, r.Time)
	if !ok {
		return nil
	}
	if leftOut > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int("left_out", leftOut))
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.counts}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.counts}
}

func (all *counts) admit(message string, now time.Time) (leftOut int, ok bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := all.of[message]
	if c == nil {
		c = new(count)
		all.of[message] = c
	}
	if c.paidUntil.Before(now) {
		c.paidUntil = now
	}
	if c.paidUntil.Sub(now) > (burst-1)*interval {
		c.leftOut++
		return 0, false
	}
	leftOut, c.leftOut, c.paidUntil = c.leftOut, 0, c.paidUntil.Add(interval)
	return leftOut, true
}

// ForHTTP returns an http.Server's ErrorLog. Its lines, which hold what clients
// have sent, become an attribute of one constant message.
func ForHTTP(to *slog.Logger) *log.Logger { return log.New(httpLines{to}, "", 0) }

type httpLines struct{ to *slog.Logger }

func (h httpLines) Write(line []byte) (int, error) {
	h.to.Warn("an HTTP connection failed", "cause", strings.TrimSpace(string(line)))
	return len(line), nil
}
