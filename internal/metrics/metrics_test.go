package metrics_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

// scraped is an answer's values by series, written as name{label=value,...}.
type scraped struct {
	t        testing.TB
	text     string
	families map[string]*dto.MetricFamily
	values   map[string]float64
}

func fetch(t testing.TB, method, url string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	brokertest.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	brokertest.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	brokertest.Must(t, err)
	return response.StatusCode, string(body)
}

// scrape fails the test unless the answer parses, and has no series twice.
func scrape(t testing.TB, b *brokertest.Broker, path string) scraped {
	t.Helper()
	status, text := fetch(t, "GET", "http://guest:guest@"+b.HTTPAddr()+path)
	brokertest.Equal(t, "status", status, http.StatusOK)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	s := scraped{t: t, text: text, values: map[string]float64{}}
	var err error
	s.families, err = parser.TextToMetricFamilies(strings.NewReader(text))
	brokertest.Must(t, err)
	for name, family := range s.families {
		for _, m := range family.Metric {
			var labels []string
			for _, l := range m.Label {
				labels = append(labels, l.GetName()+"="+l.GetValue())
			}
			series := strings.TrimSuffix(name+"{"+strings.Join(labels, ",")+"}", "{}")
			if _, twice := s.values[series]; twice {
				t.Errorf("%s has %s twice", path, series)
			}
			s.values[series] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return s
}

func (s scraped) want(values map[string]float64) {
	s.t.Helper()
	for series, want := range values {
		if got, found := s.values[series]; !found || got != want {
			s.t.Errorf("%s: got %v (found: %v), want %v", series, got, found, want)
		}
	}
}

func (s scraped) count(name string) int { return len(s.families[name].GetMetric()) }

func TestTheDashboardFindsItsMetrics(t *testing.T) {
	b := brokertest.StartLeveret(t, brokertest.Config{})
	ch := b.Channel(t)
	q := ch.DeclareQueue("q", brokertest.Durable, nil)
	ch.DeclareQueue("q", brokertest.Durable, nil)
	ch.Delete(ch.Queue(nil))
	_, _, err := ch.Get(q, true)
	brokertest.Must(t, err)
	ch.Put(q, "a", "b", "c", "d", strings.Repeat("e", 200))
	brokertest.Must(t, ch.Take(q, "a").Ack(false))
	brokertest.Must(t, ch.Take(q, "b").Reject(true))
	_, _, err = ch.Get(q, true)
	brokertest.Must(t, err)
	ch.Prefetch(1)
	ch.Subscribe(q, nil).Next("c")
	brokertest.Must(t, ch.Publish("", "nowhere", false, false, amqp.Publishing{}))
	ch.Offer("", "nowhere", amqp.Publishing{})
	brokertest.Must(t, ch.Conn.PlainChannel().Close())

	s := scrape(t, b, "/metrics")
	for name, value := range map[string]float64{
		"received": 7, "received_confirm": 7, "confirmed": 7, "routed": 5, "unroutable_dropped": 1, "unroutable_returned": 1,
		"delivered": 4, "redelivered": 1, "acknowledged": 1, "get_empty": 1,
		"delivered_consume_manual_ack": 1, "delivered_consume_auto_ack": 0, "delivered_get_manual_ack": 2, "delivered_get_auto_ack": 1,
	} {
		s.want(map[string]float64{"rabbitmq_global_messages_" + name + "_total{protocol=amqp091}": value})
	}
	s.want(map[string]float64{
		"rabbitmq_connections": 1, "rabbitmq_connections_opened_total": 1, "rabbitmq_connections_closed_total": 0,
		"rabbitmq_channels": 1, "rabbitmq_channels_opened_total": 2, "rabbitmq_channels_closed_total": 1,
		"rabbitmq_queues": 1, "rabbitmq_queues_declared_total": 3, "rabbitmq_queues_created_total": 2, "rabbitmq_queues_deleted_total": 1,
		"rabbitmq_queue_messages_ready": 2, "rabbitmq_queue_messages_unacked": 1,
		"rabbitmq_global_publishers{protocol=amqp091}": 1, "rabbitmq_global_consumers{protocol=amqp091}": 1,
		"rabbitmq_message_size_bytes{protocol=amqp091}": 7,
		"leveret_queue_messages_ready{vhost=/,queue=q}": 2, "leveret_queue_messages_published_total{vhost=/,queue=q}": 5,
	})
	sizes := s.families["rabbitmq_message_size_bytes"].Metric[0].Histogram
	brokertest.Equal(t, "bodies up to 100 B and 1,000 B, and their sum",
		[]uint64{sizes.Bucket[0].GetCumulativeCount(), sizes.Bucket[1].GetCumulativeCount(), uint64(sizes.GetSampleSum())}, []uint64{6, 7, 204})
	for _, name := range []string{
		"rabbitmq_erlang_uptime_seconds", "rabbitmq_process_open_fds", "rabbitmq_process_max_fds", "rabbitmq_process_resident_memory_bytes",
		"rabbitmq_resident_memory_limit_bytes", "rabbitmq_disk_space_available_bytes", "rabbitmq_disk_space_available_limit_bytes",
	} {
		if s.values[name] <= 0 {
			t.Errorf("%s is %v", name, s.values[name])
		}
	}
	if syncs := s.values["leveret_journal_sync_duration_seconds"]; syncs < 5 {
		t.Errorf("five confirms, one after another, took %v syncs", syncs)
	}
	brokertest.Equal(t, "series of the build", s.count("rabbitmq_build_info"), 1)
	identity := s.families["rabbitmq_identity_info"].Metric[0].Label
	node := identity[2].GetValue()
	s.want(map[string]float64{"rabbitmq_identity_info{rabbitmq_cluster=" + node + ",rabbitmq_endpoint=aggregated,rabbitmq_node=" + node + "}": 1})
}

func TestEachPathHasTheQueuesOnce(t *testing.T) {
	b := brokertest.StartLeveret(t, brokertest.Config{})
	ch := b.Channel(t)
	ch.DeclareQueue("mine", brokertest.Exclusive, nil)
	for i := range 503 {
		ch.DeclareQueue(fmt.Sprint("q", i), 0, nil)
	}
	ch.Put("q502", "a")

	s := scrape(t, b, "/metrics")
	s.want(map[string]float64{"leveret_queues_omitted": 4, "rabbitmq_queue_messages": 1, "leveret_queue_messages{vhost=/,queue=q499}": 0})
	brokertest.Equal(t, "series", []int{s.count("leveret_queue_messages"), s.count("rabbitmq_queue_messages")}, []int{500, 1})

	s = scrape(t, b, "/metrics/per-object")
	s.want(map[string]float64{"rabbitmq_queue_messages{vhost=/,queue=q502}": 1, "rabbitmq_queues": 504})
	brokertest.Equal(t, "series", []int{s.count("leveret_queue_messages"), s.count("rabbitmq_queue_messages")}, []int{0, 504})

	s = scrape(t, b, "/metrics/detailed?vhost=%2F&vhost=other")
	brokertest.Equal(t, "series", []int{s.count("rabbitmq_detailed_queue_messages"), s.count("rabbitmq_queues")}, []int{504, 0})
	brokertest.Equal(t, "series of another vhost", scrape(t, b, "/metrics/detailed?vhost=other").count("rabbitmq_detailed_queue_messages"), 0)

	ch.Delete("q0")
	scrape(t, b, "/metrics").want(map[string]float64{"leveret_queues_omitted": 3, "leveret_queue_messages{vhost=/,queue=q500}": 0})
}

func TestEachPathPassesTheRulesOfPromtool(t *testing.T) {
	b := brokertest.StartLeveret(t, brokertest.Config{})
	ch := b.Channel(t)
	brokertest.Must(t, ch.Publish(ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"}), "", false, false, amqp.Publishing{}))
	ch.Put(ch.Queue(nil), "a")
	for _, path := range []string{"/metrics", "/metrics/per-object", "/metrics/detailed"} {
		problems, err := promlint.New(strings.NewReader(scrape(t, b, path).text)).Lint()
		if err != nil || len(problems) > 0 {
			t.Errorf("%s: %v, %v", path, problems, err)
		}
	}
}

func TestAnyNameIsALabel(t *testing.T) {
	b := brokertest.StartLeveret(t, brokertest.Config{})
	ch := b.Channel(t)
	const name = `订单 "a"} 1 \ # b`
	ch.Put(ch.DeclareQueue(name, 0, nil), "a")
	scrape(t, b, "/metrics").want(map[string]float64{"leveret_queue_messages{vhost=/,queue=" + name + "}": 1})
}

func TestMessagesOutsideQueuesAreCounted(t *testing.T) {
	b := brokertest.StartLeveret(t, brokertest.Config{})
	ch := b.Channel(t)
	stranding := ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"})
	delaying := ch.Exchange("x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	for _, exchange := range []string{stranding, stranding, delaying} {
		brokertest.Must(t, ch.Publish(exchange, "", false, false, amqp.Publishing{Headers: amqp.Table{"x-delay": 3_600_000}}))
	}
	ch.Put(ch.Queue(nil), "after them")
	scrape(t, b, "/metrics").want(map[string]float64{
		"leveret_lost_messages": 2, "leveret_lost_added_total": 2, "leveret_lost_cause_messages{cause=alternate-missing,vhost=/}": 2,
		"leveret_delayed_messages": 1, "rabbitmq_queue_messages_ready": 1, "rabbitmq_queues": 1, "leveret_damaged_messages_total": 0,
	})
}

func TestAlarmsShow(t *testing.T) {
	for limit, alarm := range map[int64]float64{0: 0, 1 << 62: 1} {
		scrape(t, brokertest.StartLeveret(t, brokertest.Config{DiskFreeLimit: limit}), "/metrics").want(map[string]float64{
			"rabbitmq_alarms_free_disk_space_watermark": alarm, "leveret_publishers_blocked": alarm, "rabbitmq_alarms_memory_used_watermark": 0,
		})
	}
}

func TestOnlyTheMetricsListenerIsOpen(t *testing.T) {
	config := leveret.Config{InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"}
	plain, err := leveret.Start(config)
	brokertest.Must(t, err)
	defer plain.Close()
	brokertest.Equal(t, "the address by default", plain.MetricsAddr(), "")

	config.MetricsAddr = plain.HTTPAddr()
	if _, err := leveret.Start(config); err == nil || !strings.Contains(err.Error(), "cannot listen for metrics") {
		t.Fatalf("on an address that is taken: %v", err)
	}

	config.MetricsAddr = "127.0.0.1:0"
	b, err := leveret.Start(config)
	brokertest.Must(t, err)
	defer b.Close()
	for _, c := range []struct {
		method, url string
		status      int
	}{
		{"GET", b.MetricsAddr() + "/metrics", http.StatusOK},
		{"GET", b.MetricsAddr() + "/metrics/per-object", http.StatusOK},
		{"GET", b.MetricsAddr() + "/api/whoami", http.StatusNotFound},
		{"POST", b.MetricsAddr() + "/metrics", http.StatusMethodNotAllowed},
		{"GET", b.HTTPAddr() + "/metrics", http.StatusUnauthorized},
		{"GET", b.HTTPAddr() + "/metrics/detailed", http.StatusUnauthorized},
	} {
		status, _ := fetch(t, c.method, "http://"+c.url)
		brokertest.Equal(t, c.method+" "+c.url, status, c.status)
	}
}

func BenchmarkScrape(b *testing.B) {
	for _, queues := range []int{1, 500} {
		b.Run(fmt.Sprint("queues=", queues), func(b *testing.B) {
			broker := brokertest.StartLeveret(b, brokertest.Config{})
			for ch, i := broker.Channel(b), 0; i < queues; i++ {
				ch.Queue(nil)
			}
			for b.Loop() {
				fetch(b, "GET", "http://guest:guest@"+broker.HTTPAddr()+"/metrics")
			}
		})
	}
}
