// Package check verifies the data directory of a stopped broker, and repairs it.
//
// A check is a recovery, by the broker's own code, that goes on past damage, reads
// back every message and writes nothing. A repair then takes a checkpoint of what
// was sound, and moves the files that it replaces to a folder in damaged/.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const defaultMemoryBudget = 64 << 20

// Options configure Run.
type Options struct {
	FS     vfs.FS
	Repair bool
	// MemoryBudget is for messages. It is 64 MiB if 0.
	MemoryBudget int64
}

// Status is the state that a directory is left in.
type Status string

// A broker can be started on a directory that is Sound or Repaired.
const (
	Sound    Status = "sound"
	Damaged  Status = "damaged"
	Repaired Status = "repaired"
	// Interrupted is a directory in the middle of a repair, which the next finishes.
	Interrupted Status = "repair-interrupted"
	// BeyondRepair is one that has lost both files of its manifest.
	BeyondRepair Status = "beyond-repair"
)

// Report is what was found, and what was done.
type Report struct {
	Status Status `json:"status"`
	// Node and Standing are set for a node of a cluster.
	Node     string          `json:"node,omitempty"`
	Standing broker.Standing `json:"cluster_standing,omitempty"`
	// Queues and Messages count what is sound.
	Queues    int             `json:"queues"`
	Messages  int             `json:"messages"`
	BytesRead int64           `json:"bytes_read"`
	Damage    []broker.Damage `json:"damage"`
	// RecordsLost says that the journal has a hole, so that Damage may not name all that it cost.
	RecordsLost bool `json:"records_lost"`
	// DefinitionsLost are the changes to definitions that are known to be among those.
	DefinitionsLost []string `json:"definitions_lost,omitempty"`
	// Sheltered counts the queues that have lost their declarations, and not their messages.
	Sheltered int `json:"sheltered_queues,omitempty"`
	// Notes are things that are not damage.
	Notes []string `json:"notes,omitempty"`
	// Folder is where a repair has put what it replaced.
	Folder string `json:"folder,omitempty"`
}

// ErrNotData means that a directory has nothing of a broker's in it.
var ErrNotData = errors.New("it is not a data directory: it has no manifest, no journal and no segments")

// Run checks a directory, and with o.Repair repairs any damage. Damage is in the
// report, not the error. After an error, or a crash, it can be run again.
func Run(ctx context.Context, o Options) (*Report, error) {
	v := &view{FS: o.FS, ctx: ctx, repair: o.Repair, unreadable: map[string]int64{}}
	names, err := v.List(".")
	if err != nil {
		return nil, err
	}
	// This comes before the lock, which would leave a file in a stranger's directory.
	if !slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, manifest.Name) || name == journal.Dir || name == segment.Dir
	}) {
		return nil, ErrNotData
	}
	lock, err := o.FS.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	switch pending, err := readPlan(o.FS); {
	case err == nil && o.Repair:
		return pending.Report, pending.carryOut(o.FS)
	case err == nil:
		pending.Report.Status = Interrupted
		return pending.Report, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case slices.Contains(names, manifest.Restoring):
		return nil, broker.ErrRestoring
	}
	c := &checker{Options: o, view: v, Report: &Report{Status: Sound, Damage: []broker.Damage{}}}
	p, err := c.check()
	if p == nil {
		v.discard()
		return c.Report, err
	}
	return c.Report, p.commit(o.FS)
}

type checker struct {
	Options
	*Report
	view *view
}

func (c *checker) found(d ...broker.Damage) {
	if c.Damage = append(c.Damage, d...); len(c.Damage) > 0 {
		c.Status = Damaged
	}
}

func (c *checker) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// check fills in the report. It returns a plan if there is a repair to make.
func (c *checker) check() (*plan, error) {
	found, err := manifest.Read(c.FS)
	if err != nil && found.Err == nil {
		return nil, err
	}
	c.checkManifest(manifest.Name, found.Err, true)
	c.checkManifest(manifest.Copy, found.CopyErr, err != nil)
	if err != nil {
		c.Status = BeyondRepair
		return nil, nil
	}
	if err := c.checkOthers(); err != nil {
		return nil, err
	}
	e, err := broker.Examine(broker.Options{
		FS: c.view, Logger: slog.New(slog.DiscardHandler), MemoryBudget: cmp.Or(c.MemoryBudget, defaultMemoryBudget),
	}, found.Manifest)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	c.Node, c.Standing, c.Queues, c.Messages = e.Node, e.Standing, e.Queues, e.Messages
	c.RecordsLost, c.DefinitionsLost, c.Sheltered = e.Holed, e.Definitions, e.Sheltered
	c.BytesRead = c.view.read.Load() + 2*found.Size()
	c.found(e.Damage...)
	for _, name := range slices.Sorted(maps.Keys(c.view.unreadable)) {
		c.found(broker.Damage{File: name, Offset: new(c.view.unreadable[name]), Problem: "the disk cannot read it"})
	}
	if e.Torn {
		c.note("The journal's last write is unfinished, as a crash can leave it. The next start cuts it off.")
	}
	if !c.Repair || c.Status == Sound || c.Standing == broker.Borrows {
		return nil, nil
	}
	return c.plan(e)
}

func (c *checker) checkManifest(name string, problem error, needed bool) {
	switch {
	case problem == nil:
	case vfs.IsUnreadable(problem):
		c.found(broker.Damage{File: name, Problem: "the disk cannot read it"})
	case !errors.Is(problem, fs.ErrNotExist):
		c.found(broker.Damage{File: name, Problem: "its checksum does not match"})
	case needed:
		c.found(broker.Damage{File: name, Problem: string(segment.Missing)})
	default: // A backup has none, and a full disk may have had no room for it.
		c.note("%s is missing. The next start writes it.", name)
	}
}

// checkOthers looks at the files that recovery does not.
func (c *checker) checkOthers() error {
	data, err := vfs.ReadFile(c.view, stats.FileName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && stats.Verify(data) != nil {
		c.found(broker.Damage{File: stats.FileName, Problem: "it cannot be read; it holds only past rates and peaks"})
	}
	for _, dir := range []string{".", journal.Dir, segment.Dir} {
		names, err := c.view.List(dir)
		if err != nil {
			return err
		}
		for _, name := range names {
			if name = path.Join(dir, name); name == vfs.DamagedDir {
				c.note("%s/ has what was set aside before. Remove it once you need it no more.", name)
			} else if !known(name) {
				c.note("%s is not Leveret's, and is left alone.", name)
			}
		}
	}
	return nil
}

func known(name string) bool {
	return journal.Owns(name) || segment.Owns(name) || slices.Contains([]string{
		manifest.Name, manifest.Copy, manifest.Repairing, stats.FileName, stats.DamagedName,
		journal.Dir, segment.Dir, spool.Dir, vfs.LockName, "lost+found",
	}, strings.TrimSuffix(name, vfs.TemporarySuffix))
}
