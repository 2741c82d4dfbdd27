// Package stats keeps a node's totals, rates and history, and from those says
// what hardware its traffic needs.
//
// What stays true:
//
//   - Nothing here runs on a message's path. Queues count for themselves, and
//     the tracker visits those that have changed: ten times a second while any
//     does, or less if very many do, and whenever it is asked, so that what it answers is exact.
//   - An idle node is not looked at, and an idle queue is neither visited nor
//     given more history. One that was only declared has no record at all.
//   - History is bounded. It coarsens with age, sooner if there is much of it,
//     but sums and peaks stay exact at any grain (timeline.go).
//
// The tracker's lock is taken before a queue's, and never under one.
package stats

import (
	"log/slog"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wake"
)

// Memory goes on falling for some minutes after the last message, so a node that
// has gone quiet is looked at again after pauses that double between these.
const (
	firstPause = 4 * time.Second
	lastPause  = 5 * time.Minute
)

// The more queues change from one look to the next, the further apart looks are.
// Up to half a second apart, a burst that short still falls within one second.
const crowd, throng = 500, 4000

// Tracker is the statistics of one node. Its methods may be called concurrently.
type Tracker struct {
	broker  *broker.Broker
	log     *slog.Logger
	started int64
	meters  meters
	changed wake.Signal // tells the saver that there is something new
	stop    chan struct{}
	running sync.WaitGroup

	mu       sync.Mutex
	now      int64  // of the last look
	asleep   bool   // nothing has happened since the last look, until just now
	visits   int    // to queues, in the last look
	since    second // when history begins
	recorder recorder
	node     nodeRecord
	share    share
	vhosts   map[*topology.VHost]*vhostRecord
	touched  []*vhostRecord // since the last look
}

// Start begins to track b, whose Changes and Traffic it takes from here on, with
// the history that the data directory holds. The caller must Stop it before
// closing b.
func Start(b *broker.Broker, log *slog.Logger) *Tracker {
	now := b.Now()
	t := &Tracker{
		broker: b, log: log, started: now, changed: wake.New(), stop: make(chan struct{}),
		asleep: true, since: secondAt(now), vhosts: map[*topology.VHost]*vhostRecord{},
	}
	t.recorder.node = &t.node.timeline
	t.meters.start(now)
	// What recovery has brought back is where things stand, not a change.
	t.look()
	t.node.QueuesCreated, t.node.QueuesDeleted, t.share.created, t.share.deleted = 0, 0, 0, 0
	t.node.present[QueuesCreated], t.node.present[QueuesDeleted] = 0, 0
	t.recorder.started = true
	t.load()
	t.running.Go(t.run)
	t.running.Go(t.saveRarely)
	return t
}

// Stop ends the tracking and saves the history. What is known can still be read.
func (t *Tracker) Stop() {
	close(t.stop)
	t.running.Wait()
	t.save()
}

// Started is when the node was.
func (t *Tracker) Started() time.Time { return t.broker.Wall(t.started) }

func (t *Tracker) run() {
	queues, sockets := t.broker.Store().Changed(), t.broker.Traffic()
	timer := time.NewTimer(firstPause)
	defer timer.Stop()
	for pause := firstPause; ; {
		select {
		case <-t.stop:
			return
		case <-timer.C:
			t.tick(false)
			if pause *= 2; pause < lastPause {
				timer.Reset(pause)
			}
			continue
		case <-queues:
		case <-sockets:
		}
		// The signals are left unread in between, which is when they cost senders least.
		for busy := true; busy; {
			pace := t.tick(true)
			timer.Reset(pace - time.Duration(t.broker.Now())%pace)
			select {
			case <-t.stop:
				return
			case <-timer.C:
			case <-t.broker.Store().Crowded():
			}
			busy = signalled(queues)
			busy = signalled(sockets) || busy
		}
		t.tick(false)
		pause = firstPause
		timer.Reset(pause)
	}
}

func signalled(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// tick looks, and returns how often to do so.
func (t *Tracker) tick(busy bool) (pace time.Duration) {
	t.mu.Lock()
	t.look()
	pace = t.pace()
	t.asleep = !busy
	now, moved := t.now, t.node.present[In]+t.node.present[Out]+t.node.present[Acked]
	t.mu.Unlock()
	t.meters.read(t.broker, now, moved)
	if busy {
		t.changed.Send()
	}
	return pace
}

// pace returns how often to look, going by the last look.
func (t *Tracker) pace() time.Duration {
	switch {
	case t.visits > throng:
		return time.Second
	case t.visits > crowd:
		return time.Second / 2
	default:
		return slotLength
	}
}

// look brings everything up to date.
func (t *Tracker) look() {
	r, before := &t.recorder, t.now
	t.now, t.visits = t.broker.Now(), 0
	now := slotAt(t.now)
	// What is found on waking has just happened. What a tick finds happened in
	// the slot that it ends, or in all of those that it ends if it is late.
	if t.asleep {
		r.from, r.to = now, now
	} else {
		r.to = max(r.from, now-1)
	}
	t.broker.Store().Changes(func(q *queue.Queue, s queue.Stats) {
		t.visits++
		t.observe(q.Owner().(*topology.Queue), &s)
	})
	for _, v := range t.touched {
		next := ValuesOf(&v.Stats)
		r.record(v, &next)
		v.present, v.touched = next, false
	}
	clear(t.touched)
	t.touched = t.touched[:0]

	newSecond := secondAt(before) != secondAt(t.now)
	t.observeNode(newSecond)
	r.from, r.to = now, now
	if newSecond {
		r.cool()
	}
}
