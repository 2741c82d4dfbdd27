package brokertest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Findings are the broken promises that a workload's clients have seen. Any
// goroutine may add one, under any lock of its own.
type Findings struct {
	mu  sync.Mutex
	all []string
}

// Report adds one. By custom it begins with its kind and a colon.
func (f *Findings) Report(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.all = append(f.all, fmt.Sprintf(format, args...))
}

// Found returns those so far.
func (f *Findings) Found() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.all)
}

// WantNoFindings ends the test with the first few, if there are any.
func WantNoFindings(t testing.TB, findings []string) {
	t.Helper()
	if len(findings) > 0 {
		t.Fatalf("%d findings, beginning:\n%s", len(findings), strings.Join(findings[:min(len(findings), 20)], "\n"))
	}
}
