package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/topology"
)

type usersCmd struct {
	remote

	List   usersListCmd   `cmd:"" default:"withargs" help:"List users."`
	Show   usersShowCmd   `cmd:"" help:"Show a user, with their permissions."`
	Set    usersSetCmd    `cmd:"" help:"Create a user, or change their password or tags."`
	Delete usersDeleteCmd `cmd:"" help:"Delete a user, and close their connections."`
}

// Help gives examples.
func (*usersCmd) Help() string {
	return `A password is asked for on a terminal, and otherwise is the first line of standard input. A new user can enter no vhost until 'leveret permissions set'.

Examples:

  leveret users
  leveret users set ann --tags administrator
  leveret users set billing < password.txt
  leveret users show billing
  leveret users delete billing`
}

// namedUser is the argument of a command about one user.
type namedUser struct {
	User string `arg:"" predictor:"user" help:"The user."`
}

type userInfo struct {
	Name      string
	Tags      []string
	Hash      string `json:"password_hash"`
	Algorithm string `json:"hashing_algorithm"`
	Limits    pairs
}

// passwordKind names the hash, without showing it.
func (u userInfo) passwordKind() string {
	if u.Hash == "" {
		return "none"
	}
	return u.Algorithm[strings.LastIndex(u.Algorithm, "_")+1:]
}

type usersListCmd struct{}

// Run lists.
func (*usersListCmd) Run(ctx context.Context, api *client, out *output) error {
	return list(ctx, api, out, route("users"), []string{"NAME", "TAGS", "PASSWORD", "LIMITS"}, func(u userInfo) []string {
		return []string{u.Name, joined(",", u.Tags...), u.passwordKind(), u.Limits.String()}
	})
}

type usersShowCmd struct{ namedUser }

// Run shows.
func (c *usersShowCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("users", c.User)
	return show(ctx, api, out, path, func(u userInfo) error {
		fields := []string{"Name", u.Name, "Tags", joined(",", u.Tags...), "Password", u.passwordKind(), "Limits", u.Limits.String()}
		for _, kind := range []string{"permissions", "topic-permissions"} {
			err := each(ctx, api, path+"/"+kind, func(p permissionInfo) error {
				fields = append(fields, fmt.Sprintf("In vhost %q", p.VHost), p.String())
				return nil
			})
			if err != nil {
				return err
			}
		}
		return out.fields(fields...)
	})
}

type usersSetCmd struct {
	namedUser

	Tags          *string `placeholder:"TAG,..." help:"Any of administrator, monitoring, policymaker, management and impersonator. Empty for none."`
	PasswordStdin bool    `xor:"password" help:"Read a new password even though --tags is given and the user exists."`
	Password      *secret `xor:"password" placeholder:"TEXT" help:"The password, where others on this machine can see it."`
	NoPassword    bool    `xor:"password" help:"Give them no password, as for a client certificate."`
}

// Help says when a password is read.
func (*usersSetCmd) Help() string {
	return `It reads a password, from the terminal or standard input, unless it is only to change the tags of a user who exists.`
}

// Run creates or changes.
func (c *usersSetCmd) Run(ctx context.Context, api *client, out *output) error {
	path := route("users", c.User)
	var u userInfo
	exists, err := lookUp(ctx, api, path, &u)
	if err != nil {
		return err
	}
	tags := strings.Join(u.Tags, ",")
	override(&tags, c.Tags)
	body := map[string]any{"tags": tags}
	switch {
	case c.NoPassword:
		body["password_hash"] = ""
	case exists && c.Tags != nil && c.Password == nil && !c.PasswordStdin:
		body["password_hash"], body["hashing_algorithm"] = u.Hash, u.Algorithm
	default:
		password, err := c.newPassword(ctx, out.streams)
		if err != nil {
			return err
		}
		if password == "" {
			return errors.New("the password is empty: give one on standard input, or say --no-password")
		}
		if strings.TrimSpace(password) != password {
			out.remark("The password begins or ends with white space, which counts as part of it.")
		}
		body["password"] = password
	}
	if c.Tags != nil {
		remarkOnUnknownTags(out, *c.Tags)
	}
	return set(ctx, api, out, path, body, "user %q", c.User)
}

// remarkOnUnknownTags points out tags that grant nothing. The broker keeps any
// tag, so a misspelt one would otherwise show only as a refused login.
func remarkOnUnknownTags(out *output, tags string) {
	known := []string{topology.TagAdministrator, topology.TagMonitoring, topology.TagPolicymaker, topology.TagManagement, topology.TagImpersonator}
	for tag := range strings.SplitSeq(tags, ",") {
		if tag = strings.TrimSpace(tag); tag != "" && !slices.Contains(known, tag) {
			out.remark("The tag %q grants nothing. Those that do are %s.", tag, strings.Join(known, ", "))
		}
	}
}

func (c *usersSetCmd) newPassword(ctx context.Context, s *streams) (string, error) {
	if c.Password != nil {
		return string(*c.Password), nil
	}
	if !s.interactive() {
		return interruptible(ctx, func() (string, error) { return readLine(s.In) })
	}
	password, err := s.askSecret(ctx, "New password for "+printable(c.User))
	if err != nil {
		return "", err
	}
	again, err := s.askSecret(ctx, "Once more")
	if err == nil && again != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

type usersDeleteCmd struct{ namedUser }

// Run deletes.
func (c *usersDeleteCmd) Run(ctx context.Context, api *client, out *output) error {
	return remove(ctx, api, out, route("users", c.User), "user %q", c.User)
}
