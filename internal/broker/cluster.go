package broker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Cluster returns this node's part in its cluster, or nil if it stands alone.
func (b *Broker) Cluster() *cluster.Node { return b.cluster }

// ClusterName returns the name that the cluster has been given. Until then it is
// that of a lone node, or one that all the nodes of a cluster agree on.
func (b *Broker) ClusterName(node string) string {
	const enough = 8
	if b.cluster != nil && len(b.cluster.ID()) >= enough {
		node = "leveret-" + strings.ToLower(b.cluster.ID()[:enough])
	}
	return b.topology.ClusterName(node)
}

// Refresh makes the counts of queues on other nodes current.
func (b *Broker) Refresh() {
	if b.cluster != nil {
		b.cluster.Survey(nil)
	}
}

// AnswerWith sets what answers the questions that other nodes pass to
// cluster.Node.Survey.
func (b *Broker) AnswerWith(answer func(question []byte) []byte) { b.answer.Store(&answer) }

// joinCluster comes before the topology is restored. The section is the manifest's.
func (b *Broker) joinCluster(o *cluster.Options, section []byte) (err error) {
	if o == nil && len(section) > 0 {
		name, err := cluster.Owner(section)
		if err != nil {
			return err
		}
		return fmt.Errorf("it belongs to node '%s' of a cluster: start it with its node and peers settings", name)
	}
	if o == nil {
		return nil
	}
	if b.cluster, err = cluster.New(*o, host{b}, b.store, b.topology, b.log); err != nil {
		return err
	}
	return b.cluster.Restore(section)
}

func (b *Broker) clusterSection() []byte {
	if b.cluster == nil {
		return nil
	}
	return b.cluster.Checkpoint()
}

func (b *Broker) clusterAlarm() string {
	if b.cluster == nil {
		return ""
	}
	return b.cluster.Alarm()
}

// keepHouse does, in a cluster, what needs other nodes and so must not hold up
// start-up or checkpoints.
func (b *Broker) keepHouse(first FirstUser) {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for replaced := false; ; {
		select {
		case <-ticker.C:
		case <-b.checkpointer.quit:
			return
		}
		if !b.cluster.Current() {
			continue
		}
		replaced = replaced || b.replaceGuest(first) == nil
		if b.cluster.Leads() {
			b.Refresh()
			b.tidyLost()
		}
	}
}

// maxReplicatedTransaction bounds a transaction that is one Raft entry. While an
// entry travels, heartbeats wait behind it.
const maxReplicatedTransaction = 32 << 20

// checkOneSite refuses a transaction, of that many bytes, that could not be all or nothing.
func checkOneSite(batch *queue.Batch, size int64) error {
	targets := batch.Targets()
	if len(targets) == 0 {
		return nil
	}
	first := targets[0].Queue
	replicated := first.Owner().(*topology.Queue).Place.Group != 0
	if replicated && size > maxReplicatedTransaction {
		return wire.Errorf(wire.PreconditionFailed, "transaction is larger than the limit of %d bytes for a quorum queue in a cluster", maxReplicatedTransaction)
	}
	// Which quorum queues share a group is the cluster's own affair, so none are taken to.
	if i := slices.IndexFunc(targets[1:], func(t *queue.Target) bool { return replicated || t.Queue.Remote() != first.Remote() }); i >= 0 {
		return wire.Errorf(wire.PreconditionFailed, "transaction not committed: in a cluster it can involve one quorum queue, "+
			"or classic queues of one node, but not both %s and %s", first.Owner(), targets[1+i].Queue.Owner())
	}
	return nil
}

// host is the broker as its cluster sees it.
type host struct{ *Broker }

func (h host) Checkpoint() error { return h.checkpointer.now() }

func (h host) LocalAlarm() string {
	h.checkpointer.lagging() // replicas fill the journal too
	switch {
	case h.gate.forced.Load():
		return AlarmForced
	case h.diskAlarm():
		return AlarmDisk
	case h.memorySpent():
		return AlarmMemory
	}
	return ""
}

func (h host) AwaitRoom(cancel <-chan struct{}) { h.await(h.hasRoom, cancel, nil) }

func (h host) ReviewAccess() { h.reviewSessions(func(*Session) bool { return true }) }

func (h host) Abandoned(q *topology.Queue) {
	if q.AutoDelete && !h.stopping.Load() {
		w := h.Work()
		defer w.Finish()
		_, _, _ = h.topology.DeleteQueue(w, q, queue.IfUnused) // a new consumer has saved it
	}
}

func (h host) Answer(question []byte) []byte {
	if answer := h.answer.Load(); answer != nil {
		return (*answer)(question)
	}
	return nil
}

func (h host) Fail(err error) { h.fail(err) }
