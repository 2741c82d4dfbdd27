package broker_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wire"
)

var errDisk = errors.New("input/output error")

// failAll fails each such operation on the files whose names have the prefix,
// until the hook is removed. It returns how often it has.
func (r *rig) failAll(op vfs.Op, prefix string) *atomic.Int64 {
	failures := new(atomic.Int64)
	r.disk.SetHook(func(called vfs.Op, name string) error {
		if called != op || !strings.HasPrefix(name, prefix) {
			return nil
		}
		failures.Add(1)
		return errDisk
	})
	return failures
}

// flip changes one byte in each segment that holds the text, at that distance from it.
func (r *rig) flip(text []byte, distance int) {
	r.t.Helper()
	for _, name := range r.files(segment.Dir) {
		data, err := vfs.ReadFile(r.disk, name)
		bt.Must(r.t, err)
		if at := bytes.Index(data, text); at >= 0 {
			data[at+distance] ^= 0x10
			bt.Must(r.t, vfs.WriteAtomic(r.disk, name, data))
		}
	}
}

// survivors consumes a backlog up to its last message, and returns the numbers
// that it lacks. What it has must be whole and in order.
func survivors(t *testing.T, ch *bt.Channel, queue string, count int) (missing []int) {
	t.Helper()
	c := ch.SubscribeNoAck(queue)
	for expected := 0; expected < count; expected++ {
		number := bt.NumberOf(string(bt.Receive(t, "a delivery", c.Deliveries).Body))
		if number < expected {
			t.Fatalf("got message %d, want %d or a later one", number, expected)
		}
		for ; expected < number; expected++ {
			missing = append(missing, expected)
		}
	}
	c.Cancel()
	return missing
}

const smallBacklog = 2000

func withSmallBacklog(t *testing.T) (*rig, string) {
	t.Helper()
	r := newRig(t)
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	fill(t, ch, queue, smallBacklog, backlogBody)
	return r, queue
}

func TestFlippedByteInASegmentCostsOneMessage(t *testing.T) {
	const victim = 1234
	for name, distance := range map[string]int{"in the body": 500, "in the properties": -1, "in the routing key": -8} {
		t.Run(name, func(t *testing.T) {
			r, queue := withSmallBacklog(t)
			r.restart(func() { r.flip(bt.Body(victim, backlogBody), distance) })
			bt.Equal(t, "the messages lost", survivors(t, r.Channel(t), queue, smallBacklog), []int{victim})

			copies := r.files(vfs.DamagedDir)
			bt.Equal(t, "the number of copies set aside", len(copies), 1)
			r.wantLogged("damaged messages", queue, "messages=1 ", copies[0])
			kept, err := vfs.ReadFile(r.disk, copies[0])
			bt.Must(t, err)
			if !bytes.Contains(kept, bt.Body(victim, 400)) {
				t.Errorf("%s does not hold the damaged message", copies[0])
			}
			stats := r.Stats(t, queue)
			bt.Equal(t, "ready, and bytes", [2]int64{int64(stats.Ready), stats.Bytes}, [2]int64{})
		})
	}
}

// Consumers are the cure for a full disk, so the copy must not hold them up.
func TestDamageOnAFullDiskDoesNotStopTheQueue(t *testing.T) {
	const victim = 1234
	r, queue := withSmallBacklog(t)
	r.restart(func() { r.flip(bt.Body(victim, backlogBody), 500) })
	r.disk.SetCapacity(r.diskUsed())
	bt.Equal(t, "the messages lost", survivors(t, r.Channel(t), queue, smallBacklog), []int{victim})
	r.wantLogged("damaged messages", `copy="none: `)
}

