package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
)

// A misspelt name must not pass for an empty answer. So a command that filters by
// a name fails if nothing has it, and one that stores the name of something that
// may come later says that it is not there yet.

// mustExist returns an error unless the name is empty, or that of a "queue" or an
// "exchange", as kinds say, within the scope.
func (s scope) mustExist(ctx context.Context, api *client, name string, kinds ...string) error {
	found := name == ""
	for i := 0; i < len(kinds) && !found; i++ {
		path := route(kinds[i]+"s", api.vhost)
		if s.AllVHosts {
			path = route(kinds[i] + "s")
		}
		query := url.Values{"name": {when(name != defaultExchange, name)}, "columns": {"name"}, "disable_stats": {"true"}}
		err := each(ctx, api, withQuery(path, query), func(x struct{ Name string }) error {
			found = found || cmp.Or(x.Name, defaultExchange) == name
			return nil
		})
		if err != nil {
			return err
		}
	}
	if found {
		return nil
	}
	return fmt.Errorf("no %s '%s' in %s", strings.Join(kinds, " or "), name, cmp.Or(when(s.AllVHosts, "any vhost"), "vhost '"+api.vhost+"'"))
}

// remarkOnMissingExchanges points out the alternate or dead-letter exchange of
// some arguments, or of a policy, if it does not exist.
func remarkOnMissingExchanges(ctx context.Context, api *client, out *output, settings pairs) {
	for _, key := range []string{"alternate-exchange", "dead-letter-exchange", "x-dead-letter-exchange"} {
		if name, _ := settings[key].(string); name != "" {
			if exists, err := lookUp(ctx, api, namedExchange{name}.path(api), nil); err == nil && !exists {
				out.remark("Its %s %q does not exist yet. Until it does, what is meant for it goes to the lost-and-found.", key, name)
			}
		}
	}
}
