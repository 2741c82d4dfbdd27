package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

type clusterDetachCmd struct {
	DataDir string `required:"" env:"LEVERET_DATA_DIR" placeholder:"DIR" predictor:"file" help:"The data directory of a node that is stopped."`
	consent
}

// Help says when to use it.
func (*clusterDetachCmd) Help() string {
	return `This is the last resort, for a cluster that has lost its majority for good. The node keeps every definition, its own classic queues and its copies of quorum queues, which may lack the last messages that were confirmed. It can then run alone, or be the first member of a new cluster, but never rejoin the old one.

It lists what would be kept before it asks. Run it as the user that the broker runs as.

Examples:

  leveret cluster detach --data-dir /var/lib/leveret`
}

// Run shows what the node has, and detaches it if the user agrees.
func (c *clusterDetachCmd) Run(ctx context.Context, out *output) error {
	const budget = 128 << 20
	dir, err := vfs.Existing(c.DataDir, true)
	if err == nil {
		log := slog.New(slog.NewTextHandler(out.Err, &slog.HandlerOptions{Level: slog.LevelWarn}))
		err = broker.Detach(broker.Options{FS: dir, Logger: log, MemoryBudget: budget}, func(s *broker.Salvage) error {
			if err := out.printSalvage(s); err != nil {
				return err
			}
			return out.confirm(ctx, c.consent, "take node %q out of its cluster for good, with those messages", s.Node)
		})
	}
	if err != nil {
		return fmt.Errorf("%s is not detached: %w", c.DataDir, err)
	}
	if !out.json {
		out.say("Detached. Serve it without --node and --peers, or with new nodes whose data directories are empty.")
	}
	return nil
}

func (o *output) printSalvage(s *broker.Salvage) error {
	if o.json {
		return o.printJSON(s)
	}
	t := o.table("VHOST", "QUEUE", ">MESSAGES", "NOTE")
	for _, q := range s.Queues {
		t.row(q.VHost, q.Name, fmt.Sprint(q.Messages), when(!q.HadCopy, "its messages were on other nodes"))
	}
	return t.flush()
}
