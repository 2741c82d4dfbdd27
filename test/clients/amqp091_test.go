package clients_test

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestAmqp091RunsThePatterns(t *testing.T) {
	t.Parallel()
	programs := map[string]program{
		"one-queue":         oneQueue,
		"work-queue":        workQueue,
		"publish-subscribe": broadcast("fanout", map[string][]string{"screen": logKeys, "disk": logKeys}),
		"routing":           broadcast("direct", map[string][]string{"app.info": logKeys[:1], "app.error db.error": logKeys[1:]}),
		"topics":            broadcast("topic", map[string][]string{"*.error": logKeys[1:], "app.# #.info": logKeys[:2]}),
		"rpc":               rpc,
		"base-template":     baseTemplate,
		"delay-queue":       delayQueue,
	}
	b := brokertest.Start(t)
	for _, pattern := range patterns {
		t.Run(pattern, func(t *testing.T) { programs[pattern](t, b.Channel(t)) })
	}
}

type program func(*testing.T, *brokertest.Channel)

func oneQueue(_ *testing.T, ch *brokertest.Channel) {
	queue := ch.DeclareQueue(ch.Name(), brokertest.Transient, nil)
	ch.Send("", queue, amqp.Publishing{Body: []byte("Hello, wörld")})
	ch.SubscribeNoAck(queue).Want("Hello, wörld")
}

func workQueue(t *testing.T, ch *brokertest.Channel) {
	queue := ch.Queue(nil)
	ch.Put(queue, "1", "2", "3")
	stuck := ch.Conn.Broker.Channel(t)
	stuck.Prefetch(1)
	stuck.Subscribe(queue, nil).Want("1")

	ch.Prefetch(1)
	busy := ch.Subscribe(queue, nil)
	for _, task := range []string{"2", "3"} {
		brokertest.Must(t, busy.Next(task).Ack(false))
	}
	brokertest.Must(t, stuck.Conn.Close())
	brokertest.Equal(t, "redelivered", busy.Next("1").Redelivered, true)
}

var logKeys = []string{"app.info", "app.error", "db.error"}

// broadcast publishes a log, and checks the share that each set of binding keys gets.
func broadcast(kind string, wanted map[string][]string) program {
	return func(_ *testing.T, ch *brokertest.Channel) {
		exchange := ch.Exchange(kind, nil)
		subscribers := map[string]*brokertest.Consumer{}
		for keys := range wanted {
			queue := ch.DeclareQueue("", brokertest.Exclusive, nil)
			ch.Bind(queue, exchange, strings.Fields(keys)...)
			subscribers[keys] = ch.SubscribeNoAck(queue)
		}
		for _, key := range logKeys {
			ch.Send(exchange, key, brokertest.Text(key))
		}
		for keys, subscriber := range subscribers {
			subscriber.Want(wanted[keys]...)
			subscriber.Cancel()
		}
	}
}

func rpc(t *testing.T, client *brokertest.Channel) {
	queue := client.Queue(nil)
	server := client.Conn.Broker.Channel(t)
	requests := server.Subscribe(queue, nil)
	for _, replyTo := range []string{client.DeclareQueue("", brokertest.Exclusive, nil), "amq.rabbitmq.reply-to"} {
		replies := client.SubscribeNoAck(replyTo)
		client.Send("", queue, amqp.Publishing{ReplyTo: replyTo, CorrelationId: "call-1", Body: []byte("12")})

		request := requests.Next("12")
		server.Send("", request.ReplyTo, amqp.Publishing{CorrelationId: request.CorrelationId, Body: []byte("144")})
		brokertest.Must(t, request.Ack(false))

		brokertest.Equal(t, "correlation-id", replies.Next("144").CorrelationId, "call-1")
	}
}

func baseTemplate(t *testing.T, ch *brokertest.Channel) {
	template := ch.BaseTemplate("created")
	ch.Send(template.Exchange, "created", brokertest.Text("created"))
	ch.Send(template.Exchange, "amended", brokertest.Text("amended"))
	worker := ch.SubscribeNoAck(template.Work)
	worker.Want("created")

	ch.Bind(template.Work, template.Exchange, "amended")
	stray := ch.Take(template.Strays, "amended")
	ch.Send(stray.Exchange, stray.RoutingKey, brokertest.Text(string(stray.Body)))
	brokertest.Must(t, stray.Ack(false))
	worker.Want("amended")
	ch.WantQueue(template.Strays)

	brokertest.Must(t, ch.QueueUnbind(template.Strays, "", template.Alternate, nil))
	brokertest.Equal(t, "outcome", ch.Offer(template.Exchange, "unknown", brokertest.Text("")), brokertest.Returned)
}

func delayQueue(t *testing.T, ch *brokertest.Channel) {
	work := ch.Queue(nil)
	delay := ch.Queue(amqp.Table{"x-message-ttl": 200, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": work})
	worker := ch.SubscribeNoAck(work)
	sent := time.Now()
	ch.Put(delay, "later")
	headers := worker.Next("later").Headers
	if waited := time.Since(sent); waited < 190*time.Millisecond {
		t.Errorf("the message came after only %v", waited)
	}
	brokertest.Equal(t, "death", []any{headers["x-first-death-queue"], headers["x-first-death-reason"]}, []any{delay, "expired"})
}
