package broker

import (
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// release routes a delayed message that has come due.
func (u *undertaker) release(x *topology.Exchange, l *queue.Letter) {
	// As RabbitMQ's plugin did, it leaves the delay in the header, negated. So
	// the message is not delayed again, here or in a later exchange.
	m, headers := l.Message, l.Properties.Headers()
	u.scratch[1] = without(u.scratch[1][:0], headers, headerDelay).AppendInt64(headerDelay, -delayOf(headers).Milliseconds())
	m.Properties = u.hold(m.Properties.WithHeaders(u.scratch[0][:0], u.scratch[1]))
	how := u.reroute(x, &m)
	if len(u.router.destinations) == 0 {
		u.shelve(u.batch, x.VHost, origin{x.Name, true, DelayedUnroutable}, &m, false)
		return
	}
	how.origin = origin{x.Name, true, DelayedFull}
	u.place(u.batch, &m, &how)
}

// reroute routes from x a message that the broker has been holding, and gives
// it back the persistence and the TTL that its properties ask for.
func (c *courier) reroute(x *topology.Exchange, m *message.Message) placing {
	c.load(m)
	c.loadBCC(m)
	c.router.route(c.broker, x)
	return c.afresh(m)
}

// afresh is reroute without the routing, for the message that is loaded.
func (c *courier) afresh(m *message.Message) placing {
	m.Persistent = c.summary.DeliveryMode == persistentMode
	ttl, _ := c.ownTTL() // it passed when it was published
	return placing{ttl: ttl}
}

// postpone has a requeued message wait for its retry. It keeps its deadline.
func (u *undertaker) postpone(l *queue.Letter) {
	wait := u.settings.RetryWait(l.Returns)
	if wait == 0 {
		u.putBack(l, l.Deadline, false)
		return
	}
	waiting := u.router.needAnnex(u.broker, u.from.VHost, u.from.Retries())
	if waiting == nil {
		return // the queue has been deleted
	}
	m := l.Message
	if l.Deadline != 0 {
		m.Notes = u.hold(append(wire.Table(u.scratch[0][:0]), m.Notes...).AppendInt64(message.NoteDeadline, l.Deadline))
		wait = min(wait, time.Duration(max(l.Deadline-u.now, 0)))
	}
	u.put(waiting, &m, wait, queue.Handling{Returns: l.Returns})
}

// bringBack returns a message to its queue once it has waited.
func (u *undertaker) bringBack(l *queue.Letter) {
	f, mortal := l.Notes.Get(message.NoteDeadline)
	deadline, _ := f.Int()
	if mortal {
		l.Notes = u.hold(without(u.scratch[0][:0], l.Notes, message.NoteDeadline))
	}
	u.putBack(l, deadline, true)
}

func (u *undertaker) putBack(l *queue.Letter, deadline int64, ahead bool) {
	ttl := queue.Forever
	if deadline != 0 {
		ttl = time.Duration(deadline - u.now)
	}
	if ttl <= 0 {
		l.Reason = queue.Expired
		u.bury(l)
		return
	}
	u.put(u.from, &l.Message, ttl, queue.Handling{Returns: l.Returns, Ahead: ahead})
}

func (u *undertaker) put(q *topology.Queue, m *message.Message, ttl time.Duration, h queue.Handling) {
	i := u.batch.Add(m, ttl)
	u.batch.Items[i].Handling = h
	u.batch.Target(q.Queue).Put(i, m.Size())
}
