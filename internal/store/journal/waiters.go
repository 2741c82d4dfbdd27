package journal

import (
	"sync"
	"sync/atomic"
)

// Waiter hears of the sync that it asked for with Notify.
type Waiter interface {
	// Synced is called once the position is durable, or never will be: Durable
	// tells which. The next group waits for it, so it must be brief, and must
	// not call Wait or Close. alone means that this sync wakes no other waiter,
	// so that it may write to a socket in line if that cannot block.
	Synced(alone bool)
}

type waiting struct {
	position Position
	waiter   Waiter
}

// waiters are those who wait for a position, in the order in which they asked.
type waiters struct {
	wanted atomic.Uint64 // the furthest position asked for; written under mu

	mu      sync.Mutex
	list    []waiting
	stopped bool

	due []Waiter // scratch space of wake
}

// Notify asks for a sync now, and has w called once, when Durable has reached p
// or the journal has stopped. p is not past End. The call never comes from inside
// Notify, and no lock of the journal is held during it.
func (j *Journal) Notify(p Position, w Waiter) {
	ws := &j.waiters
	ws.mu.Lock()
	if ws.stopped {
		ws.mu.Unlock()
		go w.Synced(false)
		return
	}
	ws.list = append(ws.list, waiting{p, w})
	if uint64(p) > ws.wanted.Load() {
		ws.wanted.Store(uint64(p))
	}
	ws.mu.Unlock()
	j.wake.Send()
}

// Wait asks for a sync now, and returns nil once p is durable, or the reason why
// it never will be.
func (j *Journal) Wait(p Position) error {
	if j.Durable() < p {
		w := new(blockedWaiter)
		w.Add(1)
		j.Notify(p, w)
		w.Wait()
	}
	if j.Durable() < p {
		return j.Err()
	}
	return nil
}

type blockedWaiter struct{ sync.WaitGroup }

func (w *blockedWaiter) Synced(bool) { w.Done() }

// wake calls those who wait for durable or less. With stop it calls everyone,
// now and from now on. Only the committer calls it.
func (ws *waiters) wake(durable Position, stop bool) {
	ws.mu.Lock()
	rest := ws.list[:0]
	for _, w := range ws.list {
		if stop || w.position <= durable {
			ws.due = append(ws.due, w.waiter)
		} else {
			rest = append(rest, w)
		}
	}
	clear(ws.list[len(rest):])
	ws.list, ws.stopped = rest, stop
	ws.mu.Unlock()

	for _, w := range ws.due {
		w.Synced(len(ws.due) == 1)
	}
	clear(ws.due)
	ws.due = ws.due[:0]
}
