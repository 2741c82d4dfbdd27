package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/leveret-mq/leveret/internal/topology"
)

// Loss is what goes with a node that is removed: its classic queues. All else is replicated.
type Loss struct {
	Queues []LostQueue // the fullest first
	// Stale says that the node does not answer, so the counts are the last that it reported.
	Stale bool
}

// LostQueue is one of them.
type LostQueue struct {
	*topology.Queue
	// Messages are ready, unacked or waiting for a retry.
	Messages int
	// Counted is false if the node has said nothing of the queue since this one started.
	Counted bool
}

func (n *Node) lossOf(node string, answers bool) Loss {
	loss := Loss{Stale: !answers}
	for v := range n.topology.VHosts() {
		for q := range v.Queues() {
			if q.Place.Node != node {
				continue
			}
			lost := LostQueue{Queue: q, Counted: answers || !q.Unheard()}
			for _, part := range []*topology.Queue{q, v.Annex(q.Retries())} {
				if part != nil {
					stats := part.Stats()
					lost.Messages += stats.Ready + stats.Unacked
				}
			}
			loss.Queues = append(loss.Queues, lost)
		}
	}
	slices.SortFunc(loss.Queues, func(x, y LostQueue) int {
		return cmp.Or(cmp.Compare(y.Messages, x.Messages), cmp.Compare(x.VHost.Name, y.VHost.Name), cmp.Compare(x.Name, y.Name))
	})
	return loss
}

// Messages is the sum of the counts that are known.
func (l Loss) Messages() (sum int) {
	for _, q := range l.Queues {
		sum += q.Messages
	}
	return sum
}

// String says how much it is, and how well that is known.
func (l Loss) String() string {
	queues, messages := english.Plural(len(l.Queues), "classic queue", ""), english.Plural(l.Messages(), "message", "")
	switch unknown := func(q LostQueue) bool { return !q.Counted }; {
	case !l.Stale || len(l.Queues) == 0:
		return queues + " with " + messages
	case slices.ContainsFunc(l.Queues, unknown):
		return queues + " with an unknown number of messages (the node does not answer)"
	}
	return queues + " with " + messages + " at the node's last report (it does not answer)"
}

// largest names the first few queues, with their counts.
func (l Loss) largest() string {
	const few = 5
	var names []string
	for _, q := range l.Queues[:min(len(l.Queues), few)] {
		count := "unknown"
		if q.Counted {
			count = strconv.Itoa(q.Messages)
		}
		names = append(names, fmt.Sprintf("%s (%s)", q.Queue, count))
	}
	if more := len(l.Queues) - few; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
