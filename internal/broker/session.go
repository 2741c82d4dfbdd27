package broker

import (
	"crypto/subtle"
	"strings"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const guest = "guest"

// Authenticate checks a login. Its error is for the log, not for the client.
func (b *Broker) Authenticate(user, password string, loopback bool) error {
	if user != guest || subtle.ConstantTimeCompare([]byte(password), []byte(guest)) != 1 {
		return wire.Errorf(wire.AccessRefused, "wrong user name or password")
	}
	if !loopback {
		return wire.Errorf(wire.AccessRefused, "user '%s' can only connect from this machine", user)
	}
	return nil
}

// Session is one user's stay in one vhost. Its operations return the position
// that must be durable before the client hears of their success, or 0, and
// their errors are *wire.Error.
type Session struct {
	broker *Broker
	vhost  *topology.VHost
	user   string
	owner  topology.Owner
}

// Connect begins a session for a user who has been authenticated.
func (b *Broker) Connect(user, vhost string) (*Session, error) {
	v := b.topology.VHost(vhost)
	if v == nil {
		return nil, wire.Errorf(wire.NotAllowed, "vhost %s not found", vhost)
	}
	return &Session{broker: b, vhost: v, user: user}, nil
}

// Close deletes the session's exclusive queues.
func (s *Session) Close(w *queue.Work) { s.broker.topology.Disown(w, &s.owner) }

// RabbitMQ drops line breaks from the names of queues and exchanges.
var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

func cleanName(name string) string { return lineBreaks.Replace(name) }

func checkName(kind, name string) error {
	if !utf8.ValidString(name) {
		return wire.Errorf(wire.FrameError, "%s name %q is not UTF-8", kind, name)
	}
	return nil
}

// DeclareExchange creates an exchange or checks an existing one.
func (s *Session) DeclareExchange(spec topology.ExchangeSpec) (journal.Position, error) {
	spec.Name = cleanName(spec.Name)
	if err := checkName("exchange", spec.Name); err != nil {
		return 0, err
	}
	return s.broker.topology.DeclareExchange(s.vhost, spec)
}

// CheckExchange is a passive declare.
func (s *Session) CheckExchange(name string) error {
	if name = cleanName(name); name == "" {
		return topology.ErrDefaultExchange
	}
	if s.vhost.Exchange(name) == nil {
		return s.vhost.NotFound("exchange", name)
	}
	return nil
}

// DeleteExchange removes an exchange and its bindings.
func (s *Session) DeleteExchange(w *queue.Work, name string, ifUnused bool) (journal.Position, error) {
	return s.broker.topology.DeleteExchange(w, s.vhost, cleanName(name), ifUnused)
}

// Declared is the answer to a queue's declaration.
type Declared struct {
	Name             string
	Ready, Consumers int
	At               journal.Position
}

// DeclareQueue creates a queue or checks an existing one. A passive declare
// looks at the name alone.
func (s *Session) DeclareQueue(w *queue.Work, spec topology.QueueSpec, passive bool) (Declared, error) {
	spec.Name = cleanName(spec.Name)
	err := checkName("queue", spec.Name)
	if err != nil {
		return Declared{}, err
	}
	if spec.Name == ReplyQueue || s.broker.replyQueue(s.vhost, spec.Name) != nil {
		return Declared{Name: spec.Name, Consumers: 1}, nil
	}
	var q *topology.Queue
	var at journal.Position
	switch {
	case passive || strings.HasPrefix(spec.Name, replyPrefix):
		q, err = s.Queue(spec.Name)
	default:
		q, at, err = s.broker.topology.DeclareQueue(s.vhost, spec, &s.owner)
	}
	if err != nil {
		return Declared{}, err
	}
	stats := q.Touch(w)
	return Declared{q.Name, stats.Ready, stats.Consumers, at}, nil
}

// Queue returns a queue that the session may use.
func (s *Session) Queue(name string) (*topology.Queue, error) {
	name = cleanName(name)
	q := s.vhost.Queue(name)
	if q == nil {
		return nil, s.vhost.NotFound("queue", name)
	}
	return q, q.CheckOwner(&s.owner)
}

// PurgeQueue removes a queue's ready messages, and returns how many.
func (s *Session) PurgeQueue(w *queue.Work, name string) (int, journal.Position, error) {
	q, err := s.Queue(name)
	if err != nil {
		return 0, 0, err
	}
	n, at := q.Purge(w)
	return n, at, nil
}

// DeleteQueue removes a queue, and returns how many messages were ready. A
// missing queue is no error.
func (s *Session) DeleteQueue(w *queue.Work, name string, cond queue.Condition) (int, journal.Position, error) {
	q, err := s.Queue(name)
	if q == nil {
		return 0, s.broker.topology.Settled(), nil
	}
	if err != nil {
		return 0, 0, err
	}
	return s.broker.topology.DeleteQueue(w, q, cond)
}

func cleanBinding(spec topology.BindingSpec) topology.BindingSpec {
	spec.Source, spec.Destination = cleanName(spec.Source), cleanName(spec.Destination)
	return spec
}

// Bind adds a binding.
func (s *Session) Bind(spec topology.BindingSpec) (journal.Position, error) {
	return s.broker.topology.Bind(s.vhost, cleanBinding(spec), &s.owner)
}

// Unbind removes a binding.
func (s *Session) Unbind(w *queue.Work, spec topology.BindingSpec) (journal.Position, error) {
	return s.broker.topology.Unbind(w, s.vhost, cleanBinding(spec), &s.owner)
}
