package protocol_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestABodyMayHave16MiBAndNoMore(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	body := make([]byte, 16*mib+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body) // Never fails.
	ch.Put(queue, string(body[:16*mib]))
	ch.WantQueue(queue, string(body[:16*mib]))

	_ = ch.Publish("", queue, false, false, amqp.Publishing{Body: body}) // The close may come before the last frame is written.
	ch.WantClose(406, badRequest)
	ch.Conn.Channel().WantQueue(queue)
}

func TestAnOversizedBodyIsRefusedAtItsHeader(t *testing.T) {
	const limit = 1000
	b := startLeveret(t, bt.Config{MaxMessageSize: limit})
	r, queue := withQueue(t, b)
	for _, size := range []int{limit + 1, math.MaxInt, -1} {
		r.Write(bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: queue}), bt.HeaderFrame(1, size, nil))
		text := r.WantChannelClose(406, badRequest).ReplyText
		wantMatch(t, text, `\b1000\b`)
		wantMatch(t, text, `(?i)max.message.size`)
	}
	// A body that is already on its way is discarded.
	r.Put(queue, strings.Repeat("x", 100*limit))
	r.WantChannelClose(406, badRequest)

	r.Put(queue, strings.Repeat("x", limit))
	bt.Equal(t, "size", len(r.Get(queue).Body), limit)
}

func TestTheBodyLimitCanBeRaised(t *testing.T) {
	ch := startLeveret(t, bt.Config{MaxMessageSize: 512 * mib}).Channel(t)
	queue, body := ch.Queue(nil), strings.Repeat("x", 16*mib+1)
	ch.Put(queue, body)
	ch.WantQueue(queue, body)
}

func TestChannelMaxCapsHowManyAreOpenNotTheirNumbers(t *testing.T) {
	b := start(t)
	login := b.Login()
	login.TuneOk.ChannelMax = 2
	r := b.RawLogin(t, login)
	r.Write(bt.MethodFrame(65535, &wire.ChannelOpen{}))
	bt.Expect[*wire.ChannelOpenOk](r)
	r.Write(bt.MethodFrame(2, &wire.ChannelOpen{}))
	r.WantConnectionClose(530, "NOT_ALLOWED - ")
}

func TestAConnectionCarries2047Channels(t *testing.T) {
	r := start(t).Raw(t)
	for channel := uint16(2); channel <= 2047; channel++ {
		r.Write(bt.MethodFrame(channel, &wire.ChannelOpen{}))
		bt.Expect[*wire.ChannelOpenOk](r)
	}
	r.Write(bt.MethodFrame(2048, &wire.ChannelOpen{}))
	wantMatch(t, bt.Expect[*wire.ConnectionClose](r).ReplyText, "^NOT_ALLOWED - .*2047")
}

// wantFrameMaxHonoured checks both directions: a payload of frame-max itself may
// come in, but what goes out fits frame-max with its overhead.
func wantFrameMaxHonoured(t *testing.T, b *bt.Broker, frameMax int) {
	login := b.Login()
	login.TuneOk.FrameMax = uint32(frameMax)
	r, queue := b.RawLogin(t, login), b.Channel(t).Queue(nil)
	publish, body := bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: queue}), strings.Repeat("x", frameMax)
	r.Write(publish, bt.HeaderFrame(1, frameMax, nil), bodyFrame(1, body))
	bt.Equal(t, "body frames", r.Get(queue).FrameSizes, []int{frameMax - 8, 8})

	r.Write(publish, bt.HeaderFrame(1, frameMax+1, nil), bodyFrame(1, body+"x"))
	r.WantConnectionClose(501, "FRAME_ERROR - ")
}

func TestFrameMax(t *testing.T) {
	b := start(t)
	for _, frameMax := range []int{8192, 131072} {
		t.Run(strconv.Itoa(frameMax), func(t *testing.T) {
			t.Parallel()
			wantFrameMaxHonoured(t, b, frameMax)
		})
	}
}

func TestFrameMax4096IsAccepted(t *testing.T) {
	wantFrameMaxHonoured(t, startOwn(t), 4096)
}

func TestAContentHeaderIsSentWholeEvenPastFrameMax(t *testing.T) {
	b := start(t)
	ch, login := b.Channel(t), b.Login()
	queue, long := ch.Queue(nil), strings.Repeat("h", 20_000)
	ch.Send("", queue, withHeaders("", table{"long": long}))
	login.TuneOk.FrameMax = 8192
	bt.Equal(t, "headers", b.RawLogin(t, login).Get(queue).Properties.Headers().Map(), fields{"long": long})
}

func TestAFrameBeforeLoginMayHave8KiB(t *testing.T) {
	b := startOwn(t)
	login := b.Login()
	login.StartOk.ClientProperties = bt.Table(fields{"padding": ""})
	spare := 8*kib - len(bt.MethodFrame(0, &login.StartOk))
	login.StartOk.ClientProperties = bt.Table(fields{"padding": strings.Repeat("x", spare)})
	b.RawLogin(t, login).Sync()

	r := b.Socket(t)
	r.Greet()
	r.Write(wire.AppendFrameHeader(nil, wire.FrameMethod, 0, 8*kib+1))
	wantMatch(t, r.WantConnectionClose(501, "FRAME_ERROR - ").ReplyText, "8192|8 KiB")
}

