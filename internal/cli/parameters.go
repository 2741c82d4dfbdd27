package cli

import (
	"context"
	"encoding/json"
)

type parametersCmd struct {
	remote

	List   parametersListCmd   `cmd:"" default:"withargs" help:"List global parameters."`
	Show   parametersShowCmd   `cmd:"" help:"Print a parameter's value."`
	Set    parametersSetCmd    `cmd:"" help:"Set a parameter."`
	Delete parametersDeleteCmd `cmd:"" help:"Delete a parameter."`
}

// Help gives examples.
func (*parametersCmd) Help() string {
	return `A parameter is a named value that belongs to no vhost.

Examples:

  leveret parameters
  leveret parameters set cluster_name production
  leveret parameters set owner '{"team": "platform"}'
  leveret parameters delete owner`
}

// namedParameter is the argument of a command about one parameter.
type namedParameter struct {
	Name string `arg:"" predictor:"parameter" help:"The parameter."`
}

func (n namedParameter) path() string { return route("global-parameters", n.Name) }

type parameterInfo struct {
	Name  string
	Value json.RawMessage
}

func (p parameterInfo) value() any { return typedValue(string(p.Value)) }

type parametersListCmd struct{}

// Run lists.
func (*parametersListCmd) Run(ctx context.Context, api *client, out *output) error {
	return list(ctx, api, out, route("global-parameters"), []string{"NAME", "VALUE"},
		func(p parameterInfo) []string { return []string{p.Name, valueText(p.value())} })
}

type parametersShowCmd struct{ namedParameter }

// Run shows.
func (c *parametersShowCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, c.path(), func(p parameterInfo) error { return out.printJSON(p.value()) })
}

type parametersSetCmd struct {
	namedParameter

	Value string `arg:"" help:"JSON, or else a string."`
}

// Run sets.
func (c *parametersSetCmd) Run(ctx context.Context, api *client, out *output) error {
	return set(ctx, api, out, c.path(), map[string]any{"name": c.Name, "value": typedValue(c.Value)}, "parameter %q", c.Name)
}

type parametersDeleteCmd struct{ namedParameter }

// Run deletes.
func (c *parametersDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	return remove(ctx, api, out, c.path(), "parameter %q", c.Name)
}
