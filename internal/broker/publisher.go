package broker

import (
	"bytes"
	"strconv"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// MaxTransactionSize bounds the messages of one transaction.
	MaxTransactionSize = 256 << 20
	// itemOverhead is about what a message costs a transaction beyond its bytes.
	itemOverhead = 32
	// fullBatch is how many bytes a batch may put into queues before it should
	// be committed. Only a wide fan-out gets there within one read.
	fullBatch = 4 << 20

	persistentMode = 2
)

// Publisher routes one session's messages into a batch, to be committed as one.
// It is for one goroutine, and is given back with Release.
type Publisher struct {
	// Batch may also be given settlements.
	Batch queue.Batch

	session *Session
	broker  *Broker
	arena   buffer.Arena
	router  router
	summary wire.Summary
	scratch [3][]byte
	bytes   int

	// A transaction's messages outlive the read that brought them.
	transaction bool
	held        int64

	// The latest route, which the next message most likely shares. It lasts no
	// longer than the batch, so no change of topology that the publisher could
	// know of is missed.
	exchange *topology.Exchange
	address  wire.Address
	targets  []*queue.Target
}

// Publication is a message as a client sent it.
type Publication struct {
	Address    wire.Address
	Properties wire.Properties
	Body       []byte
	// Owner, if not nil, holds Body. Publish takes over that reference.
	Owner     *buffer.Buffer
	Mandatory bool
	// ReplyAddress is that of the channel's direct reply-to consumer, if it has one.
	ReplyAddress string
}

// Receipt is where a publication went.
type Receipt struct {
	from, to int32 // in Batch.Items
	// Returned says that it was mandatory and reached no queue.
	Returned bool
}

var publishers = sync.Pool{New: func() any { return new(Publisher) }}

func (b *Broker) publisher() *Publisher {
	p := publishers.Get().(*Publisher)
	p.broker = b
	return p
}

// Publisher returns a publisher whose messages' bytes must stay as they are
// until it commits.
func (s *Session) Publisher() *Publisher {
	p := s.broker.publisher()
	p.session = s
	return p
}

// Transaction returns a publisher that copies its messages, and commits all of
// them or none.
func (s *Session) Transaction() *Publisher {
	p := s.Publisher()
	p.transaction = true
	return p
}

// Reset forgets the batch.
func (p *Publisher) Reset() {
	p.Batch.Reset()
	p.arena.Reset()
	if p.held > 0 {
		p.broker.uncommitted.Add(-p.held)
	}
	p.bytes, p.held, p.exchange, p.address = 0, 0, nil, nil
}

// Release forgets the batch and ends the publisher.
func (p *Publisher) Release() {
	p.Reset()
	p.session, p.broker, p.transaction = nil, nil, false
	publishers.Put(p)
}

// Full reports that the batch should be committed before it grows further.
func (p *Publisher) Full() bool { return p.bytes > fullBatch }

// Publish checks and routes a message. It may replace pub.Properties, for
// example without BCC; what it leaves there is what a return carries.
func (p *Publisher) Publish(pub *Publication) (Receipt, error) {
	p.arena.Adopt(pub.Owner)
	sum := &p.summary
	if err := pub.Properties.Scan(sum); err != nil {
		return Receipt{}, err
	}
	m := message.Message{
		Address: pub.Address, Properties: pub.Properties, Body: pub.Body, Owner: pub.Owner,
		Priority: sum.Priority, Persistent: sum.DeliveryMode == persistentMode,
	}
	copies := sum.HasCC || sum.HasBCC
	repeat := !copies && p.address != nil && bytes.Equal(p.address, m.Address)
	if !repeat {
		if err := p.findExchange(m.Address); err != nil {
			return Receipt{}, err
		}
		p.router.keys = append(p.router.keys[:0], m.Address.Key())
	}
	ttl := queue.Forever
	if copies || sum.Expiration != nil || sum.UserID != nil || sum.ReplyTo != nil {
		var err error
		if ttl, err = p.applyProperties(&m, pub.ReplyAddress); err != nil {
			return Receipt{}, err
		}
		pub.Properties = m.Properties
	}
	if p.transaction {
		if err := p.keep(&m); err != nil {
			return Receipt{}, err
		}
		pub.Address, pub.Properties, pub.Body = m.Address, m.Properties, m.Body
	}

	from := len(p.Batch.Items)
	if repeat {
		i, size := p.Batch.Add(&m, ttl), m.Size()
		for _, t := range p.targets {
			t.Put(i, size)
		}
		p.bytes += size * len(p.targets)
		return Receipt{from: int32(from), to: int32(from + 1)}, nil
	}

	r := &p.router
	r.route(p.broker, p.exchange, sum.Headers)
	p.place(&p.Batch, &m, ttl)
	p.address = nil
	if len(r.destinations) > 0 && r.stranded == nil && !r.readHeaders && !copies && !p.transaction {
		p.address = m.Address
	}
	receipt := Receipt{from: int32(from), to: int32(len(p.Batch.Items))}
	if len(r.destinations) == 0 && !r.departed {
		if receipt.Returned = pub.Mandatory; !receipt.Returned && r.stranded != nil {
			p.broker.lose(r.stranded, "its alternate exchange is missing or routes it nowhere", m.Address)
		}
	}
	return receipt, nil
}

func (p *Publisher) findExchange(address wire.Address) error {
	name := address.Exchange()
	if p.exchange != nil && !p.transaction && p.exchange.Name == string(name) {
		return nil
	}
	p.exchange, p.address = nil, nil
	v := p.session.vhost
	x := v.Exchange(string(name))
	if x == nil {
		return v.NotFound("exchange", string(name))
	}
	if x.Internal {
		return wire.Errorf(wire.AccessRefused, "cannot publish to internal %s", x)
	}
	p.exchange = x
	return nil
}

