package api_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestPolicyReachesLiveQueuesAndLeavesWithItsDeletion(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	dead := ch.BoundQueue("amq.fanout", "")
	ch.Put(ch.DeclareQueue("work", brokertest.Durable, nil), "1", "2", "3")

	guest.do("PUT", "/api/policies/%2F/p", `{"pattern": "^work$", "definition": {"max-length": 2, "dead-letter-exchange": "amq.fanout"}}`).expect(201)
	ch.WantQueue(dead, "1")
	guest.do("PUT", "/api/policies/%2F/p", `{"pattern": "^work$", "definition": {"max-length": 2, "overflow": "reject-publish"}}`).expect(204)
	brokertest.Equal(t, "a publish to the full queue", ch.Offer("", "work", brokertest.Text("4")), brokertest.Nacked)
	guest.delete("/api/policies/%2F/p")
	ch.Put("work", "5")
	ch.WantQueue("work", "2", "3", "5")
	guest.get("/api/queues/%2F/work").has(`{"policy": null, "effective_settings": []}`)

	guest.put("/api/policies/%2F/p", `{"pattern": "^work$", "definition": {"message-ttl": 0, "dead-letter-exchange": "amq.fanout"}}`)
	ch.Put("work", "6")
	ch.WantQueue(dead, "6")
	guest.put("/api/operator-policies/%2F/p", `{"pattern": "^work$", "definition": {"expires": 1}}`)
	brokertest.Eventually(t, "the queue's status", func() int { return guest.do("GET", "/api/queues/%2F/work", nil).status }, 404)
}

func TestPrecedenceIsRabbitMQsAndSurvivesARestart(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest, ch := guestOf(t, b), b.Channel(t)
	ch.DeclareQueue("q.low", brokertest.Durable, amqp.Table{"x-max-length": 1, "x-dead-letter-exchange": "own"})
	ch.DeclareQueue("q.high", brokertest.Durable, amqp.Table{"x-max-length": 100, "x-message-ttl": 900000})
	ch.DeclareQueue("q.quorum", brokertest.Durable, amqp.Table{"x-queue-type": "quorum"})
	guest.put("/api/policies/%2F/loser", `{"pattern": "^q", "priority": 1, "definition": {"max-length-bytes": 1}}`)
	guest.put("/api/policies/%2F/winner", `{"pattern": "^q", "priority": 2, "definition": {"max-length": 5, "message-ttl": 600000, "dead-letter-exchange": "shared"}}`)
	guest.put("/api/policies/%2F/quorums", `{"pattern": "", "priority": 3, "apply-to": "quorum_queues", "definition": {"delivery-limit": 3}}`)
	guest.put("/api/policies/%2F/exchanges", `{"pattern": "^q", "priority": 9, "apply-to": "exchanges", "definition": {"max-length": 0}}`)
	guest.put("/api/operator-policies/%2F/cap", `{"pattern": "^q", "apply-to": "queues", "definition": {"max-length": 2, "message-ttl": 700000}}`)

	for range 2 {
		guest.get("/api/queues/%2F/q.low").has(`{"policy": "winner", "operator_policy": "cap",
			"effective_policy_definition": {"max-length": 2, "message-ttl": 600000, "dead-letter-exchange": "shared", "max-length-bytes": null},
			"effective_settings": [
				{"name": "x-message-ttl", "value": 600000, "source": "policy"},
				{"name": "x-dead-letter-exchange", "value": "own", "source": "argument"},
				{"name": "x-max-length", "value": 1, "source": "argument"}]}`)
		guest.get("/api/queues/%2F/q.high").has(`{"effective_settings": [
			{"name": "x-message-ttl", "value": 600000, "source": "policy"},
			{"name": "x-dead-letter-exchange", "value": "shared", "source": "policy"},
			{"name": "x-max-length", "value": 2, "source": "operator_policy"}]}`)
		guest.get("/api/queues/%2F/q.quorum").has(`{"policy": "quorums", "effective_policy_definition": {"delivery-limit": 3, "message-ttl": 700000}}`)
		for queue, kept := range map[string][]string{"q.low": {"33"}, "q.high": {"22", "33"}} {
			ch.Put(queue, "11", "22", "33")
			ch.WantQueue(queue, kept...)
		}
		b.Restart(t)
		ch = b.Channel(t)
	}

	guest.delete("/api/policies/%2F/winner")
	guest.get("/api/queues/%2F/q.high").has(`{"policy": "loser"}`)
	ch.DeclareQueue("q.new", brokertest.Durable, nil)
	guest.get("/api/queues/%2F/q.new").has(`{"policy": "loser", "operator_policy": "cap"}`)
}

func TestOnlyAQuorumQueueTakesItsOverflowFromAPolicyOverItsArgument(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	guest.put("/api/policies/%2F/p", `{"pattern": "", "definition": {"max-length": 1, "overflow": "reject-publish"}}`)
	for kind, want := range map[string]brokertest.Outcome{"classic": brokertest.Acked, "quorum": brokertest.Nacked} {
		queue := ch.Queue(amqp.Table{"x-queue-type": kind, "x-overflow": "drop-head"})
		ch.Put(queue, "1")
		brokertest.Equal(t, "one too many in a "+kind+" queue", ch.Offer("", queue, brokertest.Text("2")), want)
	}
}

func TestPolicyGivesLiveExchangesAnAlternateUnlessTheyNameTheirOwn(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest, ch := guestOf(t, b), b.Channel(t)
	strays := ch.BoundQueue("amq.fanout", "")
	ch.DeclareExchange("x.plain", "direct", brokertest.Durable, nil)
	ch.DeclareExchange("x.own", "direct", brokertest.Durable, amqp.Table{"alternate-exchange": "missing"})
	guest.put("/api/policies/%2F/ae", `{"pattern": "^x\\.", "definition": {"alternate-exchange": "amq.fanout"}}`)

	for range 2 {
		guest.get("/api/exchanges/%2F/x.plain").has(`{"policy": "ae", "alternate_exchange": {"name": "amq.fanout", "source": "policy", "exists": true}}`)
		guest.get("/api/exchanges/%2F/x.own").has(`{"alternate_exchange": {"name": "missing", "source": "argument", "exists": false}}`)
		brokertest.Equal(t, "through its own alternate", ch.Offer("x.own", "k", brokertest.Text("own")), brokertest.Returned)
		ch.Send("x.plain", "k", brokertest.Text("stray"))
		ch.WantQueue(strays, "stray")
		b.Restart(t)
		ch = b.Channel(t)
	}
	guest.delete("/api/policies/%2F/ae")
	brokertest.Equal(t, "without the policy", ch.Offer("x.plain", "k", brokertest.Text("")), brokertest.Returned)
}

func TestGlobalParametersAndTheClusterNameSurviveARestart(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest := guestOf(t, b)
	guest.do("PUT", "/api/global-parameters/team", `{"value": {"big": 9007199254740993}}`).expect(201)
	guest.do("PUT", "/api/cluster-name", `{"name": "生产"}`).expect(204)
	b.Restart(t)
	guest.get("/api/global-parameters/team").expect(200, "9007199254740993")
	guest.get("/api/overview").has(`{"cluster_name": "生产"}`)
	brokertest.Equal(t, "the name told to clients", b.Dial(t).Properties["cluster_name"], "生产")
	guest.delete("/api/global-parameters/team")
	guest.get("/api/global-parameters").has(`[{"name": "cluster_name", "value": "生产"}]`)
}
