package cli

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
)

// defaultExchange is what the API and the command line call the exchange that
// has no name.
const defaultExchange = "amq.default"

type exchangesCmd struct {
	remote

	List    exchangesListCmd    `cmd:"" default:"withargs" help:"List exchanges."`
	Show    exchangesShowCmd    `cmd:"" help:"Show an exchange, with its bindings."`
	Declare exchangesDeclareCmd `cmd:"" help:"Create an exchange, unless it exists."`
	Delete  exchangesDeleteCmd  `cmd:"" help:"Delete an exchange and its bindings."`
}

// Help gives examples.
func (*exchangesCmd) Help() string {
	return `Examples:

  leveret exchanges
  leveret exchanges show shop
  leveret exchanges declare events --type topic
  leveret exchanges declare shop.strays --type fanout --internal --transient
  leveret exchanges declare shop --arg alternate-exchange=shop.strays
  leveret exchanges delete events`
}

// namedExchange is the argument of a command about one exchange.
type namedExchange struct {
	Name string `arg:"" predictor:"exchange" help:"The exchange."`
}

func (n namedExchange) path(api *client) string {
	return route("exchanges", api.vhost, cmp.Or(n.Name, defaultExchange))
}

type exchangeInfo struct {
	resident

	Name, Type, Policy string
	Durable, Internal  bool
	AutoDelete         bool `json:"auto_delete"`
	Arguments          pairs
	Delayed            int64   `json:"messages_delayed"`
	Traffic            traffic `json:"message_stats"`
}

func (x exchangeInfo) name() string { return cmp.Or(x.Name, defaultExchange) }

func (x exchangeInfo) features() string {
	return joined(",", when(x.Durable, "durable"), when(x.Internal, "internal"), when(x.AutoDelete, "auto-delete"))
}

type exchangesListCmd struct {
	scope
	nameFilter
}

// Run lists.
func (c *exchangesListCmd) Run(ctx context.Context, api *client, out *output) error {
	return listIn(ctx, api, out, c.scope, route("exchanges"), listing[exchangeInfo]{
		path:     route("exchanges", api.vhost),
		keep:     matching(c.nameFilter, exchangeInfo.name),
		headings: []string{"NAME", "TYPE", ">IN/S", ">OUT/S", "FEATURES", "POLICY", "ARGUMENTS"},
		row: func(x exchangeInfo) []string {
			return []string{x.name(), x.Type, rate(x.Traffic.PublishIn.Rate), rate(x.Traffic.PublishOut.Rate), x.features(), x.Policy, x.Arguments.String()}
		},
	})
}

type exchangesShowCmd struct{ namedExchange }

// Run shows.
func (c *exchangesShowCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, c.path(api), func(x exchangeInfo) error {
		from, err := bindingFields(ctx, api, c.path(api)+"/bindings/destination", "Bound from", bindingInfo.fromSource)
		if err != nil {
			return err
		}
		to, err := bindingFields(ctx, api, c.path(api)+"/bindings/source", "Bound to", bindingInfo.toDestination)
		if err != nil {
			return err
		}
		return out.fields(slices.Concat([]string{
			"Name", x.name(), "Vhost", x.VHost, "Type", x.Type, "Features", x.features(), "Arguments", x.Arguments.String(), "Policy", x.Policy,
			"Delayed", when(x.Delayed > 0, counted(x.Delayed, "message")),
			"Each second", rate(x.Traffic.PublishIn.Rate) + " in, " + rate(x.Traffic.PublishOut.Rate) + " out",
		}, from, to)...)
	})
}

type exchangesDeclareCmd struct {
	namedExchange

	Type       string `default:"direct" placeholder:"TYPE" help:"direct (the default), fanout, topic, headers, x-delayed-message or x-consistent-hash."`
	Transient  bool   `help:"Do not keep it through a restart, unless something durable depends on it."`
	AutoDelete bool   `help:"Delete it when its last binding goes."`
	Internal   bool   `help:"Let only other exchanges send to it."`
	Arg        pairs  `placeholder:"KEY=VALUE" help:"An argument, such as alternate-exchange=strays; may be repeated."`
}

// Run declares.
func (c *exchangesDeclareCmd) Run(ctx context.Context, api *client, out *output) error {
	return declare(ctx, api, out, c.path(api), map[string]any{
		"type": c.Type, "durable": !c.Transient, "auto_delete": c.AutoDelete, "internal": c.Internal,
	}, c.Arg, "exchange", c.Name)
}

type exchangesDeleteCmd struct {
	namedExchange
	consent

	IfUnused bool `help:"Fail if it has bindings."`
}

// Run deletes, once the user has agreed to drop any delayed messages.
func (c *exchangesDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	var x exchangeInfo
	if err := api.get(ctx, c.path(api), &x); err != nil {
		return err
	}
	if x.Delayed > 0 {
		if err := out.confirm(ctx, c.consent, "delete exchange %q and its %s", c.Name, counted(x.Delayed, "delayed message")); err != nil {
			return err
		}
	}
	return remove(ctx, api, out, withQuery(c.path(api), url.Values{"if-unused": {strconv.FormatBool(c.IfUnused)}}), "exchange %q", c.Name)
}
