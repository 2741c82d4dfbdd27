package cluster

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
)

// A node whose journal has a hole may have forgotten votes and entries, and must
// never speak under its old number again. A repair makes it, to the others, a node
// that has lost its disk. It keeps its classic queues, and the topology that names
// them until a snapshot brings that up to date.

// Copies returns how many nodes hold the queues in a place, as far as an offline
// node knows. For the zero Place that is the number of members.
func (n *Node) Copies(place topology.Place) int {
	var plan Plan
	encoded, _ := n.topology.Plan()
	if json.Unmarshal(encoded, &plan) != nil {
		return 0 // it has not caught up with its cluster yet
	}
	if g := plan.group(place.Group); g != nil {
		return len(g.Replicas)
	}
	return 0
}

// Joined reports whether the node is a member of a cluster, or has been.
func (n *Node) Joined() bool { return n.Number() != 0 || n.identity.Load().Rejoins != "" }

// Rewind prepares an offline node's Checkpoint for a journal that starts again.
// With forget, it also drops its groups, its replicas' messages and its number.
func (n *Node) Rewind(forget bool) {
	if n.recorded = 0; !forget {
		return
	}
	clear(n.groups)
	w := n.work()
	defer w.Finish()
	for _, stub := range n.stubs {
		if replica := stub.Local(); replica != nil {
			replica.Clear(w)
		}
	}
	if was := n.identity.Load(); was.Cluster != "" {
		n.identity.Store(&identity{Name: was.Name, Incarnation: rand.Uint64(), Rejoins: was.Cluster})
	}
}

// rejoin is tryToForm for a node that has been repaired. What it has is out of
// date, so it joins the cluster that it was in, and never founds one.
func (n *Node) rejoin(cluster string, others []hello) error {
	if others = slices.DeleteFunc(others, func(h hello) bool { return h.Cluster != cluster }); len(others) == 0 {
		return errors.New("this node has been repaired, and no node of its cluster answers")
	}
	return n.joinThrough(others)
}
