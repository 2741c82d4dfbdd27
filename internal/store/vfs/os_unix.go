//go:build unix

package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const (
	errDiskFull  = unix.ENOSPC
	errQuotaFull = unix.EDQUOT
)

func rename(from, to string) error { return os.Rename(from, to) }

func syncDir(dir string) error {
	f, err := os.Open(dir) //nolint:gosec // The broker chooses every name.
	if err != nil {
		return err
	}
	err = f.Sync()
	// Some shared and network file systems have no way to sync a directory.
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, f.Close())
}

func space(dir string) (free, total uint64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, err
	}
	return blockBytes(stat.Bavail, stat.Bsize), blockBytes(stat.Blocks, stat.Bsize), nil
}

// blockBytes multiplies fields of statfs, whose types differ between systems.
func blockBytes[Count, Size int32 | uint32 | int64 | uint64](blocks Count, size Size) uint64 {
	return uint64(max(blocks, 0)) * uint64(size)
}
