//go:build !linux

package vfs

// Outside Linux, files go through the page cache, and Sync is that of os.File:
// F_FULLFSYNC on macOS, which empties the drive's cache as fsync there does
// not, and FlushFileBuffers on Windows.

func openDirect(path string) (File, error) { return openFile(path, 0) }
