// Command leveret is the Leveret message broker and its tools.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/leveret-mq/leveret/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one is not caught.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