// nested returns a table that is depth deep, counting itself, through tables or arrays.
func nested(depth int, arrays bool) wire.Table {
	var inner any = "core"
	for range depth - 1 {
		if arrays {
			inner = []any{inner}
		} else {
			inner = fields{"k": inner}
		}
	}
	return bt.Table(fields{"k": inner})
}

func TestTablesAndArraysNest64Deep(t *testing.T) {
	b := startOwn(t)
	for _, arrays := range []bool{false, true} {
		r, queue := withQueue(t, b)
		deepest := nested(64, arrays)
		publish := func(headers wire.Table) {
			r.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, wire.BasicProperties{Headers: headers}.Append(nil), ""))
		}
		publish(deepest)
		bt.Equal(t, "headers", r.Get(queue).Properties.Headers(), deepest)
		r.Call(&wire.QueueDeclare{Exclusive: true, Arguments: deepest})

		tooDeep := wire.Table{}.AppendTable("k", deepest)
		publish(tooDeep)
		wantMatch(t, r.WantConnectionClose(501, "FRAME_ERROR - ").ReplyText, `\b64\b`)
		r = b.Raw(t)
		r.Send(&wire.QueueDeclare{Exclusive: true, Arguments: tooDeep})
		wantMatch(t, r.WantConnectionClose(501, "FRAME_ERROR - ").ReplyText, `\b64\b`)
	}
}

func TestTTLsMayBeTenYearsAndNoMore(t *testing.T) {
	const tenYears = 315_360_000_000
	b := start(t)
	r, queue := withQueue(t, b)
	for _, name := range []string{"x-message-ttl", "x-expires"} {
		r.Call(&wire.QueueDeclare{Queue: b.Name(), Arguments: bt.Table(fields{name: tenYears})})
		wantRefused(t, r, &wire.QueueDeclare{Queue: b.Name(), Arguments: bt.Table(fields{name: tenYears + 1})}, 406, badRequest+"invalid arg '"+name+"'")
	}
	ch := b.Channel(t)
	ch.Send("", queue, expiring("a", tenYears))
	ch.WantQueue(queue, "a")
	bt.Must(t, ch.Publish("", queue, false, false, expiring("b", tenYears+1)))
	ch.WantClose(406, badRequest+"invalid expiration")
}

func TestATransactionMayHold256MiB(t *testing.T) {
	bt.NeedClassicByDefault(t) // a replicated one is held to less
	if testing.Short() {
		t.Skip("sends half a gigabyte")
	}
	b := startOwn(t)
	r, queue := withQueue(t, b)
	r.Call(&wire.TxSelect{})
	message := wire.AppendBody(slices.Concat(bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: queue}), bt.HeaderFrame(1, mib, nil)), 1, make([]byte, mib), 131072)
	publish := func(count int) {
		for range count {
			r.Write(message)
		}
	}
	publish(255)
	r.Call(&wire.TxCommit{})
	bt.Equal[wire.Method](t, "purged", r.Call(&wire.QueuePurge{Queue: queue}), &wire.QueuePurgeOk{MessageCount: 255})

	publish(257)
	wantMatch(t, r.WantChannelClose(406, badRequest).ReplyText, "256 MiB|268435456")
	b.Channel(t).WantQueue(queue)
}

func TestABacklogBeyondTheMemoryBudgetKeepsItsOrder(t *testing.T) {
	const budget, size, count = 4 * mib, 8 * kib, 2000
	b := startLeveret(t, bt.Config{DataDir: t.TempDir(), MemoryBudget: budget})
	ch := b.Dial(t).PlainChannel()
	queue := ch.Queue(nil)
	bodies := numbers(1, count)
	for i := range bodies {
		bodies[i] += strings.Repeat(".", size)
		ch.Send("", queue, amqp.Publishing{DeliveryMode: uint8(1 + i%2), Body: []byte(bodies[i])})
	}
	ch.WantReady(queue, count)

	// All of it may be unacked at once, and come back.
	ch.Subscribe(queue, nil).Want(bodies...)
	bt.Must(t, ch.Close())
	b.Channel(t).SubscribeNoAck(queue).Want(bodies...)
}

func TestAFullDiskBlocksPublishersAndLetsConsumersDrain(t *testing.T) {
	b := startOnDisk(t)
	ch := b.Channel(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "a", "b")
	b.Config.DiskFreeLimit = 1 << 60
	b.Restart(t)

	publisher := withHeartbeat(t, b, 1)
	publisher.Call(&wire.ConfirmSelect{}) // It is not blocked until it publishes.
	publisher.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: "amq.nowhere"}, nil, ""))
	wantMatch(t, bt.Expect[*wire.ConnectionBlocked](publisher).Reason, "disk")

	consumer := b.Raw(t) // A connection.blocked would upset what it expects.
	consumer.Call(&wire.BasicConsume{Queue: queue})
	consumer.WantDelivery("a")
	consumer.Send(&wire.BasicAck{DeliveryTag: consumer.WantDelivery("b").DeliveryTag, Multiple: true})
	consumer.Call(&wire.ChannelClose{})
	b.Channel(t).WantQueue(queue)

	// The broker does not read the publisher, so it cannot hold silence against it.
	for began := time.Now(); time.Since(began) < 4*time.Second; {
		typ, _ := publisher.ReadFrame()
		bt.Equal(t, "frame type", typ, wire.FrameHeartbeat)
	}
}
