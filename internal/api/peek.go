package api

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	defaultPeekLimit, largestPeekLimit = 20, 1000
	defaultTruncate, largestTruncate   = 4 << 10, 1 << 20
	// peekPageBytes ends a page before its limit, which bounds a request's memory.
	peekPageBytes = 8 << 20
)

// pileFinder returns the messages that a route is about.
type pileFinder func(*request, *broker.Session) (broker.Pile, error)

func peekRoutes() (all []route) {
	for path, find := range map[string]pileFinder{
		"/api/queues/{vhost}/{name}/messages":    queuePile,
		"/api/exchanges/{vhost}/{name}/messages": delayedPile,
		"/api/lost/{vhost}/messages":             lostPile,
	} {
		all = append(all, get(path, management, find.peek), get(path+"/{id}/body", management, find.download))
	}
	return all
}

func queuePile(r *request, s *broker.Session) (broker.Pile, error) {
	state := r.query().text("state")
	pile, err := s.QueuePile(r.param("name"), state == "retrying")
	switch state {
	case "unacked":
		return pile.Unacked(), err
	case "", "ready", "retrying":
		return pile, err
	}
	return pile, badRequest("state must be ready, unacked or retrying")
}

func delayedPile(r *request, s *broker.Session) (broker.Pile, error) {
	return s.DelayedPile(r.exchangeParam("name"))
}

// open returns the pile, or if an id is given that one message of it.
func (find pileFinder) open(r *request, id string) (broker.Pile, error) {
	s, err := r.visit()
	if err != nil {
		return broker.Pile{}, err
	}
	pile, err := find(r, s)
	if err != nil || id == "" {
		return pile, err
	}
	return pile.Only(id)
}

// filter reads the parameters that choose messages, for a peek and a replay alike.
func (q *query) filter() broker.Filter {
	age := func(name string) time.Duration {
		ms, err := strconv.ParseInt(cmp.Or(q.text(name), "0"), 10, 64)
		if err != nil || ms < 0 || ms > topology.MaxMilliseconds {
			q.err = cmp.Or(q.err, badRequest("%s must be a whole number of milliseconds, up to ten years", name))
		}
		return time.Duration(ms) * time.Millisecond
	}
	f := broker.Filter{Body: []byte(q.text("body")), MinAge: age("min_age"), MaxAge: age("max_age"), Headers: map[string]*string{}}
	if _, given := q.values["key"]; given {
		f.Key = new(q.text("key"))
	}
	for _, condition := range q.values["header"] {
		name, value, valued := strings.Cut(condition, "=")
		if f.Headers[name] = nil; valued {
			f.Headers[name] = &value
		}
	}
	return f
}

type peekPage struct {
	Total    int             `json:"total"`
	Messages []peekedMessage `json:"messages"`
	Next     *int            `json:"next"`
}

func (find pileFinder) peek(r *request) error {
	q := r.query()
	from, limit := q.number("from", 0, math.MaxInt, 0), q.number("limit", 1, largestPeekLimit, defaultPeekLimit)
	filter, truncate := q.filter(), q.number("truncate", 0, largestTruncate, defaultTruncate)
	encoding := cmp.Or(q.text("encoding"), "auto")
	if encoding != "auto" && encoding != "base64" {
		return badRequest("encoding must be auto or base64")
	}
	pile, err := find.open(r, q.text("id"))
	if err = cmp.Or(q.err, err); err != nil {
		return err
	}

	if err := r.holdBulk(min(int64(limit)*int64(truncate+smallBody), peekPageBytes)); err != nil {
		return err
	}
	page, bytes := peekPage{Total: pile.Len(), Messages: []peekedMessage{}}, 0
	err = pile.Peek(r.Context(), from, filter, func(m broker.Peeked) bool {
		page.Messages = append(page.Messages, r.describePeeked(m, truncate, encoding == "base64"))
		bytes += len(m.Properties) + min(len(m.Body), truncate)
		more := len(page.Messages) < limit && bytes < peekPageBytes
		if !more && m.Position+1 < page.Total {
			page.Next = new(m.Position + 1)
		}
		return more
	})
	if err != nil {
		return err
	}
	return r.reply(page)
}

// download sends one whole body, as a file whatever its content type: a browser
// must never run what a publisher wrote.
func (find pileFinder) download(r *request) error {
	pile, err := find.open(r, r.param("id"))
	if err != nil {
		return err
	}
	if err := r.holdBulk(r.server.MaxMessageSize); err != nil {
		return err
	}
	finish := func() error { return nil }
	err = pile.Peek(r.Context(), 0, broker.Filter{}, func(m broker.Peeked) bool {
		r.w.Header().Set("Content-Disposition", `attachment; filename="message-`+m.ID().String()+`"`)
		r.w.Header().Set("Content-Length", strconv.Itoa(len(m.Body)))
		finish = r.send(r.begin(http.StatusOK, "application/octet-stream"), m.Body)
		return false
	})
	if err == nil && !r.answered {
		return notFound("no message '%s': it has left since it was listed", r.param("id"))
	}
	return cmp.Or(err, finish())
}
