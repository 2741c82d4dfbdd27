package vfs

// Op is a kind of call on a Mem or on one of its files.
type Op uint8

// The operations. Those from OpCreate on mutate.
const (
	OpOpen Op = iota
	OpList
	OpLock
	OpSpace
	OpRead
	OpSize
	OpClose
	OpCreate
	OpRemove
	OpRename
	OpMkdir
	OpSyncDir
	OpWrite
	OpTruncate
	OpAllocate
	OpSync
)

var opNames = [...]string{
	OpOpen: "open", OpList: "list", OpLock: "lock", OpSpace: "space", OpRead: "read", OpSize: "size",
	OpClose: "close", OpCreate: "create", OpRemove: "remove", OpRename: "rename", OpMkdir: "mkdir",
	OpSyncDir: "syncdir", OpWrite: "write", OpTruncate: "truncate", OpAllocate: "allocate", OpSync: "sync",
}

// Mutates reports whether the operation can change what a power cut leaves.
func (op Op) Mutates() bool { return op >= OpCreate }

func (op Op) String() string { return opNames[op] }
