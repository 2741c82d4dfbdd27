package wire

import (
	"errors"
	"fmt"
	"math/bits"
)

// Properties is a message's property list as it was published:
//
//	flags:2 value...
//
// Each flag, from the highest bit down, announces one value. The zero
// Properties has none.
type Properties []byte

const flagsSize = 2

// property is the number of a flag's bit.
type property uint8

const (
	propContentType property = 15 - iota
	propContentEncoding
	propHeaders
	propDeliveryMode
	propPriority
	propCorrelationID
	propReplyTo
	propExpiration
	propMessageID
	propTimestamp
	propType
	propUserID
	propAppID
	propClusterID

	// The bits below belong to no property of class basic. They are refused
	// because consumers get the flags unchanged, and their clients would read
	// the lowest as "more flags follow".
	unusedFlags = 1<<propClusterID - 1
)

var propertyLayouts = [16]layout{
	propContentType: shortPrefix, propContentEncoding: shortPrefix, propHeaders: longPrefix,
	propDeliveryMode: fixed1, propPriority: fixed1, propCorrelationID: shortPrefix,
	propReplyTo: shortPrefix, propExpiration: shortPrefix, propMessageID: shortPrefix,
	propTimestamp: fixed8, propType: shortPrefix, propUserID: shortPrefix,
	propAppID: shortPrefix, propClusterID: shortPrefix,
}

// first returns the first property that non-zero flags announce.
func first(flags uint16) property { return property(bits.Len16(flags)-1) & 15 }

func (k property) flag() uint16 { return 1 << k }

var noProperties = Properties{0, 0}

func (p Properties) orNone() Properties {
	if len(p) < flagsSize {
		return noProperties
	}
	return p
}

// Summary is what the broker needs to know of a message's properties. Its
// slices are views into them: nil when the property is absent, and empty but
// not nil when it is empty.
type Summary struct {
	Headers                     Table
	Expiration, UserID, ReplyTo []byte
	MessageID                   []byte
	DeliveryMode, Priority      uint8
	HasCC, HasBCC               bool // headers of these names exist, of any type
}

var errShortProperties = errors.New("they end inside a value")

// Scan validates p, headers included, and overwrites into with its summary.
func (p Properties) Scan(into *Summary) error {
	*into = Summary{}
	if len(p) < flagsSize {
		if len(p) == 0 {
			return nil
		}
		return malformed("properties", errShortProperties)
	}
	flags, at := be.Uint16(p), flagsSize
	if flags&unusedFlags != 0 {
		return malformed("properties", fmt.Errorf("flags %#04x announce an unknown property", flags))
	}
	for flags != 0 {
		k := first(flags)
		flags &^= k.flag()
		start, end := propertyLayouts[k].span(p, at)
		if end > len(p) {
			return malformed("properties", errShortProperties)
		}
		at = end
		switch k {
		case propHeaders:
			into.Headers = Table(p[start:end:end])
			if err := validateTable(into.Headers, 1, into); err != nil {
				return malformed("headers", err)
			}
		case propDeliveryMode:
			into.DeliveryMode = p[start]
		case propPriority:
			into.Priority = p[start]
		case propReplyTo:
			into.ReplyTo = p[start:end:end]
		case propExpiration:
			into.Expiration = p[start:end:end]
		case propMessageID:
			into.MessageID = p[start:end:end]
		case propUserID:
			into.UserID = p[start:end:end]
		default:
		}
	}
	if at != len(p) {
		return malformed("properties", errLeftOver(len(p)-at))
	}
	return nil
}

// locate returns the bytes that a property takes in p, prefix included, or the
// empty range where it would go. p has flags.
func (p Properties) locate(k property) (start, end int) {
	end = flagsSize
	for flags := be.Uint16(p); flags>>k != 0; {
		next := first(flags)
		flags &^= next.flag()
		start = end
		_, end = propertyLayouts[next].span(p, start)
		if end > len(p) {
			return len(p), len(p)
		}
		if next == k {
			return start, end
		}
	}
	return end, end
}

// Headers returns the headers of validated properties, nil if they are absent.
func (p Properties) Headers() Table {
	start, end := p.orNone().locate(propHeaders)
	if start == end {
		return nil
	}
	return Table(p[start+4 : end : end])
}

// cut appends to dst all of p before a property, with that property's flag set
// to present, and returns the part of p after it.
func (p Properties) cut(dst []byte, k property, present bool) (head, tail []byte) {
	p = p.orNone()
	flags := be.Uint16(p) &^ k.flag()
	if present {
		flags |= k.flag()
	}
	start, end := p.locate(k)
	return append(be.AppendUint16(dst, flags), p[flagsSize:start]...), p[end:]
}

// WithHeaders appends to dst a copy of p whose headers are t, present even if t
// is empty. As for every With method, dst must not overlap p or the new value.
func (p Properties) WithHeaders(dst []byte, t Table) Properties {
	head, tail := p.cut(dst, propHeaders, true)
	return append(appendLongString(head, t), tail...)
}

// WithReplyTo appends to dst a copy of p whose reply-to is v.
func (p Properties) WithReplyTo(dst []byte, v string) Properties {
	head, tail := p.cut(dst, propReplyTo, true)
	return append(appendShortString(head, v), tail...)
}

// WithExpiration appends to dst a copy of p whose expiration is v.
func (p Properties) WithExpiration(dst []byte, v string) Properties {
	head, tail := p.cut(dst, propExpiration, true)
	return append(appendShortString(head, v), tail...)
}

// WithoutExpiration appends to dst a copy of p that has no expiration.
func (p Properties) WithoutExpiration(dst []byte) Properties {
	head, tail := p.cut(dst, propExpiration, false)
	return append(head, tail...)
}
