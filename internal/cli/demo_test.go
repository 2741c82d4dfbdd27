package cli

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"testing"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestTheDemoHasItsTwoFaultsAndNoOther(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer out.Close()
		exit <- Run(ctx, []string{"serve", "--demo", "--amqp-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0",
			"--default-user", "ann", "--default-pass", "a/b@c", "--default-vhost", "my/shop"}, nil, out, io.Discard)
	}()
	address, invitation := "", regexp.MustCompile(`^Open http://(\S+) and log in as ann\.$`)
	for lines := bufio.NewScanner(printed); address == "" && lines.Scan(); {
		if found := invitation.FindStringSubmatch(lines.Text()); found != nil {
			address = found[1]
		}
	}
	if address == "" {
		t.Fatalf("it ended with %d, and never said where to look", <-exit)
	}

	kind := regexp.MustCompile(`"kind": ?"([^"]*)"`)
	brokertest.Eventually(t, "the findings", func() (kinds string) {
		report := runCommand(t, nil, "doctor", "--json", "--url", "http://ann:a%2Fb%40c@"+address)
		for _, found := range kind.FindAllStringSubmatch(report.stdout, -1) {
			kinds += found[1] + " "
		}
		return kinds
	}, "lost-messages strays-waiting ")
	stop()
	brokertest.Equal(t, "the exit code", brokertest.Receive(t, "the end", exit), 0)
}

func TestTheDemoKeepsAwayFromRealData(t *testing.T) {
	for _, flags := range [][]string{{"--data-dir", t.TempDir()}, {"--node", "a", "--peers", "a=127.0.0.1:1"}} {
		wantText(t, runCommand(t, nil, append([]string{"serve", "--demo"}, flags...)...).stderr, "throwaway")
	}
}
