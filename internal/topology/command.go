package topology

import (
	"fmt"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// RecordKind is the first byte of the journal records that hold a command.
//
//	record:   'T' | command
//	command:  op u8 | flags u8 | queue id | vhost | name | type | source | key | arguments
//	snapshot: position of the last command | next queue id | command ...
//
// Integers are varints unless marked, and the other fields are length-prefixed.
// A field that an op does not use is empty.
const RecordKind = 'T'

// The values of ops and flags are stored.
type op byte

const (
	opAddVHost op = iota + 1
	opAddExchange
	opRemoveExchange
	opAddQueue
	opRemoveQueue
	opBind
	opUnbind
)

type flags byte

const (
	flagDurable flags = 1 << iota
	flagAutoDelete
	flagInternal
	flagToExchange // a binding's destination is an exchange
)

func (f flags) when(set bool) flags {
	if set {
		return f
	}
	return 0
}

// command is one change, already known to be allowed.
type command struct {
	op        op
	flags     flags
	id        queue.ID
	vhost     string
	name      string // of a binding, its destination
	kind      string
	source    string
	key       string
	arguments wire.Table

	owner *Owner // of an exclusive queue, which is never recorded
}

func (c *command) has(f flags) bool { return c.flags&f != 0 }

func (c *command) write(w *codec.Writer) {
	w.Byte(byte(c.op))
	w.Byte(byte(c.flags))
	w.Uint(uint64(c.id))
	for _, text := range []string{c.vhost, c.name, c.kind, c.source, c.key} {
		w.Text(text)
	}
	w.Bytes(c.arguments)
}

func readCommand(r *codec.Reader) command {
	return command{
		op: op(r.Byte()), flags: flags(r.Byte()), id: queue.ID(r.Uint()),
		vhost: r.Text(), name: r.Text(), kind: r.Text(), source: r.Text(), key: r.Text(),
		arguments: wire.Table(r.Text()),
	}
}

// commit records c, if it is about something that a restart may keep, and applies it.
func (t *Topology) commit(w *queue.Work, c command, recorded bool) {
	if recorded {
		record := codec.Writer{RecordKind}
		c.write(&record)
		t.last, t.snapshot = t.journal.Append(record), nil
	}
	if err := t.apply(w, &c); err != nil {
		panic("topology: a command that was checked does not apply: " + err.Error())
	}
}

// apply changes the state. It fails only on a command that was not decided
// against this state, which means that stored data is damaged.
func (t *Topology) apply(w *queue.Work, c *command) error {
	if c.op == opAddVHost {
		t.addVHost(c.vhost)
		return nil
	}
	v := t.VHost(c.vhost)
	if v == nil {
		return fmt.Errorf("no vhost '%s'", c.vhost)
	}
	switch c.op {
	case opAddExchange:
		return v.applyAddExchange(c)
	case opRemoveExchange:
		return v.applyRemoveExchange(c)
	case opAddQueue:
		return t.applyAddQueue(v, c)
	case opRemoveQueue:
		return v.applyRemoveQueue(w, c)
	case opBind, opUnbind:
		return v.applyBinding(c)
	default:
		return fmt.Errorf("unknown command %d", c.op)
	}
}

// Replay applies a record that ends at the given position, unless the snapshot
// had it already.
func (t *Topology) Replay(record []byte, end journal.Position) error {
	if end <= t.last {
		return nil
	}
	t.last = end
	return t.applyAll(&codec.Reader{Rest: record[1:]})
}

// Restore loads a snapshot.
func (t *Topology) Restore(snapshot []byte) error {
	r := &codec.Reader{Rest: snapshot}
	t.last, t.nextID = journal.Position(r.Uint()), queue.ID(r.Uint())
	return t.applyAll(r)
}

func (t *Topology) applyAll(r *codec.Reader) error {
	w := t.store.Work()
	defer w.Finish()
	err := r.Err
	for err == nil && r.More() {
		c := readCommand(r)
		if err = r.Err; err == nil {
			err = t.apply(w, &c)
		}
	}
	if err != nil {
		return fmt.Errorf("stored topology: %w", err)
	}
	return nil
}

// Snapshot returns all that has been recorded, as of now. The caller must not
// change the bytes.
func (t *Topology) Snapshot() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.snapshot == nil {
		var w codec.Writer
		w.Uint(uint64(t.last))
		w.Uint(uint64(t.nextID))
		for v := range t.VHosts() {
			v.describe(func(c command) { c.write(&w) })
		}
		t.snapshot = w
	}
	return t.snapshot
}

// describe emits the commands that would rebuild what is recorded of v.
func (v *VHost) describe(emit func(command)) {
	emit(command{op: opAddVHost, vhost: v.Name})
	for x := range v.Exchanges() {
		if !reserved(x.Name) && x.Name != "" {
			emit(x.ExchangeSpec.command(v))
		}
	}
	for q := range v.Queues() {
		if q.Persists() {
			emit(q.QueueSpec.command(v, q.ID()))
		}
	}
	for x := range v.Exchanges() {
		for _, b := range x.outgoing {
			if b.recorded() {
				emit(b.command(opBind))
			}
		}
	}
}
