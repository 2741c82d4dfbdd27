// Worker handles jobs, retries those that fail, and gives up on those that cannot work.
//
// It prints:
//
//	attempt 1 for ada
//	attempt 2 for ada
//	attempt 3 for ada
//	dead letter: not JSON
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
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

	mail := client.Queue{Name: "mail"}.WithRetries(50*time.Millisecond, 200*time.Millisecond)
	if err := c.Declare(ctx, mail); err != nil {
		return err
	}
	err = c.PublishBatch(ctx, []client.Message{
		{Key: "mail", Body: []byte(`not JSON`)},
		{Key: "mail", Body: []byte(`{"to": "ada"}`)},
	})
	if err != nil {
		return err
	}

	working, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	err = c.Consume(working, "mail", func(_ context.Context, d *client.Delivery) error {
		var letter struct{ To string }
		if err := json.Unmarshal(d.Body, &letter); err != nil {
			return client.DeadLetter(err)
		}
		fmt.Println("attempt", d.Attempt, "for", letter.To)
		if d.Attempt < 3 {
			return errors.New("the mail server is busy")
		}
		stop() // A real worker runs until it is interrupted.
		return nil
	}, client.Workers(8))
	if err != nil {
		return err
	}

	dead, err := c.Get(ctx, mail.DeadLetterQueue())
	if err != nil {
		return err
	}
	fmt.Println("dead letter:", string(dead.Body))
	return dead.Ack()
}
