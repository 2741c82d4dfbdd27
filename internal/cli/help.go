package cli

import (
	"strings"

	"github.com/alecthomas/kong"
)

const examplesHeading = "Examples:\n\n"

// printHelp is kong's help, fitted to the grammar: a noun's help has the flags
// of its listing, and a verb's has those of the noun's examples that use it.
// It changes the model, which is not used again.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if node := ctx.Selected(); node != nil {
		node.Group = nil // or it would head the list of verbs
		if node.DefaultCmd != nil {
			node.Flags = append(node.Flags, node.DefaultCmd.Flags...)
		}
		if !strings.Contains(node.Detail, examplesHeading) {
			node.Detail = strings.TrimSpace(node.Detail + "\n\n" + inheritedExamples(node))
		}
	}
	return kong.DefaultHelpPrinter(options, ctx)
}

func inheritedExamples(verb *kong.Node) string {
	noun := verb.Parent
	_, all, _ := strings.Cut(noun.Detail, examplesHeading)
	var examples []string
	for example := range strings.SplitSeq(all, "\n") {
		_, rest, _ := strings.Cut(example, "leveret "+noun.Name)
		word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if word == verb.Name || verb == noun.DefaultCmd && (word == "" || word[0] == '-') {
			examples = append(examples, example)
		}
	}
	return when(len(examples) > 0, examplesHeading+strings.Join(examples, "\n"))
}

// usageHint says where to read about the command that a bad command line was for.
func usageHint(err *kong.ParseError) string {
	words := []string{"leveret"}
	for _, step := range err.Context.Path {
		if node := step.Command; node != nil && node != node.Parent.DefaultCmd {
			words = append(words, node.Name)
		}
	}
	return "See '" + strings.Join(words, " ") + " --help'."
}
