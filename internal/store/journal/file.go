package journal

import (
	"fmt"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const (
	// Dir holds the journal, inside the data directory.
	Dir        = "journal"
	nameFormat = Dir + "/%016x-%016x.log"
	// newFileName is where a file is given its size. So a file with a number
	// has all of its space, whenever the power fails.
	newFileName = Dir + "/new.tmp"
	// StartedName is an empty file, made once the journal has its first. Until a
	// checkpoint names a position, nothing else tells a journal that has been
	// deleted from one that is new.
	StartedName = "journal.started"
)

// fileID is one life of a file. Recycling gives it a new one.
type fileID struct{ number, salt uint64 }

func (id fileID) name() string { return fmt.Sprintf(nameFormat, id.number, id.salt) }

func parseName(name string) (id fileID, ok bool) {
	_, err := fmt.Sscanf(name, nameFormat, &id.number, &id.salt)
	return id, err == nil && id.name() == name
}

// Owns reports whether a path in the data directory is one that the journal uses.
func Owns(name string) bool {
	_, numbered := parseName(name)
	return numbered || name == newFileName || name == StartedName
}

// file is a journal file. It passes from the supply to the tail and back, and
// belongs to whichever holds it.
type file struct {
	fileID
	handle  vfs.File // nil while closed
	size    int64    // a multiple of blockSize
	written int64    // blocks before this offset are known to have been written in some life
	next    Position // once sealed, where the next file starts
	pins    int      // excerpts that hold it; guarded by the supply's mu, whoever holds the file
}

func (f *file) open(fs vfs.FS) (err error) {
	if f.handle, err = fs.OpenDirect(f.name()); err != nil {
		return err
	}
	size, err := f.handle.Size()
	if err != nil {
		f.close()
		return err
	}
	f.size = size &^ (blockSize - 1)
	return nil
}

// close has no error to report: what matters in the file has been synced.
func (f *file) close() {
	if f != nil && f.handle != nil {
		_ = f.handle.Close()
		f.handle = nil
	}
}
