package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestBackupRestoresIntoABrokerWithTheSameMessages(t *testing.T) {
	dir := t.TempDir()
	file, live, data := filepath.Join(dir, "a.tar"), filepath.Join(dir, "live"), filepath.Join(dir, "data")
	h := startBroker(t, func(c *leveret.Config) { c.InMemory, c.DataDir = false, live })
	ch := brokertest.At(t, h.AMQPAddr()).Channel(t)
	ch.Put(ch.DeclareQueue("q", brokertest.Durable, nil), "one", "two")
	wantText(t, h.ok("backup", file), "Wrote "+file, "in 2 files")

	restore := func(stdin string, args ...string) outcome {
		return runCommand(t, strings.NewReader(stdin), append([]string{"restore"}, args...)...)
	}
	piped := h.ok("backup", "-")
	wantText(t, restore(piped, "-", "--dry-run").stdout, "is whole")
	wantText(t, restore(piped[:len(piped)/2], "-", "--data-dir", data).stderr, "cut short")
	wantText(t, restore("{}", "-", "--data-dir", data).stderr, "not a Leveret backup")
	wantText(t, restore("", file).stderr, "--data-dir")
	wantText(t, restore("", file, "--data-dir", live).stderr, "in use")
	wantText(t, restore("", file, "--data-dir", data).stdout, "Restored")
	wantText(t, restore("", file, "--data-dir", data).stderr, "not empty")
	brokertest.StartLeveret(t, brokertest.Config{DataDir: data}).Channel(t).WantQueue("q", "one", "two")
}

func TestFailedBackupLeavesTheOlderFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a.tar")
	brokertest.Must(t, os.WriteFile(file, []byte("older"), 0o600))
	startBroker(t).as("guest", "wrong").fails("refused", "backup", file)
	content, _ := os.ReadFile(file)
	names, _ := os.ReadDir(dir)
	if string(content) != "older" || len(names) != 1 {
		t.Errorf("it left %v, and %q in the file", names, content)
	}
}
