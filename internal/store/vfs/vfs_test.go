package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func expectContent(t *testing.T, disk FS, name, want string) {
	t.Helper()
	if got, err := ReadFile(disk, name); err != nil || string(got) != want {
		t.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func write(t testing.TB, f File, data []byte, offset int64) {
	t.Helper()
	_, err := f.WriteAt(data, offset)
	must(t, err)
}

// onBoth holds the twin to the behaviour of the real thing.
func onBoth(t *testing.T, test func(*testing.T, FS)) {
	t.Run("mem", func(t *testing.T) { test(t, NewMem()) })
	t.Run("os", func(t *testing.T) {
		disk, err := OS(t.TempDir())
		must(t, err)
		test(t, disk)
	})
}

func TestFilesGrowWithZerosAndShrink(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		f, err := disk.Create("file")
		must(t, err)
		write(t, f, []byte("abcd"), pageSize-2)
		expectContent(t, disk, "file", strings.Repeat("\x00", pageSize-2)+"abcd")
		must(t, errors.Join(f.Sync(), f.Truncate(pageSize-1), f.Allocate(pageSize+3), f.Allocate(1)))
		got := make([]byte, 8)
		if n, err := f.ReadAt(got, pageSize-2); string(got[:n]) != "a\x00\x00\x00\x00" || !errors.Is(err, io.EOF) {
			t.Fatalf("read %q, %v", got[:n], err)
		}
		must(t, f.Close())
		_, err = f.WriteAt(got, 0)
		expectError(t, err, fs.ErrClosed)

		f, err = disk.Create("file")
		must(t, err)
		must(t, f.Close())
		expectContent(t, disk, "file", "")
	})
}

func TestNamesAreListedReplacedAndRemoved(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		_, err := disk.Create("a/b/file")
		expectError(t, err, fs.ErrNotExist)
		must(t, disk.MkdirAll("a/b"))
		for _, name := range []string{"z", "y", "x"} {
			must(t, WriteAtomic(disk, "a/"+name, []byte(name)))
		}
		must(t, disk.Rename("a/z", "a/y"))
		expectContent(t, disk, "a/y", "z")
		if names, err := disk.List("a"); err != nil || !slices.Equal(names, []string{"b", "x", "y"}) {
			t.Fatalf("listed %v, %v", names, err)
		}
		if disk.Remove("a") == nil {
			t.Fatal("removed a directory that is not empty")
		}
		must(t, errors.Join(disk.Remove("a/b"), disk.Remove("a/x")))
		_, err = disk.Open("a/x")
		expectError(t, err, fs.ErrNotExist)
		_, err = disk.List("a/b")
		expectError(t, err, fs.ErrNotExist)
		expectError(t, disk.Remove("a/x"), fs.ErrNotExist)
		expectError(t, disk.Rename("a/x", "a/y"), fs.ErrNotExist)
		if free, total, err := disk.Space(); err != nil || free == 0 || free > total {
			t.Fatalf("%d free of %d, %v", free, total, err)
		}
	})
}

func TestDirectWritesAreSeenByOrdinaryReads(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		must(t, WriteAtomic(disk, "file", nil))
		f, err := disk.OpenDirect("file")
		must(t, err)
		block := AlignedBuffer(3 * BlockSize)
		copy(block, bytes.Repeat([]byte("x"), len(block)))
		write(t, f, block, 0)
		must(t, errors.Join(f.Sync(), f.Close()))
		expectContent(t, disk, "file", string(block))
	})
}

func TestTheLockHasOneHolder(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		for range 2 {
			lock, err := disk.Lock()
			must(t, err)
			_, err = disk.Lock()
			expectError(t, err, ErrLocked)
			must(t, lock.Close())
		}
	})
}

func TestTheDataDirectoryIsPrivateAndMustBeADirectory(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new", "data")
	disk, err := OS(root)
	must(t, err)
	must(t, errors.Join(disk.MkdirAll("dir"), WriteAtomic(disk, "file", nil)))
	for _, name := range []string{".", "dir", "file", LockName} {
		info, err := os.Stat(filepath.Join(root, name))
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	for _, dir := range []string{"file", "file/below"} {
		if _, err := OS(filepath.Join(root, dir)); err == nil || !strings.Contains(err.Error(), "not a directory") {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}
