// Package soak_test runs the real binary under a mixed load, with kills and
// restarts, and checks that every message is accounted for and that nothing leaks.
// It takes a few seconds, unless it is given a length:
//
//	LEVERET_TEST_SOAK=30m go test ./test/soak -v -timeout 0
//
// The load is paced, so a longer run is no heavier. To add a feature, give it a
// flow in flows_test.go.
package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const lengthVariable = "LEVERET_TEST_SOAK"

// soak is one data directory, and all that is done to it.
type soak struct {
	ledger
	t           *testing.T
	binary, dir string
	began       time.Time
	// cycle is the period of whatever comes and goes, and the longest delay.
	cycle time.Duration
	flows []*flow

	calls, visits, polls, replays atomic.Int64
}

// life is one process of the broker, and its clients.
type life struct {
	*soak
	number   int
	process  *bt.Process
	broker   *bt.Broker
	httpAddr string

	// Once ending is set, clients may fail. Once draining is, they send no more,
	// and take whatever they had left for later.
	ending, draining atomic.Bool
	ctx              context.Context
	cancel           context.CancelFunc
	senders, takers  sync.WaitGroup
}

// The first and last fifths of the time are cut into short lives. Between them is
// one long life, in which a leak has time to show.
func TestMixedLoadLosesNothingAndLeaksNothing(t *testing.T) {
	length := soakLength(t)
	binary, err := bt.Build(t.TempDir())
	bt.Must(t, err)
	s := &soak{t: t, binary: binary, dir: t.TempDir(), began: time.Now(), cycle: min(length/8, time.Minute)}
	s.flows = newFlows(s.cycle)

	s.interrupt(length / 5)
	long := s.start()
	long.load()
	wantLevel(t, long.watch(length*3/5), s.cycle)
	long.end(true)
	s.interrupt(length / 5)

	last := s.start()
	idle := last.sample()
	last.load()
	last.watch(s.cycle / 2)
	last.drain()
	last.wantIdleAgain(idle)
	last.end(false)

	s.audit(s.flows)
	t.Log(s.summary())
	s.wantNoFindings()
	for what, count := range map[string]*atomic.Int64{"call": &s.calls, "visit": &s.visits, "poll": &s.polls, "replay": &s.replays} {
		if count.Load() == 0 {
			t.Errorf("not one %s was completed", what)
		}
	}
}

func soakLength(t *testing.T) time.Duration {
	t.Helper()
	text := os.Getenv(lengthVariable)
	if text == "" {
		return 4 * time.Second
	}
	length, err := time.ParseDuration(text)
	if err != nil || length < time.Second {
		t.Fatalf("%s is %q, not a time such as 30m", lengthVariable, text)
	}
	if deadline, ok := t.Deadline(); ok && time.Until(deadline) < length+3*time.Minute {
		t.Fatalf("a run of %v needs -timeout 0", length)
	}
	return length
}

// interrupt spends that long on short lives, of which two in three end in a kill.
func (s *soak) interrupt(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		l := s.start()
		l.load()
		time.Sleep(min(tick+rand.N(s.cycle/2), time.Until(end)))
		l.end(l.number%3 != 1)
	}
}

func (s *soak) start() *life {
	l := &life{soak: s, number: s.beginLife()}
	// The backlog alone is larger than the budget.
	l.process = bt.Launch(s.t, exec.Command(s.binary, "serve", "--data-dir", s.dir, "--memory-budget", "32MiB",
		"--amqp-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"))
	l.broker, l.httpAddr = l.process.Ready()
	l.ctx, l.cancel = context.WithCancel(s.t.Context())
	if l.number == 0 {
		ch := l.broker.Channel(s.t)
		for _, f := range s.flows {
			f.declare(ch)
		}
		bt.Must(s.t, ch.Conn.Close())
	}
	return l
}

func (l *life) load() {
	for _, f := range l.flows {
		l.client(&l.senders, "the publisher of "+f.name, func(conn *amqp.Connection) error { return l.publish(conn, f) })
		for _, k := range f.sinks {
			l.client(&l.takers, "the consumer of "+k.queue, func(conn *amqp.Connection) error { return l.consume(conn, f, k) })
		}
	}
	l.client(&l.senders, "the caller", l.call)
	l.client(&l.senders, "the visitor", l.visit)
	l.client(&l.takers, "the operator", l.operate)
}

// client runs work on a connection of its own, which must not fail while the broker lives.
func (l *life) client(group *sync.WaitGroup, who string, work func(*amqp.Connection) error) {
	group.Go(func() {
		conn, err := amqp.Dial(l.broker.URI().String())
		if err == nil {
			err = work(conn)
			defer conn.Close()
		}
		if err != nil && !l.ending.Load() {
			l.Report("interrupted: %s, in life %d: %v", who, l.number, err)
		}
	})
}

// pause waits that long, and reports whether the life goes on.
func (l *life) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-l.ctx.Done():
		return false
	}
}

// drain stops the load, and waits until the broker holds no message.
func (l *life) drain() {
	l.draining.Store(true)
	l.senders.Wait()
	left := l.sample().messages
	for progress := time.Now(); left > 0; time.Sleep(tick) {
		if now := l.sample().messages; now != left {
			left, progress = now, time.Now()
		} else if time.Since(progress) > l.cycle+bt.Patience {
			l.Report("stuck: %v messages stay in the broker", left)
			break
		}
	}
	l.cancel()
	l.takers.Wait()
}

func (l *life) end(kill bool) {
	l.ending.Store(true)
	if kill = kill || runtime.GOOS == "windows"; kill { // Windows cannot send an interrupt.
		bt.Must(l.t, l.process.Kill())
		l.process.ExitCode()
	} else {
		bt.Must(l.t, l.process.Signal(os.Interrupt))
		bt.Equal(l.t, "the exit code", l.process.ExitCode(), 0)
	}
	l.cancel()
	l.senders.Wait()
	l.takers.Wait()
	l.endLife(kill)
	for line := range strings.Lines(l.process.Output()) {
		if strings.Contains(line, "level=ERROR") {
			l.Report("complaint: %s", line)
		}
	}
	l.wantNoFindings()
}

func (s *soak) wantNoFindings() {
	s.t.Helper()
	if findings := s.Found(); len(findings) > 0 {
		s.t.Log("it has run for", time.Since(s.began).Round(time.Second))
		bt.WantNoFindings(s.t, findings)
	}
}

func (s *soak) summary() string {
	return fmt.Sprintf("after %v, %d calls, %d visits, %d polls and %d replays:\n%s", time.Since(s.began).Round(time.Second),
		s.calls.Load(), s.visits.Load(), s.polls.Load(), s.replays.Load(), s.table(s.flows))
}
