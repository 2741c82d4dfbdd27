package wire

import (
	"bytes"
	"errors"
	"testing"
)

// FuzzFrames splits a stream into frames, and writes each one that parses again
// with the encoders of the message path.
func FuzzFrames(f *testing.F) {
	s := newSource()
	for range 5 {
		stream := AppendMethod(nil, 1, &BasicPublish{Exchange: s.text(), RoutingKey: s.text(), Mandatory: s.flip()})
		body := []byte(s.text())
		stream = AppendBody(AppendContentHeader(stream, 1, len(body), s.properties().Append(nil)), 1, body, 64)
		f.Add(AppendHeartbeat(AppendAck(stream, 1, s.Uint64(), s.flip())), uint8(s.Uint64()))
	}
	f.Fuzz(func(t *testing.T, stream []byte, frameMax uint8) {
		for len(stream) >= FrameOverhead {
			typ, channel, size := ParseFrameHeader(stream)
			same(t, "header", AppendFrameHeader(nil, typ, channel, int(size)), stream[:FrameHeaderSize])
			end := FrameHeaderSize + int(min(size, uint32(len(stream)-FrameOverhead)))
			payload := stream[FrameHeaderSize:end:end]
			stream = stream[end+1:]

			var err error
			switch typ {
			case FrameMethod:
				err = checkMethodFrame(t, payload)
			case FrameHeader:
				err = checkHeaderFrame(t, payload)
			default:
				checkBodyFrames(t, payload, int(frameMax))
			}
			if e, ok := errors.AsType[*Error](err); err != nil && (!ok || e.Detail == "" || len(e.ReplyText()) > MaxShortString) {
				t.Fatalf("%q cannot be told to a client", err)
			}
		}
	})
}

func checkMethodFrame(t *testing.T, payload []byte) error {
	checkParsersAgree(t, payload)
	if PeekMethodID(payload) != IDBasicPublish {
		_, err := DecodeMethod(payload)
		return err
	}
	address, _, _, err := ParsePublish(payload)
	if err == nil {
		want := &BasicDeliver{ConsumerTag: "c", DeliveryTag: 7, Exchange: string(address.Exchange()), RoutingKey: string(address.Key())}
		same(t, "delivery", AppendDeliver(nil, testChannel, "c", 7, false, address), AppendMethod(nil, testChannel, want))
	}
	return err
}

func checkHeaderFrame(t *testing.T, payload []byte) error {
	_, size, props, err := ParseContentHeader(payload)
	if err != nil {
		return err
	}
	const sizeAt = 4 // behind the class and the weight, which are not passed on
	same(t, "content header", payloadOf(t, AppendContentHeader(nil, testChannel, int(size), props), FrameHeader)[sizeAt:], payload[sizeAt:])
	err = props.Scan(new(Summary))
	same(t, "Scan accepting what Decode does", err == nil, new(BasicProperties).Decode(props) == nil)
	return err
}

func checkBodyFrames(t *testing.T, body []byte, frameMax int) {
	var joined []byte
	for rest := AppendBody(nil, testChannel, body, frameMax); len(rest) > 0; {
		_, _, size := ParseFrameHeader(rest)
		n := int(size) + FrameOverhead
		if size == 0 || frameMax > FrameOverhead && n > frameMax {
			t.Fatalf("a frame of %d bytes, with a frame-max of %d", n, frameMax)
		}
		joined, rest = append(joined, payloadOf(t, rest[:n], FrameBody)...), rest[n:]
	}
	same(t, "the body being whole", bytes.Equal(joined, body), true)
}
