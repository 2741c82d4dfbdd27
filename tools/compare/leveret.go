package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"
)

const (
	startPatience = 2 * time.Minute
	readyLine     = "Server startup complete"
	keptLog       = 8 << 10
)

// A leveret is a broker process on an empty data directory.
type leveret struct {
	uri   string
	start time.Duration // Until its first connection had been opened and closed.

	process *exec.Cmd
	dataDir string
	log     serverLog
	exited  chan struct{}
}

func startLeveret(ctx context.Context, binary, scratch string) (*leveret, error) {
	addrs, err := freeAddrs(2)
	if err != nil {
		return nil, err
	}
	l := &leveret{uri: "amqp://guest:guest@" + addrs[0] + "/", exited: make(chan struct{})}
	if l.dataDir, err = os.MkdirTemp(scratch, "data-"); err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	l.log.ready = ready
	l.process = exec.Command(binary, "serve", "--data-dir", l.dataDir, "--amqp-addr", addrs[0], "--http-addr", addrs[1])
	l.process.Stdout, l.process.Stderr = &l.log, &l.log

	began := time.Now()
	if err := l.process.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(l.exited)
		_ = l.process.Wait() // It is killed in the end, and its log tells of anything sooner.
	}()
	select {
	case <-ready:
		err = connect(ctx, l.uri)
	case <-l.exited:
		err = errors.New("it exited")
	case <-time.After(startPatience):
		err = fmt.Errorf("it did not log %q", readyLine)
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.start = time.Since(began)
	if err != nil {
		return nil, fmt.Errorf("start: %w\n%s", err, l.stop())
	}
	return l, nil
}

func (l *leveret) pid() int { return l.process.Process.Pid }

// stop ends the process, removes its data and returns the end of its log.
func (l *leveret) stop() []byte {
	_ = l.process.Process.Kill() // It fails only if the process has ended.
	<-l.exited
	os.RemoveAll(l.dataDir)
	return l.log.tail
}

// serverLog keeps the end of a broker's output, and watches for its ready line.
type serverLog struct {
	tail  []byte
	ready chan struct{} // Closed and forgotten at that line.
}

func (s *serverLog) Write(p []byte) (int, error) {
	s.tail = append(s.tail, p...)
	if s.ready != nil && bytes.Contains(s.tail, []byte(readyLine)) {
		close(s.ready)
		s.ready = nil
	}
	s.tail = s.tail[max(0, len(s.tail)-keptLog):]
	return len(p), nil
}

// freeAddrs returns loopback addresses that nothing listens on.
func freeAddrs(n int) (addrs []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs, nil
}
