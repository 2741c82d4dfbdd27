package cluster

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

const (
	// portWindow is how many bytes may await one site's answer before the
	// connections that add to them must wait.
	portWindow = 8 << 20
	// How long a publish, and a call, wait for a group to have a leader.
	parcelPatience = 30 * time.Second
	callPatience   = 10 * time.Second
)

// port is this node's way to one site. It implements queue.Remote.
type port struct {
	n          *Node
	site       site
	queues     atomic.Int64
	unanswered atomic.Int64 // bytes

	mu sync.Mutex
	route
	// generation counts the routes. It is written into the refs of deliveries, so
	// that an ack from before a change is never taken for another delivery's.
	generation uint64
	lastLink   *link
	lastEpoch  uint64
	changed    chan struct{} // closed when the route is
	closed     bool
	warned     time.Time

	number  uint64 // of the latest parcel, call or consumer
	parcels []*parcel
	relief  chan struct{} // closed when there is room in the window; nil if nobody waits
	calls   map[uint64]chan reply
	relays  map[uint64]*relay
	dirty   []*relay // those whose credit may have changed
}

// parcel is what has been forwarded, until it is answered.
type parcel struct {
	number     uint64
	head       []byte // whether it is atomic, and if so its settlements
	data       []byte
	generation uint64 // in which those were delivered
	items      []int
	outcome    *queue.Outcome
	atomic     bool
	sentIn     uint64    // the epoch, if it has been
	expires    time.Time // or zero, if it is patient
}

func newPort(n *Node, s site) *port {
	return &port{n: n, site: s, changed: make(chan struct{}), calls: map[uint64]chan reply{}, relays: map[uint64]*relay{}}
}

// send sends a frame, if there is a route. The caller holds mu.
func (p *port) send(kind frameKind, fill func(w *codec.Writer)) {
	if p.link != nil {
		p.link.send(kind, func(w *codec.Writer) {
			w.Uint(uint64(p.site.group))
			w.Uint(p.epoch)
			w.Uint(p.n.applying.Load())
			fill(w)
		})
	}
}

// steer gives the port its route, which mostly is the one that it has.
func (p *port) steer(r route) {
	p.mu.Lock()
	if p.site.group != 0 && r.link != nil && r.epoch < p.lastEpoch {
		r = route{} // a leader that does not know that it has been replaced
	}
	if r.link != nil && r != p.route && r.link == p.lastLink && r.epoch == p.lastEpoch {
		// The service has not seen this port start afresh, and only the lane's end tells it.
		r.link.close()
		r = route{}
	}
	if p.closed || r == p.route && (r.link != nil || len(p.parcels) == 0) {
		p.mu.Unlock()
		return
	}
	w := p.n.work()
	defer w.Finish()
	// A classic queue does not remember, across a restart, what it has been sent.
	restarted := p.site.group == 0 && r.link != nil && r.epoch != p.lastEpoch
	failed := p.takeParcels(func(pc *parcel) bool {
		return !pc.expires.IsZero() && (r.down || restarted && pc.sentIn != 0 || r.link == nil && time.Now().After(pc.expires))
	})
	if r != p.route {
		p.reroute(w, r, r.down || restarted && p.lastEpoch != 0)
	}
	p.mu.Unlock()
	p.refuse(failed)
}

func (p *port) reroute(w *queue.Work, r route, cancel bool) {
	if p.route = r; r.link != nil {
		p.lastLink, p.lastEpoch = r.link, r.epoch
	}
	p.generation++
	close(p.changed)
	p.changed = make(chan struct{})
	clear(p.calls)
	p.resubscribe(w, cancel)
	for _, pc := range p.parcels {
		p.sendParcel(pc)
	}
}

func (p *port) close() {
	p.mu.Lock()
	w := p.n.work()
	defer w.Finish()
	failed := p.takeParcels(func(*parcel) bool { return true })
	p.closed = true
	p.reroute(w, route{down: true}, true)
	p.mu.Unlock()
	p.refuse(failed)
}

// takeParcels removes the chosen parcels. The caller holds mu.
func (p *port) takeParcels(chosen func(*parcel) bool) (taken []*parcel) {
	p.parcels = slices.DeleteFunc(p.parcels, func(pc *parcel) bool {
		is := chosen(pc)
		if is {
			taken = append(taken, pc)
			p.answered(pc)
		}
		return is
	})
	return taken
}

func (p *port) answered(pc *parcel) {
	if p.unanswered.Add(-int64(len(pc.data))) < portWindow && p.relief != nil {
		close(p.relief)
		p.relief = nil
	}
}

// refuse answers parcels that have not got through. No lock may be held.
func (p *port) refuse(parcels []*parcel) {
	for _, pc := range parcels {
		pc.outcome.Settle(pc.items, queue.ErrUnavailable)
	}
	if len(parcels) == 0 || p.n.ctx.Err() != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.warned) > callPatience {
		p.warned = time.Now()
		p.n.log.Warn("publishes are being nacked: their queue's node is down, or its group has no leader", "node", p.site.node, "group", p.site.group)
	}
}

