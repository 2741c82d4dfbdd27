package api_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func errorOf[T any](_ T, err error) error { return err }

// publishOn waits for the outcome of a publish, which a refusal has none of.
func publishOn(ch *amqp.Channel, exchange, key string, message amqp.Publishing) error {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := errors.Join(ch.Publish(exchange, key, false, false, message), ch.Qos(0, 0, false)); err != nil {
		return <-closed
	}
	return nil
}

func isRefusal(err error) bool {
	e, ok := errors.AsType[*amqp.Error](err)
	return ok && e.Code == amqp.AccessRefused
}

// Each operation needs all of its rights, given as RIGHT:NAME, and no other.
var operations = []struct {
	name, needs string
	run         func(*amqp.Channel) error
}{
	{"exchange.declare", "configure:new", func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare("new", "fanout", false, false, false, false, nil)
	}},
	{"exchange.declare with an alternate", "configure:ae read:ae write:x", func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare("ae", "fanout", false, false, false, false, amqp.Table{"alternate-exchange": "x"})
	}},
	{"passive exchange.declare", "", func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive("x", "", false, false, false, false, nil)
	}},
	{"exchange.delete", "configure:new", func(ch *amqp.Channel) error { return ch.ExchangeDelete("new", false, false) }},
	{"exchange.bind", "write:x read:amq.topic", func(ch *amqp.Channel) error { return ch.ExchangeBind("x", "k", "amq.topic", false, nil) }},
	{"exchange.unbind", "write:x read:amq.topic", func(ch *amqp.Channel) error { return ch.ExchangeUnbind("x", "k", "amq.topic", false, nil) }},
	{"queue.declare", "configure:new", func(ch *amqp.Channel) error { return errorOf(ch.QueueDeclare("new", false, false, false, false, nil)) }},
	{"queue.declare without a name", "configure:amq.gen-.*", func(ch *amqp.Channel) error { return errorOf(ch.QueueDeclare("", false, false, true, false, nil)) }},
	{"queue.declare with dead letters", "configure:dl read:dl write:x", func(ch *amqp.Channel) error {
		return errorOf(ch.QueueDeclare("dl", false, false, false, false, amqp.Table{"x-dead-letter-exchange": "x"}))
	}},
	{"passive queue.declare", "", func(ch *amqp.Channel) error {
		return errorOf(ch.QueueDeclarePassive("q", false, false, false, false, nil))
	}},
	{"queue.delete", "configure:new", func(ch *amqp.Channel) error { return errorOf(ch.QueueDelete("new", false, false, false)) }},
	{"queue.bind", "write:q read:x", func(ch *amqp.Channel) error { return ch.QueueBind("q", "k", "x", false, nil) }},
	{"queue.unbind", "write:q read:x", func(ch *amqp.Channel) error { return ch.QueueUnbind("q", "k", "x", nil) }},
	{"queue.purge", "read:q", func(ch *amqp.Channel) error { return errorOf(ch.QueuePurge("q", false)) }},
	{"basic.publish", "write:x", func(ch *amqp.Channel) error { return publishOn(ch, "x", "k", amqp.Publishing{}) }},
	{"basic.publish to the default exchange", "write:amq.default", func(ch *amqp.Channel) error { return publishOn(ch, "", "q", amqp.Publishing{}) }},
	{"basic.publish in a transaction", "write:x", func(ch *amqp.Channel) error {
		return errors.Join(ch.Tx(), publishOn(ch, "x", "k", amqp.Publishing{}), ch.TxCommit())
	}},
	{"basic.get", "read:q", func(ch *amqp.Channel) error { _, _, err := ch.Get("q", true); return err }},
	{"basic.consume", "read:q", func(ch *amqp.Channel) error { return errorOf(ch.Consume("q", "", true, false, false, false, nil)) }},
	{"basic.consume of direct replies", "", func(ch *amqp.Channel) error {
		return errorOf(ch.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil))
	}},
	{"the methods that name nothing", "", func(ch *amqp.Channel) error {
		return errors.Join(ch.Qos(1, 0, true), ch.Ack(0, true), ch.Nack(0, true, true), ch.Cancel("none", false), ch.Flow(true), ch.Confirm(false))
	}},
}

