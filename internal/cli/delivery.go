package cli

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// messagePrinter writes deliveries. A failure shows in flush.
type messagePrinter struct {
	w *bufio.Writer
	// encoder is set under --json.
	encoder *json.Encoder
	// onTerminal makes bodies safe to look at. A pipe or a file gets them as they are.
	onTerminal, raw bool
	err             error
}

func newMessagePrinter(out *output, raw bool) *messagePrinter {
	p := &messagePrinter{w: bufio.NewWriterSize(out.Out, 64<<10), raw: raw}
	_, p.onTerminal = terminal(out.Out)
	if out.json {
		p.encoder = newJSONEncoder(p.w)
	}
	return p
}

func (p *messagePrinter) print(d *amqp091.Delivery) {
	switch {
	case p.err != nil:
	case p.encoder != nil:
		p.err = p.encoder.Encode(deliveryOf(d))
	case p.onTerminal:
		_, p.err = p.w.WriteString(printableLines(string(d.Body)))
	default:
		_, p.err = p.w.Write(d.Body)
	}
	if p.err == nil && p.encoder == nil && !p.raw {
		p.err = p.w.WriteByte('\n')
	}
}

// flush returns nil only if everything printed so far has been written.
func (p *messagePrinter) flush() error {
	if p.err == nil {
		p.err = p.w.Flush()
	}
	if p.err != nil {
		return fmt.Errorf("cannot print a message, so it stays in the queue: %w", p.err)
	}
	return nil
}

// delivery is a message in the form that the API's get gives it.
type delivery struct {
	Exchange    string `json:"exchange"`
	RoutingKey  string `json:"routing_key"`
	Redelivered bool   `json:"redelivered"`
	Properties  struct {
		ContentType     string `json:"content_type,omitempty"`
		ContentEncoding string `json:"content_encoding,omitempty"`
		Headers         any    `json:"headers,omitempty"`
		DeliveryMode    uint8  `json:"delivery_mode,omitempty"`
		Priority        uint8  `json:"priority,omitempty"`
		CorrelationID   string `json:"correlation_id,omitempty"`
		ReplyTo         string `json:"reply_to,omitempty"`
		Expiration      string `json:"expiration,omitempty"`
		MessageID       string `json:"message_id,omitempty"`
		Timestamp       int64  `json:"timestamp,omitempty"`
		Type            string `json:"type,omitempty"`
		UserID          string `json:"user_id,omitempty"`
		AppID           string `json:"app_id,omitempty"`
	} `json:"properties"`
	Payload  string `json:"payload"`
	Encoding string `json:"payload_encoding"`
}

func deliveryOf(d *amqp091.Delivery) *delivery {
	m := &delivery{Exchange: d.Exchange, RoutingKey: d.RoutingKey, Redelivered: d.Redelivered}
	if utf8.Valid(d.Body) {
		m.Payload, m.Encoding = string(d.Body), "string"
	} else {
		m.Payload, m.Encoding = base64.StdEncoding.EncodeToString(d.Body), "base64"
	}
	p := &m.Properties
	p.ContentType, p.ContentEncoding, p.DeliveryMode, p.Priority = d.ContentType, d.ContentEncoding, d.DeliveryMode, d.Priority
	p.CorrelationID, p.ReplyTo, p.Expiration, p.MessageID = d.CorrelationId, d.ReplyTo, d.Expiration, d.MessageId
	p.Type, p.UserID, p.AppID = d.Type, d.UserId, d.AppId
	if d.Headers != nil {
		p.Headers = encodable(d.Headers)
	}
	if !d.Timestamp.IsZero() {
		p.Timestamp = d.Timestamp.Unix()
	}
	return m
}

// encodable replaces, in place, the header values that JSON has no form for, so
// that no message can block its queue.
func encodable(value any) any {
	switch v := value.(type) {
	case amqp091.Table:
		for key := range v {
			v[key] = encodable(v[key])
		}
	case []any:
		for i := range v {
			v[i] = encodable(v[i])
		}
	case time.Time:
		return v.Unix()
	case amqp091.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case float32:
		return encodable(float64(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strconv.FormatFloat(v, 'g', -1, 64)
		}
	}
	return value
}
