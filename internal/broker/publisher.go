package broker

import (
	"bytes"
	"errors"
	"strconv"
	"sync"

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
	// smallTransactions is what a connection may hold in those when others have taken
	// all that they may, so that one that is never committed does not fail the rest.
	smallTransactions = 64 << 10
	// itemOverhead is about what a message costs a transaction beyond its bytes.
	itemOverhead = 32
	// itemMemory is about what it takes in the batch, which grows by copying.
	itemMemory = 512
	// fullBatch is how many bytes a batch may put into queues before it should
	// be committed. Only a wide fan-out gets there within one read.
	fullBatch = 4 << 20
	// framing is what a publish's three frames take beyond the size of its entry.
	framing = 23
	// bodyFraming is the part of that for the body's frame, which an empty one lacks.
	bodyFraming = 8

	persistentMode = 2
)

// Publisher routes one session's messages into a batch, to be committed as one.
// It is for one goroutine, and is given back with Release.
type Publisher struct {
	// Batch may also be given settlements.
	Batch queue.Batch

	courier
	session  *Session
	counters PublishCounters

	// A transaction's messages outlive the read that brought them.
	transaction  bool
	held, memory int64 // their size, and what they take

	// The latest exchange and route, which the next message most likely shares.
	// They last no longer than the batch, so no change of topology or permission
	// that the publisher could know of is missed.
	exchange   *topology.Exchange
	keyPattern *topology.Pattern
	counted    struct{ received, routed uint64 } // of counters, before this exchange
	address    wire.Address
}

// Publication is a message as a client sent it.
type Publication struct {
	Address    wire.Address
	Properties wire.Properties
	Body       []byte
	// Owner, if not nil, holds Body. Publish takes over that reference.
	Owner     *buffer.Buffer
	Mandatory bool
	// Confirmed says that the client will be told whether it was refused.
	Confirmed bool
	// ReplyAddress is that of the channel's direct reply-to consumer, if it has one.
	ReplyAddress string
}

// Receipt is where a publication went.
type Receipt struct {
	from, to int32 // in Batch.Items
	// Routed says that it reached a queue, and Returned that it did not and was mandatory.
	Routed, Returned bool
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
	p.reset()
	p.leaveExchange()
	if p.counters.Received > 0 {
		p.broker.published.add(&p.counters)
		p.counters, p.counted.received, p.counted.routed = PublishCounters{}, 0, 0
	}
	if p.held > 0 {
		p.broker.uncommitted.Add(-p.memory)
		p.session.uncommitted -= p.memory
		p.held, p.memory = 0, 0
	}
}

// Release forgets the batch and ends the publisher.
func (p *Publisher) Release() {
	p.Reset()
	p.session, p.broker, p.transaction, p.router.noAlternates = nil, nil, false, false
	publishers.Put(p)
}

// Full reports that the batch should be committed before it grows further.
func (p *Publisher) Full() bool { return p.bytes > fullBatch }

