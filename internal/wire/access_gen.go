// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassAccess is the id of class access.
const ClassAccess = 30

// The methods of class access.
const (
	IDAccessRequest   MethodID = ClassAccess<<16 | 10
	IDAccessRequestOk MethodID = ClassAccess<<16 | 11
)

// AccessRequest asks for an access ticket, as AMQP 0-8 clients do.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

// ID returns IDAccessRequest.
func (*AccessRequest) ID() MethodID { return IDAccessRequest }

func (m *AccessRequest) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Realm)
	dst = append(dst, bit(m.Exclusive, 0)|bit(m.Passive, 1)|bit(m.Active, 2)|bit(m.Write, 3)|bit(m.Read, 4))
	return dst
}

func (m *AccessRequest) decodeFields(d decoder) error {
	m.Realm = d.shortText()
	bits := d.octet()
	m.Exclusive = bits&0x1 != 0
	m.Passive = bits&0x2 != 0
	m.Active = bits&0x4 != 0
	m.Write = bits&0x8 != 0
	m.Read = bits&0x10 != 0
	return d.finish()
}

// AccessRequestOk answers access.request.
type AccessRequestOk struct {
	Ticket uint16
}

// ID returns IDAccessRequestOk.
func (*AccessRequestOk) ID() MethodID { return IDAccessRequestOk }

func (m *AccessRequestOk) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, m.Ticket)
	return dst
}

func (m *AccessRequestOk) decodeFields(d decoder) error {
	m.Ticket = d.short()
	return d.finish()
}
