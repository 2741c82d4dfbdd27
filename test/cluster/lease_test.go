package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// A node that is getting its first copy of the topology is not waited for, so it must
// not take publishes on the strength of a copy that changes have passed meanwhile.
func TestARejoiningNodeTakesNoPublishWithoutEveryAcknowledgedChange(t *testing.T) {
	bt.Seeds(t, 40, 4, func(t *testing.T, rng *rand.Rand) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, rng)
			w.startAll()
			fresh, ch := w.machines[1], w.machines[0].channel()
			fresh.wipe()
			time.Sleep(3 * time.Second)
			var declared atomic.Int64
			var err error
			declarer := newCrew(t)
			declarer.Go(func() {
				for err == nil && declarer.ctx.Err() == nil {
					if _, err = ch.QueueDeclare(fmt.Sprint(declared.Load()+1), true, false, false, false, nil); err == nil {
						declared.Add(1)
					}
				}
			})
			time.Sleep(100 * time.Millisecond)
			fresh.start()
			current := false
			for range 2000 {
				time.Sleep(time.Millisecond)
				last := fmt.Sprint(declared.Load())
				if current = fresh.node().Current(); current && fresh.queue(last) == nil {
					t.Errorf("it takes publishes, and does not know queue %s", last)
					break
				}
			}
			declarer.stop()
			bt.Must(t, err)
			bt.Equal(t, "whether it takes publishes in the end", current, true)
		})
	})
}
