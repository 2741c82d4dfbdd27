// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassConfirm is the id of class confirm.
const ClassConfirm = 85

// The methods of class confirm.
const (
	IDConfirmSelect   MethodID = ClassConfirm<<16 | 10
	IDConfirmSelectOk MethodID = ClassConfirm<<16 | 11
)

// ConfirmSelect turns publisher confirms on.
type ConfirmSelect struct {
	NoWait bool
}

// ID returns IDConfirmSelect.
func (*ConfirmSelect) ID() MethodID { return IDConfirmSelect }

func (m *ConfirmSelect) appendFields(dst []byte) []byte {
	dst = append(dst, bit(m.NoWait, 0))
	return dst
}

func (m *ConfirmSelect) decodeFields(d decoder) error {
	bits := d.octet()
	m.NoWait = bits&0x1 != 0
	return d.finish()
}

// ConfirmSelectOk answers confirm.select.
type ConfirmSelectOk struct{}

// ID returns IDConfirmSelectOk.
func (*ConfirmSelectOk) ID() MethodID { return IDConfirmSelectOk }

func (m *ConfirmSelectOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *ConfirmSelectOk) decodeFields(d decoder) error {
	return d.finish()
}
