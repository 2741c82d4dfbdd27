package client

import (
	"context"
	"math/rand/v2"
	"time"
)

// backoff spaces out attempts. A copy of an unused one starts from the beginning.
type backoff struct {
	first, longest time.Duration
	last           time.Duration
}

// next returns the next pause. Jitter keeps the clients of a restarted broker
// from all coming back in the same instant.
func (b *backoff) next() time.Duration {
	b.last = max(b.first, 2*min(b.last, b.longest/2))
	return b.last - rand.N(b.last/2+1)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// await makes a call that takes no context, as those of amqp091-go do not, honour
// one. If ctx ends first the call runs on, at most until its connection closes,
// and what it then yields goes to discard.
func await[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var none T
	done := make(chan outcome)
	go func() {
		value, err := call()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// signal is a wake-up that is kept until it is taken, and never blocks its sender.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
