package api

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// showTable and showValue return fields as RabbitMQ's API writes them.
var showTable, showValue = wire.Table.JSON, wire.JSONValue

// The types below read what RabbitMQ's tools send, which is looser than what it writes.

// looseBool is a boolean, or one in quotes.
type looseBool bool

func (b *looseBool) UnmarshalJSON(data []byte) error {
	return unmarshalQuoted(data, (*bool)(b))
}

// looseInt is a whole number, or one in quotes.
type looseInt int64

func (n *looseInt) UnmarshalJSON(data []byte) error {
	return unmarshalQuoted(data, (*int64)(n))
}

func unmarshalQuoted[T any](data []byte, into *T) error {
	if json.Unmarshal(bytes.Trim(data, `"`), into) != nil {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[T]()}
	}
	return nil
}

// looseTags is a list of strings, or one string with commas.
type looseTags []string

func (t *looseTags) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = looseTags{}
	for tag := range strings.SplitSeq(joined, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}

// looseObject is an object, or the [] that Erlang writes for an empty one.
type looseObject object

func (o *looseObject) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode((*object)(o))
}

// table encodes the object, which a body has under that field.
func (o looseObject) table(field string) (wire.Table, error) {
	t, err := wire.TableOf(o)
	if err != nil {
		return nil, badRequest("%s: %s", field, failureOf(err).Reason)
	}
	return t, nil
}

// required is the error for a field that a body lacks, or nil if it has it.
func required[T any](field string, value *T) error {
	if value == nil {
		return badRequest("%s is missing", field)
	}
	return nil
}

// shortString refuses text that no frame could carry.
func shortString(field, text string) error {
	if len(text) > wire.MaxShortString {
		return badRequest("%s is longer than the limit of %d bytes", field, wire.MaxShortString)
	}
	return nil
}
