package message

import (
	"bytes"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveret-mq/leveret/internal/wire"
)

func encode(m *Message) []byte {
	entry := make([]byte, m.Size())
	copy(entry[m.PutHead(entry):], m.Body)
	return entry
}

// Data directories hold these bytes, so changing them needs a new format version.
func TestEntryHasItsStoredLayout(t *testing.T) {
	m := Message{
		Address: []byte("A"), Properties: []byte("PP"), Body: []byte("BBB"), Notes: []byte("NNNN"),
		Time: 0x0102, Deadline: 0x0304, Priority: 9, Persistent: true,
	}
	want := "\x07\x09" + "\x01\x00" + "\x02\x00\x00\x00" + "\x03\x00\x00\x00" + "\x02\x01\x00\x00\x00\x00\x00\x00" +
		"\x04\x03\x00\x00\x00\x00\x00\x00" + "\x04\x00\x00\x00" + "NNNNAPPBBB"
	if got := encode(&m); string(got) != want {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestEntryReadsBackWholeOrNotAtAll(t *testing.T) {
	part := rapid.SliceOfN(rapid.Byte(), 0, 300)
	name := rapid.StringN(0, -1, wire.MaxShortString)
	rapid.Check(t, func(t *rapid.T) {
		m := Message{
			Address:    wire.AppendAddress(nil, name.Draw(t, "exchange"), name.Draw(t, "key")),
			Properties: part.Draw(t, "properties"), Body: part.Draw(t, "body"), Notes: part.Draw(t, "notes"),
			Time: rapid.Int64().Draw(t, "time"), Deadline: rapid.Int64Min(0).Draw(t, "deadline"),
			Priority: rapid.Byte().Draw(t, "priority"), Persistent: rapid.Bool().Draw(t, "persistent"),
		}
		entry := encode(&m)
		got := Message{Notes: []byte("left over"), Deadline: 1, Persistent: true}
		size, ok := got.Read(append(bytes.Clone(entry), "the next entry"...))
		if !ok || size != len(entry) || fmt.Sprint(got) != fmt.Sprint(m) || DeadlineOf(entry) != m.Deadline {
			t.Fatalf("read %d of %d bytes as %+v", size, len(entry), got)
		}
		for cut := range entry {
			if _, ok := got.Read(entry[:cut:cut]); ok {
				t.Fatalf("%d of %d bytes passed for an entry", cut, len(entry))
			}
		}
	})
}

func TestEntryWithAnImpossibleAddressOrDeadlineIsRefused(t *testing.T) {
	for _, m := range []Message{
		{}, {Address: []byte("\x01x")}, {Address: []byte("\x01x\x02k")}, {Address: []byte("\x00\x00k")},
		{Address: wire.AppendAddress(nil, "x", "k"), Deadline: -1},
	} {
		if _, ok := new(Message).Read(encode(&m)); ok {
			t.Errorf("%+v passed for an entry", m)
		}
	}
}
