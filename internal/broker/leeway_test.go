package broker_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func TestALightPublisherGoesOnWhileHeavyOnesWaitForTheDisk(t *testing.T) {
	t.Parallel()
	const budget = 16 * mib
	r := newRigWith(t, budget, broker.Sizes{JournalFile: mib, Block: 16 * kib})
	slow := make(chan struct{})
	catchUp := sync.OnceFunc(func() { close(slow) })
	defer catchUp()
	r.disk.SetHook(func(op vfs.Op, name string) error {
		if op == vfs.OpWrite && strings.HasPrefix(name, segment.Dir) {
			<-slow
		}
		return nil
	})
	heavy, light := r.Channel(t), r.Channel(t)
	hoard, queue := heavy.Queue(nil), light.Queue(nil)
	done := fillAside(heavy, hoard, backlog, backlogBody)
	bt.Eventually(t, "whether the pager is behind", r.Core.Store().Behind, true)

	for range 10 {
		fill(t, light, queue, 1, kib)
		drain(t, light, queue, 0, 1)
	}

	takeAll := func(size int) (bytes int) {
		for own := new(broker.Leeway); r.Core.AdmitsLittle(own, size); {
			bytes += size
		}
		return bytes
	}
	bt.Equal(t, "the leeway for large messages", takeAll(32*kib), 0)
	bt.Equal(t, "one publisher's leeway", takeAll(kib), budget/256)
	r.Core.BlockPublishers(true)
	bt.Equal(t, "the leeway under an alarm", takeAll(kib), 0)
	r.Core.BlockPublishers(false)
	others := takeAll(kib) + takeAll(kib) + takeAll(kib)
	bt.Equal(t, "whether what the others had is more than was left", others > budget/64-budget/256-10*kib, false)
	bt.Equal(t, "the leeway of one more", takeAll(kib), 0)

	late := fillAside(light, queue, 1, kib)
	catchUp()
	bt.Must(t, bt.Receive(t, "the light publisher's confirm", late))
	bt.Must(t, bt.Receive(t, "the heavy publisher's confirms", done))
	drain(t, light, hoard, 0, backlog)
}
