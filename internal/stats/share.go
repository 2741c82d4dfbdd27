package stats

import (
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// In a cluster every node tracks every queue, so that each can show the whole. Who
// adds up the nodes needs each queue counted once: by the node that serves it.

// share is the counters that have grown while this node served their queues.
type share struct {
	Totals
	created, deleted uint64
}

func (t *Tracker) observeShare(q *topology.Queue, from, to queue.Counters) {
	if t.broker.Cluster() != nil && from != to && q.ServedHere() {
		t.share.of(q.Annex.Role).move(&queue.Stats{Counters: from}, &queue.Stats{Counters: to})
	}
}

// observeEvent counts a listed queue's beginning or end. It may have no leader at
// either, so these fall to the node that leads the cluster.
func (t *Tracker) observeEvent(events *uint64) {
	if n := t.broker.Cluster(); n != nil && n.Leads() {
		*events++
	}
}

// Share is Node, with only those queues that this node serves.
func (t *Tracker) Share() Node {
	t.lock()
	n, own := t.node.Node, t.share
	t.mu.Unlock()
	if t.broker.Cluster() == nil {
		return n
	}
	own.Replying = n.Replying // others' are not tracked
	n.Totals, n.QueuesCreated, n.QueuesDeleted = own.Totals, own.created, own.deleted
	count := func(q *topology.Queue) bool {
		if q.ServedHere() {
			levels := q.Local().Stats()
			levels.Counters = queue.Counters{}
			n.of(q.Annex.Role).add(&Sum{1, levels})
		}
		return true
	}
	for v := range t.broker.Topology().VHosts() {
		v.Queues()(count)
		v.Annexes()(count)
	}
	return n
}
