package client

import (
	"strconv"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// longestTTL is the ten years that brokers allow.
const longestTTL = 3650 * 24 * time.Hour

// Message is a message and its address. The zero value of each field is the safe
// choice: it is persistent, and it is returned if no queue takes it.
type Message struct {
	// Exchange and Key say where the message goes. With no exchange, Key is the
	// name of a queue.
	Exchange, Key string

	Body    []byte
	Headers Table

	// ID is what a deduplicating queue goes by. If it is empty, the client makes
	// a unique one. Set your own if your program may itself publish a message twice.
	ID string

	// Priority counts in a queue declared [Queue.WithPriorities]. Higher goes first.
	Priority uint8
	// TTL is how long the message may wait in a queue. Zero means for ever.
	TTL time.Duration
	// Transient spares the message the disk, and lets a restart of the broker lose it.
	Transient bool
	// Optional lets the broker drop the message if no queue takes it, as suits
	// a broadcast. The publish then counts as confirmed.
	Optional bool

	// The rest are for applications, except that the broker checks UserID
	// against the login.
	ContentType, ContentEncoding string
	CorrelationID, ReplyTo       string
	Type, AppID, UserID          string
	Timestamp                    time.Time
}

// check refuses a message that would cost other messages their channel or their
// connection. It returns an upper bound on the size of its content header frame.
func (m *Message) check() (headerSize int, err error) {
	const fixedPart = 64 // framing, flags, lengths, numbers and the expiration
	headerSize = fixedPart - len(m.Exchange) - len(m.Key)
	for _, s := range [...]struct{ field, value string }{
		{"Exchange", m.Exchange}, {"Key", m.Key}, {"ID", m.ID}, {"ContentType", m.ContentType},
		{"ContentEncoding", m.ContentEncoding}, {"CorrelationID", m.CorrelationID}, {"ReplyTo", m.ReplyTo},
		{"Type", m.Type}, {"AppID", m.AppID}, {"UserID", m.UserID},
	} {
		if len(s.value) > longestShortString {
			return 0, invalid("message: %s has %d bytes, and AMQP allows %d", s.field, len(s.value), longestShortString)
		}
		headerSize += len(s.value)
	}
	switch {
	case !utf8.ValidString(m.Exchange):
		return 0, invalid("message: Exchange is not UTF-8")
	case m.TTL < 0 || m.TTL > longestTTL:
		return 0, invalid("message: TTL is %v, and must be between zero and ten years", m.TTL)
	case m.ReplyTo == directReplyTo:
		return 0, invalid("message: only Call can ask for a reply to %s", directReplyTo)
	case len(m.Headers) == 0:
		return headerSize, nil
	}
	for _, name := range [...]string{"CC", "BCC"} {
		if value, set := m.Headers[name]; set {
			if _, ok := value.([]any); !ok {
				return 0, invalid("message: header %q must be a []any of routing keys", name)
			}
		}
	}
	n, err := fieldSize(m.Headers, 0)
	if err != nil {
		return 0, invalid("message: header %v", err)
	}
	return headerSize + n, nil
}

// checkFits refuses a content header that is larger than a frame, since it cannot be split.
func checkFits(headerSize int, conn *connection) error {
	if limit := conn.Config.FrameSize; limit > 0 && headerSize > limit {
		return invalid("message: its headers take about %d bytes, and the connection's frames hold %d", headerSize, limit)
	}
	return nil
}

func (m *Message) publishing() amqp.Publishing {
	p := amqp.Publishing{
		Body: m.Body, Headers: m.Headers, MessageId: m.ID, Priority: m.Priority, DeliveryMode: amqp.Persistent,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, CorrelationId: m.CorrelationID,
		ReplyTo: m.ReplyTo, Type: m.Type, AppId: m.AppID, UserId: m.UserID, Timestamp: m.Timestamp,
	}
	if m.Transient {
		p.DeliveryMode = amqp.Transient
	}
	if m.TTL > 0 {
		p.Expiration = strconv.FormatInt(milliseconds(m.TTL), 10)
	}
	return p
}

func messageOf(d *amqp.Delivery) Message {
	m := Message{
		Exchange: d.Exchange, Key: d.RoutingKey, Body: d.Body, Headers: d.Headers, ID: d.MessageId,
		Priority: d.Priority, Transient: d.DeliveryMode != amqp.Persistent,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, CorrelationID: d.CorrelationId,
		ReplyTo: d.ReplyTo, Type: d.Type, AppID: d.AppId, UserID: d.UserId, Timestamp: d.Timestamp,
	}
	if d.Expiration != "" {
		ms, _ := strconv.ParseInt(d.Expiration, 10, 64) // The broker has checked it.
		m.TTL = time.Duration(ms) * time.Millisecond
	}
	return m
}
