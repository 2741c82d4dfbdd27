package api

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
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
		get("/api/capacity/{vhost}/{name}", management, showCapacity),
	}
}

var capacityWindows = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": stats.Retention}

type capacityUsage struct {
	Now     float64    `json:"now"`
	Average float64    `json:"average"`
	Peak    int64      `json:"peak"`
	PeakAt  *time.Time `json:"peak_at"`
}

type capacityFigures struct {
	VHost       string        `json:"vhost,omitempty"`
	Name        string        `json:"name,omitempty"`
	MessagesIn  capacityUsage `json:"messages_in"`
	MessagesOut capacityUsage `json:"messages_out"`
	BytesIn     capacityUsage `json:"bytes_in"`
	BytesOut    capacityUsage `json:"bytes_out"`
	Depth       capacityUsage `json:"depth"`
	Memory      capacityUsage `json:"memory"`
	Disk        capacityUsage `json:"disk"`
	DrainsIn    *float64      `json:"drains_in"`
}

// capacityMetrics is by the names of capacityFigures' fields.
var capacityMetrics = map[string]stats.Metric{
	"messages_in": stats.In, "messages_out": stats.Out, "bytes_in": stats.BytesIn, "bytes_out": stats.BytesOut,
	"depth": stats.Depth, "memory": stats.Memory, "disk": stats.Disk,
}

func describeCapacity(vhost, name string, c stats.Capacity) capacityFigures {
	of := func(m stats.Metric) capacityUsage {
		u := capacityUsage{Now: sixDigits(c.Of[m].Now), Average: sixDigits(c.Of[m].Average), Peak: c.Of[m].Peak}
		if u.Peak > 0 {
			u.PeakAt = new(c.Of[m].PeakAt.UTC())
		}
		return u
	}
	return capacityFigures{
		vhost, name, of(stats.In), of(stats.Out), of(stats.BytesIn), of(stats.BytesOut),
		of(stats.Depth), of(stats.Memory), of(stats.Disk), forecast(c.DrainsIn),
	}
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
func forecast(d time.Duration) *float64 {
	if d == stats.Never {
		return nil
	}
	return new(math.Ceil(d.Seconds()))
}

type nodeCapacity struct {
	capacityFigures
	MemoryBudget  int64    `json:"memory_budget"`
	DiskFree      int64    `json:"disk_free"`
	DiskTotal     int64    `json:"disk_total"`
	DiskFreeLimit int64    `json:"disk_free_limit"`
	DiskFullIn    *float64 `json:"disk_full_in"`
}

// capacityWindow is the time that an answer covers.
type capacityWindow struct {
	Window string    `json:"window"`
	Since  time.Time `json:"since"`
	length time.Duration
}

func (r *request) capacityWindow() (capacityWindow, error) {
	name := cmp.Or(r.query().text("window"), "hour")
	length, known := capacityWindows[name]
	if !known {
		return capacityWindow{}, badRequest("window must be minute, hour, day or week")
	}
	return capacityWindow{name, r.server.Stats.Since(length).UTC(), length}, nil
}

func (r *request) queueCapacity(w capacityWindow, q *topology.Queue) capacityFigures {
	return describeCapacity(q.VHost.Name, q.Name, r.server.Stats.QueueCapacity(w.length, q))
}

func showCapacity(r *request) error {
	w, err := r.capacityWindow()
	if err != nil {
		return err
	}
	q := r.vhost.Queue(r.param("name"))
	if q == nil {
		return r.vhost.NotFound("queue", r.param("name"))
	}
	return r.reply(struct {
		capacityWindow
		capacityFigures
	}{w, r.queueCapacity(w, q)})
}

// capacityListing is an answer without its items, which follow it as they are made.
type capacityListing struct {
	capacityWindow
	Node          *nodeCapacity    `json:"node,omitempty"`
	Total         *capacityFigures `json:"total,omitempty"`
	TotalCount    int              `json:"total_count"`
	FilteredCount int              `json:"filtered_count"`
	ItemCount     int              `json:"item_count"`
	Page          int              `json:"page"`
	PageSize      int              `json:"page_size"`
	PageCount     int              `json:"page_count"`
}

func listCapacity(r *request) (err error) {
	var l capacityListing
	if l.capacityWindow, err = r.capacityWindow(); err != nil {
		return err
	}
	queues, err := r.capacityPage(&l)
	if err != nil {
		return err
	}
	if r.is(monitoring) {
		c := r.server.Stats.NodeCapacity(l.length)
		l.Node = &nodeCapacity{
			describeCapacity("", r.server.Node, c.Capacity), r.broker.Pool().Budget(),
			c.DiskFree, c.DiskTotal, c.DiskFreeLimit, forecast(c.DiskFullIn),
		}
	}
	if r.vhost != nil {
		l.Total = new(describeCapacity(r.vhost.Name, "", r.server.Stats.VHostCapacity(l.length, r.vhost)))
	}
	head, err := json.Marshal(l)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(r.begin(http.StatusOK, "application/json"), 32<<10)
	fmt.Fprintf(w, `%s,"items":[`, head[:len(head)-1])
	encoder := json.NewEncoder(w)
	for i, q := range queues {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		if err := encoder.Encode(r.queueCapacity(l.capacityWindow, q)); err != nil {
			return err
		}
	}
	fmt.Fprint(w, "]}\n")
	return w.Flush()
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

// capacityPage returns the queues that the query asks for, and counts them in l.
func (r *request) capacityPage(l *capacityListing) ([]*topology.Queue, error) {
	q := r.query()
	page, size, reverse := q.number("page", 1, math.MaxInt32, 0), q.number("page_size", 1, 500, 100), q.flag("sort_reverse")
	pattern := q.text("name")
	if !q.flag("use_regex") {
		pattern = "(?i)" + regexp.QuoteMeta(pattern)
	}
	filter, err := regexp.Compile(pattern)
	if err != nil {
		return nil, badRequest("name: %s", err)
	}
	figure, err := capacityFigure(q.text("sort"))
	if err = cmp.Or(err, q.err); err != nil {
		return nil, err
	}
	var queues []*topology.Queue
	for _, v := range r.vhosts() {
		from := len(queues)
		queues = slices.AppendSeq(queues, v.Queues())
		slices.SortFunc(queues[from:], func(a, b *topology.Queue) int { return strings.Compare(a.Name, b.Name) })
	}
	l.TotalCount = len(queues)
	queues = slices.DeleteFunc(queues, func(q *topology.Queue) bool { return !filter.MatchString(q.Name) })
	if page == 0 {
		page, size = 1, max(len(queues), 1)
	}
	from, to := min((page-1)*size, len(queues)), min(page*size, len(queues))
	l.FilteredCount, l.ItemCount, l.Page, l.PageSize, l.PageCount = len(queues), to-from, page, size, (len(queues)+size-1)/size
	if figure == nil {
		if reverse {
			slices.Reverse(queues)
		}
		return queues[from:to], nil
	}
	var ranked []*topology.Queue
	for _, i := range stats.Rank(r.server.Stats.Capacities(l.length, queues, figure), reverse, to)[from:] {
		ranked = append(ranked, queues[i])
	}
	return ranked, nil
}
