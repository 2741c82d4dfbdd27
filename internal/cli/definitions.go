package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/leveret-mq/leveret/internal/definitions"
)

type definitionsCmd struct {
	remote

	Import definitionsImportCmd `cmd:"" help:"Load a definitions file."`
	Export definitionsExportCmd `cmd:"" help:"Write the broker's definitions."`
}

// Help gives examples.
func (*definitionsCmd) Help() string {
	return `A definitions file is RabbitMQ's: users, vhosts, permissions, policies, exchanges, queues and bindings, without messages. Both verbs cover the whole broker, unless --vhost is on the command line.

Examples:

  leveret definitions import rabbit.json --dry-run
  leveret definitions import rabbit.json
  leveret definitions export definitions.json
  leveret definitions export --vhost staging | leveret definitions import - --vhost test`
}

// definitionsRoute goes by the flag alone. A variable that is set for other
// commands must not make a whole broker's file cover one vhost.
func definitionsRoute(line *kong.Context, api *client) string {
	if namesVHost(line) {
		return route("definitions", api.vhost)
	}
	return route("definitions")
}

type definitionsImportCmd struct {
	File   string `arg:"" predictor:"file" help:"The file, or - for standard input."`
	DryRun bool   `help:"Only check it, and list what is unsupported."`
}

// Help says what an import does.
func (*definitionsImportCmd) Help() string {
	return `The file is checked whole, and one with a mistake changes nothing. What Leveret does not support is listed, and the rest loads. Nothing is deleted.`
}

// Run imports.
func (c *definitionsImportCmd) Run(ctx context.Context, line *kong.Context, api *client, out *output) error {
	file, err := out.openFile(ctx, c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	path := withQuery(definitionsRoute(line, api), url.Values{"report": {"true"}, "dry_run": {strconv.FormatBool(c.DryRun)}})
	response, err := api.open(ctx, http.MethodPost, path, jsonType, bytes.NewReader(text))
	if hasStatus(err, http.StatusBadRequest) {
		return fmt.Errorf("%s: %w", c.File, err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	var report definitions.Report
	if err := json.NewDecoder(response.Body).Decode(&report); err != nil {
		return api.unreadable(err)
	}
	if out.json {
		return out.printJSON(report)
	}
	return out.importReport(report)
}

func (o *output) importReport(report definitions.Report) error {
	var loaded []string
	for _, section := range slices.Sorted(maps.Keys(report.Loaded)) {
		loaded = append(loaded, strings.ReplaceAll(section, "_", " ")+" "+count(report.Loaded[section]))
	}
	verb, whole, part := "Loaded", "skipped", "loaded"
	if report.DryRun {
		verb, whole, part = "Nothing was changed. It would load", "to skip", "to load"
	}
	if len(loaded) == 0 {
		loaded = []string{"nothing"}
	}
	o.say("%s: %s.", verb, strings.Join(loaded, ", "))
	if len(report.Unsupported) == 0 {
		return nil
	}
	o.say("")
	o.say("Unsupported, in whole or in part:")
	t := o.table("KIND", "VHOST", "NAME", "OUTCOME", "REASON")
	for _, n := range report.Unsupported {
		t.row(n.Kind, n.VHost, n.Name, when(n.Skipped, whole)+when(!n.Skipped, part), n.Reason)
	}
	return t.flush()
}

type definitionsExportCmd struct {
	File string `arg:"" optional:"" default:"-" predictor:"file" help:"Where to write them. By default, standard output."`
}

// Run exports, and remarks on what RabbitMQ could not use.
func (c *definitionsExportCmd) Run(ctx context.Context, line *kong.Context, api *client, out *output) error {
	var file json.RawMessage
	if err := api.get(ctx, definitionsRoute(line, api), &file); err != nil {
		return err
	}
	var notes struct {
		NotPortable []definitions.Note `json:"not_portable"`
	}
	if err := json.Unmarshal(file, &notes); err != nil {
		return api.unreadable(err)
	}
	err := out.saveFile(c.File, func(w io.Writer) error { return (&output{streams: &streams{Out: w}}).printJSON(file) })
	if err != nil {
		return err
	}
	for _, n := range notes.NotPortable {
		out.remark("%s %q%s: %s.", n.Kind, n.Name, when(n.VHost != "", fmt.Sprintf(" in vhost %q", n.VHost)), n.Reason)
	}
	if c.File != standardStream {
		out.say("Wrote %s.", c.File)
	}
	return nil
}
