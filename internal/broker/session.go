package broker

import (
	"cmp"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Session is one user's stay in one vhost, and where their permissions are
// enforced, whatever the protocol. Its operations return the position that must be
// durable before the client hears of their success, or 0, and their errors are
// *wire.Error.
type Session struct {
	broker *Broker
	vhost  *topology.VHost
	user   string
	// Only a connection has these.
	client Client
	owner  *topology.Owner
	// uncommitted is the memory of its open transactions, which one goroutine runs.
	uncommitted int64
}

// User returns the name of the session's user.
func (s *Session) User() string { return s.user }

// VHost returns the session's vhost.
func (s *Session) VHost() *topology.VHost { return s.vhost }

// Client returns the session's connection, or nil for a visit.
func (s *Session) Client() Client { return s.client }

// RabbitMQ drops line breaks from the names in a declare, bind, unbind or delete.
var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

func cleanName(name string) string { return lineBreaks.Replace(name) }

// permitForwarding checks the right to have messages sent on from a queue or an
// exchange to the named exchange, if one is named.
func (s *Session) permitForwarding(kind, from string, named func() (string, bool)) error {
	to, ok := named()
	if !ok {
		return nil
	}
	return cmp.Or(s.Permit(topology.Read, kind, from), s.Permit(topology.Write, "exchange", to))
}

// DeclareExchange creates an exchange or checks an existing one.
func (s *Session) DeclareExchange(spec topology.ExchangeSpec) (journal.Position, error) {
	if spec.Name = cleanName(spec.Name); spec.Name != "" { // which is refused to everyone
		if err := cmp.Or(s.Permit(topology.Configure, "exchange", spec.Name), s.permitForwarding("exchange", spec.Name, spec.AlternateArgument)); err != nil {
			return 0, err
		}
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
	name = cleanName(name)
	if err := s.Permit(topology.Configure, "exchange", name); err != nil {
		return 0, err
	}
	return s.broker.topology.DeleteExchange(w, s.vhost, name, ifUnused)
}

// Declared is the answer to a queue's declaration.
type Declared struct {
	Name             string
	Ready, Consumers int
	At               journal.Position
}

// DeclareQueue creates a queue or checks an existing one. A passive declare
// looks at the name alone, and an active one without a name gets one.
func (s *Session) DeclareQueue(w *queue.Work, spec topology.QueueSpec, passive bool) (Declared, error) {
	spec.Name = cleanName(spec.Name)
	if spec.Name == ReplyQueue || s.listening(w, spec.Name) {
		return Declared{Name: spec.Name, Consumers: 1}, nil
	}
	var q *topology.Queue
	var at journal.Position
	var err error
	if passive || strings.HasPrefix(spec.Name, replyPrefix) {
		q, err = s.findQueue(spec.Name)
	} else {
		q, at, err = s.createQueue(spec)
	}
	if err != nil {
		return Declared{}, err
	}
	s.broker.declared.Add(1)
	stats, err := q.Touch(w)
	return Declared{q.Name, stats.Ready, stats.Consumers, at}, q.Refusal(err)
}

// listening reports whether a name is the address of a requester that is still there.
func (s *Session) listening(w *queue.Work, name string) bool {
	q := s.broker.replyQueue(s.vhost, name)
	if q == nil {
		return false
	}
	_, err := q.Touch(w)
	return err == nil
}

func (s *Session) createQueue(spec topology.QueueSpec) (*topology.Queue, journal.Position, error) {
	if spec.Name == "" {
		spec.GenerateName()
	}
	if spec.Exclusive && s.owner == nil {
		return nil, 0, wire.Errorf(wire.PreconditionFailed, "only a connection can declare an exclusive queue")
	}
	if err := cmp.Or(s.Permit(topology.Configure, "queue", spec.Name), s.permitForwarding("queue", spec.Name, spec.DeadLetterArgument)); err != nil {
		return nil, 0, err
	}
	return s.broker.topology.DeclareQueue(s.vhost, spec, s.owner)
}

// Queue returns a queue that the session may use, and has that right to.
func (s *Session) Queue(r topology.Right, name string) (*topology.Queue, error) {
	if err := s.Permit(r, "queue", name); err != nil {
		return nil, err
	}
	return s.findQueue(name)
}

func (s *Session) findQueue(name string) (*topology.Queue, error) {
	q := s.vhost.Queue(name)
	if q == nil {
		return nil, s.vhost.NotFound("queue", name)
	}
	return q, q.CheckOwner(s.owner)
}

// PurgeQueue removes a queue's ready messages and those that wait for a retry,
// and returns how many.
func (s *Session) PurgeQueue(w *queue.Work, name string) (int, journal.Position, error) {
	q, err := s.Queue(topology.Read, name)
	if err != nil {
		return 0, 0, err
	}
	pile := s.pileOf(s.vhost.Annex(q.Retries()))
	pile.queues = append(pile.queues, q)
	return pile.Purge(w)
}

// DeleteQueue removes a queue, and returns how many messages were ready. A
// missing queue is no error.
func (s *Session) DeleteQueue(w *queue.Work, name string, cond queue.Condition) (int, journal.Position, error) {
	name = cleanName(name)
	if err := s.Permit(topology.Configure, "queue", name); err != nil {
		return 0, 0, err
	}
	q, err := s.findQueue(name)
	if q == nil {
		return 0, s.broker.topology.Settled(), nil
	}
	if err != nil {
		return 0, 0, err
	}
	return s.broker.topology.DeleteQueue(w, q, cond)
}

func (s *Session) permitBinding(spec *topology.BindingSpec) error {
	spec.Source, spec.Destination = cleanName(spec.Source), cleanName(spec.Destination)
	kind := "queue"
	if spec.ToExchange {
		kind = "exchange"
	}
	err := cmp.Or(s.Permit(topology.Write, kind, spec.Destination), s.Permit(topology.Read, "exchange", spec.Source))
	if x := s.vhost.Exchange(spec.Source); err == nil && x != nil {
		err = s.permitKey(topology.Read, s.grant().KeyPattern(topology.Read, x), x, []byte(spec.Key))
	}
	return err
}

// Bind adds a binding.
func (s *Session) Bind(spec topology.BindingSpec) (journal.Position, error) {
	if err := s.permitBinding(&spec); err != nil {
		return 0, err
	}
	return s.broker.topology.Bind(s.vhost, spec, s.owner)
}

// Unbind removes a binding.
func (s *Session) Unbind(w *queue.Work, spec topology.BindingSpec) (journal.Position, error) {
	if err := s.permitBinding(&spec); err != nil {
		return 0, err
	}
	return s.broker.topology.Unbind(w, s.vhost, spec, s.owner)
}
