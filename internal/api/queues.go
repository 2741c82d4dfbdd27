package api

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

func queueRoutes() []route {
	return []route{
		get("/api/queues", management, listQueues),
		get("/api/queues/detailed", management, listQueues),
		get("/api/queues/{vhost}", management, listQueues),
		get("/api/queues/{vhost}/{queue}", management, getQueue),
		put("/api/queues/{vhost}/{queue}", management, putQueue),
		del("/api/queues/{vhost}/{queue}", management, deleteQueue),
		del("/api/queues/{vhost}/{queue}/contents", management, purgeQueue),
	}
}

// listSorted returns a listing of the queues or exchanges of some vhosts. For
// one vhost it copies nothing.
func listSorted[T any](vhosts []*topology.VHost, of func(*topology.VHost) topology.Sorted[T], show func(*view, *T) object) listing[*T] {
	var all topology.Sorted[T]
	for _, v := range vhosts {
		if next := of(v); len(all.Items) == 0 {
			all = topology.Sorted[T]{Names: slices.Clip(next.Names), Items: slices.Clip(next.Items)}
		} else {
			all = topology.Sorted[T]{Names: append(all.Names, next.Names...), Items: append(all.Items, next.Items...)}
		}
	}
	return listing[*T]{items: all.Items, name: func(i int) string { return all.Names[i] }, show: show}
}

func listQueues(r *request) error {
	l := listSorted(r.vhosts(), (*topology.VHost).SortedQueues, showQueue)
	l.rank = r.server.rankQueues
	return l.answer(r)
}

// queueCounts are the fields of a queue that are one of its counts.
var queueCounts = map[string]func(*queue.Stats) int64{
	"messages":                     func(s *queue.Stats) int64 { return int64(s.Ready + s.Unacked) },
	"messages_ready":               func(s *queue.Stats) int64 { return int64(s.Ready) },
	"messages_unacknowledged":      func(s *queue.Stats) int64 { return int64(s.Unacked) },
	"consumers":                    func(s *queue.Stats) int64 { return int64(s.Consumers) },
	"message_bytes":                func(s *queue.Stats) int64 { return s.Bytes },
	"message_bytes_ready":          func(s *queue.Stats) int64 { return s.ReadyBytes },
	"message_bytes_unacknowledged": func(s *queue.Stats) int64 { return s.Bytes - s.ReadyBytes },
	"memory":                       func(s *queue.Stats) int64 { return s.Resident },
	"disk":                         func(s *queue.Stats) int64 { return s.Disk },
}

// rankQueues sorts by name, by a count or by a rate without making an object of
// each queue.
func (s *server) rankQueues(queues []*topology.Queue, key string, reverse bool, n int) ([]int, bool) {
	if key == "name" {
		return rankByName(queues, reverse, n), true
	}
	if count := queueCounts[key]; count != nil {
		return stats.Rank(s.Stats.Counts(queues, count), reverse, n), true
	}
	for prefix, statistics := range map[string][]statistic{"": lengthStatistics, "message_stats.": messageStatistics} {
		for _, each := range statistics {
			if key == prefix+each.name+"_details.rate" {
				return stats.Rank(s.Stats.RatesOf(queues, each.metric), reverse, n), true
			}
		}
	}
	return nil, false
}

// rankByName ranks queues that are in order within each vhost. So of each vhost,
// only n at one end can be among the first n.
func rankByName(queues []*topology.Queue, reverse bool, n int) (indexes []int) {
	for from := 0; from < len(queues); {
		length, _ := slices.BinarySearchFunc(queues[from:], queues[from].VHost, func(q *topology.Queue, v *topology.VHost) int {
			if q.VHost == v {
				return -1
			}
			return 1
		})
		for i := range min(n, length) {
			if reverse {
				i = length - 1 - i
			}
			indexes = append(indexes, from+i)
		}
		from += length
	}
	slices.SortFunc(indexes, func(i, j int) int {
		if reverse {
			i, j = j, i
		}
		return cmp.Or(strings.Compare(queues[i].Name, queues[j].Name), i-j)
	})
	return indexes
}

func showQueue(v *view, q *topology.Queue) object {
	settings := q.Settings()
	o := object{
		"name": q.Name, "vhost": q.VHost.Name, "type": q.Type, "node": v.Node, "state": "running",
		"durable": q.Durable, "auto_delete": q.AutoDelete, "exclusive": q.Exclusive, "arguments": queueArguments(q),
		"policy": policyName(settings.Policy), "operator_policy": policyName(settings.OperatorPolicy),
	}
	if s := v.cluster(); s != nil {
		placeQueue(o, s.Standing(q.Place))
	} else if q.Type == topology.Quorum {
		o["leader"], o["members"], o["online"] = v.Node, []string{v.Node}, []string{v.Node}
	}
	if owner := q.ExclusiveTo(); owner != nil && q.Remote() == nil {
		o["owner_pid_details"] = connectionDetails(owner.Name)
	}
	if v.columns.has("effective_policy_definition") {
		o["effective_policy_definition"] = showTable(settings.PolicyDefinition())
	}
	if v.columns.has("effective_settings") {
		o["effective_settings"] = effectiveSettings(q)
	}
	// Names alone, as a search or a shell's completion asks for, need no counts.
	if v.totals && (v.columns == nil || slices.ContainsFunc(slices.Collect(maps.Keys(v.columns)), func(name string) bool { _, has := o[name]; return !has })) {
		countQueue(v, q, o)
	}
	return o
}

