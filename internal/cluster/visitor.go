package cluster

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// On a client lane, a frame to a service begins with
//
//	group | epoch | the sender's topology index
//
// and one from a service with the first two. The rest is written and read where
// its kind is named. A frame for an epoch that has ended is dropped: the port
// learns of the next one from the nodes' status, and starts again.

// visitor is another node's client lane, or this node's own.
type visitor struct {
	n       *Node
	link    *link
	member  uint32
	boot    uint64
	tenants map[uint32]*tenant
	gone    chan struct{}
}

// serve reads a client lane.
func (n *Node) serve(l *link, caller *hello) error {
	v := &visitor{n: n, link: l, member: caller.Number, boot: caller.Boot, tenants: map[uint32]*tenant{}, gone: make(chan struct{})}
	n.state.Lock()
	p := n.peer(caller.Name)
	if p == nil {
		p = n.needPeer(caller.Name)
	}
	last := p.visitor
	p.visitor = v
	n.state.Unlock()
	defer close(v.gone)
	if last != nil {
		// What it held is given back first, so that messages keep their order.
		last.link.close()
		<-last.gone
	}
	n.reporter.everything.Store(true)

	err := l.each(v.handle)
	for _, t := range v.tenants {
		t.evict()
	}
	return err
}

func (v *visitor) handle(kind frameKind, r *codec.Reader) {
	n := v.n
	if kind == frameRefresh {
		v.answerSurvey(r)
		return
	}
	group, epoch, topology := uint32(r.UpTo(math.MaxUint32)), r.Uint(), r.Uint()
	if n.applied.Load() < topology && !n.await(time.Minute, func() bool { return n.applied.Load() >= topology || v.link.ctx.Err() != nil }) {
		v.link.close()
	}
	if v.link.ctx.Err() != nil {
		return
	}
	t := v.tenants[group]
	if t == nil || t.svc.epoch != epoch {
		n.state.Lock()
		svc := n.services[group]
		n.state.Unlock()
		if svc == nil || svc.epoch != epoch {
			return
		}
		t = newTenant(v, svc)
		v.tenants[group] = t
	}
	switch kind {
	case frameParcel:
		t.svc.do(func(w *queue.Work) { t.takeParcel(w, r) })
	case frameSettle:
		t.svc.do(func(w *queue.Work) { t.settle(w, readSettlements(r)) })
	case frameGrant:
		t.grant(r)
	case frameCall:
		t.call(r)
	default:
		r.Fail()
	}
}

// tenant is what one visitor has going on with one service.
type tenant struct {
	v   *visitor
	svc *service

	mu      sync.Mutex // taken after a queue's
	sinks   map[uint64]*sink
	held    map[holding]uint64 // the masks of its unacked messages
	results []result
	busy    bool // a goroutine is sending results
	evicted bool
}

// holding is a span that has gone to one consumer, or with handle 0 to a get.
type holding struct {
	queue  queue.ID
	handle uint64
	base   queue.Ref
}

func newTenant(v *visitor, svc *service) *tenant {
	return &tenant{v: v, svc: svc, sinks: map[uint64]*sink{}, held: map[holding]uint64{}}
}

func (t *tenant) send(kind frameKind, fill func(w *codec.Writer)) {
	t.v.link.send(kind, func(w *codec.Writer) {
		w.Uint(uint64(t.svc.group))
		w.Uint(t.svc.epoch)
		fill(w)
	})
}

// result is the answer to a parcel, which waits for its position.
type result struct {
	number  uint64
	at      journal.Position
	refused []int
	failure string
	// settlements are those of a transaction, to be made once it is committed. The
	// tenant holds them no longer, so the end of its lane does not requeue them.
	settlements *queue.Batch
}

// Why a transaction fails at its service.
const (
	failureMoved   = "its deliveries have been requeued, since the queue's leader has changed"
	failureUnknown = "the queue's leader has changed, and it is not known whether it had room"
)

// stamper is the log of one parcel's batch.
type stamper struct {
	svc   *service
	batch *queue.Batch
	stamp stamp
}

func (s *stamper) refused() (items []int) {
	for i := range s.batch.Items {
		if s.batch.Items[i].Refused {
			items = append(items, i)
		}
	}
	return items
}

func (s *stamper) Append(record []byte) journal.Position {
	s.stamp.refused = s.stamp.refused || len(s.refused()) > 0
	return s.svc.append(record, s.stamp)
}

var batches = sync.Pool{New: func() any { return new(queue.Batch) }}

