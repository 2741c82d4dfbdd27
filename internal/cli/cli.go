package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// commands is the whole grammar.
type commands struct {
	Serve    serveCmd    `cmd:"" group:"Run" help:"Run the broker."`
	Status   statusCmd   `cmd:"" group:"Run" help:"Show what a broker is doing."`
	Health   healthCmd   `cmd:"" group:"Run" help:"Check that a broker is well."`
	Doctor   doctorCmd   `cmd:"" group:"Run" help:"List what is wrong, each with its fix."`
	Cluster  clusterCmd  `cmd:"" group:"Run" help:"Show, grow, shrink and maintain a cluster."`
	Capacity capacityCmd `cmd:"" group:"Run" help:"Show averages and peaks, to size the hardware."`

	Publish publishCmd `cmd:"" group:"Messages" help:"Publish a message, or one for each line."`
	Consume consumeCmd `cmd:"" group:"Messages" help:"Take messages from a queue, and print them."`
	Peek    peekCmd    `cmd:"" group:"Messages" help:"Show a queue's messages without changing them."`
	Replay  replayCmd  `cmd:"" group:"Messages" help:"Put strays and dead letters back where they were meant to go."`
	Lost    lostCmd    `cmd:"" group:"Messages" help:"List, show, replay and purge messages that had nowhere to go."`
	Explain explainCmd `cmd:"" group:"Messages" help:"Show the route that a message would take."`

	Queues    queuesCmd    `cmd:"" group:"Topology" help:"List, declare, purge and delete queues."`
	Exchanges exchangesCmd `cmd:"" group:"Topology" help:"List, declare and delete exchanges."`
	Bindings  bindingsCmd  `cmd:"" group:"Topology" help:"List, declare and delete bindings."`
	Policies  policiesCmd  `cmd:"" group:"Topology" help:"Give settings to queues and exchanges by name."`

	Connections connectionsCmd `cmd:"" group:"Clients" help:"List and close connections."`
	Channels    channelsCmd    `cmd:"" group:"Clients" help:"List channels."`
	Consumers   consumersCmd   `cmd:"" group:"Clients" help:"List consumers."`

	VHosts           vhostsCmd           `cmd:"" group:"Administration" name:"vhosts" help:"List, create and delete vhosts."`
	Users            usersCmd            `cmd:"" group:"Administration" help:"List, create, change and delete users."`
	Permissions      permissionsCmd      `cmd:"" group:"Administration" help:"Say what a user may do in a vhost."`
	TopicPermissions topicPermissionsCmd `cmd:"" group:"Administration" help:"Say which keys a user may use on a topic exchange."`
	Limits           limitsCmd           `cmd:"" group:"Administration" help:"Bound a vhost's or a user's connections, channels and queues."`
	Parameters       parametersCmd       `cmd:"" group:"Administration" help:"List, set and delete global parameters."`

	Definitions definitionsCmd `cmd:"" group:"Data" help:"Import and export users, policies and topology, as RabbitMQ does."`
	Backup      backupCmd      `cmd:"" group:"Data" help:"Save a running broker's definitions and messages to a file."`
	Restore     restoreCmd     `cmd:"" group:"Data" help:"Make a data directory from a backup."`
	Check       checkCmd       `cmd:"" group:"Data" help:"Verify a stopped broker's data directory, and repair it."`

	Perf       perfCmd       `cmd:"" group:"Tools" help:"Measure a broker under load."`
	Version    versionCmd    `cmd:"" group:"Tools" help:"Print which build this is."`
	Completion completionCmd `cmd:"" group:"Tools" help:"Print the script that makes a shell complete commands and names."`
}

// streams are a command's standard input, output and error.
type streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// grammarFor returns the part of commands that begins with word, or else all of
// it. Building a parser for all would be most of what a health check costs.
func grammarFor(word string) any {
	for field := range reflect.TypeFor[commands]().Fields() {
		if strings.ToLower(field.Name) == word {
			return reflect.New(reflect.StructOf([]reflect.StructField{field})).Interface()
		}
	}
	return new(commands)
}

func newParser(grammar any, options ...kong.Option) *kong.Kong {
	return kong.Must(grammar, append(options,
		kong.Name("leveret"),
		kong.Description("Leveret is a message broker that speaks AMQP 0-9-1."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Help(printHelp),
		durations,
		serveDefaults,
	)...)
}

// Run runs the command that args name until it ends or ctx does, and returns
// its exit code.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if args = commandFirst(args); len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "--version" {
		args = append([]string{"version"}, args[1:]...)
	}
	helped := false
	parser := newParser(grammarFor(args[0]),
		kong.Writers(out, errOut),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(&streams{In: in, Out: out, Err: errOut}),
	)
	if args[0] == completeWord {
		complete(ctx, parser, args[1:], out)
		return 0
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		report(errOut, err)
		if usage, ok := errors.AsType[*kong.ParseError](err); ok && (usage.Context.Error != nil || args[0] != "serve") {
			fmt.Fprintln(errOut, usageHint(usage))
		}
		return exitUsage
	}
	if err := command.Run(); err != nil {
		report(errOut, err)
		return exitFailure
	}
	return 0
}

// commandFirst moves the flags that name a broker behind the command, where
// kong looks for them, if they come before it.
func commandFirst(args []string) []string {
	for i := 0; i < len(args); i++ {
		switch flag, _, hasValue := strings.Cut(args[i], "="); flag {
		case "--json":
		case "--url", "--vhost", "--ca-cert", "--client-cert", "--client-key":
			if !hasValue {
				i++
			}
		default:
			return slices.Concat(args[i:i+1], args[:i], args[i+1:])
		}
	}
	return args
}

// urlPassword finds the password of a URL that a mistyped command line puts in an error.
var urlPassword = regexp.MustCompile(`(://[^\s:/@]*):\S*@`)

func report(w io.Writer, err error) {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(w, "leveret:", printableLines(urlPassword.ReplaceAllString(err.Error(), "$1:***@")))
}
