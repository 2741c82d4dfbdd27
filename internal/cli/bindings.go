package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

type bindingsCmd struct {
	remote

	List    bindingsListCmd    `cmd:"" default:"withargs" help:"List bindings, without the default exchange's."`
	Declare bindingsDeclareCmd `cmd:"" help:"Bind a queue or an exchange to an exchange."`
	Delete  bindingsDeleteCmd  `cmd:"" help:"Delete a binding."`
}

// Help gives examples.
func (*bindingsCmd) Help() string {
	return `Examples:

  leveret bindings
  leveret bindings --source shop
  leveret bindings declare shop orders order.created
  leveret bindings declare events audit '#' --to-exchange
  leveret bindings declare amq.headers pdfs --arg x-match=all --arg format=pdf
  leveret bindings delete shop orders order.created`
}

type bindingInfo struct {
	resident

	Source, Destination string
	Kind                string `json:"destination_type"`
	Key                 string `json:"routing_key"`
	Arguments           pairs
	// ID tells it from the other bindings between its two ends.
	ID string `json:"properties_key"`
}

// explicit reports that someone made the binding. Every queue has another, from
// the default exchange.
func (b bindingInfo) explicit() bool { return b.Source != "" }

func (b bindingInfo) terms() string {
	return joined(" ", fmt.Sprintf("with key %q", b.Key), b.Arguments.String())
}

func (b bindingInfo) fromSource() string { return fmt.Sprintf("exchange %q %s", b.Source, b.terms()) }

func (b bindingInfo) toDestination() string {
	return fmt.Sprintf("%s %q %s", b.Kind, b.Destination, b.terms())
}

// bindingFields returns the bindings at path as labels and values for output.fields.
func bindingFields(ctx context.Context, api *client, path, label string, describe func(bindingInfo) string) (fields []string, err error) {
	err = each(ctx, api, path, func(b bindingInfo) error {
		if b.explicit() {
			fields = append(fields, label, describe(b))
		}
		return nil
	})
	return fields, err
}

type bindingsListCmd struct {
	scope

	Source      string `placeholder:"EXCHANGE" predictor:"exchange" help:"List only those from this exchange."`
	Destination string `placeholder:"NAME" predictor:"queue" help:"List only those to this queue or exchange."`
}

// Run lists.
func (c *bindingsListCmd) Run(ctx context.Context, api *client, out *output) error {
	if err := cmp.Or(c.mustExist(ctx, api, c.Source, "exchange"), c.mustExist(ctx, api, c.Destination, "queue", "exchange")); err != nil {
		return err
	}
	path := route("bindings", api.vhost)
	if c.Source != "" {
		path = route("exchanges", api.vhost, c.Source, "bindings", "source")
	}
	return listIn(ctx, api, out, c.scope, route("bindings"), listing[bindingInfo]{
		path: path,
		keep: func(b bindingInfo) bool {
			return b.explicit() && cmp.Or(c.Source, b.Source) == b.Source && cmp.Or(c.Destination, b.Destination) == b.Destination
		},
		headings: []string{"SOURCE", "DESTINATION", "KIND", "KEY", "ARGUMENTS"},
		row: func(b bindingInfo) []string {
			return []string{b.Source, b.Destination, b.Kind, b.Key, b.Arguments.String()}
		},
	})
}

// namedBinding is the arguments of a command about one binding.
type namedBinding struct {
	Source      string `arg:"" predictor:"exchange" help:"The exchange that messages come from."`
	Destination string `arg:"" predictor:"queue" help:"The queue that they go to."`
	Key         string `arg:"" optional:"" help:"The binding key."`

	ToExchange bool  `help:"The destination is an exchange."`
	Arg        pairs `placeholder:"KEY=VALUE" help:"An argument; may be repeated."`
}

func (n *namedBinding) path(api *client, more ...string) string {
	kind := "q"
	if n.ToExchange {
		kind = "e"
	}
	return route(append([]string{"bindings", api.vhost, "e", cmp.Or(n.Source, defaultExchange), kind, n.Destination}, more...)...)
}

func (n *namedBinding) describe(arguments pairs) string {
	b := bindingInfo{Kind: cmp.Or(when(n.ToExchange, "exchange"), "queue"), Destination: n.Destination, Key: n.Key, Arguments: arguments}
	return fmt.Sprintf("exchange %q to %s", n.Source, b.toDestination())
}

type bindingsDeclareCmd struct{ namedBinding }

// Run binds.
func (c *bindingsDeclareCmd) Run(ctx context.Context, api *client, out *output) error {
	err := api.call(ctx, http.MethodPost, c.path(api), map[string]any{"routing_key": c.Key, "arguments": c.Arg}, nil)
	if err == nil {
		out.say("Bound %s.", c.describe(c.Arg))
	}
	return err
}

type bindingsDeleteCmd struct{ namedBinding }

// Run unbinds. The arguments may be left out where the key alone picks one binding.
func (c *bindingsDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	var sameKey, same []bindingInfo
	err := each(ctx, api, c.path(api), func(b bindingInfo) error {
		if b.Key == c.Key {
			sameKey = append(sameKey, b)
			if b.Arguments.String() == c.Arg.String() {
				same = append(same, b)
			}
		}
		return nil
	})
	if len(c.Arg) == 0 && len(sameKey) == 1 {
		same = sameKey
	}
	switch {
	case err != nil:
		return err
	case len(same) > 0:
		return remove(ctx, api, out, c.path(api, same[0].ID), "the binding from %s", c.describe(same[0].Arguments))
	case len(c.Arg) == 0 && len(sameKey) > 1:
		return fmt.Errorf("%d bindings lead from %s: pick one with --arg", len(sameKey), c.describe(nil))
	}
	return fmt.Errorf("there is no binding from %s", c.describe(c.Arg))
}
