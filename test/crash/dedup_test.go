package crash_test

import (
	"fmt"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// offer takes in a persistent message for unique, which may have been sent before.
// It is there once at most, and once at least from when any copy is confirmed.
func (o *oracle) offer(m message, again, sure bool) {
	id := copyID{m.number, unique}
	if !o.offered[m.number] {
		o.offered[m.number] = true
		o.put(m, unique, yes, sure)
		o.with(id, func(f *fate) { f.unconfirmed = !sure })
	} else if f := o.copies[id]; f == nil || !f.unconfirmed {
		return
	} else if sure {
		f.owed, f.unconfirmed = true, false
	}
	o.with(id, func(f *fate) { f.late = f.late || again })
}

// resend publishes again the latest of what was sent to unique, whatever became
// of it: as a careful publisher does after a crash, and a careless one at any time.
func (c *client) resend() error {
	return c.publishConfirmed(c.resendable[max(len(c.resendable)-bt.Pick(c.rng, 2, 8), 0):])
}

// sendTwice has a duplicate answered, on another channel, while nobody has yet
// been told of its original.
func (c *client) sendTwice() error {
	p := publication{message: c.newMessage(true), queue: unique}
	p.size = min(p.size, 1<<10) // Open transactions may take only half of the budget.
	c.begin(fmt.Sprintf("publish %+v, and do not wait", p), p.effect)
	if _, err := c.send(c.confirming, p); err != nil {
		return err
	}
	return c.ask(c.begin(fmt.Sprintf("commit %+v again", p), p.effect), func() error {
		if _, err := c.send(c.transacting, p); err != nil {
			return err
		}
		return c.transacting.TxCommit()
	})
}
