package protocol_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

const replyTo = "amq.rabbitmq.reply-to"

// request starts a reply consumer, sends a request, and returns the address that the responder sees.
func request(requester, responder *bt.Channel) (*bt.Consumer, string) {
	queue := responder.Queue(nil)
	replies := requester.SubscribeNoAck(replyTo)
	requester.Send("", queue, amqp.Publishing{ReplyTo: replyTo, Body: []byte("request")})
	return replies, responder.Take(queue, "request").ReplyTo
}

func TestDirectRepliesReachTheirOwnRequester(t *testing.T) {
	responder := open(t)
	conn := responder.Conn.Broker.Dial(t)
	first, firstAddress := request(conn.Channel(), responder)
	second, secondAddress := request(conn.Channel(), responder)
	wantMatch(t, firstAddress, `^amq\.rabbitmq\.reply-to\..+`)

	responder.Send("", secondAddress, bt.Text("other"))
	bt.Equal(t, "outcome by another exchange", responder.Offer("amq.direct", firstAddress, bt.Text("astray")), bt.Returned)
	responder.Send("", firstAddress, amqp.Publishing{CorrelationId: "id", Body: []byte("one")})
	responder.Send("", firstAddress, bt.Text("two"))
	bt.Equal(t, "correlation-id", first.Want("one", "two")[0].CorrelationId, "id")
	second.Want("other")
}

func TestMisusingDirectReplyToClosesTheChannel(t *testing.T) {
	r := start(t).Raw(t)
	consume := &wire.BasicConsume{Queue: replyTo, NoAck: true}
	wantRefused(t, r, &wire.BasicConsume{Queue: replyTo}, 406, badRequest+"reply consumer cannot acknowledge")
	r.Call(consume)
	wantRefused(t, r, consume, 406, badRequest+"reply consumer already set")
	wantRefused(t, r, &wire.BasicGet{Queue: replyTo}, 404, "NOT_FOUND - ")

	// A consumer on another channel does not count.
	r.Write(bt.MethodFrame(2, &wire.ChannelOpen{}), bt.MethodFrame(2, consume))
	bt.Expect[*wire.ChannelOpenOk](r)
	bt.Expect[*wire.BasicConsumeOk](r)
	r.Write(bt.MessageFrames(1, wire.BasicPublish{}, wire.BasicProperties{ReplyTo: new(replyTo)}.Append(nil), ""))
	r.WantChannelClose(406, badRequest+"fast reply consumer does not exist")
}

func TestAReplyAddressLooksLikeAQueueWhileItsRequesterListens(t *testing.T) {
	responder := open(t)
	bare, err := responder.QueueDeclare(replyTo, false, false, false, false, nil)
	bt.Must(t, err)
	bt.Equal(t, "the bare name", bare, amqp.Queue{Name: replyTo, Consumers: 1})

	for _, cancel := range []bool{true, false} {
		requester := responder.Conn.Broker.Channel(t)
		replies, address := request(requester, responder)
		bt.Equal(t, "the address", responder.Inspect(address), amqp.Queue{Name: address, Consumers: 1})
		if cancel {
			replies.Cancel()
		} else {
			bt.Must(t, requester.Conn.Close())
		}
		wantGone(t, responder.Conn, address)
		bt.Equal(t, "outcome of a late reply", responder.Offer("", address, bt.Text("")), bt.Acked)
	}
	bt.Equal(t, "outcome with a malformed suffix", responder.Offer("", replyTo+".malformed", bt.Text("")), bt.Returned)
}

func TestAReplyInATransactionWaitsForTheCommit(t *testing.T) {
	requester := open(t)
	replies, address := request(requester, requester)
	tx := requester.Conn.TxChannel()
	tx.Put(address, "rolled back")
	bt.Must(t, tx.TxRollback())
	tx.Put(address, "committed")
	bt.Must(t, tx.TxCommit())
	replies.Want("committed")
}

func TestAHandlerThatHoldsAllOfItsChannelsPrefetchStillGetsReplies(t *testing.T) {
	responder := open(t)
	worker := responder.Conn.Broker.Channel(t)
	jobs := backlog(worker, classic)
	worker.ChannelPrefetch(1)
	wantUpTo(worker, worker.Subscribe(jobs, nil), jobs, 1, 1)
	replies, address := request(worker, responder)
	// The large ones fill the connection's output, so that the rest have to wait for room.
	bodies := []string{"small", strings.Repeat("a", 2*mib), strings.Repeat("b", 2*mib), "last"}
	tx := responder.Conn.TxChannel()
	tx.Put(address, bodies...)
	bt.Must(t, tx.TxCommit())
	replies.Want(bodies...)
	worker.WantReady(jobs, 8)
}

func TestAReplyAddressCannotBeReadFrom(t *testing.T) {
	ch := open(t)
	_, address := request(ch, ch.Conn.Channel())
	r := ch.Conn.Broker.Raw(t)
	wantRefused(t, r, &wire.BasicConsume{Queue: address, NoAck: true}, 406, badRequest+"only creator channel may consume")
	if _, err := ch.Consume(address, "", true, false, false, false, nil); err == nil {
		t.Fatal("the requester got a second consumer")
	}
	ch.WantClose(406, badRequest+"multiple consumers are unsupported")
	wantRefused(t, r, &wire.BasicGet{Queue: replyTo + ".malformed"}, 404, "NOT_FOUND - ")
	r.Send(&wire.BasicGet{Queue: address})
	r.WantConnectionClose(540, "NOT_IMPLEMENTED - basic.get not supported")
}
