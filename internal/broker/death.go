package broker

import (
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

// The headers in which a message's deaths are written.
const headerDeath = "x-death"

var (
	firstDeath   = [3]string{"x-first-death-exchange", "x-first-death-queue", "x-first-death-reason"}
	lastDeath    = [3]string{"x-last-death-exchange", "x-last-death-queue", "x-last-death-reason"}
	deathHeaders = append(append([]string{headerDeath}, lastDeath[:]...), firstDeath[:]...)
)

// vouched reports that the broker wrote the message's death headers. A publisher's
// are overwritten at the first death.
func vouched(notes wire.Table) bool {
	_, died := notes.Get(message.NoteDiedIn)
	_, replayed := notes.Get(message.NoteReplayed)
	return died || replayed
}

func deathsIn(headers wire.Table) wire.Array {
	f, _ := headers.Get(headerDeath)
	deaths, _ := f.Array()
	return deaths
}

// recordDeath returns the headers of the letter, which has been loaded, with its
// death in the named queue added. They are valid until scratch is next used.
func (c *courier) recordDeath(l *queue.Letter, in string, now time.Time) wire.Table {
	old, reason, exchange := c.summary.Headers, l.Reason.String(), l.Address.Exchange()
	var earlier wire.Array
	replaced := deathHeaders
	again := vouched(l.Notes)
	if again {
		earlier, replaced = deathsIn(old), deathHeaders[:1+len(lastDeath)]
	}
	same := func(death wire.Table) bool { return isText(death, "queue", in) && isText(death, "reason", reason) }

	entry := wire.Table(c.scratch[0][:0])
	for f := range earlier.All() {
		if death, _ := f.Table(); same(death) {
			for name, f := range death.All() {
				if n, _ := f.Int(); string(name) == "count" {
					entry = entry.AppendInt64("count", n+1)
				} else {
					entry = entry.Append(string(name), f)
				}
			}
		}
	}
	if len(entry) == 0 {
		keys := wire.Array(c.scratch[1][:0])
		for _, key := range c.router.keys {
			keys = keys.AppendBytes(key)
		}
		if c.summary.Expiration != nil {
			entry = entry.AppendBytes("original-expiration", c.summary.Expiration)
		}
		entry = entry.AppendInt64("count", 1).AppendString("reason", reason).AppendString("queue", in).
			AppendTimestamp("time", now).AppendBytes("exchange", exchange).AppendArray("routing-keys", keys)
	}
	deaths := wire.Array(c.scratch[1][:0]).AppendTable(entry)
	for f := range earlier.All() {
		if death, _ := f.Table(); !same(death) {
			deaths = deaths.Append(f)
		}
	}

	headers := without(c.scratch[2][:0], old, replaced...).AppendArray(headerDeath, deaths)
	describe := func(names *[3]string) {
		headers = headers.AppendBytes(names[0], exchange).AppendString(names[1], in).AppendString(names[2], reason)
	}
	if !again {
		describe(&firstDeath)
	}
	describe(&lastDeath)
	c.scratch = [3][]byte{entry, deaths, headers}
	return headers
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

// addressBefore returns the exchange and key that a message had when it died in
// the named queue. Its death headers must be vouched for.
func addressBefore(headers wire.Table, in string) (exchange, key []byte, ok bool) {
	for f := range deathsIn(headers).All() {
		if death, _ := f.Table(); isText(death, "queue", in) {
			x, _ := death.Get("exchange")
			f, _ = death.Get("routing-keys")
			keys, _ := f.Array()
			for first := range keys.All() {
				return x.Data, first.Data, true
			}
		}
	}
	return nil, nil, false
}
