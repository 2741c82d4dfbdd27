package api

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// What only one node of a cluster knows, such as its connections, is gathered by
// having the other nodes serve the same request for the same caller. Each decides
// anew what the caller may see, and answers for itself alone. Nodes trust one
// another to say who the caller is.

// question is what one node asks of the others.
type question struct {
	User, Method, URI, Reason string
	// Exchanges, if set, asks for the counts of exchanges instead.
	Exchanges *exchangeScope
}

// reply is a node's answer to a question.
type reply struct {
	Node   string
	Status int
	Body   []byte
}

// Header implements http.ResponseWriter. Only a body's type would go there, and that is known.
func (*reply) Header() http.Header { return http.Header{} }

// WriteHeader implements http.ResponseWriter.
func (a *reply) WriteHeader(status int) { a.Status = status }

// Write implements http.ResponseWriter.
func (a *reply) Write(p []byte) (int, error) {
	a.Body = append(a.Body, p...)
	return len(p), nil
}

// answer is this node's part in another's survey.
func (s *server) answer(packed []byte) (answer []byte) {
	q, ok := unpackQuestion(packed)
	if !ok {
		return nil
	}
	if q.Exchanges != nil {
		return (&reply{Status: http.StatusOK, Body: packCounts(s.ownExchangeCounts(*q.Exchanges))}).pack()
	}
	in, err := http.NewRequestWithContext(context.Background(), q.Method, q.URI, http.NoBody)
	user := s.Broker.Topology().User(q.User)
	if err != nil || user == nil {
		return nil
	}
	// As under net/http, a request that fails does not take the node with it.
	defer func() {
		if cause := recover(); cause != nil {
			s.Logger.Error("a request from another node failed", "path", in.URL.Path, "cause", cause)
		}
	}()
	in.Header.Set("X-Reason", q.Reason)
	out := new(reply)
	r := &request{Request: in, server: s, broker: s.Broker, user: user, relayed: true, w: out, path: splitPath(in.URL)}
	r.finish(r.serve(s.router.find(r.path)))
	return out.pack()
}

// leadsSurvey reports that the answer must cover other nodes too.
func (r *request) leadsSurvey() bool { return r.broker.Cluster() != nil && !r.relayed }

// survey returns the other nodes' replies, by node. One that is down, or takes
// over a second, gives none. It also brings the counts of queues up to date.
func (r *request) survey(q question) (replies []reply) {
	if !r.leadsSurvey() {
		return nil
	}
	answers := r.broker.Cluster().Survey(q.pack())
	for _, node := range slices.Sorted(maps.Keys(answers)) {
		if a, ok := unpackReply(node, answers[node]); ok {
			replies = append(replies, a)
		}
	}
	return replies
}

// relay has the other nodes serve the request, but for those of its parameters.
func (r *request) relay(without ...string) []reply {
	if !r.leadsSurvey() {
		return nil
	}
	values := r.URL.Query()
	for _, name := range without {
		values.Del(name)
	}
	uri := PathOf(r.path...) + "?" + values.Encode()
	return r.survey(question{User: r.user.Name, Method: r.Method, URI: uri, Reason: r.Header.Get("X-Reason")})
}

// gather returns what the other nodes answer with, whole: it is for this one to
// filter, sort and cut.
func gather[T any](r *request) (all []T) {
	for _, a := range r.relay("page", "page_size", "name", "use_regex", "sort", "sort_reverse", "columns") {
		var each T
		if a.Status == http.StatusOK && decodeExactly(a.Body, &each) == nil {
			all = append(all, each)
		}
	}
	return all
}

// decodeExactly keeps numbers as they are written, which a float64 may not.
func decodeExactly(text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return d.Decode(into)
}

// elsewhere deals with an error of looking up a thing on this node. If that is its
// absence and another node has it, the answer is that node's.
func (r *request) elsewhere(err error) error {
	if failureOf(err).status != http.StatusNotFound {
		return err
	}
	replies := r.relay()
	for _, a := range replies {
		if a.Status != http.StatusNotFound {
			_, _ = r.begin(a.Status, "application/json").Write(a.Body) // the client has gone
			return nil
		}
	}
	if silence := r.checkAllReplied(replies); silence != nil {
		return silence
	}
	return err
}

// checkAllReplied fails if a node that is up has not.
func (r *request) checkAllReplied(replies []reply) error {
	if !r.leadsSurvey() {
		return nil
	}
	for _, n := range r.server.clusterStatus().Nodes {
		if n.Up && n.Name != r.server.Node && !slices.ContainsFunc(replies, func(a reply) bool { return a.Node == n.Name }) {
			return unavailable("node '%s' has not answered in time", n.Name)
		}
	}
	return nil
}

// entry is an object that another node has made, or else the index of an item of
// this node's, which becomes an object only if it is shown.
type entry struct {
	name string
	made object
	own  int
}

// answerForAll is answer for things of which each node has its own. The field is
// the one that l.name gives.
func (l listing[T]) answerForAll(r *request, field string) error {
	theirs := slices.Concat(gather[[]object](r)...)
	if len(theirs) == 0 {
		return l.answer(r)
	}
	all := make([]entry, 0, len(l.items)+len(theirs))
	for i := range l.items {
		all = append(all, entry{name: l.name(i), own: i})
	}
	for _, o := range theirs {
		name, _ := o[field].(string)
		all = append(all, entry{name: name, made: o})
	}
	slices.SortStableFunc(all, func(x, y entry) int { return strings.Compare(x.name, y.name) })
	return listing[entry]{items: all, name: func(i int) string { return all[i].name }, show: func(v *view, e entry) object {
		if e.made != nil {
			return e.made
		}
		return l.show(v, l.items[e.own])
	}}.answer(r)
}