func TestEveryAMQPOperationNeedsExactlyItsRightsWhateverTheTag(t *testing.T) {
	_, guest := start(t)
	guest.put("/api/queues/%2F/q", nil)
	guest.put("/api/exchanges/%2F/x", nil)
	for _, tag := range []string{"untagged", "management", "policymaker", "monitoring", "administrator", "impersonator"} {
		user := guest.addUser(tag, tag)
		brokertest.Equal(t, tag+" connects without a permission", user.connects("/"), false)
		guest.permit("/", tag, "", "", "")
		conn := user.dial("/")
		try := func(run func(*amqp.Channel) error, pattern func(right string) string) error {
			guest.permit("/", tag, pattern("configure"), pattern("write"), pattern("read"))
			ch := conn.PlainChannel()
			defer ch.Close()
			return run(ch.Channel)
		}
		for _, op := range operations {
			needs := strings.Fields(op.needs)
			for _, need := range needs {
				lacking, name, _ := strings.Cut(need, ":")
				if err := try(op.run, func(right string) string {
					return map[bool]string{true: "^(?!" + name + "$)", false: ".*"}[right == lacking]
				}); !isRefusal(err) {
					t.Errorf("%s by %s with all but %s: %v", op.name, tag, need, err)
				}
			}
			if err := try(op.run, func(right string) string {
				i := slices.IndexFunc(needs, func(need string) bool { return strings.HasPrefix(need, right) })
				if i < 0 {
					return ""
				}
				return "^" + needs[i][len(right)+1:] + "$"
			}); err != nil {
				t.Errorf("%s by %s with only %q: %v", op.name, tag, op.needs, err)
			}
		}
		err := try(func(ch *amqp.Channel) error { return publishOn(ch, "x", "k", amqp.Publishing{UserId: "another"}) }, func(string) string { return ".*" })
		brokertest.Equal(t, fmt.Sprintf("%s may publish as another user (%v)", tag, err), err == nil, tag == "impersonator")
	}
}

func TestRevocationsReachOpenConnections(t *testing.T) {
	for name, test := range map[string]struct {
		revoke func(guest *client)
		code   int
		text   string
	}{
		"read is narrowed":      {func(g *client) { g.permit("v", "app", ".*", ".*", "^other$") }, 403, "ACCESS_REFUSED - read access to queue 'q'"},
		"permission is deleted": {func(g *client) { g.delete("/api/permissions/v/app") }, 320, "CONNECTION_FORCED - access to vhost 'v' is revoked"},
		"user is deleted":       {func(g *client) { g.delete("/api/users/app") }, 320, "CONNECTION_FORCED - user 'app' is deleted"},
		"connection is closed":  {func(g *client) { g.with("X-Reason", "moving").delete("/api/connections/username/app") }, 320, "CONNECTION_FORCED - moving"},
	} {
		t.Run(name, func(t *testing.T) {
			_, guest := start(t)
			guest.put("/api/vhosts/v", nil)
			app := guest.addUser("app")
			guest.permitAll("v", "app")
			bystander, ch := guest.dial("v").Channel(), app.dial("v").Channel()
			bystander.Put(bystander.DeclareQueue("q", brokertest.Durable, nil), "before")
			ch.Subscribe("q", nil).Next("before")

			test.revoke(guest)
			ch.WantClose(test.code, test.text)
			bystander.Put("q", "after")
			bystander.WantReady("q", 2)
			bystander.WantQueue("q", "before", "after")
		})
	}
}

