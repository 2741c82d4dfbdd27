package queue

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
)

// A block is saved as one extent, which holds the messages that are live then:
//
//	rows × (index in the block u16 | offset of the entry u32 | CRC-32C u32) | entries
//
// Each checksum covers one entry, and starts from the queue's id and the
// message's ref. So a flipped byte costs one message, and bytes that belong
// somewhere else never pass for it.
const (
	rowSize          = 10
	maxBlockMessages = 1 << 16
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(id ID, r Ref, entry []byte) uint32 {
	const golden = 0x9E3779B97F4A7C15
	return crc32.Update(uint32((uint64(id)*golden^uint64(r))*golden>>32), castagnoli, entry)
}

// image is what is needed to save a block once its queue's lock is released.
type image struct {
	contents
	first  Ref
	live   []Span
	logged bool
	saved  saved
}

// image takes over c, which has b's messages.
func (b *block) image(c contents) image {
	im := image{contents: c, first: b.first, logged: b.logged, saved: saved{rows: b.live, end: b.end}}
	for s := range spansOf(b.first, b.end) {
		im.live = append(im.live, b.liveIn(s))
	}
	return im
}

// pack returns the extent in two parts: the first n bytes of a buffer that the
// caller releases, and a shared body that follows them, if any.
func (im *image) pack(pool *buffer.Pool, id ID) (packed *buffer.Buffer, n int, tail []byte) {
	n = im.saved.rows * rowSize
	packed = pool.Get(n + im.used)
	row := packed.B
	var m message.Message
	for _, s := range im.live {
		for r := range s.refs() {
			i := int(r - im.first)
			size := im.read(i, &m)
			if m.Owner == im.data {
				size += len(m.Body)
			} else {
				tail = m.Body
			}
			entry := im.entry(i)[:size]
			sum := checksum(id, r, entry)
			if tail != nil {
				sum = crc32.Update(sum, castagnoli, tail)
			}
			le.PutUint16(row, uint16(i))
			le.PutUint32(row[2:], uint32(n))
			le.PutUint32(row[6:], sum)
			row = row[rowSize:]
			n += copy(packed.B[n:], entry)
		}
	}
	return packed, n, tail
}

// unpacked is an extent that has been read back and checked.
type unpacked struct {
	contents
	extentSize int      // how much of data was read from the segment
	sound      []uint64 // by span of the block: the messages that passed
	soundRows  int
	deadlines
}

func (u *unpacked) has(first, r Ref) bool { return u.sound[r>>6-first>>6]&r.Span().Mask != 0 }

// note counts message r as sound.
func (u *unpacked) note(first, r Ref, deadline int64) {
	u.sound[r>>6-first>>6] |= r.Span().Mask
	u.observe(orNever(deadline), u.soundRows == 0)
	u.soundRows++
}

// findRow returns where the entry with that index lies in an extent of the given
// size, and its checksum. The range is empty if the table does not say.
func findRow(table []byte, index int, size int64) (offset, end int64, sum uint32) {
	rows := len(table) / rowSize
	i := sort.Search(rows, func(i int) bool { return int(le.Uint16(table[i*rowSize:])) >= index })
	if i == rows {
		return 0, 0, 0
	}
	row := table[i*rowSize:]
	if end = size; i+1 < rows {
		end = min(end, int64(le.Uint32(row[rowSize+2:])))
	}
	return int64(le.Uint32(row[2:])), end, le.Uint32(row[6:])
}

// unpack checks the extent that fills the first size bytes of data, and builds
// the slots of the block first up to from.end behind it.
func unpack(data *buffer.Buffer, id ID, first Ref, from saved) unpacked {
	u := unpacked{contents: contents{data: data, used: int(from.Size)}, extentSize: int(from.Size), deadlines: noDeadlines}
	u.sound = make([]uint64, (from.end-1)>>6-first>>6+1)
	extent := data.B[:u.used]
	// Sound rows are in order, and no two share a message or a byte.
	next, free := first, from.rows*rowSize
	for row := range slices.Chunk(extent[:free], rowSize) {
		i, offset := int(le.Uint16(row)), int(le.Uint32(row[2:]))
		r := first + Ref(i)
		if r < next || r >= from.end || offset < free || offset >= len(extent) {
			continue
		}
		entry := extent[offset:]
		head, body, ok := message.Measure(entry)
		if !ok || body > len(entry)-head || checksum(id, r, entry[:head+body]) != le.Uint32(row[6:]) {
			continue
		}
		next, free = r+1, offset+head+body
		u.setSlot(i, offset, body)
		u.note(first, r, message.DeadlineOf(entry))
	}
	return u
}
