package topology

import (
	"bytes"
	"encoding/json"
	"errors"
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
//	snapshot: position of the last command | next queue id | Raft index | command ...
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
	opPutPlan
)

type flags byte

const (
	flagDurable flags = 1 << iota
	flagAutoDelete
	flagInternal
	flagToExchange // a binding's destination, or an annex's source, is an exchange
	flagOperator
	flagExclusive
	flagIfUnused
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
	source    string // of a queue, its place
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

// withDocument decodes the command's document and applies it. Where both have a
// name, the command's counts.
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

func (c *command) encode() []byte {
	var w codec.Writer
	c.write(&w)
	return w
}

func readCommand(r *codec.Reader) command {
	return command{
		op: op(r.Byte()), flags: flags(r.Byte()), id: queue.ID(r.Uint()),
		vhost: r.Text(), name: r.Text(), kind: r.Text(), source: r.Text(), key: r.Text(),
		arguments: wire.Table(r.Text()),
	}
}

// commit records c, if it is about something that a restart may keep, and applies
// it. It returns the position at which all that is recorded is durable. Only in a
// cluster can it fail, and there it lets go of the lock while it waits.
func (t *Topology) commit(w *queue.Work, c command, recorded bool) (journal.Position, error) {
	if t.cluster != nil {
		t.mu.Unlock()
		defer t.mu.Lock()
		return 0, t.cluster.Propose(c.encode(), c.owner)
	}
	if c.op == opAddQueue || c.op == opAddAnnex {
		c.id = t.nextID
	}
	if recorded {
		t.record(c)
	}
	t.mustApply(w, c)
	return t.last, nil
}

func (t *Topology) record(c command) {
	t.last, t.snapshot = t.journal.Append(append([]byte{RecordKind}, c.encode()...)), nil
}

func (t *Topology) mustApply(w *queue.Work, c command) {
	if err := t.apply(w, &c); err != nil {
		panic("topology: a command that was checked does not apply: " + err.Error())
	}
}

func conflicted(err error) bool { return errors.Is(err, errConflict) }

// apply changes the state. It fails only on a command that was not decided
// against this state: another node's came first, or stored data is damaged.
func (t *Topology) apply(w *queue.Work, c *command) error {
	defer t.version.Add(1)
	switch c.op {
	case opPutVHost:
		return withDocument(c, func(spec *VHostSpec) error { t.applyPutVHost(c.vhost, spec); return nil })
	case opPutUser:
		return withDocument(c, func(u *User) error { u.Name = c.name; t.users.put(c.name, u); return nil })
	case opPutParameter:
		return withDocument(c, func(p *Parameter) error { p.Name = c.name; t.parameters.put(c.name, p); return nil })
	case opPutPlan:
		if old := t.plan.Load(); old != nil && c.id != old.id+1 {
			return errConflict
		}
		t.plan.Store(c)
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
		v.applyRemoveQueue(w, c)
	case opBind, opUnbind:
		return v.applyBinding(c)
	case opPutGrant:
		if t.User(c.name) == nil {
			return missing("user", c.name)
		}
		return withDocument(c, func(g *Grant) error { g.User = c.name; return v.applyGrant(g) })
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
		return t.applyAddAnnex(v, c)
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
	t.last, t.nextID, t.index = journal.Position(r.Uint()), queue.ID(r.Uint()), r.Uint()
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
		w.Uint(t.index)
		t.describe(func(c command) { c.write(&w) })
		t.snapshot = w
	}
	return t.snapshot
}

// describe emits the commands that would rebuild what is recorded. In a cluster,
// that is everything.
func (t *Topology) describe(emit func(command)) {
	if plan := t.plan.Load(); plan != nil {
		emit(*plan)
	}
	for u := range t.Users() {
		emit(document(opPutUser, "", u.Name, u))
	}
	for p := range t.Parameters() {
		emit(document(opPutParameter, "", p.Name, p))
	}
	for v := range t.VHosts() {
		v.describe(t.cluster != nil, emit)
	}
}

func (v *VHost) describe(all bool, emit func(command)) {
	emit(document(opPutVHost, v.Name, "", v.Spec()))
	for g := range v.Grants() {
		emit(document(opPutGrant, v.Name, g.User, g))
	}
	for _, p := range v.Policies() {
		emit(p.command(v))
	}
	for x := range v.Exchanges() {
		if !x.BuiltIn() {
			emit(x.command(v))
		}
	}
	for q := range v.Queues() {
		if all || q.Persists() {
			emit(q.command(v, q.ID(), q.Place))
		}
	}
	for q := range v.Annexes() {
		if all || q.Persists() {
			emit(q.Annex.command(opAddAnnex, v, q.ID(), q.Durable, q.Place))
		}
	}
	for x := range v.Exchanges() {
		for _, b := range x.outgoing {
			if all || b.recorded() {
				emit(b.command(opBind))
			}
		}
	}
}
