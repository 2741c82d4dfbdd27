package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/topology"
)

// mostTroubled is how many queues the cluster's status names.
const mostTroubled = 1000

const standsAlone = "this node stands alone. To make it a cluster's first member, with its data, restart it with " +
	"--node NAME, --peers NAME=HOST:PORT,... for every node, and LEVERET_CLUSTER_SECRET; then start the others alike, with empty data directories"

func clusterRoutes() []route {
	return []route{
		get("/api/cluster", monitoring, getCluster).reaching(monitoredVHost),
		put("/api/cluster/nodes/{node}", administrator, administer(addNode)),
		del("/api/cluster/nodes/{node}", administrator, administer(removeNode)),
		put("/api/cluster/nodes/{node}/drain", administrator, administer(drainNode)),
		del("/api/cluster/nodes/{node}/drain", administrator, administer(drainNode)),
		post("/api/cluster/rebalance", administrator, administer(func(_ *request, n *cluster.Node) error { return n.Rebalance() })),
	}
}

// administer makes the handler of a change to the cluster.
func administer(change func(*request, *cluster.Node) error) func(*request) error {
	return func(r *request) error {
		n := r.broker.Cluster()
		if n == nil {
			return badRequest(standsAlone)
		}
		if err := change(r, n); err != nil {
			return err
		}
		r.server.Logger.Info("the cluster has been asked to change", "user", r.user.Name, "request", r.Method+" "+r.URL.RequestURI())
		return nil
	}
}

func addNode(r *request, n *cluster.Node) error {
	var given struct {
		Address string `json:"address"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	return n.Add(r.param("node"), given.Address)
}

func removeNode(r *request, n *cluster.Node) error {
	q := r.query()
	force := q.flag("force")
	if q.err != nil {
		return q.err
	}
	loss, err := n.Remove(r.param("node"), force)
	if err != nil {
		return err
	}
	queues := []object{}
	for _, q := range loss.Queues {
		o := object{"vhost": q.VHost.Name, "name": q.Name, "durable": q.Persists(), "messages": nil}
		if q.Counted {
			o["messages"] = q.Messages
		}
		queues = append(queues, o)
	}
	if len(queues) > 0 {
		r.server.Logger.Warn("queues are deleted with a node that is removed", "node", r.param("node"), "loss", loss.String())
	}
	return r.reply(object{"summary": loss.String(), "current": !loss.Stale, "messages": loss.Messages(), "queues": queues})
}

func drainNode(r *request, n *cluster.Node) error {
	return n.Drain(r.param("node"), r.Method == http.MethodPut)
}

// clusterStatus returns nil on a lone node.
func (s *server) clusterStatus() *cluster.Status {
	if n := s.Broker.Cluster(); n != nil {
		return new(n.Status())
	}
	return nil
}

// conditions are what may be wrong with a queue, worst first.
var conditions = []struct {
	name    string
	applies func(*cluster.Holding) bool
}{
	{"stopped", func(h *cluster.Holding) bool { return h.Stopped }},
	{"at_risk", func(h *cluster.Holding) bool { return h.AtRisk }},
	{"lagging", func(h *cluster.Holding) bool { return len(h.Behind) > 0 }},
}

func getCluster(r *request) error {
	s := r.server.clusterStatus()
	if s == nil {
		return r.reply(object{"clustered": false, "node": r.server.Node, "advice": standsAlone})
	}
	census := s.Census(r.vhosts())
	loads, nodes := cluster.Loads(census), []object{}
	for _, n := range s.Nodes {
		o := object{
			"name": n.Name, "address": n.Address, "member": n.Member, "running": n.Up, "drained": n.Draining, "leaving": n.Leaving,
			"leaders": loads[n.Name].Leaders, "replicas": loads[n.Name].Replicas, "classic_queues": loads[n.Name].Classic,
			"alarm": n.Alarm, "problem": n.Problem,
		}
		if !n.LastHeard.IsZero() {
			o["last_heard"] = timestamp(n.LastHeard)
		}
		nodes = append(nodes, o)
	}
	counts, queues := object{}, []object{}
	for _, c := range conditions {
		var afflicted []*topology.Queue
		census = slices.DeleteFunc(census, func(h *cluster.Holding) bool {
			if c.applies(h) {
				afflicted = append(afflicted, h.Queues...)
			}
			return c.applies(h)
		})
		slices.SortFunc(afflicted, byVHostAndName)
		counts[c.name] = len(afflicted)
		for _, q := range afflicted[:min(len(afflicted), mostTroubled-len(queues))] {
			o := object{"vhost": q.VHost.Name, "name": q.Name, "type": q.Type, "condition": c.name}
			placeQueue(o, s.Standing(q.Place))
			queues = append(queues, o)
		}
	}
	return r.reply(object{
		"clustered": true, "id": s.ID, "node": s.Self, "current": s.Current, "spare": s.Topology.Spare, "unsettled": s.Unsettled(),
		"nodes": nodes, "queue_counts": counts, "queues": queues,
	})
}

func byVHostAndName(x, y *topology.Queue) int {
	return cmp.Or(cmp.Compare(x.VHost.Name, y.VHost.Name), cmp.Compare(x.Name, y.Name))
}

// placeQueue sets the fields that say where in a cluster a queue is, and how it fares.
func placeQueue(o object, s cluster.Standing) {
	switch o["node"], o["state"] = s.Node, "running"; {
	case s.Minority:
		o["state"] = "minority"
	case s.Stopped:
		o["state"] = "down"
	}
	if s.Size == 0 {
		return
	}
	behind := []object{}
	for _, r := range s.Behind {
		behind = append(behind, object{"node": r.Node, "lag": r.Lag, "copying": !r.Voter})
	}
	o["leader"], o["members"], o["online"], o["behind"], o["at_risk"] = s.Node, s.Members, s.Online, behind, s.AtRisk
	if s.Node == "" {
		o["leader"] = nil
	}
}
