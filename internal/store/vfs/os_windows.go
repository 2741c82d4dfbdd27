package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

const (
	errDiskFull  = windows.ERROR_DISK_FULL
	errQuotaFull = windows.ERROR_DISK_QUOTA_EXCEEDED
	// ErrBadSector is the error of a read that the disk cannot serve.
	ErrBadSector = windows.ERROR_CRC
)

// checkOwner has nothing to refuse: new files inherit the directory's permissions.
func checkOwner(os.FileInfo) error { return nil }

// rename writes through, because a directory cannot be synced afterwards.
func rename(from, to string) error {
	source, sourceErr := windows.UTF16PtrFromString(from)
	target, targetErr := windows.UTF16PtrFromString(to)
	err := errors.Join(sourceErr, targetErr)
	if err == nil {
		err = windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// syncDir has nothing to do: NTFS logs changes to names in order, and flushes
// that log with the next file that is synced.
func syncDir(string) error { return nil }

func space(dir string) (free, total uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, &total, nil)
	}
	return free, total, err
}

// Allocate only sets the length, for which NTFS claims the space.
func (f osFile) Allocate(size int64) error { return f.extend(size) }
