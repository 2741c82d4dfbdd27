package topology

import (
	"fmt"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// This file is for the topology of a stopped node whose journal has holes.

// ShelterVHost gets the queues whose declarations are lost. Nothing says whose they
// were, so only administrators may use it.
const ShelterVHost = "leveret-recovered"

// NextID is the id that the next queue will get.
func (t *Topology) NextID() queue.ID { return t.nextID }

// unapplied returns the command of a record, unless it is malformed or the snapshot had it.
func (t *Topology) unapplied(record []byte, end journal.Position) (c command, ok bool) {
	r := &codec.Reader{Rest: record[1:]}
	c = readCommand(r)
	return c, r.Err == nil && end > t.last
}

// Suspect says what a damaged record seems to have held, or returns "".
func (t *Topology) Suspect(record []byte, end journal.Position) string {
	if c, ok := t.unapplied(record, end); ok {
		return c.String()
	}
	return ""
}

// Salvage is Replay for a record after a hole. The command was right when it was
// made, so it shows some of what the hole held: that its vhost had been created, and
// that whatever had its name had been deleted. If it still does not apply, the
// error says what is left out.
func (t *Topology) Salvage(record []byte, end journal.Position) error {
	c, ok := t.unapplied(record, end)
	if !ok {
		return nil
	}
	w := t.store.Work()
	defer w.Finish()
	if c.vhost != "" && t.VHost(c.vhost) == nil {
		t.applyPutVHost(c.vhost, new(VHostSpec))
	}
	switch v := t.VHost(c.vhost); {
	case v == nil:
	case c.op == opAddExchange, c.op == opAddAnnex:
		_ = t.apply(w, new(c.inverse())) // mostly there is none
	case c.op == opAddQueue, c.op == opRemoveQueue:
		if old := v.Queue(c.name); old != nil {
			v.removeQueue(w, old)
		}
		if q := t.store.Lookup(c.id); q != nil && q.Foundling() && c.op == opRemoveQueue {
			_, _ = q.Delete(w, 0) // it fails only on a condition
		}
	}
	if err := t.apply(w, &c); err != nil {
		return fmt.Errorf("%s: %w", &c, err)
	}
	return nil
}

// Shelter declares a queue in ShelterVHost for each of the store's foundlings.
func (t *Topology) Shelter() {
	w := t.store.Work()
	defer w.Finish()
	for _, id := range t.store.Foundlings() {
		if t.VHost(ShelterVHost) == nil {
			t.applyPutVHost(ShelterVHost, &VHostSpec{Description: "Messages of queues whose declarations were damaged"})
			for u := range t.Users() {
				if u.HasTag(TagAdministrator) {
					t.mustApply(w, document(opPutGrant, ShelterVHost, u.Name, Grant{User: u.Name, Permission: &Everything}))
				}
			}
		}
		v, spec := t.VHost(ShelterVHost), QueueSpec{Name: ShelterName(id), Type: Classic, Durable: true}
		for v.Queue(spec.Name) != nil {
			spec.Name += "+"
		}
		t.mustApply(w, spec.command(v, id, Place{}))
	}
	t.store.SettleFoundlings(w)
}

// ShelterName is what a queue is called while its own name is not known.
func ShelterName(id queue.ID) string { return fmt.Sprintf("queue-%d", id) }

// Rewind prepares a Snapshot for a journal that starts again. With forget, it is
// also for a Raft log that does.
func (t *Topology) Rewind(forget bool) {
	t.last, t.snapshot = 0, nil
	if forget {
		t.index = 0
		t.plan.Store(nil)
	}
}

var opNames = map[op]string{
	opPutVHost: "putting", opRemoveVHost: "deleting", opAddExchange: "declaring exchange", opRemoveExchange: "deleting exchange",
	opAddQueue: "declaring queue", opRemoveQueue: "deleting queue", opBind: "binding", opUnbind: "unbinding",
	opAddAnnex: "making a store for", opRemoveAnnex: "removing a store for", opPutUser: "putting user", opRemoveUser: "deleting user",
	opPutGrant: "setting the permissions of user", opPutPolicy: "putting policy", opRemovePolicy: "deleting policy",
	opPutParameter: "putting parameter", opRemoveParameter: "deleting parameter",
}

// String says what the command does, without its document, which may hold a password's hash.
func (c *command) String() string {
	what, known := opNames[c.op]
	switch {
	case !known:
		return ""
	case c.op == opPutVHost, c.op == opRemoveVHost:
		return fmt.Sprintf("%s vhost '%s'", what, c.vhost)
	case c.op == opBind, c.op == opUnbind:
		return fmt.Sprintf("%s '%s' to exchange '%s' with key '%s' in vhost '%s'", what, c.name, c.source, c.key, c.vhost)
	case c.op == opAddQueue, c.op == opAddAnnex:
		return fmt.Sprintf("%s '%s' in vhost '%s', which is %s", what, c.name, c.vhost, ShelterName(c.id))
	case c.vhost == "":
		return fmt.Sprintf("%s '%s'", what, c.name)
	}
	return fmt.Sprintf("%s '%s' in vhost '%s'", what, c.name, c.vhost)
}
