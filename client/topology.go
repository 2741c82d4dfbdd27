package client

import (
	"cmp"
	"fmt"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// largestArguments keeps a declaration within one frame of any usual size.
const largestArguments = 64 << 10

// A Declaration is an [Exchange], a [Queue], a [Binding] or a [Topology].
type Declaration interface {
	// entities appends what the declaration consists of.
	entities(to []entity) []entity
}

// Topology is any number of declarations, in any order.
type Topology []Declaration

// The standard types of [Exchange].
const (
	Direct  = "direct"
	Fanout  = "fanout"
	Topic   = "topic"
	Headers = "headers"
)

// Exchange declares an exchange, by default a durable and direct one.
type Exchange struct {
	Name string
	// Type is [Direct], [Fanout], [Topic], [Headers] or another that the broker has.
	Type string
	// Alternate names the exchange that takes what this one cannot route.
	Alternate string
	// Transient lets a restart of the broker drop the exchange.
	Transient bool
	// AutoDelete deletes the exchange when its last binding goes.
	AutoDelete bool
	// Internal closes the exchange to publishers; other exchanges can still route to it.
	Internal bool
	Args     Table
}

// Queue declares a queue, by default a durable one. Its methods add the usual
// companions and arguments, and can be chained.
type Queue struct {
	// Name is required: a name chosen by the broker would not outlast a reconnect.
	// For a queue of this process alone, see [PrivateQueue].
	Name string
	// Quorum makes it a replicated queue.
	Quorum bool
	// Transient lets a restart of the broker drop the queue and its messages.
	Transient bool
	// AutoDelete deletes the queue when its last consumer goes.
	AutoDelete bool
	// Exclusive keeps other clients out, and deletes the queue when this one disconnects.
	Exclusive bool
	// Args holds arguments such as x-max-length.
	Args Table

	deadLetters bool
	retries     []time.Duration
}

// Binding routes the messages of an exchange that match Key, or Args for a headers
// exchange, to either a queue or another exchange.
type Binding struct {
	Exchange   string
	Key        string
	Queue      string
	ToExchange string
	Args       Table
}

// entity is one thing that a broker holds.
type entity interface {
	id() entityID
	// normalise checks the entity, and returns it with all its arguments in a table of its own.
	normalise() (entity, error)
	declare(*amqp.Channel) error
	remove(*amqp.Channel) error
}

type entityID struct {
	kind entityKind
	name string
}

// entityKind is in the order in which entities must be declared.
type entityKind int

const (
	exchangeKind entityKind = iota
	queueKind
	bindingKind
)

func (id entityID) String() string {
	if id.kind == bindingKind {
		return "binding " + id.name
	}
	return fmt.Sprintf("%s %.255q", [...]string{"exchange", "queue"}[id.kind], id.name)
}

func compareEntities(a, b entity) int {
	x, y := a.id(), b.id()
	return cmp.Or(cmp.Compare(x.kind, y.kind), cmp.Compare(x.name, y.name))
}

func (t Topology) entities(to []entity) []entity {
	for _, d := range t {
		if d != nil {
			to = d.entities(to)
		}
	}
	return to
}

func (e Exchange) entities(to []entity) []entity { return append(to, e) }
func (e Exchange) id() entityID                  { return entityID{exchangeKind, e.Name} }

func (e Exchange) normalise() (_ entity, err error) {
	e.Type = cmp.Or(e.Type, Direct)
	if e.Alternate != "" {
		e.Args = with(e.Args, "alternate-exchange", e.Alternate)
	}
	e.Args, err = ownArguments(e.id().String(), e.Args)
	return e, cmp.Or(checkName("exchange name", e.Name), checkName("exchange type", e.Type), err)
}

func (e Exchange) declare(ch *amqp.Channel) error {
	return ch.ExchangeDeclare(e.Name, e.Type, !e.Transient, e.AutoDelete, e.Internal, false, e.Args)
}

func (e Exchange) remove(ch *amqp.Channel) error { return ch.ExchangeDelete(e.Name, false, false) }

func (q Queue) id() entityID { return entityID{queueKind, q.Name} }

func (q Queue) normalise() (_ entity, err error) {
	for _, delay := range q.retries {
		if delay <= 0 {
			return nil, invalid("%v: a retry's delay is %v, and must be above zero", q.id(), delay)
		}
	}
	if q.deadLetters {
		if _, set := q.Args[deadLetterExchange]; set {
			return nil, invalid("%v: it has both a dead-letter queue and %s", q.id(), deadLetterExchange)
		}
		q = q.deadLettersTo(q.DeadLetterQueue())
	}
	if q.Quorum {
		q.Args = with(q.Args, "x-queue-type", "quorum")
	}
	q.Args, err = ownArguments(q.id().String(), q.Args)
	return q, cmp.Or(checkName("queue name", q.Name), err)
}

func (q Queue) declare(ch *amqp.Channel) error {
	_, err := ch.QueueDeclare(q.Name, !q.Transient, q.AutoDelete, q.Exclusive, false, q.Args)
	return err
}

func (q Queue) remove(ch *amqp.Channel) error {
	_, err := ch.QueueDelete(q.Name, false, false, false)
	return err
}

func (b Binding) entities(to []entity) []entity { return append(to, b) }

func (b Binding) id() entityID {
	name := fmt.Sprintf("from %q to %v with key %q", b.Exchange, b.destination(), b.Key)
	if len(b.Args) > 0 {
		name += fmt.Sprintf(" and %#v", b.Args)
	}
	return entityID{bindingKind, name}
}

func (b Binding) source() entityID { return entityID{exchangeKind, b.Exchange} }

func (b Binding) destination() entityID {
	if b.ToExchange != "" {
		return entityID{exchangeKind, b.ToExchange}
	}
	return entityID{queueKind, b.Queue}
}

func (b Binding) normalise() (_ entity, err error) {
	switch {
	case (b.Queue == "") == (b.ToExchange == ""):
		return nil, invalid("binding from %.255q: it needs either Queue or ToExchange", b.Exchange)
	case len(b.Key) > longestShortString:
		return nil, invalid("binding from %.255q: Key has %d bytes, and AMQP allows %d", b.Exchange, len(b.Key), longestShortString)
	}
	b.Args, err = ownArguments("binding", b.Args)
	return b, cmp.Or(checkName("binding's exchange", b.Exchange), checkName("binding's destination", b.destination().name), err)
}

func (b Binding) declare(ch *amqp.Channel) error {
	if b.ToExchange != "" {
		return ch.ExchangeBind(b.ToExchange, b.Key, b.Exchange, false, b.Args)
	}
	return ch.QueueBind(b.Queue, b.Key, b.Exchange, false, b.Args)
}

func (b Binding) remove(ch *amqp.Channel) error {
	if b.ToExchange != "" {
		return ch.ExchangeUnbind(b.ToExchange, b.Key, b.Exchange, false, b.Args)
	}
	return ch.QueueUnbind(b.Queue, b.Key, b.Exchange, b.Args)
}

func checkName(what, name string) error {
	switch {
	case name == "":
		return invalid("%s: it is empty", what)
	case len(name) > longestShortString:
		return invalid("%s %.20q...: it has %d bytes, and AMQP allows %d", what, name, len(name), longestShortString)
	case !utf8.ValidString(name):
		return invalid("%s %q: it is not UTF-8", what, name)
	}
	return nil
}

// ownArguments checks the arguments of something, and copies them.
func ownArguments(of string, args Table) (Table, error) {
	size, err := fieldSize(args, 0)
	switch {
	case err != nil:
		return nil, invalid("%s: argument %v", of, err)
	case size > largestArguments:
		return nil, invalid("%s: its arguments take %d bytes, and the limit is %d", of, size, largestArguments)
	}
	return cloneTable(args), nil
}
