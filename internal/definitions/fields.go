package definitions

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// fields is a JSON object whose fields are taken out as they are read, so that
// those nobody knows are left. A null counts as absent. No mistake quotes a
// value, which may be a password.
type fields struct {
	entry  *entry
	prefix string
	values map[string]any
}

func (f *fields) has(name string) bool { return f.values[name] != nil }

func (f *fields) take(name string) any {
	defer delete(f.values, name)
	return f.values[name]
}

func (f *fields) mustBe(name, what string) { f.entry.fail(f.prefix+name, "it must be %s", what) }

func (f *fields) need(name string) {
	if !f.has(name) {
		f.entry.fail(f.prefix+name, "it is missing")
	}
}

func (f *fields) text(name string) string {
	f.need(name)
	return f.textOr(name, "")
}

func (f *fields) textOr(name, absent string) string {
	switch value := f.take(name).(type) {
	case string:
		return value
	case nil:
	default:
		f.mustBe(name, "a string")
	}
	return absent
}

// flagOr, like number, also takes a value in quotes, as RabbitMQ does.
func (f *fields) flagOr(name string, absent bool) bool {
	switch f.take(name) {
	case true, "true":
		return true
	case false, "false":
		return false
	case nil:
	default:
		f.mustBe(name, "true or false")
	}
	return absent
}

func (f *fields) number(name string) int64 {
	value := f.take(name)
	n, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	if err != nil && value != nil {
		f.mustBe(name, "a whole number")
	}
	return n
}

// tags reads a list, or the one string with commas that RabbitMQ wrote up to 3.8.
func (f *fields) tags(name string) []string {
	tags := []string{}
	switch value := f.take(name).(type) {
	case string:
		tags = append(tags, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })...)
	case []any:
		for _, item := range value {
			tag, isText := item.(string)
			if tags = append(tags, tag); !isText {
				f.mustBe(name, "a list of strings")
			}
		}
	case nil:
	default:
		f.mustBe(name, "a list of strings")
	}
	return tags
}

// object reads an object, or the list of pairs that Erlang may write for one.
func (f *fields) object(name string) map[string]any {
	object := map[string]any{}
	switch value := f.take(name).(type) {
	case map[string]any:
		return value
	case []any:
		for _, item := range value {
			pair, _ := item.([]any)
			if len(pair) != 2 {
				f.mustBe(name, "an object")
				break
			}
			object[fmt.Sprint(pair[0])] = pair[1]
		}
	case nil:
	default:
		f.mustBe(name, "an object")
	}
	return object
}

// within reads an object whose fields are read in their turn.
func (f *fields) within(name string) *fields {
	inner := &fields{f.entry, f.prefix + name + ".", f.object(name)}
	f.entry.nested = append(f.entry.nested, inner)
	return inner
}

func (f *fields) table(name string) wire.Table {
	t, err := wire.TableOf(f.object(name))
	f.entry.check(f.prefix+name, err)
	return t
}

// limits reads those of the known limits that an object has.
func (f *fields) limits(name string, known ...string) topology.Limits {
	inner, limits := f.within(name), topology.Limits{}
	for _, limit := range known {
		if inner.has(limit) {
			limits[limit] = inner.number(limit)
		}
	}
	return limits
}
