package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

const (
	// relayMessages is the most credit that a consumer gives another node at a time.
	relayMessages = 8192
	// A ref counts a level's messages in its low bits, and has these to spare.
	generationShift = 44
	generationMask  = queue.Ref(1<<11-1) << generationShift
)

// relay is a local consumer of a queue that is served elsewhere. It passes the
// sink's credit to the service, and the service's deliveries to the sink.
//
// The sink's credit can shrink meanwhile, if its channel has a limit of its own.
// What then arrives in excess goes back, for other consumers to have.
type relay struct {
	*queue.Consumer
	queue    *queue.Queue
	started  bool // the sink has been told that it is subscribed
	parked   bool // the sink will call Resume
	dirty    bool
	recalled bool // it takes no more
	starved  bool // the last deliveries all went back
	buffer   []queue.Delivery

	// In this generation: what has arrived and been dealt with, and what the service knows.
	received, consumed      uint64
	limitSent, consumedSent uint64
}

func (p *port) mark(ref queue.Ref, generation uint64) queue.Ref {
	return ref | queue.Ref(generation)<<generationShift&generationMask
}

// translate returns the targets' settlements as the service knows them. It leaves
// out those of an earlier generation, whose messages have been requeued, and
// reports whether there were none.
func (p *port) translate(w *queue.Work, targets []*queue.Target) (list []settlement, whole bool) {
	whole = true
	for _, t := range targets {
		for _, s := range t.Settlements() {
			base := s.Base &^ generationMask
			var handle uint64
			if s.By != nil {
				handle = s.By.Handle
			}
			if k := p.relays[handle]; k != nil && !k.dirty {
				if k.dirty, p.dirty = true, append(p.dirty, k); len(p.dirty) == 1 {
					w.Wake(p)
				}
			}
			if s.Verdict == queue.Moved || s.Base == p.mark(base, p.generation) {
				list = append(list, settlement{holding{t.Queue.ID(), handle, base}, s.Mask, s.Verdict})
			} else {
				whole = false
			}
		}
	}
	return list, whole
}

// Flush implements queue.Outlet. By now the settled messages' credit is free.
func (p *port) Flush(bool) {
	w := p.n.work()
	defer w.Finish()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pumpDirty(w)
	for _, k := range p.dirty {
		k.dirty = false
	}
	clear(p.dirty)
	p.dirty = p.dirty[:0]
}

func (p *port) pumpDirty(w *queue.Work) {
	for _, k := range p.dirty {
		if p.relays[k.Handle] == k {
			p.pump(w, k)
		}
	}
}

// pump gives the sink what it has room for, and the service the credit that is left.
func (p *port) pump(w *queue.Work, k *relay) {
	if k.recalled {
		return
	}
	var settled []settlement
	if k.started && !k.parked {
		taken, room := w.Relay(k.Sink, k.buffer)
		if k.NoAck {
			settled = settleAll(settled, k.queue.ID(), k.Handle, k.buffer[:taken], false)
		}
		k.dealtWith(k.buffer[:taken])
		k.buffer, k.parked, k.starved = k.buffer[taken:], !room, k.starved && taken == 0
		if taken > 0 {
			k.Relayed.Store(true)
		}
	}
	credit := min(k.Sink.Credit(), relayMessages)
	if credit == 0 && len(k.buffer) > 0 {
		// One that has lost the race for shared credit before keeps a message, so that it wins the next.
		keep := 0
		if k.starved {
			keep = 1
		}
		settled = settleAll(settled, k.queue.ID(), k.Handle, k.buffer[keep:], true)
		k.dealtWith(k.buffer[keep:])
		k.buffer, k.starved = k.buffer[:keep:keep], true
	}
	if len(k.buffer) == 0 {
		k.buffer = nil
	}
	if limit := k.received + uint64(max(credit-len(k.buffer), 0)); limit != k.limitSent || k.consumed != k.consumedSent {
		k.limitSent, k.consumedSent = limit, k.consumed
		p.sendGrant(k.Handle, limit, k.consumed)
	}
	p.sendSettlements(settled)
}

func (p *port) sendGrant(handle, limit, consumed uint64) {
	p.send(frameGrant, func(w *codec.Writer) {
		w.Uint(handle)
		w.Uint(limit)
		w.Uint(consumed)
	})
}

func (k *relay) dealtWith(deliveries []queue.Delivery) {
	for i := range deliveries {
		k.consumed += uint64(len(deliveries[i].Body))
	}
}

// settleAll appends the settlements that ack deliveries, or give them back.
func settleAll(list []settlement, q queue.ID, handle uint64, deliveries []queue.Delivery, back bool) []settlement {
	for i := range deliveries {
		d, verdict := &deliveries[i], queue.Ack
		if back && d.Redelivered {
			verdict = queue.Unsend
		} else if back {
			verdict = queue.UnsendNew
		}
		span := (d.Ref &^ generationMask).Span()
		if n := len(list) - 1; n >= 0 && list[n].base == span.Base && list[n].verdict == verdict {
			list[n].mask |= span.Mask
		} else {
			list = append(list, settlement{holding{q, handle, span.Base}, span.Mask, verdict})
		}
	}
	return list
}

