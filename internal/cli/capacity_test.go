package cli

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

// withBacklogs starts a broker whose queues hold one message, two, and so on.
func withBacklogs(t *testing.T, names ...string) *harness {
	h := startBroker(t)
	ch := h.channel()
	for i, name := range names {
		_, err := ch.QueueDeclare(name, true, false, false, false, nil)
		brokertest.Must(t, err)
		for range i + 1 {
			brokertest.Must(t, ch.Publish("", name, false, false, amqp091.Publishing{}))
		}
	}
	brokertest.Must(t, ch.Close())
	return h
}

func TestCapacityPrintsTheNodeAndItsBusiestQueues(t *testing.T) {
	h := withBacklogs(t, "quiet", "middling", "orders")
	got := h.pipe("", "capacity", "--sort", "depth", "--top", "2", "--window", "day")
	wantText(t, got.stdout, "The last day", "Node leveret@", "Depth 6", "The backlog is not shrinking.", "The disk has", "DEPTH PEAKED DRAINS IN orders", "never middling")
	wantText(t, got.stderr, "2 of 3 queues")
	wantText(t, h.ok("capacity", "orders"), "Queue orders NOW AVERAGE PEAK PEAK AT", "Depth 3", "Messages out/s 0 0 0 Network")
	wantText(t, h.ok("capacity", "-A", "-m", "^mid"), "DRAINS IN / middling")

	var report capacityReport
	h.json(&report, "capacity", "--sort", "name")
	brokertest.Equal(t, "the first of all", []any{len(report.Items), report.Items[0].Name, report.Items[0].Depth.Peak}, []any{3, "middling", int64(2)})

	h.fails("no queue 'missing'", "capacity", "missing")
	h.fails("not both", "capacity", "--csv", "--json")
	h.fails("--top must be", "capacity", "--top", "501")
	h.fails("not for one queue", "capacity", "orders", "-A")
	h.fails("must be one of", "capacity", "--window", "year")
}

func TestCapacityKeepsNamesAsTextInASpreadsheet(t *testing.T) {
	names := [][2]string{
		{"orders", "orders"}, {`订单, "new"`, `订单, "new"`}, {"=1+1", "'=1+1"}, {"+1", "'+1"}, {"-1", "'-1"}, {"@SUM(A1)", "'@SUM(A1)"},
		{"\t=1", `'\t=1`}, {" =1", "' =1"}, {"007", "'007"}, {"TRUE", "'TRUE"}, {"a;=1", "a;'=1"},
	}
	var given []string
	for _, name := range names {
		given = append(given, name[0])
	}
	text, marked := strings.CutPrefix(withBacklogs(t, given...).ok("capacity", "--csv", "--sort", "depth"), "\uFEFF")
	brokertest.Equal(t, "marked as UTF-8", marked, true)
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	brokertest.Must(t, err)
	depth := slices.Index(rows[0], "depth_now")
	brokertest.Equal(t, "the sums", []string{rows[1][0], rows[1][depth], rows[2][0], rows[2][1], rows[2][depth]}, []string{"node", "66", "vhost", "/", "66"})
	for i, name := range names {
		brokertest.Equal(t, "the cell", rows[len(rows)-1-i][2], name[1])
	}
}
