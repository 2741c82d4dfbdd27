package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/alecthomas/kong"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// commands is the whole grammar.
type commands struct {
	Serve  serveCmd  `cmd:"" help:"Run the broker."`
	Status statusCmd `cmd:"" help:"Show what a broker is doing."`
	Perf   perfCmd   `cmd:"" help:"Measure a broker under load."`
}

// streams are a command's standard input, output and error.
type streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs the command that args name until it ends or ctx does, and returns
// its exit code.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	helped := false
	parser := kong.Must(new(commands),
		kong.Name("leveret"),
		kong.Description("Leveret is a message broker that speaks AMQP 0-9-1."),
		kong.Writers(out, errOut),
		kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(&streams{In: in, Out: out, Err: errOut}),
		serveDefaults,
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		report(errOut, err)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		report(errOut, err)
		return exitFailure
	}
	return 0
}

func report(w io.Writer, err error) {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(w, "leveret:", printableLines(err.Error()))
}
