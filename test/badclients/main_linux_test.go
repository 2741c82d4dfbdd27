// Package badclients_test runs faulty clients against the real binary, which has
// its default settings and is told that it has 256 MiB, as a container would tell
// it. Each runs beside a well-behaved client. The tests assert that this one is
// served throughout, that the broker's peak resident memory stays within the limit
// and that its log stays short. Latencies are only printed:
//
//	go test ./test/badclients                                          # a few, and small
//	LEVERET_TEST_BAD_CLIENTS=all go test -count=1 ./test/badclients    # all, and small
//	LEVERET_TEST_BAD_CLIENTS=full go test -count=1 -v -timeout 30m ./test/badclients
package badclients_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const (
	kib, mib = 1 << 10, 1 << 20

	memoryLimit    = 256 * mib
	largestMessage = 16 * mib
	longestLog     = 1000 // lines

	// patience is how long anything may take before it counts as stuck.
	patience = 3 * time.Minute
)

var (
	mode = os.Getenv("LEVERET_TEST_BAD_CLIENTS")
	full = mode == "full"

	binary func() (string, error)
	table  = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
)

// sized chooses a number for the mode.
func sized(small, large int) int {
	if full {
		return large
	}
	return small
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "leveret")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = sync.OnceValues(func() (string, error) { return bt.Build(dir) })
	fmt.Fprintf(table, "Beside\tPeak MiB\tLog lines\t1 KiB: p50\tp99\tmax\t%d MiB: p50\tmax\tConnect: p50\tmax (ms)\n", largeBody/mib)
	m.Run()
	if testing.Verbose() {
		table.Flush()
	}
}

// scenario is one kind of bad client.
type scenario struct {
	name string
	// quick has it run by a plain go test.
	quick bool
	// files is the broker's limit on open files, if not 0.
	files int
	// fills says that it leaves no room for another connection.
	fills bool
	// misbehave returns once the harm is done, and leaves its clients as they are.
	misbehave func(*node)
	// after, if not nil, follows once the good client has been served beside them.
	after func(*node)
}

func run(t *testing.T, scenarios ...scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if testing.Short() || mode == "" && !s.quick {
				t.Skip("LEVERET_TEST_BAD_CLIENTS=all runs it, without -short")
			}
			n := serve(t, s.files)
			good := startGoodClient(n, !s.fills)
			s.misbehave(n)
			good.finish()
			if s.after != nil {
				s.after(n)
			}
			n.stop()
			fmt.Fprintf(table, "%s\t%d\t%d\t%s\n", strings.ReplaceAll(t.Name()[len("Test"):], "_", " "), n.peak/mib, n.logLines, good.latencies())
		})
	}
}

func TestNobody(t *testing.T) { run(t, scenario{name: "else", misbehave: func(*node) {}}) }