func (p *port) takeDeliveries(w *queue.Work, r *codec.Reader) {
	q, handle := queue.ID(r.Uint()), r.Uint()
	k := p.relays[handle]
	var deliveries []queue.Delivery
	if k != nil {
		deliveries = k.buffer
	}
	before := len(deliveries)
	for r.More() {
		d := queue.ReadDelivery(r)
		d.Ref = p.mark(d.Ref, p.generation)
		deliveries = append(deliveries, d)
	}
	switch {
	case r.Err != nil:
	case k == nil || k.recalled:
		p.sendGrant(handle, 0, 0) // or what goes back would come again, for as long as there is credit
		p.sendSettlements(settleAll(nil, q, handle, deliveries, true))
	default:
		k.buffer, k.received = deliveries, k.received+uint64(len(deliveries)-before)
		p.pump(w, k)
	}
}

// describe writes the call that subscribes k, in a generation where it has had nothing yet.
func (k *relay) describe(w *codec.Writer) {
	k.limitSent = uint64(min(k.Sink.Credit(), relayMessages))
	w.Uint(k.Handle)
	w.Uint(k.limitSent)
	w.Word(uint64(k.Priority))
	w.Bool(k.Exclusive)
	w.Bool(k.NoAck)
	w.Int(int64(k.Prefetch))
}

// Subscribe implements queue.Remote.
func (p *port) Subscribe(w *queue.Work, q *queue.Queue, c *queue.Consumer) error {
	k := &relay{Consumer: c, queue: q}
	p.mu.Lock()
	p.number++
	c.Handle, p.relays[p.number] = p.number, k
	p.mu.Unlock()
	for {
		r := p.call(callSubscribe, q.ID(), k.describe)
		p.mu.Lock()
		if r.err == nil && p.relays[c.Handle] != k {
			r.err = queue.ErrDeleted
		}
		switch {
		case r.err != nil:
			delete(p.relays, c.Handle)
		case r.generation == p.generation:
			k.started = true
			c.Sink.Subscribed(w, 0)
			p.pump(w, k)
		}
		again := r.err == nil && !k.started
		if p.mu.Unlock(); !again {
			return r.err
		}
	}
}

// resubscribe starts the consumers afresh on a new route, or cancels them.
func (p *port) resubscribe(w *queue.Work, cancel bool) {
	for _, k := range slices.SortedFunc(maps.Values(p.relays), func(x, y *relay) int { return cmp.Compare(x.Handle, y.Handle) }) {
		k.buffer, k.received, k.consumed, k.consumedSent = nil, 0, 0, 0
		switch {
		case !k.started || k.recalled:
		case cancel:
			p.cancel(w, k)
		case p.link != nil:
			p.sendCall(callSubscribe, k.queue.ID(), k.describe) // a refusal comes as a cancel too
		}
	}
}

func (p *port) cancel(w *queue.Work, k *relay) {
	if delete(p.relays, k.Handle); k.started {
		k.Sink.Cancelled(w)
	}
}

// Resume implements queue.Remote.
func (p *port) Resume(w *queue.Work, c *queue.Consumer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.relays[c.Handle]; k != nil {
		k.parked = false
		p.pump(w, k)
	}
}

// Recall implements queue.Remote.
func (p *port) Recall(c *queue.Consumer) {
	p.mu.Lock()
	k := p.relays[c.Handle]
	if k != nil && k.recalled {
		k = nil
	} else if k != nil {
		k.recalled = true
		p.sendGrant(k.Handle, 0, k.consumed)
	}
	p.part(k, callEcho)
}

// Unsubscribe implements queue.Remote.
func (p *port) Unsubscribe(_ *queue.Work, c *queue.Consumer) (last bool) {
	p.mu.Lock()
	k := p.relays[c.Handle]
	delete(p.relays, c.Handle)
	reply := p.part(k, callUnsubscribe)
	return len(reply) == 1 && reply[0] != 0
}

// part makes a call about a relay, which may be nil, gives back its buffer, unlocks
// mu and waits for the reply. If there is no service, there is no one to tell.
func (p *port) part(k *relay, op byte) []byte {
	if k == nil || p.link == nil {
		p.mu.Unlock()
		return nil
	}
	replied, changed := p.sendCall(op, k.queue.ID(), func(w *codec.Writer) { w.Uint(k.Handle) }), p.changed
	p.sendSettlements(settleAll(nil, k.queue.ID(), k.Handle, k.buffer, true))
	k.buffer = nil
	p.mu.Unlock()
	select {
	case r := <-replied:
		return r.payload
	case <-changed:
	case <-p.n.ctx.Done():
	}
	return nil
}

// Get implements queue.Remote.
func (p *port) Get(q *queue.Queue, noAck bool, take func(d *queue.Delivery, left int) int) (bool, error) {
	reply := p.call(callGet, q.ID(), func(*codec.Writer) {})
	if reply.err != nil || len(reply.payload) == 0 {
		return false, reply.err
	}
	r := &codec.Reader{Rest: reply.payload}
	left, d := int(r.Int()), queue.ReadDelivery(r)
	if r.Err != nil {
		return false, r.Err
	}
	d.Ref = p.mark(d.Ref, reply.generation)
	take(&d, left)
	p.mu.Lock()
	defer p.mu.Unlock()
	if noAck && reply.generation == p.generation {
		p.sendSettlements(settleAll(nil, q.ID(), 0, []queue.Delivery{d}, false))
	}
	return true, nil
}

// Forget implements queue.Remote.
func (p *port) Forget(w *queue.Work, q *queue.Queue) {
	n := p.n
	n.state.Lock()
	if n.stubs[q.ID()] == q {
		delete(n.stubs, q.ID())
		p.queues.Add(-1)
	}
	n.state.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.relays {
		if k.queue == q {
			p.cancel(w, k)
		}
	}
}
