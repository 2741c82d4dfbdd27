// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassBasic is the id of class basic.
const ClassBasic = 60

// The methods of class basic.
const (
	IDBasicQos          MethodID = ClassBasic<<16 | 10
	IDBasicQosOk        MethodID = ClassBasic<<16 | 11
	IDBasicConsume      MethodID = ClassBasic<<16 | 20
	IDBasicConsumeOk    MethodID = ClassBasic<<16 | 21
	IDBasicCancel       MethodID = ClassBasic<<16 | 30
	IDBasicCancelOk     MethodID = ClassBasic<<16 | 31
	IDBasicPublish      MethodID = ClassBasic<<16 | 40
	IDBasicReturn       MethodID = ClassBasic<<16 | 50
	IDBasicDeliver      MethodID = ClassBasic<<16 | 60
	IDBasicGet          MethodID = ClassBasic<<16 | 70
	IDBasicGetOk        MethodID = ClassBasic<<16 | 71
	IDBasicGetEmpty     MethodID = ClassBasic<<16 | 72
	IDBasicAck          MethodID = ClassBasic<<16 | 80
	IDBasicReject       MethodID = ClassBasic<<16 | 90
	IDBasicRecoverAsync MethodID = ClassBasic<<16 | 100
	IDBasicRecover      MethodID = ClassBasic<<16 | 110
	IDBasicRecoverOk    MethodID = ClassBasic<<16 | 111
	IDBasicNack         MethodID = ClassBasic<<16 | 120
)

// BasicQos limits unacked deliveries.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

// ID returns IDBasicQos.
func (*BasicQos) ID() MethodID { return IDBasicQos }

func (m *BasicQos) appendFields(dst []byte) []byte {
	dst = be.AppendUint32(dst, m.PrefetchSize)
	dst = be.AppendUint16(dst, m.PrefetchCount)
	dst = append(dst, bit(m.Global, 0))
	return dst
}

func (m *BasicQos) decodeFields(d decoder) error {
	m.PrefetchSize = d.long()
	m.PrefetchCount = d.short()
	bits := d.octet()
	m.Global = bits&0x1 != 0
	return d.finish()
}

// BasicQosOk answers basic.qos.
type BasicQosOk struct{}

// ID returns IDBasicQosOk.
func (*BasicQosOk) ID() MethodID { return IDBasicQosOk }

func (m *BasicQosOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *BasicQosOk) decodeFields(d decoder) error {
	return d.finish()
}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   Table
}

// ID returns IDBasicConsume.
func (*BasicConsume) ID() MethodID { return IDBasicConsume }

func (m *BasicConsume) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.ConsumerTag)
	dst = append(dst, bit(m.NoLocal, 0)|bit(m.NoAck, 1)|bit(m.Exclusive, 2)|bit(m.NoWait, 3))
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *BasicConsume) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	m.ConsumerTag = d.shortText()
	bits := d.octet()
	m.NoLocal = bits&0x1 != 0
	m.NoAck = bits&0x2 != 0
	m.Exclusive = bits&0x4 != 0
	m.NoWait = bits&0x8 != 0
	m.Arguments = d.table()
	return d.finish()
}

// BasicConsumeOk answers basic.consume.
type BasicConsumeOk struct {
	ConsumerTag string
}

// ID returns IDBasicConsumeOk.
func (*BasicConsumeOk) ID() MethodID { return IDBasicConsumeOk }

func (m *BasicConsumeOk) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	return dst
}

func (m *BasicConsumeOk) decodeFields(d decoder) error {
	m.ConsumerTag = d.shortText()
	return d.finish()
}

// BasicCancel ends a consumer, from either side.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

// ID returns IDBasicCancel.
func (*BasicCancel) ID() MethodID { return IDBasicCancel }

func (m *BasicCancel) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	dst = append(dst, bit(m.NoWait, 0))
	return dst
}

func (m *BasicCancel) decodeFields(d decoder) error {
	m.ConsumerTag = d.shortText()
	bits := d.octet()
	m.NoWait = bits&0x1 != 0
	return d.finish()
}

// BasicCancelOk answers basic.cancel.
type BasicCancelOk struct {
	ConsumerTag string
}

// ID returns IDBasicCancelOk.
func (*BasicCancelOk) ID() MethodID { return IDBasicCancelOk }

func (m *BasicCancelOk) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	return dst
}

func (m *BasicCancelOk) decodeFields(d decoder) error {
	m.ConsumerTag = d.shortText()
	return d.finish()
}

// BasicPublish sends a message to an exchange.
type BasicPublish struct {
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

// ID returns IDBasicPublish.
func (*BasicPublish) ID() MethodID { return IDBasicPublish }

func (m *BasicPublish) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.Mandatory, 0)|bit(m.Immediate, 1))
	return dst
}

func (m *BasicPublish) decodeFields(d decoder) error {
	_ = d.short()
	m.Exchange = d.shortString()
	m.RoutingKey = d.shortString()
	bits := d.octet()
	m.Mandatory = bits&0x1 != 0
	m.Immediate = bits&0x2 != 0
	return d.finish()
}

// BasicReturn hands an unroutable message back to its publisher.
type BasicReturn struct {
	ReplyCode  ReplyCode
	ReplyText  string
	Exchange   string
	RoutingKey string
}

// ID returns IDBasicReturn.
func (*BasicReturn) ID() MethodID { return IDBasicReturn }

