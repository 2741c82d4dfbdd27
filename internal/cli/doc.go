// Package cli is the leveret command: its flags, output and exit codes.
//
// # Grammar
//
//	leveret NOUN [VERB] [NAME] [flags]    queues, queues show orders, users delete ann
//	leveret ACTION [ARGUMENTS] [flags]    status, publish, consume, serve
//
// A noun is plural, and alone it lists. The verbs mean the same for every noun:
// list, show (one, in full), declare (as in AMQP: create it unless it exists),
// set (create or replace) and delete. The flags that name a broker may come anywhere.
// A flag that takes pairs is KEY=VALUE and may be repeated; sizes are a byteSize,
// and times a time.Duration.
//
// Results go to standard output: a table for people, or with --json what the
// API answered. Remarks, progress and questions go to standard error. A command
// that destroys messages calls output.confirm first. The exit code is 0 for
// success, 1 for failure and 2 for a command line that makes no sense.
//
// # A command
//
// A command that talks to a broker embeds remote in the struct of its first
// word. That gives it the shared flags, and lets each Run below it ask for a
// *client and an *output. Its Help ends with examples.
//
//	type thingsCmd struct {
//		remote
//
//		List thingsListCmd `cmd:"" default:"withargs" help:"List things."`
//	}
//
//	func (*thingsListCmd) Run(ctx context.Context, api *client, out *output) error {
//		return list(ctx, api, out, route("things", api.vhost), []string{"NAME", ">SIZE"},
//			func(t thing) []string { return []string{t.Name, size(t.Bytes)} })
//	}
//
// Text from a broker or its users reaches a terminal only through output, which
// escapes control characters. The tag predictor:"queue" or predictor:"exchange"
// lets shells complete an argument.
package cli
