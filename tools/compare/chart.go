package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's measurements, in pixels.
const (
	chartWidth = 760
	margin     = 20
	barsLeft   = 124
	barsWidth  = 470
	barHeight  = 11
	rowsTop    = 78
	rowHeight  = 36
)

// chartStyle paints a background of its own, so that the chart can be read
// even where the page's theme is not the system's.
const chartStyle = `<style>
text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #ffffff; stroke: #d1d9e0 }
.title, .ratio { font-size: 15px; font-weight: 600 }
.name { font-size: 13px }
.note { fill: #59636e; font-size: 11px }
.leveret { fill: #0f8a72 }
.rabbitmq { fill: #98a1ab }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .card { fill: #0d1117; stroke: #3d444d }
  .note { fill: #9198a1 }
  .leveret { fill: #35c4a5 }
  .rabbitmq { fill: #656c76 }
}
</style>
`

// chart draws a pair of bars for each rate. The rates span four orders of
// magnitude, so each pair has its own linear scale.
func (r *record) chart() string {
	var b strings.Builder
	text := func(class, anchor string, x float64, y int, s string) {
		fmt.Fprintf(&b, `<text class="%s" text-anchor="%s" x="%.0f" y="%d">%s</text>`+"\n", class, anchor, x, y, html.EscapeString(s))
	}
	bar := func(class string, x float64, y int, width float64, label string) {
		fmt.Fprintf(&b, `<rect class="%s" x="%.0f" y="%d" width="%.1f" height="%d" rx="1"/>`+"\n", class, x, y, width, barHeight)
		text("note", "start", x+width+6, y+barHeight-1, label)
	}

	metrics := r.measured(metric.isRate)
	height := rowsTop + len(metrics)*rowHeight + margin/2
	const title = "Messages or operations a second"
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n", chartWidth, height)
	fmt.Fprintf(&b, "<title>%s, Leveret and RabbitMQ</title>\n%s", title, chartStyle)
	fmt.Fprintf(&b, `<rect class="card" x="0.5" y="0.5" width="%d" height="%d" rx="8"/>`+"\n", chartWidth-1, height-1)
	text("title", "start", margin, 34, title)
	text("note", "start", margin, 53, fmt.Sprintf("%d cores of %s, shared with the load generator. Each pair has its own scale.", r.Machine.Cores, r.Machine.CPU))
	bar("leveret", chartWidth-180, 24, barHeight, "Leveret")
	bar("rabbitmq", chartWidth-98, 24, barHeight, "RabbitMQ")

	for i, m := range metrics {
		f, y := r.Figures[m.name], rowsTop+i*rowHeight
		leveret, rabbit, v := median(f.Leveret.Runs), median(f.RabbitMQ.Runs), judge(m, f)
		scale := barsWidth / max(leveret, rabbit, 1)
		text("name", "end", barsLeft-12, y+barHeight+5, m.name)
		bar("leveret", barsLeft, y, max(leveret*scale, 1), v.leveret)
		bar("rabbitmq", barsLeft, y+barHeight+2, max(rabbit*scale, 1), v.rabbitMQ)
		text("ratio", "end", chartWidth-margin, y+barHeight+6, v.ratio)
	}
	return b.String() + "</svg>\n"
}
