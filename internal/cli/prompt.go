package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/leveret-mq/leveret/internal/textfile"
)

// consent is the flag of a command that destroys something.
type consent struct {
	Yes bool `short:"y" help:"Go ahead without asking. A script must give this to destroy messages."`
}

// confirm returns nil if the user wants what the format describes, such as
// "delete queue "a" and its 12 messages". With nobody to ask it refuses: a
// script says --yes, so that no loss is an accident.
func (o *output) confirm(ctx context.Context, given consent, format string, args ...any) error {
	if given.Yes {
		return nil
	}
	action := printable(fmt.Sprintf(format, args...))
	if !o.interactive() {
		return fmt.Errorf("this would %s: add --yes to go ahead", action)
	}
	fmt.Fprintf(o.Err, "This will %s. Go ahead? [y/N] ", action)
	answer, err := interruptible(ctx, func() (string, error) { return readLine(o.In) })
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// terminal returns the descriptor of a stream, and whether it is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// interactive reports whether a person is at standard input.
func (s *streams) interactive() bool {
	_, ok := terminal(s.In)
	return ok
}

// askSecret reads a line from the terminal without showing it.
func (s *streams) askSecret(ctx context.Context, prompt string) (string, error) {
	fd, _ := terminal(s.In)
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(s.Err, "%s: ", prompt)
	secret, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	fmt.Fprintln(s.Err)
	// After Ctrl-C the read is still waiting, with the echo off.
	return string(secret), errors.Join(err, term.Restore(fd, before))
}

// readLine returns the first line of r, without its ending.
func readLine(r io.Reader) (string, error) {
	line, err := bufio.NewReader(textfile.Stream(r)).ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimRight(line, "\r\n"), err
}

// interruptible waits for a read of standard input, or for ctx. Such a read
// cannot be cancelled, so it is left to end with the process.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
