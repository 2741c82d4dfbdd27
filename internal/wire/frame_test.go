package wire

import "testing"

func TestHeartbeatIsAnEmptyFrameOnChannelZero(t *testing.T) {
	same(t, "frame", string(AppendHeartbeat(nil)), "\x08\x00\x00\x00\x00\x00\x00\xce")
}

func TestContentHeaderCarriesSizeAndProperties(t *testing.T) {
	props := BasicProperties{Priority: new(uint8(4))}.Append(nil)
	payload := payloadOf(t, AppendContentHeader(nil, testChannel, 0x010203, props), FrameHeader)
	same(t, "payload", string(payload), "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x01\x02\x03\x08\x00\x04")

	class, size, got, err := ParseContentHeader(payload)
	must(t, err)
	same(t, "class, size and properties", []any{class, size, got}, []any{uint16(ClassBasic), uint64(0x010203), props})
}

func TestContentHeaderAlwaysHasFlags(t *testing.T) {
	payload := payloadOf(t, AppendContentHeader(nil, testChannel, 0, nil), FrameHeader)
	same(t, "flags", payload[contentHeaderSize:], []byte{0, 0})
	_, _, _, err := ParseContentHeader(payload[:len(payload)-1])
	refused(t, err, FrameError, "content header ends")
}

func TestBodyIsSplitAtFrameMax(t *testing.T) {
	for _, c := range []struct {
		body     string
		frameMax int
		want     []string
	}{
		{"", 12, nil},
		{"abcd", 12, []string{"abcd"}},
		{"abcdefgh", 12, []string{"abcd", "efgh"}},
		{"abcdefghi", 12, []string{"abcd", "efgh", "i"}},
		{"abcdefghi", 0, []string{"abcdefghi"}},
	} {
		var got []string
		for rest := AppendBody(nil, testChannel, []byte(c.body), c.frameMax); len(rest) > 0; {
			_, _, size := ParseFrameHeader(rest)
			got = append(got, string(payloadOf(t, rest[:size+FrameOverhead], FrameBody)))
			rest = rest[size+FrameOverhead:]
		}
		same(t, c.body, got, c.want)
	}
}
