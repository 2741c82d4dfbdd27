// Package wallclock_test runs a broker in a process whose wall clock is being set.
//
// Timeouts are kept by Go's timers and by the monotonic part of time.Now, which
// neither broker.Options.Machine nor testing/synctest can part from the wall clock.
// So these tests are built with a time package of their own, whose wall clock is
// off by what the test says. The machine's is left alone.
package wallclock_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const (
	// enableVariable turns the tests on. They first compile all that imports time again.
	enableVariable = "LEVERET_TEST_WALL_CLOCK"

	reading        = "\tsec, nsec, mono := runtimeNow()\n"
	alteredReading = reading + "\tsec += WallError.Load()\n"
	// Timers call time.Now on the scheduler's stack, where waiting for a lock is fatal.
	declaration = `package time

import "sync/atomic"

var WallError atomic.Int64
`
	hook = `package wallclock_test

import "time"

func init() { wallError = &time.WallError }
`
)

// wallError is how many seconds the altered time.Now is ahead. It is nil in any other build.
var wallError *atomic.Int64

// runAltered runs the calling test in a build with the altered time package.
func runAltered(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	bt.Must(t, err)
	dir, scratch := filepath.Join(strings.TrimSpace(string(root)), "src", "time"), t.TempDir()
	source, err := os.ReadFile(filepath.Join(dir, "time.go"))
	bt.Must(t, err)
	write := func(name, text string) string {
		bt.Must(t, os.WriteFile(filepath.Join(scratch, name), []byte(text), 0o600))
		return filepath.Join(scratch, name)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(dir, "time.go"):       write("time.go", strings.Replace(string(source), reading, alteredReading, 1)),
		filepath.Join(dir, "wall_error.go"): write("wall_error.go", declaration),
		"hook_test.go":                      write("hook_test.go", hook),
	}})
	bt.Must(t, err)
	test := exec.CommandContext(t.Context(), "go", "test", "-overlay", write("overlay.json", string(overlay)), "-vet=off", "-count=1", "-v", "-run", t.Name(), ".")
	test.Stdout, test.Stderr = t.Output(), t.Output()
	bt.Must(t, test.Run())
}

// keepSetting moves the wall clock by a step each millisecond until the test ends,
// so that no wait is without one.
func keepSetting(t *testing.T, step time.Duration) {
	before := time.Now()
	wallError.Add(int64(step.Seconds()))
	t.Cleanup(func() { wallError.Store(0) })
	if now := time.Now(); (now.Round(0).Sub(before) - now.Sub(before) - step).Abs() > time.Minute {
		t.Fatal("the wall clock has not moved: time.Now is no longer written as this test expects")
	}
	var setter sync.WaitGroup
	t.Cleanup(setter.Wait)
	setter.Go(func() {
		for t.Context().Err() == nil {
			wallError.Add(int64(step.Seconds()))
			time.Sleep(time.Millisecond)
		}
	})
}