// Forward implements queue.Remote.
func (p *port) Forward(w *queue.Work, b *queue.Batch, targets []*queue.Target) {
	var packed codec.Writer
	pc := &parcel{items: b.Pack(&packed, targets), outcome: b.Later, atomic: b.Atomic}
	if !b.Patient {
		pc.expires = time.Now().Add(parcelPatience)
	}

	p.mu.Lock()
	settlements, whole := p.translate(w, targets)
	// What a client's acks have freed is there for what it has published since.
	if len(pc.items) > 0 {
		p.pumpDirty(w)
	}
	var err error
	switch {
	case len(pc.items) == 0 && !b.Atomic:
	case p.closed || p.down && !b.Patient:
		err = queue.ErrUnavailable
	case b.Atomic && !whole:
		err = errors.New(failureMoved)
	default:
		var head codec.Writer
		if head.Bool(b.Atomic); b.Atomic {
			writeSettlements(&head, settlements)
		} else {
			writeSettlements(&head, nil)
		}
		p.number++
		pc.number, pc.head, pc.data, pc.generation = p.number, head, packed, p.generation
		p.parcels = append(p.parcels, pc)
		p.sendParcel(pc)
		if p.unanswered.Add(int64(len(pc.data))) >= portWindow {
			if p.relief == nil {
				p.relief = make(chan struct{})
			}
			b.Later.Crowd(p.relief)
		}
	}
	if !b.Atomic {
		p.sendSettlements(settlements)
	}
	p.mu.Unlock()
	if errors.Is(err, queue.ErrUnavailable) {
		p.refuse([]*parcel{pc})
	} else if err != nil {
		pc.outcome.Settle(pc.items, err)
	}
}

func (p *port) sendParcel(pc *parcel) {
	p.send(frameParcel, func(w *codec.Writer) {
		w.Uint(pc.number)
		w.Bool(pc.generation != p.generation)
		*w = append(append(*w, pc.head...), pc.data...)
		pc.sentIn = p.epoch
	})
}

func (p *port) sendSettlements(list []settlement) {
	if len(list) > 0 {
		p.send(frameSettle, func(w *codec.Writer) { writeSettlements(w, list) })
	}
}

// handleAnswer handles a frame that comes back on a client lane.
func (n *Node) handleAnswer(l *link, kind frameKind, r *codec.Reader) {
	switch kind {
	case frameStats:
		n.takeReports(r)
		return
	case frameRefresh:
		n.reporter.answered(r)
		return
	default:
	}
	group, epoch := uint32(r.UpTo(math.MaxUint32)), r.Uint()
	n.state.Lock()
	p := n.ports[site{group: group}]
	for _, peer := range n.peers {
		if group == 0 && peer.client == l {
			p = n.ports[site{node: peer.name}]
		}
	}
	n.state.Unlock()
	if p == nil {
		return
	}
	w := n.work()
	defer w.Finish()
	p.mu.Lock()
	var then func()
	switch {
	case p.link != l || p.epoch != epoch:
	case kind == frameResult:
		then = p.takeResult(r)
	case kind == frameDeliveries:
		p.takeDeliveries(w, r)
	case kind == frameCancel:
		if k := p.relays[r.Uint()]; k != nil {
			p.cancel(w, k)
		}
	case kind == frameReply:
		if id := r.Uint(); p.calls[id] != nil {
			p.calls[id] <- reply{err: queue.Refusal(r.Byte()), payload: r.Rest, generation: p.generation}
			delete(p.calls, id)
		}
	default:
		r.Fail()
	}
	if p.mu.Unlock(); then != nil {
		then()
	}
}

// takeResult returns what is to be done once the lock is released.
func (p *port) takeResult(r *codec.Reader) func() {
	number, failure := r.Uint(), r.Text()
	if len(p.parcels) == 0 || p.parcels[0].number != number {
		return nil
	}
	pc := p.parcels[0]
	var refused []int
	var err error
	for range r.Count() {
		if i := int(r.UpTo(int64(len(pc.items) - 1))); r.Err == nil {
			refused = append(refused, pc.items[i])
		}
	}
	if r.Err != nil {
		return nil
	}
	if failure != "" {
		refused = pc.items
		if pc.atomic {
			err = errors.New(failure)
		}
	}
	p.parcels[0], p.parcels = nil, p.parcels[1:]
	p.answered(pc)
	return func() { pc.outcome.Settle(refused, err) }
}

type reply struct {
	err        error
	payload    []byte
	generation uint64
}

// sendCall sends a call, and returns where its reply goes. The caller holds mu.
func (p *port) sendCall(op byte, q queue.ID, fill func(w *codec.Writer)) <-chan reply {
	p.number++
	id, replied := p.number, make(chan reply, 1)
	p.calls[id] = replied
	p.send(frameCall, func(w *codec.Writer) {
		w.Uint(id)
		w.Byte(op)
		w.Uint(uint64(q))
		fill(w)
	})
	return replied
}

// call makes a call of whichever service there is, and again if that one ends
// first. Fill is called under mu.
func (p *port) call(op byte, q queue.ID, fill func(w *codec.Writer)) reply {
	for deadline := time.Now().Add(callPatience); ; {
		var replied <-chan reply
		var timeout <-chan time.Time
		p.mu.Lock()
		down, changed := p.down, p.changed
		if p.link != nil {
			replied = p.sendCall(op, q, fill)
		} else {
			timeout = time.After(time.Until(deadline))
		}
		p.mu.Unlock()
		if down {
			return reply{err: queue.ErrUnavailable}
		}
		select {
		case r := <-replied:
			return r
		case <-changed:
		case <-timeout:
			return reply{err: queue.ErrUnavailable}
		case <-p.n.ctx.Done():
			return reply{err: queue.ErrUnavailable}
		}
	}
}

// Ask implements queue.Remote.
func (p *port) Ask(q *queue.Queue, request []byte) ([]byte, error) {
	r := p.call(callAsk, q.ID(), func(w *codec.Writer) { *w = append(*w, request...) })
	return r.payload, r.err
}
