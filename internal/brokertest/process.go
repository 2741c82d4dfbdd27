package brokertest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// At returns the broker that someone else runs at HOST:PORT, and lets guest in.
func At(t testing.TB, addr string) *Broker {
	t.Helper()
	uri, err := amqp.ParseURI("amqp://guest:guest@" + addr + "/")
	Must(t, err)
	return &Broker{uri: uri, prefix: newPrefix()}
}

// Build compiles the leveret command into dir, and returns its path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "leveret.exe") // Windows needs the suffix, and others do not mind.
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "github.com/leveret-mq/leveret/cmd/leveret").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building leveret: %w\n%s", err, out)
	}
	return binary, nil
}

// Process is a run of the leveret command.
type Process struct {
	*os.Process

	t      testing.TB
	cmd    *exec.Cmd
	output Log
	exited chan struct{}
}

// Launch starts cmd. It sees no LEVERET_ variables but those in cmd.Env, and is
// killed if it outlives the test.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LEVERET_") })
	cmd.Env, cmd.Stdout, cmd.Stderr = append(inherited, cmd.Env...), &p.output, &p.output
	Must(t, cmd.Start())
	p.Process = cmd.Process
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ExitCode tells.
	}()
	t.Cleanup(func() {
		_ = p.Kill() // It may have exited.
		<-p.exited
		if t.Failed() {
			const enough = 8 << 10
			output := p.Output()
			t.Logf("%s printed, at the last:\n%s", cmd, output[max(len(output)-enough, 0):])
		}
	})
	return p
}

// Output returns what the process has printed so far, on either stream.
func (p *Process) Output() string { return p.output.String() }

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	p.t.Helper()
	await(p.t, "the process to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

var readyLine = regexp.MustCompile(`Server startup complete.*amqp\W+([\d.:]+).*http\W+([\d.:]+).*\n`)

// Ready waits for the ready line of serve, and returns the broker at the AMQP
// address in it, and the HTTP address.
func (p *Process) Ready() (b *Broker, httpAddr string) {
	p.t.Helper()
	for deadline := time.After(Patience); ; {
		grown := p.output.grown()
		if line := readyLine.FindStringSubmatch(p.Output()); line != nil {
			return At(p.t, line[1]), line[2]
		}
		select {
		case <-grown:
		case <-p.exited:
			p.t.Fatal("the process exited before it was ready")
		case <-deadline:
			p.t.Fatalf("waited %v for the ready line", Patience)
		}
	}
}

// Log is an io.Writer whose text a test may read at any time.
type Log struct {
	mu     sync.Mutex
	text   bytes.Buffer
	waiter chan struct{}
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiter != nil {
		close(l.waiter)
		l.waiter = nil
	}
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// grown returns a channel that the next Write closes.
func (l *Log) grown() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiter = make(chan struct{})
	return l.waiter
}

// KeepStartingProcesses starts one brief process after another until the test ends.
// Each has a copy of every socket and file from its fork until its exec.
func KeepStartingProcesses(t testing.TB) {
	t.Helper()
	self, err := os.Executable()
	Must(t, err)
	var starter sync.WaitGroup
	t.Cleanup(starter.Wait)
	starter.Go(func() {
		for t.Context().Err() == nil {
			if err := exec.Command(self, "-test.list=none").Run(); err != nil {
				t.Error(err)
				return
			}
		}
	})
}
