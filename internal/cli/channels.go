package cli

import (
	"context"
	"fmt"
)

type channelsCmd struct {
	remote

	List channelsListCmd `cmd:"" default:"withargs" help:"List channels."`
	Show channelsShowCmd `cmd:"" help:"Show a channel, with its consumers."`
}

// Help gives examples.
func (*channelsCmd) Help() string {
	return `Examples:

  leveret channels
  leveret channels --match '^10.0.0.7:'
  leveret channels show '10.0.0.7:41234 -> 10.0.0.2:5672 (1)'`
}

type channelInfo struct {
	resident

	Name, User, State      string
	Confirm, Transactional bool
	Prefetch               int64          `json:"prefetch_count"`
	GlobalPrefetch         int64          `json:"global_prefetch_count"`
	Unacked                int64          `json:"messages_unacknowledged"`
	Unconfirmed            int64          `json:"messages_unconfirmed"`
	Uncommitted            int64          `json:"messages_uncommitted"`
	Consumers              int64          `json:"consumer_count"`
	Traffic                traffic        `json:"message_stats"`
	ConsumerList           []consumerInfo `json:"consumer_details"`
}

func (c channelInfo) mode() string { return when(c.Confirm, "confirm") + when(c.Transactional, "tx") }

func (c channelInfo) prefetch() string {
	return joined(", ", when(c.Prefetch > 0, count(c.Prefetch)), when(c.GlobalPrefetch > 0, count(c.GlobalPrefetch)+" in all"))
}

type channelsListCmd struct {
	scope
	nameFilter
}

// Run lists.
func (c *channelsListCmd) Run(ctx context.Context, api *client, out *output) error {
	return listIn(ctx, api, out, c.scope, route("channels"), listing[channelInfo]{
		path:     route("vhosts", api.vhost, "channels"),
		keep:     matching(c.nameFilter, func(c channelInfo) string { return c.Name }),
		headings: []string{"NAME", "USER", "MODE", ">CONSUMERS", ">PREFETCH", ">UNACKED", ">UNCONFIRMED", ">IN/S", ">OUT/S"},
		row: func(c channelInfo) []string {
			return []string{
				c.Name, c.User, c.mode(), count(c.Consumers), c.prefetch(), count(c.Unacked), count(c.Unconfirmed),
				rate(c.Traffic.Publish.Rate), rate(c.Traffic.Deliver.Rate),
			}
		},
	})
}

type channelsShowCmd struct {
	Name string `arg:"" predictor:"channel" help:"The channel."`
}

// Run shows.
func (c *channelsShowCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, route("channels", c.Name), func(c channelInfo) error {
		fields := []string{
			"Name", c.Name, "Vhost", c.VHost, "User", c.User, "State", c.State, "Mode", c.mode(), "Prefetch", c.prefetch(),
			"Messages", fmt.Sprintf("%s unacked, %s unconfirmed, %s uncommitted", count(c.Unacked), count(c.Unconfirmed), count(c.Uncommitted)),
			"Each second", c.Traffic.String(),
		}
		for _, consumer := range c.ConsumerList {
			fields = append(fields, "Consumer", fmt.Sprintf("%s of queue %q", consumer.Tag, consumer.Queue.Name))
		}
		return out.fields(fields...)
	})
}
