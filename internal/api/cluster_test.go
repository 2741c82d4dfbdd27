package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

var quorum = amqp.Table{"x-queue-type": "quorum"}

// startCluster returns the guest of each of three nodes, once nothing is on the move.
func startCluster(t *testing.T) (brokertest.Servers, []*client) {
	t.Helper()
	t.Parallel()
	servers := brokertest.StartServers(t, 3, brokertest.Config{})
	var guests []*client
	for _, b := range servers {
		guests = append(guests, guestOf(t, b))
		guests[len(guests)-1].await("/api/cluster", `{"spare": 1, "unsettled": 0, "nodes": [{"running": true}, {"running": true}, {"running": true}]}`)
	}
	return servers, guests
}

// await waits until what is at the path holds want.
func (c *client) await(path, want string) {
	c.t.Helper()
	brokertest.Eventually(c.t, path, func() string {
		if r := c.do("GET", path, nil); !r.holds(want) {
			return string(r.body)
		}
		return want
	}, want)
}

func nameOf(c *brokertest.Conn) string {
	return c.LocalAddr().String() + " -> " + c.RemoteAddr().String()
}

func TestAnyNodeShowsAndClosesTheClientsOfAll(t *testing.T) {
	servers, at := startCluster(t)
	ann := at[0].addUser("ann", "management")
	at[0].permitAll("/", "ann")
	home, anns := servers[1].Channel(t), at[2].as("ann", "ann").dial("/").Channel()
	anns.Conn.Channel()
	home.DeclareQueue("q", brokertest.Durable, nil)
	home.Put("q", "a", "b")
	anns.Put("q", "c")
	anns.Subscribe("q", nil).Want("a", "b", "c")
	anns.DeclareQueue("own", brokertest.Exclusive, nil)
	for _, ch := range []*brokertest.Channel{home, anns} {
		ch.Offer("amq.direct", "nowhere", brokertest.Text("m"))
	}

	guest := at[0]
	guest.get("/api/connections?sort=node").has(`[{"node": "n1", "user": "guest"}, {"node": "n2", "user": "ann"}]`)
	guest.get("/api/connections?sort=channels&sort_reverse=true&page=1&page_size=1&columns=user").has(`{"total_count": 2, "items": [{"user": "ann"}]}`)
	at[1].get("/api/channels?sort=node,number").has(`[{"node": "n1"}, {"node": "n2", "number": 1, "messages_unacknowledged": 3}, {"number": 2}]`)
	guest.get("/api/consumers").has(`[{"queue": {"name": "q"}, "channel_details": {"node": "n2"}}]`)
	guest.get(path("channels", nameOf(anns.Conn)+" (1)")).has(`{"consumer_details": [{"active": true}]}`)
	guest.get(path("connections", nameOf(anns.Conn), "channels")).has(`[{"number": 1}, {"number": 2}]`)
	for _, c := range at {
		c.get("/api/cluster-name").has(string(guest.get("/api/cluster-name").body))
		c.get("/api/queues/%2F/q").has(`{"node": "n1", "state": "running", "messages_unacknowledged": 3, "consumer_details": [{"channel_details": {"user": "ann"}}]}`)
		c.get("/api/queues/%2F/own").has(fmt.Sprintf(`{"node": "n2", "owner_pid_details": {"name": %q}}`, nameOf(anns.Conn)))
		c.get("/api/overview?msg_rates_age=10&msg_rates_incr=5").has(`{"object_totals": {"connections": 2, "channels": 3, "queues": 2, "consumers": 1},
			"queue_totals": {"messages": 3}, "message_stats": {"publish": 5, "deliver_get": 3, "return_unroutable": 2}}`)
		c.get("/api/exchanges/%2F/amq.direct").has(`{"message_stats": {"publish_in": 2}, "unroutable_keys": [{"routing_key": "nowhere", "count": 2}]}`)
		c.get("/api/nodes").has(`[{"name": "n0", "running": true, "mem_alarm": false}, {"name": "n1", "mem_alarm": false}, {"name": "n2", "mem_alarm": false}]`)
		c.get("/api/nodes/n1").has(`{"name": "n1", "connection_created": 1}`)
	}

	// The other nodes hold the caller to the same rules.
	ann.get("/api/connections").has(`[{"user": "ann"}]`)
	ann.get("/api/overview").has(`{"object_totals": {"connections": 1}, "listeners": null}`)
	ann.do("GET", path("connections", nameOf(home.Conn)), nil).expect(http.StatusUnauthorized)
	ann.do("DELETE", path("connections", nameOf(home.Conn)), nil).expect(http.StatusUnauthorized)
	guest.do("GET", "/api/connections/none", nil).expect(http.StatusNotFound)

	closed := home.Conn.NotifyClose(make(chan *amqp.Error, 1))
	guest.with("X-Reason", "a deploy").delete(path("connections", nameOf(home.Conn)))
	brokertest.Equal(t, "the reason is told", strings.Contains(brokertest.Receive(t, "the close", closed).Reason, "a deploy"), true)
	guest.delete("/api/connections/username/ann")
	guest.await("/api/connections", `[]`)
}

