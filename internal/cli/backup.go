package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/leveret-mq/leveret/internal/backup"
)

type backupCmd struct {
	remote

	File string `arg:"" predictor:"file" help:"Where to write the archive, or - for standard output."`
}

// Help gives examples.
func (*backupCmd) Help() string {
	return `The archive has every vhost's definitions and durable messages as of one moment, among them all that was confirmed before the command began. The broker goes on serving. It takes an administrator.

Examples:

  leveret backup leveret.tar
  leveret backup - | zstd > leveret.tar.zst`
}

// Run checks the archive as it arrives, so that success means that it restores.
func (c *backupCmd) Run(ctx context.Context, api *client, out *output) error {
	if _, onTerminal := terminal(out.Out); onTerminal && c.File == standardStream {
		return errors.New("standard output is a terminal: name a file, or redirect it")
	}
	var summary backup.Summary
	err := out.saveFile(c.File, func(w io.Writer) error {
		response, err := api.send(ctx, http.MethodGet, route("backup"), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if summary, err = backup.Verify(io.TeeReader(response.Body, w)); errors.Is(err, backup.ErrCutShort) {
			return fmt.Errorf("%w: the connection broke, or the broker's log says why it gave up", err)
		}
		return err
	})
	if err != nil || c.File == standardStream {
		return err
	}
	return out.summarize(summary, "Wrote "+c.File)
}

type restoreCmd struct {
	File    string `arg:"" predictor:"file" help:"The archive that 'leveret backup' wrote, or - for standard input."`
	DataDir string `env:"LEVERET_DATA_DIR" placeholder:"DIR" predictor:"file" help:"The data directory to make. It must be missing or empty."`
	DryRun  bool   `help:"Only check the archive. That needs no data directory."`
	JSON    bool   `help:"Print JSON, for scripts."`
}

// Help gives examples.
func (*restoreCmd) Help() string {
	return `It needs no running broker. Run it as the user that the broker runs as, and then serve the directory.

Examples:

  leveret restore leveret.tar --data-dir /var/lib/leveret
  leveret restore leveret.tar --dry-run
  zstd -dc leveret.tar.zst | leveret restore - --data-dir data`
}

// Validate is called by kong.
func (c *restoreCmd) Validate() error {
	if c.DataDir == "" && !c.DryRun {
		return errors.New("name the directory to make with --data-dir, or say --dry-run")
	}
	return nil
}

// Run restores or checks.
func (c *restoreCmd) Run(ctx context.Context, s *streams) error {
	archive, err := s.openFile(ctx, c.File)
	if err != nil {
		return err
	}
	defer archive.Close()
	out := &output{streams: s, json: c.JSON}
	if c.DryRun {
		summary, err := backup.Verify(archive)
		if err != nil {
			return fmt.Errorf("%s: %w", c.File, err)
		}
		return out.summarize(summary, c.File+" is whole")
	}
	summary, err := backup.Restore(archive, c.DataDir)
	if err != nil {
		return fmt.Errorf("cannot restore %s into %s: %w", c.File, c.DataDir, err)
	}
	return out.summarize(summary, "Restored "+c.DataDir)
}

func (o *output) summarize(s backup.Summary, outcome string) error {
	if o.json {
		return o.printJSON(s)
	}
	o.say("%s: %s as of %s, %s in %s.", outcome, s.Node, s.Taken.Format(time.RFC3339), size(s.Bytes), counted(s.Files, "file"))
	return nil
}
