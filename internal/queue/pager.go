package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/wake"
)

// pager is the goroutine that writes blocks to segments to free their memory:
// those that queues hand it, and more when the node's budget is tight.
type pager struct {
	store  *Store
	signal wake.Signal
	stop   chan struct{}
	done   chan struct{}

	stopOnce sync.Once

	backlog atomic.Int64 // bytes of memory in line
	failing atomic.Bool

	mu       sync.Mutex
	line     []departure
	progress chan struct{} // closed after the next write; nil if nobody waits
}

type departure struct {
	q    *Queue
	b    *block
	size int64
}

func (p *pager) start(s *Store) {
	p.store = s
	p.signal, p.stop, p.done = wake.New(), make(chan struct{}), make(chan struct{})
	go p.run()
}

func (p *pager) close() {
	p.stopOnce.Do(func() { close(p.stop) })
	<-p.done
}

func (p *pager) add(d departure) {
	p.backlog.Add(d.size)
	p.mu.Lock()
	p.line = append(p.line, d)
	p.mu.Unlock()
	p.signal.Send()
}

// behind reports that messages are coming in faster than they can be paged out.
func (p *pager) behind() bool { return p.backlog.Load() > p.store.allowance/6 }

// progressed returns a channel that is closed when the pager has done something.
func (p *pager) progressed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress == nil {
		p.progress = make(chan struct{})
	}
	p.signal.Send()
	return p.progress
}

func (p *pager) announce() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

// keepUp holds recovery to the pager's pace, as the gate does publishers.
func (p *pager) keepUp() {
	if p.store.pool.Spent() && !p.failing.Load() {
		<-p.progressed()
	}
	for p.behind() && !p.failing.Load() {
		<-p.progressed()
	}
}

func (p *pager) run() {
	defer close(p.done)
	pool := p.store.pool
	for {
		select {
		case <-p.signal:
		case <-p.stop:
			return
		}
		pause := p.drain()
		// First what is not about to be delivered, and only then the rest.
		for _, all := range []bool{false, true} {
			if pause == 0 && pool.Tight() {
				p.sweep(all)
				pause = p.drain()
			}
		}
		p.announce()
		if pause == 0 && pool.Tight() {
			pause = 5 * time.Millisecond // what is left is not the queues' to give
		}
		if pause > 0 {
			select {
			case <-time.After(pause):
				if p.failing.Load() {
					p.signal.Send()
				}
			case <-p.stop:
				return
			}
		}
	}
}

// sweep offloads blocks until the node would be at half its budget.
func (p *pager) sweep(all bool) {
	pool := p.store.pool
	for _, q := range p.store.all() {
		q.mu.Lock()
		if q.resident > 0 {
			blocks := q.blocks()
			for i := len(blocks) - 1; i >= 0 && pool.Used()-p.backlog.Load() > pool.Budget()/2; i-- {
				if b := blocks[i]; b.resident() && (all || !q.imminent(b)) {
					q.offload(b)
				}
			}
		}
		q.mu.Unlock()
	}
}

// drain writes the blocks in line. If the disk refuses one, it returns how long
// to wait before trying again.
func (p *pager) drain() time.Duration {
	for {
		p.mu.Lock()
		if len(p.line) == 0 {
			p.line = nil
			p.mu.Unlock()
			p.failing.Store(false)
			return 0
		}
		d := p.line[0]
		p.mu.Unlock()
		select {
		case <-p.stop:
			return retryDelay
		default:
		}

		if err := d.q.save(d.b); err != nil {
			if !p.failing.Swap(true) {
				p.store.log.Error("cannot move messages to disk; publishers are blocked until that works", "error", err)
			}
			return retryDelay
		}
		d.q.mu.Lock()
		d.b.leaving = false
		if !d.b.dirty() && (p.store.pool.Tight() || !d.q.imminent(d.b)) {
			d.q.evict(d.b)
		}
		d.q.mu.Unlock()

		p.mu.Lock()
		p.line[0] = departure{}
		p.line = p.line[1:]
		p.mu.Unlock()
		p.backlog.Add(-d.size)
		if !p.behind() {
			p.announce()
		}
	}
}

// borrowForLoad returns a buffer for a block that is read back. If that would
// overspend the budget, it first gives the pager and slow clients' writers time to
// make room: many consumers may each want a large message at once. The wait is
// bounded, since consumers must drain whatever else holds the memory.
func (s *Store) borrowForLoad(size int) *buffer.Buffer {
	const slowestRate = 4 << 20 // bytes a second
	pool := s.pool
	short := func() bool { return pool.Tight() && pool.Used()+int64(size) > pool.Budget() && !s.Stuck() }
	if size > 2*defaultBlockSize || short() {
		s.loadMu.Lock()
		defer s.loadMu.Unlock()
		for end := time.Now().Add(time.Duration(size) * time.Second / slowestRate); short() && time.Until(end) > time.Millisecond; {
			s.pager.signal.Send()
			time.Sleep(time.Millisecond)
		}
	}
	return pool.Get(size)
}
