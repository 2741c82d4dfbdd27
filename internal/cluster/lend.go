package cluster

import (
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

// loan asks, on a lane of its own, for some messages of a replica. The answer is
// record frames of deliveries, and then an empty document.
type loan struct {
	Queue      queue.ID
	First, End queue.Ref
}

// Borrow implements queue.Remote.
func (p *port) Borrow(q *queue.Queue, first, end queue.Ref, take func(queue.Delivery) (enough bool)) error {
	n, plan := p.n, p.n.plan.Load()
	if plan == nil || plan.group(p.site.group) == nil {
		return queue.ErrUnavailable
	}
	planned, holders, answered := plan.group(p.site.group), 0, 0
	for _, m := range plan.Members {
		if !planned.uses(m.Number) {
			continue
		}
		if holders++; m.Name == n.Name {
			answered++
		} else if n.IsUp(m.Name) {
			enough, err := n.borrow(m, loan{q.ID(), first, end}, take)
			if enough {
				return nil
			}
			if err == nil {
				answered++
			}
		}
	}
	if 2*answered <= holders {
		return fmt.Errorf("%w: %d of %d replicas have answered", queue.ErrUnavailable, answered, holders)
	}
	return nil
}

func (n *Node) borrow(from Member, what loan, take func(queue.Delivery) bool) (enough bool, err error) {
	l, _, err := n.dial(from.Name, from.Address, laneLoan)
	if err != nil {
		return false, err
	}
	defer l.close()
	l.sendJSON(what)
	for {
		kind, payload, err := l.receive()
		if err != nil || kind != frameRecord {
			return false, err
		}
		for r := (&codec.Reader{Rest: payload}); r.More(); {
			d := queue.ReadDelivery(r)
			if r.Err != nil {
				return false, r.Err
			}
			if take(d) {
				return true, nil
			}
		}
	}
}

func (n *Node) lend(l *link) error {
	var what loan
	if err := l.receiveJSON(&what); err != nil {
		return err
	}
	q := n.store.Lookup(what.Queue)
	if q == nil {
		return errors.New("there is no such queue")
	}
	err := q.Lend(what.First, what.End, func(deliveries []byte) error {
		l.sendBytes(frameRecord, deliveries)
		return l.flush()
	})
	if err != nil {
		return err
	}
	l.sendJSON(struct{}{})
	return l.flush()
}
