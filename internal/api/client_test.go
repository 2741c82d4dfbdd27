package api_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

type object = map[string]any

// client calls a broker's API as one user. Every response is checked against the
// OpenAPI document.
type client struct {
	t              testing.TB
	broker         *brokertest.Broker
	user, password string // no credentials are sent if user is empty
	header         http.Header
	address        string // if not the broker's
}

// start returns a fresh broker in memory, and a client that is its guest.
func start(t testing.TB) (*brokertest.Broker, *client) {
	t.Helper()
	b := brokertest.StartLeveret(t, brokertest.Config{})
	return b, guestOf(t, b)
}

func guestOf(t testing.TB, b *brokertest.Broker) *client {
	return &client{t: t, broker: b, user: "guest", password: "guest", header: http.Header{}}
}

// as returns a client of the same broker with other credentials.
func (c *client) as(user, password string) *client {
	return &client{c.t, c.broker, user, password, c.header.Clone(), c.address}
}

// with returns a client that also sends a header.
func (c *client) with(name, value string) *client {
	other := c.as(c.user, c.password)
	other.header.Set(name, value)
	return other
}

// path is /api and the names, each escaped.
func path(names ...string) string { return "/api" + api.PathOf(names...) }

type response struct {
	t      testing.TB
	call   string
	status int
	header http.Header
	body   []byte
}

// do makes a request. A body that is a string or bytes is sent as it is, and any
// other as JSON.
func (c *client) do(method, path string, body any) response {
	c.t.Helper()
	var payload []byte
	switch body := body.(type) {
	case nil:
	case string:
		payload = []byte(body)
	case []byte:
		payload = body
	default:
		var err error
		payload, err = json.Marshal(body)
		brokertest.Must(c.t, err)
	}
	address := c.address
	if address == "" {
		address = c.broker.HTTPAddr()
	}
	in, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+address+path, bytes.NewReader(payload))
	brokertest.Must(c.t, err)
	in.Header, in.Host = c.header.Clone(), c.header.Get("Host")
	if c.user != "" {
		in.SetBasicAuth(c.user, c.password)
	}
	out, err := http.DefaultClient.Do(in)
	brokertest.Must(c.t, err)
	defer out.Body.Close()
	r := response{t: c.t, call: method + " " + path, status: out.StatusCode, header: out.Header}
	r.body, err = io.ReadAll(out.Body)
	brokertest.Must(c.t, err)
	checkDescribed(in, r)
	return r
}

// get, put, post and delete make requests that must succeed.
func (c *client) get(path string) response {
	c.t.Helper()
	return c.do("GET", path, nil).expect(http.StatusOK)
}

func (c *client) put(path string, body any) response {
	c.t.Helper()
	return c.do("PUT", path, body).succeeded()
}

func (c *client) post(path string, body any) response {
	c.t.Helper()
	return c.do("POST", path, body).succeeded()
}

func (c *client) delete(path string) response {
	c.t.Helper()
	return c.do("DELETE", path, nil).succeeded()
}

func (r response) succeeded() response {
	r.t.Helper()
	if r.status/100 != 2 {
		r.t.Fatalf("%s: status %d: %s", r.call, r.status, r.body)
	}
	return r
}

// expect fails the test unless the response has the status, and each text in its body.
func (r response) expect(status int, texts ...string) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: status %d, want %d: %s", r.call, r.status, status, r.body)
	}
	body := string(r.body)
	var failure struct{ Error, Reason string }
	if json.Unmarshal(r.body, &failure) == nil {
		body += failure.Reason // unescaped
	}
	for _, text := range texts {
		if !strings.Contains(body, text) {
			r.t.Fatalf("%s: the body lacks %q: %s", r.call, text, r.body)
		}
	}
	return r
}

// into decodes the body.
func (r response) into(v any) {
	r.t.Helper()
	if err := json.Unmarshal(r.body, v); err != nil {
		r.t.Fatalf("%s: %v: %s", r.call, err, r.body)
	}
}

// has fails the test unless the body holds want, which is JSON: each of its
// objects may have more fields in the body, and its null stands for absent too.
func (r response) has(want string) response {
	r.t.Helper()
	if !r.holds(want) {
		r.t.Fatalf("%s:\n got %s\nwant %s", r.call, r.body, want)
	}
	return r
}

func (r response) holds(want string) bool {
	r.t.Helper()
	var got, wanted any
	r.into(&got)
	brokertest.Must(r.t, json.Unmarshal([]byte(want), &wanted))
	return contains(got, wanted)
}

func contains(got, want any) bool {
	switch want := want.(type) {
	case object:
		got, ok := got.(object)
		for key, value := range want {
			ok = ok && contains(got[key], value)
		}
		return ok
	case []any:
		got, ok := got.([]any)
		ok = ok && len(got) == len(want)
		for i, value := range want {
			ok = ok && contains(got[i], value)
		}
		return ok
	}
	return got == want
}
