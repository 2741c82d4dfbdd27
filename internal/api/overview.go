package api

import (
	"encoding/json"
	"slices"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/version"
)

func overviewRoutes() []route {
	return []route{
		get("/api/overview", management, func(r *request) error { return r.show(r.overview) }).reaching(monitoredVHost),
		get("/api/cluster-name", management, func(r *request) error { return r.reply(object{"name": r.broker.ClusterName(r.server.Node)}) }),
		put("/api/cluster-name", administrator, putClusterName),
		get("/api/nodes", monitoring, listNodes),
		get("/api/nodes/{node}", monitoring, getNode),
	}
}

var (
	nodeMessageStatistics = append(slices.Clip(messageStatistics),
		statistic{"confirm", stats.Confirmed}, statistic{"drop_unroutable", stats.Dropped}, statistic{"return_unroutable", stats.Returned})
	churnStatistics = []statistic{
		{"connection_created", stats.ConnectionsOpened}, {"connection_closed", stats.ConnectionsClosed},
		{"channel_created", stats.ChannelsOpened}, {"channel_closed", stats.ChannelsClosed},
		{"queue_declared", stats.QueuesDeclared}, {"queue_created", stats.QueuesCreated}, {"queue_deleted", stats.QueuesDeleted},
	}
	resourceStatistics = []statistic{{"mem_used", stats.Memory}, {"disk_free", stats.DiskFree}}
)

// overview covers the whole cluster for those who monitor, and for others their own
// vhosts and connections.
func (r *request) overview(v *view) object {
	others := gather[object](r)
	o := object{
		"product_name": "Leveret", "product_version": version.Number(),
		"rabbitmq_version": version.RabbitMQ, "management_version": version.RabbitMQ,
		"cluster_name": r.broker.ClusterName(v.Node), "node": v.Node, "rates_mode": "basic", "disable_stats": !v.counts,
		"default_queue_type": topology.Classic, "exchange_types": exchangeTypes(), "alarms": orEmpty(v.alarms()),
	}
	vhosts := r.vhosts()
	var totals stats.Totals
	var connections, channels, exchanges int
	s, messages := subject{}, messageStatistics
	if r.is(monitoring) {
		var node stats.Node
		node, s = v.node()
		totals, messages = node.Totals, nodeMessageStatistics
		connections, channels = int(node.Broker.ConnectionsOpened-node.Broker.ConnectionsClosed), int(node.Broker.ChannelsOpened-node.Broker.ChannelsClosed)
		o["listeners"] = v.listeners()
		if v.counts {
			o["churn_rates"] = s.report(object{}, v.nodeStats, churnStatistics)
		}
	} else {
		totals, s = v.vhostTotals(vhosts...)
		for _, c := range v.connections(func(s *broker.Session) bool { return s.User() == r.user.Name }) {
			connections, channels = connections+1, channels+c.Client().Info(false).ChannelCount
		}
	}
	for _, each := range vhosts {
		exchanges += len(each.SortedExchanges().Items)
	}
	o["object_totals"] = object{"connections": connections, "channels": channels, "exchanges": exchanges, "queues": totals.Queues, "consumers": totals.Consumers}
	if v.totals {
		o["queue_totals"] = s.report(withWaiting(object{}, &totals), v.lengths, lengthStatistics)
	}
	if v.counts {
		o["message_stats"] = s.report(object{}, v.messageRates, messages)
	}
	for _, theirs := range others {
		r.addOverview(o, theirs)
	}
	return o
}

// withWaiting adds to o the counts of the messages that are in no listed queue.
func withWaiting(o object, t *stats.Totals) object {
	o["messages_delayed"], o["messages_lost"] = t.Retrying.Ready+t.Delaying.Ready, t.Lost.Ready
	return o
}

func (s *server) node() (stats.Node, subject) {
	node, reading := s.Stats.Node()
	return node, subject{&reading, s.Stats.NodeSamples}
}

func (s *server) vhostTotals(vhosts ...*topology.VHost) (stats.Totals, subject) {
	totals, reading := s.Stats.VHost(vhosts...)
	return totals, subject{&reading, func(span stats.Range) []stats.Sample { return s.Stats.VHostSamples(span, vhosts...) }}
}

func exchangeTypes() (all []object) {
	for _, name := range topology.ExchangeTypes {
		all = append(all, object{"name": name, "enabled": true})
	}
	return all
}

func (s *server) listeners() []object {
	all := []object{}
	for _, l := range s.Listeners {
		host, port := hostAndPort(l.Address)
		all = append(all, object{"node": s.Node, "protocol": l.Protocol, "ip_address": host, "port": port})
	}
	return all
}

func putClusterName(r *request) error {
	var given struct {
		Name string `json:"name"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if given.Name == "" {
		return badRequest("name is missing")
	}
	value, _ := json.Marshal(given.Name) // a string always encodes
	return r.broker.Await(r.broker.Topology().PutParameter(topology.Parameter{Name: topology.ClusterNameParameter, Value: value}))
}
