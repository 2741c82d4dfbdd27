package api_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestPagesAgreeWithAPlainSortAndFilter(t *testing.T) {
	type row struct {
		VHost, Name string
		Messages    int
		Durable     bool
	}
	_, guest := start(t)
	random := rand.New(rand.NewPCG(4, 5))
	var rows []row
	for _, vhost := range []string{"/", "empty", "v"} {
		guest.put(path("vhosts", vhost), nil)
		ch := guest.dial(vhost).Channel()
		for i := 0; i < 20 && vhost != "empty"; i++ {
			r := row{vhost, fmt.Sprint(brokertest.Pick(random, "Orders.", "orders.", "mail.", "é"), i), random.IntN(4), random.IntN(2) == 0}
			guest.put(path("queues", vhost, r.Name), object{"durable": r.Durable})
			ch.Put(r.Name, make([]string, r.Messages)...)
			rows = append(rows, r)
		}
	}
	byName := func(a, b row) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(strings.Compare(a.VHost, b.VHost), byName(a, b)) })
	byMessages := func(a, b row) int { return a.Messages - b.Messages }
	byDurable := func(a, b row) int { return strings.Compare(fmt.Sprint(a.Durable), fmt.Sprint(b.Durable)) }
	orders := map[string]func(a, b row) int{
		"sort=":                           func(row, row) int { return 0 },
		"sort=name":                       byName,
		"sort=name&sort_reverse=true":     func(a, b row) int { return cmp.Or(byName(b, a), strings.Compare(b.VHost, a.VHost)) },
		"sort=messages":                   byMessages,
		"sort=messages&sort_reverse=true": func(a, b row) int { return byMessages(b, a) },
		"sort=message_stats.publish":      byMessages,
		"sort=durable,messages":           func(a, b row) int { return cmp.Or(byDurable(a, b), byMessages(a, b)) },
	}
	pattern := func(text string) string { return "use_regex=true&name=" + url.QueryEscape(text) }
	filters := map[string]func(name string) bool{
		"name=":                      func(string) bool { return true },
		"name=DERS.1":                func(name string) bool { return strings.Contains(name, "ders.1") },
		"name=%C3%89":                func(name string) bool { return strings.Contains(name, "é") },
		pattern(`^ORDERS\.\d$`):      func(name string) bool { return len(name) == 8 && name[1] == 'r' },
		pattern(`mail|(orders)?\.7`): func(name string) bool { return name[0] == 'm' || strings.HasSuffix(name, ".7") },
		pattern(`^(?!orders)`):       func(name string) bool { return !strings.Contains(name, "rders") },
		"name=none":                  func(string) bool { return false },
	}
	for order, compare := range orders {
		for filter, keeps := range filters {
			want := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keeps(r.Name) })
			slices.SortStableFunc(want, compare)
			got := []row{}
			for number, pages := 1, 1; number <= pages; number++ {
				var page struct {
					Items []row
					Pages int `json:"page_count"`
				}
				guest.get(fmt.Sprintf("/api/queues?columns=vhost,name,messages,durable&page_size=7&page=%d&%s&%s", number, order, filter)).
					has(fmt.Sprintf(`{"page": %d, "total_count": %d, "filtered_count": %d}`, number, len(rows), len(want))).into(&page)
				got, pages = append(got, page.Items...), page.Pages
			}
			brokertest.Equal(t, order+"&"+filter, got, want)
		}
	}
}

func TestColumnsAndDisableStatsNarrowAnObject(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	ch.DeclareQueue("idle", brokertest.Durable, nil)
	ch.Put(ch.DeclareQueue("used", brokertest.Durable, nil), "m")
	ch.Subscribe("used", nil)

	var got any
	guest.get("/api/queues/%2F/used?columns=name,nope,message_stats.publish,message_stats.ack_details.rate,consumer_details.exclusive").into(&got)
	brokertest.Equal[any](t, "columns", got, object{
		"name": "used", "message_stats": object{"publish": 1.0, "ack_details": object{"rate": 0.0}}, "consumer_details": []any{object{"exclusive": false}},
	})
	guest.get("/api/queues?disable_stats=true").has(`[{"name": "idle"}, {"name": "used", "messages": null, "message_stats": null}]`)
	guest.get("/api/queues?disable_stats=true&enable_queue_totals=true").has(`[{"messages": 0}, {"messages": 1, "messages_details": null}]`)
	guest.get("/api/queues?page=1&page_size=1&sort=message_stats.publish_details.rate&sort_reverse=true").has(`{"items": [{"name": "used"}]}`)
	guest.get("/api/nodes?node_stats_age=60&node_stats_incr=5&data_rates_age=60").expect(200, `"samples"`)
	var nodes []struct {
		Memory struct{ Samples []any } `json:"mem_used_details"`
	}
	guest.get("/api/nodes?node_stats_age=86400&node_stats_incr=3600").into(&nodes)
	brokertest.Equal(t, "samples of memory on a new node", len(nodes[0].Memory.Samples), 1)
}

// BenchmarkListing times whole requests, over a socket, to a node with 100,000
// queues, of which every tenth holds messages.
func BenchmarkListing(b *testing.B) {
	const queues = 100_000
	node, guest := start(b)
	ch := node.Dial(b).PlainChannel()
	declare := func(name string) {
		_, err := ch.QueueDeclare(name, true, false, false, true, nil)
		brokertest.Must(b, err)
	}
	for i := range queues {
		name := fmt.Sprintf("tenant-%d.orders.%x", i*7919%queues, i%256)
		declare(name)
		for n := 0; i%10 == 0 && n <= i%7; n++ {
			brokertest.Must(b, ch.Publish("", name, false, false, brokertest.Text("m")))
		}
	}
	ch.Prefetch(0) // which waits for all that
	fetch := func(b *testing.B, target string) {
		out, err := http.Get("http://guest:guest@" + node.HTTPAddr() + "/api/" + target)
		brokertest.Must(b, err)
		defer out.Body.Close()
		_, err = io.Copy(io.Discard, out.Body)
		brokertest.Must(b, err)
		brokertest.Equal(b, "status", out.StatusCode, 200)
	}
	guest.get("/api/queues?page=1").has(fmt.Sprintf(`{"total_count": %d}`, queues))

	for _, each := range [][2]string{
		{"overview", "overview?lengths_age=60&lengths_incr=5"},
		{"page", "queues?page=500"},
		{"page-with-samples", "queues?page=500&lengths_age=60&lengths_incr=5&msg_rates_age=60&msg_rates_incr=5"},
		{"by-name", "queues?page=1&sort=name&sort_reverse=true"},
		{"by-messages", "queues?page=1&sort=messages&sort_reverse=true"},
		{"by-messages-last-page", "queues?page=1000&sort=messages&sort_reverse=true"},
		{"by-rate", "queues?page=1&sort=message_stats.publish_details.rate&sort_reverse=true"},
		{"filtered", "queues?page=1&name=Orders.F&sort=messages"},
		{"pattern", "queues?page=1&use_regex=true&name=" + url.QueryEscape(`^tenant-42\d+\.orders`)},
		{"pattern-that-all-match", "queues?page=1&use_regex=true&name=" + url.QueryEscape(`^tenant-\d+\.orders`)},
	} {
		b.Run(each[0], func(b *testing.B) {
			for b.Loop() {
				fetch(b, each[1])
			}
		})
	}
	b.Run("page-after-a-declare", func(b *testing.B) {
		for b.Loop() {
			declare(ch.Name())
			ch.Prefetch(0)
			fetch(b, "queues?page=1")
		}
	})
}
