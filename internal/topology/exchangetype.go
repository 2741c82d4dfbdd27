package topology

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/wire"
)

// The exchange types beyond those of AMQP, and their arguments.
const (
	// Delayed holds a message for its x-delay, and then routes it as x-delayed-type would.
	Delayed = "x-delayed-message"
	// ConsistentHash sends all messages with one key to the same one of its queues.
	ConsistentHash = "x-consistent-hash"

	argDelayedType  = "x-delayed-type"
	argHashHeader   = "hash-header"
	argHashProperty = "hash-property"
)

// ExchangeTypes lists the types of exchange.
var ExchangeTypes = []string{route.Direct, route.Fanout, route.Headers, route.Topic, ConsistentHash, Delayed}

var hashProperties = []string{"correlation_id", "message_id", "timestamp"}

// routing is how an exchange's type and arguments say that it matches.
type routing struct {
	kind                     string // the type, or the x-delayed-type
	hashHeader, hashProperty string
}

func (s *ExchangeSpec) checkType() error {
	if !slices.Contains(ExchangeTypes, s.Type) {
		return invalid("unknown exchange type '%s'; there are %s", s.Type, strings.Join(ExchangeTypes, ", "))
	}
	return nil
}

func (s *ExchangeSpec) routing(of string) (routing, error) {
	r := routing{kind: s.Type}
	if err := s.checkType(); err != nil {
		return r, err
	}
	if s.Type == Delayed {
		f, _ := s.Arguments.Get(argDelayedType)
		i, err := asChoice(f, ExchangeTypes[:len(ExchangeTypes)-1]...)
		if err != nil {
			return r, invalidArgument(argDelayedType, of, fmt.Errorf("it must be an existing exchange type: %w", err))
		}
		r.kind = ExchangeTypes[i]
	}
	if r.kind != ConsistentHash {
		return r, nil
	}
	var err error
	if f, ok := s.Arguments.Get(argHashHeader); ok {
		if r.hashHeader, err = asName(f); err != nil {
			return r, invalidArgument(argHashHeader, of, err)
		}
	}
	if f, ok := s.Arguments.Get(argHashProperty); ok {
		i, err := asChoice(f, hashProperties...)
		if err == nil && r.hashHeader != "" {
			err = errors.New(argHashHeader + " is given as well")
		}
		if err != nil {
			return r, invalidArgument(argHashProperty, of, err)
		}
		r.hashProperty = hashProperties[i]
	}
	return r, nil
}

func (r routing) newMatcher() route.Matcher[*Binding] {
	if r.kind == ConsistentHash {
		return route.NewHash((*Binding).Destination)
	}
	m, _ := route.New[*Binding](r.kind)
	return m
}

func (r routing) checkBinding(key string, arguments wire.Table) error {
	if r.kind == ConsistentHash {
		return route.CheckWeight(key)
	}
	return route.CheckBinding(r.kind, arguments)
}

// Kind is the type by which the exchange matches: its x-delayed-type, if it has one.
func (x *Exchange) Kind() string { return x.routing.kind }

// IsTopic reports that topic permissions apply to the exchange.
func (x *Exchange) IsTopic() bool { return x.routing.kind == route.Topic }

// ByKeyAlone reports that messages with one key always take the same route.
func (x *Exchange) ByKeyAlone() bool {
	return x.Type != Delayed && x.routing == routing{kind: x.Type} && x.Type != route.Headers
}

// hashed returns what a consistent-hash exchange hashes in place of the key.
func (r *routing) hashed(headers wire.Table, properties wire.Properties) []byte {
	if r.hashHeader != "" {
		f, _ := headers.Get(r.hashHeader)
		if n, ok := f.Int(); ok {
			return strconv.AppendInt(nil, n, 10) // whatever its width
		}
		return f.Data
	}
	var p wire.BasicProperties
	_ = p.Decode(properties) // they passed when they were published
	switch {
	case r.hashProperty == "correlation_id" && p.CorrelationID != nil:
		return []byte(*p.CorrelationID)
	case r.hashProperty == "message_id" && p.MessageID != nil:
		return []byte(*p.MessageID)
	case r.hashProperty == "timestamp" && p.Timestamp != nil:
		return strconv.AppendUint(nil, *p.Timestamp, 10)
	}
	return nil
}
