package route

import (
	"encoding/binary"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// matchMode is a headers binding's x-match. The zero mode is the default, all.
type matchMode struct {
	any   bool // one condition is enough
	withX bool // arguments that start with x- are conditions too
}

const matchArgument = "x-match"

var matchModes = map[string]matchMode{
	"all":        {},
	"any":        {any: true},
	"all-with-x": {withX: true},
	"any-with-x": {any: true, withX: true},
}

func matchModeOf(args wire.Table) (matchMode, error) {
	const expected = "expected all, any, all-with-x, or any-with-x"
	f, ok := args.Get(matchArgument)
	if !ok {
		return matchMode{}, nil
	}
	if f.Tag != wire.TagString {
		return matchMode{}, wire.Errorf(wire.PreconditionFailed, "Invalid x-match field type %q; %s, as a string", f.Tag, expected)
	}
	mode, ok := matchModes[string(f.Data)]
	if !ok {
		return matchMode{}, wire.Errorf(wire.PreconditionFailed, "Invalid x-match field value %.64q; %s", f.Data, expected)
	}
	return mode, nil
}

// condition is what a binding asks of one header.
type condition struct {
	name  string
	value string // a value key, or anyValue
}

// anyValue is the condition of a void argument: that the header be present.
// No value key is empty.
const anyValue = ""

// appendValueKey appends bytes that f shares with exactly the fields equal to it.
func appendValueKey(dst []byte, f wire.Field) []byte {
	tag, number, data := f.Canonical()
	return append(binary.AppendUvarint(append(dst, tag), number), data...)
}

// conditionsOf returns a binding's conditions in order of name, and whether one
// of them is enough. Of repeated names the first counts, as in any table.
func conditionsOf(args wire.Table) (conditions []condition, oneIsEnough bool) {
	mode, _ := matchModeOf(args) // CheckBinding has refused a bad one
	for nameBytes, f := range args.Sorted().All() {
		c := condition{name: string(nameBytes), value: anyValue}
		repeated := len(conditions) > 0 && conditions[len(conditions)-1].name == c.name
		if repeated || c.name == matchArgument || (!mode.withX && strings.HasPrefix(c.name, "x-")) {
			continue
		}
		if f.Tag != wire.TagVoid {
			c.value = string(appendValueKey(nil, f))
		}
		conditions = append(conditions, c)
	}
	return conditions, mode.any
}

// Unmet returns the names of the conditions of a headers binding that the
// headers do not meet, in order, and whether meeting one would be enough.
func Unmet(args, headers wire.Table) (names []string, oneIsEnough bool) {
	conditions, oneIsEnough := conditionsOf(args)
	for _, c := range conditions {
		if f, present := headers.Get(c.name); !present || c.value != anyValue && c.value != string(appendValueKey(nil, f)) {
			names = append(names, c.name)
		}
	}
	return names, oneIsEnough
}
