// Package client is an AMQP 0-9-1 client for programs that must not lose
// messages. It works with Leveret and with RabbitMQ, stands on amqp091-go, and
// imports nothing of the broker.
//
// A program needs one [Client], which any number of goroutines can share:
//
//	c, err := client.Dial(ctx, "amqp://guest:guest@localhost")
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//
//	err = c.Declare(ctx, client.Queue{Name: "mail"}.WithRetries(time.Second, time.Minute))
//
//	err = c.Publish(ctx, client.Message{Key: "mail", Body: letter})
//
//	err = c.Consume(ctx, "mail", func(ctx context.Context, d *client.Delivery) error {
//		return send(ctx, d.Body)
//	}, client.Workers(8))
//
// # Results
//
// Messages are persistent, mandatory and confirmed unless they say otherwise.
// Every publish ends in exactly one result: nil, which is the broker's confirm,
// or an error that matches one of [ErrReturned], [ErrRefused] and [ErrUnknown].
//
// # Lost connections
//
// The client reconnects for as long as it is open. It then declares its topology
// again, resumes its consumers, and resends what was not confirmed, under the same
// message ids. Delivery is therefore at least once; on Leveret, a queue declared
// [Queue.WithDeduplication] stores a resent message once.
//
// What waiting cannot cure, such as a wrong password, is not retried. The calls
// that needed the connection return a [*BrokerError].
package client
