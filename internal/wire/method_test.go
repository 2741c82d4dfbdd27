package wire

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"
)

func (s source) everyMethod() (all []Method) {
	for _, id := range slices.Sorted(maps.Keys(methods)) {
		m := methods[id].blank()
		s.fill(reflect.ValueOf(m).Elem())
		all = append(all, m)
	}
	return all
}

func encode(t *testing.T, m Method) []byte {
	t.Helper()
	return payloadOf(t, AppendMethod([]byte("kept"), testChannel, m)[len("kept"):], FrameMethod)
}

func TestMethodsHaveTheProtocolsLayout(t *testing.T) {
	for want, m := range map[string]Method{
		"\x00\x0a\x00\x1e\x07\xff\x00\x02\x00\x00\x00\x3c": &ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60},
		"\x00\x0a\x00\x28\x01/\x00\x00":                    &ConnectionOpen{VirtualHost: "/"},
		"\x00\x14\x00\x0b\x00\x00\x00\x00":                 &ChannelOpenOk{},
		"\x00\x14\x00\x28\x01\x94\x02no\x00\x32\x00\x0a":   &ChannelClose{ReplyCode: NotFound, ReplyText: "no", ClassID: 50, MethodID: 10},
		"\x00\x28\x00\x33":                                 &ExchangeUnbindOk{},
		"\x00\x32\x00\x0a\x00\x00\x01q\x12\x00\x00\x00\x04\x01at\x01": &QueueDeclare{
			Queue: "q", Durable: true, NoWait: true, Arguments: Table{}.AppendBool("a", true),
		},
		"\x00\x3c\x00\x78\x00\x00\x00\x00\x00\x00\x01\x02\x02": &BasicNack{DeliveryTag: 258, Requeue: true},
	} {
		same(t, m.ID().String(), string(encode(t, m)), want)
	}
}

func TestEveryMethodSurvivesARoundTripAndTheLossOfItsFrame(t *testing.T) {
	s := newSource()
	for range 20 {
		for _, m := range s.everyMethod() {
			payload := encode(t, m)
			same(t, "id", PeekMethodID(payload), m.ID())
			decoded, err := DecodeMethod(payload)
			must(t, err)
			clear(payload)
			same(t, m.ID().String(), decoded, m)
		}
	}
}

func TestMethodOfTheWrongLengthIsAFrameError(t *testing.T) {
	for _, m := range newSource().everyMethod() {
		payload := encode(t, m)
		for n := range payload {
			_, err := DecodeMethod(payload[:n])
			refused(t, err, FrameError, "ends inside a field")
		}
		_, err := DecodeMethod(append(payload, 0, 0))
		refused(t, err, FrameError, m.ID().String()+": 2 bytes follow")
	}
}

func TestBadMethodIsRefusedByCause(t *testing.T) {
	_, err := DecodeMethod([]byte{0, 50, 0, 99})
	refused(t, err, NotImplemented, "unknown method 50.99")
	_, err = DecodeMethod(encode(t, &QueueDeclare{Queue: "\xff"}))
	refused(t, err, FrameError, `queue.declare: short string "\xff" is not UTF-8`)
	_, err = DecodeMethod(encode(t, &QueueBind{Arguments: Table("\x01aU\x00\x01")}))
	refused(t, err, FrameError, "queue.bind: unknown field type 'U'")
}

func TestPublishedKeyNeedNotBeUTF8(t *testing.T) {
	_, err := DecodeMethod(encode(t, &BasicPublish{RoutingKey: "\xff"}))
	must(t, err)
}

func TestOverlongShortStringLeavesTheFrameWellFormed(t *testing.T) {
	long := string(bytes.Repeat([]byte("n"), 300))
	m, err := DecodeMethod(encode(t, &BasicCancel{ConsumerTag: long, NoWait: true}))
	must(t, err)
	same[Method](t, "method", m, &BasicCancel{ConsumerTag: long[:MaxShortString], NoWait: true})
}

func TestHandWrittenFramesEqualGeneratedOnes(t *testing.T) {
	s := newSource()
	for range 200 {
		var d BasicDeliver
		s.fill(reflect.ValueOf(&d).Elem())
		// Stale bytes in spare capacity must not show through.
		dst := func() []byte { return bytes.Repeat([]byte{0xff}, 300)[:3] }

		addr := AppendAddress(nil, d.Exchange, d.RoutingKey)
		same(t, "deliver", AppendDeliver(dst(), 7, d.ConsumerTag, d.DeliveryTag, d.Redelivered, addr), AppendMethod(dst(), 7, &d))
		same(t, "ack", AppendAck(dst(), 7, d.DeliveryTag, d.Redelivered), AppendMethod(dst(), 7, &BasicAck{d.DeliveryTag, d.Redelivered}))

		publish := encode(t, &BasicPublish{d.Exchange, d.RoutingKey, s.flip(), s.flip()})
		for _, payload := range [][]byte{publish, encode(t, &BasicAck{d.DeliveryTag, s.flip()})} {
			checkParsersAgree(t, payload)
			checkParsersAgree(t, payload[:s.IntN(len(payload))])
			checkParsersAgree(t, append(payload, 0))
		}
	}
}

// checkParsersAgree holds ParsePublish and ParseAck to what DecodeMethod says.
func checkParsersAgree(t *testing.T, payload []byte) {
	t.Helper()
	var got Method
	var err error
	switch PeekMethodID(payload) {
	case IDBasicPublish:
		var addr Address
		var mandatory, immediate bool
		if addr, mandatory, immediate, err = ParsePublish(payload); err == nil {
			got = &BasicPublish{string(addr.Exchange()), string(addr.Key()), mandatory, immediate}
		}
	case IDBasicAck:
		var ack BasicAck
		if ack.DeliveryTag, ack.Multiple, err = ParseAck(payload); err == nil {
			got = &ack
		}
	default:
		return
	}
	want, wantErr := DecodeMethod(payload)
	same(t, "method", got, want)
	if wantErr != nil {
		refused(t, err, FrameError, PeekMethodID(payload).String())
	}
}

func FuzzMethod(f *testing.F) {
	for _, m := range newSource().everyMethod() {
		frame := AppendMethod(nil, 0, m)
		f.Add(frame[FrameHeaderSize : len(frame)-1])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		checkParsersAgree(t, payload)
		m, err := DecodeMethod(payload)
		if err != nil {
			return
		}
		again, err := DecodeMethod(encode(t, m))
		must(t, err)
		same(t, "method", again, m)
	})
}
