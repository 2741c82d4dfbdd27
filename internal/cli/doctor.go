package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveret-mq/leveret/internal/doctor"
	"github.com/leveret-mq/leveret/internal/topology"
)

type doctorCmd struct {
	remote

	UnackedFor time.Duration `default:"30m" placeholder:"TIME" help:"How long a message may stay unacked before that is a finding (${default})."`
}

// Help gives examples.
func (*doctorCmd) Help() string {
	return `It examines every vhost that you may see, unless --vhost names one, and changes nothing. The exit code is 1 if it finds anything.

Examples:

  leveret doctor
  leveret doctor --vhost shop
  leveret doctor --unacked-for 5m --json`
}

// Validate refuses a time that means nothing.
func (c *doctorCmd) Validate() error {
	if c.UnackedFor < time.Millisecond {
		return errors.New("--unacked-for must be at least 1ms")
	}
	return nil
}

// Run prints the findings.
func (c *doctorCmd) Run(ctx context.Context, line *kong.Context, api *client, out *output) error {
	// A clean bill of health must not be for the default vhost alone.
	path := route("doctor")
	if os.Getenv("LEVERET_VHOST") != "" || namesVHost(line) {
		path = route("doctor", api.vhost)
	}
	var raw json.RawMessage
	var report doctor.Report
	if err := api.get(ctx, withQuery(path, url.Values{"unacked_for": {strconv.FormatInt(c.UnackedFor.Milliseconds(), 10)}}), &raw); err != nil {
		return err
	}
	if err := json.Unmarshal(raw, &report); err != nil {
		return api.unreadable(err)
	}
	if out.json {
		if err := out.printJSON(raw); err != nil {
			return err
		}
	}
	if len(report.Findings) == 0 {
		out.say("Nothing is wrong.")
		return nil
	}

	all, critical := 0, 0
	for i, f := range report.Findings {
		describeFinding(out, f)
		n := 1
		if last := i+1 == len(report.Findings) || report.Findings[i+1].Kind != f.Kind; last && report.Omitted[f.Kind] > 0 {
			n += report.Omitted[f.Kind]
			out.say("... and %s more of the kind %s.", count(n-1), f.Kind)
			out.say("")
		}
		if all += n; f.Severity == doctor.Critical {
			critical += n
		}
	}
	return fmt.Errorf("found %s%s", counted(all, "problem"), when(critical > 0, fmt.Sprintf(" (%s critical)", count(critical))))
}

func describeFinding(out *output, f doctor.Finding) {
	about := fmt.Sprintf("%s %q", f.About.Type, cmp.Or(f.About.Name, defaultExchange))
	if v := f.About.VHost; v != "" && v != topology.DefaultVHost {
		about += fmt.Sprintf(" in vhost %q", v)
	}
	out.say("%-8s  %s: %s", strings.ToUpper(string(f.Severity)), f.Kind, about)
	out.say("  %s", f.Cause)
	out.say("  Fix: %s", f.Fix.Text)
	for _, command := range f.Fix.Commands {
		out.say("    %s", command)
	}
	out.say("")
}
