// Transaction takes one message and publishes two, all or nothing.
//
// It prints:
//
//	transfer of 10 booked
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

	if err := c.Declare(ctx, client.Queue{Name: "transfers"}, client.Queue{Name: "debits"}, client.Queue{Name: "credits"}); err != nil {
		return err
	}
	if err := c.Publish(ctx, client.Message{Key: "transfers", Body: []byte("10")}); err != nil {
		return err
	}

	var transfer client.Message
	err = c.Transact(ctx, func(tx *client.Tx) (err error) {
		if transfer, err = tx.Get(ctx, "transfers"); err != nil {
			return err
		}
		tx.Publish(client.Message{Key: "debits", Body: transfer.Body})
		tx.Publish(client.Message{Key: "credits", Body: transfer.Body})
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Println("transfer of", string(transfer.Body), "booked")
	return nil
}
