package broker

import (
	"bytes"
	"slices"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// DeadLetter moves on the messages that have left q by any way but delivery. The
// batch also removes them from q, so each is in exactly one place after a crash.
//
// Expiry, delay and retry are this one mechanism: a delayed message and one that
// awaits a retry both sit in an annex with a TTL, and come here when it has passed.
func (h hooks) DeadLetter(w *queue.Work, q *queue.Queue, letters []queue.Letter, batch *queue.Batch) {
	p := h.publisher()
	defer p.Release()
	from := q.Owner().(*topology.Queue)
	u := undertaker{courier: &p.courier, batch: batch, now: h.Now()}
	switch a := from.Annex; a.Role {
	case topology.Lost:
		h.noteDropped(from, len(letters), "they have been in it for lost-max-age")
	case topology.Delaying:
		if x := from.VHost.Exchange(a.Source); x != nil {
			for i := range letters {
				u.release(x, &letters[i])
			}
		}
	case topology.Retrying:
		if u.serve(from.VHost.Queue(a.Source)) {
			for i := range letters {
				u.bringBack(&letters[i])
			}
		}
	default:
		u.serve(from)
		for i := range letters {
			if l := &letters[i]; l.Reason == queue.Retry {
				u.postpone(l)
			} else {
				u.bury(l)
			}
		}
	}
	if u.router.failure == nil {
		w.Commit(batch)
		u.reportShelved(w, batch)
	}
}

// undertaker decides where one queue's letters go.
type undertaker struct {
	*courier
	batch    *queue.Batch
	now      int64
	from     *topology.Queue
	settings *topology.Settings

	// The latest letter that was buried, and what it became. Letters die in runs
	// that differ only in their bodies.
	latest *queue.Letter
	dead   message.Message
	lost   Cause
}

func (u *undertaker) serve(q *topology.Queue) bool {
	if u.from = q; q != nil {
		u.settings = q.Settings()
	}
	return q != nil
}

// bury sends a letter to the dead-letter exchange, or failing that to the lost-and-found.
func (u *undertaker) bury(l *queue.Letter) {
	if !u.settings.DeadLetters && l.Reason != queue.DeliveryLimit {
		return
	}
	if last := u.latest; last == nil || last.Reason != l.Reason || !bytes.Equal(last.Address, l.Address) ||
		!bytes.Equal(last.Properties, l.Properties) || !bytes.Equal(last.Notes, l.Notes) {
		u.latest = l
		u.prepare(l)
		// If its deaths cannot be read back, nothing would stop it from going round for ever.
		if u.lost = u.routeDead(u.from.VHost, &u.dead, u.settings); u.lost == "" && len(deathsIn(u.router.headers)) == 0 {
			u.lost = DeadLetterCyclic
		}
	}
	u.dead.Body, u.dead.Owner = l.Body, l.Owner
	nacked := l.Reason == queue.Nacked // so its publisher still has it
	if u.lost == "" {
		u.place(u.batch, &u.dead, &placing{ttl: queue.Forever, answered: nacked, origin: origin{source: u.from.Name, cause: DeadLetterFull}})
	} else if !nacked {
		u.shelve(u.batch, u.from.VHost, origin{source: u.from.Name, cause: u.lost}, &u.dead, false)
	}
}

// prepare builds the dead letter, bar its body and the address that routeDead gives it.
func (u *undertaker) prepare(l *queue.Letter) {
	u.load(&l.Message)
	properties := l.Properties
	headers := u.recordDeath(l, u.from.Name, u.broker.Wall(u.now))
	if u.summary.Expiration != nil {
		properties = u.hold(properties.WithoutExpiration(u.scratch[0][:0]))
	}
	u.dead = message.Message{Address: l.Address, Priority: l.Priority, Persistent: l.Persistent}
	u.dead.Properties = u.hold(properties.WithHeaders(u.scratch[0][:0], headers))

	notes := wire.Table(u.scratch[0][:0]).AppendString(message.NoteDiedIn, u.from.Name)
	for _, name := range []string{message.NoteBCC, message.NoteRekeyed} {
		if f, ok := l.Notes.Get(name); ok {
			notes = notes.Append(name, f)
		}
	}
	rejections := l.Rejections()
	if l.Reason == queue.Rejected && u.settings.Quorum {
		rejections++
	}
	if rejections > 0 {
		notes = notes.AppendInt64(message.NoteRejections, rejections)
	}
	if len(l.Notes) > 0 {
		// Replay restores these, with a fresh count.
		u.scratch[1] = without(u.scratch[1][:0], l.Notes, message.NoteBefore, message.NoteRejections)
		notes = notes.AppendTable(message.NoteBefore, u.scratch[1])
	}
	u.dead.Notes = u.hold(notes)
}

// routeDead addresses a dead letter as the settings say and routes it. It
// returns why it goes nowhere, if so.
func (c *courier) routeDead(v *topology.VHost, m *message.Message, s *topology.Settings) Cause {
	if !s.DeadLetters {
		return DeliveryLimit
	}
	key := string(m.Address.Key())
	if s.Rekeys {
		key = s.DeadLetterKey
		m.Notes = c.hold(without(c.scratch[0][:0], m.Notes, message.NoteBCC, message.NoteRekeyed).AppendBool(message.NoteRekeyed, true))
	}
	m.Address = c.hold(wire.AppendAddress(c.scratch[0][:0], s.DeadLetterExchange, key))
	x := v.Exchange(s.DeadLetterExchange)
	if x == nil {
		return DeadLetterMissing
	}
	r := &c.router
	c.load(m)
	c.loadBCC(m)
	if r.route(c.broker, x); len(r.destinations) == 0 {
		return DeadLetterUnbound
	}
	deaths := deathsIn(r.headers)
	r.destinations = slices.DeleteFunc(r.destinations, func(d destination) bool { return d.delay == 0 && cycles(deaths, d.queue.Name) })
	if len(r.destinations) == 0 {
		return DeadLetterCyclic
	}
	return ""
}
