package differential_test

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// probeChannel is where each connection looks at queues, out of the script's way.
	probeChannel = 100
	// observer is the connection that no script uses.
	observer = 9
	// fence is a quorum queue that stays empty. RabbitMQ's quorum queues share one
	// log, so a get from this one returns after what the others have written.
	fence = "fence"
)

// client plays a script against one broker, in a vhost of its own.
type client struct {
	view
	t       testing.TB
	broker  *bt.Broker
	vhost   string
	conns   map[int]*bt.Raw
	open    map[place]bool
	fenced  bool
	aliases map[string]string // of the names that the broker chose
	names   map[string]string // by alias
	seen    sightings         // since the step began
}

func (c *client) send(at place, methods ...wire.Method) {
	var frames []byte
	for _, m := range methods {
		frames = wire.AppendMethod(frames, uint16(at.channel), m)
	}
	c.conns[at.conn].Write(frames)
}

// need opens a channel and its connection, unless they are open.
func (c *client) need(at place) {
	if c.conns[at.conn] == nil {
		login := c.broker.Login()
		login.Open.VirtualHost = c.vhost
		r := c.broker.Socket(c.t)
		r.Authenticate(login)
		r.Send(&login.TuneOk)
		r.Call(&login.Open)
		c.conns[at.conn] = r
	}
	if !c.open[at] {
		c.open[at] = true
		if at.channel != probeChannel {
			c.channels[at] = &channelView{consumers: map[string]*wire.BasicConsume{}, answered: map[uint64]bool{}}
		}
		c.send(at, &wire.ChannelOpen{})
		c.await(at, wire.IDChannelOpenOk)
	}
}

// forget is for channels that have ended together.
func (c *client) forget(places ...place) {
	var ended []*channelView
	for _, at := range places {
		ended = append(ended, c.channels[at])
		delete(c.open, at)
		delete(c.channels, at)
	}
	c.abandon(ended...)
}

func (c *client) hangUp(conn int) {
	c.conns[conn].Close()
	delete(c.conns, conn)
	c.forget(slices.DeleteFunc(slices.Collect(maps.Keys(c.open)), func(at place) bool { return at.conn != conn })...)
}

// next reads one method and its content from a connection, and does what the
// protocol asks of a client.
func (c *client) next(conn int) (at place, m wire.Method, body *content) {
	r := c.conns[conn]
	typ, channel, size := wire.ParseFrameHeader(r.Read(wire.FrameHeaderSize))
	bt.Equal(c.t, "frame type", typ, wire.FrameMethod)
	m, err := wire.DecodeMethod(r.Read(int(size) + 1)[:size])
	bt.Must(c.t, err)
	at = place{conn, int(channel)}
	switch m.(type) {
	case *wire.BasicDeliver, *wire.BasicGetOk, *wire.BasicReturn:
		raw := r.Content()
		body = &content{body: raw.Body}
		bt.Must(c.t, body.properties.Decode(raw.Properties))
	case *wire.ChannelClose:
		c.send(at, &wire.ChannelCloseOk{})
		c.forget(at)
	case *wire.ChannelCloseOk:
		c.forget(at)
	case *wire.ConnectionClose:
		c.send(at, &wire.ConnectionCloseOk{})
		c.hangUp(conn)
	case *wire.ConnectionCloseOk:
		c.hangUp(conn)
	}
	return at, mapNames(m, c.alias), body
}

// until reads from a connection, and keeps what comes, until wanted takes a method
// of that channel. It returns that, or nil once the channel has closed.
func (c *client) until(at place, wanted func(wire.Method) bool) wire.Method {
	for c.open[at] {
		from, m, body := c.next(at.conn)
		if from == at && wanted(m) {
			return m
		}
		if from.channel != probeChannel {
			c.note(from, m, body)
		}
	}
	return nil
}

func (c *client) await(at place, id wire.MethodID) wire.Method {
	return c.until(at, func(m wire.Method) bool { return m.ID() == id })
}

// A barrier is a round trip through a channel that changes nothing. No script uses it.
var barrier = &wire.AccessRequest{}

// perform sends a step, and returns once its channel has dealt with it.
func (c *client) perform(s step) {
	c.seen = sightings{at: s.at}
	c.need(s.at)
	ch, number := c.channels[s.at], uint16(s.at.channel)
	if s.stray != nil {
		number = *s.stray
	}
	var frames []byte
	for _, a := range s.acts {
		if a.hangUp {
			c.hangUp(s.at.conn)
			return
		}
		frames = c.encode(frames, number, ch, a)
	}
	c.conns[s.at.conn].Write(frames)
	// As a client must, it waits for a reply before it sends more.
	last, answering := s.acts[len(s.acts)-1].method, place{s.at.conn, int(number)}
	ignored := s.stray != nil && first[*wire.ChannelCloseOk](s) != nil && !c.open[answering]
	for awaitsReply(last) && !ignored && c.open[s.at] && c.seen.replyTo(answering, last) == nil {
		c.note(c.next(s.at.conn))
	}
	if c.open[s.at] {
		c.send(s.at, barrier)
	}
	if c.await(s.at, wire.IDAccessRequestOk) == nil || s.stray != nil {
		return
	}
	for _, a := range s.acts {
		c.learn(s.at, a.method, c.seen.replyTo(s.at, a.method))
	}
	if get := first[*wire.BasicGet](s); get != nil {
		c.seen.getFrom, c.seen.getNoAck = ch.queueName(get.Queue), get.NoAck
	}
}

