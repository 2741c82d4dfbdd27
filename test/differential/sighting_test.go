package differential_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// sightings is all that has come from the broker since a step was sent.
type sightings struct {
	events []event
	queues []string // their counts at the latest round

	// Of the step.
	at       place
	settled  []uint64
	getFrom  string
	getNoAck bool
}

type event struct {
	at     place
	stream stream
	method wire.Method
	text   string
	tag    uint64 // of a delivery or a confirm
}

// stream is a kind of event whose order on a channel is fixed. Between streams it
// is not, bar what note checks: queues and channels run side by side in RabbitMQ.
type stream int

const (
	replies stream = iota // and returns
	confirms
	deliveries // in order for each queue
	cancellations
)

// note keeps something that the broker sent, with a complaint if it broke one of
// the orders that hold between streams.
func (c *client) note(at place, m wire.Method, body *content) {
	ch, e := c.channels[at], event{at: at, method: m}
	complaint := ""
	switch m := m.(type) {
	case *wire.BasicAck:
		c.noteConfirms(at, "ack", m.DeliveryTag, m.Multiple)
		return
	case *wire.BasicNack:
		c.noteConfirms(at, "nack", m.DeliveryTag, m.Multiple)
		return
	case *wire.BasicDeliver:
		e.stream, e.tag, m.DeliveryTag = deliveries, m.DeliveryTag, 0
	case *wire.BasicGetOk:
		e.tag, m.DeliveryTag = m.DeliveryTag, 0
	case *wire.BasicCancel:
		e.stream = cancellations
	case *wire.BasicConsumeOk:
		if slices.ContainsFunc(c.seen.events, func(e event) bool { return e.at == at && e.consumerTag() == m.ConsumerTag }) {
			complaint = " AFTER A DELIVERY"
		}
	case *wire.BasicReturn:
		if n := slices.Index(ch.published, body.body); n >= 0 && body.body != "" && ch.answered[uint64(n+1)] {
			complaint = " AFTER ITS CONFIRM"
		}
	case *wire.ChannelClose:
		for i, tag := range c.seen.settled {
			if text, ok := strings.CutSuffix(m.ReplyText, fmt.Sprint(" tag ", tag)); ok {
				m.ReplyText = fmt.Sprintf("%s tag (number %d of those sent)", text, i+1)
			}
		}
	}
	if e.tag > 0 && ch != nil {
		if ch.lastTag++; e.tag != ch.lastTag {
			complaint = " WITH A TAG OUT OF TURN"
		}
	}
	if e.text = showMethod(m) + complaint; body != nil {
		if to := body.properties.ReplyTo; to != nil {
			*to = c.alias(*to)
		}
		e.text += " " + c.alias(body.String())
	}
	c.seen.events = append(c.seen.events, e)
}

// noteConfirms keeps an event for each publish, however they were batched.
func (c *client) noteConfirms(at place, answer string, upTo uint64, multiple bool) {
	ch, from := c.channels[at], upTo
	if multiple {
		from = 1
	}
	for n := from; n <= upTo; n++ {
		if !ch.answered[n] || !multiple {
			ch.answered[n] = true
			c.seen.events = append(c.seen.events, event{at: at, stream: confirms, tag: n, text: fmt.Sprint(answer, " of publish ", n)})
		}
	}
}

func (e event) consumerTag() string {
	if m, ok := e.method.(*wire.BasicDeliver); ok {
		return m.ConsumerTag
	}
	return ""
}

// replyTo returns the -ok that a method has had, or nil.
func (s *sightings) replyTo(at place, method wire.Method) wire.Method {
	for _, e := range s.events {
		if e.at != at || e.method == nil || method == nil {
			continue
		}
		if reply, _ := strings.CutPrefix(e.method.ID().String(), method.ID().String()); reply == "-ok" || reply == "-empty" {
			return e.method
		}
	}
	return nil
}

// source returns the queue that a delivery came from, and whether it is to be acked.
func (c *client) source(e event) (queue string, acked bool) {
	if e.stream == replies {
		return c.seen.getFrom, !c.seen.getNoAck
	}
	if ch := c.channels[e.at]; ch != nil && ch.consumers[e.consumerTag()] != nil {
		k := ch.consumers[e.consumerTag()]
		return k.Queue, !k.NoAck
	}
	return "", false
}

// ordered returns the events in an order that does not depend on races.
func (c *client) ordered() []event {
	key := func(e event) string {
		switch e.stream {
		case confirms:
			return fmt.Sprintf("%20d", e.tag)
		case deliveries:
			queue, _ := c.source(e)
			return queue
		case cancellations:
			return e.text
		}
		return ""
	}
	// Whether something is sent just before its channel closes is a race too.
	events := slices.DeleteFunc(slices.Clone(c.seen.events), func(e event) bool { return e.stream != replies && !c.open[e.at] })
	slices.SortStableFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.at.String(), b.at.String()), cmp.Compare(a.stream, b.stream), cmp.Compare(key(a), key(b)))
	})
	return events
}

// lines returns what has been seen of the step so far.
func (c *client) lines() (lines []string) {
	for _, e := range c.ordered() {
		line := e.at.String() + " " + e.text
		if queue, _ := c.source(e); e.stream == deliveries {
			line += " from " + queue
		}
		lines = append(lines, line)
	}
	return append(lines, c.seen.queues...)
}

// conclude brings the view up to date with the step's deliveries and cancellations.
func (c *client) conclude() {
	events := c.ordered()
	for _, e := range events {
		ch := c.channels[e.at]
		if m, ok := e.method.(*wire.BasicCancel); ok {
			delete(ch.consumers, m.ConsumerTag)
		}
		if ch == nil || e.tag == 0 || e.stream == confirms {
			continue
		}
		queue, acked := c.source(e)
		if !acked {
			ch.settledTag = e.tag
			continue
		}
		d := delivery{tag: e.tag, queue: queue, from: c.queues[queue], to: ch.consumers[e.consumerTag()], upTo: e.tag}
		if slices.ContainsFunc(events, func(other event) bool {
			from, _ := c.source(other)
			return other.at == e.at && other.stream != confirms && other.tag > 0 && (from != queue || other.stream != e.stream)
		}) {
			d.upTo = ch.lastTag
		}
		ch.unacked = append(ch.unacked, d)
	}
}
