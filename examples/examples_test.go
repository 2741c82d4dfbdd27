// Package examples_test runs each example, and compares what it prints with what
// its doc comment says it prints.
package examples_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/leveret-mq/leveret/client" // A change to the kit must outdate a cached result.
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestExamplesPrintWhatTheySay(t *testing.T) {
	sources, err := filepath.Glob("*/main.go")
	if err != nil || len(sources) == 0 {
		t.Fatalf("found no examples (%v)", err)
	}
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", bin, "./...").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	for _, source := range sources {
		name := filepath.Dir(source)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(source)
			brokertest.Must(t, err)
			_, promise, _ := strings.Cut(strings.ReplaceAll(string(text), "\r", ""), "// It prints:\n//\n")
			promise, _, _ = strings.Cut(promise, "package main")

			ctx, cancel := context.WithTimeout(t.Context(), brokertest.Patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, filepath.Join(bin, name))
			cmd.Env, cmd.Stderr = append(os.Environ(), "AMQP_URL="+leverettest.Start(t).URL()), t.Output()
			out, err := cmd.Output()
			brokertest.Must(t, err)
			brokertest.Equal(t, "output", string(out), strings.ReplaceAll(promise, "//\t", ""))
		})
	}
}

func TestManualShowsTheTestingExample(t *testing.T) {
	example, err := os.ReadFile("testing/orders_test.go")
	brokertest.Must(t, err)
	page, err := os.ReadFile("../docs/testing.md")
	brokertest.Must(t, err)
	if !strings.Contains(string(page), string(example)) {
		t.Fatal("docs/testing.md does not show testing/orders_test.go as it is")
	}
}
