package queue

import (
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/codec"
)

// Damage on one node's disk must not cost a replicated queue anything: if the
// replica let those messages go and came to lead, the others would follow suit.
// So it borrows them from the other replicas, which know them by the same refs,
// and writes the block again. Only what most replicas lack is given up.

// mend returns u, the damaged copy of the block that begins at first, with what
// the other replicas can supply. It takes u over.
func (q *Queue) mend(first Ref, from saved, u unpacked) (unpacked, error) {
	missing := q.lacking(first, from, &u)
	if len(missing) == 0 {
		u.soundRows = from.rows // what is damaged has been settled
		return u, nil
	}
	var found []Delivery
	wanted, size := len(missing), u.used
	err := q.replica.remote.Borrow(q, first, from.end, func(d Delivery) (enough bool) {
		if missing[d.Ref] {
			delete(missing, d.Ref)
			found, size = append(found, d), size+d.Size()
		}
		return len(missing) == 0
	})
	if err != nil {
		u.release()
		return unpacked{}, fmt.Errorf("%s has %d damaged messages in %s, and its other replicas cannot be asked for them: %w",
			q.owner, wanted, from.File.Name(), err)
	}
	if len(found) == 0 {
		return u, nil
	}

	slots := int(from.end-first) * slotSize
	damaged := u.contents
	u.data = q.store.pool.Get(size + slots)
	copy(u.data.B, damaged.data.B[:u.used])
	copy(u.data.B[len(u.data.B)-slots:], damaged.data.B[len(damaged.data.B)-slots:])
	damaged.release()
	for _, d := range found {
		u.setSlot(int(d.Ref-first), u.used, len(d.Body))
		u.used += d.PutHead(u.data.B[u.used:])
		u.used += copy(u.data.B[u.used:], d.Body)
		u.note(first, d.Ref, d.Deadline)
	}
	u.unordered = u.unordered || u.earliest != never // they were not noted in their order
	if len(missing) == 0 {
		u.soundRows = from.rows
		err = q.rewrite(first, from, &u)
	}
	q.store.log.Warn("damaged messages were found on disk, and replaced from another replica",
		"queue", q.owner.String(), "messages", len(found), "file", from.File.Name(), "offset", from.Offset, "rewritten", err == nil && len(missing) == 0)
	return u, nil
}

// lacking returns the live messages of a saved block that u does not have.
func (q *Queue) lacking(first Ref, from saved, u *unpacked) map[Ref]bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	missing := map[Ref]bool{}
	for s := range spansOf(first, from.end) {
		for _, live := range q.split(s) {
			for r := range live.refs() {
				if !u.has(first, r) {
					missing[r] = true
				}
			}
		}
	}
	return missing
}

// rewrite replaces a block's damaged extent with u, which has all that is live.
func (q *Queue) rewrite(first Ref, from saved, u *unpacked) error {
	q.store.saveMu.Lock()
	defer q.store.saveMu.Unlock()
	q.mu.Lock()
	b := q.firstBetween(first, from.end)
	if b == nil || b.saved != from || b.dirty() {
		q.mu.Unlock()
		return nil
	}
	im := b.image(u.retain())
	q.mu.Unlock()
	return q.write(b, im)
}

// Lend calls send with the sound messages first up to end that a replica holds,
// for ReadDelivery, a block at a time. They are valid during the call. It fails
// if the replica has not got that far, since what it lacks then proves nothing.
func (q *Queue) Lend(first, end Ref, send func(deliveries []byte) error) error {
	reached := slices.ContainsFunc(q.Reach(), func(next Ref) bool { return next.level() == first.level() && next >= end })
	scan := Scan{q: q, live: true, asIs: true, levels: []stretch{{first, end}}}
	var w codec.Writer
	err := scan.each(func(found []Sighting) error {
		w = w[:0]
		for i := range found {
			AppendDelivery(&w, &found[i].Delivery)
		}
		return send(w)
	})
	if err == nil && !reached {
		return ErrUnavailable
	}
	return err
}
