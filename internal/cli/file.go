package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// standardStream is the name of a file that stands for standard input or output.
const standardStream = "-"

// openFile opens a file, or standard input, whose reads fail once ctx has ended.
func (s *streams) openFile(ctx context.Context, path string) (io.ReadCloser, error) {
	source := io.NopCloser(s.In)
	if path != standardStream {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		source = f
	}
	// A read of a pipe cannot be cancelled, so it is left to end with the process.
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		defer source.Close()
		_, err := io.CopyBuffer(w, struct{ io.Reader }{source}, make([]byte, 256<<10))
		w.CloseWithError(err)
	}()
	return r, nil
}

// saveFile has fill write a file for its owner alone, or standard output. The
// file takes its name only once it is whole and synced, so a failure leaves an
// older one as it was.
func (s *streams) saveFile(path string, fill func(io.Writer) error) error {
	if path == standardStream {
		return fill(s.Out)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one, or %s for standard output", path, standardStream)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, pathErr.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can, and the content is safe
		dir.Close()
	}
	return nil
}
