// Priority lets urgent messages overtake those that wait.
//
// It prints:
//
//	the site is down
//	the page is slow
//	there is a typo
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

	if err := c.Declare(ctx, client.Queue{Name: "tickets"}.WithPriorities(2)); err != nil {
		return err
	}
	err = c.PublishBatch(ctx, []client.Message{
		{Key: "tickets", Body: []byte("there is a typo")},
		{Key: "tickets", Body: []byte("the site is down"), Priority: 2},
		{Key: "tickets", Body: []byte("the page is slow"), Priority: 1},
	})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return c.Consume(ctx, "tickets", func(_ context.Context, d *client.Delivery) error {
		fmt.Println(string(d.Body))
		if d.Priority == 0 {
			stop()
		}
		return nil
	}, client.Prefetch(1)) // A message that has been delivered cannot be overtaken.
}
