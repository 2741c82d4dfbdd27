package api

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

func replayRoutes() []route {
	return []route{
		post("/api/queues/{vhost}/{name}/replay", management, pileFinder(queuePile).replay),
		post("/api/lost/{vhost}/replay", management, pileFinder(lostPile).replay),
	}
}

// replayReport is one line of a replay's answer.
type replayReport struct {
	Done         bool                `json:"done"`
	DryRun       bool                `json:"dry_run"`
	Total        int                 `json:"total"`
	Scanned      int                 `json:"scanned"`
	Matched      int                 `json:"matched"`
	Moved        int                 `json:"moved"`
	Destinations []replayDestination `json:"destinations"`
	Stayed       []replayObstacle    `json:"stayed"`
	Blocked      string              `json:"blocked,omitempty"`
}

type replayDestination struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Messages int    `json:"messages"`
}

type replayObstacle struct {
	Kind     broker.ObstacleKind `json:"kind"`
	Name     string              `json:"name"`
	Key      string              `json:"key"`
	Reason   string              `json:"reason"`
	Messages int                 `json:"messages"`
}

// replay takes its filter from the URL, as a peek does, so that the one query
// shows messages and then moves them. It runs for as long as its client stays.
func (find pileFinder) replay(r *request) error {
	var body struct {
		DryRun     bool    `json:"dry_run"`
		Limit      int     `json:"limit"`
		Rate       float64 `json:"rate"`
		ToQueue    *string `json:"to_queue"`
		ToExchange *string `json:"to_exchange"`
		ToKey      *string `json:"to_key"`
	}
	known := []string{"id", "key", "header", "body", "min_age", "max_age"}
	if r.param("name") == "" {
		known = append(known, shelfParameters...)
	}
	q := r.strictQuery(known...)
	filter := q.filter()
	pile, err := find.open(r, q.text("id"))
	if err = cmp.Or(q.err, err, r.decodeStrictly(&body)); err != nil {
		return err
	}
	if body.ToExchange != nil && *body.ToExchange == "amq.default" {
		*body.ToExchange = ""
	}

	var lines *json.Encoder
	tell := func(report broker.ReplayReport, done bool) error {
		if lines == nil {
			lines = json.NewEncoder(r.stream("application/x-ndjson"))
		}
		line := describeReplay(report)
		line.Done, line.DryRun = done, body.DryRun
		return lines.Encode(line)
	}
	report, err := pile.Replay(r.Context(), broker.ReplayOptions{
		Filter: filter, DryRun: body.DryRun, Limit: body.Limit, Rate: body.Rate,
		ToQueue: body.ToQueue, ToExchange: body.ToExchange, ToKey: body.ToKey,
		Progress: func(report broker.ReplayReport) { _ = tell(report, false) }, // a failed write ends the request's context
	})
	if report.Moved > 0 && !body.DryRun {
		r.server.Logger.Info("messages were replayed", "user", r.user.Name, "vhost", r.vhost.Name,
			"from", cmp.Or(r.param("name"), "the lost-and-found"), "moved", report.Moved, "finished", err == nil)
	}
	if err != nil {
		return err
	}
	return tell(report, true)
}

// strictQuery is query for a route that moves or drops messages, where a filter
// that is misspelt or malformed must not come to mean all of them.
func (r *request) strictQuery(known ...string) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = badRequest("the query is malformed: %s", err)
	}
	for name := range values {
		if !slices.Contains(known, name) {
			err = badRequest("unknown parameter '%s'; there are %s", name, strings.Join(known, ", "))
		}
	}
	return &query{values: values, err: err}
}

func describeReplay(report broker.ReplayReport) replayReport {
	d := replayReport{
		Total: report.Total, Scanned: report.Scanned, Matched: report.Matched, Moved: report.Moved, Blocked: report.Blocked,
		Destinations: []replayDestination{}, Stayed: []replayObstacle{},
	}
	for q, n := range report.Destinations {
		to := replayDestination{"queue", q.Name, n}
		if q.Annex.Role == topology.Delaying {
			to.Kind = "exchange"
		}
		d.Destinations = append(d.Destinations, to)
	}
	for o, n := range report.Stayed {
		d.Stayed = append(d.Stayed, replayObstacle{o.Kind, o.Name, o.Key, o.Error(), n})
	}
	slices.SortFunc(d.Destinations, func(x, y replayDestination) int { return cmp.Or(y.Messages-x.Messages, cmp.Compare(x.Name, y.Name)) })
	slices.SortFunc(d.Stayed, func(x, y replayObstacle) int { return cmp.Or(y.Messages-x.Messages, cmp.Compare(x.Reason, y.Reason)) })
	return d
}
