package console_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/demo"
	"github.com/leveret-mq/leveret/internal/password"
)

type object = map[string]any

// A stage is a broker in memory, set up and checked from outside the browser.
type stage struct {
	*bt.Broker
	t testing.TB
}

func newStage(t testing.TB) stage {
	t.Helper()
	sharedBrowser(t)
	return stage{bt.StartLeveret(t, bt.Config{}), t}
}

// withShop runs the demo's shop.
func (s stage) withShop() stage {
	s.t.Helper()
	shop, err := demo.Open(s.URI().String(), slog.New(slog.DiscardHandler))
	bt.Must(s.t, err)
	s.t.Cleanup(shop.Close)
	return s
}

func (s stage) url() string { return "http://" + s.HTTPAddr() }

func (s stage) asGuest() *tab {
	s.t.Helper()
	return openTab(s.t, s.url()).logIn("guest", "guest")
}

// call uses the API as guest, and returns the status and the body.
func (s stage) call(method, path string, body any) (int, string) {
	s.t.Helper()
	payload, err := json.Marshal(body)
	bt.Must(s.t, err)
	in, err := http.NewRequest(method, s.url()+"/api"+path, bytes.NewReader(payload))
	bt.Must(s.t, err)
	in.SetBasicAuth("guest", "guest")
	out, err := http.DefaultClient.Do(in)
	bt.Must(s.t, err)
	defer out.Body.Close()
	answer, err := io.ReadAll(out.Body)
	bt.Must(s.t, err)
	return out.StatusCode, string(bytes.TrimSpace(answer))
}

// api is call for what must succeed.
func (s stage) api(method, path string, body any) string {
	s.t.Helper()
	status, answer := s.call(method, path, body)
	if status/100 != 2 {
		s.t.Fatalf("%s %s: status %d: %s", method, path, status, answer)
	}
	return answer
}

// addUser adds a user whose password is their name, and who may only read what matches.
func (s stage) addUser(name, tags, read string) {
	s.t.Helper()
	s.api("PUT", place("users", name), object{"password_hash": password.New(password.SHA256, name).Value, "tags": tags})
	s.api("PUT", place("permissions", "/", name), object{"configure": "", "write": "", "read": read})
}

// withQueues declares that many queues, each bound to the exchange hub by its name.
func (s stage) withQueues(count int) stage {
	s.t.Helper()
	var queues, bindings []object
	for i := range count {
		name := fmt.Sprintf("tenant-%05d.jobs", i)
		queues = append(queues, object{"name": name, "durable": true})
		bindings = append(bindings, object{"source": "hub", "destination": name, "destination_type": "queue", "routing_key": name})
	}
	s.api("POST", place("definitions", "/"), object{
		"exchanges": []object{{"name": "hub", "type": "topic", "durable": true}}, "queues": queues, "bindings": bindings,
	})
	return s
}