func (m *BasicReturn) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, uint16(m.ReplyCode))
	dst = appendShortString(dst, m.ReplyText)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	return dst
}

func (m *BasicReturn) decodeFields(d decoder) error {
	m.ReplyCode = ReplyCode(d.short())
	m.ReplyText = d.shortString()
	m.Exchange = d.shortString()
	m.RoutingKey = d.shortString()
	return d.finish()
}

// BasicDeliver pushes a message to a consumer.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

// ID returns IDBasicDeliver.
func (*BasicDeliver) ID() MethodID { return IDBasicDeliver }

func (m *BasicDeliver) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	dst = be.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Redelivered, 0))
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	return dst
}

func (m *BasicDeliver) decodeFields(d decoder) error {
	m.ConsumerTag = d.shortString()
	m.DeliveryTag = d.longLong()
	bits := d.octet()
	m.Redelivered = bits&0x1 != 0
	m.Exchange = d.shortString()
	m.RoutingKey = d.shortString()
	return d.finish()
}

// BasicGet fetches one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

// ID returns IDBasicGet.
func (*BasicGet) ID() MethodID { return IDBasicGet }

func (m *BasicGet) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.NoAck, 0))
	return dst
}

func (m *BasicGet) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	bits := d.octet()
	m.NoAck = bits&0x1 != 0
	return d.finish()
}

// BasicGetOk answers basic.get.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

// ID returns IDBasicGetOk.
func (*BasicGetOk) ID() MethodID { return IDBasicGetOk }

func (m *BasicGetOk) appendFields(dst []byte) []byte {
	dst = be.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Redelivered, 0))
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = be.AppendUint32(dst, m.MessageCount)
	return dst
}

func (m *BasicGetOk) decodeFields(d decoder) error {
	m.DeliveryTag = d.longLong()
	bits := d.octet()
	m.Redelivered = bits&0x1 != 0
	m.Exchange = d.shortString()
	m.RoutingKey = d.shortString()
	m.MessageCount = d.long()
	return d.finish()
}

// BasicGetEmpty answers basic.get when no message is ready.
type BasicGetEmpty struct{}

// ID returns IDBasicGetEmpty.
func (*BasicGetEmpty) ID() MethodID { return IDBasicGetEmpty }

func (m *BasicGetEmpty) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, "")
	return dst
}

func (m *BasicGetEmpty) decodeFields(d decoder) error {
	_ = d.shortText()
	return d.finish()
}

// BasicAck settles deliveries, or confirms publishes.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

// ID returns IDBasicAck.
func (*BasicAck) ID() MethodID { return IDBasicAck }

func (m *BasicAck) appendFields(dst []byte) []byte {
	dst = be.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Multiple, 0))
	return dst
}

func (m *BasicAck) decodeFields(d decoder) error {
	m.DeliveryTag = d.longLong()
	bits := d.octet()
	m.Multiple = bits&0x1 != 0
	return d.finish()
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

// ID returns IDBasicReject.
func (*BasicReject) ID() MethodID { return IDBasicReject }

func (m *BasicReject) appendFields(dst []byte) []byte {
	dst = be.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Requeue, 0))
	return dst
}

func (m *BasicReject) decodeFields(d decoder) error {
	m.DeliveryTag = d.longLong()
	bits := d.octet()
	m.Requeue = bits&0x1 != 0
	return d.finish()
}

// BasicRecoverAsync redelivers everything unacked, without a reply.
type BasicRecoverAsync struct {
	Requeue bool
}

// ID returns IDBasicRecoverAsync.
func (*BasicRecoverAsync) ID() MethodID { return IDBasicRecoverAsync }

func (m *BasicRecoverAsync) appendFields(dst []byte) []byte {
	dst = append(dst, bit(m.Requeue, 0))
	return dst
}

func (m *BasicRecoverAsync) decodeFields(d decoder) error {
	bits := d.octet()
	m.Requeue = bits&0x1 != 0
	return d.finish()
}

// BasicRecover redelivers everything unacked.
type BasicRecover struct {
	Requeue bool
}

// ID returns IDBasicRecover.
func (*BasicRecover) ID() MethodID { return IDBasicRecover }

func (m *BasicRecover) appendFields(dst []byte) []byte {
	dst = append(dst, bit(m.Requeue, 0))
	return dst
}

func (m *BasicRecover) decodeFields(d decoder) error {
	bits := d.octet()
	m.Requeue = bits&0x1 != 0
	return d.finish()
}

// BasicRecoverOk answers basic.recover.
type BasicRecoverOk struct{}

// ID returns IDBasicRecoverOk.
func (*BasicRecoverOk) ID() MethodID { return IDBasicRecoverOk }

func (m *BasicRecoverOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *BasicRecoverOk) decodeFields(d decoder) error {
	return d.finish()
}

// BasicNack refuses deliveries, or publishes.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

// ID returns IDBasicNack.
func (*BasicNack) ID() MethodID { return IDBasicNack }

func (m *BasicNack) appendFields(dst []byte) []byte {
	dst = be.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Multiple, 0)|bit(m.Requeue, 1))
	return dst
}

func (m *BasicNack) decodeFields(d decoder) error {
	m.DeliveryTag = d.longLong()
	bits := d.octet()
	m.Multiple = bits&0x1 != 0
	m.Requeue = bits&0x2 != 0
	return d.finish()
}
