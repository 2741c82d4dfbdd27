package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

type queuesCmd struct {
	remote

	List    queuesListCmd    `cmd:"" default:"withargs" help:"List queues."`
	Show    queuesShowCmd    `cmd:"" help:"Show a queue, with its consumers and bindings."`
	Declare queuesDeclareCmd `cmd:"" help:"Create a queue, unless it exists."`
	Purge   queuesPurgeCmd   `cmd:"" help:"Drop a queue's messages, except the unacked."`
	Delete  queuesDeleteCmd  `cmd:"" help:"Delete a queue and its messages."`
}

// Help gives examples.
func (*queuesCmd) Help() string {
	return `Examples:

  leveret queues
  leveret queues --all-vhosts --match '^orders' --sort messages
  leveret queues show orders
  leveret queues declare orders
  leveret queues declare jobs --type quorum --arg x-delivery-limit=5
  leveret queues purge orders
  leveret queues delete orders --yes`
}

// namedQueue is the argument of a command about one queue.
type namedQueue struct {
	Name string `arg:"" predictor:"queue" help:"The queue."`
}

// queueRow is what a listing shows of a queue, and queueColumns asks for just that.
type queueRow struct {
	resident
	depth

	Name, Type, Policy string
	Durable, Exclusive bool
	AutoDelete         bool    `json:"auto_delete"`
	Bytes              int64   `json:"message_bytes"`
	Consumers          int64   `json:"consumers"`
	Retrying           int64   `json:"messages_delayed"`
	Traffic            traffic `json:"message_stats"`
}

const queueColumns = "vhost,name,type,policy,durable,exclusive,auto_delete,messages,messages_ready,messages_unacknowledged," +
	"message_bytes,consumers,message_stats.publish_details.rate,message_stats.deliver_get_details.rate"

func (q queueRow) features() string {
	return joined(",", when(q.Durable, "durable"), when(q.Exclusive, "exclusive"), when(q.AutoDelete, "auto-delete"))
}

type queuesListCmd struct {
	scope
	nameFilter

	Sort string `enum:"name,messages,size,consumers" default:"name" placeholder:"ORDER" help:"By name, or largest first by messages, size or consumers."`
}

// Run lists.
func (c *queuesListCmd) Run(ctx context.Context, api *client, out *output) error {
	query := url.Values{}
	if field, sorted := map[string]string{"messages": "messages", "size": "message_bytes", "consumers": "consumers"}[c.Sort]; sorted {
		query = url.Values{"sort": {field}, "sort_reverse": {"true"}}
	}
	if !out.json {
		query.Set("columns", queueColumns)
	}
	return listIn(ctx, api, out, c.scope, withQuery(route("queues"), query), listing[queueRow]{
		path:     withQuery(route("queues", api.vhost), query),
		keep:     matching(c.nameFilter, func(q queueRow) string { return q.Name }),
		headings: []string{"NAME", "TYPE", ">READY", ">UNACKED", ">SIZE", ">CONSUMERS", ">IN/S", ">OUT/S", "FEATURES", "POLICY"},
		row: func(q queueRow) []string {
			return []string{
				q.Name, q.Type, count(q.Ready), count(q.Unacked), size(q.Bytes), count(q.Consumers),
				rate(q.Traffic.Publish.Rate), rate(q.Traffic.Deliver.Rate), q.features(), q.Policy,
			}
		},
	})
}

type queueDetail struct {
	queueRow
	placement

	Arguments      pairs
	OperatorPolicy string         `json:"operator_policy"`
	FromPolicies   pairs          `json:"effective_policy_definition"`
	ConsumerList   []consumerInfo `json:"consumer_details"`
}

type queuesShowCmd struct{ namedQueue }

