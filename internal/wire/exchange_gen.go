// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassExchange is the id of class exchange.
const ClassExchange = 40

// The methods of class exchange.
const (
	IDExchangeDeclare   MethodID = ClassExchange<<16 | 10
	IDExchangeDeclareOk MethodID = ClassExchange<<16 | 11
	IDExchangeDelete    MethodID = ClassExchange<<16 | 20
	IDExchangeDeleteOk  MethodID = ClassExchange<<16 | 21
	IDExchangeBind      MethodID = ClassExchange<<16 | 30
	IDExchangeBindOk    MethodID = ClassExchange<<16 | 31
	IDExchangeUnbind    MethodID = ClassExchange<<16 | 40
	IDExchangeUnbindOk  MethodID = ClassExchange<<16 | 51
)

// ExchangeDeclare creates an exchange or checks an existing one.
type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  Table
}

// ID returns IDExchangeDeclare.
func (*ExchangeDeclare) ID() MethodID { return IDExchangeDeclare }

func (m *ExchangeDeclare) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.Type)
	dst = append(dst, bit(m.Passive, 0)|bit(m.Durable, 1)|bit(m.AutoDelete, 2)|bit(m.Internal, 3)|bit(m.NoWait, 4))
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *ExchangeDeclare) decodeFields(d decoder) error {
	_ = d.short()
	m.Exchange = d.shortText()
	m.Type = d.shortText()
	bits := d.octet()
	m.Passive = bits&0x1 != 0
	m.Durable = bits&0x2 != 0
	m.AutoDelete = bits&0x4 != 0
	m.Internal = bits&0x8 != 0
	m.NoWait = bits&0x10 != 0
	m.Arguments = d.table()
	return d.finish()
}

// ExchangeDeclareOk answers exchange.declare.
type ExchangeDeclareOk struct{}

// ID returns IDExchangeDeclareOk.
func (*ExchangeDeclareOk) ID() MethodID { return IDExchangeDeclareOk }

func (m *ExchangeDeclareOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ExchangeDeclareOk) decodeFields(d decoder) error {
	return d.finish()
}

// ExchangeDelete deletes an exchange.
type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

// ID returns IDExchangeDelete.
func (*ExchangeDelete) ID() MethodID { return IDExchangeDelete }

func (m *ExchangeDelete) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = append(dst, bit(m.IfUnused, 0)|bit(m.NoWait, 1))
	return dst
}

func (m *ExchangeDelete) decodeFields(d decoder) error {
	_ = d.short()
	m.Exchange = d.shortText()
	bits := d.octet()
	m.IfUnused = bits&0x1 != 0
	m.NoWait = bits&0x2 != 0
	return d.finish()
}

// ExchangeDeleteOk answers exchange.delete.
type ExchangeDeleteOk struct{}

// ID returns IDExchangeDeleteOk.
func (*ExchangeDeleteOk) ID() MethodID { return IDExchangeDeleteOk }

func (m *ExchangeDeleteOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ExchangeDeleteOk) decodeFields(d decoder) error {
	return d.finish()
}

// ExchangeBind binds an exchange to an exchange.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

// ID returns IDExchangeBind.
func (*ExchangeBind) ID() MethodID { return IDExchangeBind }

func (m *ExchangeBind) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Destination)
	dst = appendShortString(dst, m.Source)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.NoWait, 0))
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *ExchangeBind) decodeFields(d decoder) error {
	_ = d.short()
	m.Destination = d.shortText()
	m.Source = d.shortText()
	m.RoutingKey = d.shortText()
	bits := d.octet()
	m.NoWait = bits&0x1 != 0
	m.Arguments = d.table()
	return d.finish()
}

// ExchangeBindOk answers exchange.bind.
type ExchangeBindOk struct{}

// ID returns IDExchangeBindOk.
func (*ExchangeBindOk) ID() MethodID { return IDExchangeBindOk }

func (m *ExchangeBindOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ExchangeBindOk) decodeFields(d decoder) error {
	return d.finish()
}

// ExchangeUnbind removes a binding between two exchanges.
type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

// ID returns IDExchangeUnbind.
func (*ExchangeUnbind) ID() MethodID { return IDExchangeUnbind }

func (m *ExchangeUnbind) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Destination)
	dst = appendShortString(dst, m.Source)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.NoWait, 0))
	dst = appendLongString(dst, m.Arguments)
	return dst
}

func (m *ExchangeUnbind) decodeFields(d decoder) error {
	_ = d.short()
	m.Destination = d.shortText()
	m.Source = d.shortText()
	m.RoutingKey = d.shortText()
	bits := d.octet()
	m.NoWait = bits&0x1 != 0
	m.Arguments = d.table()
	return d.finish()
}

// ExchangeUnbindOk answers exchange.unbind.
type ExchangeUnbindOk struct{}

// ID returns IDExchangeUnbindOk.
func (*ExchangeUnbindOk) ID() MethodID { return IDExchangeUnbindOk }

func (m *ExchangeUnbindOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ExchangeUnbindOk) decodeFields(d decoder) error {
	return d.finish()
}
