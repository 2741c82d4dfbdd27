package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/queue"
)

// In a cluster each change takes a round of consensus, and concurrent ones share
// it. Quorum queues that are declared at one moment go to the same nodes, though,
// so the number at a time stays a small part of those that have been made.
const (
	mostAtOnce  = 256
	rampDivisor = 12
)

// independent are the sections whose changes may be made in any order.
var independent = []string{"exchanges", "queues", "bindings"}

var errCancelled = errors.New("the import was cancelled, and can be repeated")

func (p *plan) carryOut() error {
	w := p.broker.Work()
	defer w.Finish()
	steps := slices.Concat(p.steps, p.limits)
	for section, done := "", 0; len(steps) > 0; {
		select {
		case <-p.Cancel:
			return errCancelled
		default:
		}
		if section != steps[0].section {
			section, done = steps[0].section, 0
		}
		n := 1
		if p.broker.Cluster() != nil && slices.Contains(independent, section) {
			for n < min(len(steps), done/rampDivisor, mostAtOnce) && steps[n].section == section {
				n++
			}
		}
		if err := p.takeTogether(w, steps[:n]); err != nil {
			return err
		}
		steps, done = steps[n:], done+n
	}
	return p.broker.Await(p.topology.Settled(), nil)
}

func (p *plan) takeTogether(w *queue.Work, steps []step) error {
	if len(steps) == 1 {
		return steps[0].take(w)
	}
	var all sync.WaitGroup
	errs := make([]error, len(steps))
	for i, s := range steps {
		all.Go(func() {
			own := p.broker.Work()
			defer own.Finish()
			errs[i] = s.take(own)
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}

func (s step) take(w *queue.Work) error {
	if _, err := s.change(w); err != nil {
		return fmt.Errorf("the import stopped at %s, which was sound when it was checked, and can be repeated: %w", s.origin, err)
	}
	w.Flush()
	return nil
}
