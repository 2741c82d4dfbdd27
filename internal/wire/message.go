package wire

// The methods that travel with every message have hand-written forms here,
// which neither copy nor allocate. Tests hold them equal to the generated ones.

// Address is an exchange and a routing key as publish, deliver, get-ok and
// return all carry them, so that it passes from one to the next in one copy:
//
//	length:1 exchange length:1 key
//
// Exchange and Key trust the lengths, so one that neither ParsePublish nor
// AppendAddress has made must be checked with Valid.
type Address []byte

// AppendAddress appends the address of exchange and key to dst.
func AppendAddress(dst []byte, exchange, key string) Address {
	return appendShortString(appendShortString(dst, exchange), key)
}

// Valid reports whether the two lengths add up to that of a.
func (a Address) Valid() bool {
	return len(a) > 1 && 1+int(a[0]) < len(a) && 2+int(a[0])+int(a[1+int(a[0])]) == len(a)
}

// Exchange returns the name of the exchange.
func (a Address) Exchange() []byte { return a[1 : 1+int(a[0])] }

// Key returns the routing key.
func (a Address) Key() []byte { return a[2+int(a[0]):] }

// ParsePublish reads a payload whose method id is IDBasicPublish.
func ParsePublish(payload []byte) (addr Address, mandatory, immediate bool, err error) {
	const exchangeAt = methodIDSize + 2
	if len(payload) > exchangeAt {
		keyAt := exchangeAt + 1 + int(payload[exchangeAt])
		if bitsAt := len(payload) - 1; keyAt < bitsAt && keyAt+1+int(payload[keyAt]) == bitsAt {
			bits := payload[bitsAt]
			return payload[exchangeAt:bitsAt:bitsAt], bits&1 != 0, bits&2 != 0, nil
		}
	}
	return nil, false, false, errPublishSize
}

var (
	errPublishSize = Errorf(FrameError, "malformed basic.publish: its fields do not add up to the frame's size")
	errAckSize     = Errorf(FrameError, "malformed basic.ack: its fields do not add up to the frame's size")
)

const ackSize = methodIDSize + 8 + 1

// ParseAck reads a payload whose method id is IDBasicAck.
func ParseAck(payload []byte) (tag uint64, multiple bool, err error) {
	if len(payload) != ackSize {
		return 0, false, errAckSize
	}
	return be.Uint64(payload[methodIDSize:]), payload[ackSize-1]&1 != 0, nil
}

// AppendAck appends basic.ack as a whole frame.
func AppendAck(dst []byte, channel uint16, tag uint64, multiple bool) []byte {
	dst, payload := extendFrame(dst, FrameMethod, channel, ackSize)
	payload[ackSize-1] = bit(multiple, 0)
	be.PutUint32(payload, uint32(IDBasicAck))
	be.PutUint64(payload[methodIDSize:], tag)
	return dst
}

// AppendDeliver appends basic.deliver as a whole frame.
func AppendDeliver(dst []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, addr Address) []byte {
	n := min(len(consumerTag), MaxShortString)
	tagAt := methodIDSize + 1 + n
	dst, payload := extendFrame(dst, FrameMethod, channel, tagAt+9+len(addr))
	be.PutUint32(payload, uint32(IDBasicDeliver))
	payload[methodIDSize] = byte(n)
	copy(payload[methodIDSize+1:tagAt], consumerTag)
	rest := payload[tagAt:]
	rest[8] = bit(redelivered, 0)
	be.PutUint64(rest, tag)
	copy(rest[9:], addr)
	return dst
}
