package protocol_test

import (
	"math"
	"math/rand/v2"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// roundTrip publishes properties and returns them as they are delivered.
func roundTrip(r *bt.Raw, queue string, properties wire.BasicProperties) wire.Properties {
	r.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, properties.Append(nil), "body"))
	return r.Get(queue).Properties
}

func TestPropertiesPassUnchanged(t *testing.T) {
	b := start(t)
	r, queue := withQueue(t, b)
	for name, sent := range map[string]wire.BasicProperties{
		"absent": {},
		"empty": {
			ContentType: new(""), ContentEncoding: new(""), Headers: wire.Table{}, Priority: new(uint8(0)), CorrelationID: new(""),
			ReplyTo: new(""), MessageID: new(""), Timestamp: new(uint64(0)), Type: new(""), AppID: new(""),
		},
		"all": {
			ContentType: new("text/plain"), ContentEncoding: new("gzip"), Headers: bt.Table(fields{"k": "v"}),
			DeliveryMode: new(uint8(2)), Priority: new(uint8(3)), CorrelationID: new("c"), ReplyTo: new("r"),
			Expiration: new("3600000"), MessageID: new("m"), Timestamp: new(uint64(1_700_000_000)), Type: new("t"),
			UserID: new(b.URI().Username), AppID: new("a"), ClusterID: new("z"),
		},
		"out of range": {DeliveryMode: new(uint8(7)), Priority: new(uint8(255)), Timestamp: new(uint64(math.MaxUint64))},
	} {
		bt.Equal(t, name, roundTrip(r, queue, sent), sent.Append(nil))
	}
}

// everyFieldType is in order of name, so that sorting would not change it.
const everyFieldType = "" +
	"\x01AA\x00\x00\x00\x05t\x01u\x00\x02" + "\x01BB\xff" + "\x01DD\x02\x00\x00\x30\x39" +
	"\x01FF\x00\x00\x00\x06\x01zV\x01aV" + "\x01II\xff\xff\xff\xfe" + "\x01SS\x00\x00\x00\x02hi" +
	"\x01TT\x00\x00\x00\x00\x65\x53\xf1\x00" + "\x01VV" + "\x01bb\x80" +
	"\x01dd\x3f\xf8\x00\x00\x00\x00\x00\x00" + "\x01ff\x3f\xc0\x00\x00" + "\x01ii\xff\xff\xff\xfe" +
	"\x01ll\x80\x00\x00\x00\x00\x00\x00\x00" + "\x01ss\xff\xfe" + "\x01tt\x01" + "\x01uu\xff\xfe" +
	"\x01xx\x00\x00\x00\x02\x00\xff"

func TestHeaderValuesKeepTheirTags(t *testing.T) {
	r, queue := withQueue(t, start(t))
	sent := wire.Table(everyFieldType)
	bt.Equal(t, "headers", roundTrip(r, queue, wire.BasicProperties{Headers: sent}).Headers(), sent)
}

const fieldTaggedL = "\x01kL\x00\x00\x00\x00\x00\x00\x00\x07"

func TestTagLIsAcceptedAsAnInteger(t *testing.T) {
	r, queue := withQueue(t, start(t))
	got := roundTrip(r, queue, wire.BasicProperties{Headers: wire.Table(fieldTaggedL)})
	bt.Equal(t, "headers", got.Headers().Map(), fields{"k": int64(7)})
}

func TestTagUEndsTheConnection(t *testing.T) {
	r := start(t).Raw(t)
	r.Send(&wire.QueueDeclare{Arguments: wire.Table("\x01kU\x00\x01")})
	r.WantHangUp()
}

func TestHeadersPassByteForByte(t *testing.T) {
	r, queue := withQueue(t, startOwn(t))
	sent := wire.Table(fieldTaggedL).AppendString("z", "first").AppendBool("a", true).AppendString("z", "second")
	bt.Equal(t, "headers", roundTrip(r, queue, wire.BasicProperties{Headers: sent}).Headers(), sent)
}

func TestAnEmptyBodyHasNoBodyFrame(t *testing.T) {
	r, queue := withQueue(t, start(t))
	r.Put(queue, "")
	bt.Equal(t, "body", r.Get(queue).Body, "")
	r.Sync()
}

func TestBodiesOfAnySizePassUnchanged(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	consumer := ch.SubscribeNoAck(queue)
	random := rand.NewChaCha8([32]byte{})
	for shift := range 21 {
		for _, nearby := range []int{-8, -7, 0, 1} { // Around buffer sizes, and around what fills a frame.
			body := make([]byte, max(0, 1<<shift+nearby))
			_, _ = random.Read(body) // Never fails.
			ch.Put(queue, string(body))
			consumer.Want(string(body))
		}
	}
}
