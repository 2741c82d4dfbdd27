package broker

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/store/manifest"
)

// Salvage is what a node of a cluster has to go on with alone.
type Salvage struct {
	Node   string          `json:"node"`
	Queues []SalvagedQueue `json:"queues"`
}

// SalvagedQueue is a durable queue. One that had no copy on the node is left empty.
type SalvagedQueue struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	HadCopy  bool   `json:"had_copy"`
	Messages int    `json:"messages"`
}

// Detach makes the data directory of a stopped node that of a lone one, whose
// replicas are its own queues. It is for when the cluster's majority is lost for
// good. It does so in one step, and only if approve returns nil.
func Detach(o Options, approve func(*Salvage) error) error {
	m, err := manifest.Read(o.FS)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("it is not a data directory")
	case err != nil:
		return err
	case len(m.Cluster) == 0:
		return errors.New("it does not belong to a cluster")
	}
	o.Cluster = &cluster.Options{Offline: true}
	if o.Cluster.Name, err = cluster.Owner(m.Cluster); err != nil {
		return err
	}
	b, err := open(o, func(b *Broker, _ Options, _ manifest.Manifest) error {
		if err := b.cluster.ApplyEverything(); err != nil {
			return err
		}
		if err := approve(b.salvage()); err != nil {
			return err
		}
		b.cluster.Close()
		b.topology.Leave()
		b.cluster, b.checkpointer.b = nil, b
		return b.checkpointer.checkpoint(b.journal.End(), false)
	})
	if err != nil {
		return err
	}
	return b.release()
}

func (b *Broker) salvage() *Salvage {
	s := &Salvage{Node: b.cluster.Name, Queues: []SalvagedQueue{}}
	for v := range b.topology.VHosts() {
		for q := range v.Queues() {
			if !q.Persists() {
				continue
			}
			found := SalvagedQueue{VHost: v.Name, Name: q.Name, HadCopy: b.cluster.Holds(q.Place)}
			if local := q.Local(); local != nil {
				found.Messages = local.Stats().Ready
			}
			s.Queues = append(s.Queues, found)
		}
	}
	slices.SortFunc(s.Queues, func(x, y SalvagedQueue) int {
		return cmp.Or(cmp.Compare(x.VHost, y.VHost), cmp.Compare(x.Name, y.Name))
	})
	return s
}
