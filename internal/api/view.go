package api

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/stats"
)

// view is how much of each object a request asks to see.
type view struct {
	*server
	columns columns
	ranges
	// counts is whether statistics are wanted, and totals whether a queue's
	// lengths are even if they are not.
	counts, totals bool
	now            time.Time
	alarms         func() []string
	cluster        func() *cluster.Status // nil on a lone node
}

// ranges ask for the samples of each family of statistics.
type ranges struct{ lengths, messageRates, dataRates, nodeStats stats.Range }

// viewOf reads the parameters that all objects take. It leaves errors in q.
func (r *request) viewOf(q *query) *view {
	v := &view{server: r.server, columns: parseColumns(q.text("columns")), counts: !q.flag("disable_stats"), now: r.broker.Wall(r.broker.Now())}
	v.alarms, v.cluster = sync.OnceValue(r.broker.Alarms), sync.OnceValue(r.server.clusterStatus)
	v.totals = q.flag("enable_queue_totals") || v.counts
	v.ranges = ranges{q.samples("lengths"), q.samples("msg_rates"), q.samples("data_rates"), q.samples("node_stats")}
	return v
}

// show answers with one object.
func (r *request) show(build func(*view) object) error {
	q := r.query()
	v := r.viewOf(q)
	if q.err != nil {
		return q.err
	}
	return r.reply(v.columns.pick(build(v)))
}

// samples reads FAMILY_age and FAMILY_incr.
func (q *query) samples(family string) stats.Range {
	age := q.number(family+"_age", 1, math.MaxInt32, 0)
	increment := q.number(family+"_incr", 1, math.MaxInt32, max(age/60, 1))
	if age == 0 {
		return stats.Range{}
	}
	span, err := stats.NewRange(int64(age), int64(increment))
	if err != nil {
		q.err = cmp.Or(q.err, badRequest("%s_age: %s", family, err))
	}
	return span
}

// columns is a tree of the fields that are wanted. Nil stands for all.
type columns map[string]columns

// parseColumns reads a list such as name,message_stats.publish_details.rate.
func parseColumns(list string) columns {
	if list == "" {
		return nil
	}
	root := columns{}
	for path := range strings.SplitSeq(list, ",") {
		root.add(strings.TrimSpace(path))
	}
	return root
}

func (c columns) add(path string) {
	name, rest, nested := strings.Cut(path, ".")
	inner, present := c[name]
	switch {
	case !nested:
		c[name] = nil
	case !present:
		c[name] = columns{}
		c[name].add(rest)
	case inner != nil:
		inner.add(rest)
	}
}

func (c columns) has(name string) bool {
	_, present := c[name]
	return present || c == nil
}

// pick returns the wanted fields of an object, or of each in a list.
func (c columns) pick(value any) any {
	if c == nil {
		return value
	}
	if list := objectsOf(value); list != nil {
		picked := make([]any, len(list))
		for i, item := range list {
			picked[i] = c.pick(item)
		}
		return picked
	}
	all := fieldsOf(value)
	if all == nil {
		return value
	}
	picked := object{}
	for name, inner := range c {
		if field, present := all[name]; present {
			picked[name] = inner.pick(field)
		}
	}
	return picked
}

// fieldsOf returns the fields of a value, or nil if it has none.
func fieldsOf(value any) object {
	switch value := value.(type) {
	case steadyDetails:
		return object{"rate": value.Rate}
	case object:
		return value
	}
	return nil
}

// objectsOf returns a list of objects, made here or decoded from another node, or nil if the value is none.
func objectsOf(value any) []object {
	list, _ := value.([]object)
	decoded, _ := value.([]any)
	for _, item := range decoded {
		o, ok := item.(object)
		if !ok {
			return nil
		}
		list = append(list, o)
	}
	return list
}

// steadyDetails is the details of a statistic without samples. They are most of
// a listing, and a struct encodes much faster than a map.
type steadyDetails struct {
	Rate float64 `json:"rate"`
}

// rated sets a statistic that has no history, and its NAME_details.
func rated[N int64 | uint64](o object, name string, value N, rate float64) {
	o[name], o[name+"_details"] = value, steadyDetails{rounded(rate)}
}

func rounded(rate float64) float64 { return math.Round(rate*100) / 100 }

// statistic is a metric under RabbitMQ's name.
type statistic struct {
	name   string
	metric stats.Metric
}

var (
	lengthStatistics  = []statistic{{"messages", stats.Depth}, {"messages_ready", stats.Ready}, {"messages_unacknowledged", stats.Unacked}}
	messageStatistics = []statistic{
		{"publish", stats.In}, {"deliver_get", stats.Out}, {"deliver", stats.DeliveredAck}, {"deliver_no_ack", stats.DeliveredNoAck},
		{"get", stats.GotAck}, {"get_no_ack", stats.GotNoAck}, {"get_empty", stats.GotEmpty},
		{"ack", stats.Acked}, {"redeliver", stats.Redelivered}, {"dead_letter", stats.Died},
	}
	dataStatistics = []statistic{{"recv_oct", stats.BytesIn}, {"send_oct", stats.BytesOut}}
)

// subject is something that has statistics: a queue, some vhosts, or the node.
type subject struct {
	*stats.Reading
	history func(stats.Range) []stats.Sample
}

// since leaves out the samples from before a time, bar the newest. It is for
// memory and free disk, which unlike counts were not 0 before they were measured.
func (s subject) since(began time.Time) subject {
	return subject{s.Reading, func(span stats.Range) []stats.Sample {
		samples := s.history(span)
		for len(samples) > 1 && samples[len(samples)-1].At.Before(began) {
			samples = samples[:len(samples)-1]
		}
		return samples
	}}
}

// report sets statistics in o, each with its NAME_details, and returns o.
func (s subject) report(o object, span stats.Range, statistics []statistic) object {
	var samples []stats.Sample
	if span != (stats.Range{}) {
		samples = s.history(span)
	}
	for _, each := range statistics {
		rated(o, each.name, s.Values[each.metric], s.Rates[each.metric])
		if len(samples) > 0 {
			o[each.name+"_details"] = sampledDetails(s.Rates[each.metric], samples, each.metric)
		}
	}
	return o
}

func sampledDetails(rate float64, samples []stats.Sample, m stats.Metric) object {
	type sample struct {
		Sample    int64 `json:"sample"`
		Timestamp int64 `json:"timestamp"`
	}
	list, sum := make([]sample, len(samples)), 0.0
	for i := range samples {
		list[i] = sample{samples[i].Values[m], samples[i].At.UnixMilli()}
		sum += float64(list[i].Sample)
	}
	newest, oldest := list[0], list[len(list)-1]
	average := 1000 * float64(newest.Sample-oldest.Sample) / float64(max(newest.Timestamp-oldest.Timestamp, 1))
	return object{"rate": rounded(rate), "samples": list, "avg": rounded(sum / float64(len(list))), "avg_rate": rounded(average)}
}

// timestamp writes a time as RabbitMQ does.
func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000-07:00") }

// orEmpty makes a list that is nil encode as [].
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
