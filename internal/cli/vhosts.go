package cli

import (
	"context"
	"net/http"
	"strings"
)

type vhostsCmd struct {
	remote

	List   vhostsListCmd   `cmd:"" default:"withargs" help:"List vhosts."`
	Show   vhostsShowCmd   `cmd:"" help:"Show a vhost."`
	Set    vhostsSetCmd    `cmd:"" help:"Create a vhost, or change what the flags name."`
	Delete vhostsDeleteCmd `cmd:"" help:"Delete a vhost and everything in it."`
}

// Help gives examples.
func (*vhostsCmd) Help() string {
	return `Examples:

  leveret vhosts
  leveret vhosts set shop
  leveret vhosts set shop --default-queue-type quorum --protected
  leveret vhosts delete staging`
}

// namedVHost is the argument of a command about one vhost.
type namedVHost struct {
	Name string `arg:"" predictor:"vhost" help:"The vhost."`
}

type vhostInfo struct {
	depth

	Name, Description string
	Tags              []string
	DefaultQueueType  string  `json:"default_queue_type"`
	Inherits          bool    `json:"inherits_queue_type"`
	Protected         bool    `json:"protected_from_deletion"`
	Traffic           traffic `json:"message_stats"`
}

type vhostsListCmd struct{}

// Run lists.
func (*vhostsListCmd) Run(ctx context.Context, api *client, out *output) error {
	return list(ctx, api, out, route("vhosts"), []string{"NAME", ">READY", ">UNACKED", "QUEUE TYPE", "TAGS", "DESCRIPTION"},
		func(v vhostInfo) []string {
			return []string{v.Name, count(v.Ready), count(v.Unacked), v.DefaultQueueType, joined(",", v.Tags...), v.Description}
		})
}

type vhostsShowCmd struct{ namedVHost }

// Run shows.
func (c *vhostsShowCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, route("vhosts", c.Name), func(v vhostInfo) error {
		return out.fields("Name", v.Name, "Description", v.Description, "Tags", joined(",", v.Tags...), "Default queue type", v.DefaultQueueType+when(v.Inherits, ", the broker's"),
			"Protected", when(v.Protected, "from deletion"), "Messages", v.describe(), "Each second", v.Traffic.String())
	})
}

type vhostsSetCmd struct {
	namedVHost

	Description      *string `placeholder:"TEXT" help:"What it is for."`
	Tags             *string `placeholder:"TAG,..." help:"Labels of your own."`
	DefaultQueueType *string `enum:"classic,quorum" placeholder:"TYPE" help:"classic or quorum: the type of queues that name none."`
	Protected        *bool   `negatable:"" help:"Refuse to delete it."`
}

// Run creates or changes.
func (c *vhostsSetCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("vhosts", c.Name)
	var v vhostInfo
	if _, err := lookUp(ctx, api, path, &v); err != nil {
		return err
	}
	tags := strings.Join(v.Tags, ",")
	override(&tags, c.Tags)
	override(&v.Description, c.Description)
	v.DefaultQueueType = when(!v.Inherits, v.DefaultQueueType)
	override(&v.DefaultQueueType, c.DefaultQueueType)
	_, err := api.put(ctx, path, map[string]any{"description": v.Description, "tags": tags, "default_queue_type": v.DefaultQueueType})
	if err == nil && c.Protected != nil {
		method := http.MethodDelete
		if *c.Protected {
			method = http.MethodPost
		}
		err = api.call(ctx, method, path+"/deletion/protection", nil, nil)
	}
	if err == nil {
		out.say("Set vhost %q.", c.Name)
	}
	return err
}

type vhostsDeleteCmd struct {
	namedVHost
	consent
}

// Run deletes. It always asks, since a vhost with empty queues still has its
// topology, its permissions and its lost-and-found to lose.
func (c *vhostsDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("vhosts", c.Name)
	var v vhostInfo
	if err := api.get(ctx, path, &v); err != nil {
		return err
	}
	if err := out.confirm(ctx, c.consent, "delete vhost %q and everything in it, with %s in its queues", c.Name, counted(v.Messages, "message")); err != nil {
		return err
	}
	return remove(ctx, api, out, path, "vhost %q", c.Name)
}
