package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/client"
)

// url is the broker for the examples, such as amqp://guest:guest@localhost.
var url string

// connect is Dial and Declare, for the examples that are about something else.
func connect(ctx context.Context, topology ...client.Declaration) *client.Client {
	c, err := client.Dial(ctx, url, quiet)
	check(err)
	check(c.Declare(ctx, topology...))
	return c
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c, err := client.Dial(ctx, url)
	check(err)
	defer c.Close()

	check(c.Declare(ctx, client.Queue{Name: "greetings"}))
	check(c.Publish(ctx, client.Message{Key: "greetings", Body: []byte("hello")}))

	check(c.Consume(ctx, "greetings", func(_ context.Context, d *client.Delivery) error {
		fmt.Println(string(d.Body))
		stop()
		return nil
	}))
	// Output: hello
}

func ExampleClient_Publish() {
	ctx := context.Background()
	c := connect(ctx)
	defer c.Close()

	switch err := c.Publish(ctx, client.Message{Key: "no-such-queue"}); {
	case err == nil:
		fmt.Println("the broker has it")
	case errors.Is(err, client.ErrReturned):
		fmt.Println("no queue takes it")
	case errors.Is(err, client.ErrRefused):
		fmt.Println("declined, or never sent")
	case errors.Is(err, client.ErrUnknown):
		fmt.Println("sent, but ctx ended before the answer")
	}
	// Output: no queue takes it
}

func ExampleClient_PublishAsync() {
	ctx := context.Background()
	c := connect(ctx, client.Queue{Name: "clicks"})
	defer c.Close()

	for i := range 1000 {
		c.PublishAsync(ctx, client.Message{Key: "clicks", Body: fmt.Append(nil, i)})
	}
	fmt.Println("failures:", c.Flush(ctx))
	// Output: failures: <nil>
}

func ExampleClient_Transact() {
	ctx := context.Background()
	c := connect(ctx, client.Queue{Name: "debits"}, client.Queue{Name: "credits"})
	defer c.Close()

	err := c.Transact(ctx, func(tx *client.Tx) error {
		tx.Publish(client.Message{Key: "debits", Body: []byte("alice 10")})
		tx.Publish(client.Message{Key: "credits", Body: []byte("bob 10")})
		return nil
	})
	fmt.Println("committed:", err == nil)
	// Output: committed: true
}

func ExampleQueue_WithRetries() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c := connect(ctx, client.Queue{Name: "mail"}.WithRetries(10*time.Millisecond, 50*time.Millisecond))
	defer c.Close()
	check(c.Publish(ctx, client.Message{Key: "mail"}))

	check(c.Consume(ctx, "mail", func(_ context.Context, d *client.Delivery) error {
		fmt.Println("attempt", d.Attempt)
		if d.Attempt < 3 {
			return errors.New("the mail server is busy")
		}
		stop()
		return nil
	}))
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
}

func ExampleBaseTemplate() {
	ctx := context.Background()
	c := connect(ctx, client.BaseTemplate("shop", client.Queue{Name: "orders"}, "order.placed"))
	defer c.Close()
	check(c.Publish(ctx, client.Message{Exchange: "shop", Key: "order.plaecd"}))

	stray, err := c.Get(ctx, "shop.strays")
	check(err)
	fmt.Println("kept:", stray.Key)
	check(stray.Ack())
	// Output: kept: order.plaecd
}

func ExampleClient_Call() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	c := connect(ctx, client.Queue{Name: "shout"})
	defer c.Close()

	go func() {
		err := c.Serve(ctx, "shout", func(_ context.Context, request *client.Delivery) (client.Message, error) {
			return client.Message{Body: []byte(strings.ToUpper(string(request.Body)))}, nil
		})
		if !errors.Is(err, client.ErrClosed) {
			check(err)
		}
	}()

	reply, err := c.Call(ctx, client.Message{Key: "shout", Body: []byte("hello")})
	check(err)
	fmt.Println(string(reply.Body))
	// Output: HELLO
}
