package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/leveret-mq/leveret/internal/doctor"
)

// logProgressEvery is how often progress is written where it cannot be overwritten.
const logProgressEvery = time.Second

type replayCmd struct {
	remote

	Queue string `arg:"" predictor:"queue" help:"The queue that holds the strays or dead letters."`

	replaying
}

// Help gives examples.
func (*replayCmd) Help() string {
	return `A stray is routed again, with its keys, from the exchange that could not place it. A dead letter goes back to the queue that it died in, and to no other, with a fresh delivery count. Ctrl-C or a crash loses no message, and outside a cluster doubles none.

What still has no route, or finds its queue full, stays where it is and in order; the exit code is then 1.

Examples:

  leveret replay shop.strays --dry-run
  leveret replay shop.strays
  leveret replay orders.dead --key order.paid --newer-than 2h --rate 500
  leveret replay orders.dead --limit 1 --to orders.debug
  leveret replay shop.strays --key order.craeted --to-exchange shop --to-key order.created`
}

// Run replays.
func (c *replayCmd) Run(ctx context.Context, api *client, out *output) error {
	return c.replay(ctx, api, out, route("queues", api.vhost, c.Queue, "replay"), url.Values{})
}

// replaying is the flags of a command that replays messages, and the body of its request.
type replaying struct {
	DryRun     bool     `json:"dry_run" help:"Only say how many would go to which queue."`
	Limit      *int     `json:"limit,omitempty" short:"n" placeholder:"N" help:"Move at most this many."`
	Rate       *float64 `json:"rate,omitempty" placeholder:"N" help:"Move at most this many a second."`
	To         *string  `json:"to_queue,omitempty" xor:"to" predictor:"queue" placeholder:"QUEUE" help:"Move them to this queue instead."`
	ToExchange *string  `json:"to_exchange,omitempty" xor:"to" predictor:"exchange" placeholder:"EXCHANGE" help:"Publish them to this exchange instead."`
	ToKey      *string  `json:"to_key,omitempty" placeholder:"KEY" help:"With --to-exchange, the key to use in place of their own."`

	messageFilter `json:"-"`
}

// Validate refuses flags that would do more than they seem to.
func (r *replaying) Validate() error {
	switch {
	case r.Limit != nil && *r.Limit < 1:
		return errors.New("--limit must be at least 1")
	case r.Rate != nil && !(*r.Rate > 0):
		return errors.New("--rate must be above 0")
	case r.ToKey != nil && r.ToExchange == nil:
		return errors.New("--to-key needs a --to-exchange")
	}
	return nil
}

// replayReport is a line of the API's answer.
type replayReport struct {
	Done                           bool
	Total, Scanned, Matched, Moved int
	Blocked                        string
	Destinations, Stayed           []struct {
		Kind, Name, Key, Reason string
		Messages                int
	}
}

func (r *replaying) replay(ctx context.Context, api *client, out *output, path string, query url.Values) error {
	if err := r.addTo(query); err != nil {
		return err
	}
	response, err := api.send(ctx, http.MethodPost, withQuery(path, query), r)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	var report replayReport
	var line json.RawMessage
	lines, meter := json.NewDecoder(response.Body), progress{out: out, began: time.Now(), shown: time.Now()}
	for err == nil && !report.Done {
		if err = lines.Decode(&line); err == nil {
			report = replayReport{}
			err = json.Unmarshal(line, &report)
			meter.show(&report, r.DryRun)
		}
	}
	meter.clear()
	switch {
	case err != nil && r.DryRun:
		return cmp.Or(ctx.Err(), api.unreadable(err))
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("interrupted after moving at least %s; the others are where they were", counted(report.Moved, "message"))
	case err != nil:
		return fmt.Errorf("%w; each message has either moved or is where it was, so the replay can be run again", api.unreadable(err))
	case r.ID != nil && report.Matched == 0:
		return errNoSuchMessage
	case out.json:
		err = out.printJSON(line)
	default:
		err = r.describe(api, out, &report, time.Since(meter.began))
	}
	if stayed := report.stayed(); err == nil && stayed > 0 && !r.DryRun {
		return fmt.Errorf("%s could not be moved", counted(stayed, "message"))
	}
	return err
}

func (r *replayReport) stayed() (n int) {
	for _, s := range r.Stayed {
		n += s.Messages
	}
	return n
}

func (r *replaying) describe(api *client, out *output, report *replayReport, took time.Duration) error {
	switch {
	case report.Total == 0:
		out.say("There are no messages to replay.")
	case report.Matched == 0:
		out.say("None of %s passes the filter.", counted(report.Total, "message"))
	case r.DryRun:
		out.say("Would move %s of %s. Nothing has been changed.", count(report.Moved), counted(report.Total, "message"))
	default:
		out.say("Moved %s of %s in %s.", count(report.Moved), counted(report.Total, "message"), span(took))
	}
	t, hint := out.table(), ""
	t.right[1] = true
	for _, d := range report.Destinations {
		t.row("", count(d.Messages), fmt.Sprintf("to %s %q%s", d.Kind, d.Name, when(d.Kind == "exchange", ", which delays them")))
	}
	for _, s := range report.Stayed {
		t.row("", count(s.Messages), cmp.Or(when(r.DryRun, "would stay: "), "stayed: ")+s.Reason)
		switch s.Kind {
		case "no-route":
			hint = cmp.Or(hint, "To see why: "+doctor.NewCommand("explain", cmp.Or(s.Name, defaultExchange), s.Key).In(api.vhost))
		case "no-origin":
			hint = cmp.Or(hint, "Name a destination with --to or --to-exchange.")
		}
	}
	err := t.flush()
	if hint != "" {
		out.remark("%s", hint)
	}
	return err
}

// progress shows how far a replay has got: in place on a terminal, and otherwise
// as a line now and then.
type progress struct {
	out          *output
	began, shown time.Time
	inPlace      bool
}

func (p *progress) show(r *replayReport, dryRun bool) {
	_, onTerminal := terminal(p.out.Err)
	if r.Done || r.Blocked == "" && (r.Scanned == 0 || !onTerminal && time.Since(p.shown) < logProgressEvery) {
		return
	}
	took := time.Since(p.began)
	text := fmt.Sprintf("%d%%: looked at %s of %s", 100*int64(r.Scanned)/int64(max(r.Total, r.Scanned, 1)), count(r.Scanned), count(r.Total))
	if r.Blocked != "" {
		text += "; waiting, since publishers are blocked: " + r.Blocked
	} else if !dryRun {
		text += fmt.Sprintf(", moved %s, %s a second", count(r.Moved), rate(float64(r.Moved)/took.Seconds()))
	}
	if p.shown, p.inPlace = time.Now(), onTerminal; onTerminal {
		fmt.Fprint(p.out.Err, "\r"+printable(text)+eraseToEnd)
	} else {
		p.out.remark("%s", text)
	}
}

const eraseToEnd = "\x1b[K"

func (p *progress) clear() {
	if p.inPlace {
		fmt.Fprint(p.out.Err, "\r"+eraseToEnd)
	}
}
