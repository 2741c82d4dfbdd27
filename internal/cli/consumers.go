package cli

import (
	"context"
)

type consumersCmd struct {
	remote

	List consumersListCmd `cmd:"" default:"withargs" help:"List consumers."`
}

// Help gives examples.
func (*consumersCmd) Help() string {
	return `Examples:

  leveret consumers
  leveret consumers --queue orders`
}

type consumerInfo struct {
	Tag               string `json:"consumer_tag"`
	Acks              bool   `json:"ack_required"`
	Prefetch          int64  `json:"prefetch_count"`
	Active, Exclusive bool
	Arguments         pairs
	Queue             struct{ Name, VHost string }
	Channel           struct{ Name, User string } `json:"channel_details"`
}

func (c consumerInfo) home() string { return c.Queue.VHost }

type consumersListCmd struct {
	scope

	Queue string `placeholder:"NAME" predictor:"queue" help:"List only those of this queue."`
}

// Run lists.
func (c *consumersListCmd) Run(ctx context.Context, api *client, out *output) error {
	if err := c.mustExist(ctx, api, c.Queue, "queue"); err != nil {
		return err
	}
	return listIn(ctx, api, out, c.scope, route("consumers"), listing[consumerInfo]{
		path:     route("consumers", api.vhost),
		keep:     func(consumer consumerInfo) bool { return c.Queue == "" || c.Queue == consumer.Queue.Name },
		headings: []string{"QUEUE", "TAG", "CHANNEL", ">PREFETCH", "FEATURES", "ARGUMENTS"},
		row: func(c consumerInfo) []string {
			features := joined(",", when(!c.Acks, "auto-ack"), when(c.Exclusive, "exclusive"), when(!c.Active, "standing-by"))
			return []string{c.Queue.Name, c.Tag, c.Channel.Name, when(c.Prefetch > 0, count(c.Prefetch)), features, c.Arguments.String()}
		},
	})
}
