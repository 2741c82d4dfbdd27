// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassConnection is the id of class connection.
const ClassConnection = 10

// The methods of class connection.
const (
	IDConnectionStart          MethodID = ClassConnection<<16 | 10
	IDConnectionStartOk        MethodID = ClassConnection<<16 | 11
	IDConnectionSecure         MethodID = ClassConnection<<16 | 20
	IDConnectionSecureOk       MethodID = ClassConnection<<16 | 21
	IDConnectionTune           MethodID = ClassConnection<<16 | 30
	IDConnectionTuneOk         MethodID = ClassConnection<<16 | 31
	IDConnectionOpen           MethodID = ClassConnection<<16 | 40
	IDConnectionOpenOk         MethodID = ClassConnection<<16 | 41
	IDConnectionClose          MethodID = ClassConnection<<16 | 50
	IDConnectionCloseOk        MethodID = ClassConnection<<16 | 51
	IDConnectionBlocked        MethodID = ClassConnection<<16 | 60
	IDConnectionUnblocked      MethodID = ClassConnection<<16 | 61
	IDConnectionUpdateSecret   MethodID = ClassConnection<<16 | 70
	IDConnectionUpdateSecretOk MethodID = ClassConnection<<16 | 71
)

// ConnectionStart opens the handshake with what the server offers.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties Table
	Mechanisms       string
	Locales          string
}

// ID returns IDConnectionStart.
func (*ConnectionStart) ID() MethodID { return IDConnectionStart }

func (m *ConnectionStart) appendFields(dst []byte) []byte {
	dst = append(dst, m.VersionMajor)
	dst = append(dst, m.VersionMinor)
	dst = appendLongString(dst, m.ServerProperties)
	dst = appendLongString(dst, m.Mechanisms)
	dst = appendLongString(dst, m.Locales)
	return dst
}

func (m *ConnectionStart) decodeFields(d decoder) error {
	m.VersionMajor = d.octet()
	m.VersionMinor = d.octet()
	m.ServerProperties = d.table()
	m.Mechanisms = string(d.longBytes())
	m.Locales = string(d.longBytes())
	return d.finish()
}

// ConnectionStartOk picks a login mechanism and gives the credentials.
type ConnectionStartOk struct {
	ClientProperties Table
	Mechanism        string
	Response         string
	Locale           string
}

// ID returns IDConnectionStartOk.
func (*ConnectionStartOk) ID() MethodID { return IDConnectionStartOk }

func (m *ConnectionStartOk) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.ClientProperties)
	dst = appendShortString(dst, m.Mechanism)
	dst = appendLongString(dst, m.Response)
	dst = appendShortString(dst, m.Locale)
	return dst
}

func (m *ConnectionStartOk) decodeFields(d decoder) error {
	m.ClientProperties = d.table()
	m.Mechanism = d.shortText()
	m.Response = string(d.longBytes())
	m.Locale = d.shortText()
	return d.finish()
}

// ConnectionSecure challenges the client for more credentials.
type ConnectionSecure struct {
	Challenge string
}

// ID returns IDConnectionSecure.
func (*ConnectionSecure) ID() MethodID { return IDConnectionSecure }

func (m *ConnectionSecure) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.Challenge)
	return dst
}

func (m *ConnectionSecure) decodeFields(d decoder) error {
	m.Challenge = string(d.longBytes())
	return d.finish()
}

// ConnectionSecureOk answers connection.secure.
type ConnectionSecureOk struct {
	Response string
}

// ID returns IDConnectionSecureOk.
func (*ConnectionSecureOk) ID() MethodID { return IDConnectionSecureOk }

func (m *ConnectionSecureOk) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.Response)
	return dst
}

func (m *ConnectionSecureOk) decodeFields(d decoder) error {
	m.Response = string(d.longBytes())
	return d.finish()
}

// ConnectionTune proposes the connection's limits.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

// ID returns IDConnectionTune.
func (*ConnectionTune) ID() MethodID { return IDConnectionTune }

func (m *ConnectionTune) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, m.ChannelMax)
	dst = be.AppendUint32(dst, m.FrameMax)
	dst = be.AppendUint16(dst, m.Heartbeat)
	return dst
}

func (m *ConnectionTune) decodeFields(d decoder) error {
	m.ChannelMax = d.short()
	m.FrameMax = d.long()
	m.Heartbeat = d.short()
	return d.finish()
}

// ConnectionTuneOk settles the connection's limits.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

// ID returns IDConnectionTuneOk.
func (*ConnectionTuneOk) ID() MethodID { return IDConnectionTuneOk }

