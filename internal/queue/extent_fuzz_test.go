package queue

import (
	"bytes"
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	fuzzedQueue ID  = 7
	fuzzedFirst Ref = 60 // so that a few messages reach into a second span
)

// FuzzExtent reads any bytes as a segment's copy of a block. The rows that reseal
// picks get checksums that match, so as to reach what lies behind them.
func FuzzExtent(f *testing.F) {
	address, props := wire.AppendAddress(nil, "orders", "paid"), wire.BasicProperties{MessageID: new("m1")}.Append(nil)
	pool := buffer.NewPool(1 << 20)
	im := image{contents: contents{data: pool.Get(4 << 10)}, first: fuzzedFirst}
	for i := range 8 {
		m := message.Message{Address: address, Properties: props, Body: bytes.Repeat([]byte{'b'}, 3*i), Time: 1, Deadline: int64(i % 3), Persistent: true}
		if i%4 == 1 {
			m.Notes = wire.Table{}.AppendString(message.NoteDiedIn, "q")
		}
		im.setSlot(i, im.used, len(m.Body))
		im.used += m.PutHead(im.data.B[im.used:])
		im.used += copy(im.data.B[im.used:], m.Body)
		if i != 2 {
			im.live, im.saved.rows = append(im.live, (fuzzedFirst+Ref(i)).Span()), im.saved.rows+1
		}
		packed, n, _ := im.pack(pool, fuzzedQueue)
		f.Add(bytes.Clone(packed.B[:n]), uint8(im.saved.rows), uint8(i+1), ^uint64(0))
	}

	f.Fuzz(func(t *testing.T, extent []byte, rows, count uint8, reseal uint64) {
		pool := buffer.NewPool(1 << 20)
		from := saved{rows: min(int(rows), int(count), len(extent)/rowSize), end: fuzzedFirst + Ref(count)}
		if from.rows == 0 {
			return // a manifest cannot describe it
		}
		extent = resealRows(bytes.Clone(extent), from.rows, reseal)
		u := unpackBytes(pool, extent, from)
		sound := image{contents: u.contents, first: fuzzedFirst, saved: from}
		sound.saved.rows = 0
		for r := fuzzedFirst; r < from.end; r++ {
			offset, end, _ := findRow(extent[:from.rows*rowSize], int(r-fuzzedFirst), int64(len(extent)))
			if offset < 0 || end > int64(len(extent)) {
				t.Fatalf("message %d is said to lie at %d to %d of %d bytes", r, offset, end, len(extent))
			}
			if u.has(fuzzedFirst, r) {
				sound.live, sound.saved.rows = append(sound.live, r.Span()), sound.saved.rows+1
			}
		}
		// Fewer sound rows than rows is how damage gets noticed and set aside.
		if u.soundRows != sound.saved.rows {
			t.Fatalf("%d rows passed for %d messages", u.soundRows, sound.saved.rows)
		}

		packed, n, _ := sound.pack(pool, fuzzedQueue)
		again := unpackBytes(pool, packed.B[:n], sound.saved)
		if !slices.Equal(again.sound, u.sound) {
			t.Fatalf("messages %x became %x when they were saved again", u.sound, again.sound)
		}
		for _, s := range sound.live {
			for r := range s.refs() {
				if i := int(r - fuzzedFirst); !bytes.Equal(entryOf(&again.contents, i), entryOf(&u.contents, i)) {
					t.Fatalf("message %d changed when it was saved again", r)
				}
			}
		}
		packed.Release()
		again.release()
		if u.release(); pool.Used() != 0 {
			t.Fatalf("%d bytes are still on loan", pool.Used())
		}
	})
}

func resealRows(extent []byte, rows int, which uint64) []byte {
	for i := range rows {
		row := extent[i*rowSize:]
		entry := extent[min(int(le.Uint32(row[2:])), len(extent)):]
		if n, ok := new(message.Message).Read(entry); ok && which>>(i%64)&1 != 0 {
			le.PutUint32(row[6:], checksum(fuzzedQueue, fuzzedFirst+Ref(le.Uint16(row)), entry[:n]))
		}
	}
	return extent
}

func unpackBytes(pool *buffer.Pool, extent []byte, from saved) unpacked {
	from.Size = int64(len(extent))
	data := pool.Get(len(extent) + int(from.end-fuzzedFirst)*slotSize)
	copy(data.B, extent)
	return unpack(data, fuzzedQueue, fuzzedFirst, from)
}

// entryOf encodes a message afresh, having read its parts as a delivery does.
func entryOf(c *contents, i int) []byte {
	var m message.Message
	c.read(i, &m)
	entry := make([]byte, m.Size())
	copy(entry[m.PutHead(entry):], m.Body)
	return slices.Concat(entry, m.Address.Exchange(), m.Address.Key())
}
