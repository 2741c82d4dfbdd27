// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassQueue is the id of class queue.
const ClassQueue = 50

// The methods of class queue.
const (
	IDQueueDeclare   MethodID = ClassQueue<<16 | 10
	IDQueueDeclareOk MethodID = ClassQueue<<16 | 11
	IDQueueBind      MethodID = ClassQueue<<16 | 20
	IDQueueBindOk    MethodID = ClassQueue<<16 | 21
	IDQueuePurge     MethodID = ClassQueue<<16 | 30
	IDQueuePurgeOk   MethodID = ClassQueue<<16 | 31
	IDQueueDelete    MethodID = ClassQueue<<16 | 40
	IDQueueDeleteOk  MethodID = ClassQueue<<16 | 41
	IDQueueUnbind    MethodID = ClassQueue<<16 | 50
	IDQueueUnbindOk  MethodID = ClassQueue<<16 | 51
)

// QueueDeclare creates a queue or checks an existing one.
type QueueDeclare struct {
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  Table
}

// ID returns IDQueueDeclare.
func (*QueueDeclare) ID() MethodID { return IDQueueDeclare }

func (m *QueueDeclare) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.Passive, 0)|bit(m.Durable, 1)|bit(m.Exclusive, 2)|bit(m.AutoDelete, 3)|bit(m.NoWait, 4))
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *QueueDeclare) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	bits := d.octet()
	m.Passive = bits&0x1 != 0
	m.Durable = bits&0x2 != 0
	m.Exclusive = bits&0x4 != 0
	m.AutoDelete = bits&0x8 != 0
	m.NoWait = bits&0x10 != 0
	m.Arguments = d.table()
	return d.finish()
}

// QueueDeclareOk answers queue.declare.
type QueueDeclareOk struct {
	Queue         string
	MessageCount  uint32
	ConsumerCount uint32
}

// ID returns IDQueueDeclareOk.
func (*QueueDeclareOk) ID() MethodID { return IDQueueDeclareOk }

func (m *QueueDeclareOk) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Queue)
	dst = be.AppendUint32(dst, m.MessageCount)
	dst = be.AppendUint32(dst, m.ConsumerCount)
	return dst
}

func (m *QueueDeclareOk) decodeFields(d decoder) error {
	m.Queue = d.shortText()
	m.MessageCount = d.long()
	m.ConsumerCount = d.long()
	return d.finish()
}

// QueueBind binds a queue to an exchange.
type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  Table
}

// ID returns IDQueueBind.
func (*QueueBind) ID() MethodID { return IDQueueBind }

func (m *QueueBind) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.NoWait, 0))
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *QueueBind) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	m.Exchange = d.shortText()
	m.RoutingKey = d.shortText()
	bits := d.octet()
	m.NoWait = bits&0x1 != 0
	m.Arguments = d.table()
	return d.finish()
}

// QueueBindOk answers queue.bind.
type QueueBindOk struct{}

// ID returns IDQueueBindOk.
func (*QueueBindOk) ID() MethodID { return IDQueueBindOk }

func (m *QueueBindOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *QueueBindOk) decodeFields(d decoder) error {
	return d.finish()
}

// QueuePurge drops a queue's ready messages.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

// ID returns IDQueuePurge.
func (*QueuePurge) ID() MethodID { return IDQueuePurge }

func (m *QueuePurge) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.NoWait, 0))
	return dst
}

func (m *QueuePurge) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	bits := d.octet()
	m.NoWait = bits&0x1 != 0
	return d.finish()
}

// QueuePurgeOk answers queue.purge.
type QueuePurgeOk struct {
	MessageCount uint32
}

// ID returns IDQueuePurgeOk.
func (*QueuePurgeOk) ID() MethodID { return IDQueuePurgeOk }

func (m *QueuePurgeOk) appendFields(dst []byte) []byte {
	dst = be.AppendUint32(dst, m.MessageCount)
	return dst
}

func (m *QueuePurgeOk) decodeFields(d decoder) error {
	m.MessageCount = d.long()
	return d.finish()
}

// QueueDelete deletes a queue.
type QueueDelete struct {
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

// ID returns IDQueueDelete.
func (*QueueDelete) ID() MethodID { return IDQueueDelete }

func (m *QueueDelete) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.IfUnused, 0)|bit(m.IfEmpty, 1)|bit(m.NoWait, 2))
	return dst
}

func (m *QueueDelete) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	bits := d.octet()
	m.IfUnused = bits&0x1 != 0
	m.IfEmpty = bits&0x2 != 0
	m.NoWait = bits&0x4 != 0
	return d.finish()
}

// QueueDeleteOk answers queue.delete.
type QueueDeleteOk struct {
	MessageCount uint32
}

// ID returns IDQueueDeleteOk.
func (*QueueDeleteOk) ID() MethodID { return IDQueueDeleteOk }

func (m *QueueDeleteOk) appendFields(dst []byte) []byte {
	dst = be.AppendUint32(dst, m.MessageCount)
	return dst
}

func (m *QueueDeleteOk) decodeFields(d decoder) error {
	m.MessageCount = d.long()
	return d.finish()
}

// QueueUnbind removes a queue's binding.
type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  Table
}

// ID returns IDQueueUnbind.
func (*QueueUnbind) ID() MethodID { return IDQueueUnbind }

func (m *QueueUnbind) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *QueueUnbind) decodeFields(d decoder) error {
	_ = d.short()
	m.Queue = d.shortText()
	m.Exchange = d.shortText()
	m.RoutingKey = d.shortText()
	m.Arguments = d.table()
	return d.finish()
}

// QueueUnbindOk answers queue.unbind.
type QueueUnbindOk struct{}

// ID returns IDQueueUnbindOk.
func (*QueueUnbindOk) ID() MethodID { return IDQueueUnbindOk }

func (m *QueueUnbindOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *QueueUnbindOk) decodeFields(d decoder) error {
	return d.finish()
}
