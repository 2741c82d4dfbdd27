package cluster

import (
	"math"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// relayBytes is how much may be on its way to one consumer on another node.
const relayBytes = 1 << 20

// The calls that a port makes, and waits for the reply to.
const (
	callSubscribe = iota
	callUnsubscribe
	callGet
	callAsk
	callEcho // its reply follows all that the service has sent so far
)

// sink is a consumer on another node. Every delivery to it is unacked until that
// node says otherwise, so nothing is lost on the way.
type sink struct {
	queue.Consumer
	t      *tenant
	handle uint64
	queue  *queue.Queue

	subscribed bool // guarded by the service's mutex

	// Guarded by the tenant's. All of these only grow, bar limit.
	sent, limit         uint64
	bytesSent, consumed uint64
	parked              bool
}

func (k *sink) room() bool { return k.sent < k.limit && k.bytesSent-k.consumed < relayBytes }

// Take implements queue.Sink.
func (k *sink) Take(f *queue.Feed) bool {
	t := k.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := k.next(f); d != nil {
		t.send(frameDeliveries, func(w *codec.Writer) {
			w.Uint(uint64(k.queue.ID()))
			w.Uint(k.handle)
			for ; d != nil; d = k.next(f) {
				before := len(*w)
				queue.AppendDelivery(w, d)
				f.Sent(len(*w) - before)
			}
		})
	}
	k.parked = !k.room()
	return !k.parked
}

// next takes a delivery, if there is room. It is held from then on, even if the
// lane has ended and it is never sent, so that evict gives it back.
func (k *sink) next(f *queue.Feed) *queue.Delivery {
	if !k.room() {
		return nil
	}
	d := f.Next()
	if d != nil {
		k.t.hold(k.queue, k.handle, d.Ref)
		k.sent, k.bytesSent = k.sent+1, k.bytesSent+uint64(len(d.Body))
	}
	return d
}

func (t *tenant) hold(q *queue.Queue, handle uint64, ref queue.Ref) {
	s := ref.Span()
	t.held[holding{q.ID(), handle, s.Base}] |= s.Mask
}

// Credit implements queue.Sink.
func (k *sink) Credit() int {
	k.t.mu.Lock()
	defer k.t.mu.Unlock()
	return int(min(max(k.limit, k.sent)-k.sent, math.MaxInt32))
}

// Subscribed implements queue.Sink. The call has waited for the position already.
func (k *sink) Subscribed(*queue.Work, journal.Position) {}

// Cancelled implements queue.Sink.
func (k *sink) Cancelled(*queue.Work) {
	k.t.mu.Lock()
	delete(k.t.sinks, k.handle)
	k.t.mu.Unlock()
	k.t.send(frameCancel, func(w *codec.Writer) { w.Uint(k.handle) })
}

func (k *sink) unsubscribe(w *queue.Work) (last bool) {
	return k.subscribed && k.queue.Unsubscribe(w, &k.Consumer)
}

func (n *Node) abandoned(q *queue.Queue) {
	n.wg.Go(func() { n.host.Abandoned(q.Owner().(*topology.Queue)) })
}

func (t *tenant) grant(r *codec.Reader) {
	handle, limit, consumed := r.Uint(), r.Uint(), r.Uint()
	t.mu.Lock()
	k, resume := t.sinks[handle], false
	if k != nil {
		k.limit, k.consumed = min(limit, k.sent+relayMessages), consumed // no relay asks for more
		if resume = k.parked && k.room(); resume {
			k.parked = false
		}
	}
	t.mu.Unlock()
	if resume {
		t.svc.do(func(w *queue.Work) { k.queue.Resume(w, &k.Consumer) })
	}
}

// call carries out a call, once what was sent before it has taken effect. Whatever
// follows on the lane is another client's, and need not wait.
func (t *tenant) call(r *codec.Reader) {
	svc := t.svc
	id, op, q := r.Uint(), r.Byte(), svc.find(queue.ID(r.Uint()))
	reply := func(payload []byte, err error) {
		if svc.ended() {
			return // what a service says as it ends may not be so, and the port asks the next one
		}
		t.send(frameReply, func(w *codec.Writer) {
			w.Uint(id)
			w.Byte(queue.RefusalCode(err))
			*w = append(*w, payload...)
		})
	}
	var run func()
	switch {
	case op == callEcho:
		reply(nil, nil)
		return
	case op == callUnsubscribe:
		reply(t.unsubscribe(r.Uint()), nil)
		return
	case q == nil:
		reply(nil, queue.ErrDeleted)
		return
	case op == callSubscribe:
		k := &sink{t: t, queue: q, handle: r.Uint(), limit: min(r.Uint(), relayMessages)}
		k.Sink, k.Priority, k.Exclusive, k.CountedNoAck = k, int64(r.Word()), r.Bool(), r.Bool()
		k.Prefetch = int(r.UpTo(math.MaxUint16))
		t.mu.Lock()
		t.sinks[k.handle] = k
		t.mu.Unlock()
		run = func() { reply(nil, t.subscribe(k)) }
	case op == callGet:
		run = func() { reply(t.get(q)) }
	default:
		request := r.Rest
		run = func() { reply(t.ask(q, request)) }
	}
	var before journal.Position
	if svc.group != 0 {
		before = svc.latest()
	}
	t.v.n.wg.Go(func() {
		if svc.await(before) {
			run()
		}
	})
}

// open waits until deliveries from q may leave, and then runs f unless the tenant has gone.
func (t *tenant) open(q *queue.Queue, f func(w *queue.Work) error) error {
	var at journal.Position
	err := queue.ErrUnavailable
	if t.svc.do(func(w *queue.Work) { at = q.Open(w) }) && t.svc.await(at) {
		t.svc.do(func(w *queue.Work) {
			if !t.evicted {
				err = f(w)
			}
		})
	}
	return err
}

func (t *tenant) subscribe(k *sink) error {
	return t.open(k.queue, func(w *queue.Work) error {
		t.mu.Lock()
		wanted := t.sinks[k.handle] == k
		t.mu.Unlock()
		if !wanted {
			return nil
		}
		err := k.queue.Subscribe(w, &k.Consumer)
		if k.subscribed = err == nil; err != nil {
			k.Cancelled(w)
		}
		return err
	})
}

func (t *tenant) unsubscribe(handle uint64) (reply codec.Writer) {
	t.svc.do(func(w *queue.Work) {
		t.mu.Lock()
		k := t.sinks[handle]
		delete(t.sinks, handle)
		t.mu.Unlock()
		reply.Bool(k != nil && k.unsubscribe(w))
	})
	return reply
}

func (t *tenant) get(q *queue.Queue) (reply codec.Writer, err error) {
	err = t.open(q, func(w *queue.Work) error {
		_, err := q.Get(w, false, func(d *queue.Delivery, left int) int {
			reply.Int(int64(left))
			queue.AppendDelivery(&reply, d)
			t.mu.Lock()
			defer t.mu.Unlock()
			t.hold(q, 0, d.Ref)
			return len(reply)
		})
		return err
	})
	return reply, err
}

// ask answers a request, which may take long and so does not hold the service.
func (t *tenant) ask(q *queue.Queue, request []byte) ([]byte, error) {
	w := t.v.n.store.Work()
	reply, at, err := q.Answer(w, request)
	if w.Finish(); !t.svc.await(at) {
		err = queue.ErrUnavailable
	}
	return reply, err
}
