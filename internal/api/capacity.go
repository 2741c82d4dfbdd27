package api

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

func capacityRoutes() []route {
	return []route{
		get("/api/capacity", management, listCapacity),
		get("/api/capacity/{vhost}", management, listCapacity),
		get("/api/capacity/{vhost}/{queue}", management, getCapacity),
	}
}

var (
	capacityWindows = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": stats.Retention}
	capacityMetrics = map[string]stats.Metric{
		"messages_in": stats.In, "messages_out": stats.Out, "bytes_in": stats.BytesIn, "bytes_out": stats.BytesOut,
		"depth": stats.Depth, "memory": stats.Memory, "disk": stats.Disk,
	}
)

// capacityWindow returns the window that is asked for, and the fields that describe it.
func (r *request) capacityWindow() (time.Duration, object, error) {
	name := cmp.Or(r.query().text("window"), "hour")
	window, known := capacityWindows[name]
	if !known {
		return 0, nil, badRequest("window must be minute, hour, day or week")
	}
	return window, object{"window": name, "since": r.server.Stats.Since(window).UTC()}, nil
}

func getCapacity(r *request) error {
	window, o, err := r.capacityWindow()
	if err != nil {
		return err
	}
	q := r.vhost.Queue(r.param("queue"))
	if q == nil {
		return r.vhost.NotFound("queue", r.param("queue"))
	}
	o["vhost"], o["name"] = q.VHost.Name, q.Name
	return r.show(func(v *view) object { return withCapacity(o, v.Stats.QueueCapacity(window, q)) })
}

func listCapacity(r *request) error {
	window, beside, err := r.capacityWindow()
	if err != nil {
		return err
	}
	figure, err := capacityFigure(r.query().text("sort"))
	if err != nil {
		return err
	}
	tracker := r.server.Stats
	if r.is(monitoring) {
		c := tracker.NodeCapacity(window)
		beside["node"] = withCapacity(object{
			"name": r.server.Node, "memory_budget": r.broker.Pool().Budget(),
			"disk_free": c.DiskFree, "disk_total": c.DiskTotal, "disk_free_limit": c.DiskFreeLimit, "disk_full_in": forecast(c.DiskFullIn),
		}, c.Capacity)
	}
	if r.vhost != nil {
		beside["total"] = withCapacity(object{"vhost": r.vhost.Name}, tracker.VHostCapacity(window, r.vhost))
	}
	l := listSorted(r.vhosts(), (*topology.VHost).SortedQueues, func(_ *view, q *topology.Queue) object {
		return withCapacity(object{"vhost": q.VHost.Name, "name": q.Name}, tracker.QueueCapacity(window, q))
	})
	l.beside, l.rank = beside, func(queues []*topology.Queue, _ string, reverse bool, n int) ([]int, bool) {
		if figure == nil {
			return rankByName(queues, reverse, n), true
		}
		return stats.Rank(tracker.Capacities(window, queues, figure), reverse, n), true
	}
	return l.answer(r)
}

// capacityFigure returns the figure that sort names, or nil for the name.
func capacityFigure(sort string) (func(*stats.Capacity) float64, error) {
	metric, part, _ := strings.Cut(sort, ".")
	switch m, known := capacityMetrics[metric]; {
	case sort == "" || sort == "name":
		return nil, nil
	case sort == "drains_in":
		return func(c *stats.Capacity) float64 { return float64(c.DrainsIn) }, nil
	case known && part == "now":
		return func(c *stats.Capacity) float64 { return c.Of[m].Now }, nil
	case known && part == "average":
		return func(c *stats.Capacity) float64 { return c.Of[m].Average }, nil
	case known && part == "peak":
		return func(c *stats.Capacity) float64 { return float64(c.Of[m].Peak) }, nil
	}
	return nil, badRequest("sort must be name, drains_in, or one of %v followed by .now, .average or .peak", slices.Sorted(maps.Keys(capacityMetrics)))
}

// withCapacity adds the figures to o, and returns it.
func withCapacity(o object, c stats.Capacity) object {
	for name, m := range capacityMetrics {
		u := &c.Of[m]
		usage := object{"now": sixDigits(u.Now), "average": sixDigits(u.Average), "peak": u.Peak, "peak_at": nil}
		if u.Peak > 0 {
			usage["peak_at"] = u.PeakAt.UTC()
		}
		o[name] = usage
	}
	o["drains_in"] = forecast(c.DrainsIn)
	return o
}

// sixDigits rounds away the decimals that only division has put there.
func sixDigits(x float64) float64 {
	scale := 1.0
	for x > 0 && x*scale < 1e5 {
		scale *= 10
	}
	return math.Round(x*scale) / scale
}

// forecast is whole seconds, or null for never.
func forecast(d time.Duration) any {
	if d == stats.Never {
		return nil
	}
	return math.Ceil(d.Seconds())
}
