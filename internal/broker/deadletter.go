package broker

import (
	"bytes"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	headerDeath = "x-death"
	firstDeath  = "x-first-death-"
	lastDeath   = "x-last-death-"
)

// DeadLetter routes the letters of q to its dead-letter exchange. The batch
// also removes them from q, so each is in exactly one place after a crash.
func (h hooks) DeadLetter(w *queue.Work, q *queue.Queue, letters []queue.Letter, batch *queue.Batch) {
	p := h.publisher()
	defer p.Release()
	from := q.Owner().(*topology.Queue)
	d := undertaker{Publisher: p, from: from, settings: from.Settings(), now: time.Unix(0, h.Now())}
	if d.settings.DeadLetters {
		p.exchange = from.VHost.Exchange(d.settings.DeadLetterExchange)
	}

	starts := make([]int32, len(letters)+1)
	for i := range letters {
		if cause := d.forward(&letters[i], batch); cause != "" {
			h.lose(from, cause, letters[i].Address)
		}
		starts[i+1] = int32(len(batch.Items))
	}
	w.Commit(batch)
	for i := range letters {
		items := batch.Items[starts[i]:starts[i+1]]
		if slices.ContainsFunc(items, func(it queue.Item) bool { return it.Refused }) {
			h.lose(from, "a queue on its dead-letter route is full", letters[i].Address)
		}
	}
}

// undertaker turns one queue's letters into dead letters.
type undertaker struct {
	*Publisher
	from     *topology.Queue
	settings *topology.Settings
	now      time.Time

	// The latest letter and what it became. Letters die in runs that differ only
	// in their bodies.
	latest  *queue.Letter
	dead    message.Message
	verdict string
}

// forward puts a letter where it goes, or returns why it goes nowhere.
func (d *undertaker) forward(l *queue.Letter, batch *queue.Batch) (cause string) {
	if !d.settings.DeadLetters {
		return "it passed the delivery limit of a queue that has no dead-letter exchange"
	}
	if d.exchange == nil {
		return "its dead-letter exchange is missing"
	}
	if last := d.latest; last == nil || last.Reason != l.Reason || !bytes.Equal(last.Address, l.Address) ||
		!bytes.Equal(last.Properties, l.Properties) || !bytes.Equal(last.Notes, l.Notes) {
		d.latest, d.verdict = l, d.prepare(l)
	}
	d.dead.Body, d.dead.Owner = l.Body, l.Owner
	d.place(batch, &d.dead, queue.Forever)
	return d.verdict
}

// prepare builds the dead letter, bar its body, and routes it.
func (d *undertaker) prepare(l *queue.Letter) (cause string) {
	sum := &d.summary
	_ = l.Properties.Scan(sum) // they passed when they were published
	var cc wire.Field
	if _, rekeyed := l.Notes.Get(message.NoteRekeyed); sum.HasCC && !rekeyed {
		cc, _ = sum.Headers.Get(headerCC)
	}
	r := &d.router
	r.keys = append(r.keys[:0], l.Address.Key())
	r.addKeys(cc)
	headers, deaths := d.recordDeath(l, r.keys)

	notes := wire.Table(d.scratch[0][:0]).AppendString(message.NoteDiedIn, d.from.Name)
	key := string(l.Address.Key())
	if d.settings.Rekeys {
		key, notes = d.settings.DeadLetterKey, notes.AppendBool(message.NoteRekeyed, true)
		r.keys = append(r.keys[:0], []byte(key))
	} else {
		notes = appendExcept(notes, l.Notes, func(name []byte) bool {
			return string(name) != message.NoteBCC && string(name) != message.NoteRekeyed
		})
		bcc, _ := l.Notes.Get(message.NoteBCC)
		r.addKeys(bcc)
	}
	d.dead = message.Message{Priority: l.Priority, Persistent: l.Persistent, Notes: d.hold(0, notes)}
	d.dead.Address = d.hold(0, wire.AppendAddress(d.scratch[0][:0], d.exchange.Name, key))
	properties := l.Properties
	if sum.Expiration != nil {
		properties = d.hold(0, properties.WithoutExpiration(d.scratch[0][:0]))
	}
	d.dead.Properties = d.hold(0, properties.WithHeaders(d.scratch[0][:0], headers))

	r.route(d.broker, d.exchange, headers)
	if len(r.destinations) == 0 {
		return "its dead-letter exchange routes it nowhere"
	}
	r.destinations = slices.DeleteFunc(r.destinations, func(to destination) bool { return cycles(deaths, to.queue.Name) })
	if len(r.destinations) == 0 {
		return "its dead-letter route is a cycle with no rejection in it"
	}
	return ""
}

