// Package route finds the bindings of one exchange that a message matches.
//
// It has one matcher for each exchange type, and knows a binding only by the
// caller's handle. What a handle leads to, alternate exchanges, CC and BCC are
// the caller's business.
package route

import "github.com/leveret-mq/leveret/internal/wire"

// Matcher holds the bindings of one exchange.
//
// Any number of Match calls may run at once; Bind and Unbind need the matcher
// to themselves. Their amortised cost does not depend on how many bindings it
// holds, and its memory follows that number down as well as up.
type Matcher[B comparable] interface {
	// Bind adds the binding b, which must not be bound already. The arguments
	// have passed CheckBinding, and are not retained.
	Bind(key string, args wire.Table, b B)

	// Unbind removes b, given the key and arguments that it was bound with. It
	// does nothing if b is not bound.
	Unbind(key string, args wire.Table, b B)

	// Match appends to out each binding that the message matches, once, in no
	// particular order. In steady state it allocates only to grow out.
	Match(key []byte, headers wire.Table, out []B) []B
}

// The exchange types.
const (
	Direct  = "direct"
	Fanout  = "fanout"
	Topic   = "topic"
	Headers = "headers"
)

// New returns an empty matcher, or false if kind is not an exchange type.
func New[B comparable](kind string) (Matcher[B], bool) {
	switch kind {
	case Direct:
		return new(direct[B]), true
	case Fanout:
		return new(fanout[B]), true
	case Topic:
		return new(topic[B]), true
	case Headers:
		return new(headers[B]), true
	}
	return nil, false
}

// CheckBinding returns a *wire.Error if an exchange of that type refuses a
// binding with these arguments.
func CheckBinding(kind string, args wire.Table) error {
	if kind != Headers {
		return nil
	}
	_, err := matchModeOf(args)
	return err
}
