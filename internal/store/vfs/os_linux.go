package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

func openDirect(path string) (File, error) {
	f, err := openFile(path, unix.O_DIRECT)
	if err == nil {
		// Some file systems accept the flag and then refuse the I/O, as do
		// disks with sectors larger than BlockSize.
		if _, err = f.ReadAt(AlignedBuffer(BlockSize), BlockSize); !errors.Is(err, unix.EINVAL) {
			return f, nil
		}
		_ = f.Close() // Nothing was written.
	}
	if errors.Is(err, unix.EINVAL) {
		return openFile(path, 0)
	}
	return nil, err
}

func (f osFile) Sync() error { return f.control("sync", unix.Fdatasync) }

func (f osFile) Allocate(size int64) error {
	if size == 0 {
		return nil
	}
	err := f.control("allocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.extend(size)
	}
	return err
}

// control makes a system call on the file, again if a signal interrupts it.
// The caller must not close the file meanwhile.
func (f osFile) control(op string, call func(fd int) error) error {
	for {
		if err := call(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return pathError(op, f.Name(), err)
		}
	}
}
