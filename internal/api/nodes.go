package api

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/version"
)

// nodeNames returns the nodes that the answer covers, in order.
func (r *request) nodeNames() (names []string) {
	if !r.leadsSurvey() {
		return []string{r.server.Node}
	}
	for _, n := range r.server.clusterStatus().Nodes {
		if n.Member || n.Name == r.server.Node {
			names = append(names, n.Name)
		}
	}
	return names
}

func listNodes(r *request) error {
	names, others := r.nodeNames(), slices.Concat(gather[[]object](r)...)
	return listing[string]{
		items: names, name: func(i int) string { return names[i] },
		show: func(v *view, name string) object { return showNode(v, name, others) },
	}.answer(r)
}

func getNode(r *request) error {
	name := r.param("node")
	if !slices.Contains(r.nodeNames(), name) {
		return absent(fmt.Sprintf("node '%s'", name))
	}
	var others []object
	if name != r.server.Node {
		others = gather[object](r)
	}
	return r.show(func(v *view) object { return showNode(v, name, others) })
}

// showNode shows this node, or one of the others as it has shown itself, or else
// what little is known of a node that has not answered.
func showNode(v *view, name string, others []object) object {
	if i := slices.IndexFunc(others, func(o object) bool { return o["name"] == name }); i >= 0 {
		return others[i]
	}
	o := object{"name": name, "type": "disc", "running": name == v.Node, "being_drained": false, "partitions": []string{}}
	if s := v.cluster(); s != nil && s.Node(name) != nil {
		o["running"], o["being_drained"] = name == v.Node || s.Node(name).Up, s.Node(name).Draining
	}
	if name != v.Node {
		return o
	}
	alarms, pool := v.alarms(), v.Broker.Pool()
	node, s := v.node()
	o["product_version"], o["os_pid"], o["processors"] = version.Number(), strconv.Itoa(os.Getpid()), runtime.GOMAXPROCS(0)
	o["uptime"], o["exchange_types"] = v.now.Sub(v.Stats.Started()).Milliseconds(), exchangeTypes()
	o["mem_limit"], o["mem_alarm"] = pool.Budget(), slices.Contains(alarms, broker.AlarmMemory)
	o["disk_total"], o["disk_free_limit"], o["disk_free_alarm"] = node.DiskTotal, node.DiskFreeLimit, slices.Contains(alarms, broker.AlarmDisk)
	if v.counts {
		o["mem_messages"] = pool.Used()
		s.since(v.Stats.Since(math.MaxInt64)).report(o, v.nodeStats, resourceStatistics)
		s.report(o, v.nodeStats, churnStatistics)
		s.report(o, v.dataRates, dataStatistics)
	}
	return o
}
