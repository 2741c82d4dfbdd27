package brokertest

import amqp "github.com/rabbitmq/amqp091-go"

// Template names the parts of the base template, the topology that careful
// teams declare for each service:
//
//	Exchange (direct, durable) ── keys ──▶ Work (durable queue)
//	  └─ alternate-exchange ─▶ Alternate (fanout, internal, not durable) ──▶ Strays (durable queue)
type Template struct {
	Exchange, Work, Alternate, Strays string
}

// BaseTemplate declares a base template whose work queue is bound with the keys.
func (ch *Channel) BaseTemplate(keys ...string) Template {
	ch.t.Helper()
	alternate := ch.DeclareExchange(ch.Name(), "fanout", Internal, nil)
	exchange := ch.Exchange("direct", amqp.Table{"alternate-exchange": alternate})
	return Template{
		Exchange:  exchange,
		Work:      ch.BoundQueue(exchange, keys...),
		Alternate: alternate,
		Strays:    ch.BoundQueue(alternate, ""),
	}
}
