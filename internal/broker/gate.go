package broker

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultDiskFreeLimit = 128 << 20
	diskCheckInterval    = 10 * time.Millisecond
	// A shortage of memory that paging cures within this long is not an alarm.
	memoryPatience = 250 * time.Millisecond
	alarmPoll      = 50 * time.Millisecond
)

// The reasons for connection.blocked, in RabbitMQ's words.
const (
	AlarmMemory = "low on memory"
	AlarmDisk   = "low on disk"
	AlarmForced = "blocked on request"
)

// gate is the state by which publishers are held back. Nothing else ever is,
// so consumers can always drain.
type gate struct {
	diskFreeLimit int64
	diskCheckedAt atomic.Int64
	recheckAt     atomic.Uint64 // a position of the journal: a small disk can fill within the interval
	diskLow       atomic.Bool
	forced        atomic.Bool
	parked        atomic.Int64 // bytes of input that waiting publishers hold
	leeway        leeway
	// line is held by the publisher that has waited longest for the disk. The others
	// wait for it in order, so that none is overtaken for ever.
	line chan struct{}
}

// Admits reports whether a publisher may go ahead. Front ends ask once for each
// batch, and call AwaitAdmission if not.
func (b *Broker) Admits() bool { return b.hasRoom() && !b.barred() }

func (b *Broker) barred() bool { return b.gate.forced.Load() || b.clusterAlarm() != "" }

func (b *Broker) hasRoom() bool {
	if b.checkpointer.lagging() || b.diskAlarm() || b.memorySpent() || b.store.Behind() || b.journal.Congested() {
		return false
	}
	b.gate.leeway.renew()
	return true
}

// Park says that a publisher is about to wait with that many bytes of the pool
// in unhandled input, and returns what to call when the wait is over. Only
// letting it go on frees those, so they are no reason to keep anyone waiting.
func (b *Broker) Park(bytes int) (unpark func()) {
	b.gate.parked.Add(int64(bytes))
	return func() { b.gate.parked.Add(-int64(bytes)) }
}

func (b *Broker) memorySpent() bool { return b.pool.Used()-b.gate.parked.Load() > b.pool.Budget() }

// BlockPublishers raises an alarm that has no cause, or clears it.
func (b *Broker) BlockPublishers(blocked bool) { b.gate.forced.Store(blocked) }

// AwaitAdmission waits until a publisher may go ahead, and reports false if
// cancel is closed first. If the cause is an alarm, rather than a disk that
// needs a moment, it calls blocked once.
func (b *Broker) AwaitAdmission(cancel <-chan struct{}, blocked func(reason string)) bool {
	return b.await(b.Admits, cancel, blocked)
}

func (b *Broker) await(admits func() bool, cancel <-chan struct{}, blocked func(reason string)) bool {
	began, pause := time.Now(), time.Millisecond
	select {
	case b.gate.line <- struct{}{}:
	case <-cancel:
		return false
	}
	leaveLine := sync.OnceFunc(func() { <-b.gate.line })
	defer leaveLine()
	for !admits() {
		var progress <-chan struct{}
		reason := ""
		switch {
		case b.gate.forced.Load():
			reason = AlarmForced
		case b.diskAlarm():
			reason = AlarmDisk
		case b.memorySpent() && time.Since(began) > memoryPatience:
			reason = AlarmMemory
		case b.memorySpent() || b.store.Behind():
			progress = b.store.Relieved()
		case b.journal.Congested():
			synced := make(signal)
			b.journal.Notify(min(b.journal.Durable()+1, b.journal.End()), synced)
			progress = synced
		case time.Since(began) > memoryPatience:
			reason = b.clusterAlarm()
		}
		if reason != "" || b.barred() {
			leaveLine() // each must hear of an alarm, and not all are stopped by it
		}
		if reason != "" && blocked != nil {
			blocked(reason)
			blocked, pause = nil, alarmPoll
		}
		select {
		case <-progress:
		case <-time.After(pause):
		case <-cancel:
			return false
		case <-b.failed:
			leaveLine()
			<-cancel // the node is stopping, and takes nothing more
			return false
		}
	}
	return true
}

// AwaitJournal waits until all that has been recorded is durable, and reports false
// if cancel is closed first. It gives up on a disk that is full.
func (b *Broker) AwaitJournal(cancel <-chan struct{}) bool {
	synced := make(signal)
	for b.journal.Notify(b.journal.End(), synced); !b.journal.Starved(); {
		select {
		case <-synced:
			return true
		case <-cancel:
			return false
		case <-time.After(alarmPoll):
		}
	}
	return true
}

type signal chan struct{}

func (s signal) Synced(bool) { close(s) }

// Alarms returns the reasons for which publishers are blocked.
func (b *Broker) Alarms() (reasons []string) {
	if b.memorySpent() {
		reasons = append(reasons, AlarmMemory)
	}
	if b.diskAlarm() {
		reasons = append(reasons, AlarmDisk)
	}
	if b.gate.forced.Load() {
		reasons = append(reasons, AlarmForced)
	}
	if alarm := b.clusterAlarm(); alarm != "" {
		reasons = append(reasons, alarm)
	}
	return reasons
}

// Disk returns the data directory's free and total bytes, and the free bytes
// at which publishers are blocked.
func (b *Broker) Disk() (free, total, limit int64, err error) {
	f, t, err := b.fs.Space()
	return int64(f), int64(t), cmp.Or(b.gate.diskFreeLimit, min(defaultDiskFreeLimit, int64(t/4))), err
}

// diskToSpare reports that the disk is well clear of the alarm.
func (b *Broker) diskToSpare() bool {
	free, _, limit, err := b.Disk()
	return err == nil && free > 2*limit+b.pool.Used()
}

func (b *Broker) diskAlarm() bool {
	g := &b.gate
	now, checked := b.Now(), g.diskCheckedAt.Load()
	due := now-checked > int64(diskCheckInterval) || uint64(b.journal.End()) > g.recheckAt.Load()
	if due && g.diskCheckedAt.CompareAndSwap(checked, now) {
		b.checkDisk()
	}
	return g.diskLow.Load() || b.store.Stuck() || b.journal.Starved() || b.checkpointer.cramped.Load()
}

func (b *Broker) checkDisk() {
	const leastStep = 64 << 10
	durable, end := b.journal.Durable(), b.journal.End()
	free, _, limit, err := b.Disk()
	b.gate.recheckAt.Store(uint64(end) + uint64(max(limit/8, leastStep)))
	if err != nil {
		return // writes will say so themselves if there is no room
	}
	// Whatever is in memory may yet have to be written.
	low := free < limit+b.pool.Used()+int64(end-durable)
	if b.gate.diskLow.Swap(low) == low {
		return
	}
	if low {
		b.checkpointer.stir()
		b.log.Warn("free disk space is low; publishers are blocked", "free", free, "limit", limit, "setting", "disk-free-limit")
	} else {
		b.log.Info("free disk space is back above its limit; publishers go on", "free", free)
	}
}
