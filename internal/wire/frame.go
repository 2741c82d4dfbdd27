package wire

// ProtocolHeader is what a client sends before its first frame.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// The types of frame.
const (
	FrameMethod    = 1
	FrameHeader    = 2
	FrameBody      = 3
	FrameHeartbeat = 8
)

// The parts around a frame's payload:
//
//	type:1 channel:2 size:4 payload:size end:1
const (
	FrameHeaderSize = 7
	FrameOverhead   = FrameHeaderSize + 1
	FrameEnd        = 0xCE
)

// contentHeaderSize is what precedes the properties in a content header:
//
//	class:2 weight:2 body-size:8
const contentHeaderSize = 12

// ParseFrameHeader reads the first FrameHeaderSize bytes of b, which must have
// that many. Size is that of the payload.
func ParseFrameHeader(b []byte) (typ byte, channel uint16, size uint32) {
	_ = b[FrameHeaderSize-1]
	return b[0], be.Uint16(b[1:]), be.Uint32(b[3:])
}

// AppendFrameHeader starts a frame. The caller adds size bytes and FrameEnd.
func AppendFrameHeader(dst []byte, typ byte, channel uint16, size int) []byte {
	return append(dst, typ, byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(AppendFrameHeader(dst, FrameHeartbeat, 0, 0), FrameEnd)
}

var errShortContentHeader = Errorf(FrameError, "content header ends before its property flags")

// ParseContentHeader splits the payload of a header frame. The properties are
// not validated until [Properties.Scan].
func ParseContentHeader(payload []byte) (class uint16, bodySize uint64, props Properties, err error) {
	if len(payload) < contentHeaderSize+flagsSize {
		return 0, 0, nil, errShortContentHeader
	}
	return be.Uint16(payload), be.Uint64(payload[4:]), payload[contentHeaderSize:], nil
}

// AppendContentHeader appends the header frame of a message.
func AppendContentHeader(dst []byte, channel uint16, bodySize int, props Properties) []byte {
	props = props.orNone()
	dst, payload := extendFrame(dst, FrameHeader, channel, contentHeaderSize+len(props))
	be.PutUint32(payload, ClassBasic<<16)
	be.PutUint64(payload[4:], uint64(bodySize))
	copy(payload[contentHeaderSize:], props)
	return dst
}

// AppendBody appends body as frames of at most frameMax bytes, overhead
// included; a frameMax of 0 sets no limit. An empty body has no frame.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	for len(body) > 0 {
		size := len(body)
		if frameMax > FrameOverhead {
			size = min(size, frameMax-FrameOverhead)
		}
		var payload []byte
		dst, payload = extendFrame(dst, FrameBody, channel, size)
		body = body[copy(payload, body):]
	}
	return dst
}

// extendFrame appends a whole frame, with one check for room, and returns its
// payload for the caller to fill.
func extendFrame(dst []byte, typ byte, channel uint16, size int) (extended, payload []byte) {
	start := len(dst)
	end := start + FrameOverhead + size
	if end > cap(dst) {
		dst = append(dst, make([]byte, end-start)...)
	}
	frame := dst[start:end]
	be.PutUint64(frame, uint64(typ)<<56|uint64(channel)<<40|uint64(uint32(size))<<8)
	frame[len(frame)-1] = FrameEnd
	return dst[:end], frame[FrameHeaderSize : len(frame)-1]
}
