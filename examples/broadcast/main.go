// Broadcast gives a process its own copy of the events that it asks for.
//
// It prints:
//
//	price.tea is 4
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/leveret-mq/leveret/client"
)

func main() {
	url := cmp.Or(os.Getenv("AMQP_URL"), "amqp://guest:guest@127.0.0.1")
	if err := run(context.Background(), url); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string) error {
	c, err := client.Dial(ctx, url)
	if err != nil {
		return err
	}
	defer c.Close()

	mine := client.PrivateQueue("prices")
	err = c.Declare(ctx,
		client.Exchange{Name: "events", Type: client.Topic},
		mine,
		client.Binding{Exchange: "events", Key: "price.*", Queue: mine.Name},
	)
	if err != nil {
		return err
	}
	// Optional, because it is no failure if nobody listens.
	err = c.PublishBatch(ctx, []client.Message{
		{Exchange: "events", Key: "stock.tea", Body: []byte("90"), Optional: true},
		{Exchange: "events", Key: "price.tea", Body: []byte("4"), Optional: true},
	})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return c.Consume(ctx, mine.Name, func(_ context.Context, d *client.Delivery) error {
		fmt.Println(d.Key, "is", string(d.Body))
		stop()
		return nil
	})
}
