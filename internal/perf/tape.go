package perf

import (
	"crypto/rand"
	"net"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// largeBody is the size from which a body is worth a system call of its own.
const largeBody = 64 << 10

// A tape is one publisher's messages, encoded once and sent over and over.
//
// It holds a period of routes and then as many more messages as a batch, so
// that any batch is one run of bytes, which goes to the socket as it lies. Only
// the stamps change. Large messages go one at a time and share a single body.
type tape struct {
	frames  []byte
	starts  []int // Where each message begins in frames, and where the last ends.
	stampAt []int // Where each message's stamp goes in frames.
	body    int   // Where the shared body begins, if it is not at the end.
	inAppID bool

	batch  int // The most messages that next gives at once.
	period int
	at     int     // The place in the period of the next message.
	stamps []stamp // The next stamp of each slot.
	slot   int
}

// newTape makes batches of about batchBytes.
func newTape(l *layout, publisher int, channel uint16, frameMax, batchBytes int) *tape {
	t := &tape{period: l.period(publisher), batch: 1, inAppID: l.Size < stampSize}
	for _, lane := range l.slots[publisher] {
		t.stamps = append(t.stamps, stamp(lane))
	}
	body := make([]byte, l.Size)
	appendBody := func() {
		rand.Read(body)
		t.frames = wire.AppendBody(t.frames, channel, body, frameMax)
	}
	for n := 0; n < t.period+t.batch-1; n++ {
		binding, priority := l.destination(publisher, n)
		key, table := l.route(binding)
		t.starts = append(t.starts, len(t.frames))
		t.frames = wire.AppendMethod(t.frames, channel, &wire.BasicPublish{Exchange: l.exchange, RoutingKey: key})
		t.frames = wire.AppendContentHeader(t.frames, channel, l.Size, properties(l.Shape, table, priority))
		if t.inAppID {
			t.stampAt = append(t.stampAt, len(t.frames)-1-hexStampSize)
		} else {
			t.stampAt = append(t.stampAt, len(t.frames)+wire.FrameHeaderSize)
		}
		if l.Size < largeBody {
			appendBody()
			if n == 0 {
				t.batch = max(1, min(batchBytes/len(t.frames), l.largestBatch()))
			}
		}
	}
	t.starts = append(t.starts, len(t.frames))
	t.body = len(t.frames)
	if l.Size >= largeBody {
		appendBody()
		for n := range t.stampAt {
			t.stampAt[n] = t.body + wire.FrameHeaderSize
		}
	}
	return t
}

// largestBatch is the most messages that the windows let a publisher send at
// once. A quarter of the consumers' window keeps both ends at work.
func (s *Shape) largestBatch() int {
	n := s.window() / 4
	if s.unsettled() > 0 {
		n = min(n, s.unsettled())
	}
	return n
}

// next stamps the next n messages, at most a batch, and appends their frames
// to runs. They are valid until the following call.
func (t *tape) next(runs net.Buffers, n int) net.Buffers {
	frames, stamps, slot := t.frames, t.stamps, t.slot
	for _, at := range t.stampAt[t.at : t.at+n] {
		if t.inAppID {
			stamps[slot].putHex(frames[at:])
		} else {
			stamps[slot].put(frames[at:])
		}
		stamps[slot] += stampStep
		if slot++; slot == len(stamps) {
			slot = 0
		}
	}
	runs = append(runs, frames[t.starts[t.at]:t.starts[t.at+n]])
	if t.body < len(frames) {
		runs = append(runs, frames[t.body:])
	}
	t.at, t.slot = (t.at+n)%t.period, slot
	return runs
}

func properties(s *Shape, table wire.Table, priority uint8) wire.Properties {
	p := wire.BasicProperties{Headers: table}
	if s.Persistent {
		p.DeliveryMode = new(uint8(2))
	}
	if s.Priorities > 0 {
		p.Priority = &priority
	}
	if s.Headers {
		p.ContentType = new("application/json")
		p.ContentEncoding = new("utf-8")
		p.MessageID = new(rand.Text())
		p.CorrelationID = new(rand.Text())
		p.Timestamp = new(uint64(time.Now().Unix()))
		p.Type = new("order.created")
		p.AppID = new("checkout")
		p.Headers = table.
			AppendString("traceparent", "00-7d3f9a1c52e84b06a1f4c8e29b5d6037-4e1a9c7b30f2d865-01").
			AppendString("tenant", "north-europe-7").
			AppendString("task", "billing.invoices.create").
			AppendInt64("schema-version", 3).
			AppendInt64("retries", 0).
			AppendBool("ignore-result", true).
			AppendArray("tags", wire.Array(nil).AppendString("web").AppendString("card")).
			AppendTable("origin", wire.Table(nil).AppendString("host", "checkout-5c9d7").AppendInt64("pid", 4172))
	}
	if s.Size < stampSize {
		p.AppID = new(strings.Repeat("0", hexStampSize))
	}
	return p.Append(nil)
}
