package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// The API's bounds on one page of a peek.
const (
	peekPage        = 1000
	largestTruncate = 1 << 20
)

var errNoSuchMessage = errors.New("there is no such message")

type peekCmd struct {
	remote

	Name string `arg:"" name:"queue" predictor:"queue" help:"The queue, or with --delayed the exchange."`

	Unacked  bool `xor:"state" help:"Show the messages that consumers hold, instead of the ready ones."`
	Retrying bool `xor:"state" help:"Show those that wait for a retry."`
	Delayed  bool `xor:"state" help:"Show those that a delayed exchange holds."`

	viewing
}

// Help gives examples.
func (*peekCmd) Help() string {
	return `It changes nothing: not the order, not the redelivered flag, not the delivery count.

Examples:

  leveret peek orders
  leveret peek orders --from 5000 --limit 50 --brief
  leveret peek orders.dead --key 'order.*' --header tenant=acme --newer-than 1h
  leveret peek orders --body '"customer":42' --limit 0 --json
  leveret peek reports --from 3 --raw > report.pdf
  leveret peek reminders --delayed`
}

// Run prints messages.
func (c *peekCmd) Run(ctx context.Context, api *client, out *output) error {
	if c.Delayed {
		return c.view(ctx, api, out, route("exchanges", api.vhost, c.Name, "messages"), url.Values{})
	}
	state := cmp.Or(when(c.Unacked, "unacked"), when(c.Retrying, "retrying"), "ready")
	return c.view(ctx, api, out, route("queues", api.vhost, c.Name, "messages"), url.Values{"state": {state}})
}

// messageFilter is the flags that choose messages, for a peek and a replay alike.
type messageFilter struct {
	Key       *string       `group:"Filters" placeholder:"KEY" help:"With this routing key, in which * and # are wildcards. A dead letter also has the key that it died with."`
	Header    []string      `group:"Filters" sep:"none" placeholder:"NAME[=VALUE]" help:"With this header; may be repeated."`
	Body      *string       `group:"Filters" placeholder:"TEXT" help:"Whose body contains this text."`
	OlderThan time.Duration `group:"Filters" placeholder:"TIME" help:"That arrived here at least this long ago, such as 90s or 2h."`
	NewerThan time.Duration `group:"Filters" placeholder:"TIME" help:"That arrived here at most this long ago."`
	ID        *string       `group:"Filters" placeholder:"ID" help:"The one that peek showed with this id."`
}

// addTo adds the filter to a query.
func (f *messageFilter) addTo(query url.Values) error {
	// A script's variable that is unset must not come to mean every message.
	if f.Body != nil && *f.Body == "" || f.ID != nil && *f.ID == "" {
		return errors.New("--body and --id must not be empty")
	}
	for name, text := range map[string]*string{"key": f.Key, "body": f.Body, "id": f.ID} {
		if text != nil {
			query.Set(name, *text)
		}
	}
	if len(f.Header) > 0 {
		query["header"] = f.Header
	}
	for name, age := range map[string]time.Duration{"min_age": f.OlderThan, "max_age": f.NewerThan} {
		if age < 0 {
			return errors.New("--older-than and --newer-than must not be negative")
		} else if age > 0 {
			query.Set(name, strconv.FormatInt(max(age.Milliseconds(), 1), 10))
		}
	}
	return nil
}

// viewing is the flags of a command that shows messages.
type viewing struct {
	From     uint     `placeholder:"N" help:"Begin at this position, counting from 0."`
	Limit    *uint    `short:"n" placeholder:"N" help:"Show at most this many, or all if 0. By default 10, or 1 with --raw."`
	Truncate byteSize `default:"1KiB" placeholder:"SIZE" help:"Show at most this much of each body, up to 1MiB (${default})."`
	Brief    bool     `xor:"form" short:"b" help:"Show one line for each."`
	Raw      bool     `xor:"form" help:"Print whole bodies, and nothing else."`

	messageFilter
}

// view prints the messages at path, a page at a time.
func (v *viewing) view(ctx context.Context, api *client, out *output, path string, query url.Values) error {
	if v.Truncate > largestTruncate {
		return errors.New("--truncate can be up to 1MiB; --raw prints a whole body")
	}
	pile := query.Encode()
	if err := v.addTo(query); err != nil {
		return err
	}
	query.Set("truncate", strconv.Itoa(int(v.Truncate)))
	wanted := uint(10)
	if v.Limit != nil {
		wanted = cmp.Or(*v.Limit, math.MaxUint)
	} else if v.Raw {
		wanted = 1
	}

	p := &peekPrinter{out: out, brief: v.Brief}
	var page struct {
		Total    int
		Messages []json.RawMessage
		Next     *uint
	}
	var shown uint
	for page.Next = &v.From; page.Next != nil && shown < wanted; shown += uint(len(page.Messages)) {
		query.Set("from", fmt.Sprint(*page.Next))
		query.Set("limit", fmt.Sprint(min(wanted-shown, peekPage)))
		page.Next = nil
		if err := api.get(ctx, withQuery(path, query), &page); err != nil {
			return err
		}
		for _, raw := range page.Messages {
			var m peekedMessage
			err := api.unreadable(json.Unmarshal(raw, &m))
			if err == nil && v.Raw {
				err = download(ctx, api, out, path+"/"+url.PathEscape(m.ID)+"/body?"+pile)
			} else if err == nil {
				err = p.print(&m, raw)
			}
			if err != nil {
				return err
			}
		}
	}
	switch {
	case shown == 0 && (v.Raw || v.ID != nil):
		return errNoSuchMessage
	case v.Raw:
		return nil
	}
	err := p.finish()
	switch {
	case out.json:
	case page.Total == 0:
		out.remark("There are no messages.")
	case page.Next != nil:
		out.remark("Showed %s of %s. Go on with --from %d.", count(uint64(shown)), counted(page.Total, "message"), *page.Next)
	default:
		out.remark("Showed %s of %s.", count(uint64(shown)), counted(page.Total, "message"))
	}
	return err
}

// download prints a whole body: to a terminal escaped, and elsewhere as it is.
func download(ctx context.Context, api *client, out *output, path string) error {
	response, err := api.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, onTerminal := terminal(out.Out); !onTerminal {
		_, err = io.Copy(out.Out, response.Body)
		return err
	}
	body, err := io.ReadAll(response.Body)
	fmt.Fprintln(out.Out, printableLines(string(body)))
	return api.unreadable(err)
}
