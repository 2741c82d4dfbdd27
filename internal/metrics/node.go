package metrics

import (
	"runtime"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/version"
)

// nodeCollector collects all that is not about one queue. It describes nothing
// in advance, which lets each metric be declared on the line that reads it.
type nodeCollector struct {
	Options
	endpoint endpoint
	descs    sync.Map // name to *prometheus.Desc
}

func (*nodeCollector) Describe(chan<- *prometheus.Desc) {}

func (c *nodeCollector) Collect(out chan<- prometheus.Metric) {
	s := &scrape{nodeCollector: c, out: out}
	s.identity()
	if c.endpoint == detailed {
		return
	}
	s.node = c.Stats.Share()
	s.objects()
	s.messages()
	s.resources()
	s.safekeeping()
	if n := c.Broker.Cluster(); n != nil {
		s.cluster(new(n.Status()))
	}
	if c.endpoint == aggregated {
		for _, series := range queueSeries() {
			if series.inRabbitMQ {
				s.emit(series.kind, "rabbitmq_queue_"+series.name, series.help+", in all queues", series.read(&s.node.Stats))
			}
		}
	}
}

// scrape is one call of Collect.
type scrape struct {
	*nodeCollector
	node stats.Node
	out  chan<- prometheus.Metric
}

type label struct{ name, value string }

var amqp091 = label{"protocol", "amqp091"}

func (s *scrape) identity() {
	s.gauge("rabbitmq_identity_info", "The node and its cluster", 1,
		label{"rabbitmq_node", s.Node}, label{"rabbitmq_cluster", s.Broker.ClusterName(s.Node)}, label{"rabbitmq_endpoint", string(s.endpoint)})
	s.gauge("rabbitmq_build_info", "The build", 1,
		label{"rabbitmq_version", version.RabbitMQ}, label{"leveret_version", version.Number()}, label{"go_version", runtime.Version()})
}

func (s *scrape) objects() {
	n, c := &s.node, &s.node.Broker
	s.gauge("rabbitmq_connections", "Open connections", float64(c.ConnectionsOpened-c.ConnectionsClosed))
	s.counter("rabbitmq_connections_opened_total", "Connections opened", c.ConnectionsOpened)
	s.counter("rabbitmq_connections_closed_total", "Connections closed", c.ConnectionsClosed)
	s.gauge("rabbitmq_channels", "Open channels", float64(c.ChannelsOpened-c.ChannelsClosed))
	s.counter("rabbitmq_channels_opened_total", "Channels opened", c.ChannelsOpened)
	s.counter("rabbitmq_channels_closed_total", "Channels closed", c.ChannelsClosed)
	s.gauge("rabbitmq_queues", "Queues", float64(n.Queues))
	s.counter("rabbitmq_queues_declared_total", "Declarations of queues, new or not", c.QueuesDeclared)
	s.counter("rabbitmq_queues_created_total", "Queues created", n.QueuesCreated)
	s.counter("rabbitmq_queues_deleted_total", "Queues deleted", n.QueuesDeleted)
	s.gauge("rabbitmq_consumers", "Consumers of queues", float64(n.Consumers))
	s.gauge("rabbitmq_global_consumers", "Consumers, with those of direct reply-to", float64(n.Consumers+n.Replying.Consumers), amqp091)
	s.gauge("rabbitmq_global_publishers", "Open channels that have published", float64(c.Publishers), amqp091)
}

func (s *scrape) messages() {
	q, c := s.node.Counters, &s.node.Broker
	q.DeliveredNoAck += s.node.Replying.DeliveredNoAck
	global := func(name, help string, n uint64) {
		s.counter("rabbitmq_global_messages_"+name+"_total", help, n, amqp091)
	}
	global("received", "Messages that clients have published", c.Received)
	global("received_confirm", "Messages published in confirm mode", c.ReceivedConfirm)
	global("confirmed", "Publishes confirmed", c.Confirmed)
	global("routed", "Published messages, once for each queue that they went to", c.Routed)
	global("unroutable_dropped", "Published messages that reached no queue and were not mandatory", c.Dropped)
	global("unroutable_returned", "Published messages that reached no queue and were returned", c.Returned)
	global("delivered", "Messages given to clients, in any way", q.DeliveredAck+q.DeliveredNoAck+q.GotAck+q.GotNoAck)
	global("delivered_consume_manual_ack", "Deliveries that needed an ack", q.DeliveredAck)
	global("delivered_consume_auto_ack", "Deliveries that needed no ack", q.DeliveredNoAck)
	global("delivered_get_manual_ack", "Gets that needed an ack", q.GotAck)
	global("delivered_get_auto_ack", "Gets that needed no ack", q.GotNoAck)
	global("get_empty", "Gets that found no message", q.GotEmpty)
	global("redelivered", "Messages given to clients again", q.Redelivered)
	global("acknowledged", "Messages acked", q.Acked)
	s.histogram("rabbitmq_message_size_bytes", "The sizes of published bodies", float64(c.Bytes), c.Sizes[:],
		func(i int) float64 { return float64(broker.SizeBounds[i]) }, amqp091)
	s.counter("leveret_network_received_bytes_total", "Bytes read from AMQP sockets", c.BytesIn)
	s.counter("leveret_network_sent_bytes_total", "Bytes written to AMQP sockets", c.BytesOut)
}

