package cli

import (
	"context"
	"errors"
	"fmt"
)

type permissionsCmd struct {
	remote

	List   permissionsListCmd   `cmd:"" default:"withargs" help:"List who may do what in the vhost."`
	Set    permissionsSetCmd    `cmd:"" help:"Let a user into the vhost, with these rights and no others."`
	Delete permissionsDeleteCmd `cmd:"" help:"Shut a user out of the vhost."`
}

// Help gives examples.
func (*permissionsCmd) Help() string {
	return `Each right is a regular expression over the names of queues and exchanges.

Examples:

  leveret permissions --all-vhosts
  leveret permissions set ann --all '.*'
  leveret permissions set billing --vhost shop --write '^shop$' --read '^invoices$'
  leveret permissions delete billing --vhost shop`
}

// permissionInfo is a permission, or with an exchange a topic permission.
type permissionInfo struct {
	resident

	User, Exchange, Configure, Write, Read string
}

func (p permissionInfo) String() string {
	if p.Exchange != "" {
		return fmt.Sprintf("keys of exchange %q: write '%s', read '%s'", p.Exchange, p.Write, p.Read)
	}
	return fmt.Sprintf("configure '%s', write '%s', read '%s'", p.Configure, p.Write, p.Read)
}

type permissionsListCmd struct{ scope }

// Run lists.
func (c *permissionsListCmd) Run(ctx context.Context, api *client, out *output) error {
	return listIn(ctx, api, out, c.scope, route("permissions"), listing[permissionInfo]{
		path:     route("vhosts", api.vhost, "permissions"),
		headings: []string{"USER", "CONFIGURE", "WRITE", "READ"},
		row:      func(p permissionInfo) []string { return []string{p.User, p.Configure, p.Write, p.Read} },
	})
}

// rights is the flags that both kinds of permission share.
type rights struct {
	All   *string `placeholder:"REGEXP" help:"Each right that no other flag names. By default, nothing."`
	Write *string `placeholder:"REGEXP" help:"What they may publish with or to."`
	Read  *string `placeholder:"REGEXP" help:"What they may consume or bind."`
}

// patterns returns the body of a request for the given rights, of which some must be named.
func (r *rights) patterns(given map[string]*string) (map[string]string, error) {
	given["write"], given["read"] = r.Write, r.Read
	patterns, named := map[string]string{}, r.All != nil
	for right, flag := range given {
		pattern := ""
		override(&pattern, r.All)
		named = override(&pattern, flag) || named
		patterns[right] = pattern
	}
	if !named {
		return nil, errors.New("name a right: --all '.*' gives every one")
	}
	return patterns, nil
}

type permissionsSetCmd struct {
	namedUser
	rights

	Configure *string `placeholder:"REGEXP" help:"What they may declare and delete."`
}

// Run replaces.
func (c *permissionsSetCmd) Run(ctx context.Context, api *client, out *output) error {
	patterns, err := c.patterns(map[string]*string{"configure": c.Configure})
	if err != nil {
		return err
	}
	return set(ctx, api, out, route("permissions", api.vhost, c.User), patterns, "the permissions of user %q in vhost %q", c.User, api.vhost)
}

type permissionsDeleteCmd struct{ namedUser }

// Run deletes.
func (c *permissionsDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	return remove(ctx, api, out, route("permissions", api.vhost, c.User), "the permissions of user %q in vhost %q", c.User, api.vhost)
}

type topicPermissionsCmd struct {
	remote

	List   topicPermissionsListCmd   `cmd:"" default:"withargs" help:"List the vhost's topic permissions."`
	Set    topicPermissionsSetCmd    `cmd:"" help:"Limit a user to some keys of a topic exchange."`
	Delete topicPermissionsDeleteCmd `cmd:"" help:"Lift that limit."`
}

// Help gives examples.
func (*topicPermissionsCmd) Help() string {
	return `Each right is a regular expression over keys: those that the user may publish with, and bind with. A user with no topic permission for an exchange may use any key.

Examples:

  leveret topic-permissions
  leveret topic-permissions set billing events --write '^invoice\.' --read '.*'
  leveret topic-permissions delete billing events`
}

type topicPermissionsListCmd struct{ scope }

// Run lists.
func (c *topicPermissionsListCmd) Run(ctx context.Context, api *client, out *output) error {
	return listIn(ctx, api, out, c.scope, route("topic-permissions"), listing[permissionInfo]{
		path:     route("vhosts", api.vhost, "topic-permissions"),
		headings: []string{"USER", "EXCHANGE", "WRITE", "READ"},
		row:      func(p permissionInfo) []string { return []string{p.User, p.Exchange, p.Write, p.Read} },
	})
}

// namedTopicPermission is the arguments of a command about one topic permission.
type namedTopicPermission struct {
	namedUser

	Exchange string `arg:"" predictor:"exchange" help:"The topic exchange."`
}

const topicPermissionWords = "the topic permission of user %q for exchange %q"

type topicPermissionsSetCmd struct {
	namedTopicPermission
	rights
}

// Run replaces.
func (c *topicPermissionsSetCmd) Run(ctx context.Context, api *client, out *output) error {
	patterns, err := c.patterns(map[string]*string{})
	if err != nil {
		return err
	}
	patterns["exchange"] = c.Exchange
	var x exchangeInfo
	if _, err := lookUp(ctx, api, namedExchange{c.Exchange}.path(api), &x); err == nil && x.Type != "topic" {
		out.remark("Vhost %q has no topic exchange %q, so this limits nothing yet.", api.vhost, c.Exchange)
	}
	return set(ctx, api, out, route("topic-permissions", api.vhost, c.User), patterns, topicPermissionWords, c.User, c.Exchange)
}

type topicPermissionsDeleteCmd struct{ namedTopicPermission }

// Run deletes.
func (c *topicPermissionsDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	return remove(ctx, api, out, route("topic-permissions", api.vhost, c.User, c.Exchange), topicPermissionWords, c.User, c.Exchange)
}
