package stats

import "github.com/leveret-mq/leveret/internal/queue"

// Metric is a quantity whose history is kept: a count that only grows, or a
// level that rises and falls. The values are stored.
type Metric uint8

// The metrics. Those up to Disk have their averages and peaks kept too.
const (
	// In counts messages that entered a queue, or the queues of a vhost. For the
	// node it counts those that clients published, wherever they went.
	In Metric = iota
	// Out counts deliveries and gets of every kind: RabbitMQ's deliver_get.
	Out
	// BytesIn and BytesOut count the frames of messages and acks, and for the
	// node all that its AMQP sockets have carried.
	BytesIn
	BytesOut
	// Depth is Ready plus Unacked.
	Depth
	// Memory is what messages hold, and for the node what the process does.
	Memory
	// Disk is what messages take on disk. The node's includes the annexes.
	Disk

	Ready
	Unacked
	DeliveredAck
	DeliveredNoAck
	Acked
	Redelivered
	GotAck
	GotNoAck
	GotEmpty
	Died

	// Only the node has the rest.
	DiskFree
	Confirmed
	Dropped
	Returned
	ConnectionsOpened
	ConnectionsClosed
	ChannelsOpened
	ChannelsClosed
	QueuesDeclared
	QueuesCreated
	QueuesDeleted

	metricCount
)

// The flows come first, and then the levels that have peaks.
const (
	flowCount   = Depth
	peakedCount = Disk + 1
	levelCount  = peakedCount - flowCount
)

// IsLevel reports that the metric rises and falls.
func (m Metric) IsLevel() bool { return m >= Depth && m <= Unacked || m == DiskFree }

// Values has a number for each Metric.
type Values [metricCount]int64

// Rates has each Metric's change per second, over the last five seconds or so.
type Rates [metricCount]float64

func (v *Values) add(other *Values) {
	for m, n := range other {
		v[m] += n
	}
}

func (v *Values) subtract(other *Values) {
	for m, n := range other {
		v[m] -= n
	}
}

// ValuesOf returns the metrics of a queue, or of a sum of queues.
func ValuesOf(s *queue.Stats) Values {
	return Values{
		In: int64(s.Published), Out: int64(deliveries(s)), BytesIn: int64(s.BytesIn), BytesOut: int64(s.BytesOut),
		Depth: int64(s.Ready + s.Unacked), Memory: s.Resident, Disk: s.Disk, Ready: int64(s.Ready), Unacked: int64(s.Unacked),
		DeliveredAck: int64(s.DeliveredAck), DeliveredNoAck: int64(s.DeliveredNoAck), Acked: int64(s.Acked),
		Redelivered: int64(s.Redelivered), GotAck: int64(s.GotAck), GotNoAck: int64(s.GotNoAck), GotEmpty: int64(s.GotEmpty),
		Died: int64(s.Died),
	}
}

func deliveries(s *queue.Stats) uint64 {
	return s.DeliveredAck + s.DeliveredNoAck + s.GotAck + s.GotNoAck
}
