// Delay sends a message that arrives later.
//
// It prints:
//
//	now
//	later
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"time"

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

	err = c.Declare(ctx,
		client.Queue{Name: "reminders"},
		client.DelayQueue("reminders.soon", 300*time.Millisecond, "reminders"),
	)
	if err != nil {
		return err
	}
	err = c.PublishBatch(ctx, []client.Message{
		{Key: "reminders.soon", Body: []byte("later")},
		{Key: "reminders", Body: []byte("now")},
	})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return c.Consume(ctx, "reminders", func(_ context.Context, d *client.Delivery) error {
		fmt.Println(string(d.Body))
		if string(d.Body) == "later" {
			stop()
		}
		return nil
	})
}