func TestNoMessageFollowsTheAnswerToARevocation(t *testing.T) {
	b, guest := start(t)
	app := guest.addUser("app")
	guest.permitAll("/", "app")
	conn, ch := app.dial("/"), b.Channel(t)
	revoked, kept, publishing := ch.Queue(nil), ch.Queue(nil), conn.Channel()
	conn.Channel().SubscribeNoAck(revoked)
	consumer := conn.Channel().SubscribeNoAck(kept)
	publishing.Put(kept, "allowed")

	guest.permit("/", "app", "", "", "^"+kept+"$")
	ch.Put(revoked, "secret")
	ch.Put(kept, "still served")
	consumer.Want("allowed", "still served")
	ch.WantQueue(revoked, "secret")
	brokertest.Must(t, publishing.Publish("", kept, false, false, brokertest.Text("refused")))
	publishing.WantClose(403, "ACCESS_REFUSED - write access to exchange 'amq.default'")
}

func TestDeletedVHostTakesItsConnectionsAndContents(t *testing.T) {
	_, guest := start(t)
	guest.do("PUT", "/api/vhosts/v", `{"description": "d", "tags": "a, b"}`).expect(201)
	ch := guest.dial("v").Channel()
	ch.Put(ch.Queue(nil), "m")
	guest.get("/api/vhosts/v").has(`{"description": "d", "tags": ["a", "b"], "messages": 1, "queues": 1}`)

	guest.post("/api/vhosts/v/deletion/protection", nil)
	guest.do("DELETE", "/api/vhosts/v", nil).expect(412, "protected")
	guest.delete("/api/vhosts/v/deletion/protection")
	guest.delete("/api/vhosts/v")
	ch.WantClose(320, "CONNECTION_FORCED - vhost 'v' is deleted")
	guest.put("/api/vhosts/v", nil)
	guest.get("/api/vhosts/v").has(`{"messages": 0, "queues": 0}`)
}

func TestTopicPermissionsLimitKeysOverBothProtocols(t *testing.T) {
	_, guest := start(t)
	app := guest.addUser("a.p", "management")
	guest.permitAll("/", "a.p")
	guest.put("/api/queues/%2F/q", nil)
	conn := app.dial("/")
	guest.do("PUT", "/api/topic-permissions/%2F/a.p", `{"exchange": "amq.topic", "write": "^{username}\\.", "read": "^news\\."}`).expect(201)
	guest.put("/api/topic-permissions/%2F/a.p", `{"exchange": "amq.direct", "write": "", "read": ""}`)

	check := func(exchange, key string, mayWrite, mayRead bool) {
		t.Helper()
		what := exchange + " " + key
		brokertest.Equal(t, "AMQP publish "+what, !isRefusal(publishOn(conn.PlainChannel().Channel, exchange, key, amqp.Publishing{})), mayWrite)
		brokertest.Equal(t, "AMQP bind "+what, !isRefusal(conn.PlainChannel().QueueBind("q", key, exchange, false, nil)), mayRead)
		brokertest.Equal(t, "HTTP publish "+what, app.do("POST", path("exchanges", "/", exchange, "publish"), object{"routing_key": key, "payload": ""}).status == 200, mayWrite)
		brokertest.Equal(t, "HTTP bind "+what, app.do("POST", path("bindings", "/", "e", exchange, "q", "q"), object{"routing_key": key}).status == 201, mayRead)
	}
	check("amq.topic", "a.p.orders", true, false)
	check("amq.topic", "axp.orders", false, false)
	check("amq.topic", "news.#", false, true)
	check("amq.direct", "not a topic exchange", true, true)
	copied := amqp.Publishing{Headers: amqp.Table{"BCC": []any{"other.orders"}}}
	brokertest.Equal(t, "a copy to another key is refused", isRefusal(publishOn(conn.PlainChannel().Channel, "amq.topic", "a.p.x", copied)), true)

	guest.delete("/api/topic-permissions/%2F/a.p/amq.topic")
	guest.get("/api/users/a.p/topic-permissions").has(`[{"exchange": "amq.direct"}]`)
	check("amq.topic", "anything", true, true)
}

