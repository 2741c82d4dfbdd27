package journal

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// errNoFile means that the tail is full and the supply is starved.
var errNoFile = errors.New("no room for another file")

// committer is the goroutine that makes records durable, a group at a time.
type committer struct {
	journal   *Journal
	tail      tail
	group     []batch // taken, and not yet written
	onFailure func(error)
	onCommit  func()
}

func (c *committer) run() {
	j := c.journal
	if err := c.commitUntilClosed(); err != nil {
		j.fail(fmt.Errorf("journal failed: %w", err))
	}
	j.fail(ErrClosed)
	j.pending.stop()
	j.supply.stop()
	c.tail.file.close()
	if err := j.Err(); c.onFailure != nil && !errors.Is(err, ErrClosed) {
		c.onFailure(err)
	}
	j.waiters.wake(j.Durable(), true)
}

func (c *committer) commitUntilClosed() error {
	j := c.journal
	for !j.closing.Load() {
		// A group that waits for a file takes on nothing more: each take
		// closes a buffer, however little it holds.
		wanted := j.waiters.wanted.Load() > j.durable.Load()
		if len(c.group) == 0 && (wanted || j.pending.overdue.Load()) {
			c.group = j.pending.take(c.group)
		}
		busy := len(c.group) > 0
		err := c.commit(false)
		if busy && c.onCommit != nil {
			c.onCommit()
		} else if !busy && err == nil && j.idle.Load() && j.Err() == nil && !j.Starved() {
			j.idle.Store(false)
			err = c.tail.vouch()
		}
		starved := errors.Is(err, errNoFile)
		if err != nil && !starved || j.Err() != nil {
			return err
		}
		if !busy || starved {
			j.waiters.wake(j.Durable(), false) // Those who asked for what was durable already.
			<-j.wake
		}
	}
	c.group = j.pending.take(c.group)
	if err := c.commit(true); err != nil || j.Err() != nil {
		return err
	}
	return c.tail.vouch()
}

// commit writes and syncs the group, one file's share at a time, and reports
// each share as it becomes durable. With insist it tries for a new file even if
// the supply is starved.
func (c *committer) commit(insist bool) error {
	j := c.journal
	for len(c.group) > 0 && j.Err() == nil {
		share := c.group[:c.tail.fitting(c.group)]
		if len(share) == 0 {
			if err := c.nextFile(insist); err != nil {
				return err
			}
			continue
		}
		began := time.Now()
		if err := c.tail.commit(share); err != nil {
			return err
		}
		j.latency.add(time.Since(began))
		durable := share[len(share)-1].end
		j.durable.Store(uint64(durable))
		j.waiters.wake(durable, false)
		j.pending.reuse(share)
		c.group = slices.Delete(c.group, 0, len(share))
	}
	return nil
}

// nextFile seals the tail's file, if it has one, and moves on to the next.
func (c *committer) nextFile(insist bool) error {
	supply := c.journal.supply
	next, err := supply.take(insist)
	if err != nil {
		return err
	}
	if full := c.tail.file; full != nil {
		if err := c.tail.mark(flagSeal); err != nil {
			next.close()
			return err
		}
		full.close()
		full.next = c.tail.position
	}
	supply.advance(next)
	c.tail.file, c.tail.offset = next, 0
	return nil
}
