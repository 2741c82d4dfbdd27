package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// farewellPatience is how long an interrupted command has to settle what it
// holds, before its connection is cut.
const farewellPatience = 2 * time.Second

// tunnel is an AMQP channel that runs through the HTTP API's address. So publish
// and consume get confirms, acks and prefetch from the one URL that every command takes.
type tunnel struct {
	*amqp091.Channel

	conn   *amqp091.Connection
	closed chan *amqp091.Error
}

// openTunnel connects to the client's vhost. The caller closes the tunnel.
func openTunnel(ctx context.Context, api *client, name string) (*tunnel, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.base+route("amqp"), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "amqp")
	response, err := api.do(request)
	if hasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("%s does not carry AMQP, so it is not Leveret's HTTP API", api.base)
	} else if err != nil {
		return nil, err
	}
	stream, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		return nil, errors.Join(fmt.Errorf("%s did not upgrade the connection to AMQP", api.base), response.Body.Close())
	}
	context.AfterFunc(ctx, func() { time.AfterFunc(farewellPatience, func() { stream.Close() }) })

	t := new(tunnel)
	t.conn, err = amqp091.Open(stream, amqp091.Config{
		SASL: []amqp091.Authentication{&amqp091.PlainAuth{Username: api.user, Password: api.password}}, Vhost: api.vhost,
		Locale: "en_US", Properties: amqp091.Table{"product": "leveret", "connection_name": name},
	})
	if err == nil {
		t.Channel, err = t.conn.Channel()
	}
	if err != nil {
		stream.Close()
		return nil, fmt.Errorf("user %q cannot open vhost %q: %w", api.user, api.vhost, t.explain(err))
	}
	t.closed = t.NotifyClose(make(chan *amqp091.Error, 1))
	return t, nil
}

// close returns once the broker has handled all that was sent.
func (t *tunnel) close() error { return t.explain(t.conn.Close()) }

// explain turns an error of the channel into the broker's reason for it. A
// channel that the broker has closed tells later calls only that it is closed.
func (t *tunnel) explain(err error) error {
	cause, ok := errors.AsType[*amqp091.Error](err)
	if !ok {
		return err
	}
	if t.closed != nil && t.IsClosed() {
		if first := <-t.closed; first != nil {
			cause = first
		}
	}
	if !cause.Server && cause.Code == amqp091.FrameError {
		return errors.New("the connection to the broker was lost: " + cause.Reason)
	}
	return errors.New(cause.Reason)
}
