// Package buffer lends out reference-counted byte buffers and counts them
// against the node's one memory budget.
//
// Messages live in these buffers from socket to socket, so moving one makes no
// work for the garbage collector. A buffer that nobody borrows is not counted,
// and the collector takes it back in time.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// Sizes come in four classes per doubling, which wastes under a fifth.
const (
	smallestBits = 8
	largestBits  = 25
	classCount   = (largestBits-smallestBits)*4 + 1
)

var free [classCount]sync.Pool

// Pool is one node's account of borrowed buffers. It never refuses a loan:
// callers watch Used, and page out or slow down.
type Pool struct {
	budget int64
	used   atomic.Int64
}

// NewPool returns a pool with a budget in bytes.
func NewPool(budget int64) *Pool { return &Pool{budget: budget} }

// Budget is the number of bytes that the node aims to stay under.
func (p *Pool) Budget() int64 { return p.budget }

// Used is the number of bytes on loan.
func (p *Pool) Used() int64 { return p.used.Load() }

// Ample reports that there is room to trade memory for speed.
func (p *Pool) Ample() bool { return p.Used() < p.budget/4 }

// Tight reports that it is time to move messages to disk.
func (p *Pool) Tight() bool { return p.Used() > p.budget/4*3 }

// Spent reports that nothing more should be taken in.
func (p *Pool) Spent() bool { return p.Used() > p.budget }

// Buffer is a run of bytes on loan. B is valid until the last Release, and
// holds whatever its previous borrower left.
type Buffer struct {
	B    []byte
	pool *Pool
	refs atomic.Int32
}

// Get lends a buffer of at least n bytes, with one reference.
func (p *Pool) Get(n int) *Buffer {
	var b *Buffer
	class, size := classOf(n)
	if class < classCount {
		b, _ = free[class].Get().(*Buffer)
	}
	if b == nil {
		b = &Buffer{B: make([]byte, size)}
	}
	b.pool = p
	b.refs.Store(1)
	p.used.Add(int64(size))
	return b
}

// Retain adds a reference and returns b. A nil buffer is allowed.
func (b *Buffer) Retain() *Buffer {
	if b != nil {
		b.refs.Add(1)
	}
	return b
}

// Release drops a reference. A nil buffer is allowed.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	switch refs := b.refs.Add(-1); {
	case refs < 0:
		panic("buffer: released more often than retained")
	case refs == 0:
		b.pool.used.Add(-int64(len(b.B)))
		b.pool = nil
		if class, _ := classOf(len(b.B)); class < classCount {
			free[class].Put(b)
		}
	}
}

// Size is the number of bytes that b counts for. A nil buffer counts for none.
func (b *Buffer) Size() int {
	if b == nil {
		return 0
	}
	return len(b.B)
}

// classOf returns the smallest class that holds n bytes, and its size. Past
// the largest class, the size is n itself.
func classOf(n int) (class, size int) {
	if n <= 1<<smallestBits {
		return 0, 1 << smallestBits
	}
	if n > 1<<largestBits {
		return classCount, n
	}
	shift := bits.Len(uint(n-1)) - 3
	steps := (n-1)>>shift + 1 // 5 to 8
	return (shift+2-smallestBits)*4 + steps - 4, steps << shift
}
