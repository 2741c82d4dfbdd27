package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// origin is where in a file an entry stands, and as much of its name as has been read.
type origin struct {
	section           string
	index             int
	kind, vhost, name string
}

func (o origin) String() string {
	text := fmt.Sprintf("%s[%d]", o.section, o.index)
	if o.name != "" {
		text += fmt.Sprintf(", %s '%s'", o.kind, o.name)
	}
	if o.vhost != "" {
		text += fmt.Sprintf(" in vhost '%s'", o.vhost)
	}
	return text
}

// entry is one element of a section. Only its first mistake is recorded, and after
// that nothing it does has an effect, so a reader need not stop at each field.
type entry struct {
	origin
	fields
	plan            *plan
	nested          []*fields
	failed, skipped bool
	remarks         []string
}

func (e *entry) open(raw json.RawMessage) bool {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.UseNumber()
	if e.entry = e; d.Decode(&e.values) != nil || e.values == nil {
		e.fail("", "it must be an object")
	}
	return !e.failed
}

// close reports what became of the entry.
func (e *entry) close() {
	if e.failed {
		return
	}
	if !e.skipped {
		e.plan.report.Loaded[e.section]++
		for _, f := range append(e.nested, &e.fields) {
			for _, name := range slices.Sorted(maps.Keys(f.values)) {
				e.remark("the field '%s%s' is unknown, and was left out", f.prefix, name)
			}
		}
	}
	if len(e.remarks) > 0 {
		e.plan.note(Note{e.kind, e.vhost, e.name, e.skipped, strings.Join(e.remarks, "; ")})
	}
}

func (e *entry) sound() bool { return !e.failed && !e.skipped }

// fail records a mistake in a field, or with no field, in the whole entry.
func (e *entry) fail(field, format string, args ...any) {
	if e.sound() {
		e.failed = true
		parts := slices.DeleteFunc([]string{e.String(), field, fmt.Sprintf(format, args...)}, func(s string) bool { return s == "" })
		e.plan.mistakes = append(e.plan.mistakes, strings.Join(parts, ": "))
	}
}

// check is fail for an error of the topology, which may be nil, and most often
// names the field itself.
func (e *entry) check(field string, err error) {
	if err != nil {
		e.fail(field, "%s", e.detail(err))
	}
}

// detail is what an error says, without naming the entry once more.
func (e *entry) detail(err error) string {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return strings.Replace(refusal.Detail, fmt.Sprintf(" for %s '%s' in vhost '%s'", e.kind, e.name, e.vhost), "", 1)
	}
	return err.Error()
}

// conflict is check for an entry that would be sound on another topology.
func (e *entry) conflict(err error) {
	if err != nil && e.plan.AtStart {
		e.skip("%s", e.detail(err))
	} else if err != nil {
		e.fail("", "it conflicts with the broker: %s", e.detail(err))
	}
}

// skip leaves the entry out, and says why.
func (e *entry) skip(format string, args ...any) {
	if e.sound() {
		e.skipped, e.remarks = true, []string{fmt.Sprintf(format, args...)}
	}
}

// remark says what part of the entry does not work.
func (e *entry) remark(format string, args ...any) {
	if e.sound() {
		e.remarks = append(e.remarks, fmt.Sprintf(format, args...))
	}
}

// identity is what two entries may share only if they are the same.
type identity struct{ kind, vhost, name, more string }

type sighting struct {
	index int
	value any
}

// once makes sure that no earlier entry of that name has another value, and
// reports whether this is the first.
func (e *entry) once(more string, value any) bool {
	id := identity{e.kind, e.vhost, e.name, more}
	earlier, repeated := e.plan.seen[id]
	if !repeated {
		e.plan.seen[id] = sighting{e.index, value}
	} else if !reflect.DeepEqual(earlier.value, value) {
		e.fail("", "it differs from %s[%d], which has the same name", e.section, earlier.index)
	}
	return !repeated
}

// do adds the entry's change to the plan.
func (e *entry) do(c change) {
	if e.sound() {
		e.plan.steps = append(e.plan.steps, step{e.origin, c})
	}
}
