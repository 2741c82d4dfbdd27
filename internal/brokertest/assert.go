package brokertest

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience is how long a helper waits for something that must happen. Only a
// failing test waits that long.
const Patience = 15 * time.Second

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.1000s\nwant %.1000s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// Receive returns the next value from events.
func Receive[T any](t testing.TB, what string, events <-chan T) T {
	t.Helper()
	select {
	case event, ok := <-events:
		if !ok {
			t.Fatalf("closed while waiting for %s", what)
		}
		return event
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
		panic("unreachable")
	}
}

func await(t testing.TB, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
	}
}

// Eventually polls until got returns want. It is for changes that AMQP has no
// event for, such as a queue expiring.
func Eventually[T comparable](t testing.TB, what string, got func() T, want T) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		last := got()
		if last == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is %v after %v, want %v", what, last, Patience, want)
		}
		time.Sleep(pause)
	}
}

func abridged(body string) string { return fmt.Sprintf("%.40q", body) }

// wantReply checks the reply code of a close, and how its text begins.
func wantReply(t testing.TB, gotCode int, gotText string, code int, text string) {
	t.Helper()
	if gotCode != code || !strings.HasPrefix(gotText, text) {
		t.Fatalf("closed with\n     %d %q\nwant %d %q...", gotCode, gotText, code, text)
	}
}