// recordDeath returns the letter's headers with this death added, and its
// x-death array. Both are valid until the next call.
func (d *undertaker) recordDeath(l *queue.Letter, keys [][]byte) (wire.Table, wire.Array) {
	old, reason := d.summary.Headers, l.Reason.String()
	_, trusted := l.Notes.Get(message.NoteDiedIn)
	var earlier wire.Array
	if trusted {
		f, _ := old.Get(headerDeath)
		earlier, _ = f.Array()
	}
	same := func(death wire.Table) bool {
		return isText(death, "queue", d.from.Name) && isText(death, "reason", reason)
	}

	entry := wire.Table(d.scratch[0][:0])
	for f := range earlier.All() {
		if death, _ := f.Table(); same(death) {
			count, _ := death.Get("count")
			n, _ := count.Int()
			entry = appendExcept(entry.AppendInt64("count", n+1), death, func(name []byte) bool { return string(name) == "count" })
		}
	}
	if len(entry) == 0 {
		routingKeys := wire.Array(d.scratch[1][:0])
		for _, key := range keys {
			routingKeys = routingKeys.AppendBytes(key)
		}
		entry = entry.AppendInt64("count", 1).AppendString("reason", reason).AppendString("queue", d.from.Name).
			AppendTimestamp("time", d.now).AppendBytes("exchange", l.Address.Exchange()).AppendArray("routing-keys", routingKeys)
		if d.summary.Expiration != nil {
			entry = entry.AppendBytes("original-expiration", d.summary.Expiration)
		}
	}
	deaths := wire.Array(d.scratch[1][:0]).AppendTable(entry)
	for f := range earlier.All() {
		if death, _ := f.Table(); !same(death) {
			deaths = deaths.Append(f)
		}
	}

	headers := appendExcept(d.scratch[2][:0], old, func(name []byte) bool {
		return string(name) == headerDeath || isDeathDetail(name, lastDeath) || !trusted && isDeathDetail(name, firstDeath)
	}).AppendArray(headerDeath, deaths)
	exchange := l.Address.Exchange()
	if !trusted {
		headers = headers.AppendBytes(firstDeath+"exchange", exchange).AppendString(firstDeath+"queue", d.from.Name).AppendString(firstDeath+"reason", reason)
	}
	headers = headers.AppendBytes(lastDeath+"exchange", exchange).AppendString(lastDeath+"queue", d.from.Name).AppendString(lastDeath+"reason", reason)
	d.scratch = [3][]byte{entry, deaths, headers}
	return headers, deaths
}

func isDeathDetail(name []byte, prefix string) bool {
	detail, ok := bytes.CutPrefix(name, []byte(prefix))
	return ok && (string(detail) == "exchange" || string(detail) == "queue" || string(detail) == "reason")
}

func isText(t wire.Table, name, want string) bool {
	f, _ := t.Get(name)
	return string(f.Data) == want
}

// cycles reports whether a message would come back to a queue that it died in
// with no client having had a say since.
func cycles(deaths wire.Array, queueName string) bool {
	for f := range deaths.All() {
		death, _ := f.Table()
		if isText(death, "reason", queue.Rejected.String()) {
			return false
		}
		if isText(death, "queue", queueName) {
			return true
		}
	}
	return false
}
