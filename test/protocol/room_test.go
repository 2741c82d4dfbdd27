package protocol_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// These are the limits that follow from the node's memory. Each is filled to the
// last thing that fits, and must then give back exactly what is freed.

var smallNode = bt.Config{MemoryLimit: 16 * mib}

// untilRefused makes numbered requests, and returns how many worked and the refusal.
func untilRefused(t *testing.T, r *bt.Raw, request func(i int) []byte) (int, wire.Method) {
	t.Helper()
	for i := range 100_000 {
		r.Write(request(i))
		switch answer := r.Next(); answer.ID() {
		case wire.IDChannelClose, wire.IDConnectionClose:
			return i, answer
		case wire.IDBasicGetOk:
			r.Content()
		}
	}
	t.Fatal("nothing was refused")
	return 0, nil
}

func TestDefinitionsMayTakeAnEighthOfTheMemoryLimit(t *testing.T) {
	name := func(i int) string { return fmt.Sprintf("%0200d", i) }
	for what, c := range map[string]struct{ add, remove func(i int) wire.Method }{
		"queue": {
			func(i int) wire.Method { return &wire.QueueDeclare{Queue: name(i), Durable: true} },
			func(i int) wire.Method { return &wire.QueueDelete{Queue: name(i)} },
		},
		"exchange": {
			func(i int) wire.Method {
				return &wire.ExchangeDeclare{Exchange: name(i), Type: "direct", Durable: true}
			},
			func(i int) wire.Method { return &wire.ExchangeDelete{Exchange: name(i)} },
		},
		"binding": {
			func(i int) wire.Method {
				return &wire.QueueBind{Queue: "q", Exchange: "amq.topic", RoutingKey: name(i)}
			},
			func(i int) wire.Method {
				return &wire.QueueUnbind{Queue: "q", Exchange: "amq.topic", RoutingKey: name(i)}
			},
		},
	} {
		t.Run(what, func(t *testing.T) {
			r := startLeveret(t, smallNode).Raw(t)
			r.Call(&wire.QueueDeclare{Queue: "q", Durable: true})
			fitted, _ := untilRefused(t, r, func(i int) []byte { return bt.MethodFrame(1, c.add(i)) })
			r.Send(&wire.ChannelCloseOk{})
			r.Call(&wire.ChannelOpen{})

			r.Call(c.add(fitted - 1)) // What exists can be declared again.
			r.Call(c.remove(0))
			r.Call(c.add(fitted))
			r.Send(c.add(0))
			wantMatch(t, r.WantChannelClose(406, badRequest+"no room for another "+what).ReplyText, "2097152 bytes.*memory-limit")
		})
	}
}

func TestDefinitionsPastTheLimitSurviveAStartWithLessMemory(t *testing.T) {
	b := startLeveret(t, bt.Config{DataDir: t.TempDir()})
	r, padded := b.Raw(t), bt.Table(fields{"pad": strings.Repeat("x", 100*kib)})
	for i := range 10 {
		r.Call(&wire.QueueDeclare{Queue: strconv.Itoa(i), Durable: true, Arguments: padded})
	}
	r.Close()
	b.Config.MemoryLimit = smallNode.MemoryLimit
	b.Restart(t)
	r = b.Raw(t)
	wantRefused(t, r, &wire.QueueDeclare{}, 406, badRequest+"no room")
	for i := range 10 {
		r.Call(&wire.QueueDeclare{Queue: strconv.Itoa(i), Passive: true})
		r.Call(&wire.QueueDelete{Queue: strconv.Itoa(i)})
	}
	r.Call(&wire.QueueDeclare{})
}

