package broker_test

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

// idleDisk is what an empty rig may keep: the journal's file and its reserve.
const idleDisk = 600 * kib

// withBacklog returns a rig, a channel, and a queue whose backlog is on disk.
func withBacklog(t *testing.T) (*rig, *bt.Channel, string) {
	t.Helper()
	r := newRig(t)
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	fill(t, ch, queue, backlog, backlogBody)
	if used := r.diskUsed(); used < backlog*backlogBody {
		t.Fatalf("the backlog takes only %d bytes of disk", used)
	}
	return r, ch, queue
}

func TestDiskIsGivenBack(t *testing.T) {
	for name, empty := range map[string]func(t *testing.T, r *rig, ch *bt.Channel, queue string){
		"after a drain": func(t *testing.T, _ *rig, ch *bt.Channel, queue string) { drain(t, ch, queue, 0, backlog) },
		"after a purge": func(t *testing.T, _ *rig, ch *bt.Channel, queue string) {
			bt.Equal(t, "purged", ch.Purge(queue), backlog)
		},
		"after a delete": func(t *testing.T, _ *rig, ch *bt.Channel, queue string) {
			bt.Equal(t, "deleted", ch.Delete(queue), backlog)
		},
		"after a purge and a power cut": func(_ *testing.T, r *rig, ch *bt.Channel, queue string) {
			ch.Purge(queue)
			r.cutPower()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, ch, queue := withBacklog(t)
			empty(t, r, ch, queue)
			wantAtMost(t, "the disk in use", r.diskUsed, idleDisk)
		})
	}
}

func TestOldUnackedMessagesDoNotPinTheirSegments(t *testing.T) {
	const every = 12 // Each block has at least one.
	for name, then := range map[string]func(r *rig){"in one run": func(*rig) {}, "across a restart": func(r *rig) { r.restart() }} {
		t.Run(name, func(t *testing.T) {
			r, ch, queue := withBacklog(t)
			c := ch.Subscribe(queue, nil)
			for i := range backlog {
				if d := next(t, c, i); i%every != 0 {
					bt.Must(t, d.Ack(false))
				}
			}
			c.Cancel()
			then(r)
			wantAtMost(t, "the disk in use", r.diskUsed, idleDisk+2*backlog/every*backlogBody)

			r.cutPower()
			c = r.Channel(t).SubscribeNoAck(queue)
			for i := 0; i < backlog; i += every {
				next(t, c, i)
			}
			c.Cancel()
		})
	}
}

func TestTrafficThatIsConsumedDoesNotGrowTheDisk(t *testing.T) {
	r := newRig(t)
	ch := r.Channel(t)
	queue, idle := ch.Queue(nil), ch.Queue(nil)
	ch.Put(idle, "old")
	const round = 256
	for range 2 * backlog / round {
		fill(t, ch, queue, round, backlogBody)
		drain(t, ch, queue, 0, round)
		if used := r.diskUsed(); used > 6*r.options.Sizes.Checkpoint {
			t.Fatalf("%d bytes of disk are in use", used)
		}
	}
	r.cutPower()
	r.Channel(t).WantQueue(idle, "old")
}

func wantBlocked(t *testing.T, notices <-chan amqp.Blocking, want amqp.Blocking) {
	t.Helper()
	bt.Equal(t, "the notice", bt.Receive(t, "connection.blocked or unblocked", notices), want)
}

var (
	blockedForDisk = amqp.Blocking{Active: true, Reason: broker.AlarmDisk}
	unblocked      = amqp.Blocking{}
)

func TestPublishersThatFillTheDiskAreBlockedUntilConsumersDrainIt(t *testing.T) {
	r := newRig(t)
	r.disk.SetCapacity(backlog * backlogBody)
	publisher, ch := r.Channel(t), r.Channel(t)
	notices := publisher.Conn.NotifyBlocked(make(chan amqp.Blocking, 1000))
	queue := ch.Queue(nil)
	done := fillAside(publisher, queue, backlog, backlogBody)
	wantBlocked(t, notices, blockedForDisk)
	drain(t, ch, queue, 0, backlog)
	wantBlocked(t, notices, unblocked)
	bt.Must(t, bt.Receive(t, "the confirms", done))
}

// Another program can take every last byte, which leaves no room for the
// checkpoint that would give space back.
func TestDiskThatSomeoneElseFillsRecoversOnceDrained(t *testing.T) {
	for name, settle := range map[string]func(r *rig){
		"while busy": func(*rig) {},
		"while idle": func(r *rig) {
			r.restart()
			wantAtMost(r.t, "the journal's files", func() int64 { return int64(len(r.files("journal"))) }, 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, _, queue := withBacklog(t)
			settle(r)
			r.disk.SetCapacity(r.diskUsed())
			bt.Eventually(t, "the number of alarms", func() int { return len(r.Core.Alarms()) }, 1)
			publisher, ch := r.Channel(t), r.Channel(t)
			notices := publisher.Conn.NotifyBlocked(make(chan amqp.Blocking, 1000))
			later := ch.Queue(nil)
			done := fillAside(publisher, later, 1, backlogBody)
			wantBlocked(t, notices, blockedForDisk)

			drain(t, ch, queue, 0, backlog)
			wantBlocked(t, notices, unblocked)
			bt.Must(t, bt.Receive(t, "the confirm", done))
			r.cutPower()
			ch = r.Channel(t)
			ch.WantQueue(queue)
			drain(t, ch, later, 0, 1)
		})
	}
}

// Each round of tidying reads the machine's clock, which is how this counts them.
func TestAnIdleNodeStopsTidyingUntilSomethingIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var readings atomic.Int64
		began := time.Now()
		core, err := broker.Open(broker.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), MemoryBudget: mib, Machine: func() clock.Machine {
			readings.Add(1)
			return clock.Machine{Wall: time.Now().UnixNano(), Boot: "one", Uptime: time.Since(began)}
		}})
		bt.Must(t, err)
		defer core.Close()
		within := func(d time.Duration) int64 {
			before := readings.Load()
			time.Sleep(d)
			return readings.Load() - before
		}
		within(time.Minute)
		bt.Equal(t, "the rounds in an idle hour", within(time.Hour), 0)
		_, err = core.Topology().PutVHost("new", func(*topology.VHostSpec, bool) error { return nil })
		bt.Must(t, err)
		bt.Equal(t, "whether a write led to a round", within(time.Minute) > 0, true)
		bt.Equal(t, "the rounds in the next hour", within(time.Hour), 0)
	})
}
