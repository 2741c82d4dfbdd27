package broker

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wake"
)

const (
	// A checkpoint first fixes its position and then waits this long, so that
	// messages that are just passing through are gone and need no segment.
	checkpointGrace = 40 * time.Millisecond
	// defaultCheckpointSize is the interval for which that holds.
	defaultCheckpointSize = 256 << 20
	tidyInterval          = time.Second
	// surveyInterval is how soon settled messages' space is looked for, when
	// nothing else has called for a checkpoint.
	surveyInterval = 15 * time.Second
	// starvedRetry is how often a checkpoint may sync the journal in vain while the
	// disk stays full, which takes some of the reserve.
	starvedRetry = 15 * time.Second
)

var errNoReserve = fmt.Errorf("the journal's reserve is spent: %w", vfs.ErrNoSpace)

// checkpointer is the goroutine that bounds the journal and gives disk back.
//
// A checkpoint has four steps, and a crash after any of them loses nothing:
//
//  1. Write and sync the segments. Until the manifest names them, recovery
//     deletes new files and ignores new extents.
//  2. Wait for the journal to be durable, so that the manifest never knows more than it.
//  3. Replace the manifest. Recovery now starts from the new position.
//  4. Release the journal before that position, and the segments that only the
//     old manifest named. Recovery does the same.
type checkpointer struct {
	b        *Broker
	interval int64
	due      wake.Signal
	wake     wake.Signal
	stirred  atomic.Bool // since the last tidy
	requests chan chan error
	quit     chan struct{}
	done     chan struct{}

	// covered is how many of the bytes written the manifest covers, and limit how much
	// more may follow before the next checkpoint.
	covered, limit atomic.Int64

	// cramped says that the last one failed for lack of space.
	cramped atomic.Bool

	// replacing is held over steps 3 and 4, so that a Moment finds the manifest
	// together with its files.
	replacing sync.Mutex

	// Owned by the goroutine.
	at      time.Time
	reading clock.Reading // the manifest's
	again   bool          // the last one left space to reclaim
	failing bool
	tried   time.Time // when one last synced the journal and then failed
	kept    int64     // bytes of segments at the last tidy
}

func (c *checkpointer) start(b *Broker, m manifest.Manifest, interval int64) {
	c.b, c.interval, c.at = b, interval, time.Now()
	c.due, c.quit, c.done = wake.New(), make(chan struct{}), make(chan struct{})
	c.requests = make(chan chan error)
	c.again = true // what the last run knew of sparse segments went with it
	c.note(m, 0)
	go c.run()
}

func (c *checkpointer) stop() {
	close(c.quit)
	<-c.done
}

// now returns once a checkpoint that began after the call is durable.
func (c *checkpointer) now() error {
	result := make(chan error, 1)
	select {
	case c.requests <- result:
		return <-result
	case <-c.done:
		return errors.New("the node is stopping")
	}
}

// note takes in a new manifest. A large one is rewritten less often, which keeps
// its cost per message flat.
func (c *checkpointer) note(m manifest.Manifest, segmentBytes int64) {
	c.covered.Store(int64(m.From) + segmentBytes)
	c.reading, _ = parseReading(m.Clock) // it has been parsed before, or just made
	c.limit.Store(max(c.interval, 16*m.Size()))
}

// debt is the work that recovery would have to do again.
func (c *checkpointer) debt() int64 {
	return int64(c.b.journal.End()) + c.b.segments.Written() - c.covered.Load()
}

// lagging asks for a checkpoint if one is due, and reports whether it is so
// overdue that publishers must wait.
func (c *checkpointer) lagging() bool {
	debt, limit := c.debt(), c.limit.Load()
	if debt > limit {
		c.due.Send()
	}
	return debt > 2*limit
}

// stir says that there may be something to tidy. Without that, the goroutine sleeps.
func (c *checkpointer) stir() {
	if !c.stirred.Load() && !c.stirred.Swap(true) {
		c.wake.Send()
	}
}