// Publish checks and routes a message. It may replace pub.Properties, for
// example without BCC; what it leaves there is what a return carries.
func (p *Publisher) Publish(pub *Publication) (Receipt, error) {
	p.arena.Adopt(pub.Owner)
	sum, r := &p.summary, &p.router
	if err := pub.Properties.Scan(sum); err != nil {
		return Receipt{}, err
	}
	// Field by field: a literal is built and then copied, which stalls on what was just stored.
	var m message.Message
	var how placing
	m.Address, m.Properties, m.Body, m.Owner = pub.Address, pub.Properties, pub.Body, pub.Owner
	m.Priority, m.Persistent = sum.Priority, sum.DeliveryMode == persistentMode
	how.ttl, how.id, how.answered = queue.Forever, sum.MessageID, pub.Confirmed || p.transaction
	copies := sum.HasCC || sum.HasBCC
	repeat := !copies && p.address != nil && bytes.Equal(p.address, m.Address)
	if !repeat {
		if err := p.findExchange(m.Address.Exchange()); err != nil {
			return Receipt{}, err
		}
		r.keys = append(r.keys[:0], m.Address.Key())
	}
	if copies || sum.Expiration != nil || sum.UserID != nil || sum.ReplyTo != nil {
		if err := p.applyProperties(&m, &how, pub.ReplyAddress); err != nil {
			return Receipt{}, err
		}
		pub.Properties = m.Properties
	}
	if p.transaction {
		if err := p.keep(&m, &how); err != nil {
			return Receipt{}, err
		}
		pub.Address, pub.Properties, pub.Body = m.Address, m.Properties, m.Body
	}

	from, size := len(p.Batch.Items), m.Size()
	if repeat {
		i := p.addItem(&p.Batch, &m, &how, destination{})
		for _, t := range p.targets {
			t.Put(i, size)
		}
		p.bytes += size * len(p.targets)
	} else if err := p.route(&m, &how, copies); err != nil {
		return Receipt{}, err
	}
	if len(m.Body) == 0 {
		size -= bodyFraming
	}
	for _, t := range p.targets {
		t.Traffic += size + framing
	}
	p.counters.receive(len(m.Body))
	p.counters.Routed += uint64(len(p.targets))
	if pub.Confirmed {
		p.counters.ReceivedConfirm++
	}
	routed := len(p.targets) > 0 || r.departed
	if !routed {
		p.unroutable(&m, pub.Mandatory)
	}
	return Receipt{int32(from), int32(len(p.Batch.Items)), routed, !routed && pub.Mandatory}, r.failure
}

func (p *Publisher) route(m *message.Message, how *placing, copies bool) error {
	r := &p.router
	p.address = nil
	for i := 0; p.keyPattern != nil && i < len(r.keys); i++ {
		if err := p.session.permitKey(topology.Write, p.keyPattern, p.exchange, r.keys[i]); err != nil {
			return err
		}
	}
	r.headers, r.properties = p.summary.Headers, m.Properties
	r.route(p.broker, p.exchange)
	p.place(&p.Batch, m, how)
	if len(p.targets) > 0 && r.stranded == nil && !r.varies && !copies && !p.transaction {
		p.address = m.Address
	}
	return nil
}

func (p *Publisher) unroutable(m *message.Message, returned bool) {
	if x := p.router.stranded; x != nil && !returned {
		m.Notes = p.noted(m.Notes, message.NoteStrayOf, x.Name)
		p.shelve(&p.Batch, x.VHost, origin{x.Name, true, p.router.fault}, m, false)
		return
	}
	p.exchange.CountUnroutable(m.Address.Key(), returned, p.broker.Now())
	if returned {
		p.counters.Returned++
	} else {
		p.counters.Dropped++
	}
}

func (p *Publisher) findExchange(name []byte) error {
	if p.exchange != nil && !p.transaction && p.exchange.Name == string(name) {
		return nil
	}
	p.leaveExchange()
	s := p.session
	x, grant := s.vhost.Exchange(string(name)), s.grant()
	switch {
	case x == nil || !grant.Allows(topology.Write, x.Name):
		if err := s.Permit(topology.Write, "exchange", string(name)); err != nil {
			return err
		}
		return s.vhost.NotFound("exchange", string(name))
	case x.Internal:
		return wire.Errorf(wire.AccessRefused, "cannot publish to internal %s", x)
	}
	p.exchange, p.keyPattern = x, grant.KeyPattern(topology.Write, x)
	return nil
}

func (p *Publisher) leaveExchange() {
	if c := &p.counters; p.exchange != nil && c.Received > p.counted.received {
		p.exchange.Count(c.Received-p.counted.received, c.Routed-p.counted.routed)
		p.counted.received, p.counted.routed = c.Received, c.Routed
	}
	p.exchange, p.address = nil, nil
}

