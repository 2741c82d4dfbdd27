package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// mostListed is how many bindings or queues an explanation names in one place.
const mostListed = 20

type explainCmd struct {
	remote

	Exchange string `arg:"" predictor:"exchange" help:"The exchange, or amq.default."`
	Key      string `arg:"" optional:"" help:"The routing key."`

	Header        pairs   `short:"H" placeholder:"KEY=VALUE" help:"A header; may be repeated."`
	MessageID     *string `placeholder:"ID" help:"For an exchange that hashes this property."`
	CorrelationID *string `placeholder:"ID" help:"Likewise."`
	Timestamp     *uint64 `placeholder:"SECONDS" help:"Likewise."`
}

// Help gives examples.
func (*explainCmd) Help() string {
	return `Nothing is published. The route comes from the matchers that a real message would meet.

Examples:

  leveret explain shop order.created
  leveret explain documents --header format=pdf --header pages=3
  leveret explain amq.default orders`
}

type explanation struct {
	Outcome, Refused string
	LostCause        string `json:"lost_cause"`
	LostReason       string `json:"lost_reason"`
	Queues           []struct {
		Name        string
		Stray, Full bool
		Consumers   int
	}
	Hops []explainedHop
}

type explainedHop struct {
	Exchange, Type   string
	RoutesAs         string `json:"routes_as"`
	Delay, Bindings  int64
	Matched, Nearest []struct {
		bindingInfo
		Reason string
	}
	Alternate *struct {
		Exchange string
		Exists   bool
	}
}

// Run explains.
func (c *explainCmd) Run(ctx context.Context, api *client, out *output) error {
	var raw json.RawMessage
	err := api.call(ctx, http.MethodPost, route("exchanges", api.vhost, cmp.Or(c.Exchange, defaultExchange), "explain"), map[string]any{
		"routing_key": c.Key, "headers": c.Header, "message_id": c.MessageID, "correlation_id": c.CorrelationID, "timestamp": c.Timestamp,
	}, &raw)
	if err != nil {
		return err
	}
	return present(api, out, raw, func(e explanation) error {
		for _, hop := range e.Hops {
			if err := hop.describe(out); err != nil {
				return err
			}
			out.say("")
		}
		return e.conclude(out)
	})
}

func (h *explainedHop) describe(out *output) error {
	out.say("Exchange %q (%s)", cmp.Or(h.Exchange, defaultExchange), joined(", routing as ", h.Type, when(h.RoutesAs != h.Type, h.RoutesAs)))
	if h.Delay > 0 {
		out.say("  It holds the message for %s, and then routes it by the bindings of that time.", span(time.Duration(h.Delay)*time.Millisecond))
	}
	switch n := len(h.Matched); {
	case h.Bindings == 0:
		out.say("  It has no bindings.")
	case h.Exchange == "" && n == 0:
		out.say("  No queue has that name. The nearest:")
	case n == 0 && h.Bindings == 1:
		out.say("  Its one binding does not match:")
	case n == 0:
		out.say("  None of its %s matches. The nearest:", counted(h.Bindings, "binding"))
	default:
		out.say("  %s of %s %s:", count(n), counted(h.Bindings, "binding"), cmp.Or(when(n == 1, "matches"), "match"))
	}
	t := out.table()
	for _, b := range append(h.Matched[:min(len(h.Matched), mostListed)], h.Nearest...) {
		terms := map[string]string{"fanout": "any key", "headers": cmp.Or(b.Arguments.String(), "any headers"), "x-consistent-hash": "weight " + b.Key}
		t.row("  ", cmp.Or(terms[h.RoutesAs], strconv.Quote(b.Key)), fmt.Sprintf("to %s %q", b.Kind, b.Destination), b.Reason)
	}
	if more := len(h.Matched) - mostListed; more > 0 {
		t.row("  ", "and "+count(more)+" more")
	}
	err := t.flush()
	if a := h.Alternate; a != nil {
		out.say("  So it goes to the alternate exchange %q%s.", cmp.Or(a.Exchange, defaultExchange), when(!a.Exists, ", which does not exist"))
	}
	return err
}

func (e *explanation) conclude(out *output) error {
	switch e.Outcome {
	case "dropped":
		out.say("It is dropped, or returned if it is mandatory.")
	case "lost":
		out.say("It ends in the lost-and-found: %s.%s", e.LostReason, when(strings.HasPrefix(e.LostCause, "alternate"), " A mandatory message is returned instead."))
	default:
		out.say("It ends%s in %s:", when(e.Outcome == "stray", " as a stray"), counted(len(e.Queues), "queue"))
	}
	t := out.table()
	for _, q := range e.Queues[:min(len(e.Queues), mostListed)] {
		t.row("", q.Name, joined(", ", when(q.Stray && e.Outcome != "stray", "as a stray"), when(q.Full, "full"), counted(q.Consumers, "consumer")))
	}
	if more := len(e.Queues) - mostListed; more > 0 {
		t.row("", "and "+count(more)+" more")
	}
	err := t.flush()
	if e.Refused != "" {
		out.say("You could not publish it yourself: %s.", e.Refused)
	}
	return err
}
