package api

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

// Every node of a cluster has the counts of every queue. What clients do before a
// message reaches one is counted only by their own node, and is added up here.

// addOverview adds another node's part to an overview.
func (r *request) addOverview(ours, theirs object) {
	parts := map[string][]string{"object_totals": {"connections", "channels"}}
	if r.is(monitoring) {
		parts["message_stats"] = []string{"publish", "confirm", "drop_unroutable", "return_unroutable"}
		parts["churn_rates"] = []string{"connection_created", "connection_closed", "channel_created", "channel_closed", "queue_declared"}
		listeners, _ := ours["listeners"].([]object)
		ours["listeners"] = append(listeners, objectsOf(theirs["listeners"])...)
	}
	for part, names := range parts {
		into, from := fieldsOf(ours[part]), fieldsOf(theirs[part])
		for _, name := range names {
			if into != nil && from != nil {
				addStatistic(into, from, name)
			}
		}
	}
}

// addStatistic adds up a statistic and its NAME_details.
func addStatistic(into, from object, name string) {
	into[name] = numberOf(into[name]) + numberOf(from[name])
	var ours object
	encoded, _ := json.Marshal(into[name+"_details"]) // it is numbers
	if decodeExactly(encoded, &ours) != nil || ours == nil {
		return
	}
	theirs := fieldsOf(from[name+"_details"])
	for _, figure := range []string{"rate", "avg", "avg_rate"} {
		if _, has := ours[figure]; has {
			ours[figure] = rounded(numberOf(ours[figure]) + numberOf(theirs[figure]))
		}
	}
	// Samples are newest first, on the same grid. The nodes may be a step apart, so
	// each of ours takes the latest of theirs that is no later.
	others := objectsOf(theirs["samples"])
	for _, s := range objectsOf(ours["samples"]) {
		for len(others) > 1 && numberOf(others[0]["timestamp"]) > numberOf(s["timestamp"]) {
			others = others[1:]
		}
		if len(others) > 0 {
			s["sample"] = numberOf(s["sample"]) + numberOf(others[0]["sample"])
		}
	}
	into[name+"_details"] = ours
}

// exchangeScope is all exchanges, those of a vhost, or one.
type exchangeScope struct {
	VHost, Name string
	Named       bool
}

type exchangeName struct{ VHost, Name string }

// exchangeCount is what has been published to an exchange.
type exchangeCount struct {
	topology.ExchangeStats
	Rates stats.ExchangeRates
}

func (s *server) countExchange(x *topology.Exchange) (c exchangeCount) {
	c.ExchangeStats = x.Stats()
	c.Rates = s.Stats.ExchangeRates(x, &c.ExchangeStats)
	return c
}

// ownExchangeCounts leaves out the exchanges that this node's clients have not used.
func (s *server) ownExchangeCounts(scope exchangeScope) map[exchangeName]exchangeCount {
	counts := map[exchangeName]exchangeCount{}
	for v := range s.Broker.Topology().VHosts() {
		if scope.VHost != "" && v.Name != scope.VHost {
			continue
		}
		for x := range v.Exchanges() {
			if scope.Named && x.Name != scope.Name {
				continue
			}
			if c := s.countExchange(x); c.In+c.Dropped+c.Returned > 0 {
				counts[exchangeName{v.Name, x.Name}] = c
			}
		}
	}
	return counts
}

// exchangeCounter returns a function that counts, over all nodes, an exchange that the path covers.
func (r *request) exchangeCounter() func(*topology.Exchange) exchangeCount {
	_, named := r.lookup("exchange")
	var others []map[exchangeName]exchangeCount
	for _, a := range r.survey(question{Exchanges: &exchangeScope{r.param("vhost"), r.exchangeParam("exchange"), named}}) {
		if counts, ok := unpackCounts(a.Body); ok {
			others = append(others, counts)
		}
	}
	return func(x *topology.Exchange) exchangeCount {
		sum := r.server.countExchange(x)
		for _, counts := range others {
			sum.add(counts[exchangeName{x.VHost.Name, x.Name}])
		}
		return sum
	}
}

func (c *exchangeCount) add(other exchangeCount) {
	c.In, c.Out, c.Dropped, c.Returned = c.In+other.In, c.Out+other.Out, c.Dropped+other.Dropped, c.Returned+other.Returned
	r, more := &c.Rates, other.Rates
	r.In, r.Out, r.Dropped, r.Returned = r.In+more.In, r.Out+more.Out, r.Dropped+more.Dropped, r.Returned+more.Returned
	for _, k := range other.Unroutable {
		i := slices.IndexFunc(c.Unroutable, func(known topology.UnroutableKey) bool { return known.Key == k.Key })
		if i < 0 {
			c.Unroutable = append(c.Unroutable, k)
			continue
		}
		known := &c.Unroutable[i]
		known.Count, known.At, known.DroppedAt = known.Count+k.Count, max(known.At, k.At), max(known.DroppedAt, k.DroppedAt)
	}
	slices.SortStableFunc(c.Unroutable, func(x, y topology.UnroutableKey) int { return cmp.Compare(y.At, x.At) })
}
