package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

type lostCmd struct {
	remote

	Source *string `placeholder:"NAME" help:"Only what this queue or exchange has lost."`
	Cause  *string `placeholder:"CAUSE" help:"Only what was lost for this cause, as the listing names it."`

	List   lostListCmd   `cmd:"" default:"withargs" help:"List lost messages by source and cause."`
	Peek   lostPeekCmd   `cmd:"" help:"Show lost messages."`
	Replay lostReplayCmd `cmd:"" help:"Try lost messages again."`
	Purge  lostPurgeCmd  `cmd:"" help:"Drop lost messages."`
}

// Help gives examples.
func (*lostCmd) Help() string {
	return `Each vhost keeps the messages that were meant to be kept and had nowhere to go: an alternate or dead-letter route that is missing, unbound, full or cyclic, a delivery limit with no dead-letter exchange, or a delay that ends with no route.

Examples:

  leveret lost
  leveret lost --all-vhosts
  leveret lost peek --source orders
  leveret lost replay --dry-run
  leveret lost replay --cause dead-letter-missing
  leveret lost replay --source orders --to orders
  leveret lost purge --source orders --cause delivery-limit`
}

// shelves is the query that chooses the sources and causes.
func (c *lostCmd) shelves() url.Values {
	query := url.Values{}
	for name, value := range map[string]*string{"source": c.Source, "cause": c.Cause} {
		if value != nil {
			query.Set(name, *value)
		}
	}
	return query
}

// path returns a route under the lost-and-found of the scope, once it is sure that
// --source is no typo. The source of lost messages may have been deleted since.
func (c *lostCmd) path(ctx context.Context, api *client, s scope, below ...string) (string, error) {
	segments := []string{"lost", api.vhost}
	if s.AllVHosts {
		segments = segments[:1]
	}
	if c.Source != nil {
		var l lostListing
		if err := api.get(ctx, withQuery(route(segments...), url.Values{"source": {*c.Source}}), &l); err != nil {
			return "", err
		}
		if len(l.Shelves) == 0 {
			if err := s.mustExist(ctx, api, *c.Source, "queue", "exchange"); err != nil {
				return "", fmt.Errorf("nothing is lost from that source: %w", err)
			}
		}
	}
	return route(append(segments, below...)...), nil
}

// Validate keeps a script's variable that is unset from meaning every message.
func (c *lostCmd) Validate() error {
	if c.Source != nil && *c.Source == "" || c.Cause != nil && *c.Cause == "" {
		return errors.New("--source and --cause must not be empty")
	}
	return nil
}

// shelfName is the source and the cause that some lost messages share.
type shelfName struct {
	Source, Cause, Reason string
	Kind                  string `json:"source_kind"`
}

type lostListing struct {
	Shelves []struct {
		resident
		shelfName
		Messages, Bytes int64
		Oldest          time.Time `json:"oldest_at"`
	}
	MaxBytes int64 `json:"max_bytes"`
	MaxAge   int64 `json:"max_age"`
	Dropped  int64
}

type lostListCmd struct{ scope }

// Run lists.
func (c *lostListCmd) Run(ctx context.Context, lost *lostCmd, api *client, out *output) error {
	path, err := lost.path(ctx, api, c.scope)
	if err != nil {
		return err
	}
	return show(ctx, api, out, withQuery(path, lost.shelves()), func(l lostListing) (err error) {
		if len(l.Shelves) == 0 {
			out.say("Nothing%s is in the lost-and-found.", when(len(lost.shelves()) > 0, " of that kind"))
		} else {
			err = c.describe(out, &l)
			out.remark("A vhost keeps up to %s, for %s. Fix the cause, and then run 'leveret lost replay'.", size(l.MaxBytes), span(time.Duration(l.MaxAge)*time.Millisecond))
		}
		if l.Dropped > 0 {
			out.remark("Since it started, the node has dropped %s that passed the bounds.", counted(l.Dropped, "lost message"))
		}
		return err
	})
}

func (c *lostListCmd) describe(out *output, l *lostListing) error {
	first := 1
	if c.AllVHosts {
		first = 0
	}
	t := out.table([]string{"VHOST", "SOURCE", "CAUSE", ">MESSAGES", ">SIZE", ">OLDEST", "WHY"}[first:]...)
	for _, s := range l.Shelves {
		t.row([]string{s.VHost, s.Kind + " " + s.Source, s.Cause, count(s.Messages), size(s.Bytes), when(!s.Oldest.IsZero(), ago(s.Oldest)), s.Reason}[first:]...)
	}
	return t.flush()
}

type lostPeekCmd struct{ viewing }

// Run prints messages.
func (c *lostPeekCmd) Run(ctx context.Context, lost *lostCmd, api *client, out *output) error {
	path, err := lost.path(ctx, api, scope{}, "messages")
	if err != nil {
		return err
	}
	return c.view(ctx, api, out, path, lost.shelves())
}

type lostReplayCmd struct{ replaying }

// Run replays.
func (c *lostReplayCmd) Run(ctx context.Context, lost *lostCmd, api *client, out *output) error {
	path, err := lost.path(ctx, api, scope{}, "replay")
	if err != nil {
		return err
	}
	return c.replay(ctx, api, out, path, lost.shelves())
}

type lostPurgeCmd struct{ consent }

// Run purges.
func (c *lostPurgeCmd) Run(ctx context.Context, lost *lostCmd, api *client, out *output) error {
	path, err := lost.path(ctx, api, scope{})
	if err != nil {
		return err
	}
	var l lostListing
	if err := api.get(ctx, withQuery(path, lost.shelves()), &l); err != nil {
		return err
	}
	var doomed int64
	for _, s := range l.Shelves {
		doomed += s.Messages
	}
	var answer struct {
		Purged int64 `json:"purged"`
	}
	if doomed > 0 {
		if err := out.confirm(ctx, c.consent, "drop %s from the lost-and-found of vhost %q", counted(doomed, "message"), api.vhost); err != nil {
			return err
		}
		if err := api.call(ctx, http.MethodDelete, withQuery(path+"/messages", lost.shelves()), nil, &answer); err != nil {
			return err
		}
	}
	if out.json {
		return out.printJSON(answer)
	}
	out.say("Purged the lost-and-found of %s.", counted(answer.Purged, "message"))
	return nil
}
