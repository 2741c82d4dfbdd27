package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// firstStrays is how many misrouted messages are waiting when the shop opens.
	firstStrays = 12
	// poison was cut off by its sender, so no reader can parse it.
	poison = `{"customer":"c-2041","email":"mei@example.com","name":"Mei L`
)

// A flow is messages of one kind, and how many there are each second on average.
type flow struct {
	exchange, key string
	rate          float64
	body          func() string
}

var cancellations = flow{"orders", misroutedKey, 0.5, order}

func services() []service {
	return []service{
		{"checkout", produce(flow{"orders", "order.created", 24, order}, flow{"orders", "order.paid", 20, order})},
		{"storefront", produce(flow{"events", "page.viewed", 60, pageView}, flow{"events", "customer.registered", 2, customer})},
		{"warehouse", produce(flow{"events", "parcel.sent", 6, order})},
		{"support-desk", produce(cancellations)},
		{"billing", consume("billing", 20, 22*time.Millisecond, 0)},
		{"shipping", consume("shipping", 10, 38*time.Millisecond, 0)},
		{"refunds", consume("refunds", 5, 50*time.Millisecond, 0)},
		{"mailer", consume("emails", 5, 40*time.Millisecond, 0)},
		{"analytics", consume("analytics", 100, 2*time.Millisecond, 6*time.Second)},
	}
}

func pick(choices ...string) string { return choices[rand.IntN(len(choices))] }

func product() string { return pick("teapot", "jasmine-tea", "linen-apron", "bread-knife", "seed-tin") }

func order() string {
	return fmt.Sprintf(`{"order":%d,"customer":"c-%d","items":[{"sku":%q,"quantity":%d}],"total":%.2f,"currency":"EUR"}`,
		100_000+rand.IntN(900_000), 1000+rand.IntN(9000), product(), 1+rand.IntN(3), 5+rand.Float64()*90)
}

func customer() string {
	return fmt.Sprintf(`{"customer":"c-%[1]d","email":"c-%[1]d@example.com"}`, 1000+rand.IntN(9000))
}

func pageView() string {
	return fmt.Sprintf(`{"path":"/products/%s","from":%q}`, product(), pick("search", "newsletter", "direct"))
}

// send publishes one message of a flow, and waits for its confirm.
func send(ctx context.Context, ch *amqp.Channel, f flow) error {
	confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, f.exchange, f.key, false, false, amqp.Publishing{
		ContentType: "application/json", DeliveryMode: amqp.Persistent, Timestamp: time.Now(), AppId: "shop",
		MessageId: fmt.Sprintf("%016x", rand.Uint64()), Headers: amqp.Table{"region": pick("north", "south", "west")},
		Body: []byte(f.body()),
	})
	if err == nil {
		_, err = confirm.WaitContext(ctx)
	}
	return err
}

// seed publishes what shows both faults from the first moment.
func seed(ctx context.Context, ch *amqp.Channel) error {
	for range firstStrays {
		if err := send(ctx, ch, cancellations); err != nil {
			return err
		}
	}
	return send(ctx, ch, flow{exchange: "events", key: "customer.registered", body: func() string { return poison }})
}

// produce publishes the flows, at rates that rise and fall with the shop's trade.
func produce(flows ...flow) func(context.Context, *amqp.Channel) error {
	const tick, cycle = 100 * time.Millisecond, 47 * time.Second
	return func(ctx context.Context, ch *amqp.Channel) error {
		owed := make([]float64, len(flows))
		for began := time.Now(); pause(ctx, tick); {
			trade := 1 + 0.4*math.Sin(2*math.Pi*float64(time.Since(began))/float64(cycle))
			for i, f := range flows {
				for owed[i] += f.rate * tick.Seconds() * trade * (0.5 + rand.Float64()); owed[i] >= 1; owed[i]-- {
					if err := send(ctx, ch, f); err != nil {
						return err
					}
				}
			}
		}
		return ctx.Err()
	}
}

// consume works through a queue, and gives back what it cannot parse. A consumer
// with a rest works for that long and then rests for as long, as a batch job does.
func consume(queue string, prefetch int, effort, rest time.Duration) func(context.Context, *amqp.Channel) error {
	return func(ctx context.Context, ch *amqp.Channel) error {
		if err := ch.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(queue, queue+"-worker", false, false, false, false, nil)
		if err != nil {
			return err
		}
		rested := time.Now()
		for d := range deliveries {
			if rest > 0 && time.Since(rested) > rest {
				pause(ctx, rest)
				rested = time.Now()
			}
			if pause(ctx, effort); json.Valid(d.Body) {
				err = d.Ack(false)
			} else {
				err = d.Reject(true)
			}
			if err != nil {
				return err
			}
		}
		return errors.New("its consumer was cancelled")
	}
}
