package broker

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// aim works out where a replayed message goes. It leaves that in the router, and
// makes m what it is to be when it gets there. An error is the Obstacle that keeps it.
func (r *replay) aim(m *message.Message) (placing, error) {
	c := &r.publisher.courier
	lost := r.source.Annex.Role == topology.Lost
	cause := Cause(r.source.Annex.Cause)
	meantFor, refused := note(m, message.NoteMeantFor)
	if refused {
		m.Notes = c.hold(without(c.scratch[0][:0], m.Notes, message.NoteMeantFor))
	}
	if m.Rejections() > 0 { // wherever it goes, its delivery count starts afresh
		m.Notes = c.hold(without(c.scratch[0][:0], m.Notes, message.NoteRejections))
	}
	diedIn, died := note(m, message.NoteDiedIn)
	strayOf, strayed := note(m, message.NoteStrayOf)
	// A message that has been caught once is not to be caught again, unless that
	// is what failed.
	c.router.noAlternates = !lost && r.ToExchange == nil

	switch {
	case r.ToQueue != nil:
		return r.aimAtQueue(m, *r.ToQueue)
	case r.ToExchange != nil:
		return r.aimAtExchange(m)
	case refused && cause != AlternateFull:
		// Its other queues have had their copies.
		return r.aimAt(m, meantFor)
	case cause == DelayedUnroutable:
		return r.routeAgain(m, r.source.Annex.Source)
	case lost && !r.source.Annex.OfExchange && cause != DeliveryLimit:
		return r.deadLetterAgain(m, diedIn)
	case strayed:
		m.Notes = c.hold(without(c.scratch[0][:0], m.Notes, message.NoteStrayOf))
		how, err := r.routeAgain(m, strayOf)
		if err == nil && refused {
			err = r.keepRoutes(strayOf, m, func(d destination) bool { return d.strayOf == nil || d.queue.Name == meantFor })
		}
		return how, err
	case died:
		r.revive(m, diedIn)
		return r.aimAtQueue(m, diedIn)
	}
	return placing{}, Obstacle{Kind: NoOrigin}
}

// revive gives a dead letter back the address and the notes that it died with.
// Its death headers stay, as its history.
func (r *replay) revive(m *message.Message, diedIn string) {
	c := &r.publisher.courier
	if exchange, key, ok := addressBefore(m.Properties.Headers(), diedIn); ok {
		m.Address = c.hold(wire.AppendAddress(c.scratch[0][:0], string(exchange), string(key)))
	}
	f, _ := m.Notes.Get(message.NoteBefore)
	before, _ := f.Table()
	m.Notes = c.hold(without(c.scratch[0][:0], before, message.NoteReplayed).AppendBool(message.NoteReplayed, true))
}

func (r *replay) aimAtQueue(m *message.Message, name string) (placing, error) {
	if !r.session.grant().Allows(topology.Write, name) {
		return placing{}, Obstacle{Kind: QueueRefused, Name: name}
	}
	return r.aimAt(m, name)
}

func (r *replay) aimAt(m *message.Message, name string) (placing, error) {
	q := r.session.vhost.Queue(name)
	if q == nil {
		return placing{}, Obstacle{Kind: QueueMissing, Name: name}
	}
	c := &r.publisher.courier
	c.load(m)
	c.router.destinations = append(c.router.destinations[:0], destination{queue: q})
	return c.afresh(m), nil
}

// aimAtExchange publishes a message anew: with the key that it first had, unless
// it is given another.
func (r *replay) aimAtExchange(m *message.Message) (placing, error) {
	c := &r.publisher.courier
	if diedIn, died := note(m, message.NoteDiedIn); died {
		r.revive(m, diedIn)
	}
	key, notes := string(m.Address.Key()), without(c.scratch[0][:0], m.Notes, message.NoteStrayOf)
	if r.ToKey != nil {
		key = *r.ToKey
		notes = without(c.scratch[0][:0], m.Notes, message.NoteStrayOf, message.NoteBCC, message.NoteRekeyed).AppendBool(message.NoteRekeyed, true)
	}
	m.Notes = c.hold(notes)
	m.Address = c.hold(wire.AppendAddress(c.scratch[0][:0], *r.ToExchange, key))
	return r.routeAgain(m, *r.ToExchange)
}

// routeAgain routes a message from the named exchange, as the user could publish it.
func (r *replay) routeAgain(m *message.Message, exchange string) (placing, error) {
	s, c := r.session, &r.publisher.courier
	if !s.grant().Allows(topology.Write, exchange) {
		return placing{}, Obstacle{Kind: ExchangeRefused, Name: exchange}
	}
	x := s.vhost.Exchange(exchange)
	if x == nil {
		return placing{}, Obstacle{Kind: ExchangeMissing, Name: exchange}
	}
	how := c.reroute(x, m)
	if pattern := s.grant().KeyPattern(topology.Write, x); pattern != nil {
		for _, key := range c.router.keys {
			if !pattern.Matches(string(key)) {
				// It does not say which: that may be a BCC key.
				return how, Obstacle{Kind: KeyRefused, Name: exchange}
			}
		}
	}
	return how, r.keepRoutes(exchange, m, func(destination) bool { return true })
}

// keepRoutes drops the destinations that are not wanted, and fails if that leaves none.
func (r *replay) keepRoutes(exchange string, m *message.Message, wanted func(destination) bool) error {
	router := &r.publisher.router
	router.destinations = slices.DeleteFunc(router.destinations, func(d destination) bool { return !wanted(d) })
	if len(router.destinations) > 0 {
		return nil
	}
	return Obstacle{Kind: NoRoute, Name: exchange, Key: string(m.Address.Key())}
}

// deadLetterAgain tries a dead-letter route once more: the one that its queue has
// now, or if that has none, the one that it had.
func (r *replay) deadLetterAgain(m *message.Message, diedIn string) (placing, error) {
	c, v := &r.publisher.courier, r.session.vhost
	settings := new(topology.Settings)
	settings.DeadLetters, settings.DeadLetterExchange = true, string(m.Address.Exchange())
	if q := v.Queue(diedIn); q != nil && q.Settings().DeadLetters {
		settings = q.Settings()
	}
	if cause := c.routeDead(v, m, settings); cause != "" {
		return placing{}, Obstacle{Kind: ObstacleKind(cause), Name: diedIn}
	}
	return c.afresh(m), nil
}
