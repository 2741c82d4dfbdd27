// Template declares the base template, which keeps a message whose key no binding matches.
//
// It prints:
//
//	orders has order.placed
//	shop.strays has order.plaecd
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

	if err := c.Declare(ctx, client.BaseTemplate("shop", client.Queue{Name: "orders"}, "order.placed")); err != nil {
		return err
	}
	err = c.PublishBatch(ctx, []client.Message{
		{Exchange: "shop", Key: "order.placed"},
		{Exchange: "shop", Key: "order.plaecd"},
	})
	if err != nil {
		return err
	}

	for _, queue := range []string{"orders", "shop.strays"} {
		d, err := c.Get(ctx, queue)
		if err != nil {
			return err
		}
		fmt.Println(queue, "has", d.Key)
		if err := d.Ack(); err != nil {
			return err
		}
	}
	return nil
}