// applyProperties acts on the properties that mean something to the broker.
func (p *Publisher) applyProperties(m *message.Message, how *placing, replyAddress string) (err error) {
	sum, s := &p.summary, p.session
	if sum.UserID != nil && string(sum.UserID) != s.user {
		if u := p.broker.topology.User(s.user); u == nil || !u.HasTag(topology.TagImpersonator) {
			return wire.Errorf(wire.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", sum.UserID, s.user)
		}
	}
	if how.ttl, err = p.ownTTL(); err != nil {
		return err
	}
	if text := sum.Expiration; len(text) > 1 && text[0] < '1' { // RabbitMQ drops a sign and leading zeros
		m.Properties = p.hold(m.Properties.WithExpiration(p.scratch[0][:0], strconv.FormatInt(how.ttl.Milliseconds(), 10)))
	}
	if string(sum.ReplyTo) == ReplyQueue {
		if replyAddress == "" {
			return wire.Errorf(wire.PreconditionFailed, "fast reply consumer does not exist")
		}
		m.Properties = p.hold(m.Properties.WithReplyTo(p.scratch[0][:0], replyAddress))
	}
	if !sum.HasCC && !sum.HasBCC {
		return nil
	}
	for _, name := range []string{headerCC, headerBCC} {
		if f, ok := sum.Headers.Get(name); ok {
			if f.Tag != wire.TagArray {
				return wire.Errorf(wire.PreconditionFailed, "invalid message: the %s header must be an array", name)
			}
			p.router.addKeys(f)
		}
	}
	if bcc, ok := sum.Headers.Get(headerBCC); ok {
		m.Notes = p.hold(wire.Table(p.scratch[0][:0]).Append(message.NoteBCC, bcc))
		p.scratch[1] = without(p.scratch[1][:0], sum.Headers, headerBCC)
		m.Properties = p.hold(m.Properties.WithHeaders(p.scratch[0][:0], p.scratch[1]))
	}
	return nil
}

// keep copies m for a transaction, within the limits on those.
func (p *Publisher) keep(m *message.Message, how *placing) error {
	size, pool := int64(m.Size()+itemOverhead), p.broker.pool
	memory := max(size, int64(m.Owner.Size())) + itemMemory
	p.held, p.memory = p.held+size, p.memory+memory
	p.session.uncommitted += memory
	all := p.broker.uncommitted.Add(memory)
	if p.held > MaxTransactionSize {
		return wire.Errorf(wire.PreconditionFailed, "transaction is larger than the limit of %d bytes", MaxTransactionSize)
	}
	// Blocking would not help: only a commit frees this memory.
	if all > pool.Budget()/2 && (p.session.uncommitted > smallTransactions || all > pool.Budget()/16*9) {
		return wire.Errorf(wire.PreconditionFailed, "open transactions hold more than half of the memory-budget of %d bytes", pool.Budget())
	}
	m.Address, m.Properties, how.id = p.arena.Copy(pool, m.Address), p.arena.Copy(pool, m.Properties), p.arena.Copy(pool, how.id)
	if m.Owner == nil {
		m.Body = p.arena.Copy(pool, m.Body)
	}
	return nil
}

// Commit makes the batch's changes, and returns the position at which those on
// this node are durable, or 0. Batch.Later tells of those on others. Only a
// transaction can fail, and it waits for other nodes.
func (p *Publisher) Commit(w *queue.Work) (at journal.Position, err error) {
	if !p.transaction {
		at = w.Commit(&p.Batch)
	} else if at, err = p.commitAll(w); err != nil {
		return 0, err
	}
	p.reportShelved(w, &p.Batch)
	return at, nil
}

func (p *Publisher) commitAll(w *queue.Work) (journal.Position, error) {
	if err := checkOneSite(&p.Batch, p.held); err != nil {
		return 0, err
	}
	at, full := w.CommitAll(&p.Batch)
	if full != nil {
		return 0, wire.Errorf(wire.PreconditionFailed, "transaction not committed: %s is full", full.Owner())
	}
	later := p.Batch.Later
	if later == nil {
		return at, nil
	}
	w.Flush()
	switch <-later.Done(); {
	case errors.Is(later.Err(), queue.ErrUnavailable):
		return 0, wire.Errorf(wire.PreconditionFailed, "transaction may not have been committed: %s %s", p.Batch.Targets()[0].Queue.Owner(), queue.ErrUnavailable)
	case later.Err() != nil:
		return 0, wire.Errorf(wire.PreconditionFailed, "transaction not committed: %s", later.Err())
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

// RefusedLater reports whether another node refused the publication, or could not
// be reached, by the batch's Later once that is ready.
func (r Receipt) RefusedLater(later *queue.Outcome) bool {
	for i := r.from; later != nil && i < r.to; i++ {
		if later.Refused(int(i)) {
			return true
		}
	}
	return false
}
