package queue

import (
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

// A parcel is the items that a batch puts into the queues of one site, as they
// travel there. Integers are varints.
//
//	parcel: items | items × item | queues | queues × (queue id | traffic | runs | runs × (from | count))
//	item:   TTL | returns | flags u8 | message id | entry
const (
	parcelAnswered = 1 << iota
	parcelAhead
)

// AppendEntry appends a message's entry.
func AppendEntry(w *codec.Writer, m *message.Message) {
	n, size := len(*w), m.Size()
	*w = slices.Grow(*w, size)[:n+size]
	n += m.PutHead((*w)[n:])
	copy((*w)[n:], m.Body)
}

// ReadEntry points m at the next entry of r.
func ReadEntry(r *codec.Reader, m *message.Message) {
	if n, ok := m.Read(r.Rest); ok {
		r.Rest = r.Rest[n:]
	} else {
		r.Fail()
	}
}

// AppendDelivery appends a delivery, for another node.
func AppendDelivery(w *codec.Writer, d *Delivery) {
	writeRef(w, d.Ref)
	w.Bool(d.Redelivered)
	w.Int(d.Returns)
	AppendEntry(w, &d.Message)
}

// ReadDelivery reads what AppendDelivery wrote. It points into r's bytes.
func ReadDelivery(r *codec.Reader) Delivery {
	d := Delivery{Ref: readRef(r), Redelivered: r.Bool(), Returns: r.Int()}
	ReadEntry(r, &d.Message)
	return d
}

// Pack appends the parcel for some of b's targets. It returns the index in
// b.Items of each of the parcel's items, and appends nothing if there are none.
func (b *Batch) Pack(w *codec.Writer, targets []*Target) (items []int) {
	for _, t := range targets {
		for _, run := range t.runs {
			for i := run.from; i < run.to; i++ {
				items = append(items, i)
			}
		}
	}
	if len(items) == 0 {
		return nil
	}
	slices.Sort(items)
	items = slices.Compact(items)
	size := 0
	for _, i := range items {
		size += b.Items[i].Size() + len(b.Items[i].ID) + 16
	}
	*w = slices.Grow(*w, size+16*len(targets))
	w.Int(int64(len(items)))
	for _, i := range items {
		it, flags := &b.Items[i], byte(0)
		if it.Answered {
			flags |= parcelAnswered
		}
		if it.Ahead {
			flags |= parcelAhead
		}
		writeTTL(w, it.TTL)
		w.Int(it.Returns)
		w.Byte(flags)
		w.Bytes(it.ID)
		it.Deadline = 0
		AppendEntry(w, &it.Message)
	}
	w.Int(int64(len(targets)))
	for _, t := range targets {
		w.Uint(uint64(t.Queue.id))
		w.Int(int64(t.Traffic))
		w.Int(int64(len(t.runs)))
		for _, run := range t.runs {
			from, _ := slices.BinarySearch(items, run.from)
			w.Int(int64(from))
			w.Int(int64(run.to - run.from))
		}
	}
	return items
}

// Unpack adds a parcel to a batch that has no items. They point into r's bytes.
// What is meant for a queue that find does not return is dropped, as it would be
// had that queue been deleted a moment later.
func (b *Batch) Unpack(r *codec.Reader, find func(ID) *Queue) {
	var m message.Message
	for n := r.Count(); n > 0 && r.Err == nil; n-- {
		ttl, returns, flags, id := readTTL(r), r.Int(), r.Byte(), r.Bytes()
		ReadEntry(r, &m)
		it := &b.Items[b.Add(&m, ttl)]
		it.ID, it.Handling = id, Handling{Returns: returns, Answered: flags&parcelAnswered != 0, Ahead: flags&parcelAhead != 0}
	}
	for n := r.Count(); n > 0 && r.Err == nil; n-- {
		t := new(Target)
		if q := find(ID(r.Uint())); q != nil {
			t = b.Target(q)
		}
		t.Traffic += int(r.UpTo(math.MaxInt32))
		for range r.Count() {
			from := int(r.UpTo(int64(len(b.Items))))
			for i := range int(r.UpTo(int64(len(b.Items) - from))) {
				t.Put(from+i, b.Items[from+i].Size())
			}
		}
	}
}

func writeTTL(w *codec.Writer, ttl time.Duration) { w.Uint(uint64(ttl+1) & math.MaxInt64) } // Forever is 0

func readTTL(r *codec.Reader) time.Duration { return time.Duration((r.Int() - 1) & math.MaxInt64) }
