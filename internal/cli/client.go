package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	httpapi "github.com/leveret-mq/leveret/internal/api"
)

const (
	jsonType = "application/json"

	// largestRefusal bounds how much of an error's body is read.
	largestRefusal = 1 << 20
)

// client calls a broker's HTTP API. Its errors are fit to show as they are, and
// never hold the password.
type client struct {
	// vhost is the one that --vhost names.
	vhost string

	base           string // without the login
	user, password string
	http           *http.Client
}

// route returns the path under /api that has these segments, whatever they contain.
func route(segments ...string) string { return "/api" + httpapi.PathOf(segments...) }

// withQuery adds a query, if it has anything in it, to a route.
func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// get decodes what is at path into answer.
func (c *client) get(ctx context.Context, path string, answer any) error {
	return c.call(ctx, http.MethodGet, path, nil, answer)
}

// call sends body as JSON and decodes the response into answer. Either may be nil.
func (c *client) call(ctx context.Context, method, path string, body, answer any) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer == nil || response.StatusCode == http.StatusNoContent {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return c.unreadable(json.NewDecoder(response.Body).Decode(answer))
}

// put creates or replaces what is at path, and reports whether it is new.
func (c *client) put(ctx context.Context, path string, body any) (created bool, err error) {
	response, err := c.send(ctx, http.MethodPut, path, body)
	if err != nil {
		return false, err
	}
	return response.StatusCode == http.StatusCreated, response.Body.Close()
}

// send is open with a body, if it is not nil, of JSON.
func (c *client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	if body == nil {
		return c.open(ctx, method, path, jsonType, nil)
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return c.open(ctx, method, path, jsonType, bytes.NewReader(encoded))
}

// open streams body, which may be nil, and returns a successful response for
// the caller to read and close. Any other response becomes a *refusal.
func (c *client) open(ctx context.Context, method, path, contentType string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	return c.do(request)
}

func (c *client) do(request *http.Request) (*http.Response, error) {
	// The API has no use for an empty segment, and would take "queues/V/" for a listing.
	if path := request.URL.EscapedPath(); strings.HasSuffix(path, "/") || strings.Contains(path, "//") {
		return nil, errors.New("a name must not be empty")
	}
	request.SetBasicAuth(c.user, c.password)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.refused(response)
}

// each calls visit with the elements of the JSON array at path as they arrive,
// so that a listing of any length takes the memory of one.
func each[T any](ctx context.Context, c *client, path string, visit func(T) error) error {
	response, err := c.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	if token, err := decoder.Token(); token != json.Delim('[') {
		return c.unreadable(cmp.Or(err, errors.New("it is not a list")))
	}
	for decoder.More() {
		var element T
		if err := decoder.Decode(&element); err != nil {
			return c.unreadable(err)
		}
		if err := visit(element); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return c.unreadable(err)
}

// refusal is a response other than success.
type refusal struct {
	status int
	reason string
	// body is the response as it came, for routes that say more than a reason.
	body []byte
}

func (r *refusal) Error() string { return r.reason }

// hasStatus reports whether err is the broker answering with that HTTP status.
func hasStatus(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

func (c *client) refused(response *http.Response) *refusal {
	body, _ := io.ReadAll(io.LimitReader(response.Body, largestRefusal)) // the status says enough without it
	r := &refusal{status: response.StatusCode, body: body}
	var said struct{ Error, Reason, Detail string }
	if json.Unmarshal(body, &said) == nil {
		r.reason = cmp.Or(said.Detail, said.Reason, said.Error)
	}
	switch {
	case r.status == http.StatusUnauthorized && said.Error != "not_authorised": // which is for a right that the user lacks
		r.reason = fmt.Sprintf("%s refused user %q: %s (the login comes from --url or LEVERET_URL)",
			c.base, c.user, cmp.Or(r.reason, "wrong name or password"))
	case bytes.Contains(body, []byte("HTTP request to an HTTPS server")):
		r.reason = c.base + " speaks TLS: begin --url with https://"
	case r.reason == "":
		r.reason = c.base + " answered " + response.Status
	}
	return r
}

// unreachable explains a request that got no response.
func (c *client) unreachable(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("no broker answers at %s (%w): start one with 'leveret serve', or name another with --url or LEVERET_URL", c.base, op.Err)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%s has a certificate from an unknown CA: name that CA with --ca-cert", c.base)
	}
	if strings.Contains(err.Error(), `"AMQP`) {
		return fmt.Errorf("%s speaks AMQP: --url names the HTTP API, usually on port 15672", c.base)
	}
	return fmt.Errorf("%s: %w", c.base, err)
}

// unreadable explains a response that was cut short or is not what was asked for.
func (c *client) unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading the answer of %s: %w", c.base, err)
}