func TestMissingSegmentIsReportedAndCostsOnlyItsMessages(t *testing.T) {
	r, queue := withSmallBacklog(t)
	var gone string
	var held []byte
	r.restart(func() {
		for _, gone = range r.files(segment.Dir) {
			var err error
			held, err = vfs.ReadFile(r.disk, gone)
			if bt.Must(t, err); bytes.Contains(held, bt.Body(smallBacklog/3, backlogBody)) {
				break
			}
		}
		bt.Must(t, r.disk.Remove(gone))
	})
	missing := survivors(t, r.Channel(t), queue, smallBacklog)
	if !slices.Contains(missing, smallBacklog/3) {
		t.Fatalf("the messages lost are %v", missing)
	}
	for _, number := range missing {
		if !bytes.Contains(held, bt.Body(number, backlogBody)) {
			t.Fatalf("message %d is lost, and was not in %s", number, gone)
		}
	}
	r.wantLogged("segments are missing", "their file is missing", "leveret check", queue, gone)
	bt.Equal(t, "the copies set aside", r.Core.DamagedCopies(), nil)
}

func TestFailedReadIsTriedAgain(t *testing.T) {
	r, queue := withSmallBacklog(t)
	r.restart()
	r.failAll(vfs.OpRead, segment.Dir)
	c := r.Channel(t).SubscribeNoAck(queue)
	r.wantLogged("cannot read messages back", errDisk.Error())
	r.disk.SetHook(nil)
	for i := range smallBacklog {
		next(t, c, i)
	}
}

func TestFailedSegmentWriteBlocksPublishersUntilItWorks(t *testing.T) {
	r := newRig(t)
	ch := r.Channel(t)
	queue, notices := ch.Queue(nil), ch.Conn.NotifyBlocked(make(chan amqp.Blocking, 1000))
	r.failAll(vfs.OpWrite, segment.Dir)
	done := fillAside(ch, queue, smallBacklog, backlogBody)
	wantBlocked(t, notices, blockedForDisk)
	r.disk.SetHook(nil)
	bt.Must(t, bt.Receive(t, "the confirms", done))
	r.cutPower()
	drain(t, r.Channel(t), queue, 0, smallBacklog)
}

func TestFailedCheckpointIsTriedAgain(t *testing.T) {
	for op, prefix := range map[vfs.Op]string{vfs.OpWrite: manifest.Name, vfs.OpRename: manifest.Name, vfs.OpSyncDir: segment.Dir} {
		t.Run(op.String(), func(t *testing.T) {
			r := newRig(t)
			ch := r.Channel(t)
			queue := ch.Queue(nil)
			r.failAll(op, prefix)
			done := fillAside(ch, queue, smallBacklog, backlogBody)
			r.wantLogged("checkpoint failed", errDisk.Error())
			r.disk.SetHook(nil)
			bt.Must(t, bt.Receive(t, "the confirms", done))
			r.cutPower()
			drain(t, r.Channel(t), queue, 0, smallBacklog)
		})
	}
}

func TestSegmentsGoWithoutACheckpointOnlyIfRecoveryCanDoWithout(t *testing.T) {
	r, queue := withSmallBacklog(t)
	r.restart()
	r.failAll(vfs.OpRename, manifest.Name)
	first := r.files(segment.Dir)[0]
	ch := r.Channel(t)
	ch.Prefetch(smallBacklog / 2)
	c := ch.Subscribe(queue, nil)
	for i := range smallBacklog / 2 {
		next(t, c, i)
	}
	c.Cancel()
	bt.Must(t, ch.Ack(0, true))
	bt.Eventually(t, first+" existing", func() bool { return slices.Contains(r.files(segment.Dir), first) }, false)

	r.cutPower()
	drain(t, r.Channel(t), queue, smallBacklog/2, smallBacklog)
	if strings.Contains(r.log.String(), "damaged") {
		t.Error("recovery missed the segment")
	}
}

func (r *rig) wantStopped() {
	r.t.Helper()
	bt.Eventually(r.t, "the node having failed", func() bool { return r.Core.Err() != nil }, true)
	if err := r.Close(); !errors.Is(err, errDisk) {
		r.t.Fatalf("the node closed with %v, want %v", err, errDisk)
	}
	r.disk.SetHook(nil)
}

