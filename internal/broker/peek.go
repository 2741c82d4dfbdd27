package broker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Pile is messages that a session may read, and so peek at, replay or purge. It
// is a queue, an annex, or some shelves of the lost-and-found.
type Pile struct {
	session *Session
	queues  []*topology.Queue
	unacked bool
	only    *MessageID
}

// MessageID names a message for as long as it stays where it is.
type MessageID struct {
	queue queue.ID
	ref   queue.Ref
	time  int64 // a queue that a restart finds empty uses its refs again
}

const messageIDFormat = "%x-%x-%x"

func (id MessageID) String() string {
	return fmt.Sprintf(messageIDFormat, uint64(id.queue), uint64(id.ref), id.time)
}

// Only returns the one message of the pile that has the id, or nothing if none has.
func (p Pile) Only(text string) (Pile, error) {
	var id MessageID
	if _, err := fmt.Sscanf(text, messageIDFormat, &id.queue, &id.ref, &id.time); err != nil || id.String() != text {
		return Pile{}, wire.Errorf(wire.PreconditionFailed, "'%.80s' is not an id that peek has given", text)
	}
	p.only = &id
	p.queues = slices.DeleteFunc(slices.Clone(p.queues), func(q *topology.Queue) bool { return q.ID() != id.queue })
	return p, nil
}

// Unacked returns the pile's unacked messages in place of its ready ones, to peek at.
func (p Pile) Unacked() Pile {
	p.unacked = true
	return p
}

// scan begins a scan of one of the pile's queues.
func (p Pile) scan(q *topology.Queue, skip int) *queue.Scan {
	o := queue.ScanOptions{Skip: skip, Unacked: p.unacked}
	if p.only != nil {
		o.Only = &p.only.ref
	}
	return q.Scan(o)
}

// sieve returns the filter as a function for one goroutine, for what scan finds.
func (p Pile) sieve(f Filter, now int64) func(*message.Message) bool {
	passes := f.compile(now)
	if p.only == nil {
		return passes
	}
	return func(m *message.Message) bool { return m.Time == p.only.time && passes(m) }
}

// QueuePile returns the messages of a queue: those in it, or if waiting is set
// those that wait for a retry.
func (s *Session) QueuePile(name string, waiting bool) (Pile, error) {
	if err := s.Permit(topology.Read, "queue", name); err != nil {
		return Pile{}, err
	}
	q := s.vhost.Queue(name)
	if q == nil {
		return Pile{}, s.vhost.NotFound("queue", name)
	}
	if waiting {
		return s.pileOf(s.vhost.Annex(q.Retries())), nil
	}
	return s.pileOf(q), nil
}

// DelayedPile returns the messages that a delayed exchange is holding.
func (s *Session) DelayedPile(name string) (Pile, error) {
	if err := s.Permit(topology.Read, "exchange", name); err != nil {
		return Pile{}, err
	}
	switch x := s.vhost.Exchange(name); {
	case x == nil:
		return Pile{}, s.vhost.NotFound("exchange", name)
	case x.Type != topology.Delayed:
		return Pile{}, wire.Errorf(wire.PreconditionFailed, "%s holds no messages: its type is not %s", x, topology.Delayed)
	default:
		return s.pileOf(s.vhost.Annex(x.Delays())), nil
	}
}

func (s *Session) pileOf(q *topology.Queue) Pile {
	if q == nil {
		return Pile{session: s}
	}
	return Pile{session: s, queues: []*topology.Queue{q}}
}

// Lost returns the shelves of the lost-and-found whose source the user may read.
func (s *Session) Lost() (shelves []Shelf) {
	for _, shelf := range Shelves(s.vhost) {
		if s.grant().Allows(topology.Read, shelf.Annex.Source) {
			shelves = append(shelves, shelf)
		}
	}
	return shelves
}

// LostPile returns the messages of the chosen ones among Lost, oldest shelf first.
func (s *Session) LostPile(chosen func(topology.Annex) bool) Pile {
	p := Pile{session: s}
	for _, shelf := range s.Lost() {
		if chosen(shelf.Annex) {
			p.queues = append(p.queues, shelf.Queue)
		}
	}
	slices.SortFunc(p.queues, func(x, y *topology.Queue) int { return cmp.Compare(x.ID(), y.ID()) })
	return p
}

