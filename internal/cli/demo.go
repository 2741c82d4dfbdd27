package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/demo"
)

// openDemo starts the demo shop as the broker's first user, and says where to look.
func (c *serveCmd) openDemo(b *leveret.Broker, log *slog.Logger, out io.Writer) (*demo.Shop, error) {
	user, login := url.UserPassword("guest", "guest"), "guest, with the password guest"
	if c.DefaultUser != "" || c.DefaultPass != "" {
		user = url.UserPassword(cmp.Or(c.DefaultUser, "guest"), string(c.DefaultPass))
		login = user.Username()
	}
	broker := url.URL{Scheme: "amqp", User: user, Host: dialable(b.AMQPAddr())}
	shop, err := demo.Open(broker.String()+"/"+url.PathEscape(cmp.Or(c.DefaultVHost, "/")), log)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(out, "\nA small shop is running, with two faults for you to find. Nothing is kept when it stops.\n"+
		"Open http://%s and log in as %s.\n\n", dialable(b.HTTPAddr()), login)
	return shop, nil
}

// dialable returns a listener's address, with loopback in place of "any".
func dialable(address string) string {
	host, port, _ := net.SplitHostPort(address) // a listener's address has both
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
