package api

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// patience is how long a client may take to send a body, or to take one write.
const patience = time.Minute

// request is one call of a route, and the way to answer it.
type request struct {
	*http.Request
	server *server
	broker *broker.Broker
	// user is the caller, or nil if the route is for anyone.
	user *topology.User
	// vhost is the one that the path names, or nil if the pattern has no {vhost}.
	vhost *topology.VHost
	// relayed says that it has come through another node, which has identified the caller.
	relayed bool

	w        http.ResponseWriter
	route    *route
	path     []string
	answered bool
	// held is its part of the server's bulk.
	held int64
}

func (r *request) serve(methods map[string]*route) error {
	if methods == nil {
		return noSuchPath(r.path)
	}
	if r.route = methods[r.Method]; r.Method == http.MethodHead {
		r.route = methods[http.MethodGet]
	}
	if r.route == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		r.w.Header().Set("Allow", allowed)
		return &failure{http.StatusMethodNotAllowed, "method_not_allowed", "the path takes " + allowed}
	}
	if err := r.server.origins.Check(r.Request); err != nil {
		return &failure{http.StatusForbidden, "forbidden", err.Error()}
	}
	if err := r.authorize(); err != nil {
		return err
	}
	if socket, direct := r.Context().Value(socketKey{}).(net.Conn); direct && r.user != nil {
		defer r.server.Lobby.Keep(socket)()
	}
	defer r.releaseBulk()
	limit := int64(defaultBodyLimit)
	if r.route.bodyLimit != nil {
		limit = r.route.bodyLimit(r.server)
	}
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	// The copy leaves net/http the body that it knows how to finish.
	r.Request = r.WithContext(r.Context())
	r.Body = http.MaxBytesReader(r.w, r.Body, limit)
	if r.route.counts && r.leadsSurvey() {
		r.broker.Refresh()
	}
	return r.route.handle(r)
}

// finish answers, if the handler has not.
func (r *request) finish(err error) {
	switch {
	case r.answered && err != nil:
		// The status has gone out. A broken connection tells the client that what
		// it has is not whole.
		if r.Context().Err() == nil {
			r.server.noisy.Warn("an HTTP response was cut short", "route", r.route.pattern, "cause", err)
		}
		panic(http.ErrAbortHandler)
	case err != nil:
		f := failureOf(err)
		if f.status == http.StatusInternalServerError && r.Context().Err() == nil {
			r.server.noisy.Error("an HTTP request failed", "route", r.route.pattern, "cause", err)
		}
		if f.status == http.StatusRequestEntityTooLarge && r.route.limitSetting != "" {
			f.Reason += ", which follows from the " + r.route.limitSetting
		}
		var body any = f
		if terse, ok := errors.AsType[*terseFailure](err); ok {
			body = terse
		}
		_ = r.replyWith(f.status, body) // strings always encode
	case !r.answered:
		r.w.WriteHeader(http.StatusNoContent)
	}
}

func (r *request) lookup(name string) (string, bool) {
	if i := slices.Index(r.route.segments(), "{"+name+"}"); i >= 0 {
		return r.path[i], true
	}
	return "", false
}

// param returns the segment that {name} stands for, or "" if the pattern has none.
func (r *request) param(name string) string {
	value, _ := r.lookup(name)
	return value
}

// exchangeParam is param for the name of an exchange, where amq.default stands
// for the default exchange.
func (r *request) exchangeParam(name string) string {
	if value := r.param(name); value != "amq.default" {
		return value
	}
	return ""
}

// visit returns the caller's session in the vhost of the path. Whatever touches
// a queue, an exchange or a message goes through it.
func (r *request) visit() (*broker.Session, error) { return r.broker.Visit(r.user.Name, r.vhost.Name) }

type position = journal.Position

// work runs an operation on queues, and waits until it is durable.
func (r *request) work(operation func(*queue.Work) (position, error)) error {
	w := r.broker.Work()
	at, err := operation(w)
	w.Finish()
	return r.broker.Await(at, err)
}

// reply answers 200 with v as JSON.
func (r *request) reply(v any) error { return r.replyWith(http.StatusOK, v) }

func (r *request) replyWith(status int, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return r.send(r.begin(status, "application/json"), append(body, '\n'))()
}

// stored answers a PUT, unless it has failed: 201 if it made something, else 204.
func (r *request) stored(created bool, err error) error {
	if created && err == nil {
		r.answered = true
		r.w.WriteHeader(http.StatusCreated)
	}
	return err
}

// stream answers 200, and returns where the body goes. Each write is sent at
// once. If the handler then returns an error, the connection is broken off.
func (r *request) stream(contentType string) io.Writer {
	body := r.begin(http.StatusOK, contentType)
	body.flushes = true
	return body
}

// delegate leaves the answer to another handler.
func (r *request) delegate(h http.Handler) error {
	r.answered = true
	h.ServeHTTP(r.w, r.Request)
	return nil
}

func (r *request) begin(status int, contentType string) responseBody {
	r.answered = true
	r.w.Header().Set("Content-Type", contentType)
	r.w.WriteHeader(status)
	return responseBody{w: r.w}
}

// responseBody gives up on a client that stops reading.
type responseBody struct {
	w       http.ResponseWriter
	flushes bool
}

func (b responseBody) Write(p []byte) (int, error) {
	control := http.NewResponseController(b.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience)) // if it fails, so does the write
	n, err := b.w.Write(p)
	if err == nil && b.flushes {
		err = control.Flush()
	}
	_ = control.SetWriteDeadline(time.Time{}) // a stream may then be idle for long
	return n, err
}
