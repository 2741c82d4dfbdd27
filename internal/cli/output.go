package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// output is where a command's results, remarks and questions go.
type output struct {
	*streams

	// json is whether --json was given.
	json bool
}

// printJSON prints a value, or a json.RawMessage, indented.
func (o *output) printJSON(value any) error {
	encoder := newJSONEncoder(o.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// newJSONEncoder returns an encoder whose output is fit for a terminal.
func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(printableJSON{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// printableJSON escapes the characters that JSON lets stand in a string and a
// terminal would act on. No write may end within a character.
type printableJSON struct{ io.Writer }

func (w printableJSON) Write(text []byte) (int, error) {
	for rest := text; ; {
		at := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && needsEscape(r) })
		if at < 0 {
			_, err := w.Writer.Write(rest)
			return len(text), err
		}
		r, n := utf8.DecodeRune(rest[at:])
		if _, err := fmt.Fprintf(w.Writer, `%s\u%04x`, rest[:at], r); err != nil {
			return 0, err
		}
		rest = rest[at+n:]
	}
}

// say prints a line for people on standard output, and nothing under --json.
func (o *output) say(format string, args ...any) {
	if !o.json {
		fmt.Fprintln(o.Out, printable(fmt.Sprintf(format, args...)))
	}
}

// remark prints a line on standard error.
func (o *output) remark(format string, args ...any) {
	fmt.Fprintln(o.Err, printable(fmt.Sprintf(format, args...)))
}

// fields prints labels and values, given in turn, as two columns. It leaves out
// those whose value is empty.
func (o *output) fields(pairs ...string) error {
	t := o.table()
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			t.row(pairs[i], pairs[i+1])
		}
	}
	return t.flush()
}

// show prints the object at path: under --json as it came, and otherwise by calling describe.
func show[T any](ctx context.Context, api *client, out *output, path string, describe func(T) error) error {
	var raw json.RawMessage
	if err := api.get(ctx, path, &raw); err != nil {
		return err
	}
	return present(api, out, raw, describe)
}

// present is show for an answer that has been fetched.
func present[T any](api *client, out *output, raw json.RawMessage, describe func(T) error) error {
	if out.json {
		return out.printJSON(raw)
	}
	var object T
	if err := json.Unmarshal(raw, &object); err != nil {
		return api.unreadable(err)
	}
	return describe(object)
}

// printable escapes, as Go would, whatever a terminal would act on rather than
// show: control characters, changes of direction, and bytes that are not UTF-8.
func printable(text string) string {
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, n := utf8.DecodeRuneInString(text)
		if needsEscape(r) {
			quoted := strconv.Quote(text[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(text[:n])
		}
		text = text[n:]
	}
	return b.String()
}

func needsEscape(r rune) bool {
	return unicode.IsControl(r) || r >= '\u061c' && (r == utf8.RuneError || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// printableLines is printable for text that keeps its line feeds and tabs.
func printableLines(text string) string {
	var b strings.Builder
	for {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			return b.String() + printable(text)
		}
		b.WriteString(printable(text[:end]))
		b.WriteByte(text[end])
		text = text[end+1:]
	}
}
