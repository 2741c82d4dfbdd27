package vfs

import (
	"errors"
	"io"
	"io/fs"
)

var errMisaligned = errors.New("direct I/O is not aligned")

// memFile is an open file of a Mem.
type memFile struct {
	fs     *Mem
	node   *inode
	name   string
	direct bool
	closed bool // guarded by fs.mu
}

func (f *memFile) do(op Op, operation func() error) error {
	return f.fs.do(op, f.name, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return operation()
	})
}

func (f *memFile) checkRange(p []byte, offset int64) error {
	switch {
	case offset < 0:
		return fs.ErrInvalid
	case f.direct && (offset%BlockSize != 0 || len(p)%BlockSize != 0 || misalignment(p) != 0):
		return errMisaligned
	}
	return nil
}

func (f *memFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do(OpRead, func() error {
		if err := f.checkRange(p, offset); err != nil {
			return err
		}
		n = int(min(int64(len(p)), max(f.node.size-offset, 0)))
		f.node.read(p[:n], offset)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do(OpWrite, func() error {
		if err := f.checkRange(p, offset); err != nil || len(p) == 0 {
			return err
		}
		if err := f.fs.resize(f.node, max(f.node.size, offset+int64(len(p)))); err != nil {
			return err
		}
		f.node.write(p, offset)
		n = len(p)
		return nil
	})
	return n, err
}

func (f *memFile) Size() (size int64, err error) {
	err = f.do(OpSize, func() error {
		size = f.node.size
		return nil
	})
	return size, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, func() error {
		if size < 0 {
			return fs.ErrInvalid
		}
		return f.fs.resize(f.node, size)
	})
}

func (f *memFile) Allocate(size int64) error {
	return f.do(OpAllocate, func() error { return f.fs.resize(f.node, max(f.node.size, size)) })
}

func (f *memFile) Sync() error {
	return f.do(OpSync, func() error {
		f.node.sync()
		return nil
	})
}

func (f *memFile) Close() error {
	return f.do(OpClose, func() error {
		f.closed = true
		return nil
	})
}
