package topology

import "github.com/leveret-mq/leveret/internal/store/journal"

// Seed gives a new node its first vhost, and a first user who may do anything
// there. It comes in place of Restore.
func (t *Topology) Seed(vhost string, first User) {
	spec := VHostSpec{Description: "Default virtual host"}
	t.mustApply(nil, document(opPutVHost, vhost, "", spec))
	t.mustApply(nil, document(opPutUser, "", first.Name, first))
	t.mustApply(nil, document(opPutGrant, vhost, first.Name, Grant{User: first.Name, Permission: &Everything}))
}

// Everything is the permission that allows it all.
var Everything = Permission{Configure: ".*", Write: ".*", Read: ".*"}

// Start ends recovery: from here on, commands go to j. It drops the exchanges
// that do not outlive a restart.
func (t *Topology) Start(j *journal.Journal) {
	w := t.store.Work()
	defer w.Finish()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.journal = j; t.cluster != nil {
		return // one node's restart is not the cluster's
	}
	for v := range t.VHosts() {
		kept := v.survivors()
		for x := range v.Exchanges() {
			if !kept[x] {
				_, _ = t.commit(w, command{op: opRemoveExchange, vhost: v.Name, name: x.Name}, true) // only a cluster fails
			}
		}
	}
}

// survivors returns the exchanges that a restart keeps: the durable ones, and
// those that something durable depends on, delayed messages included. Dropping part of a durable
// route would lose messages with no one having changed anything.
func (v *VHost) survivors() map[*Exchange]bool {
	kept := map[*Exchange]bool{}
	forward, backward := map[*Exchange][]*Exchange{}, map[*Exchange][]*Exchange{}
	link := func(from, to *Exchange) {
		forward[from], backward[to] = append(forward[from], to), append(backward[to], from)
		if from.Durable {
			kept[to] = true
		}
	}
	for x := range v.Exchanges() {
		if waiting := v.Annex(x.Delays()); x.Durable || waiting != nil && waiting.Stats().Disk > 0 {
			kept[x] = true
		}
		if name, ok := x.Alternate(); ok && v.Exchange(name) != nil {
			link(x, v.Exchange(name))
		}
		for _, b := range x.outgoing {
			if b.Exchange != nil {
				link(x, b.Exchange)
			}
			if b.Queue != nil || b.Exchange.Durable {
				kept[x] = true
			}
		}
	}
	for q := range v.Queues() {
		if s := q.Settings(); s.DeadLetters && v.Exchange(s.DeadLetterExchange) != nil {
			kept[v.Exchange(s.DeadLetterExchange)] = true
		}
	}
	// So does an exchange in the middle of a chain between two of those.
	fed, feeding := reach(kept, forward), reach(kept, backward)
	for x := range fed {
		kept[x] = feeding[x]
	}
	return kept
}

// reach returns the exchanges that the links lead to from any of start.
func reach(start map[*Exchange]bool, links map[*Exchange][]*Exchange) map[*Exchange]bool {
	reached := map[*Exchange]bool{}
	var pending []*Exchange
	for x := range start {
		pending = append(pending, x)
	}
	for len(pending) > 0 {
		x := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !reached[x] {
			reached[x] = true
			pending = append(pending, links[x]...)
		}
	}
	return reached
}
