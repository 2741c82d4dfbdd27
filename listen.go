package leveret

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/leveret-mq/leveret/internal/api"
)

// Off is the address of a protocol that the broker is not to listen for.
const Off = "off"

func listens(address string) bool { return address != "" && address != Off }

// unlessTakenBy turns a plain address off if the one for TLS has its port.
func unlessTakenBy(plain, secure string) string {
	_, port, _ := net.SplitHostPort(plain) // a malformed address fails to listen
	if _, taken, err := net.SplitHostPort(secure); err == nil && taken == port && port != "0" {
		return Off
	}
	return plain
}

// listeners are a broker's sockets. Those that are off are nil.
type listeners struct{ amqp, amqps, http, https, metrics net.Listener }

// endpoint is one of them, with what it is called and the setting that places it.
type endpoint struct {
	listener *net.Listener
	address  *string
	// name is for people, and protocol is what RabbitMQ's API calls it.
	name, protocol string
}

// endpoints returns those that c turns on.
func (l *listeners) endpoints(c *Config) (on []endpoint) {
	for _, e := range []endpoint{
		{&l.amqp, &c.AMQPAddr, "AMQP", "amqp"},
		{&l.http, &c.HTTPAddr, "HTTP", "http"},
		{&l.amqps, &c.AMQPSAddr, "AMQPS", "amqp/ssl"},
		{&l.https, &c.HTTPSAddr, "HTTPS", "https"},
		{&l.metrics, &c.MetricsAddr, "metrics", "http/prometheus"},
	} {
		if listens(*e.address) {
			on = append(on, e)
		}
	}
	return on
}

// open opens them all or none, and puts the addresses that they got into c.
func (l *listeners) open(c *Config) error {
	endpoints := l.endpoints(c)
	for i, e := range endpoints {
		listener, err := net.Listen("tcp", *e.address)
		if err != nil {
			for _, opened := range endpoints[:i] {
				(*opened.listener).Close()
			}
			if op, ok := errors.AsType[*net.OpError](err); ok {
				err = op.Err
			}
			return fmt.Errorf("cannot listen for %s on %s: %w", e.name, *e.address, err)
		}
		*e.listener, *e.address = listener, listener.Addr().String()
	}
	return nil
}

// describe returns the addresses for the API, and as attributes for the log.
func (l *listeners) describe(c *Config, secure security) (listed []api.Listener, logged []any) {
	for _, e := range l.endpoints(c) {
		described := api.Listener{Protocol: e.protocol, Address: *e.address}
		if e.listener == &l.amqps || e.listener == &l.https {
			described.Expires = secure.expires
		}
		listed = append(listed, described)
		logged = append(logged, strings.ToLower(e.name), *e.address)
	}
	return listed, logged
}

// shareSockets divides the process's file descriptors. Some are kept for the data
// directory and for other nodes, so that no number of clients can stop a write. The
// rest are for open AMQP connections and for strangers, who are all other sockets
// and whom memory limits too.
func shareSockets(files int, memory int64) (strangers, connections int) {
	const (
		ownFiles       = 384
		strangerMemory = 512 << 10 // an eighth of it is what one can take
	)
	sockets := files - min(ownFiles, files/2)
	strangers = int(max(min(int64(sockets/4), memory/strangerMemory), 2))
	return strangers, max(sockets-strangers, 1)
}
