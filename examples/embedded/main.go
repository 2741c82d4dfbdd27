// Embedded runs a broker inside the program. With a DataDir in place of InMemory,
// its messages outlast the process.
//
// It prints:
//
//	hello from inside
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	broker, err := leveret.Start(leveret.Config{InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	defer broker.Close()

	c, err := client.Dial(ctx, "amqp://guest:guest@"+broker.AMQPAddr())
	if err != nil {
		return err
	}
	defer c.Close()

	if err := c.Declare(ctx, client.Queue{Name: "greetings"}); err != nil {
		return err
	}
	if err := c.Publish(ctx, client.Message{Key: "greetings", Body: []byte("hello from inside")}); err != nil {
		return err
	}
	d, err := c.Get(ctx, "greetings")
	if err != nil {
		return err
	}
	fmt.Println(string(d.Body))
	return d.Ack()
}