func (c *checkpointer) run() {
	defer close(c.done)
	tick, seen := time.After(tidyInterval), c.b.journal.End()
	for {
		var err error
		resting := false
		select {
		case <-c.quit:
			return
		case <-c.b.failed:
			return
		case <-c.due:
			if c.debt() > c.limit.Load() && !c.failing {
				err = c.checkpointBusy()
			}
		case result := <-c.requests:
			err = c.checkpoint(c.b.journal.End(), false)
			result <- err
		case <-c.wake:
		case <-tick:
			c.stirred.Store(false)
			end, at := c.b.journal.End(), c.at
			if end != seen && c.b.cluster == nil {
				c.b.tidyLost()
			}
			err = c.tidy(end == seen)
			// While anything has a deadline, tidy also watches the machine's clock.
			tick, seen, resting = nil, end, end == seen && c.at.Equal(at) && err == nil && !c.failing && !c.b.store.Expecting()
		}
		if tick == nil && !resting {
			tick = time.After(tidyInterval)
		}
		if vfs.IsNoSpace(err) {
			c.cramped.Store(true)
		}
		if errors.Is(err, segment.ErrSync) {
			c.b.fail(err)
		} else if err != nil && !c.failing {
			c.failing = true
			c.b.log.Error("checkpoint failed; will try again", "error", err)
		}
	}
}

func (c *checkpointer) checkpointBusy() error {
	from := c.b.journal.End()
	select {
	case <-time.After(time.Duration(float64(checkpointGrace) * float64(c.interval) / defaultCheckpointSize)):
	case <-c.quit:
	}
	return c.checkpoint(from, false)
}

// tidy gives back disk space, with a checkpoint if that would free enough. It also
// makes one if the machine's clock has been set, so that the next start allows for that.
func (c *checkpointer) tidy(idle bool) error {
	b := c.b
	if idle {
		b.journal.Idle()
	}
	// A checkpoint needs space before it gives any back, and a full disk has none.
	if c.failing {
		if err := b.segments.Abandon(c.syncJournal); err != nil {
			return err
		}
	}
	usage, err := b.segments.Collect()
	if err != nil {
		return err
	}
	debt, limit := c.debt(), c.limit.Load()
	short := b.gate.diskLow.Load() || b.journal.Starved()
	worthwhile := limit
	if idle || short {
		worthwhile /= 64
		defer b.journal.Trim()
	}
	freed := usage.Total < c.kept
	if c.kept = usage.Total; c.failing && b.journal.Starved() && !freed && time.Since(c.tried) < starvedRetry {
		return nil
	}
	// Only a survey shows which segments have become sparse.
	survey := (c.again || b.segments.Thinned()) && usage.Total > c.interval/256 &&
		(idle || short || time.Since(c.at) > surveyInterval)
	if b.clock.Read().Supersedes(c.reading) || c.failing || survey || debt+usage.Stale > worthwhile {
		return c.checkpoint(b.journal.End(), false)
	}
	return nil
}

// syncJournal makes every change so far durable.
func (c *checkpointer) syncJournal() error {
	c.b.store.AwaitRecords()
	c.b.topology.Settled() // it waits for a queue that is being deleted
	return c.await(c.b.journal.End())
}

// await is the journal's Wait, but gives up on a disk that is full. Otherwise
// nothing would be tidied any more, and the node could not stop.
func (c *checkpointer) await(at journal.Position) error {
	j, synced := c.b.journal, make(signal)
	if j.Durable() >= at {
		return nil
	}
	for j.Notify(at, synced); ; {
		select {
		case <-synced:
			return j.Wait(at)
		case <-time.After(2 * tidyInterval):
			if j.Starved() {
				return errNoReserve
			}
		}
	}
}

func (c *checkpointer) checkpoint(from journal.Position, final bool) error {
	b := c.b
	groups, survey := b.clusterSection(), b.segments.Survey()
	queues, err := b.store.Checkpoint(from, final, survey)
	if err != nil {
		return err
	}
	// The topology comes last. A queue deleted in between is then absent,
	// rather than present and empty.
	m := manifest.Manifest{From: from, Cluster: groups, Queues: queues, Topology: b.topology.Snapshot(), Clock: b.clockSection()}
	end, segmentBytes := b.journal.End(), b.segments.Written()
	if err := b.segments.Sync(); err != nil {
		return err
	}
	c.tried = time.Now()
	if err := c.await(end); err != nil {
		return err
	}
	c.replacing.Lock()
	defer c.replacing.Unlock()
	survey.Prepare()
	if err := manifest.Write(b.fs, m); err != nil {
		return err
	}
	c.again, c.at, c.failing = survey.Commit(), time.Now(), false
	c.cramped.Store(false)
	c.tried = time.Time{}
	c.note(m, segmentBytes)
	b.journal.Release(from)
	_, err = b.segments.Collect()
	return err
}
