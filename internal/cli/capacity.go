package cli

import (
	"context"
	"errors"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

type capacityCmd struct {
	remote
	scope
	nameFilter

	Queue  string `arg:"" optional:"" predictor:"queue" help:"Show one queue, with the time of each peak."`
	Window string `short:"w" enum:"minute,hour,day,week" default:"hour" placeholder:"WINDOW" help:"The last minute, hour, day or week (${default})."`
	Sort   string `enum:"in,out,net-in,net-out,depth,memory,disk,name" default:"in" placeholder:"ORDER" help:"Highest peak first of in, out, net-in, net-out, depth, memory or disk, or by name (${default})."`
	Top    *int   `placeholder:"N" help:"How many queues: up to 500, or 0 for all. By default 20 in a table, and otherwise all."`
	CSV    bool   `name:"csv" help:"Print CSV, for a spreadsheet."`
}

// Help gives examples.
func (*capacityCmd) Help() string {
	return `A peak of messages or bytes is the most in any one second.

Examples:

  leveret capacity
  leveret capacity --window week --sort disk
  leveret capacity orders --window day
  leveret capacity --all-vhosts --window week --csv > capacity.csv`
}

// Validate refuses flags that contradict each other.
func (c *capacityCmd) Validate() error {
	switch {
	case c.CSV && c.JSON:
		return errors.New("give --csv or --json, not both")
	case c.Top != nil && (*c.Top < 0 || *c.Top > 500):
		return errors.New("--top must be from 1 to 500, or 0 for all")
	case c.Queue != "" && (c.AllVHosts || c.Match != nil || c.Top != nil):
		return errors.New("--all-vhosts, --match and --top are for a listing, not for one queue")
	}
	return nil
}

type capacityUsage struct {
	Now, Average float64
	Peak         int64
	PeakAt       time.Time `json:"peak_at"`
}

// capacityFigures is what a queue, a vhost or the node has used.
type capacityFigures struct {
	VHost, Name         string
	MessagesIn          capacityUsage `json:"messages_in"`
	MessagesOut         capacityUsage `json:"messages_out"`
	BytesIn             capacityUsage `json:"bytes_in"`
	BytesOut            capacityUsage `json:"bytes_out"`
	Depth, Memory, Disk capacityUsage
	DrainsIn            *float64 `json:"drains_in"`
	// The node alone has these.
	DiskFree   int64    `json:"disk_free"`
	DiskFullIn *float64 `json:"disk_full_in"`
}

func (f *capacityFigures) usages() [len(capacityMeasures)]capacityUsage {
	return [...]capacityUsage{f.MessagesIn, f.MessagesOut, f.BytesIn, f.BytesOut, f.Depth, f.Memory, f.Disk}
}

type capacityMeasure struct {
	order, field, label, heading string
	format                       func(float64) string
}

// capacityMeasures is in the order of usages.
var capacityMeasures = [...]capacityMeasure{
	{"in", "messages_in", "Messages in/s", ">IN/S", slowRate},
	{"out", "messages_out", "Messages out/s", ">OUT/S", slowRate},
	{"net-in", "bytes_in", "Network in/s", ">NET IN/S", roundedSize},
	{"net-out", "bytes_out", "Network out/s", ">NET OUT/S", roundedSize},
	{"depth", "depth", "Depth", ">DEPTH", slowRate},
	{"memory", "memory", "Memory", ">MEMORY", roundedSize},
	{"disk", "disk", "Disk", ">DISK", roundedSize},
}

// slowRate is rate, but tells a little from nothing.
func slowRate(n float64) string {
	if n > 0 && n < 0.05 {
		return "<0.1"
	}
	return rate(n)
}

func roundedSize(bytes float64) string { return size(int64(math.Ceil(bytes))) }

// capacityReport is a listing, or through the embedded figures one queue.
type capacityReport struct {
	capacityFigures

	Since         time.Time
	Node, Total   *capacityFigures
	Items         []capacityFigures
	FilteredCount int `json:"filtered_count"`
}

// Run prints the figures.
func (c *capacityCmd) Run(ctx context.Context, api *client, out *output) error {
	sorted := slices.IndexFunc(capacityMeasures[:], func(m capacityMeasure) bool { return m.order == c.Sort })
	return show(ctx, api, out, c.path(sorted), func(r capacityReport) error {
		if c.Queue != "" {
			r.Items = []capacityFigures{r.capacityFigures}
		}
		if c.CSV {
			return r.printCSV(out)
		}
		out.say("The last %s, from %s", c.Window, r.Since.Local().Format(time.DateTime+" MST"))
		if c.Queue != "" {
			return r.print(out, "Queue "+r.Name)
		}
		var err error
		if r.Node != nil {
			err = r.Node.print(out, "Node "+r.Node.Name)
		} else if r.Total != nil {
			err = r.Total.print(out, "Vhost "+r.Total.VHost)
		}
		return errors.Join(err, r.printQueues(out, c.AllVHosts, max(sorted, 0)))
	})
}

// path asks for the order of the measure with that index, or of names for -1.
func (c *capacityCmd) path(sorted int) string {
	query := url.Values{"window": {c.Window}}
	if c.Queue != "" {
		return withQuery(route("capacity", c.VHost, c.Queue), query)
	}
	if sorted >= 0 {
		query["sort"], query["sort_reverse"] = []string{capacityMeasures[sorted].field + ".peak"}, []string{"true"}
	}
	if c.Match != nil {
		query["name"], query["use_regex"] = []string{c.Match.String()}, []string{"true"}
	}
	top := 20
	if !override(&top, c.Top) && (c.CSV || c.JSON) {
		top = 0
	}
	if top > 0 {
		query["page"], query["page_size"] = []string{"1"}, []string{strconv.Itoa(top)}
	}
	if c.AllVHosts {
		return withQuery(route("capacity"), query)
	}
	return withQuery(route("capacity", c.VHost), query)
}

func (f *capacityFigures) print(out *output, title string) error {
	out.say("")
	t := out.table(title, ">NOW", ">AVERAGE", ">PEAK", "PEAK AT")
	for i, u := range f.usages() {
		m := capacityMeasures[i]
		t.row(m.label, m.format(u.Now), m.format(u.Average), m.format(float64(u.Peak)), u.when())
	}
	if err := t.flush(); err != nil {
		return err
	}
	out.say("")
	switch {
	case f.DrainsIn == nil:
		out.say("The backlog is not shrinking.")
	case *f.DrainsIn == 0:
		out.say("There is no backlog.")
	default:
		out.say("At the present rate the backlog drains in %s.", spanOfSeconds(*f.DrainsIn))
	}
	switch {
	case f.DiskFullIn == nil && f.DiskFree > 0:
		out.say("The disk has %s free, and messages are not piling up on it.", size(f.DiskFree))
	case f.DiskFullIn == nil:
	case *f.DiskFullIn == 0:
		out.say("The disk has %s free, which is under its limit: publishers are blocked.", size(f.DiskFree))
	default:
		out.say("The disk has %s free. If messages pile up as in the last minute, it is full in %s.", size(f.DiskFree), spanOfSeconds(*f.DiskFullIn))
	}
	return nil
}

func spanOfSeconds(seconds float64) string { return span(time.Duration(seconds) * time.Second) }

func (u capacityUsage) when() string {
	if u.PeakAt.IsZero() {
		return ""
	}
	return u.PeakAt.Local().Format("Jan _2 15:04:05")
}

// printQueues prints a row for each queue, with the time of one measure's peak.
func (r *capacityReport) printQueues(out *output, withVHost bool, timed int) error {
	out.say("")
	if len(r.Items) == 0 {
		out.say("There are no queues to show.")
		return nil
	}
	first := 1
	if withVHost {
		first = 0
	}
	out.say("Queues, as average / peak")
	headings := []string{"VHOST", "NAME"}
	for _, m := range capacityMeasures {
		headings = append(headings, m.heading)
	}
	t := out.table(append(headings, strings.ToUpper(capacityMeasures[timed].order)+" PEAKED", "DRAINS IN")[first:]...)
	for _, q := range r.Items {
		cells, usages, drains := []string{q.VHost, q.Name}, q.usages(), "never"
		for i, u := range usages {
			format := capacityMeasures[i].format
			cells = append(cells, format(u.Average)+" / "+format(float64(u.Peak)))
		}
		if q.DrainsIn != nil {
			drains = when(*q.DrainsIn > 0, spanOfSeconds(*q.DrainsIn))
		}
		t.row(append(cells, usages[timed].when(), drains)[first:]...)
	}
	err := t.flush()
	if len(r.Items) < r.FilteredCount {
		out.remark("These are %s of %s queues; --top 0 shows all.", count(len(r.Items)), count(r.FilteredCount))
	}
	return err
}
