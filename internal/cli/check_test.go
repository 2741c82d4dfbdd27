package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func TestCheckFindsDamageAndRepairKeepsTheRest(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my data")
	check := func(code int, args ...string) string {
		t.Helper()
		var out bytes.Buffer
		bt.Equal(t, "the exit code", Run(t.Context(), append([]string{"check", "--data-dir", dir}, args...), strings.NewReader(""), &out, &out), code)
		return out.String()
	}
	check(exitFailure, "--repair")
	bt.Must(t, os.Mkdir(dir, 0o700)) // It has not been made.
	wantText(t, check(exitFailure, "--repair"), "not a data directory")

	b := bt.StartLeveret(t, bt.Config{DataDir: dir})
	ch := b.Channel(t)
	ch.Put(ch.DeclareQueue("orders", bt.Durable, nil), "first", "second", "third")
	wantText(t, check(exitFailure), "in use", "stop the broker")
	b.Stop(t)
	wantText(t, check(0), "3 messages in 1 durable queue", "No damage")

	segment := filepath.Join(dir, "segments", "000000000000.seg")
	data, err := os.ReadFile(segment)
	bt.Must(t, err)
	bt.Must(t, os.WriteFile(segment, bytes.Replace(data, []byte("second"), []byte("secund"), 1), 0o600))
	wantText(t, check(exitFailure), "segments/000000000000.seg", "/ orders 1 checksums do not match", "my data' --repair", "is damaged")
	wantText(t, check(exitFailure, "--json"), `"status": "damaged"`, `"queue": "orders"`)
	wantText(t, check(0, "--repair"), "Repaired", filepath.Join(dir, "damaged", "repair-"))
	wantText(t, check(0), "2 messages", "No damage")
	bt.StartLeveret(t, bt.Config{DataDir: dir}).Channel(t).WantQueue("orders", "first", "third")
}