func TestFailedJournalNacksClosesAndStops(t *testing.T) {
	persistent := wire.BasicProperties{DeliveryMode: new(amqp.Persistent)}.Append(nil)
	message := bt.MessageFrames(1, wire.BasicPublish{RoutingKey: "q"}, persistent, "unsure")
	requests := map[string]func(t *testing.T, raw *bt.Raw){
		"publish": func(t *testing.T, raw *bt.Raw) {
			raw.Call(&wire.ConfirmSelect{})
			raw.Write(message)
			bt.Equal(t, "the tag nacked", bt.Expect[*wire.BasicNack](raw).DeliveryTag, 1)
		},
		"commit": func(_ *testing.T, raw *bt.Raw) {
			raw.Call(&wire.TxSelect{})
			raw.Write(message, bt.MethodFrame(1, &wire.TxCommit{}))
		},
		"declare": func(_ *testing.T, raw *bt.Raw) { raw.Send(&wire.QueueDeclare{Queue: "other", Durable: true}) },
		"get":     func(_ *testing.T, raw *bt.Raw) { raw.Send(&wire.BasicGet{Queue: "q"}) },
	}
	for _, op := range []vfs.Op{vfs.OpWrite, vfs.OpSync} {
		for name, request := range requests {
			t.Run(op.String()+" for a "+name, func(t *testing.T) {
				r := newRig(t)
				ch, raw := r.Channel(t), r.Raw(t)
				ch.Put(ch.DeclareQueue("q", bt.Durable, nil), "confirmed")
				failures := r.failAll(op, "journal/0")
				request(t, raw)
				raw.WantConnectionClose(541, "INTERNAL_ERROR - the broker cannot write to its disk")
				raw.Close()
				r.wantStopped()
				bt.Equal(t, "the number of attempts", failures.Load(), 1)
				r.cutPower()
				r.Channel(t).Take("q", "confirmed")
			})
		}
	}
}

func TestFailedSegmentSyncStopsTheNodeAndLosesNothing(t *testing.T) {
	r := newRig(t)
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	failures := r.failAll(vfs.OpSync, segment.Dir)
	const count = 100 // Enough for a checkpoint once the node is idle, and not before.
	fill(t, ch, queue, count, backlogBody)
	r.wantStopped()
	bt.Equal(t, "the number of attempts", failures.Load(), 1)
	r.cutPower()
	drain(t, r.Channel(t), queue, 0, count)
}

func TestDirectoryThatCannotBeTrustedIsRefusedAndLeftAlone(t *testing.T) {
	for want, harm := range map[string]func(r *rig) error{
		"manifest is missing": func(r *rig) error { return errors.Join(r.disk.Remove(manifest.Name), r.disk.Remove(manifest.Copy)) },
		"manifest is damaged": func(r *rig) error {
			return errors.Join(r.disk.Remove(manifest.Copy), vfs.WriteAtomic(r.disk, manifest.Name, []byte("leveret\n\x01\x00\x00\x00 and no more")))
		},
		"journal is damaged": func(r *rig) (err error) {
			for _, name := range r.files("journal") {
				err = errors.Join(err, r.disk.Remove(name))
			}
			return err
		},
	} {
		t.Run(want, func(t *testing.T) {
			r, _ := withSmallBacklog(t)
			bt.Must(t, r.Close())
			bt.Must(t, harm(r))
			before := r.diskUsed()
			for range 2 { // The first refusal must not leave the directory locked.
				if _, err := broker.Open(r.options); err == nil || !strings.Contains(err.Error(), want) {
					t.Fatalf("opening gave %v", err)
				}
			}
			bt.Equal(t, "the disk in use", r.diskUsed(), before)
		})
	}
}

