package metrics_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestScrapesOfEveryNodeAddUpAndEachShowsTheCluster(t *testing.T) {
	servers := brokertest.StartServers(t, 3, brokertest.Config{})
	want := func(path string, sums map[string]float64) {
		t.Helper()
		for series, sum := range sums {
			brokertest.Eventually(t, series, func() (got float64) {
				for _, b := range servers {
					got += scrape(t, b, path).values[series]
				}
				return got
			}, sum)
		}
	}
	want("/metrics", map[string]float64{"leveret_cluster_group_spare{group=topology}": 3, "leveret_cluster_members_up": 9})
	ch, elsewhere := servers[2].Channel(t), servers[1].Channel(t)
	ch.Put(ch.DeclareQueue("classic", brokertest.Durable, nil), "a", "b")
	ch.Put(ch.DeclareQueue("safe", brokertest.Durable, amqp.Table{"x-queue-type": "quorum"}), "c", "d", "e")
	elsewhere.Put(elsewhere.DeclareQueue("brief", brokertest.Durable, nil), "f")
	elsewhere.Delete("brief")
	brokertest.Must(t, elsewhere.Take("classic", "a").Ack(false))
	brokertest.Must(t, elsewhere.Take("safe", "c").Ack(false))

	want("/metrics", map[string]float64{
		"rabbitmq_queues": 2, "rabbitmq_queues_created_total": 3, "rabbitmq_queues_deleted_total": 1,
		"rabbitmq_queue_messages": 3, "rabbitmq_queue_messages_published_total": 6,
		"rabbitmq_global_messages_received_total{protocol=amqp091}": 6, "rabbitmq_global_messages_acknowledged_total{protocol=amqp091}": 2,
		"leveret_queue_messages{vhost=/,queue=safe}": 2,
	})
	want("/metrics/per-object", map[string]float64{
		"rabbitmq_queue_messages{vhost=/,queue=classic}": 1, "rabbitmq_queue_messages_published_total{vhost=/,queue=safe}": 3,
	})

	servers[2].Stop(t)
	servers = servers[:2]
	want("/metrics", map[string]float64{
		"rabbitmq_queue_messages": 2, "leveret_cluster_members_up": 2 * 2, "leveret_cluster_member_up{member=n2}": 0,
		"leveret_cluster_queues_stopped{type=classic}": 2 * 1, "leveret_cluster_queues_at_risk": 2 * 1,
	})
}
