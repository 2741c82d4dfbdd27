package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const (
	// completeWord is the hidden command that the shells' scripts call, with the
	// words so far. They pass each word whole, where the libraries for kong split
	// the line at spaces, and so cannot complete a name that has one.
	completeWord = "__complete"
	// completeFiles, as the whole answer, asks the shell to offer files.
	completeFiles      = "\tfiles"
	completionPatience = 2 * time.Second
)

var completionScripts = map[string]string{
	"bash": `_leveret() {
	local line=${COMP_LINE:0:COMP_POINT} words=() names=() word quote split
	# Not COMP_WORDS, which keeps quotes and splits at = and :. The last quote may be open.
	for quote in '' "'" '"'; do
		split=$(xargs printf '%s\n' <<<"$line$quote" 2>/dev/null) && break
	done
	mapfile -t words <<<"$split"
	[[ -z $quote && $line == *[^\\]' ' ]] && words+=('')
	mapfile -t names < <(leveret __complete "${words[@]:1}" 2>/dev/null)
	COMPREPLY=()
	if [[ ${names[0]} == $'\tfiles' ]]; then
		compopt -o default
		return
	fi
	# Outside quotes, bash replaces only what follows the last = or :.
	local kept=${words[-1]%"${words[-1]##*[=:]}"}
	for word in "${names[@]}"; do
		case $quote in
		'') printf -v word %q "${word#"$kept"}" ;;
		"'") [[ $word == *"'"* ]] && continue ;;
		*) [[ $word == *[\"\$\\!$'\x60']* ]] && continue ;;
		esac
		COMPREPLY+=("$word")
	done
}
complete -F _leveret leveret
`,
	"zsh": `#compdef leveret
_leveret() {
	local -a names=(${(f)"$(leveret __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
	if [[ $names[1] == $'\tfiles' ]]; then
		_files
	else
		compadd -a names
	fi
}
if [[ $funcstack[1] == _leveret ]]; then _leveret; else compdef _leveret leveret; fi
`,
	"fish": `function __leveret_complete
	set -l word (commandline -ct | string unescape)
	set -l names (leveret __complete (commandline -opc)[2..] "$word" 2>/dev/null)
	if test "$names[1]" = \tfiles
		__fish_complete_path "$word"
	else
		string join -- \n $names
	end
end
complete -c leveret -f -a '(__leveret_complete)'
`,
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help gives examples.
func (*completionCmd) Help() string {
	return `It completes commands and flags, and asks the broker for names. Put the line for your shell in its start-up file.

Examples:

  source <(leveret completion bash)
  source <(leveret completion zsh)
  leveret completion fish | source`
}

// Run prints the script.
func (c *completionCmd) Run(out *streams) error {
	_, err := io.WriteString(out.Out, completionScripts[c.Shell])
	return err
}

// complete prints, a line each, what the last of words could become.
func complete(ctx context.Context, parser *kong.Kong, words []string, out io.Writer) {
	if len(words) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	last, before := words[len(words)-1], words[:len(words)-1]
	trace, err := kong.Trace(parser, commandFirst(before))
	if err != nil {
		return
	}
	prefix := ""
	if flag, _, hasValue := strings.Cut(last, "="); hasValue && strings.HasPrefix(flag, "--") {
		prefix, before = flag+"=", slices.Concat(before, []string{flag})
	}
	choices, value := expected(trace, before, strings.HasPrefix(last[len(prefix):], "-"))
	if value != nil {
		if value.Tag.Get("predictor") == "file" || value.Flag != nil && slices.Contains([]string{"FILE", "DIR"}, value.Flag.PlaceHolder) {
			fmt.Fprintln(out, completeFiles)
			return
		}
		choices = slices.Concat(choices, value.EnumSlice(), brokerNames(ctx, trace, value.Tag.Get("predictor")))
	}
	for _, choice := range choices {
		if choice != "" && strings.HasPrefix(prefix+choice, last) && printable(choice) == choice {
			fmt.Fprintln(out, prefix+choice)
		}
	}
}

// expected returns the commands or flags that may follow the words, and the
// flag or argument whose value may.
func expected(trace *kong.Context, words []string, wantsFlag bool) (choices []string, value *kong.Value) {
	node, given := trace.Model.Node, 0
	for _, step := range trace.Path {
		if step.Positional != nil {
			given++
		} else if c := step.Command; c != nil && (c != node.DefaultCmd || slices.Contains(words, c.Name)) {
			node = c
		}
	}
	leaf := node
	if node.DefaultCmd != nil {
		leaf = node.DefaultCmd
	}
	for _, flag := range slices.Concat(leaf.AllFlags(true)...) {
		named := len(words) > 0 && slices.Contains([]string{"--" + flag.Name, "-" + string(flag.Short)}, words[len(words)-1])
		if named && !flag.IsBool() {
			return nil, flag.Value
		}
		if wantsFlag {
			choices = append(choices, "--"+flag.Name)
		}
	}
	if wantsFlag {
		return choices, nil
	}
	for _, child := range node.Children {
		choices = append(choices, when(!child.Hidden, child.Name))
	}
	if given < len(leaf.Positional) {
		value = leaf.Positional[given]
	}
	return choices, value
}

// brokerNames returns the names of one kind of thing at the broker that the
// command line means so far, or none if anything stands in the way.
func brokerNames(ctx context.Context, trace *kong.Context, kind string) (names []string) {
	if trace.Reset() != nil { // It applies the environment and the defaults.
		return nil
	}
	flags := map[string]string{}
	for _, flag := range trace.Flags() {
		flags[flag.Name], _ = trace.FlagValue(flag).(string)
	}
	r := remote{URL: flags["url"], VHost: flags["vhost"], CACert: flags["ca-cert"], ClientCert: flags["client-cert"], ClientKey: flags["client-key"]}
	path, known := map[string]string{
		"queue": route("queues", r.VHost), "exchange": route("exchanges", r.VHost), "policy": route("policies", r.VHost),
		"vhost": route("vhosts"), "user": route("users"), "parameter": route("global-parameters"),
		"connection": route("connections"), "channel": route("channels"), "node": route("nodes"),
	}[kind]
	api, err := r.ProvideClient(ctx, new(streams))
	if !known || err != nil {
		return nil
	}
	_ = each(ctx, api, path+"?columns=name", func(thing struct{ Name string }) error { // what has come is still of use
		names = append(names, thing.Name)
		return nil
	})
	return names
}
