package stats

import (
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// queueRecord is what a queue's Tracking holds once the queue has been of use.
type queueRecord struct {
	stats queue.Stats // its LastUsed is when anything last changed
	timeline
}

func (r *queueRecord) values() Values { return ValuesOf(&r.stats) }

// unused is what a queue's Tracking holds before that. It is nil until the queue
// has been counted.
type unused struct{}

// blank stands in for the record of a queue that has none. It is only read.
var blank queueRecord

func recordOf(q *topology.Queue) *queueRecord {
	if r, ok := q.Tracking.(*queueRecord); ok {
		return r
	}
	return &blank
}

// ownRecord returns a record that is q's alone.
func ownRecord(q *topology.Queue) *queueRecord {
	r := recordOf(q)
	if r == &blank {
		r = new(queueRecord)
		q.Tracking = r
	}
	return r
}

// summary is the history of many queues together.
type summary struct {
	timeline
	present Values
}

func (s *summary) values() Values { return s.present }

type vhostRecord struct {
	summary
	Totals
	touched bool
}

type nodeRecord struct {
	summary
	Node
}

// observe takes in a queue's counts, which are no older than the last ones.
func (t *Tracker) observe(q *topology.Queue, s *queue.Stats) {
	v, role := t.vhost(q.VHost), q.Annex.Role
	sums := [...]*Sum{v.of(role), t.node.of(role)}
	count := func(n int, events, share *uint64) {
		sums[0].Queues += n
		sums[1].Queues += n
		if role == topology.Listed {
			*events++
			t.observeEvent(share)
		}
	}
	r := recordOf(q)
	if q.Tracking == nil {
		count(1, &t.node.QueuesCreated, &t.share.created)
	}
	deleted := s.Deleted
	if deleted {
		count(-1, &t.node.QueuesDeleted, &t.share.deleted)
		*s = queue.Stats{Counters: s.Counters}
	}
	if s.LastUsed = r.stats.LastUsed; *s != r.stats {
		sums[0].move(&r.stats, s)
		sums[1].move(&r.stats, s)
		t.observeShare(q, r.stats.Counters, s.Counters)
		if !v.touched {
			v.touched, t.touched = true, append(t.touched, v)
		}
		if !deleted {
			t.update(q, s)
		}
	}
	if deleted && r != &blank {
		t.recorder.forget(&r.timeline)
	}
	if deleted || q.Tracking == nil {
		q.Tracking = unused{}
	}
}

func (t *Tracker) update(q *topology.Queue, s *queue.Stats) {
	r := ownRecord(q)
	if q.Annex.Role == topology.Listed {
		next := ValuesOf(s)
		t.recorder.record(r, &next)
	}
	r.stats = *s
	r.stats.LastUsed = t.now
}

func (t *Tracker) vhost(v *topology.VHost) *vhostRecord {
	r := t.vhosts[v]
	if r == nil {
		r = new(vhostRecord)
		t.vhosts[v] = r
	}
	return r
}

// observeNode takes in the node's own counts, and if measure is set asks the
// system for memory and disk as well.
func (t *Tracker) observeNode(measure bool) {
	n := &t.node
	n.Broker = t.broker.Counters()
	if measure {
		n.Memory = residentMemory()
		if free, total, limit, err := t.broker.Disk(); err == nil { // or else the last ones stand
			n.DiskFree, n.DiskTotal, n.DiskFreeLimit = free, total, limit
		}
	}
	next, c := ValuesOf(&n.Stats), &n.Broker
	next[In], next[BytesIn], next[BytesOut] = int64(c.Received), int64(c.BytesIn), int64(c.BytesOut)
	next[Out] += int64(deliveries(&n.Replying.Stats))
	next[Memory], next[DiskFree] = n.Memory, n.DiskFree
	for _, annex := range n.annexes() {
		next[Disk] += annex.Disk
	}
	next[Confirmed], next[Dropped], next[Returned] = int64(c.Confirmed), int64(c.Dropped), int64(c.Returned)
	next[ConnectionsOpened], next[ConnectionsClosed] = int64(c.ConnectionsOpened), int64(c.ConnectionsClosed)
	next[ChannelsOpened], next[ChannelsClosed] = int64(c.ChannelsOpened), int64(c.ChannelsClosed)
	next[QueuesDeclared] = int64(c.QueuesDeclared)
	next[QueuesCreated], next[QueuesDeleted] = int64(n.QueuesCreated), int64(n.QueuesDeleted)
	t.recorder.record(n, &next)
	n.present = next
}
