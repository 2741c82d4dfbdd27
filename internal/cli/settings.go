package cli

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"

	"github.com/leveret-mq/leveret/internal/textfile"
)

const configFlag = "config"

var secretKey = regexp.MustCompile("pass|secret")

// addSettingsFile reads the file that --config names, if it names one, as a
// source of the selected command's flags.
func addSettingsFile(ctx *kong.Context) error {
	flags := map[string]*kong.Flag{}
	for _, flag := range ctx.Selected().Flags {
		flags[flag.Name] = flag
	}
	path, _ := ctx.FlagValue(flags[configFlag]).(string)
	if path == "" {
		return nil
	}
	delete(flags, configFlag)
	values, err := readSettings(path)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if flags[key] == nil {
			return fmt.Errorf("%s: unknown setting %q; the settings are the flags that 'leveret serve --help' lists", path, key)
		}
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		value, given := values[flag.Name]
		if !given || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil
		}
		if _, quoted := value.(string); !quoted && flag.Target.Type() == reflect.TypeFor[secret]() {
			return nil, fmt.Errorf("%s must give it in quotes", path)
		}
		switch value.(type) {
		case []any:
			return value, nil
		case map[string]any:
			return nil, fmt.Errorf("%s gives it a table, not a value", path)
		}
		return fmt.Sprint(value), nil
	}))
	return nil
}

func readSettings(path string) (values map[string]any, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	err = toml.Unmarshal(text, &values)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		// The parser's own words may quote the value.
		if secretKey.Match(bytes.Split(text, []byte("\n"))[line-1]) {
			err = errors.New("it is not valid TOML: a key comes once, and a password goes in single quotes, as does a secret")
		}
		return nil, fmt.Errorf("%s, line %d: %w", path, line, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// warnOfMisspeltVariables points out variables that nearly name a setting. Other
// unknown ones are no mistake: Kubernetes adds several for a service called leveret.
func warnOfMisspeltVariables(command *kong.Node, log *slog.Logger) {
	const mostEdits = 2
	var known []string
	for _, flag := range command.Flags {
		known = append(known, flag.Envs...)
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains(known, name) {
			continue
		}
		near := func(meant string) bool { return levenshtein.ComputeDistance(strings.ToUpper(name), meant) <= mostEdits }
		if i := slices.IndexFunc(known, near); i >= 0 {
			log.Warn("a variable is ignored, and looks misspelt", "variable", name, "like", known[i])
		}
	}
}
