package crash_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// The real binary is killed again and again, on a real disk, while several
// clients work. What it holds in the end must agree with all that they were told.
func TestKillUnderLoadBreaksNoPromise(t *testing.T) {
	binary, err := bt.Build(t.TempDir())
	bt.Must(t, err)
	bt.Seeds(t, 2, 1, func(t *testing.T, rng *rand.Rand) {
		dir := t.TempDir()
		serve := func() (*bt.Process, *bt.Broker, string) {
			p := bt.Launch(t, exec.Command(binary, "serve", "--data-dir", dir, "--memory-budget", "1MiB",
				"--amqp-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"))
			b, httpAddr := p.Ready()
			return p, b, httpAddr
		}
		var clock atomic.Int64
		clients := make([]*client, 4)
		for i := range clients {
			clients[i] = newClient(fmt.Sprint(i, "."), rng, &clock)
		}
		kills := 12
		if testing.Short() {
			kills = 3
		}
		for range kills {
			p, b, httpAddr := serve()
			workUntilKilled(t, p, b, httpAddr, clients, 1+rng.Int64N(1000))
			wantNoComplaint(t, p.Output())
			for _, c := range clients {
				c.endAt(cut{clock.Load(), clock.Load()})
			}
		}

		p, b, httpAddr := serve()
		for _, c := range clients {
			found := inspect(t, b, httpAddr, c.prefix)
			bt.Must(t, c.check(cut{clock.Load(), clock.Load()}, found))
			t.Logf("client %s published %d messages, and %d copies are left", c.prefix, c.published, len(found.messages))
		}
		wantNoComplaint(t, p.Output())
	})
}

// workUntilKilled kills the broker once the clients have taken that many steps between them.
func workUntilKilled(t *testing.T, p *bt.Process, b *bt.Broker, httpAddr string, clients []*client, steps int64) {
	t.Helper()
	var taken atomic.Int64
	var killed atomic.Bool
	due, ends := make(chan error, len(clients)+1), make(chan error, len(clients))
	for _, c := range clients {
		go func() {
			err := c.work(b, httpAddr, func() bool {
				if taken.Add(1) == steps {
					due <- nil
				}
				return true
			})
			var refusal *amqp.Error
			if killed.Load() && !errors.Is(err, errBroken) && (!errors.As(err, &refusal) || !refusal.Server) {
				err = nil
			}
			due <- err
			ends <- err
		}()
	}
	bt.Must(t, bt.Receive(t, "the clients' steps", due))
	killed.Store(true)
	bt.Must(t, p.Kill())
	p.ExitCode()
	for range clients {
		bt.Must(t, bt.Receive(t, "a client to notice", ends))
	}
}