// Len is how many messages are in the pile.
func (p Pile) Len() (n int) {
	if p.only != nil {
		return len(p.queues)
	}
	for _, q := range p.queues {
		if stats := q.Stats(); p.unacked {
			n += stats.Unacked
		} else {
			n += stats.Ready
		}
	}
	return n
}

// Purge removes the ready messages of a whole pile, and returns how many.
func (p Pile) Purge(w *queue.Work) (n int, at journal.Position, err error) {
	for _, q := range p.queues {
		purged, end, err := q.Purge(w)
		if err != nil {
			return n, at, q.Refusal(err)
		}
		n, at = n+purged, max(at, end)
	}
	return n, at, nil
}

// Filter chooses messages. The zero value chooses all.
type Filter struct {
	// Key is a routing key, in which * and # are wildcards as in a topic binding.
	// A dead letter matches by the key that it died with, too.
	Key *string
	// Headers must all be present, with these values as text, or with any if it is nil.
	Headers map[string]*string
	// Body must occur in the body.
	Body []byte
	// MinAge and MaxAge bound the time since the message entered the pile, if not 0.
	MinAge, MaxAge time.Duration
}

// compile returns the filter as a function, for one goroutine.
func (f *Filter) compile(now int64) func(*message.Message) bool {
	keys, _ := route.New[bool](route.Topic)
	if f.Key != nil {
		keys.Bind(*f.Key, nil, true)
	}
	found := make([]bool, 0, 1)
	keyMatches := func(m *message.Message) bool {
		if f.Key == nil || len(keys.Match(m.Address.Key(), nil, found)) > 0 {
			return true
		}
		in, died := m.Notes.Get(message.NoteDiedIn)
		_, key, known := addressBefore(m.Properties.Headers(), string(in.Data))
		return died && known && len(keys.Match(key, nil, found)) > 0
	}
	return func(m *message.Message) bool {
		if age := time.Duration(now - m.Time); f.MinAge != 0 && age < f.MinAge || f.MaxAge != 0 && age > f.MaxAge || !keyMatches(m) {
			return false
		}
		for name, want := range f.Headers {
			if got, ok := m.Properties.Headers().Get(name); !ok || want != nil && got.String() != *want {
				return false
			}
		}
		return bytes.Contains(m.Body, f.Body)
	}
}

// Peeked is a message in a pile. Of its notes, only what the methods give may be
// shown: the rest has its BCC keys.
type Peeked struct {
	*queue.Sighting
	// In is the queue, annex or shelf that it is in.
	In *topology.Queue
}

// ID names the message, for Pile.Only.
func (p Peeked) ID() MessageID { return MessageID{p.In.ID(), p.Ref, p.Time} }

// Deaths returns the entries of x-death, if it is the broker that wrote them.
func (p Peeked) Deaths() wire.Array {
	if !vouched(p.Notes) {
		return nil
	}
	return deathsIn(p.Properties.Headers())
}

// DiedIn returns the queue that dead-lettered the message, if one did.
func (p Peeked) DiedIn() (string, bool) { return note(&p.Message, message.NoteDiedIn) }

// StrayOf returns the exchange that could not route the message, if one could not.
func (p Peeked) StrayOf() (string, bool) { return note(&p.Message, message.NoteStrayOf) }

// MeantFor returns the full queue that refused a lost message, if one did.
func (p Peeked) MeantFor() (string, bool) { return note(&p.Message, message.NoteMeantFor) }

func note(m *message.Message, name string) (string, bool) {
	f, ok := m.Notes.Get(name)
	return string(f.Data), ok
}

// Peek shows visit the messages that pass the filter, in the order of delivery,
// until it returns false. Each is valid during the call. Both skip and Position
// count all of the pile's messages, whatever the filter. Nothing is changed.
func (p Pile) Peek(ctx context.Context, skip int, f Filter, visit func(Peeked) bool) error {
	passes, more, before := p.sieve(f, p.session.broker.Now()), true, 0
	for _, q := range p.queues {
		scan := p.scan(q, skip-before)
		err := scan.Run(ctx, func(found []queue.Sighting) bool {
			for i := 0; more && i < len(found); i++ {
				if found[i].Position += before; passes(&found[i].Message) {
					more = visit(Peeked{&found[i], q})
				}
			}
			return more
		})
		if err != nil || !more {
			return err
		}
		before += scan.Covered()
	}
	return nil
}
