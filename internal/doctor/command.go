package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/topology"
)

// Command is a leveret command line for someone to paste. Names come from
// clients, so each is quoted to reach leveret as it is, whatever it contains.
type Command struct {
	words            string
	arguments, flags []string
}

// NewCommand returns the command that has these fixed words, and arguments of any text.
func NewCommand(words string, arguments ...string) Command {
	return Command{words: words, arguments: arguments}
}

// With returns the command with a flag, and its value if it takes one.
func (c Command) With(flag string, value ...string) Command {
	for _, v := range value {
		if strings.HasPrefix(v, "-") {
			flag += "=" + quote(v)
		} else {
			flag += " " + quote(v)
		}
	}
	c.flags = append(slices.Clip(c.flags), flag)
	return c
}

// In returns the line that runs the command in a vhost, or in none if that is empty.
func (c Command) In(vhost string) string {
	if vhost != "" && vhost != topology.DefaultVHost {
		c = c.With("--vhost", vhost)
	}
	arguments := make([]string, len(c.arguments))
	for i, argument := range c.arguments {
		arguments[i] = quote(argument)
	}
	line := slices.Concat(arguments, c.flags)
	if slices.ContainsFunc(c.arguments, func(a string) bool { return strings.HasPrefix(a, "-") }) {
		line = slices.Concat(c.flags, []string{"--"}, arguments)
	}
	return strings.Join(slices.Insert(line, 0, "leveret", c.words), " ")
}

// A word that begins with = means something to zsh.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

func unprintable(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }

// quote writes a word for a POSIX shell, on one line and in printable characters.
func quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case !strings.ContainsFunc(word, unprintable) && !strings.Contains(word, `\`):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// A shell that lacks this form takes it for a plain quoted string, so it holds
	// no quote: the word would be wrong there, but never a command.
	quoted := []byte("$'")
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + "'"
}