// Run shows.
func (c *queuesShowCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("queues", api.vhost, c.Name)
	return show(ctx, api, out, path, func(q queueDetail) error {
		fields := []string{
			"Name", q.Name, "Vhost", q.VHost, "Node", q.Node, "State", when(q.State != "running", q.State), "Replicas", q.replicas(), "Type", q.Type, "Features", q.features(), "Arguments", q.Arguments.String(),
			"Policy", q.Policy, "Operator policy", q.OperatorPolicy, "From policies", q.FromPolicies.String(),
			"Messages", q.describe() + when(q.Retrying > 0, ", "+count(q.Retrying)+" waiting for a retry"),
			"Size", size(q.Bytes), "Each second", q.Traffic.String(), "Consumers", count(q.Consumers),
		}
		for _, consumer := range q.ConsumerList {
			fields = append(fields, "Consumer", consumer.Tag+" on "+consumer.Channel.Name)
		}
		bound, err := bindingFields(ctx, api, path+"/bindings", "Bound from", bindingInfo.fromSource)
		if err != nil {
			return err
		}
		return out.fields(append(fields, bound...)...)
	})
}

type queuesDeclareCmd struct {
	namedQueue

	Type       string `enum:",classic,quorum" default:"" placeholder:"TYPE" help:"classic or quorum. By default, the vhost's default."`
	Transient  bool   `help:"Do not keep it through a restart."`
	AutoDelete bool   `help:"Delete it when its last consumer leaves."`
	Arg        pairs  `placeholder:"KEY=VALUE" help:"An argument, such as x-message-ttl=60000; may be repeated."`
}

// Run declares.
func (c *queuesDeclareCmd) Run(ctx context.Context, api *client, out *output) error {
	if c.Type != "" {
		c.Arg.set("x-queue-type", c.Type)
	}
	return declare(ctx, api, out, route("queues", api.vhost, c.Name),
		map[string]any{"durable": !c.Transient, "auto_delete": c.AutoDelete}, c.Arg, "queue", c.Name)
}

type queuesPurgeCmd struct {
	namedQueue
	consent
}

// Run purges, once the user has agreed to what that drops.
func (c *queuesPurgeCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("queues", api.vhost, c.Name)
	var q queueRow
	if err := api.get(ctx, path, &q); err != nil {
		return err
	}
	doomed := counted(q.Ready+q.Retrying, "message")
	if q.Ready+q.Retrying > 0 || c.Yes {
		if err := out.confirm(ctx, c.consent, "drop %s from queue %q", doomed, c.Name); err != nil {
			return err
		}
		if err := api.call(ctx, http.MethodDelete, path+"/contents", nil, nil); err != nil {
			return err
		}
	}
	out.say("Purged queue %q of %s.", c.Name, doomed)
	return nil
}

type queuesDeleteCmd struct {
	namedQueue
	consent

	IfEmpty  bool `help:"Fail if it has ready messages."`
	IfUnused bool `help:"Fail if it has consumers."`
}

// Run deletes, once the user has agreed to what that drops.
func (c *queuesDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("queues", api.vhost, c.Name)
	var q queueRow
	if err := api.get(ctx, path, &q); err != nil {
		return err
	}
	held := q.Messages + q.Retrying
	switch {
	case c.IfEmpty && held > q.Unacked:
		return fmt.Errorf("queue %q is not empty: it has %s", c.Name, counted(held, "message"))
	case c.IfUnused && q.Consumers > 0:
		return fmt.Errorf("queue %q is in use: it has %s", c.Name, counted(q.Consumers, "consumer"))
	case held > 0:
		if err := out.confirm(ctx, c.consent, "delete queue %q and its %s", c.Name, counted(held, "message")); err != nil {
			return err
		}
	}
	// Where nobody has agreed to a loss, the broker checks again as it deletes.
	unagreed := !c.Yes && held == 0
	query := url.Values{"if-empty": {strconv.FormatBool(c.IfEmpty || unagreed)}, "if-unused": {strconv.FormatBool(c.IfUnused)}}
	return remove(ctx, api, out, withQuery(path, query), "queue %q%s", c.Name, when(held > 0, " and its "+counted(held, "message")))
}
