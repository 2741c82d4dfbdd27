package broker

import (
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// The headers that add routing keys.
const (
	headerCC  = "CC"
	headerBCC = "BCC"
)

// courier routes messages and puts them into a batch. Publishing, dead-lettering,
// delays and replay all go through it.
type courier struct {
	broker  *Broker
	router  router
	summary wire.Summary
	arena   buffer.Arena
	scratch [3][]byte

	targets []*queue.Target // of the latest place
	bytes   int             // that the batch puts into queues
	shelved []shelved
}

// shelved is an item that the batch puts, or may put, into the lost-and-found.
type shelved struct {
	shelf *topology.Queue
	item  int
}

// origin is the shelf of the lost-and-found that a message would go to.
// The zero value is a message that its publisher answers for.
type origin struct {
	source     string
	ofExchange bool
	cause      Cause
}

// placing is how a message is to be put.
type placing struct {
	ttl time.Duration
	id  []byte
	// answered says that whoever sent it will hear if a queue refuses it.
	answered bool
	origin   origin
}

func (c *courier) reset() {
	c.arena.Reset()
	if len(c.shelved) > 0 {
		c.broker.lost.inUse.RUnlock()
		clear(c.shelved)
	}
	c.bytes, c.shelved, c.router.failure = 0, c.shelved[:0], nil
}

// hold copies what was built in scratch[0] to where it lasts as long as the batch.
func (c *courier) hold(built []byte) []byte {
	c.scratch[0] = built
	return c.arena.Copy(c.broker.pool, built)
}

// noted returns notes with one more, for as long as the batch lasts.
func (c *courier) noted(notes wire.Table, name, value string) wire.Table {
	return c.hold(without(c.scratch[0][:0], notes, name).AppendString(name, value))
}

// without appends to dst the fields of src that have none of the names.
func without(dst, src wire.Table, names ...string) wire.Table {
	for name, f := range src.All() {
		if !slices.Contains(names, string(name)) {
			dst = dst.Append(string(name), f)
		}
	}
	return dst
}

// load points the router at a message that has been in a queue, with all its keys.
func (c *courier) load(m *message.Message) {
	r := &c.router
	_ = m.Properties.Scan(&c.summary) // they passed when they were published
	r.keys, r.headers, r.properties = append(r.keys[:0], m.Address.Key()), c.summary.Headers, m.Properties
	if _, rekeyed := m.Notes.Get(message.NoteRekeyed); c.summary.HasCC && !rekeyed {
		cc, _ := r.headers.Get(headerCC)
		r.addKeys(cc)
	}
}

func (c *courier) loadBCC(m *message.Message) {
	bcc, _ := m.Notes.Get(message.NoteBCC)
	c.router.addKeys(bcc)
}

// ownTTL reads the expiration property of the message in summary.
func (c *courier) ownTTL() (time.Duration, error) {
	text := c.summary.Expiration
	if text == nil {
		return queue.Forever, nil
	}
	ms, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || ms < 0 || ms > topology.MaxMilliseconds {
		return 0, wire.Errorf(wire.PreconditionFailed, "invalid expiration '%s': it must be a whole number of milliseconds from 0 to %d",
			text, topology.MaxMilliseconds)
	}
	return time.Duration(ms) * time.Millisecond, nil
}

// place puts m into the queues that the router found, once each.
func (c *courier) place(batch *queue.Batch, m *message.Message, how *placing) {
	c.targets = c.targets[:0]
	first, size := len(batch.Items), m.Size()
	// Queues share an item, and so its one copy in the journal, for as long as
	// there is nothing to tell them apart.
	item, shared := -1, destination{}
	for _, d := range c.router.destinations {
		t := batch.Target(d.queue.Queue)
		if t.Has(first) {
			continue
		}
		from := how.origin
		if d.strayOf != nil && from.cause == "" {
			from = origin{d.strayOf.Name, true, AlternateFull}
		}
		guarded := from.cause != "" && !how.answered && d.queue.Settings().Refuses()
		if item < 0 || guarded || d.strayOf != shared.strayOf || d.delay != shared.delay {
			item, shared = c.addItem(batch, m, how, d), d
		}
		t.Put(item, size)
		c.targets = append(c.targets, t)
		if guarded {
			spare := batch.Items[item].Message
			spare.Notes = c.noted(spare.Notes, message.NoteMeantFor, d.queue.Name)
			c.shelve(batch, d.queue.VHost, from, &spare, true)
			item = -1
		}
	}
	c.bytes += size * len(c.targets)
}

func (c *courier) addItem(batch *queue.Batch, m *message.Message, how *placing, d destination) int {
	i := batch.Add(m, how.ttl)
	it := &batch.Items[i]
	it.ID, it.Answered = how.id, how.answered
	if d.strayOf != nil {
		it.Notes = c.noted(m.Notes, message.NoteStrayOf, d.strayOf.Name)
	}
	if d.delay > 0 {
		it.TTL, it.Persistent = d.delay, true
	}
	return i
}

// shelve puts m into the lost-and-found, for the cause in from.cause. A spare
// goes there only if the item before it is refused.
func (c *courier) shelve(batch *queue.Batch, v *topology.VHost, from origin, m *message.Message, spare bool) {
	inUse := &c.broker.lost.inUse
	if len(c.shelved) == 0 {
		inUse.RLock()
	}
	shelf := c.router.needAnnex(c.broker, v, topology.Annex{Role: topology.Lost, Source: from.source, OfExchange: from.ofExchange, Cause: string(from.cause)})
	if shelf == nil { // the vhost is being deleted
		if len(c.shelved) == 0 {
			inUse.RUnlock()
		}
		return
	}
	i, t := batch.Add(m, queue.Forever), batch.Target(shelf.Queue)
	batch.Items[i].Persistent, batch.Items[i].Spare, t.Last = true, spare, true
	t.Put(i, m.Size())
	c.shelved = append(c.shelved, shelved{shelf, i})
}

// reportShelved is called once the batch has been committed.
func (c *courier) reportShelved(w *queue.Work, batch *queue.Batch) {
	bytes := 0
	for i, s := range c.shelved {
		if it := &batch.Items[s.item]; it.Stored {
			bytes += it.Size()
		}
		if last := i+1 == len(c.shelved) || c.shelved[i+1].shelf != s.shelf; last && bytes > 0 {
			c.broker.noteLost(w, s.shelf, bytes)
			bytes = 0
		}
	}
}
