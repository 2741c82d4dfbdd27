// RPC serves requests and calls them. The two halves are usually two programs.
//
// It prints:
//
//	12 squared is 144
//	remote error: "twelve" is not a number
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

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

	if err := c.Declare(ctx, client.Queue{Name: "square"}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var both errgroup.Group
	both.Go(func() error {
		defer stop()
		return c.Serve(ctx, "square", square, client.Workers(8))
	})
	both.Go(func() error {
		defer stop()
		return errors.Join(ask(ctx, c, "12"), ask(ctx, c, "twelve"))
	})
	return both.Wait()
}

func square(_ context.Context, request *client.Delivery) (client.Message, error) {
	n, err := strconv.Atoi(string(request.Body))
	if err != nil {
		return client.Message{}, fmt.Errorf("%q is not a number", request.Body)
	}
	return client.Message{Body: fmt.Append(nil, n*n)}, nil
}

func ask(ctx context.Context, c *client.Client, number string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	reply, err := c.Call(ctx, client.Message{Key: "square", Body: []byte(number)})
	if remote, ok := errors.AsType[*client.RemoteError](err); ok {
		fmt.Println(remote)
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Println(number, "squared is", string(reply.Body))
	return nil
}
