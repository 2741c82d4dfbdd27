package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/topology"
)

type policiesCmd struct {
	remote

	Operator bool `help:"Operator policies, which cap what arguments and ordinary policies ask for."`

	List   policiesListCmd   `cmd:"" default:"withargs" help:"List policies."`
	Show   policiesShowCmd   `cmd:"" help:"Show a policy."`
	Set    policiesSetCmd    `cmd:"" help:"Create or replace a policy. It applies at once."`
	Delete policiesDeleteCmd `cmd:"" help:"Delete a policy."`
}

// Help gives examples.
func (*policiesCmd) Help() string {
	return `Examples:

  leveret policies
  leveret policies set dlx '^orders\.' dead-letter-exchange=dead delivery-limit=5
  leveret policies set strays '^shop$' alternate-exchange=strays --apply-to exchanges
  leveret policies set cap '.*' max-length=1000000 --operator
  leveret policies delete dlx`
}

// path is the route of the kind of policy that the flags name.
func (c *policiesCmd) path(more ...string) string {
	return route(append([]string{when(c.Operator, "operator-") + "policies"}, more...)...)
}

func (c *policiesCmd) kind() string { return when(c.Operator, "operator ") + "policy" }

// namedPolicy is the argument of a command about one policy.
type namedPolicy struct {
	Name string `arg:"" predictor:"policy" help:"The policy."`
}

type policyInfo struct {
	resident

	Name, Pattern string
	ApplyTo       string `json:"apply-to"`
	Priority      int64
	Definition    pairs
}

type policiesListCmd struct{ scope }

// Run lists.
func (c *policiesListCmd) Run(ctx context.Context, policies *policiesCmd, api *client, out *output) error {
	return listIn(ctx, api, out, c.scope, policies.path(), listing[policyInfo]{
		path:     policies.path(api.vhost),
		headings: []string{"NAME", "PATTERN", "APPLIES TO", ">PRIORITY", "DEFINITION"},
		row: func(p policyInfo) []string {
			return []string{p.Name, p.Pattern, p.ApplyTo, strconv.FormatInt(p.Priority, 10), p.Definition.String()}
		},
	})
}

type policiesShowCmd struct{ namedPolicy }

// Run shows.
func (c *policiesShowCmd) Run(ctx context.Context, policies *policiesCmd, api *client, out *output) error {
	return show(ctx, api, out, policies.path(api.vhost, c.Name), func(p policyInfo) error {
		return out.fields("Name", p.Name, "Vhost", p.VHost, "Pattern", p.Pattern, "Applies to", p.ApplyTo,
			"Priority", strconv.FormatInt(p.Priority, 10), "Definition", p.Definition.String())
	})
}

type policiesSetCmd struct {
	namedPolicy

	Pattern    string   `arg:"" help:"A regular expression for the names that it governs."`
	Definition []string `arg:"" sep:"none" help:"KEY=VALUE for each setting, or one JSON object."`

	ApplyTo  string `enum:",all,exchanges,queues,classic_queues,quorum_queues" default:"" placeholder:"KIND" help:"all (the default), exchanges, queues (an operator policy's default), classic_queues or quorum_queues."`
	Priority int64  `placeholder:"N" help:"Of the policies that match a name, only the highest counts."`

	consent
}

// Run replaces.
func (c *policiesSetCmd) Run(ctx context.Context, policies *policiesCmd, api *client, out *output) error {
	var definition pairs
	for _, text := range c.Definition {
		add := definition.add
		if strings.HasPrefix(text, "{") {
			add = definition.addJSON
		}
		if err := add(text); err != nil {
			return err
		}
	}
	c.ApplyTo = cmp.Or(c.ApplyTo, when(policies.Operator, "queues"), "all")
	if err := c.confirmTrimming(ctx, api, out, definition); err != nil {
		return err
	}
	err := set(ctx, api, out, policies.path(api.vhost, c.Name), map[string]any{
		"pattern": c.Pattern, "definition": definition, "priority": c.Priority, "apply-to": c.ApplyTo,
	}, "%s %q", policies.kind(), c.Name)
	if err == nil {
		remarkOnMissingExchanges(ctx, api, out, definition)
	}
	return err
}

// confirmTrimming asks before a length limit that matching queues are already
// past, since it acts at once. It errs on the side of asking: a queue's own
// arguments, or a higher policy, may yet save the messages.
func (c *policiesSetCmd) confirmTrimming(ctx context.Context, api *client, out *output, definition pairs) error {
	past := func(key string, n int64) bool {
		number, _ := definition[key].(json.Number)
		limit, err := number.Int64()
		return err == nil && limit >= 0 && n > limit
	}
	overflow, _ := definition["overflow"].(string)
	limits := past("max-length", math.MaxInt64) || past("max-length-bytes", math.MaxInt64)
	pattern, malformed := topology.CompilePattern(c.Pattern) // which the broker reports
	if !limits || c.Yes || malformed != nil || strings.HasPrefix(overflow, "reject-publish") {
		return nil
	}
	var over []queueRow
	err := each(ctx, api, withQuery(route("queues", api.vhost), url.Values{"columns": {queueColumns}}), func(q queueRow) error {
		applies := slices.Contains([]string{"all", "queues", q.Type + "_queues"}, c.ApplyTo) && pattern.Matches(q.Name)
		if applies && q.Ready > 0 && (past("max-length", q.Ready) || past("max-length-bytes", q.Bytes)) {
			over = append(over, q)
		}
		return nil
	})
	if err != nil || len(over) == 0 {
		return err
	}
	return out.confirm(ctx, c.consent, "push messages out of queue %q, which has %s%s", over[0].Name, count(over[0].Ready),
		when(len(over) > 1, ", and out of "+counted(len(over)-1, "other queue")))
}

type policiesDeleteCmd struct{ namedPolicy }

// Run deletes.
func (c *policiesDeleteCmd) Run(ctx context.Context, policies *policiesCmd, api *client, out *output) error {
	return remove(ctx, api, out, policies.path(api.vhost, c.Name), "%s %q", policies.kind(), c.Name)
}