func countQueue(v *view, q *topology.Queue, o object) {
	now := v.Stats.Queue(q)
	if !v.counts {
		for _, each := range lengthStatistics {
			o[each.name] = now.Values[each.metric]
		}
		return
	}
	for name, count := range queueCounts {
		o[name] = count(&now.Stats)
	}
	o["messages_delayed"] = waitingIn(q.VHost, q.Retries())
	if since, idle := now.IdleSince(v.now); idle {
		o["idle_since"] = timestamp(since)
	}
	s := subject{&now.Reading, func(span stats.Range) []stats.Sample { return v.Stats.QueueSamples(span, q) }}
	s.report(o, v.lengths, lengthStatistics)
	// As in RabbitMQ, a queue that has never been used has none, which halves a listing of them.
	if used := now.Counters != (queue.Counters{}); v.columns.has("message_stats") && (used || v.messageRates != (stats.Range{})) {
		o["message_stats"] = s.report(object{"duplicate": now.Duplicates, "refused": now.Refused}, v.messageRates, messageStatistics)
	}
	if v.dataRates != (stats.Range{}) {
		s.report(o, v.dataRates, dataStatistics)
	}
}

// waitingIn counts the messages of an annex.
func waitingIn(v *topology.VHost, a topology.Annex) int {
	if q := v.Annex(a); q != nil {
		return q.Stats().Ready
	}
	return 0
}

// queueArguments names the type of a queue that got it from its vhost. RabbitMQ 4
// adds "classic" too, which makes Terraform replace a queue that it declared without.
func queueArguments(q *topology.Queue) object {
	arguments := showTable(q.Arguments)
	if q.Type != topology.Classic {
		arguments["x-queue-type"] = q.Type
	}
	return arguments
}

func policyName(p *topology.Policy) any {
	if p == nil {
		return nil
	}
	return p.Name
}

func effectiveSettings(q *topology.Queue) []object {
	all := []object{}
	for _, s := range q.Effective() {
		all = append(all, object{"name": s.Name, "value": showValue(s.Value.Value()), "source": s.Source})
	}
	return all
}

// queue returns the queue that the path names.
func (r *request) queue() (*topology.Queue, error) {
	if q := r.vhost.Queue(r.param("queue")); q != nil {
		return q, nil
	}
	return nil, absent(r.vhost.Describe("queue", r.param("queue")))
}

func getQueue(r *request) error {
	q, err := r.queue()
	if err != nil {
		return err
	}
	return r.show(func(v *view) object {
		o := showQueue(v, q)
		if !v.counts {
			return o
		}
		details := []object{}
		o["exclusive_consumer_tag"], o["single_active_consumer_tag"] = nil, nil
		for _, c := range r.consumersOf(q) {
			details = append(details, showConsumer(v, c))
			if c.Exclusive {
				o["exclusive_consumer_tag"] = c.Tag
			} else if q.Settings().SingleActive && q.Serves(&c.Consumer) {
				o["single_active_consumer_tag"] = c.Tag
			}
		}
		if q.Stats().Consumers > len(details) || q.Exclusive && q.Remote() != nil {
			for _, theirs := range gather[object](r) {
				details = append(details, objectsOf(theirs["consumer_details"])...)
				for _, field := range []string{"exclusive_consumer_tag", "single_active_consumer_tag", "owner_pid_details"} {
					if theirs[field] != nil {
						o[field] = theirs[field]
					}
				}
			}
		}
		o["consumer_details"] = details
		return o
	})
}

func putQueue(r *request) error {
	var given struct {
		Type       string      `json:"type"`
		Durable    looseBool   `json:"durable"`
		AutoDelete looseBool   `json:"auto_delete"`
		Arguments  looseObject `json:"arguments"`
	}
	s, err := r.visit()
	if err = cmp.Or(err, r.decode(&given)); err != nil {
		return err
	}
	spec := topology.QueueSpec{Name: r.param("queue"), Durable: bool(given.Durable), AutoDelete: bool(given.AutoDelete)}
	if spec.Arguments, err = given.Arguments.table("arguments"); err != nil {
		return err
	}
	if _, named := given.Arguments["x-queue-type"]; !named && given.Type != "" && given.Type != r.vhost.DefaultQueueType() {
		spec.Arguments = spec.Arguments.AppendString("x-queue-type", given.Type)
	}
	if strings.Trim(spec.Name, "\r\n") == "" {
		return badRequest("a queue needs a name")
	}
	created := r.vhost.Queue(spec.Name) == nil
	return r.stored(created, r.work(func(w *queue.Work) (position, error) {
		declared, err := s.DeclareQueue(w, spec, false)
		return declared.At, err
	}))
}

func deleteQueue(r *request) error {
	var condition queue.Condition
	q := r.query()
	if q.flag("if-empty") {
		condition |= queue.IfEmpty
	}
	if q.flag("if-unused") {
		condition |= queue.IfUnused
	}
	s, err := r.visit()
	_, missing := r.queue()
	if err = cmp.Or(err, missing, q.err); err != nil {
		return err
	}
	return r.work(func(w *queue.Work) (position, error) {
		_, at, err := s.DeleteQueue(w, r.param("queue"), condition)
		return at, err
	})
}

func purgeQueue(r *request) error {
	s, err := r.visit()
	_, missing := r.queue()
	if err = cmp.Or(err, missing); err != nil {
		return err
	}
	return r.work(func(w *queue.Work) (position, error) {
		_, at, err := s.PurgeQueue(w, r.param("queue"))
		return at, err
	})
}
