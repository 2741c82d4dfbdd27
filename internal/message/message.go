// Package message defines a message as the broker holds it, and the one
// encoding that it has in memory, in the journal and in segments.
package message

import (
	"encoding/binary"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/wire"
)

// LargeBody is the size from which a body is shared by reference. Below it, a
// copy costs less than the counting would.
const LargeBody = 32 << 10

// Message is a view of bytes that someone else owns: a socket's read buffer
// or a queue's block. Whoever keeps a message encodes it.
type Message struct {
	Address    wire.Address
	Properties wire.Properties // as the publisher sent them
	Body       []byte
	// Notes hold what only the broker may say about the message.
	Notes wire.Table
	// Owner, if not nil, holds Body, and may be retained to keep it.
	Owner *buffer.Buffer
	// Time is when the message entered its queue, and Deadline when it expires
	// there, or 0. Both are Unix nanoseconds.
	Time, Deadline int64
	Priority       uint8
	Persistent     bool
}

// The names in Notes.
const (
	// NoteBCC is the array of routing keys taken out of the BCC header.
	NoteBCC = "bcc"
	// NoteDiedIn names the queue that dead-lettered the message. Like
	// NoteReplayed it vouches for the death headers, which a publisher could make up.
	NoteDiedIn = "died-in"
	// NoteRekeyed says that a dead-letter routing key has replaced all of the
	// message's keys, so that its CC header no longer routes.
	NoteRekeyed = "rekeyed"
	// NoteStrayOf names the exchange whose alternate caught the message.
	NoteStrayOf = "stray-of"
	// NoteBefore is the notes that a dead letter had when it died.
	NoteBefore = "before"
	// NoteReplayed marks a dead letter that has been put back.
	NoteReplayed = "replayed"
	// NoteRejections is how often a dead letter has been rejected from quorum queues.
	NoteRejections = "rejections"
	// NoteMeantFor names the full queue that refused a lost message.
	NoteMeantFor = "meant-for"
	// NoteDeadline is the deadline, in its own queue, of a message that awaits a retry.
	NoteDeadline = "deadline"
)

// Rejections returns NoteRejections, or 0.
func (m *Message) Rejections() int64 {
	f, _ := m.Notes.Get(NoteRejections)
	n, _ := f.Int()
	return n
}

// An entry is an encoded message. Integers are little-endian.
//
//	flags u8 | priority u8 | address size u16 | properties size u32 | body size u32 | time i64
//	deadline i64       if flagDeadline
//	notes size u32     if flagNotes
//	notes | address | properties | body
const (
	flagPersistent = 1 << iota
	flagDeadline
	flagNotes

	fixedSize = 20
	// MaxHeaderSize bounds what PutHeader writes.
	MaxHeaderSize = fixedSize + 8 + 4
)

var le = binary.LittleEndian

// Size is the length of m's entry.
func (m *Message) Size() int {
	n := fixedSize + len(m.Address) + len(m.Properties) + len(m.Body)
	if m.Deadline != 0 {
		n += 8
	}
	if len(m.Notes) != 0 {
		n += 4 + len(m.Notes)
	}
	return n
}

// PutHeader writes the part of m's entry that precedes the notes, and returns
// its length.
func (m *Message) PutHeader(dst []byte) int {
	var flags byte
	n := fixedSize
	_ = dst[fixedSize-1]
	if m.Persistent {
		flags = flagPersistent
	}
	dst[1] = m.Priority
	le.PutUint16(dst[2:], uint16(len(m.Address)))
	le.PutUint32(dst[4:], uint32(len(m.Properties)))
	le.PutUint32(dst[8:], uint32(len(m.Body)))
	le.PutUint64(dst[12:], uint64(m.Time))
	if m.Deadline != 0 {
		flags |= flagDeadline
		le.PutUint64(dst[n:], uint64(m.Deadline))
		n += 8
	}
	if len(m.Notes) != 0 {
		flags |= flagNotes
		le.PutUint32(dst[n:], uint32(len(m.Notes)))
		n += 4
	}
	dst[0] = flags
	return n
}

// PutHead writes all of m's entry but the body, and returns its length.
func (m *Message) PutHead(dst []byte) int {
	n := m.PutHeader(dst)
	if len(m.Notes) != 0 {
		n += copy(dst[n:], m.Notes)
	}
	n += copy(dst[n:], m.Address)
	return n + copy(dst[n:], m.Properties)
}

// ReadHead points m at the entry that src begins with, all but Body and Owner.
// It returns where the body starts, and its size. The entry must be sound.
func (m *Message) ReadHead(src []byte) (bodyAt, bodySize int) {
	_ = src[fixedSize-1]
	flags, n := src[0], fixedSize
	m.Persistent = flags&flagPersistent != 0
	m.Priority = src[1]
	m.Time = int64(le.Uint64(src[12:]))
	m.Deadline, m.Notes = 0, nil
	if flags&flagDeadline != 0 {
		m.Deadline = int64(le.Uint64(src[n:]))
		n += 8
	}
	if flags&flagNotes != 0 {
		end := n + 4 + int(le.Uint32(src[n:]))
		m.Notes, n = src[n+4:end], end
	}
	split := n + int(le.Uint16(src[2:]))
	end := split + int(le.Uint32(src[4:]))
	m.Address, m.Properties = src[n:split], src[split:end]
	return end, int(le.Uint32(src[8:]))
}

// DeadlineOf returns the deadline of the sound entry that src begins with.
func DeadlineOf(src []byte) int64 {
	if src[0]&flagDeadline == 0 {
		return 0
	}
	return int64(le.Uint64(src[fixedSize:]))
}

// Measure returns the sizes that the entry at the start of src claims for its
// head and its body. It reports false if src does not hold that head, or if the
// address or the deadline in it is impossible.
func Measure(src []byte) (head, body int, ok bool) {
	if len(src) < fixedSize {
		return 0, 0, false
	}
	head = fixedSize
	if src[0]&flagDeadline != 0 {
		head += 8
	}
	if src[0]&flagNotes != 0 {
		if len(src) < head+4 {
			return 0, 0, false
		}
		head += 4 + int(le.Uint32(src[head:]))
	}
	address, properties := head, head+int(le.Uint16(src[2:]))
	head = properties + int(le.Uint32(src[4:]))
	return head, int(le.Uint32(src[8:])), head <= len(src) && wire.Address(src[address:properties]).Valid() && DeadlineOf(src) >= 0
}

// Read points m at the entry that src begins with, and returns its length. It
// reports false if src does not hold a whole one.
func (m *Message) Read(src []byte) (int, bool) {
	head, body, ok := Measure(src)
	if !ok || body > len(src)-head {
		return 0, false
	}
	m.ReadHead(src)
	m.Body, m.Owner = src[head:head+body], nil
	return head + body, true
}
