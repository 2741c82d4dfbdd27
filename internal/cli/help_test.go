package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var (
	shellWord    = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s'"]+`)
	leveretCalls = regexp.MustCompile(`(?m)(?:^\s*(?:\$ )?|\| |<\()leveret ((?:'[^']*'|"[^"]*"|[^\n|<>)#&;'"])+)`)
)

// checkExamples fails unless every leveret command line in the text makes sense,
// and returns how many there are.
func checkExamples(t *testing.T, text string) int {
	t.Helper()
	calls := leveretCalls.FindAllStringSubmatch(text, -1)
	for _, call := range calls {
		words := shellWord.FindAllString(call[1], -1)
		for i, word := range words {
			words[i] = strings.Trim(word, `'"`)
		}
		if trace, err := kong.Trace(newParser(new(commands)), words); err != nil || trace.Error != nil {
			t.Errorf("leveret %s: %v", call[1], trace.Error)
		}
	}
	return len(calls)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, node := range newParser(new(commands)).Model.Children {
		if checkExamples(t, node.Detail[max(strings.Index(node.Detail, "Example"), 0):]) == 0 && node.Name != "version" {
			t.Errorf("leveret %s has no examples", node.Name)
		}
	}
}

func TestHelpFollowsTheGrammar(t *testing.T) {
	wantText(t, runCommand(t, nil, "queues", "--help").stdout, "--all-vhosts", "queues purge")
	verb := runCommand(t, nil, "queues", "declare", "--help").stdout
	if wantText(t, verb, "leveret queues declare orders"); strings.Contains(verb, "purge") {
		t.Errorf("the help of a verb has another's examples:\n%s", verb)
	}
	got := runCommand(t, nil, "users", "frob", "ann")
	if wantText(t, got.stderr, "See 'leveret users --help'"); got.code != exitUsage {
		t.Errorf("exit %d", got.code)
	}
}

func TestCompletionOffersCommandsFlagsAndTheBrokersNames(t *testing.T) {
	h := startBroker(t)
	h.ok("vhosts", "set", "shop")
	h.ok("permissions", "set", "guest", "--all", ".*", "--vhost", "shop")
	h.ok("queues", "declare", "订单 a/b")
	h.ok("queues", "declare", "invoices", "--vhost", "shop")
	t.Setenv("LEVERET_URL", h.url)
	for line, want := range map[string][]string{
		"que":                           {"queues"},
		"queues,d":                      {"declare", "delete"},
		"queues,--all":                  {"--all-vhosts"},
		"queues,--sort,m":               {"messages"},
		"queues,--vhost=s":              {"--vhost=shop"},
		"queues,show,":                  {"订单 a/b"},
		"queues,show,x,":                nil,
		"consume,--vhost,shop,":         {"invoices"},
		"publish,-e,amq.t":              {"amq.topic"},
		"bindings,declare,amq.topic,订":  {"订单 a/b"},
		"publish,--file,":               {completeFiles},
		"consume,--url,amqp://nowhere,": nil,
	} {
		got := runCommand(t, nil, append([]string{completeWord}, strings.Split(line, ",")...)...)
		if names := strings.FieldsFunc(got.stdout, func(r rune) bool { return r == '\n' }); !slices.Equal(names, want) || got.stderr != "" {
			t.Errorf("%s: %+v, want %q", line, got, want)
		}
	}
}