func (c *client) encode(frames []byte, number uint16, ch *channelView, a act) []byte {
	if a.method != nil {
		m := mapNames(a.method, c.unalias)
		switch m := m.(type) {
		case *wire.BasicAck:
			m.DeliveryTag = ch.settle(a.pick, m.Multiple, false)
		case *wire.BasicNack:
			m.DeliveryTag = ch.settle(a.pick, m.Multiple, true)
		case *wire.BasicReject:
			m.DeliveryTag = ch.settle(a.pick, false, true)
		}
		if settles(m) {
			c.seen.settled = append(c.seen.settled, reflect.ValueOf(m).Elem().FieldByName("DeliveryTag").Uint())
		}
		frames = wire.AppendMethod(frames, number, m)
	}
	if a.content != nil {
		frames = wire.AppendContentHeader(frames, number, len(a.content.body), a.content.properties.Append(nil))
		frames = wire.AppendBody(frames, number, []byte(a.content.body), 131072)
		if after := a.content.properties.Expiration; after != nil && *after == "0" {
			c.expiring = true
		}
		if _, ok := a.content.properties.Headers.Get("BCC"); ok {
			c.blindCopies = true
		}
		if ch.confirming {
			ch.published = append(ch.published, a.content.body)
		}
	}
	return frames
}

// round passes once through every queue, and then every channel that could be sent something. Whatever one of
// them has sent to another is then a hop nearer to the client.
func (c *client) round() {
	for _, at := range c.places() {
		for ch := c.channels[at]; c.open[at] && len(ch.answered) < len(ch.published); {
			c.note(c.next(at.conn))
		}
	}
	if slices.ContainsFunc(sortedKeys(c.queues), func(name string) bool { return c.queues[name].quorum() }) {
		c.passFence()
	}
	c.countQueues()
	places := slices.DeleteFunc(c.places(), func(at place) bool { return len(c.channels[at].consumers) == 0 && at != c.seen.at })
	for _, at := range places {
		c.send(at, barrier)
	}
	// A connection's channels answer in any order.
	for len(places) > 0 {
		from, m, body := c.next(places[0].conn)
		passed := m.ID() == wire.IDAccessRequestOk
		if !passed {
			c.note(from, m, body)
		}
		places = slices.DeleteFunc(places, func(at place) bool { return !c.open[at] || passed && at == from })
	}
}

func (c *client) passFence() {
	at := place{observer, probeChannel}
	if c.need(at); !c.fenced {
		c.fenced = true
		c.send(at, &wire.QueueDeclare{Queue: fence, Durable: true, Arguments: bt.Table(fields{"x-queue-type": "quorum"})})
	}
	c.send(at, &wire.BasicGet{Queue: fence})
	c.await(at, wire.IDBasicGetEmpty)
}

// countQueues asks each queue for its counts, and forgets those that have gone.
func (c *client) countQueues() {
	c.seen.queues = nil
	for _, name := range sortedKeys(c.queues) {
		q, at := c.queues[name], place{observer, probeChannel}
		if q.Exclusive && c.conns[q.owner] != nil {
			at.conn = q.owner
		}
		if c.need(at); !c.open[at] {
			continue
		}
		c.send(at, &wire.QueueDeclare{Queue: c.unalias(name), Passive: true})
		switch m := c.until(at, func(wire.Method) bool { return true }).(type) {
		case *wire.QueueDeclareOk:
			q.ready, q.consumers = int(m.MessageCount), int(m.ConsumerCount)
			c.seen.queues = append(c.seen.queues, fmt.Sprintf("queue %s has %d ready and %d consumers", name, q.ready, q.consumers))
		case *wire.ChannelClose:
			if m.ReplyCode == wire.NotFound {
				c.forgetQueue(name)
			} else {
				c.seen.queues = append(c.seen.queues, fmt.Sprintf("queue %s answers %d", name, m.ReplyCode))
			}
		}
	}
}

var chosenName = regexp.MustCompile(`(amq\.gen-|amq\.ctag-)[\w-]{22}|(amq\.rabbitmq\.reply-to\.)[\w./+=-]{22,}`)

// alias replaces the names that differ from run to run: the vhost's, and those
// that the broker chose, which are numbered as they first appear.
func (c *client) alias(text string) string {
	text = strings.ReplaceAll(text, c.vhost, "v")
	return chosenName.ReplaceAllStringFunc(text, func(name string) string {
		if c.aliases[name] == "" {
			parts := chosenName.FindStringSubmatch(name)
			prefix := parts[1] + parts[2]
			if text != name {
				return prefix + "refused" // it is only in a reply text
			}
			alias := fmt.Sprint(prefix, len(c.aliases)+1)
			if c.aliases[name], c.names[alias] = alias, name; parts[2] != "" {
				c.replyTo = append(c.replyTo, alias)
			}
		}
		return c.aliases[name]
	})
}

func (c *client) unalias(text string) string {
	if name, ok := c.names[text]; ok {
		return name
	}
	return text
}

// mapNames returns a copy of m with f applied to each of its strings.
func mapNames(m wire.Method, f func(string) string) wire.Method {
	mapped := reflect.New(reflect.TypeOf(m).Elem())
	mapped.Elem().Set(reflect.ValueOf(m).Elem())
	for _, field := range mapped.Elem().Fields() {
		if field.Kind() == reflect.String {
			field.SetString(f(field.String()))
		}
	}
	return mapped.Interface().(wire.Method)
}
