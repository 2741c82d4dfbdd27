package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/textfile"
)

// headings are the keys of a file that describe it, or the vhost that it is
// from, and ask for nothing.
var headings = []string{
	"rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
	"original_cluster_name", "original_vhost_name", "explanation", "metadata", "description", "limits", "not_portable",
}

// file is a definitions file, split into entries that are not decoded yet.
type file struct {
	keys     map[string]bool
	sections map[string][]json.RawMessage
	unknown  []string // keys
}

func parse(data []byte) (*file, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	if err := checkSyntax(text); err != nil {
		return nil, err
	}
	// By tokens, since a map would keep only the last of two sections of one name.
	// The text is valid, so reading it cannot fail.
	d := json.NewDecoder(bytes.NewReader(text))
	if first, _ := d.Token(); first != json.Delim('{') {
		return nil, errors.New("this is not a definitions file, which is one JSON object")
	}
	f := &file{keys: map[string]bool{}, sections: map[string][]json.RawMessage{}}
	for d.More() {
		token, _ := d.Token()
		key := token.(string)
		if f.keys[key] {
			return nil, fmt.Errorf("%s: %q is there twice", place(text, d.InputOffset()), key)
		}
		f.keys[key] = true
		var entries []json.RawMessage
		err := d.Decode(&entries)
		switch known := slices.ContainsFunc(sections, func(s section) bool { return s.name == key }); {
		case known && err != nil:
			return nil, fmt.Errorf("%s: it must be a list", key)
		case known:
			f.sections[key] = entries
		case !slices.Contains(headings, key) && (err != nil || len(entries) > 0):
			f.unknown = append(f.unknown, key)
		}
	}
	if len(f.sections) == 0 && len(f.unknown) > 0 {
		return nil, fmt.Errorf("this is not a definitions file: it has %q, and no section such as users, vhosts or queues", f.unknown[0])
	}
	return f, nil
}

// offender is the character that a syntax error quotes, which may be of a password.
var offender = regexp.MustCompile(` '.+?' `)

func checkSyntax(text []byte) error {
	if json.Valid(text) {
		return nil
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty")
	}
	err := json.Unmarshal(text, new(struct{}))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s: not JSON: %s", place(text, syntax.Offset), offender.ReplaceAllString(err.Error(), " "))
	}
	return err
}

// place says where the byte before an offset is.
func place(text []byte, offset int64) string {
	before := text[:max(offset-1, 0)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}

// byRabbitmqctl reports that the file looks like the work of rabbitmqctl
// export_definitions, which unlike the HTTP API has no internal exchanges.
func (f *file) byRabbitmqctl() bool {
	return f.keys["rabbitmq_version"] && !f.keys["product_name"] &&
		!slices.ContainsFunc(f.sections["exchanges"], func(x json.RawMessage) bool { return bytes.Contains(x, []byte(`"internal":`)) })
}
