package topology

import (
	"bytes"
	"encoding/json"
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
// A field that an op does not use is empty. The arguments are a field table,
// or for the ops that put a document, that document in JSON.
const RecordKind = 'T'

// The values of ops and flags are stored.
type op byte

const (
	opPutVHost op = iota + 1
	opRemoveVHost
	opAddExchange
	opRemoveExchange
	opAddQueue
	opRemoveQueue
	opBind
	opUnbind
	opAddAnnex
	opRemoveAnnex
	opPutUser
	opRemoveUser
	opPutGrant
	opPutPolicy
	opRemovePolicy
	opPutParameter
	opRemoveParameter
)

type flags byte

const (
	flagDurable flags = 1 << iota
	flagAutoDelete
	flagInternal
	flagToExchange // a binding's destination, or an annex's source, is an exchange
	flagOperator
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

func document(op op, vhost, name string, value any) command {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic("topology: a document that was checked cannot be encoded: " + err.Error())
	}
	return command{op: op, vhost: vhost, name: name, arguments: encoded}
}

// withDocument decodes the command's document and applies it.
func withDocument[T any](c *command, apply func(*T) error) error {
	decoder := json.NewDecoder(bytes.NewReader(c.arguments))
	decoder.UseNumber()
	value := new(T)
	if err := decoder.Decode(value); err != nil {
		return err
	}
	return apply(value)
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
	defer t.version.Add(1)
	switch c.op {
	case opPutVHost:
		return withDocument(c, func(spec *VHostSpec) error { t.applyPutVHost(c.vhost, spec); return nil })
	case opPutUser:
		return withDocument(c, func(u *User) error { t.users.put(c.name, u); return nil })
	case opPutParameter:
		return withDocument(c, func(p *Parameter) error { t.parameters.put(c.name, p); return nil })
	case opRemoveUser:
		t.applyRemoveUser(c.name)
	case opRemoveParameter:
		t.parameters.remove(c.name)
	default:
		v := t.VHost(c.vhost)
		if v == nil {
			return missing("vhost", c.vhost)
		}
		return t.applyIn(w, v, c)
	}
	return nil
}

func (t *Topology) applyIn(w *queue.Work, v *VHost, c *command) error {
	switch c.op {
	case opAddExchange:
		return v.applyAddExchange(c)
	case opRemoveExchange:
		return v.applyRemoveExchange(w, c)
	case opAddQueue:
		return t.applyAddQueue(v, c)
	case opRemoveQueue:
		return v.applyRemoveQueue(w, c)
	case opBind, opUnbind:
		return v.applyBinding(c)
	case opPutGrant:
		return withDocument(c, v.applyGrant)
	case opPutPolicy:
		return withDocument(c, func(p *Policy) error {
			err := p.Check()
			if err == nil {
				v.replacePolicy(w, v.Policy(p.Name, p.Operator), p)
			}
			return err
		})
	case opRemovePolicy:
		v.replacePolicy(w, v.Policy(c.name, c.has(flagOperator)), nil)
	case opAddAnnex:
		t.applyAddAnnex(v, c)
	case opRemoveAnnex:
		v.removeAnnex(w, c.annex())
	case opRemoveVHost:
		t.applyRemoveVHost(w, v)
	default:
		return fmt.Errorf("unknown command %d", c.op)
	}
	return nil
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
		emit := func(c command) { c.write(&w) }
		for u := range t.Users() {
			emit(document(opPutUser, "", u.Name, u))
		}
		for p := range t.Parameters() {
			emit(document(opPutParameter, "", p.Name, p))
		}
		for v := range t.VHosts() {
			v.describe(emit)
		}
		t.snapshot = w
	}
	return t.snapshot
}

// describe emits the commands that would rebuild what is recorded of v.
func (v *VHost) describe(emit func(command)) {
	emit(document(opPutVHost, v.Name, "", v.Spec()))
	for g := range v.Grants() {
		emit(document(opPutGrant, v.Name, g.User, g))
	}
	for _, p := range v.Policies() {
		emit(document(opPutPolicy, v.Name, p.Name, p))
	}
	for q := range v.Annexes() {
		if q.Persists() {
			emit(q.Annex.command(opAddAnnex, v, q.ID(), true))
		}
	}
	for x := range v.Exchanges() {
		if !x.BuiltIn() {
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
