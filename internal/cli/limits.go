package cli

import (
	"context"
	"fmt"
)

type limitsCmd struct {
	remote

	User *string `placeholder:"NAME" predictor:"user" help:"The limits of this user, instead of the vhost's."`

	List   limitsListCmd   `cmd:"" default:"withargs" help:"List limits."`
	Set    limitsSetCmd    `cmd:"" help:"Set a limit."`
	Delete limitsDeleteCmd `cmd:"" help:"Lift a limit."`
}

// Help gives examples.
func (*limitsCmd) Help() string {
	return `A vhost can have max-connections and max-queues, and a user max-connections and max-channels.

Examples:

  leveret limits --all-vhosts
  leveret limits set max-queues 1000 --vhost shop
  leveret limits set max-connections 20 --user billing
  leveret limits delete max-connections --user billing`
}

// owner returns the route of the limits that the flags name, and whose they are.
func (c *limitsCmd) owner(api *client) (path, whose string) {
	if c.User != nil {
		return route("user-limits", *c.User), fmt.Sprintf("user %q", *c.User)
	}
	return route("vhost-limits", api.vhost), fmt.Sprintf("vhost %q", api.vhost)
}

type limitsInfo struct {
	resident

	User  string
	Value pairs
}

type limitsListCmd struct{ scope }

// Run lists.
func (c *limitsListCmd) Run(ctx context.Context, limits *limitsCmd, api *client, out *output) error {
	path, _ := limits.owner(api)
	heading := "USER"
	if limits.User == nil {
		if heading = "VHOST"; c.AllVHosts {
			path = route("vhost-limits")
		}
	}
	return list(ctx, api, out, path, []string{heading, "LIMITS"}, func(l limitsInfo) []string {
		return []string{l.VHost + l.User, l.Value.String()}
	})
}

// namedLimit is the argument of a command about one limit.
type namedLimit struct {
	Name string `arg:"" enum:"max-connections,max-channels,max-queues" help:"max-connections, max-channels or max-queues."`
}

type limitsSetCmd struct {
	namedLimit

	Value int64 `arg:"" help:"The most that there may be."`
}

// Run sets.
func (c *limitsSetCmd) Run(ctx context.Context, limits *limitsCmd, api *client, out *output) error {
	path, whose := limits.owner(api)
	return set(ctx, api, out, path+"/"+c.Name, map[string]int64{"value": c.Value}, "%s of %s to %s", c.Name, whose, count(c.Value))
}

type limitsDeleteCmd struct{ namedLimit }

// Run deletes.
func (c *limitsDeleteCmd) Run(ctx context.Context, limits *limitsCmd, api *client, out *output) error {
	path, whose := limits.owner(api)
	var all []limitsInfo
	if err := api.get(ctx, path, &all); err != nil {
		return err
	}
	if len(all) == 0 || all[0].Value[c.Name] == nil {
		return fmt.Errorf("%s has no limit %s", whose, c.Name)
	}
	return remove(ctx, api, out, path+"/"+c.Name, "%s of %s", c.Name, whose)
}
