package queue

import (
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// RecordKind is the first byte of the journal records that queues write.
//
//	record:  'Q' | count | count × (item number u32 | entry) | op ...
//	op:      kind u8 | queue id | fields
//	ref:     level u8 | number
//	span:    ref | mask u64
//
// Unmarked integers are varints. A message is written once however many queues
// it goes to; each of them has a put that names it by its item number.
const RecordKind = 'Q'

type opKind byte

const (
	opPut     opKind = iota + 1 // ref | item number | count | TTL | returns | dying u8 | reason u8: that many consecutive items
	opRemove                    // span
	opDrop                      // ref | count: remove that many consecutive messages
	opDoom                      // span | reason u8
	opReturns                   // span | planes | planes × u64: the delivery counts as they now are
	opSeen                      // hash of a message id, 16 bytes | time u64
	opReach                     // ref: the level has no message before it that is yet to be put
	opOpen                      // see Queue.Open
)

// op is the latest operation, kept back while the next may merge with it.
type op struct {
	kind   opKind
	q      *Queue
	span   Span
	reason Reason
	ref    Ref
	item   int
	count  int
	how    putting
}

func (w *Work) logPut(q *Queue, r Ref, item int, how putting) {
	p := &w.pending
	if p.kind == opPut && p.q == q && p.ref+Ref(p.count) == r && p.item+p.count == item && p.how == how {
		p.count++
		return
	}
	w.writePending()
	*p = op{kind: opPut, q: q, ref: r, item: item, count: 1, how: how}
}

func (w *Work) logSpan(kind opKind, q *Queue, s Span, reason Reason) {
	p := &w.pending
	if s.Mask == 0 || p.kind == kind && p.q == q && p.reason == reason && p.span.Extend(s) {
		return
	}
	w.writePending()
	*p = op{kind: kind, q: q, span: s, reason: reason}
}

func (w *Work) logDrop(q *Queue, b *block) {
	if b.logged {
		w.logRange(q, b.first, b.end)
	}
}

func (w *Work) logRange(q *Queue, first, end Ref) {
	if first == end {
		return
	}
	if p := &w.pending; p.kind != opDrop || p.q != q || p.ref+Ref(p.count) != first {
		w.writePending()
		*p = op{kind: opDrop, q: q, ref: first}
	}
	w.pending.count += int(end - first)
}

func (w *Work) logReturns(q *Queue, b *block, s Span) {
	if s.Mask == 0 {
		return
	}
	w.writePending()
	w.beginOp(opReturns, q)
	writeSpan(&w.ops, s)
	w.ops.Int(int64(len(b.planes)))
	for k := range b.planes {
		w.ops.Word(*b.plane(k, s))
	}
}

func (w *Work) beginOp(kind opKind, q *Queue) {
	w.ops.Byte(byte(kind))
	w.ops.Uint(uint64(q.id))
}

func (w *Work) writePending() {
	p := &w.pending
	if p.kind == 0 {
		return
	}
	w.beginOp(p.kind, p.q)
	switch p.kind {
	case opPut:
		writeRef(&w.ops, p.ref)
		w.ops.Int(int64(p.item))
		w.ops.Int(int64(p.count))
		writeTTL(&w.ops, p.how.ttl)
		w.ops.Int(p.how.returns)
		w.ops.Bool(p.how.dying)
		w.ops.Byte(byte(p.how.reason))
	case opDrop:
		writeRef(&w.ops, p.ref)
		w.ops.Int(int64(p.count))
	case opDoom:
		writeSpan(&w.ops, p.span)
		w.ops.Byte(byte(p.reason))
	default:
		writeSpan(&w.ops, p.span)
	}
	*p = op{}
}

func writeRef(w *codec.Writer, r Ref) {
	w.Byte(r.level())
	w.Uint(uint64(r) & (1<<levelShift - 1))
}

func readRef(r *codec.Reader) Ref {
	return Ref(r.Byte())<<levelShift | Ref(r.UpTo(1<<(levelShift-1)))
}

func writeSpan(w *codec.Writer, s Span) {
	writeRef(w, s.Base)
	w.Word(s.Mask)
}

func readSpan(r *codec.Reader) Span { return Span{readRef(r) &^ 63, r.Word()} }

func readReason(r *codec.Reader) Reason { return Reason(r.UpTo(int64(reasonCount - 1))) }

// writeRecord appends the operations so far, with the messages that they put, to
// the journal or to the replicas' log. It returns the record's end, or 0 if there
// are none.
func (w *Work) writeRecord() journal.Position {
	w.writePending()
	switch {
	case len(w.ops) == 0:
	case w.log != nil:
		return w.log.Append(w.encodeRecord())
	case !w.replicas && w.store.running():
		out := recordWriter{journal: w.store.journal.Load().Begin(w.measureRecord())}
		w.emitRecord(&out)
		return out.journal.End()
	}
	w.ops = w.ops[:0]
	return 0
}

// encodeRecord is writeRecord into new memory. It returns nil if there are no operations.
func (w *Work) encodeRecord() []byte {
	if w.writePending(); len(w.ops) == 0 {
		return nil
	}
	out := recordWriter{memory: make([]byte, 0, w.measureRecord()+RecordSpare)}
	w.emitRecord(&out)
	return out.memory
}

// RecordSpare is the room that a Log finds behind a record, for a note of its own.
const RecordSpare = 64

type recordWriter struct {
	journal *journal.Record
	memory  []byte
}

func (r *recordWriter) write(p []byte) {
	if r.journal != nil {
		r.journal.Write(p)
	} else {
		r.memory = append(r.memory, p...)
	}
}

// measureRecord builds the record's head, and returns its whole size.
func (w *Work) measureRecord() int {
	count, size := 0, len(w.ops)
	for i := range w.items {
		if it := &w.items[i]; it.written {
			it.Deadline = 0 // it differs by queue, so each put has the TTL
			count, size = count+1, size+4+it.Size()
		}
	}
	w.head = append(w.head[:0], RecordKind)
	w.head.Int(int64(count))
	return len(w.head) + size
}

func (w *Work) emitRecord(out *recordWriter) {
	out.write(w.head)
	var header [4 + message.MaxHeaderSize]byte
	for i := range w.items {
		it := &w.items[i]
		if !it.written {
			continue
		}
		le.PutUint32(header[:], uint32(i))
		out.write(header[:4+it.PutHeader(header[4:])])
		if len(it.Notes) > 0 {
			out.write(it.Notes)
		}
		out.write(it.Address)
		out.write(it.Properties)
		out.write(it.Body)
	}
	out.write(w.ops)
	w.ops = w.ops[:0]
}
