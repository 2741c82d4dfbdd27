// Pull empties a queue and exits, as a job on a timer would.
//
// It prints:
//
//	report for Monday
//	report for Tuesday
package main

import (
	"cmp"
	"context"
	"errors"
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

	if err := c.Declare(ctx, client.Queue{Name: "reports"}); err != nil {
		return err
	}
	err = c.PublishBatch(ctx, []client.Message{
		{Key: "reports", Body: []byte("Monday")},
		{Key: "reports", Body: []byte("Tuesday")},
	})
	if err != nil {
		return err
	}

	for {
		d, err := c.Get(ctx, "reports")
		if errors.Is(err, client.ErrEmpty) {
			return nil
		}
		if err != nil {
			return err
		}
		fmt.Println("report for", string(d.Body))
		if err := d.Ack(); err != nil {
			return err
		}
	}
}
