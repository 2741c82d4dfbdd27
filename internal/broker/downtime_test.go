package broker_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// scatter sends messages that come due an hour apart, in the order of their
// numbers, which is not that of their sending. They are some times the budget.
func scatter(t *testing.T, ch *bt.Channel, exchange, key string, count int, wait func(p *amqp.Publishing, milliseconds int64)) {
	t.Helper()
	var last *amqp.DeferredConfirmation
	for _, number := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		p := numbered(number, 200)
		wait(&p, milliseconds(number+1))
		var err error
		last, err = ch.PublishWithDeferredConfirm(exchange, key, false, false, p)
		bt.Must(t, err)
	}
	bt.Equal(t, "the last being confirmed", last.Wait(), true)
}

func TestWhatExpiredWhileDownDiesInOrderAndIsNeverDelivered(t *testing.T) {
	const count, expired = 10_000, 9_000
	for name, powerCut := range map[string]bool{"stop": false, "power cut": true} {
		t.Run(name, func(t *testing.T) {
			r := timed{newRig(t)}
			ch := r.Channel(t)
			ch.DeclareQueue("dead", bt.Durable, nil)
			ch.DeclareQueue("mortal", bt.Durable, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
			scatter(t, ch, "", "mortal", count, func(p *amqp.Publishing, ms int64) { p.Expiration = strconv.FormatInt(ms, 10) })
			r.stopFor(expired*time.Hour, powerCut)

			ch = r.Channel(t)
			c := ch.SubscribeNoAck("mortal")
			for range count - expired {
				if number := bt.NumberOf(string(bt.Receive(t, "a delivery", c.Deliveries).Body)); number < expired {
					t.Fatalf("message %d has expired, and was delivered", number)
				}
			}
			drain(t, ch, "dead", 0, expired)
			ch.WantReady("mortal", 0)
		})
	}
}

// The delayed messages are in some 150 blocks, of which nearly all have one that is due soon.
func TestAStartFindsTheFirstDelayedMessagesWithoutReadingTheRest(t *testing.T) {
	const count, due = 10_000, 300
	r := timed{newRig(t)}
	ch := r.Channel(t)
	ch.DeclareExchange("delayed", "x-delayed-message", bt.Durable, amqp.Table{"x-delayed-type": "fanout"})
	ch.Bind(ch.DeclareQueue("due", bt.Durable, nil), "delayed", "")
	scatter(t, ch, "delayed", "", count, func(p *amqp.Publishing, ms int64) { p.Headers = amqp.Table{"x-delay": ms} })

	disk := &meteredDisk{FS: r.disk}
	r.stopFor(due*time.Hour, false, func() { r.options.FS = disk })
	drain(t, r.Channel(t), "due", 0, due)
	if read, all := disk.read.Load(), int64(count*200); read > all/2 {
		t.Errorf("%d bytes were read from segments, which hold %d of bodies", read, all)
	}
	r.machine.Pass(count*time.Hour, r.Node)
	drain(t, r.Channel(t), "due", due, count)
}

// meteredDisk counts the bytes that are read from segments.
type meteredDisk struct {
	vfs.FS
	read atomic.Int64
}

type meteredFile struct {
	vfs.File
	read *atomic.Int64
}

func (d *meteredDisk) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	if err == nil && path.Dir(name) == segment.Dir {
		f = meteredFile{f, &d.read}
	}
	return f, err
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func TestATransientMessageOfAQuorumQueueAwaitsItsRetryThroughARestart(t *testing.T) {
	r := timed{newRig(t)}
	ch := r.Channel(t)
	ch.DeclareQueue("q", bt.Durable, amqp.Table{"x-queue-type": "quorum", "x-delayed-retry-min": day.Milliseconds()})
	ch.Send("", "q", amqp.Publishing{Body: []byte("m")})
	bt.Must(t, ch.Take("q", "m").Nack(false, true))
	ch.WantReady("q", 0)
	r.stopFor(2*day, false)
	r.Channel(t).WantQueue("q", "m")
}

// The power is cut as if the first replay had been delivered from, and not yet synced.
func TestAReplayThatACrashMayHaveUndoneIsMarkedRedelivered(t *testing.T) {
	for cleanStops := range 3 {
		t.Run(fmt.Sprint(cleanStops, " clean stops later"), func(t *testing.T) {
			r := newRig(t)
			ch := r.Channel(t)
			ch.WantQueue(ch.DeclareQueue("work", bt.Durable, nil))
			ch.Put(ch.DeclareQueue("old", bt.Durable, nil), "old")
			r.cutPower()
			ch = r.Channel(t)
			ch.Put(ch.DeclareQueue("new", bt.Durable, nil), "new")
			for range cleanStops {
				r.restart()
			}

			ch = r.Channel(t)
			api := r.ServeAPI(t)
			for _, name := range []string{"old", "new"} {
				_, err := bt.Request(api, http.MethodPost, "/api/queues/%2F/"+name+"/replay", `{"to_queue": "work"}`)
				bt.Must(t, err)
				bt.Equal(t, name+" being marked", ch.WantQueue("work", name)[0].Redelivered, name == "old")
			}
		})
	}
}
