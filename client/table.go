package client

import (
	"bytes"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	longestShortString = 255
	deepestNesting     = 32
)

// Table holds headers or arguments. Its values can be nil, bool, string, []byte,
// int, int8 to int64, uint8 to uint32, float32, float64, [time.Time],
// [amqp.Decimal], []any and Table.
type Table = amqp.Table

// fieldSize returns how many bytes a value takes on the wire, at most. It refuses
// what amqp091-go would silently truncate, or find wrong only half-way through a
// frame, where that costs everyone the connection.
func fieldSize(value any, depth int) (int, error) {
	const tagAndLength, largestScalar = 5, 9
	if depth > deepestNesting {
		return 0, fmt.Errorf("is nested more than %d deep", deepestNesting)
	}
	size := tagAndLength
	switch v := value.(type) {
	case nil, bool, int8, int16, int32, int64, uint8, uint16, uint32, float32, float64, time.Time, amqp.Decimal:
		return largestScalar, nil
	case int:
		if v < math.MinInt32 || v > math.MaxInt32 {
			return 0, fmt.Errorf("is the int %d, and an int is sent as 32 bits; use int64", v)
		}
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			n, err := fieldSize(item, depth+1)
			if err != nil {
				return 0, err
			}
			size += n
		}
	case Table:
		for key, item := range v {
			if len(key) > longestShortString {
				return 0, fmt.Errorf("%.20q... is a key longer than %d bytes", key, longestShortString)
			}
			n, err := fieldSize(item, depth+1)
			if err != nil {
				return 0, fmt.Errorf("%q %w", key, err)
			}
			size += 1 + len(key) + n
		}
	default:
		return 0, fmt.Errorf("has the type %T, which AMQP cannot carry", value)
	}
	return size, nil
}

// cloneTable returns a deep copy of a table that fieldSize has accepted.
func cloneTable(t Table) Table {
	if t == nil {
		return nil
	}
	clone := make(Table, len(t))
	for key, value := range t {
		clone[key] = cloneField(value)
	}
	return clone
}

func cloneField(value any) any {
	switch v := value.(type) {
	case Table:
		return cloneTable(v)
	case []byte:
		return bytes.Clone(v)
	case []any:
		clone := make([]any, len(v))
		for i, item := range v {
			clone[i] = cloneField(item)
		}
		return clone
	}
	return value
}

// with returns a shallow copy of t in which key has the value.
func with(t Table, key string, value any) Table {
	changed := make(Table, len(t)+1)
	for k, v := range t {
		changed[k] = v
	}
	changed[key] = value
	return changed
}

// milliseconds rounds away from zero, so that a short time is never taken for none.
func milliseconds(d time.Duration) int64 {
	ms := d.Milliseconds()
	if rest := d % time.Millisecond; rest > 0 {
		ms++
	} else if rest < 0 {
		ms--
	}
	return ms
}
