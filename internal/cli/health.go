package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

type healthCmd struct {
	remote

	Check   []string      `arg:"" optional:"" help:"One of the API's health checks, and its arguments."`
	Timeout time.Duration `default:"10s" placeholder:"TIME" help:"Fail if there is no answer in this time (${default})."`
}

// Help gives examples.
func (*healthCmd) Help() string {
	return `Exits with 0 if the check passes. Without a CHECK it needs no login, and passes while the broker serves, even if publishers are blocked: consumers are the cure for that, and a restart is not.

Examples:

  leveret health
  leveret health alarms
  leveret health port-listener 5672
  leveret health certificate-expiration 4 weeks`
}

// Run fails unless the broker says that it is well.
func (c *healthCmd) Run(ctx context.Context, api *client, out *output) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, errors.New("no answer within "+c.Timeout.String()))
	defer cancel()
	path := "/health"
	if len(c.Check) > 0 {
		path = route(append([]string{"health", "checks"}, c.Check...)...)
	}
	err := show(ctx, api, out, path, func(h struct {
		Status  string
		Blocked string `json:"publishers_blocked"`
	},
	) error {
		out.say("%s%s", h.Status, when(h.Blocked != "", ", but publishers are blocked: "+h.Blocked))
		return nil
	})
	if hasStatus(err, http.StatusNotFound) && len(c.Check) > 0 {
		return errors.New("there is no such check: 'leveret health --help' names some")
	}
	if r, ok := errors.AsType[*refusal](err); ok && out.json && r.status == http.StatusServiceUnavailable && json.Valid(r.body) {
		return errors.Join(err, out.printJSON(json.RawMessage(r.body)))
	}
	return err
}
