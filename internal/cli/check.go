package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/doctor"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

type checkCmd struct {
	DataDir string `env:"LEVERET_DATA_DIR" placeholder:"DIR" predictor:"file" help:"The data directory of a broker that is stopped. By default, the one that serve uses by default."`
	Repair  bool   `help:"Move what is damaged to a folder in damaged/, and keep the rest. Without this, nothing is written."`
	JSON    bool   `help:"Print JSON, for scripts."`
}

// Help gives examples.
func (*checkCmd) Help() string {
	return `It reads the manifest, the journal and every message, and lists any damage by file and queue, with what a repair would do about it. It fails if the directory is left damaged. Run it as the user that the broker runs as.

Examples:

  leveret check --data-dir /var/lib/leveret
  leveret check --data-dir /var/lib/leveret --repair`
}

// Run checks, and repairs if it is asked to.
func (c *checkCmd) Run(ctx context.Context, s *streams) (err error) {
	if c.DataDir == "" {
		if c.DataDir, err = leveret.DefaultDataDir(); err != nil {
			return fmt.Errorf("there is no default data directory, so give --data-dir: %w", err)
		}
	}
	var r *check.Report
	dir, err := vfs.Existing(c.DataDir, c.Repair)
	if err == nil {
		r, err = check.Run(ctx, check.Options{FS: dir, Repair: c.Repair})
	}
	switch {
	case errors.Is(err, vfs.ErrLocked):
		return fmt.Errorf("cannot check %s: %w: stop the broker first", c.DataDir, err)
	case vfs.IsNoSpace(err):
		return fmt.Errorf("cannot repair %s: %w: free some space or move the directory to a larger disk, and repair it again", c.DataDir, err)
	case err != nil && c.Repair:
		return fmt.Errorf("cannot repair %s: %w", c.DataDir, err)
	case err != nil:
		return fmt.Errorf("cannot check %s: %w", c.DataDir, err)
	}
	out := &output{streams: s, json: c.JSON}
	if c.JSON {
		err = out.printJSON(r)
	} else {
		err = c.print(out, r)
	}
	if err == nil && r.Status != check.Sound && r.Status != check.Repaired {
		err = fmt.Errorf("%s is damaged", c.DataDir)
	}
	return err
}

func (c *checkCmd) print(out *output, r *check.Report) error {
	if r.Status != check.BeyondRepair {
		out.say("Read %s of %s%s. Sound: %s in %s.", size(r.BytesRead), c.DataDir, when(r.Node != "", ", which is node "+r.Node+"'s"),
			counted(r.Messages, "message"), counted(r.Queues, "durable queue"))
	}
	for _, note := range r.Notes {
		out.say("%s", note)
	}
	if r.Status == check.Sound {
		out.say("No damage was found.")
		return nil
	}
	out.say("")
	t := out.table("FILE", ">OFFSET", "VHOST", "QUEUE", ">MESSAGES", "PROBLEM")
	for _, d := range r.Damage {
		offset, messages := "", when(d.Uncertain, "about ")+count(d.Messages)
		if d.Offset != nil {
			offset = fmt.Sprint(*d.Offset)
		}
		if d.Uncertain && d.Queue == "" {
			messages = "unknown"
		}
		t.row(d.File, offset, d.VHost, d.Queue, messages, d.Problem+when(d.Replicated, "; other nodes have them"))
	}
	if err := t.flush(); err != nil {
		return err
	}
	if len(r.DefinitionsLost) > 0 {
		out.say("")
		out.say("These changes to definitions are lost:")
		for _, what := range r.DefinitionsLost {
			out.say("  %s", what)
		}
	}
	out.say("")
	for _, line := range append(consequences(r), c.nextStep(r)...) {
		out.say("%s", line)
	}
	return nil
}

// consequences says what a repair means, in words that hold before it and after.
func consequences(r *check.Report) (lines []string) {
	if r.RecordsLost {
		lines = append(lines,
			"Lost records may also have held messages of other queues, acks, and changes to definitions and permissions: review those.",
			"After a repair, messages whose acks are lost come again, and every waiting message is marked redelivered.")
	}
	if r.Sheltered > 0 && r.Standing != broker.Rejoins {
		lines = append(lines, fmt.Sprintf("The declaration of %s is lost. After a repair, the messages are in vhost %s.",
			counted(r.Sheltered, "queue"), topology.ShelterVHost))
	}
	switch r.Standing {
	case broker.Rejoins:
		lines = append(lines, "After a repair, this node keeps its classic queues and copies the rest from the other nodes, which need a majority without it.",
			"So repair one node at a time, and only while the others are well.")
	case broker.Detaches:
		lines = append(lines, "The cluster has no majority without this node, which must not vote again. After a repair it is a lone node: serve it without --node and --peers.",
			"Another node can go on alone too, with 'leveret cluster detach'.")
	case broker.Stays, broker.Borrows:
	}
	return lines
}

func (c *checkCmd) nextStep(r *check.Report) []string {
	repair := "  " + doctor.NewCommand("check").With("--data-dir", c.DataDir).With("--repair").In("")
	switch {
	case r.Status == check.Repaired:
		return []string{"Repaired. What was replaced is in " + filepath.Join(c.DataDir, r.Folder) + ", with this report. The broker can be started."}
	case r.Status == check.Interrupted:
		return []string{"A repair of this damage was interrupted, and no broker starts until it is finished:", repair}
	case r.Status == check.BeyondRepair:
		return []string{"Without either file of the manifest, nothing says what the others hold. Nothing has been changed.",
			"Restore a backup into another directory; or start a node of a cluster with an empty one."}
	case r.Standing == broker.Borrows:
		return []string{"A repair would leave a quorum queue without a majority, so none is made. Start the node as it is:",
			"as it reads those messages, it replaces the ones that other nodes have, and sets the rest aside."}
	}
	return []string{"Nothing has been changed. Look into the disk, and if it is failing copy the directory to another.",
		"Then this keeps all that is sound, and moves the damaged files to a folder in " + vfs.DamagedDir + "/:", repair}
}
