package cli

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"

	"github.com/leveret-mq/leveret/internal/textfile"
)

const configFlag = "config"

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
	if syntax := new(toml.DecodeError); errors.As(err, &syntax) {
		line, _ := syntax.Position()
		// The parser's own words may quote the value.
		if bytes.Contains(bytes.Split(text, []byte("\n"))[line-1], []byte("pass")) {
			err = errors.New("it is not valid TOML: a key comes once, and a password goes in single quotes")
		}
		return nil, fmt.Errorf("%s, line %d: %w", path, line, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}