func TestALeakOfChannelsOrConsumersLeavesRoomForOthers(t *testing.T) {
	for what, request := range map[string]func(i int) []byte{
		"channel":  func(i int) []byte { return bt.MethodFrame(uint16(i+2), &wire.ChannelOpen{}) },
		"consumer": func(int) []byte { return bt.MethodFrame(1, &wire.BasicConsume{Queue: "q"}) },
	} {
		t.Run(what, func(t *testing.T) {
			b := startLeveret(t, smallNode)
			other, r := b.Raw(t), b.Raw(t)
			other.Call(&wire.QueueDeclare{Queue: "q", Durable: true})
			fitted, refusal := untilRefused(t, r, request)
			wantMatch(t, fmt.Sprint(refusal), "NOT_ALLOWED - no room for another "+what+".*1572864 bytes.*memory-limit")
			r.Close()

			// All of it comes back, and a modest connection may go past it.
			bt.Eventually(t, "how many fit", func() int {
				again := b.Raw(t)
				defer again.Close()
				n, _ := untilRefused(t, again, func(i int) []byte {
					if i == fitted {
						other.Write(request(0))
						wantMatch(t, other.Next().ID().String(), "-ok$")
					}
					return request(i)
				})
				return n
			}, fitted)
		})
	}
}

func TestConnectionsMayTakeAnEighthOfTheMemoryLimit(t *testing.T) {
	b := startLeveret(t, smallNode)
	login := b.Login()
	login.StartOk.ClientProperties = nil
	connect := func() (*bt.Raw, wire.Method) {
		r := b.Socket(t)
		r.Authenticate(login)
		r.Send(&login.TuneOk, &login.Open)
		return r, r.Next()
	}
	var last *bt.Raw
	for range 2 * mib / (16 * kib) {
		var answer wire.Method
		last, answer = connect()
		bt.Equal(t, "the answer", answer.ID(), wire.IDConnectionOpenOk)
	}
	_, refusal := connect()
	wantMatch(t, fmt.Sprint(refusal), "NOT_ALLOWED - no room for another connection.*2097152 bytes.*memory-limit")
	last.Close()
	bt.Eventually(t, "the answer", func() wire.MethodID { _, answer := connect(); return answer.ID() }, wire.IDConnectionOpenOk)
}

func TestUnackedMessagesMayTakeASixteenthOfTheMemoryLimit(t *testing.T) {
	const runs = mib / 128
	b := startLeveret(t, smallNode)
	ch, r := b.Channel(t), b.Raw(t)
	queue := ch.Queue(nil)
	// Two that take turns leave no two deliveries to be remembered as one.
	r.Call(&wire.BasicConsume{Queue: queue})
	r.Call(&wire.BasicConsume{Queue: queue})
	b.Raw(t).Put(queue, numbers(1, runs+1)...)
	for _, body := range numbers(1, runs) {
		r.WantDelivery(body)
	}
	ch.WantReady(queue, 1)
	r.Send(&wire.BasicAck{DeliveryTag: 1})
	r.WantDelivery(strconv.Itoa(runs + 1))
	r.Send(&wire.BasicGet{Queue: queue})
	wantMatch(t, r.WantChannelClose(406, badRequest).ReplyText, "8192 .*unacked.*memory-limit")
	ch.WantReady(queue, runs)
}

func TestTransactionsMayTakeHalfOfTheBudgetAndSmallOnesALittleMore(t *testing.T) {
	b := startLeveret(t, bt.Config{MemoryBudget: 4 * mib})
	hog, small := b.Raw(t), b.Raw(t)
	body := strings.Repeat("x", 3500) // With what it takes to keep, a little under 4 KiB.
	hog.Call(&wire.TxSelect{})
	for range 2 * mib / (4 * kib) {
		hog.Put("nowhere", body)
	}
	hog.Sync()
	small.Call(&wire.TxSelect{})
	for range 15 {
		small.Put("nowhere", body)
	}
	small.Call(&wire.TxCommit{})
	for range 8 {
		hog.Put("nowhere", body)
	}
	wantMatch(t, hog.WantChannelClose(406, badRequest).ReplyText, "half of the memory-budget of 4194304")
}

func TestANameMayHave255Bytes(t *testing.T) {
	r, name := startOwn(t).Raw(t), strings.Repeat("n", 255)
	r.Call(&wire.ExchangeDeclare{Exchange: name, Type: "direct"})
	r.Call(&wire.QueueDeclare{Queue: name, Durable: true})
	r.Call(&wire.QueueBind{Queue: name, Exchange: name, RoutingKey: name})
	r.Write(bt.MessageFrames(1, wire.BasicPublish{Exchange: name, RoutingKey: name}, nil, "a"))
	bt.Equal(t, "body", r.Get(name).Body, "a")
}
