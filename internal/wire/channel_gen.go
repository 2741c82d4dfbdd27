// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassChannel is the id of class channel.
const ClassChannel = 20

// The methods of class channel.
const (
	IDChannelOpen    MethodID = ClassChannel<<16 | 10
	IDChannelOpenOk  MethodID = ClassChannel<<16 | 11
	IDChannelFlow    MethodID = ClassChannel<<16 | 20
	IDChannelFlowOk  MethodID = ClassChannel<<16 | 21
	IDChannelClose   MethodID = ClassChannel<<16 | 40
	IDChannelCloseOk MethodID = ClassChannel<<16 | 41
)

// ChannelOpen opens a channel.
type ChannelOpen struct{}

// ID returns IDChannelOpen.
func (*ChannelOpen) ID() MethodID { return IDChannelOpen }

func (m *ChannelOpen) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, "")
	return dst
}

func (m *ChannelOpen) decodeFields(d decoder) error {
	_ = d.shortText()
	return d.finish()
}

// ChannelOpenOk answers channel.open.
type ChannelOpenOk struct{}

// ID returns IDChannelOpenOk.
func (*ChannelOpenOk) ID() MethodID { return IDChannelOpenOk }

func (m *ChannelOpenOk) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, "")
	return dst
}

func (m *ChannelOpenOk) decodeFields(d decoder) error {
	_ = string(d.longBytes())
	return d.finish()
}

// ChannelFlow asks the peer to pause or resume sending messages.
type ChannelFlow struct {
	Active bool
}

// ID returns IDChannelFlow.
func (*ChannelFlow) ID() MethodID { return IDChannelFlow }

func (m *ChannelFlow) appendFields(dst []byte) []byte {
	dst = append(dst, bit(m.Active, 0))
	return dst
}

func (m *ChannelFlow) decodeFields(d decoder) error {
	bits := d.octet()
	m.Active = bits&0x1 != 0
	return d.finish()
}

// ChannelFlowOk answers channel.flow.
type ChannelFlowOk struct {
	Active bool
}

// ID returns IDChannelFlowOk.
func (*ChannelFlowOk) ID() MethodID { return IDChannelFlowOk }

func (m *ChannelFlowOk) appendFields(dst []byte) []byte {
	dst = append(dst, bit(m.Active, 0))
	return dst
}

func (m *ChannelFlowOk) decodeFields(d decoder) error {
	bits := d.octet()
	m.Active = bits&0x1 != 0
	return d.finish()
}

// ChannelClose ends the channel, naming the method at fault if there is one.
type ChannelClose struct {
	ReplyCode ReplyCode
	ReplyText string
	ClassID   uint16
	MethodID  uint16
}

// ID returns IDChannelClose.
func (*ChannelClose) ID() MethodID { return IDChannelClose }

func (m *ChannelClose) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, uint16(m.ReplyCode))
	dst = appendShortString(dst, m.ReplyText)
	dst = be.AppendUint16(dst, m.ClassID)
	dst = be.AppendUint16(dst, m.MethodID)
	return dst
}

func (m *ChannelClose) decodeFields(d decoder) error {
	m.ReplyCode = ReplyCode(d.short())
	m.ReplyText = d.shortText()
	m.ClassID = d.short()
	m.MethodID = d.short()
	return d.finish()
}

// ChannelCloseOk answers channel.close.
type ChannelCloseOk struct{}

// ID returns IDChannelCloseOk.
func (*ChannelCloseOk) ID() MethodID { return IDChannelCloseOk }

func (m *ChannelCloseOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ChannelCloseOk) decodeFields(d decoder) error {
	return d.finish()
}