// wantRefusedAtOpen checks what a client is told of a connection that a limit refuses.
func wantRefusedAtOpen(t *testing.T, b *brokertest.Broker, vhost, text string) {
	t.Helper()
	login, r := b.Login(), b.Socket(t)
	r.Authenticate(login)
	r.Send(&login.TuneOk, &wire.ConnectionOpen{VirtualHost: vhost})
	r.WantConnectionClose(530, "NOT_ALLOWED - "+text)
}

func TestEveryLimitHoldsAcrossARestartUntilItIsLifted(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest := guestOf(t, b)
	guest.put("/api/vhosts/v", nil)
	guest.put("/api/vhost-limits/v/max-connections", `{"value": 1}`)
	guest.put("/api/vhost-limits/v/max-queues", `{"value": 1}`)
	guest.put("/api/user-limits/guest/max-connections", `{"value": 2}`)
	guest.put("/api/user-limits/guest/max-channels", `{"value": 2}`)
	b.Restart(t)
	guest.get("/api/vhost-limits").has(`[{"vhost": "v", "value": {"max-connections": 1, "max-queues": 1}}]`)
	guest.get("/api/user-limits/guest").has(`[{"user": "guest", "value": {"max-connections": 2, "max-channels": 2}}]`)

	inV := guest.dial("v")
	wantRefusedAtOpen(t, b, "v", "access to vhost 'v' refused for user 'guest': connection limit (1) is reached")
	other := b.Dial(t)
	wantRefusedAtOpen(t, b, "/", "connection refused for user 'guest': user connection limit (2) is reached")

	ch := inV.Channel()
	ch.DeclareQueue("one", brokertest.Durable, nil)
	ch.DeclareQueue("one", brokertest.Durable, nil)
	guest.do("PUT", "/api/queues/v/two", nil).expect(400, "queue limit in vhost 'v' (1) is reached")
	_, _ = ch.QueueDeclare("two", false, false, false, false, nil)
	ch.WantClose(406, "PRECONDITION_FAILED - cannot declare queue 'two'")

	brokertest.Eventually(t, "the closed channel is gone", func() bool { return guest.get("/api/channels").holds(`[]`) }, true)
	inV.Channel()
	last := other.Channel()
	_, _ = other.Connection.Channel()
	last.WantClose(530, "NOT_ALLOWED - number of channels opened for user 'guest'")
	brokertest.Eventually(t, "a closed connection makes room", func() bool { return guest.connects("/") }, true)

	guest.delete("/api/user-limits/guest/max-channels")
	guest.put("/api/user-limits/guest/max-connections", `{"value": -1}`)
	guest.delete("/api/parameters/vhost-limits/v/limits")
	for range 3 {
		guest.dial("v").Channel().Queue(nil)
	}
	guest.put("/api/parameters/vhost-limits/v/limits", `{"value": {"max-connections": 0}}`)
	wantRefusedAtOpen(t, b, "v", "access to vhost 'v' refused")
}

func TestDefaultQueueTypeAppliesWhereAQuorumQueueIsPossible(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest := guestOf(t, b)
	guest.put("/api/vhosts/v", `{"default_queue_type": "quorum"}`)
	ch := guest.dial("v").Channel()
	ch.DeclareQueue("a", brokertest.Durable, nil)
	ch.DeclareQueue("b", brokertest.Durable, amqp.Table{"x-queue-type": "classic"})
	ch.DeclareQueue("c", brokertest.Transient, nil)
	ch.DeclareQueue("d", brokertest.Durable|brokertest.Exclusive, nil)
	guest.put("/api/queues/v/e", `{"durable": true}`)
	guest.get("/api/queues/v").has(`[{"type": "quorum", "arguments": {"x-queue-type": "quorum"}}, {"type": "classic"}, {"type": "classic"}, {"type": "classic"}, {"type": "quorum"}]`)

	// A queue keeps its type, and its owner's declaration goes on working.
	guest.put("/api/vhosts/v", `{"default_queue_type": "classic"}`)
	b.Restart(t)
	guest.dial("v").Channel().DeclareQueue("a", brokertest.Durable, nil)
	guest.get("/api/queues/v/a").has(`{"type": "quorum"}`)
}
