// Command fuzz runs the project's fuzz targets, one after another.
//
//	go run ./tools/fuzz -time 10m
//
// Go keeps an input that fails under the target's testdata/fuzz, where plain
// go test replays it from then on.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"
)

func main() {
	each := flag.Duration("time", time.Minute, "how long to run each target")
	pattern := flag.String("run", "Fuzz", "a regular expression that picks targets by name")
	flag.Parse()
	log.SetFlags(0)

	listing, err := goTest(io.Discard, "-list", *pattern, "./...")
	if err != nil {
		log.Fatalf("%s%v", listing, err)
	}
	targets := targetsIn(listing)
	if len(targets) == 0 {
		log.Fatalf("no fuzz target matches %q", *pattern)
	}
	var failed []string
	for _, t := range targets {
		fmt.Printf("== %s in %s\n", t.name, t.pkg)
		// By default Go spends up to a minute on shrinking each input that it keeps.
		output, err := goTest(os.Stdout, "-run", "^$", "-fuzz", "^"+t.name+"$", "-fuzztime", each.String(), "-fuzzminimizetime", "20x", t.pkg)
		if err != nil && !onlyRanOutOfTime(output) {
			failed = append(failed, t.name)
		}
	}
	if len(failed) > 0 {
		log.Fatalf("%d of %d targets failed: %s", len(failed), len(targets), strings.Join(failed, ", "))
	}
	fmt.Printf("%d targets found nothing in %v each.\n", len(targets), *each)
}

func goTest(echo io.Writer, args ...string) (string, error) {
	var output bytes.Buffer
	cmd := exec.CommandContext(context.Background(), "go", append([]string{"test"}, args...)...)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&output, echo), os.Stderr
	err := cmd.Run()
	return output.String(), err
}

type target struct{ pkg, name string }

// targetsIn reads what go test -list prints: a package's names, and then its "ok".
func targetsIn(listing string) (all []target) {
	var names []string
	for line := range strings.Lines(listing) {
		switch words := strings.Fields(line); {
		case len(words) == 1 && strings.HasPrefix(line, "Fuzz"):
			names = append(names, words[0])
		case len(words) > 1 && words[0] == "ok":
			for _, name := range names {
				all = append(all, target{words[1], name})
			}
			names = nil
		}
	}
	return all
}

// onlyRanOutOfTime tells the end of -fuzztime, which on a busy machine Go may
// report as a failure, from a real one.
func onlyRanOutOfTime(output string) bool {
	return strings.Contains(output, "s)\n    context deadline exceeded\nFAIL") && !strings.Contains(output, "Failing input")
}