func (m *ConnectionTuneOk) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, m.ChannelMax)
	dst = be.AppendUint32(dst, m.FrameMax)
	dst = be.AppendUint16(dst, m.Heartbeat)
	return dst
}

func (m *ConnectionTuneOk) decodeFields(d decoder) error {
	m.ChannelMax = d.short()
	m.FrameMax = d.long()
	m.Heartbeat = d.short()
	return d.finish()
}

// ConnectionOpen picks a vhost.
type ConnectionOpen struct {
	VirtualHost string
}

// ID returns IDConnectionOpen.
func (*ConnectionOpen) ID() MethodID { return IDConnectionOpen }

func (m *ConnectionOpen) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.VirtualHost)
	dst = appendShortString(dst, "")
	dst = append(dst, bit(false, 0))
	return dst
}

func (m *ConnectionOpen) decodeFields(d decoder) error {
	m.VirtualHost = d.shortText()
	_ = d.shortText()
	bits := d.octet()
	_ = bits&0x1 != 0
	return d.finish()
}

// ConnectionOpenOk answers connection.open.
type ConnectionOpenOk struct{}

// ID returns IDConnectionOpenOk.
func (*ConnectionOpenOk) ID() MethodID { return IDConnectionOpenOk }

func (m *ConnectionOpenOk) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, "")
	return dst
}

func (m *ConnectionOpenOk) decodeFields(d decoder) error {
	_ = d.shortText()
	return d.finish()
}

// ConnectionClose ends the connection, naming the method at fault if there is one.
type ConnectionClose struct {
	ReplyCode ReplyCode
	ReplyText string
	ClassID   uint16
	MethodID  uint16
}

// ID returns IDConnectionClose.
func (*ConnectionClose) ID() MethodID { return IDConnectionClose }

func (m *ConnectionClose) appendFields(dst []byte) []byte {
	dst = be.AppendUint16(dst, uint16(m.ReplyCode))
	dst = appendShortString(dst, m.ReplyText)
	dst = be.AppendUint16(dst, m.ClassID)
	dst = be.AppendUint16(dst, m.MethodID)
	return dst
}

func (m *ConnectionClose) decodeFields(d decoder) error {
	m.ReplyCode = ReplyCode(d.short())
	m.ReplyText = d.shortText()
	m.ClassID = d.short()
	m.MethodID = d.short()
	return d.finish()
}

// ConnectionCloseOk answers connection.close.
type ConnectionCloseOk struct{}

// ID returns IDConnectionCloseOk.
func (*ConnectionCloseOk) ID() MethodID { return IDConnectionCloseOk }

func (m *ConnectionCloseOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ConnectionCloseOk) decodeFields(d decoder) error {
	return d.finish()
}

// ConnectionBlocked tells a publisher that the server has stopped reading from it.
type ConnectionBlocked struct {
	Reason string
}

// ID returns IDConnectionBlocked.
func (*ConnectionBlocked) ID() MethodID { return IDConnectionBlocked }

func (m *ConnectionBlocked) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Reason)
	return dst
}

func (m *ConnectionBlocked) decodeFields(d decoder) error {
	m.Reason = d.shortText()
	return d.finish()
}

// ConnectionUnblocked tells a publisher that the server reads from it again.
type ConnectionUnblocked struct{}

// ID returns IDConnectionUnblocked.
func (*ConnectionUnblocked) ID() MethodID { return IDConnectionUnblocked }

func (m *ConnectionUnblocked) appendFields(dst []byte) []byte {
	return dst
}

func (m *ConnectionUnblocked) decodeFields(d decoder) error {
	return d.finish()
}

// ConnectionUpdateSecret renews the credentials of an open connection.
type ConnectionUpdateSecret struct {
	NewSecret string
	Reason    string
}

// ID returns IDConnectionUpdateSecret.
func (*ConnectionUpdateSecret) ID() MethodID { return IDConnectionUpdateSecret }

func (m *ConnectionUpdateSecret) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.NewSecret)
	dst = appendShortString(dst, m.Reason)
	return dst
}

func (m *ConnectionUpdateSecret) decodeFields(d decoder) error {
	m.NewSecret = string(d.longBytes())
	m.Reason = d.shortText()
	return d.finish()
}

// ConnectionUpdateSecretOk answers connection.update-secret.
type ConnectionUpdateSecretOk struct{}

// ID returns IDConnectionUpdateSecretOk.
func (*ConnectionUpdateSecretOk) ID() MethodID { return IDConnectionUpdateSecretOk }

func (m *ConnectionUpdateSecretOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ConnectionUpdateSecretOk) decodeFields(d decoder) error {
	return d.finish()
}
