// Code generated from gen/protocol.txt. DO NOT EDIT.

package wire

// ClassTx is the id of class tx.
const ClassTx = 90

// The methods of class tx.
const (
	IDTxSelect     MethodID = ClassTx<<16 | 10
	IDTxSelectOk   MethodID = ClassTx<<16 | 11
	IDTxCommit     MethodID = ClassTx<<16 | 20
	IDTxCommitOk   MethodID = ClassTx<<16 | 21
	IDTxRollback   MethodID = ClassTx<<16 | 30
	IDTxRollbackOk MethodID = ClassTx<<16 | 31
)

// TxSelect makes the channel transactional.
type TxSelect struct{}

// ID returns IDTxSelect.
func (*TxSelect) ID() MethodID { return IDTxSelect }

func (m *TxSelect) appendFields(dst []byte) []byte {
	return dst
}

func (m *TxSelect) decodeFields(d decoder) error {
	return d.finish()
}

// TxSelectOk answers tx.select.
type TxSelectOk struct{}

// ID returns IDTxSelectOk.
func (*TxSelectOk) ID() MethodID { return IDTxSelectOk }

func (m *TxSelectOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *TxSelectOk) decodeFields(d decoder) error {
	return d.finish()
}

// TxCommit commits the transaction.
type TxCommit struct{}

// ID returns IDTxCommit.
func (*TxCommit) ID() MethodID { return IDTxCommit }

func (m *TxCommit) appendFields(dst []byte) []byte {
	return dst
}

func (m *TxCommit) decodeFields(d decoder) error {
	return d.finish()
}

// TxCommitOk answers tx.commit.
type TxCommitOk struct{}

// ID returns IDTxCommitOk.
func (*TxCommitOk) ID() MethodID { return IDTxCommitOk }

func (m *TxCommitOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *TxCommitOk) decodeFields(d decoder) error {
	return d.finish()
}

// TxRollback abandons the transaction.
type TxRollback struct{}

// ID returns IDTxRollback.
func (*TxRollback) ID() MethodID { return IDTxRollback }

func (m *TxRollback) appendFields(dst []byte) []byte {
	return dst
}

func (m *TxRollback) decodeFields(d decoder) error {
	return d.finish()
}

// TxRollbackOk answers tx.rollback.
type TxRollbackOk struct{}

// ID returns IDTxRollbackOk.
func (*TxRollbackOk) ID() MethodID { return IDTxRollbackOk }

func (m *TxRollbackOk) appendFields(dst []byte) []byte {
	return dst
}

func (m *TxRollbackOk) decodeFields(d decoder) error {
	return d.finish()
}