func (s *scrape) resources() {
	n, pool := &s.node, s.Broker.Pool()
	s.gauge("rabbitmq_erlang_uptime_seconds", "Time since the node started", s.Broker.Wall(s.Broker.Now()).Sub(s.Stats.Started()).Seconds())
	s.gauge("rabbitmq_resident_memory_limit_bytes", "The memory budget for messages", float64(pool.Budget()))
	s.gauge("leveret_memory_used_bytes", "The part of the memory budget that is in use", float64(pool.Used()))
	s.gauge("rabbitmq_disk_space_available_bytes", "Free space in the data directory", float64(n.DiskFree))
	s.gauge("rabbitmq_disk_space_available_limit_bytes", "The free space at which publishers are blocked", float64(n.DiskFreeLimit))

	alarms := s.Broker.Alarms()
	s.gauge("rabbitmq_alarms_memory_used_watermark", "1 while the memory budget is spent", truth(slices.Contains(alarms, broker.AlarmMemory)))
	s.gauge("rabbitmq_alarms_free_disk_space_watermark", "1 while the disk is short of space", truth(slices.Contains(alarms, broker.AlarmDisk)))
	s.gauge("leveret_publishers_blocked", "1 while publishers are blocked, for any reason", truth(len(alarms) > 0))

	j := s.Broker.Journal()
	syncs, durable := j.SyncTimes(), j.Durable() // before the end, so that it is not past it
	s.histogram("leveret_journal_sync_duration_seconds", "The time to write and sync one group of journal records", syncs.Sum.Seconds(), syncs.Counts[:],
		func(i int) float64 { return journal.SyncBounds[i].Seconds() })
	s.gauge("leveret_journal_unsynced_bytes", "Bytes of the journal that await the disk", float64(j.End()-durable))
}

// safekeeping is the messages that the broker holds outside of queues, or has lost.
func (s *scrape) safekeeping() {
	n := &s.node
	s.gauge("leveret_delayed_messages", "Messages that delayed exchanges hold until they are due", float64(n.Delaying.Ready))
	s.gauge("leveret_retrying_messages", "Messages that wait for a retry", float64(n.Retrying.Ready))
	s.gauge("leveret_lost_messages", "Messages in the lost-and-found", float64(n.Lost.Ready))
	s.gauge("leveret_lost_bytes", "Disk that the lost-and-found takes", float64(n.Lost.Disk))
	s.counter("leveret_lost_added_total", "Messages put in the lost-and-found", n.Lost.Published)
	s.counter("leveret_lost_dropped_total", "Messages dropped for passing the bounds of the lost-and-found", n.Broker.LostDropped)
	s.counter("leveret_damaged_messages_total", "Messages that failed their checksums", n.Broker.Damaged)
	for v := range s.Broker.Topology().VHosts() {
		s.lostByCause(v)
	}
}

func (s *scrape) lostByCause(v *topology.VHost) {
	causes := map[string]int{}
	for _, shelf := range broker.Shelves(v) {
		if shelf.ServedHere() {
			causes[shelf.Annex.Cause] += shelf.Ready
		}
	}
	for cause, n := range causes {
		s.gauge("leveret_lost_cause_messages", "Messages in a vhost's lost-and-found for one cause", float64(n), label{"vhost", v.Name}, label{"cause", cause})
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (s *scrape) gauge(name, help string, value float64, labels ...label) {
	s.emit(prometheus.GaugeValue, name, help, value, labels...)
}

func (s *scrape) counter(name, help string, value uint64, labels ...label) {
	s.emit(prometheus.CounterValue, name, help, float64(value), labels...)
}

func (s *scrape) emit(kind prometheus.ValueType, name, help string, value float64, labels ...label) {
	desc, values := s.describe(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
}

// histogram emits counts that are not cumulative, of which the last has no bound.
func (s *scrape) histogram(name, help string, sum float64, counts []uint64, bound func(int) float64, labels ...label) {
	buckets, total := map[float64]uint64{}, uint64(0)
	for i, n := range counts {
		if total += n; i < len(counts)-1 {
			buckets[bound(i)] = total
		}
	}
	desc, values := s.describe(name, help, labels)
	s.out <- prometheus.MustNewConstHistogram(desc, total, sum, buckets, values...)
}

func (s *scrape) describe(name, help string, labels []label) (*prometheus.Desc, []string) {
	var names, values []string
	for _, l := range labels {
		names, values = append(names, l.name), append(values, labelValue(l.value))
	}
	desc, known := s.descs.Load(name)
	if !known {
		desc, _ = s.descs.LoadOrStore(name, prometheus.NewDesc(name, help+".", names, nil))
	}
	return desc.(*prometheus.Desc), values
}

// labelValue quotes a name that is not UTF-8, for which Prometheus would refuse
// the whole scrape.
func labelValue(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}
