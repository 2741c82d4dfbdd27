package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

type connectionsCmd struct {
	remote

	List  connectionsListCmd  `cmd:"" default:"withargs" help:"List connections."`
	Show  connectionsShowCmd  `cmd:"" help:"Show a connection."`
	Close connectionsCloseCmd `cmd:"" aliases:"delete" help:"Close a connection, or all of a user's. Unacked messages are requeued."`
}

// Help gives examples.
func (*connectionsCmd) Help() string {
	return `Examples:

  leveret connections --all-vhosts
  leveret connections show '10.0.0.7:41234 -> 10.0.0.2:5672'
  leveret connections close '10.0.0.7:41234 -> 10.0.0.2:5672' --reason deploy
  leveret connections close --user billing`
}

type connectionInfo struct {
	resident

	Name, User, State, Node string
	Channels                int64
	Mechanism               string `json:"auth_mechanism"`
	TLS                     string `json:"ssl_protocol"`
	HeartbeatSeconds        int64  `json:"timeout"`
	ConnectedAtMs           int64  `json:"connected_at"`
	Received                int64  `json:"recv_oct"`
	Sent                    int64  `json:"send_oct"`
	Properties              pairs  `json:"client_properties"`
}

func (c connectionInfo) age() string {
	return span(max(time.Since(time.UnixMilli(c.ConnectedAtMs)), 0))
}

// program is the name that the client gave its connection, or else its library.
func (c connectionInfo) program() string {
	name, _ := c.Properties["connection_name"].(string)
	product, _ := c.Properties["product"].(string)
	return cmp.Or(name, product)
}

type connectionsListCmd struct {
	scope
	nameFilter
}

// Run lists.
func (c *connectionsListCmd) Run(ctx context.Context, api *client, out *output) error {
	return listIn(ctx, api, out, c.scope, route("connections"), listing[connectionInfo]{
		path:     route("vhosts", api.vhost, "connections"),
		keep:     matching(c.nameFilter, func(c connectionInfo) string { return c.Name }),
		headings: []string{"NAME", "USER", "STATE", ">CHANNELS", ">IN", ">OUT", ">AGE", "CLIENT"},
		row: func(c connectionInfo) []string {
			return []string{c.Name, c.User, c.State, count(c.Channels), size(c.Received), size(c.Sent), c.age(), c.program()}
		},
	})
}

type connectionsShowCmd struct {
	Name string `arg:"" predictor:"connection" help:"The connection."`
}

// Run shows.
func (c *connectionsShowCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, route("connections", c.Name), func(c connectionInfo) error {
		program := c.program()
		delete(c.Properties, "capabilities")
		return out.fields("Name", c.Name, "Client", program, "Vhost", c.VHost, "Node", c.Node, "User", c.User, "Login", c.Mechanism,
			"TLS", c.TLS, "State", c.State, "Age", c.age(), "Channels", count(c.Channels),
			"Heartbeat", cmp.Or(when(c.HeartbeatSeconds == 0, "off"), fmt.Sprintf("%ds", c.HeartbeatSeconds)),
			"Traffic", size(c.Received)+" in, "+size(c.Sent)+" out", "Properties", c.Properties.String())
	})
}

type connectionsCloseCmd struct {
	Name   string `arg:"" optional:"" predictor:"connection" help:"The connection."`
	User   string `placeholder:"NAME" predictor:"user" help:"Close this user's connections instead, in every vhost."`
	Reason string `default:"Closed from the command line" placeholder:"TEXT" help:"What to tell the client."`
}

// Validate wants one thing to close.
func (c *connectionsCloseCmd) Validate() error {
	if (c.Name == "") == (c.User == "") {
		return errors.New("name either a connection or a --user")
	}
	return nil
}

// Run closes.
func (c *connectionsCloseCmd) Run(ctx context.Context, api *client, out *output) error {
	path, what := route("connections", c.Name), "connection "+strconv.Quote(c.Name)
	if c.User != "" {
		path = route("connections", "username", c.User)
		var open []struct{}
		if err := api.get(ctx, path+"?columns=name", &open); err != nil {
			return err
		}
		// Only an administrator can look a user up, and only one can name another.
		if exists, err := lookUp(ctx, api, route("users", c.User), nil); err == nil && !exists {
			return fmt.Errorf("no user '%s'", c.User)
		}
		what = fmt.Sprintf("%s of user %q", counted(len(open), "connection"), c.User)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, api.base+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Reason", printable(c.Reason))
	response, err := api.do(request)
	if err != nil {
		return err
	}
	out.say("Closed %s.", what)
	return response.Body.Close()
}
