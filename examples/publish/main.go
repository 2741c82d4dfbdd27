// Publish shows the three ways to wait for the broker: for one message, for a
// batch, and not at all.
//
// It prints:
//
//	1003 messages confirmed
//	the misspelt one was returned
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

	if err := c.Declare(ctx, client.Queue{Name: "clicks"}); err != nil {
		return err
	}
	click := client.Message{Key: "clicks", Body: []byte("/home")}

	if err := c.Publish(ctx, click); err != nil {
		return err
	}

	if err := c.PublishBatch(ctx, []client.Message{click, click}); err != nil {
		return err
	}

	for range 1000 {
		c.PublishAsync(ctx, click)
	}
	if err := c.Flush(ctx); err != nil {
		return err
	}
	fmt.Println("1003 messages confirmed")

	err = c.Publish(ctx, client.Message{Key: "clikcs"})
	if errors.Is(err, client.ErrReturned) {
		fmt.Println("the misspelt one was returned")
		return nil
	}
	return err
}
