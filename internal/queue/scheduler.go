package queue

import (
	"container/heap"
	"runtime"
	"sync"
	"time"
)

// workers is the bounded pool that does what no client is waiting on: expiry,
// loads, and what a hold of a lock had no fuel for. Idle, it has no goroutines.
type workers struct {
	store *Store
	wg    sync.WaitGroup

	mu     sync.Mutex
	jobs   []func(*Work)
	busy   int
	closed bool
}

// Some workers wait for the disk, so there are more of them than cores.
var maxWorkers = runtime.GOMAXPROCS(0) + 2

func (p *workers) run(job func(*Work)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.jobs = append(p.jobs, job)
	if p.busy < maxWorkers {
		p.busy++
		p.wg.Go(p.work)
	}
}

func (p *workers) work() {
	for {
		p.mu.Lock()
		if len(p.jobs) == 0 {
			p.jobs = nil
			p.busy--
			p.mu.Unlock()
			return
		}
		job := p.jobs[0]
		p.jobs[0], p.jobs = nil, p.jobs[1:]
		p.mu.Unlock()

		w := p.store.Work()
		w.worker = true
		job(w)
		w.Finish()
	}
}

func (p *workers) close() {
	p.mu.Lock()
	p.closed, p.jobs = true, nil
	p.mu.Unlock()
	p.wg.Wait()
}

// Expecting reports that some queue waits for a time to come.
func (s *Store) Expecting() bool {
	s.timers.mu.Lock()
	defer s.timers.mu.Unlock()
	return len(s.timers.queues) > 0
}

// timers wakes each queue at the time that it asked for, with one timer.
type timers struct {
	store *Store

	mu     sync.Mutex
	queues timerHeap
	timer  *time.Timer
	closed bool
}

// timerEntry is a queue's place in timers, guarded by its lock.
type timerEntry struct {
	at    int64
	place int // index + 1, or 0
}

func (t *timers) set(q *Queue, at int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.timer.place > 0 {
		heap.Remove(&t.queues, q.timer.place-1)
	}
	if at == never {
		return
	}
	q.timer.at = at
	heap.Push(&t.queues, q)
	if t.queues[0] == q {
		t.arm()
	}
}

func (t *timers) arm() {
	if t.closed || len(t.queues) == 0 {
		return
	}
	wait := time.Unix(0, t.queues[0].timer.at).Sub(time.Unix(0, t.store.Now())) // which cannot overflow
	if t.timer == nil {
		t.timer = time.AfterFunc(wait, t.fire)
	} else {
		t.timer.Reset(wait)
	}
}

func (t *timers) fire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for now := t.store.Now(); len(t.queues) > 0 && t.queues[0].timer.at <= now; {
		t.store.workers.run(heap.Pop(&t.queues).(*Queue).wake)
	}
	t.arm()
}

func (t *timers) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if t.timer != nil {
		t.timer.Stop()
	}
}

type timerHeap []*Queue

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].timer.at < h[j].timer.at }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timer.place, h[j].timer.place = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	q := x.(*Queue)
	*h = append(*h, q)
	q.timer.place = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], q.timer.place = nil, 0
	*h = (*h)[:last]
	return q
}
