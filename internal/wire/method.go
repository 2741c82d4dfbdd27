package wire

import "fmt"

// MethodID names a method: its class id in the high half, its own in the low.
type MethodID uint32

const methodIDSize = 4

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Method returns the id within the class.
func (id MethodID) Method() uint16 { return uint16(id) }

// String returns the protocol's name for the method, such as queue.declare.
func (id MethodID) String() string {
	if info, ok := methods[id]; ok {
		return info.name
	}
	return fmt.Sprintf("method %d.%d", id.Class(), id.Method())
}

// Method is a pointer to one of the generated structs, such as *QueueDeclare.
type Method interface {
	ID() MethodID
	appendFields(dst []byte) []byte
	decodeFields(d decoder) error
}

type methodInfo struct {
	name  string
	blank func() Method
}

// PeekMethodID returns the id in a method frame's payload, or 0, which names no
// method, if the payload is too short.
func PeekMethodID(payload []byte) MethodID {
	if len(payload) < methodIDSize {
		return 0
	}
	return MethodID(be.Uint32(payload))
}

// DecodeMethod decodes the payload of a method frame. The result shares nothing
// with the payload, and its tables are valid. The error's code is
// NotImplemented for an unknown method and FrameError for a malformed one.
func DecodeMethod(payload []byte) (Method, error) {
	if len(payload) < methodIDSize {
		return nil, malformed("method", errTruncated)
	}
	id := PeekMethodID(payload)
	info, ok := methods[id]
	if !ok {
		return nil, Errorf(NotImplemented, "unknown %v", id)
	}
	m := info.blank()
	if err := m.decodeFields(decoder{rest: payload[methodIDSize:]}); err != nil {
		return nil, malformed(id, err)
	}
	return m, nil
}

// AppendMethod appends m as a whole frame.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	dst = AppendFrameHeader(dst, FrameMethod, channel, 0)
	start := len(dst)
	dst = m.appendFields(be.AppendUint32(dst, uint32(m.ID())))
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return append(dst, FrameEnd)
}