func TestAnyNodeShowsWhatALostNodeHasLeftBehind(t *testing.T) {
	servers, at := startCluster(t)
	const critical = "/api/health/checks/node-is-quorum-critical"
	ch := servers[2].Channel(t)
	ch.DeclareQueue("classic", brokertest.Durable, nil)
	ch.Put(ch.DeclareQueue("safe", brokertest.Durable, quorum), "m")
	guest := at[0]
	guest.get("/api/queues/%2F/safe").has(`{"state": "running", "messages": 1, "members": ["n0", "n1", "n2"], "online": ["n0", "n1", "n2"], "at_risk": false}`)
	guest.get(critical)
	guest.get("/api/doctor").has(`{"findings": []}`)

	servers[2].Stop(t)
	guest.await("/api/doctor", `{"findings": [{"kind": "queue-node-down", "about": {"name": "classic"}},
		{"kind": "node-down", "about": {"name": "n2"}}, {"kind": "queue-at-risk", "about": {"name": "safe"}}]}`)
	guest.get("/api/queues").has(`[{"state": "down", "node": "n2"}, {"state": "running", "online": ["n0", "n1"], "at_risk": true}]`)
	guest.get("/api/nodes").has(`[{"running": true}, {"running": true}, {"name": "n2", "running": false, "mem_used": null}]`)
	guest.get("/api/vhosts/%2F").has(`{"cluster_state": {"n1": "running", "n2": "nodedown"}}`)
	guest.get("/api/cluster").has(`{"spare": 0, "queue_counts": {"stopped": 1, "at_risk": 1}}`)
	guest.do("GET", critical, nil).expect(http.StatusServiceUnavailable).has(`{"queues": [{"name": "safe"}]}`)
	guest.get("/health")
	guest.do("GET", "/api/backup", nil).expect(http.StatusBadRequest, "cannot be backed up")

	servers[1].Stop(t)
	servers[0].AwaitHealth(t, http.StatusServiceUnavailable)
	guest.do("GET", "/api/health/checks/ready-to-serve-clients", nil).expect(http.StatusServiceUnavailable, "majority")
	guest.get("/api/doctor").has(`{"findings": [{"kind": "cut-off"}]}`)
	guest.await("/api/queues/%2F/safe", `{"state": "minority"}`)
	guest.do("POST", "/api/cluster/rebalance", nil).expect(http.StatusBadRequest, "majority")
}

func TestDoctorAndAlarmsCoverEveryNode(t *testing.T) {
	servers, at := startCluster(t)
	ch := servers[1].Channel(t)
	ch.Put(ch.DeclareQueue("q", brokertest.Durable, nil), "m")
	ch.Subscribe("q", nil).Next("m")
	for _, c := range at[1:] {
		brokertest.Must(t, c.dial("/").PlainChannel().Publish("amq.direct", "nowhere", false, false, brokertest.Text("m")))
	}
	at[0].await("/api/doctor?unacked_for=1", fmt.Sprintf(`{"findings": [{"kind": "unroutable-dropped", "details": {"messages": 2, "keys": ["nowhere"]}},
		{"kind": "unacked-long", "details": {"connection": %q}}]}`, nameOf(ch.Conn)))

	servers[2].BlockPublishers(true)
	at[0].await("/api/health/checks/alarms", `{"status": "failed", "alarms": [{"node": "n2", "resource": "forced"}]}`)
	at[0].get("/api/health/checks/local-alarms")
	at[2].do("GET", "/api/health/checks/local-alarms", nil).expect(http.StatusServiceUnavailable)
}

