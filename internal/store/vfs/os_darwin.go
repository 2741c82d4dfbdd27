package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (f osFile) Allocate(size int64) error {
	current, err := f.Size()
	if err != nil || current >= size {
		return err
	}
	claim := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size - current}
	err = unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &claim)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return pathError("allocate", f.Name(), err)
	}
	return f.extend(size)
}