// A dead letter whose bytes are on disk is moved on a little later. Its queue
// may go first: an auto-delete one does when the consumer leaves.
func TestDeadLettersOnDiskOutliveTheirQueue(t *testing.T) {
	for name, flags := range map[string]bt.Flags{"deleted": bt.Durable, "auto-delete": bt.Durable | bt.AutoDelete, "exclusive": bt.Exclusive} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ch := r.Channel(t)
			dead := ch.Queue(nil)
			queue := ch.DeclareQueue(ch.Name(), flags, deadLettersTo(dead))
			fill(t, ch, queue, smallBacklog, backlogBody)
			c := ch.Subscribe(queue, nil)
			for i := range smallBacklog {
				next(t, c, i)
			}
			bt.Must(t, ch.Nack(0, true, false))
			if flags == bt.Durable {
				ch.Delete(queue)
			}
			bt.Must(t, ch.Conn.Close())
			drain(t, r.Channel(t), dead, 0, smallBacklog)
		})
	}
}

// With scattered deadlines, a block leaves memory as soon as one message has
// expired from it. It may be a tail that a checkpoint left open.
func TestTailThatExpiryMovedToDiskTakesNoMoreMessages(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, mib, broker.Sizes{Block: 256 * kib, Checkpoint: 1})
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	const large = 5 // Each has a block, which puts the tail beyond the read-ahead.
	fill(t, ch, queue, large, 40*kib)
	var tail []byte
	for _, expiration := range []string{"3600000", "7200000", "300"} {
		tail = append(tail, bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue},
			wire.BasicProperties{DeliveryMode: new(amqp.Persistent), Expiration: &expiration}.Append(nil), expiration)...)
	}
	raw := r.Raw(t)
	raw.Write(tail)
	raw.Sync()
	raw.Close()
	fill(t, ch, ch.Queue(nil), 64, kib) // For a checkpoint.
	ch.WantReady(queue, large+2)
	ch.Put(queue, "last")
	ch.WantReady(queue, large+3)
}

func TestDeadLettersThatAStopInterruptsMoveAfterIt(t *testing.T) {
	r := newRig(t)
	ch := r.Channel(t)
	dead := ch.Queue(nil)
	queue := ch.Queue(deadLettersTo(dead))
	fill(t, ch, queue, smallBacklog, backlogBody)
	c := ch.Subscribe(queue, nil)
	for i := range smallBacklog {
		next(t, c, i)
	}
	r.failAll(vfs.OpRead, segment.Dir)
	bt.Must(t, ch.Nack(0, true, false))
	r.wantLogged("cannot read messages back")
	r.restart(func() { r.disk.SetHook(nil) })
	ch = r.Channel(t)
	drain(t, ch, dead, 0, smallBacklog)
	ch.WantQueue(queue)
}

// Nothing holds a delivery back until the move that led to it is synced.
func TestReplayThatACrashUndidIsMarkedRedeliveredWhenItIsMadeAgain(t *testing.T) {
	r := newRig(t)
	ch := r.Channel(t)
	dead := ch.Queue(nil)
	queue := ch.Queue(deadLettersTo(dead))
	ch.Put(queue, "twice")
	bt.Must(t, ch.Take(queue, "twice").Reject(false))
	ch.Queue(nil) // It is synced after the dead letter.
	replay := func() <-chan error {
		url, done := "http://guest:guest@"+r.ServeAPI(t)+"/api/queues/%2F/"+dead+"/replay", make(chan error, 1)
		go func() {
			response, err := http.Post(url, "application/json", strings.NewReader("{}"))
			if err == nil {
				_, err = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
			done <- err
		}()
		return done
	}

	c, stalled := ch.SubscribeNoAck(queue), make(chan struct{})
	r.disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpWrite {
			<-stalled
		}
		return nil
	})
	first := replay()
	c.Next("twice")
	r.cutPower(func() {
		close(stalled)
		bt.Must(t, bt.Receive(t, "the first replay", first))
	})
	bt.Must(t, bt.Receive(t, "the second replay", replay()))
	bt.Equal(t, "redelivered", r.Channel(t).Take(queue, "twice").Redelivered, true)
}