func TestUnevenLeadersAreAFindingUntilARebalance(t *testing.T) {
	_, at := startCluster(t)
	guest := at[0]
	for i := range 12 {
		guest.put(path("queues", "/", fmt.Sprint("q", i)), `{"type": "quorum", "durable": true}`)
	}
	guest.await("/api/cluster", `{"unsettled": 0}`)
	guest.get("/api/doctor").has(`{"findings": []}`)
	guest.put("/api/cluster/nodes/n1/drain", nil)
	guest.await("/api/cluster", `{"unsettled": 0, "nodes": [{}, {"leaders": 0}, {}]}`)
	guest.get("/api/nodes/n1").has(`{"being_drained": true}`)
	guest.get("/api/doctor").has(`{"findings": []}`)
	guest.delete("/api/cluster/nodes/n1/drain")
	guest.await("/api/doctor", `{"findings": [{"kind": "leaders-uneven", "fix": {"commands": ["leveret cluster rebalance"]}}]}`)
	guest.post("/api/cluster/rebalance", nil)
	guest.await("/api/cluster", `{"unsettled": 0, "nodes": [{"leaders": 4}, {"leaders": 4}, {"leaders": 4}]}`)
	guest.get("/api/doctor").has(`{"findings": []}`)
}

func TestToolsWorkThroughANodeThatDoesNotServeTheQueue(t *testing.T) {
	servers, at := startCluster(t)
	guest, ch := at[0], servers[1].Channel(t)
	guest.put("/api/cluster/nodes/n0/drain", nil) // so it leads nothing
	for _, kind := range []string{"classic", "quorum"} {
		work, dead, later := kind+"-work", kind+"-dead", kind+"-later"
		ch.DeclareQueue(dead, brokertest.Durable, amqp.Table{"x-queue-type": kind})
		ch.DeclareQueue(work, brokertest.Durable, amqp.Table{"x-queue-type": kind, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
		ch.Put(work, "a", "b")
		guest.get(path("queues", "/", work, "messages")).has(`{"total": 2, "messages": [{"payload": "a"}, {"payload": "b"}]}`)
		guest.get(path("capacity", "/", work)).has(`{"depth": {"now": 2, "peak": 2}}`)
		guest.post(path("exchanges", "/", "amq.default", "explain"), object{"routing_key": work}).expect(http.StatusOK, work)

		held := ch.Take(work, "a")
		guest.get(path("queues", "/", work, "messages") + "?state=unacked").has(`{"messages": [{"payload": "a"}]}`)
		brokertest.Must(t, held.Reject(false))
		ch.WantReady(dead, 1)
		var page struct{ Messages []struct{ ID string } }
		guest.get(path("queues", "/", dead, "messages")).into(&page)
		guest.get(path("queues", "/", dead, "messages", page.Messages[0].ID, "body")).expect(http.StatusOK, "a")
		guest.post(path("queues", "/", dead, "replay"), object{}).expect(http.StatusOK, `"moved":1`)
		ch.WantQueue(work, "b", "a")
		guest.get(path("queues", "/", dead)).has(`{"messages": 0}`)

		guest.post(path("exchanges", "/", "amq.default", "publish"), object{"routing_key": work, "payload": "c"}).has(`{"routed": true}`)
		guest.post(path("queues", "/", work, "get"), `{"count": 5, "ackmode": "ack_requeue_true", "encoding": "auto"}`).has(`[{"payload": "c"}]`)
		ch.WantReady(work, 1)
		guest.delete(path("queues", "/", work, "contents"))
		ch.WantQueue(work)

		ch.DeclareExchange(later, "x-delayed-message", brokertest.Durable, amqp.Table{"x-delayed-type": "fanout"})
		ch.Bind(work, later, "")
		ch.Send(later, "", amqp.Publishing{Body: []byte("d"), Headers: amqp.Table{"x-delay": 3_600_000}})
		guest.get(path("exchanges", "/", later)).has(`{"messages_delayed": 1}`)
		guest.get(path("exchanges", "/", later, "messages")).has(`{"total": 1, "messages": [{"payload": "d"}]}`)

		doomed, missing := kind+"-doomed", kind+"-missing"
		ch.DeclareQueue(doomed, brokertest.Durable, amqp.Table{"x-queue-type": kind, "x-dead-letter-exchange": missing})
		ch.Put(doomed, "e", "f")
		brokertest.Must(t, ch.Take(doomed, "e").Reject(false))
		guest.await("/api/lost", fmt.Sprintf(`{"shelves": [{"source": %q, "messages": 1}]}`, doomed))
		guest.get("/api/lost/%2F/messages").has(`{"messages": [{"payload": "e"}]}`)
		guest.post("/api/lost/%2F/replay", object{"to_queue": work}).expect(http.StatusOK, `"moved":1`)
		ch.WantQueue(work, "e")
		brokertest.Must(t, ch.Take(doomed, "f").Reject(false))
		guest.await("/api/lost", `{"shelves": [{"messages": 1}]}`)
		guest.delete("/api/lost/%2F/messages")
		guest.get("/api/lost").has(`{"shelves": []}`)
	}
	guest.get("/api/overview").has(`{"queue_totals": {"messages_delayed": 2}}`)
}
