package buffer

const (
	firstArenaChunk   = 4 << 10
	largestArenaChunk = 256 << 10
)

// Arena keeps byte strings that all go at once, such as the messages of one
// batch. The zero value is empty.
type Arena struct {
	held []*Buffer
	room []byte
	next int
}

// Copy returns a copy of b that is valid until Reset.
func (a *Arena) Copy(p *Pool, b []byte) []byte {
	if len(b) > len(a.room) {
		a.next = min(max(2*a.next, firstArenaChunk), largestArenaChunk)
		chunk := p.Get(max(len(b), a.next))
		a.held, a.room = append(a.held, chunk), chunk.B
	}
	n := copy(a.room, b)
	kept := a.room[:n:n]
	a.room = a.room[n:]
	return kept
}

// Adopt takes over one reference to b, until Reset.
func (a *Arena) Adopt(b *Buffer) {
	if b != nil {
		a.held = append(a.held, b)
	}
}

// Reset gives everything back.
func (a *Arena) Reset() {
	for _, b := range a.held {
		b.Release()
	}
	clear(a.held)
	*a = Arena{held: a.held[:0]}
}
