package amqp

import (
	"math"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// A consumer needs three kinds of credit: its own prefetch, its channel's, and
// room in its connection's output. When one runs out the queue stops offering
// it messages, and it waits where that kind comes back: flagged as full, among
// its channel's parked, or among its connection's runnable. Those that share
// credit are resumed in turn, so that none starves.
//
// Everything here needs the connection's mutex, bar resume and qos.

// quorumPrefetch is what a prefetch of 0 means on a quorum queue. It is RabbitMQ's cap,
// on which a worker that sets no limit may rely for its memory.
const quorumPrefetch = 2000

// resumable is a consumer, or a channel whose parked consumers may go on.
type resumable struct {
	consumer *consumer
	channel  *channel
}

func remaining(prefetch, unacked int) int {
	if prefetch == 0 {
		return math.MaxInt
	}
	return max(prefetch-unacked, 0)
}

// backedUp reports that the channel has too much output waiting for the disk.
func (ch *channel) backedUp() bool {
	return ch.behind != nil && ch.behind.size() >= ch.conn.outputCredit()
}

func (ch *channel) credit() int {
	if ch.backedUp() || ch.ledgerFull() {
		return 0
	}
	return remaining(ch.prefetch, ch.unacked)
}

// credit is how many messages both prefetch limits allow. A no-ack consumer uses
// none up, but waits with the others while the channel has none. Direct replies do
// not, since the handler that holds the last of the credit may be waiting for one.
func (k *consumer) credit() int {
	shared := k.ch.credit()
	if k.NoAck && (shared > 0 || k.ReplyAddress != "" && !k.ch.backedUp()) {
		return math.MaxInt
	}
	return min(shared, k.own())
}

// Credit implements queue.Sink.
func (k *consumer) Credit() int {
	k.ch.conn.mu.Lock()
	defer k.ch.conn.mu.Unlock()
	return k.credit()
}

// own is what the consumer's own prefetch allows.
func (k *consumer) own() int {
	if k.prefetch == 0 && k.Queue.Type == topology.Quorum {
		return remaining(quorumPrefetch, k.unacked)
	}
	return remaining(k.prefetch, k.unacked)
}

func (k *consumer) park() {
	switch {
	case k.own() == 0:
		k.full = true
	case k.ReplyAddress != "":
		k.ch.parkedReplies = k
		k.ch.reopen()
	case k.ch.credit() == 0 || k.ch.parked.len() > 0 && k.ch.prefetch > 0:
		k.ch.await(k)
		k.ch.reopen()
	default:
		k.ch.conn.runnable.push(resumable{consumer: k})
	}
}

// await puts k among the parked. The time that it has waited for its own credit counts.
func (ch *channel) await(k *consumer) {
	ch.parked.push(k)
	waiting := ch.parked.all()
	for i := len(waiting) - 1; i > 0 && waiting[i-1].since > k.since; i-- {
		waiting[i-1], waiting[i] = k, waiting[i-1]
	}
}

func (k *consumer) unpark() {
	if k.full && k.own() > 0 {
		k.full = false
		k.park()
	}
}

// reopen lets the channel's parked consumers go on, if it has credit.
func (ch *channel) reopen() {
	if k := ch.parkedReplies; k != nil && !ch.backedUp() {
		ch.parkedReplies = nil
		ch.conn.runnable.push(resumable{consumer: k})
	}
	if !ch.reopening && ch.parked.len() > 0 && ch.credit() > 0 {
		ch.reopening = true
		ch.conn.runnable.push(resumable{channel: ch})
	}
}

// nextParked takes the consumer that has waited longest for the channel's credit,
// or in its place one of the same queue that has a higher priority.
func (ch *channel) nextParked() *consumer {
	if waiting := ch.parked.all(); ch.ranked {
		best := 0
		for i, k := range waiting {
			if k.Queue == waiting[0].Queue && k.Priority > waiting[best].Priority {
				best = i
			}
		}
		k := waiting[best]
		copy(waiting[1:], waiting[:best])
		waiting[0] = k
	}
	return ch.parked.pop()
}

// withFellows appends k, which nextParked has returned, and those of its queue that wait
// right behind it. The queue then deals the credit out among them, a message at a time.
// Of a crowd it takes only as many as can be served, or each ack would cost a visit to all.
func (ch *channel) withFellows(group []*queue.Consumer, k *consumer) []*queue.Consumer {
	const crowd = 16
	most := crowd
	if k.Queue.IsStub() {
		most = 1 // it serves each as it is resumed
	} else if ch.parked.len() >= crowd {
		most = ch.credit()
	}
	group = append(group, &k.Consumer)
	for len(group) < most && ch.parked.len() > 0 && ch.parked.all()[0].Queue == k.Queue {
		group = append(group, &ch.parked.pop().Consumer)
	}
	return group
}

// nextRunnable fills group with consumers of one queue that were parked and have credit
// now. The queue is nil if there are none.
func (c *conn) nextRunnable(group []*queue.Consumer) (*topology.Queue, []*queue.Consumer) {
	for c.runnable.len() > 0 && !c.closing && c.out.size() < c.outputCredit()-c.inFlight {
		next := c.runnable.pop()
		k, ch := next.consumer, next.channel
		if ch != nil {
			if ch.reopening = false; ch.credit() == 0 {
				continue
			}
			k = ch.nextParked()
		}
		switch {
		case k.cancelled:
		case k.credit() == 0:
			k.park()
		case ch != nil:
			group = ch.withFellows(group, k)
		default:
			group = append(group, &k.Consumer)
		}
		if ch != nil {
			ch.reopen()
		}
		if len(group) > 0 {
			return k.Queue, group
		}
	}
	return nil, nil
}

// resume has the queues serve the consumers that can take messages again.
func (c *conn) resume(w *queue.Work) {
	var few [4]*queue.Consumer
	for {
		c.mu.Lock()
		q, group := c.nextRunnable(few[:0])
		if q == nil && c.runnable.len() > 0 {
			c.wake(w) // the writer goes on with the rest
		}
		c.mu.Unlock()
		if q == nil {
			return
		}
		q.Resume(w, group...)
	}
}

func (ch *channel) qos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	c := ch.conn
	ch.reply(0, &wire.BasicQosOk{})
	c.mu.Lock()
	if m.Global {
		ch.prefetch = int(m.PrefetchCount)
		ch.reopen()
	} else if ch.consumerPrefetch = int(m.PrefetchCount); c.client.qosReachesConsumers {
		for _, k := range ch.consumers {
			k.prefetch = ch.consumerPrefetch
			k.unpark()
		}
	}
	c.mu.Unlock()
	c.resume(c.turn.work)
	return nil
}
