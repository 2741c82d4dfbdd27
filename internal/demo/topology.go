package demo

import amqp "github.com/rabbitmq/amqp091-go"

// The first fault: the refunds service spells its key the British way, and the
// support desk the American. So cancellations collect in orders.strays.
const (
	boundKey     = "order.cancelled"
	misroutedKey = "order.canceled"
)

var exchanges = []struct {
	name, kind string
	internal   bool
	arguments  amqp.Table
}{
	{"orders", amqp.ExchangeDirect, false, amqp.Table{"alternate-exchange": "orders.unrouted"}},
	{"orders.unrouted", amqp.ExchangeFanout, true, nil},
	{"orders.dead", amqp.ExchangeFanout, true, nil},
	{"events", amqp.ExchangeTopic, false, nil},
}

var carefulWork = amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 5, "x-dead-letter-exchange": "orders.dead"}

var queues = []struct {
	name, exchange string
	keys           []string
	arguments      amqp.Table
}{
	{"billing", "orders", []string{"order.created"}, carefulWork},
	{"shipping", "orders", []string{"order.paid"}, carefulWork},
	{"refunds", "orders", []string{boundKey}, nil},
	{"orders.strays", "orders.unrouted", []string{""}, amqp.Table{"x-max-length": 10_000}},
	{"orders.failed", "orders.dead", []string{""}, nil},
	// The second fault: with a delivery limit and no dead-letter exchange, a poison
	// message ends in the lost-and-found.
	{"emails", "events", []string{"customer.*", "parcel.sent"}, amqp.Table{"x-delivery-limit": 3}},
	{"analytics", "events", []string{"page.#", "parcel.#"}, amqp.Table{"x-message-ttl": 600_000}},
}

// declare makes what is missing of the topology, and leaves a visitor's additions alone.
func declare(ch *amqp.Channel) error {
	for _, x := range exchanges {
		if err := ch.ExchangeDeclare(x.name, x.kind, true, false, x.internal, false, x.arguments); err != nil {
			return err
		}
	}
	for _, q := range queues {
		if _, err := ch.QueueDeclare(q.name, true, false, false, false, q.arguments); err != nil {
			return err
		}
		for _, key := range q.keys {
			if err := ch.QueueBind(q.name, key, q.exchange, false, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