// place puts m into the queues that the router found, once each.
func (p *Publisher) place(batch *queue.Batch, m *message.Message, ttl time.Duration) {
	p.targets = p.targets[:0]
	first, item, size := len(batch.Items), -1, m.Size()
	var strayOf *topology.Exchange
	for _, d := range p.router.destinations {
		t := batch.Target(d.queue.Queue)
		if t.Has(first) {
			continue
		}
		if item < 0 || d.strayOf != strayOf {
			item, strayOf = batch.Add(m, ttl), d.strayOf
			if strayOf != nil {
				notes := append(wire.Table(p.scratch[0][:0]), m.Notes...).AppendString(message.NoteStrayOf, strayOf.Name)
				batch.Items[item].Notes = p.hold(0, notes)
			}
		}
		t.Put(item, size)
		p.targets = append(p.targets, t)
	}
	p.bytes += size * len(p.targets)
}

// hold copies what was built in a scratch buffer to where it lasts as long as the batch.
func (p *Publisher) hold(scratch int, built []byte) []byte {
	p.scratch[scratch] = built
	return p.arena.Copy(p.broker.pool, built)
}

// applyProperties acts on the properties that mean something to the broker, and
// returns the message's own TTL.
func (p *Publisher) applyProperties(m *message.Message, replyAddress string) (time.Duration, error) {
	sum, ttl := &p.summary, queue.Forever
	if sum.UserID != nil && string(sum.UserID) != p.session.user {
		return 0, wire.Errorf(wire.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", sum.UserID, p.session.user)
	}
	if sum.Expiration != nil {
		ms, err := strconv.ParseInt(string(sum.Expiration), 10, 64)
		if err != nil || ms < 0 || ms > topology.MaxMilliseconds {
			return 0, wire.Errorf(wire.PreconditionFailed, "invalid expiration '%s': it must be a whole number of milliseconds from 0 to %d",
				sum.Expiration, topology.MaxMilliseconds)
		}
		ttl = time.Duration(ms) * time.Millisecond
	}
	if string(sum.ReplyTo) == ReplyQueue {
		if replyAddress == "" {
			return 0, wire.Errorf(wire.PreconditionFailed, "fast reply consumer does not exist")
		}
		m.Properties = p.hold(0, m.Properties.WithReplyTo(p.scratch[0][:0], replyAddress))
	}
	if !sum.HasCC && !sum.HasBCC {
		return ttl, nil
	}
	for _, name := range []string{headerCC, headerBCC} {
		if f, ok := sum.Headers.Get(name); ok {
			if f.Tag != wire.TagArray {
				return 0, wire.Errorf(wire.PreconditionFailed, "invalid message: the %s header must be an array", name)
			}
			p.router.addKeys(f)
		}
	}
	if bcc, ok := sum.Headers.Get(headerBCC); ok {
		m.Notes = p.hold(0, wire.Table(p.scratch[0][:0]).Append(message.NoteBCC, bcc))
		headers := appendExcept(p.scratch[1][:0], sum.Headers, func(name []byte) bool { return string(name) == headerBCC })
		p.scratch[1] = headers
		m.Properties = p.hold(0, m.Properties.WithHeaders(p.scratch[0][:0], headers))
	}
	return ttl, nil
}

// The headers that add routing keys.
const (
	headerCC  = "CC"
	headerBCC = "BCC"
)

func appendExcept(dst, src wire.Table, drop func(name []byte) bool) wire.Table {
	for name, f := range src.All() {
		if !drop(name) {
			dst = dst.Append(string(name), f)
		}
	}
	return dst
}

// keep copies m for a transaction, within the limits on those.
func (p *Publisher) keep(m *message.Message) error {
	size, pool := int64(m.Size()+itemOverhead), p.broker.pool
	p.held += size
	all := p.broker.uncommitted.Add(size)
	if p.held > MaxTransactionSize {
		return wire.Errorf(wire.PreconditionFailed, "transaction is larger than the limit of %d bytes", MaxTransactionSize)
	}
	// Blocking would not help: only a commit frees this memory.
	if all > pool.Budget()/2 {
		return wire.Errorf(wire.PreconditionFailed, "open transactions hold more than half of the memory-budget of %d bytes", pool.Budget())
	}
	m.Address, m.Properties = p.arena.Copy(pool, m.Address), p.arena.Copy(pool, m.Properties)
	if m.Owner == nil {
		m.Body = p.arena.Copy(pool, m.Body)
	}
	return nil
}

// Commit makes the batch's changes, and returns the position at which they are
// durable, or 0. Only a transaction can fail, and then nothing has changed.
func (p *Publisher) Commit(w *queue.Work) (journal.Position, error) {
	if !p.transaction {
		return w.Commit(&p.Batch), nil
	}
	at, full := w.CommitAll(&p.Batch)
	if full != nil {
		return 0, wire.Errorf(wire.PreconditionFailed, "transaction not committed: %s is full", full.Owner())
	}
	return at, nil
}

// Outcome says, after Commit, whether the publication is in the journal and
// whether a full queue refused it.
func (p *Publisher) Outcome(r Receipt) (stored, refused bool) {
	for i := r.from; i < r.to; i++ {
		it := &p.Batch.Items[i]
		stored, refused = stored || it.Stored, refused || it.Refused
	}
	return stored, refused
}