func (t *tenant) takeParcel(w *queue.Work, r *codec.Reader) {
	svc, b := t.svc, batches.Get().(*queue.Batch)
	defer batches.Put(b)
	defer b.Reset()
	number, resent, atomic, settlements := r.Uint(), r.Bool(), r.Bool(), readSettlements(r)
	if r.More() {
		b.Unpack(r, svc.find)
	}
	if r.Err != nil {
		return
	}
	log := &stamper{svc, b, stamp{member: t.v.member, boot: t.v.boot, number: number}}
	if svc.group != 0 {
		b.Log = log
	}
	res := result{number: number}
	switch {
	case svc.senders.has(log.stamp):
		// Which items were refused the first time is not kept, so if any may have been, all are.
		if res.at = svc.latest(); number <= svc.senders[t.v.member].refused {
			res.failure = failureUnknown
		}
		t.answer(res)
		return
	case !atomic:
		res.at = w.Commit(b)
	case resent && len(settlements) > 0:
		res.failure = failureMoved
	default:
		t.add(b, settlements, false)
		var full *queue.Queue
		if res.at, full = w.CommitAll(b); full != nil {
			res.failure = full.Owner().String() + " is full"
		} else if svc.group != 0 && len(settlements) > 0 {
			res.settlements = new(queue.Batch)
			t.add(res.settlements, settlements, true)
		} else {
			t.add(new(queue.Batch), settlements, true)
		}
	}
	if res.refused = log.refused(); res.failure != "" && svc.group != 0 {
		log.stamp.refused = true
		res.at = log.Append(nil)
	}
	log.stamp.refused = res.failure != "" || len(res.refused) > 0
	svc.senders.note(log.stamp)
	t.answer(res)
}

func (t *tenant) answer(res result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.results = append(t.results, res); !t.busy {
		t.busy = true
		t.v.n.wg.Go(t.sendResults)
	}
}

// sendResults answers parcels in order. Holding an answer back while the node has
// no room is what slows down publishers on other nodes.
func (t *tenant) sendResults() {
	for {
		t.mu.Lock()
		results := t.results
		t.results, t.busy = nil, len(results) > 0
		t.mu.Unlock()
		if len(results) == 0 {
			return
		}
		for _, res := range results {
			if !t.svc.await(res.at) {
				return
			}
			if res.settlements != nil {
				t.svc.do(func(w *queue.Work) { w.Commit(res.settlements) })
			}
			if t.v.n.host.LocalAlarm() == "" { // an alarm reaches every publisher anyway
				t.v.n.host.AwaitRoom(t.v.link.ctx.Done())
			}
			t.send(frameResult, func(w *codec.Writer) {
				w.Uint(res.number)
				w.Text(res.failure)
				w.Int(int64(len(res.refused)))
				for _, i := range res.refused {
					w.Int(int64(i))
				}
			})
		}
	}
}

// settlement is a queue.Settlement as it travels.
type settlement struct {
	holding
	mask    uint64
	verdict queue.Verdict
}

func writeSettlements(w *codec.Writer, list []settlement) {
	w.Int(int64(len(list)))
	for _, s := range list {
		w.Uint(uint64(s.queue))
		w.Uint(s.handle)
		w.Uint(uint64(s.base))
		w.Word(s.mask)
		w.Byte(byte(s.verdict))
	}
}

func readSettlements(r *codec.Reader) []settlement {
	list := make([]settlement, r.Count())
	for i := range list {
		list[i] = settlement{holding{queue.ID(r.Uint()), r.Uint(), queue.Ref(r.Uint()) &^ 63}, r.Word(), queue.Verdict(r.UpTo(int64(queue.Moved)))}
	}
	return list
}

// add puts into b the settlements of messages that the tenant holds, and if they
// are final, no longer counts those as held.
func (t *tenant) add(b *queue.Batch, list []settlement, final bool) {
	var q *queue.Queue
	for _, s := range list {
		if q == nil || q.ID() != s.queue {
			q = t.svc.find(s.queue)
		}
		var by *queue.Consumer
		if s.verdict != queue.Moved {
			t.mu.Lock()
			if s.mask &= t.held[s.holding]; final {
				if t.held[s.holding] &^= s.mask; t.held[s.holding] == 0 {
					delete(t.held, s.holding)
				}
			}
			if k := t.sinks[s.handle]; k != nil {
				by = &k.Consumer
			}
			t.mu.Unlock()
		}
		if q != nil && s.mask != 0 {
			b.Target(q).Settle(queue.Span{Base: s.base, Mask: s.mask}, by, s.verdict)
		}
	}
}

func (t *tenant) settle(w *queue.Work, list []settlement) {
	b := batches.Get().(*queue.Batch)
	defer batches.Put(b)
	defer b.Reset()
	t.add(b, list, true)
	w.Commit(b)
}

// evict does for a lane that has ended what closing a channel does. Its messages go
// back before its consumers leave, so that whoever follows them skips nothing.
func (t *tenant) evict() {
	t.svc.do(func(w *queue.Work) {
		var all []settlement
		t.mu.Lock()
		sinks := slices.Collect(maps.Values(t.sinks))
		for _, k := range sinks {
			k.limit = 0
		}
		for h, mask := range t.held {
			all = append(all, settlement{h, mask, queue.Abandon})
		}
		t.evicted = true
		t.mu.Unlock()
		slices.SortFunc(all, func(x, y settlement) int {
			return cmp.Or(cmp.Compare(x.base, y.base), cmp.Compare(x.mask&-x.mask, y.mask&-y.mask))
		})
		t.settle(w, all)
		for _, k := range sinks {
			if k.unsubscribe(w) {
				t.v.n.abandoned(k.queue)
			}
		}
	})
}
