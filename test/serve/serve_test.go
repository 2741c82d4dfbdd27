//go:build unix

// Package serve_test runs the real binary: how it starts, stops and refuses to start.
package serve_test

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	_ "github.com/leveret-mq/leveret/internal/cli" // So that a change to it is not answered from the test cache.
	"github.com/leveret-mq/leveret/internal/store/manifest"
)

var leveret string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "leveret-serve-")
	if err == nil {
		err = os.Chmod(dir, 0o755) // One test runs the binary as another user.
	}
	if err == nil {
		leveret, err = bt.Build(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// command is serve on free ports, unless the arguments name others.
func command(args ...string) *exec.Cmd {
	return exec.Command(leveret, append([]string{"serve", "--amqp-addr=127.0.0.1:0", "--http-addr=127.0.0.1:0"}, args...)...)
}

func serve(t *testing.T, dir string) (*bt.Process, *bt.Broker) {
	t.Helper()
	p := bt.Launch(t, command("--data-dir", dir))
	b, _ := p.Ready()
	return p, b
}

func stop(t *testing.T, p *bt.Process) {
	t.Helper()
	bt.Must(t, p.Signal(syscall.SIGTERM))
	bt.Equal(t, "the exit code", p.ExitCode(), 0)
}

func wantMentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q does not mention %q", text, part)
		}
	}
}

// wantRefusal runs cmd, which must fail with one line that mentions the parts.
func wantRefusal(t *testing.T, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	p := bt.Launch(t, cmd)
	if code := p.ExitCode(); code <= 0 {
		t.Fatalf("the exit code is %d", code)
	}
	bt.Equal(t, "the number of lines", strings.Count(p.Output(), "\n"), 1)
	wantMentions(t, p.Output(), append(parts, "leveret: ")...)
	for _, part := range parts {
		if filepath.IsAbs(part) {
			bt.Equal(t, "the mentions of "+part, strings.Count(p.Output(), part), 1)
		}
	}
}

func TestReadyLineMeansThatBothPortsAnswer(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not", "there yet")
	p := bt.Launch(t, command("--data-dir", dir))
	b, httpAddr := p.Ready()
	wantMentions(t, p.Output(), dir)

	ch := b.Channel(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "hello")
	ch.WantQueue(queue, "hello")

	response, err := http.Get("http://" + httpAddr + "/health")
	bt.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	bt.Must(t, err)
	bt.Equal(t, "the status", response.StatusCode, http.StatusOK)
	bt.Equal(t, "the body", strings.TrimSpace(string(body)), `{"status":"ok"}`)
}

func TestDataIsInTheUsersFolderAndForThemAlone(t *testing.T) {
	t.Parallel()
	home, cmd := t.TempDir(), command("--log-format", "json")
	cmd.Dir, cmd.Env = t.TempDir(), []string{"HOME=" + home, "XDG_DATA_HOME="}
	p := bt.Launch(t, cmd)
	b, _ := p.Ready()
	ch := b.Channel(t)
	ch.Put(ch.Queue(nil), "private")
	stop(t, p)

	var dir string
	for line := range strings.Lines(p.Output()) {
		var record struct {
			Dir *string `json:"data_dir"`
		}
		if bt.Must(t, json.Unmarshal([]byte(line), &record)); record.Dir != nil {
			dir = *record.Dir
		}
	}
	wantMentions(t, dir, home)
	bt.Must(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
		return err
	}))
	left, err := os.ReadDir(cmd.Dir)
	bt.Must(t, err)
	bt.Equal(t, "the number of files in the working directory", len(left), 0)
}

func TestSignalTellsClientsAndSyncsEverything(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			p, b := serve(t, dir)
			ch := b.Dial(t).PlainChannel()
			queue := ch.Queue(nil)
			// There are no confirms, and an ack has no answer, so nobody waits for their sync.
			ch.Put(queue, "acked", "unacked", "ready")
			acked := ch.Take(queue, "acked")
			ch.Take(queue, "unacked")
			bt.Must(t, acked.Ack(false))
			ch.Put(queue, "last")
			ch.WantReady(queue, 2)

			bt.Must(t, p.Signal(signal))
			ch.WantClose(320, "CONNECTION_FORCED")
			bt.Equal(t, "the exit code", p.ExitCode(), 0)

			_, b = serve(t, dir)
			var redelivered []bool
			for _, d := range b.Channel(t).WantQueue(queue, "unacked", "ready", "last") {
				redelivered = append(redelivered, d.Redelivered)
			}
			bt.Equal(t, "redelivered", redelivered, []bool{true, false, false})
		})
	}
}

func TestSilentClientDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	p, b := serve(t, t.TempDir())
	b.Socket(t)
	b.Raw(t)
	stop(t, p)
}

func TestPortInUseIsRefused(t *testing.T) {
	for flag, protocol := range map[string]string{"--amqp-addr": "AMQP", "--http-addr": "HTTP"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			taken, err := net.Listen("tcp", "127.0.0.1:0")
			bt.Must(t, err)
			defer taken.Close()
			addr := taken.Addr().String()
			wantRefusal(t, command("--data-dir", t.TempDir(), flag, addr), protocol, addr, "in use")
		})
	}
}

func TestLockedDirectoryIsRefusedAndItsBrokerGoesOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, b := serve(t, dir)
	wantRefusal(t, command("--data-dir", dir), dir, "in use by another process")
	ch := b.Channel(t)
	ch.Put(ch.Queue(nil), "still here")
}

func TestUnwritableDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp(filepath.Dir(leveret), "read-only-")
	bt.Must(t, err)
	bt.Must(t, os.Chmod(dir, 0o555))
	cmd := command("--data-dir", dir)
	if os.Getuid() == 0 { // Root may write anywhere.
		const nobody = 65534
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	wantRefusal(t, cmd, dir, "permission denied")
	wantRefusal(t, command("--data-dir", leveret), leveret, "not a directory")
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, _ := serve(t, dir)
	stop(t, p)
	name := filepath.Join(dir, manifest.Name)
	newer := binary.LittleEndian.AppendUint32([]byte("leveret\n"), manifest.Version+1)
	newer = append(newer, "whatever that version puts here"...)
	newer = binary.LittleEndian.AppendUint32(newer, crc32.Checksum(newer, crc32.MakeTable(crc32.Castagnoli)))
	bt.Must(t, os.WriteFile(name, newer, 0o600))

	wantRefusal(t, command("--data-dir", dir), dir, "format version", "newer Leveret")
	after, err := os.ReadFile(name)
	bt.Must(t, err)
	bt.Equal(t, "the manifest", after, newer)
}

func settingsFile(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "leveret.toml")
	bt.Must(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func TestFlagWinsOverVariableOverFile(t *testing.T) {
	file := settingsFile(t, `memory-budget = "3MiB"`)
	for name, c := range map[string]struct {
		flags, variables []string
		want             string
	}{
		"file":                     {[]string{"--config", file}, nil, "3145728"},
		"file named by a variable": {nil, []string{"LEVERET_CONFIG=" + file}, "3145728"},
		"variable":                 {[]string{"--config", file}, []string{"LEVERET_MEMORY_BUDGET=2MiB"}, "2097152"},
		"flag over file":           {[]string{"--config", file, "--memory-budget", "1MiB"}, nil, "1048576"},
		"flag over both":           {[]string{"--config", file, "--memory-budget", "1MiB"}, []string{"LEVERET_MEMORY_BUDGET=2MiB"}, "1048576"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := command(append(c.flags, "--data-dir", t.TempDir())...)
			cmd.Env = c.variables
			p := bt.Launch(t, cmd)
			p.Ready()
			wantMentions(t, p.Output(), "memory_budget="+c.want+" ")
		})
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"unknown key":  {`memory_budget = "3MiB"`, `unknown setting "memory_budget"`},
		"bad value":    {`memory-budget = "plenty"`, `"plenty" is not a size`},
		"out of range": {`memory-budget = "1KiB"`, "memory-budget must be at least 1 MiB"},
		"bad syntax":   {"# A comment.\nmemory-budget", "line 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantRefusal(t, command("--data-dir", t.TempDir(), "--config", settingsFile(t, c.text)), c.want)
		})
	}
	missing := filepath.Join(t.TempDir(), "missing.toml")
	wantRefusal(t, command("--data-dir", t.TempDir(), "--config", missing), missing)
}
