package topology

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// MaxMilliseconds is the longest TTL or delay: ten years.
const MaxMilliseconds = 315_360_000_000

func invalidArgument(name, of string, cause error) error {
	return wire.Errorf(wire.PreconditionFailed, "invalid arg '%s' for %s: %s", name, of, cause)
}

func asInt(f wire.Field, least, most int64) (int64, error) {
	n, ok := f.Int()
	switch {
	case f.Tag == wire.TagString:
		return 0, fmt.Errorf("'%s' is not an integer but a string", f)
	case f.Tag == wire.TagFloat32 || f.Tag == wire.TagFloat64:
		return 0, fmt.Errorf("'%s' is not an integer but a floating-point number", f)
	case !ok:
		return 0, fmt.Errorf("'%s' is not an integer", f)
	case n < least:
		return 0, fmt.Errorf("%d is less than %d", n, least)
	case n > most:
		return 0, fmt.Errorf("%d is more than %d", n, most)
	}
	return n, nil
}

// Milliseconds reads an argument that is a time, of at least the given length.
func Milliseconds(f wire.Field, least int64) (time.Duration, error) {
	n, err := asInt(f, least, MaxMilliseconds)
	return time.Duration(n) * time.Millisecond, err
}

// asName reads the name of an exchange, or a routing key.
func asName(f wire.Field) (string, error) {
	text := f.Data
	if f.Tag != wire.TagString {
		return "", fmt.Errorf("'%s' is not a string", f)
	}
	if len(text) > wire.MaxShortString {
		return "", fmt.Errorf("it is longer than %d bytes", wire.MaxShortString)
	}
	return string(text), nil
}

func asChoice(f wire.Field, options ...string) (int, error) {
	text, _ := f.Text()
	if i := slices.Index(options, string(text)); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("'%s' is not one of %s", f, strings.Join(options, ", "))
}

func sameValue[T comparable](of fmt.Stringer, name string, received, current T) error {
	if received == current {
		return nil
	}
	return inequivalent(of, name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
}

func sameArgument(of fmt.Stringer, name string, received, current wire.Table) error {
	x, given := received.Get(name)
	y, held := current.Get(name)
	if given == held && (!given || x.Equal(y)) {
		return nil
	}
	show := func(f wire.Field, present bool) string {
		switch {
		case !present:
			return "none"
		case given && held:
			return "'" + f.String() + "'"
		case f.Tag == wire.TagVoid:
			return "the value 'undefined' of type 'void'"
		}
		return fmt.Sprintf("the value '%s' of type '%s'", f, typeNames[f.Tag])
	}
	return inequivalent(of, name, show(x, given), show(y, held))
}

// typeNames are RabbitMQ's, since programs read its reply texts.
var typeNames = map[byte]string{
	wire.TagBool: "bool", wire.TagInt8: "byte", wire.TagUint8: "unsignedbyte", wire.TagInt16: "short", wire.TagUint16: "unsignedshort",
	wire.TagInt32: "signedint", wire.TagUint32: "unsignedint", wire.TagInt64: "long", wire.TagLongLong: "long", wire.TagFloat32: "float",
	wire.TagFloat64: "double", wire.TagDecimal: "decimal", wire.TagString: "longstr", wire.TagBytes: "binary", wire.TagArray: "array",
	wire.TagTimestamp: "timestamp", wire.TagTable: "table", wire.TagVoid: "void",
}

func inequivalent(of fmt.Stringer, name, received, current string) error {
	return wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %s: received %s but current is %s", name, of, received, current)
}
