// Package doctor lists what is wrong with a broker, each with its fix.
//
// What stays true:
//
//   - A healthy broker gives no findings, busy or idle. A check needs evidence of
//     harm, or of a declaration that cannot do what it says.
//   - A finding follows from the present state, so it clears with its cause.
//     Nothing is remembered between examinations, and nothing is changed.
//   - The work is linear in the topology. What costs more, such as reading
//     messages or looking for a similar name, is done only for what is reported.
package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// DefaultUnackedFor is how long a message may stay unacked before it is a
	// finding. It is when RabbitMQ would have closed the channel.
	DefaultUnackedFor = 30 * time.Minute
	// lately is how long an event stays a finding when nothing shows that its cause has gone.
	lately = 10 * time.Minute
	// mostOfKind bounds a report.
	mostOfKind = 50
)

// Options say whom an examination is for, and what it covers.
type Options struct {
	// User is the caller. Routing keys and lost messages need their read permission.
	User string
	// Monitor says that they may see the node, and other users' connections.
	Monitor bool
	// Node is the node's name.
	Node string
	// VHosts are those to examine, all of which the caller may see.
	VHosts []*topology.VHost
	// UnackedFor takes the place of DefaultUnackedFor, if not 0.
	UnackedFor time.Duration

	// OwnOnly asks a node of a cluster for just what no other can see: its
	// connections, its memory and its disk. Others is such reports of the other nodes.
	OwnOnly bool
	Others  []Report
	// Published, if not nil, counts over all nodes what has been published to an exchange.
	Published func(*topology.Exchange) topology.ExchangeStats
}

// Report is the outcome of an examination.
type Report struct {
	// Findings has the critical ones first, and of each kind the largest.
	Findings []Finding `json:"findings"`
	// Omitted counts, by kind, those that were left out for being too many.
	Omitted map[Kind]int `json:"omitted"`
}

// Examine runs every check. It fails only if ctx ends.
func Examine(ctx context.Context, b *broker.Broker, tracker *stats.Tracker, o Options) (Report, error) {
	e := &exam{
		Options: o, ctx: ctx, broker: b, stats: tracker, now: b.Now(), suspects: map[Kind][]suspect{},
		bindings: map[*topology.Exchange][]*topology.Binding{}, meanings: map[argument]meaning{}, comparisons: mostComparisons,
	}
	for _, v := range o.VHosts {
		if ctx.Err() == nil && !o.OwnOnly {
			e.checkVHost(v)
		}
	}
	e.checkClients()
	if o.Monitor {
		e.checkNode()
	}
	if n := b.Cluster(); n != nil && !o.OwnOnly {
		e.checkCluster(new(n.Status()))
	}
	for _, theirs := range o.Others {
		e.adopt(theirs)
	}
	return e.report(), ctx.Err()
}

// exam is one examination.
type exam struct {
	Options
	ctx    context.Context
	broker *broker.Broker
	stats  *stats.Tracker
	now    int64

	suspects map[Kind][]suspect
	// What has been looked up or worked out already.
	bindings    map[*topology.Exchange][]*topology.Binding
	meanings    map[argument]meaning
	comparisons int // of names, that may still be made
}

// suspect is a finding that has yet to be put into words.
type suspect struct {
	about  Object
	weight int64
	// describe fills in the rest, and leaves Cause empty if a closer look clears it.
	describe func(*Finding)
}

func (e *exam) suspect(kind Kind, about Object, weight int64, describe func(*Finding)) {
	e.suspects[kind] = append(e.suspects[kind], suspect{about, weight, describe})
}

func (e *exam) checkVHost(v *topology.VHost) {
	exchanges, queues := slices.Collect(v.Exchanges()), slices.Collect(v.Queues())
	catchers := e.checkRoutes(exchanges, queues)
	for _, x := range exchanges {
		e.checkArguments(aboutExchange(x), x.Arguments)
		e.checkUnroutable(x)
	}
	for _, q := range queues {
		e.checkArguments(aboutQueue(q), q.Arguments)
		e.checkQueue(q, catchers[q])
	}
	e.checkLost(v)
}

func (e *exam) report() Report {
	r := Report{Findings: []Finding{}, Omitted: map[Kind]int{}}
	for _, kind := range slices.SortedFunc(maps.Keys(e.suspects), byUrgency) {
		suspects, shown := e.suspects[kind], 0
		slices.SortFunc(suspects, func(x, y suspect) int {
			if x.weight != y.weight {
				return cmp.Compare(y.weight, x.weight)
			}
			return cmp.Or(cmp.Compare(x.about.VHost, y.about.VHost), cmp.Compare(x.about.Name, y.about.Name))
		})
		for ; len(suspects) > 0 && shown < mostOfKind && e.ctx.Err() == nil; suspects = suspects[1:] {
			f := Finding{Kind: kind, Severity: kind.severity(), About: suspects[0].about, Details: Details{}, Fix: Fix{Commands: []string{}}}
			if suspects[0].describe(&f); f.Cause != "" {
				r.Findings, shown = append(r.Findings, f), shown+1
			}
		}
		if len(suspects) > 0 {
			r.Omitted[kind] = len(suspects)
		}
	}
	for _, theirs := range e.Others {
		for kind, n := range theirs.Omitted {
			r.Omitted[kind] += n
		}
	}
	return r
}

// mayRead reports whether the caller may read the named queue or exchange.
func (e *exam) mayRead(v *topology.VHost, name string) bool {
	return v.Grant(e.User).Allows(topology.Read, name)
}

// within reports whether an event, at a time of the broker's, was that recent.
func (e *exam) within(span time.Duration, at int64) bool { return at != 0 && e.now-at < int64(span) }
