//go:build linux || darwin

package vfs

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	errDiskFull  = unix.ENOSPC
	errQuotaFull = unix.EDQUOT
	// ErrBadSector is the error of a read that the disk cannot serve.
	ErrBadSector = unix.EIO
)

// checkOwner keeps root from making files that the broker's own user could not open.
func checkOwner(info os.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && stat.Uid != 0 {
		return fmt.Errorf("it belongs to user %[1]d, who could not open files that root makes: run this with sudo -u '#%[1]d'", stat.Uid)
	}
	return nil
}

func rename(from, to string) error { return os.Rename(from, to) }

func syncDir(dir string) error {
	f, err := os.Open(dir)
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
	return stat.Bavail * uint64(stat.Bsize), stat.Blocks * uint64(stat.Bsize), nil
}
