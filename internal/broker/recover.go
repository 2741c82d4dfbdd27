package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wake"
)

// ErrRestoring refuses a directory that holds part of a backup.
var ErrRestoring = errors.New("a restore into it did not finish: empty it, and restore again")

// Open locks the data directory and recovers what it holds.
func Open(o Options) (*Broker, error) { return open(o, (*Broker).start) }

// recovered is what is done with a node once it has all that its directory holds.
type recovered func(*Broker, Options, manifest.Manifest) error

func open(o Options, then recovered) (*Broker, error) {
	lock, err := o.FS.Lock()
	if err != nil {
		return nil, err
	}
	o.Sizes = o.Sizes.fitted(o.FS)
	b := newBroker(o)
	b.lock = lock
	if err := b.recover(o, then); err != nil {
		if errors.Is(err, vfs.ErrDamaged) || errors.Is(err, codec.ErrMalformed) || vfs.IsUnreadable(err) {
			err = fmt.Errorf("%w\n'leveret check' lists all damage, and with --repair keeps the rest", err)
		}
		return nil, errors.Join(err, b.release())
	}
	return b, nil
}

func newBroker(o Options) *Broker {
	b := &Broker{fs: o.FS, log: o.Logger, pool: buffer.NewPool(o.MemoryBudget), failed: make(chan struct{})}
	b.gate.diskFreeLimit, b.gate.line, b.traffic = o.DiskFreeLimit, make(chan struct{}, 1), wake.New()
	b.lost.limit, b.lost.age = cmp.Or(o.LostMaxSize, DefaultLostMaxSize), cmp.Or(o.LostMaxAge, DefaultLostMaxAge)
	b.memory = cmp.Or(o.MemoryLimit, math.MaxInt64)
	b.verifier = password.NewVerifier(b.memory / 8)
	b.checkpointer.wake = wake.New()
	return b
}

// assemble makes the parts of an empty node.
func (b *Broker) assemble(o Options, m manifest.Manifest) (err error) {
	if err := b.resumeClock(&o, m.Clock); err != nil {
		return err
	}
	if b.segments, err = segment.Open(b.fs, o.Sizes.Segment); err != nil {
		return err
	}
	b.segments.OnGarbage = b.checkpointer.stir
	b.store = queue.NewStore(queue.Options{Pool: b.pool, Segments: b.segments, Clock: b.clock, Hooks: hooks{b}, Logger: b.log, BlockSize: o.Sizes.Block})
	b.topology = topology.New(b.store)
	b.topology.LostTime, b.topology.DefaultQueueType = b.lost.age, o.DefaultQueueType
	b.topology.MaxFootprint = b.memory / 8
	return b.joinCluster(o.Cluster, m.Cluster)
}

func (b *Broker) restore(m manifest.Manifest) error {
	if err := b.topology.Restore(m.Topology); err != nil {
		return err
	}
	return b.store.Restore(m.Queues)
}

func (b *Broker) recover(o Options, then recovered) error {
	// The format version is checked before anything else is touched.
	m, fresh, err := b.readManifest()
	if err == nil {
		err = b.assemble(o, m)
	}
	switch {
	case err == nil && fresh:
		b.topology.Seed(cmp.Or(o.FirstUser.VHost, topology.DefaultVHost), o.FirstUser.user())
		m.Topology, m.Cluster, m.Clock = b.topology.Snapshot(), b.clusterSection(), b.clockSection()
		err = manifest.Write(b.fs, m)
	case err == nil:
		err = b.restore(m)
	}
	if err != nil {
		return err
	}
	options := journal.Options{FileSize: o.Sizes.JournalFile, Logger: b.log, OnFailure: b.fail, OnCommit: b.checkpointer.stir}
	if b.journal, err = journal.Open(b.fs, m.From, options, b.replay); err != nil {
		return err
	}
	if names := b.segments.Incomplete(); len(names) > 0 {
		b.log.Error("segments are missing or cut short, and their messages will be given up as consumers reach them; "+queue.CheckAdvice,
			"files", len(names), "first", names[0])
	}
	return then(b, o, m)
}

// catchUpClock is called once the journal has been replayed.
func (b *Broker) catchUpClock() {
	if b.cluster == nil { // or else another node's clock may have been at work
		b.store.Reach(b.store.Replayed())
		b.clock.Read()
	}
}

func (b *Broker) start(o Options, m manifest.Manifest) (err error) {
	b.spool = spool.Open(b.fs, b.diskToSpare)
	b.catchUpClock()
	b.topology.Start(b.journal)
	if err = b.store.Start(b.journal); err == nil && b.cluster == nil {
		err = b.replaceGuest(o.FirstUser)
	}
	if err != nil {
		return err
	}
	b.checkpointer.start(b, m, o.Sizes.Checkpoint)
	if b.cluster == nil {
		return nil
	}
	if err := b.cluster.Start(b.journal); err != nil {
		b.checkpointer.stop()
		return err
	}
	b.house.Go(func() { b.keepHouse(o.FirstUser) })
	return nil
}

// readManifest returns the manifest, or reports that the directory is a new one.
func (b *Broker) readManifest() (m manifest.Manifest, fresh bool, err error) {
	names, err := b.fs.List(".")
	switch {
	case err != nil:
		return m, false, err
	case slices.Contains(names, manifest.Restoring):
		return m, false, ErrRestoring
	case slices.Contains(names, manifest.Repairing):
		return m, false, errors.New("a repair of it did not finish: run 'leveret check --repair' again")
	}
	found, err := manifest.Read(b.fs)
	if errors.Is(err, fs.ErrNotExist) {
		return m, true, checkUnused(b.fs)
	} else if err != nil {
		return m, false, err
	}
	aside, err := found.Mend(b.fs)
	if problem := cmp.Or(found.Err, found.CopyErr); found.Err != nil || errors.Is(problem, vfs.ErrDamaged) {
		b.log.Error("one of the manifest's two files is damaged or missing; the other has everything; "+queue.CheckAdvice, "error", problem, "kept", aside)
	}
	return found.Manifest, false, err
}

// checkUnused makes sure that a directory without a manifest holds no messages,
// which starting afresh would discard.
func checkUnused(dir vfs.FS) error {
	for _, sub := range []string{journal.Dir, segment.Dir} {
		names, err := dir.List(sub)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(names) > 0 {
			return fmt.Errorf("it is %w: %s is missing, although %s has files", vfs.ErrDamaged, manifest.Name, sub)
		}
	}
	return nil
}

func (b *Broker) replay(record []byte, end journal.Position) error {
	switch kind := record[0]; {
	case kind == cluster.RecordKind && b.cluster != nil:
		return b.cluster.Replay(record, end)
	case kind == queue.RecordKind:
		return b.store.Replay(record)
	case kind == topology.RecordKind:
		return b.topology.Replay(record, end)
	default:
		return fmt.Errorf("%w: the journal has a record of unknown kind %d", codec.ErrMalformed, record[0])
	}
}
