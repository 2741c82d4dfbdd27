package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// pairs is a repeatable flag of KEY=VALUE, for arguments, headers and the like.
// A value that is JSON is taken as such, so 5 is a number and "5" in quotes a
// string; anything else is a string. Numbers keep every digit.
type pairs map[string]any

// Decode takes one KEY=VALUE from the command line.
func (p *pairs) Decode(ctx *kong.DecodeContext) error {
	var pair string
	if err := ctx.Scan.PopValueInto("KEY=VALUE", &pair); err != nil {
		return err
	}
	return p.add(pair)
}

func (p *pairs) add(pair string) error {
	key, text, ok := strings.Cut(pair, "=")
	if !ok || key == "" {
		return fmt.Errorf("%q is not KEY=VALUE", pair)
	}
	p.set(key, typedValue(text))
	return nil
}

func (p *pairs) addJSON(object string) error {
	if decodeExact([]byte(object), (*map[string]any)(p)) != nil {
		return fmt.Errorf("%q is not a JSON object", object)
	}
	return nil
}

func (p *pairs) set(key string, value any) {
	if *p == nil {
		*p = pairs{}
	}
	(*p)[key] = value
}

// typedValue reads text as JSON if it is that, and otherwise as a string.
func typedValue(text string) (value any) {
	if decodeExact([]byte(text), &value) != nil {
		return text
	}
	return value
}

// MarshalJSON writes no pairs as {}, where the API would refuse null.
func (p pairs) MarshalJSON() ([]byte, error) {
	if p == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]any(p))
}

// UnmarshalJSON reads an object, or the [] that RabbitMQ writes for some empty ones.
func (p *pairs) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	return decodeExact(data, (*map[string]any)(p))
}

// String writes the pairs in order of key, as the command line takes them.
func (p pairs) String() string {
	words := make([]string, 0, len(p))
	for _, key := range slices.Sorted(maps.Keys(p)) {
		words = append(words, key+"="+valueText(p[key]))
	}
	return strings.Join(words, " ")
}

// valueText is the reverse of typedValue.
func valueText(value any) string {
	if text, _ := value.(string); text != "" && !strings.Contains(text, " ") && !json.Valid([]byte(text)) {
		return text
	}
	var b strings.Builder
	if err := newJSONEncoder(&b).Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(b.String())
}

// decodeExact is json.Unmarshal, but does not round numbers to a float64.
func decodeExact(data []byte, into any) error {
	if !json.Valid(data) {
		return errors.New("not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
