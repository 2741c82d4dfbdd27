// Package demo runs a small shop against a broker, so that a newcomer has
// something to look at. The shop is an ordinary AMQP client, and has two faults
// to find: a misrouted key and a poison message.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// reconnectPause is how long a service stays away after losing its connection.
const reconnectPause = 3 * time.Second

// A service is one of the shop's programs, with a connection of its own. Its work
// goes on until the channel closes or ctx ends.
type service struct {
	name string
	work func(ctx context.Context, ch *amqp.Channel) error
}

// Shop is a running shop.
type Shop struct {
	url      string
	log      *slog.Logger
	cancel   context.CancelFunc
	services sync.WaitGroup
}

// Open declares the shop's topology on the broker at an AMQP URL, publishes the
// messages that show its faults, and starts its services.
func Open(url string, log *slog.Logger) (*Shop, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Shop{url: url, log: log, cancel: cancel}
	if err := s.run(ctx, service{"setup", seed}); err != nil {
		cancel()
		return nil, fmt.Errorf("opening the demo shop: %w", err)
	}
	for _, each := range services() {
		s.services.Go(func() { s.keepRunning(ctx, each) })
	}
	return s, nil
}

// Close stops the services, and waits until they have disconnected.
func (s *Shop) Close() {
	s.cancel()
	s.services.Wait()
}

// keepRunning starts a service again whenever it stops, as it does when a visitor
// closes its connection or deletes its queue.
func (s *Shop) keepRunning(ctx context.Context, service service) {
	for {
		err := s.run(ctx, service)
		if !pause(ctx, reconnectPause) {
			return
		}
		s.log.Info("a service of the demo shop had stopped, and starts again", "service", service.name, "cause", err)
	}
}

func (s *Shop) run(ctx context.Context, service service) error {
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(service.name)
	conn, err := amqp.DialConfig(s.url, amqp.Config{Properties: properties})
	if err != nil {
		return err
	}
	// The deadline is for a publisher that the broker has blocked, and so does not hear.
	hangUp := sync.OnceFunc(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := errors.Join(ch.Confirm(false), declare(ch)); err != nil {
		return err
	}
	return service.work(ctx, ch)
}

// pause waits, and reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
