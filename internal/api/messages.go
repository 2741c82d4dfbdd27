package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// getBudget is about the most bytes that one get takes, beyond its last message.
	getBudget = 64 << 20
	// getOverhead is about what a message costs a get beyond its own bytes.
	getOverhead = 1 << 10
)

func messageRoutes() []route {
	publishing := post("/api/exchanges/{vhost}/{exchange}/publish", management, publishMessage).
		limitedBy("max-message-size", func(s *server) int64 { return s.MaxMessageSize/3*4 + defaultBodyLimit }) // in base64
	return []route{publishing, post("/api/queues/{vhost}/{queue}/get", management, getMessages)}
}

// messageProperties are a message's properties as JSON has them.
type messageProperties struct {
	ContentType     *string     `json:"content_type,omitzero"`
	ContentEncoding *string     `json:"content_encoding,omitzero"`
	Headers         looseObject `json:"headers,omitzero"`
	DeliveryMode    *uint8      `json:"delivery_mode,omitzero"`
	Priority        *uint8      `json:"priority,omitzero"`
	CorrelationID   *string     `json:"correlation_id,omitzero"`
	ReplyTo         *string     `json:"reply_to,omitzero"`
	Expiration      *string     `json:"expiration,omitzero"`
	MessageID       *string     `json:"message_id,omitzero"`
	Timestamp       *uint64     `json:"timestamp,omitzero"`
	Type            *string     `json:"type,omitzero"`
	UserID          *string     `json:"user_id,omitzero"`
	AppID           *string     `json:"app_id,omitzero"`
	ClusterID       *string     `json:"cluster_id,omitzero"`
}

// UnmarshalJSON also takes the [] that RabbitMQ's get gives for no properties.
func (p *messageProperties) UnmarshalJSON(data []byte) error {
	type plain messageProperties
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, (*plain)(p))
}

func showProperties(encoded wire.Properties) messageProperties {
	var b wire.BasicProperties
	_ = b.Decode(encoded) // they were validated when they were published
	p := messageProperties{
		b.ContentType, b.ContentEncoding, nil, b.DeliveryMode, b.Priority, b.CorrelationID, b.ReplyTo,
		b.Expiration, b.MessageID, b.Timestamp, b.Type, b.UserID, b.AppID, b.ClusterID,
	}
	if b.Headers != nil {
		p.Headers = showTable(b.Headers)
	}
	return p
}

func (p messageProperties) encode() (wire.Properties, error) {
	headers, err := p.Headers.table("properties.headers")
	for field, value := range reflect.ValueOf(p).Fields() {
		if text, _ := value.Interface().(*string); text != nil {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			err = cmp.Or(err, shortString("properties."+name, *text))
		}
	}
	return wire.BasicProperties{
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, Headers: headers, DeliveryMode: p.DeliveryMode,
		Priority: p.Priority, CorrelationID: p.CorrelationID, ReplyTo: p.ReplyTo, Expiration: p.Expiration,
		MessageID: p.MessageID, Timestamp: p.Timestamp, Type: p.Type, UserID: p.UserID, AppID: p.AppID, ClusterID: p.ClusterID,
	}.Append(nil), err
}

// publication reads the message of a publish. It is mandatory, so that a caller
// who is told that it was not routed need not look for it elsewhere.
func (r *request) publication() (*broker.Publication, error) {
	var given struct {
		Key        *string           `json:"routing_key"`
		Properties messageProperties `json:"properties"`
		Payload    *string           `json:"payload"`
		Encoding   string            `json:"payload_encoding"`
	}
	if err := r.decode(&given); err != nil {
		return nil, err
	}
	if err := cmp.Or(required("routing_key", given.Key), required("payload", given.Payload)); err != nil {
		return nil, err
	}
	exchange := r.exchangeParam("exchange")
	properties, err := given.Properties.encode()
	if err = cmp.Or(err, shortString("routing_key", *given.Key), shortString("the exchange's name", exchange)); err != nil {
		return nil, err
	}
	pub := &broker.Publication{Address: wire.AppendAddress(nil, exchange, *given.Key), Properties: properties, Mandatory: true, Confirmed: true}
	switch given.Encoding {
	case "string", "":
		pub.Body = []byte(*given.Payload)
	case "base64":
		if pub.Body, err = base64.StdEncoding.DecodeString(*given.Payload); err != nil {
			return nil, badRequest("payload: %s", err)
		}
	default:
		return nil, badRequest("payload_encoding must be string or base64")
	}
	if limit := r.server.MaxMessageSize; int64(len(pub.Body)) > limit {
		return nil, badRequest("payload: %d bytes is more than the max-message-size of %d", len(pub.Body), limit)
	}
	if len(properties) > maxPropertiesSize {
		return nil, badRequest("properties: %d bytes is more than the limit of %d, which is one frame", len(properties), maxPropertiesSize)
	}
	return pub, nil
}

// maxPropertiesSize is what a content header holds at the largest frame-max.
const maxPropertiesSize = 128<<10 - wire.FrameOverhead - 12

// admit waits out a disk that needs a moment, but not an alarm.
func (r *request) admit() error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	if r.broker.AwaitAdmission(ctx.Done(), func(reason string) { cancel(unavailable("publishers are blocked: %s", reason)) }) {
		return nil
	}
	return context.Cause(ctx)
}

// publishMessage answers when a confirm would: once a persistent message is on disk.
func publishMessage(r *request) error {
	s, err := r.visit()
	if err = cmp.Or(err, r.admit()); err != nil {
		return err
	}
	pub, err := r.publication()
	if err == nil && r.held > 0 {
		err = r.admit() // again, since it may have waited long for its turn
	}
	if err != nil {
		return err
	}
	p := s.Publisher()
	defer p.Release()
	receipt, err := p.Publish(pub)
	if e, ok := errors.AsType[*wire.Error](err); ok && e.Code != wire.NotFound {
		return badRequest("%d %s", e.Code, e) // as RabbitMQ does here, even for a missing right
	}
	if err != nil {
		return err
	}
	if err := r.work(p.Commit); err != nil {
		return err
	}
	later := p.Batch.Later
	if later != nil {
		<-later.Done()
	}
	if _, refused := p.Outcome(receipt); refused || receipt.RefusedLater(later) {
		return badRequest("rejected: a queue that the message is routed to is full, or its node is down")
	}
	r.broker.CountConfirms(1)
	return r.reply(object{"routed": receipt.Routed})
}

// ackModes are what becomes of the messages of a get.
var ackModes = map[string]queue.Verdict{
	"ack_requeue_true": queue.Return, "reject_requeue_true": queue.Fail,
	"ack_requeue_false": queue.Ack, "reject_requeue_false": queue.Reject,
}

// getMessages holds the messages unacked until it has them all, so that one that
// is to be requeued is not taken twice.
func getMessages(r *request) error {
	var given struct {
		Count    *looseInt `json:"count"`
		AckMode  string    `json:"ackmode"`
		Encoding string    `json:"encoding"`
		Truncate *looseInt `json:"truncate"`
	}
	s, err := r.visit()
	_, missing := r.queue()
	if err = cmp.Or(err, missing, r.decode(&given)); err != nil {
		return err
	}
	verdict, known := ackModes[given.AckMode]
	switch {
	case given.Count == nil || *given.Count < 0:
		return badRequest("count must be a whole number from 0 up")
	case !known:
		return badRequest("ackmode must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false")
	case cmp.Or(given.Encoding, "auto") != "auto" && given.Encoding != "base64":
		return badRequest("encoding must be auto or base64")
	case given.Truncate != nil && *given.Truncate < 0:
		return badRequest("truncate must be a whole number from 0 up")
	}
	q, err := s.Queue(topology.Read, r.param("queue"))
	if err != nil {
		return err
	}

	budget := min(getBudget, r.server.bulk.size)
	if err := r.holdBulk(budget); err != nil {
		return err
	}
	messages := []object{}
	var settlement queue.Batch
	var refs []queue.Ref
	err = r.work(func(w *queue.Work) (at position, err error) {
		at = q.Open(w)
		for found, size := true, 0; found && err == nil && len(refs) < int(*given.Count) && int64(size) < budget; {
			var m takenMessage
			found, err = q.Get(w, false, func(d *queue.Delivery, left int) int {
				m = takeMessage(d, left, given.Truncate)
				refs = append(refs, d.Ref)
				return 0
			})
			if found {
				messages, size = append(messages, m.show(given.Encoding == "base64")), size+len(m.Properties)+len(m.Body)+getOverhead
			}
			err = cmp.Or(err, r.Context().Err())
		}
		if err != nil {
			verdict = queue.Return // nobody will see them
		}
		for _, ref := range refs {
			settlement.Target(q.Queue).Settle(ref.Span(), nil, verdict)
		}
		return max(at, w.Commit(&settlement)), err
	})
	if err != nil {
		return err
	}
	return r.reply(messages)
}

// takenMessage is a delivery's own copy, made under its queue's lock.
type takenMessage struct {
	queue.Delivery
	size, left int
}

func takeMessage(d *queue.Delivery, left int, truncate *looseInt) takenMessage {
	m := takenMessage{*d, len(d.Body), left}
	if d.Returns > 0 {
		m.Properties = broker.WithDeliveryCount(d, new([2][]byte))
	}
	if truncate != nil && int64(*truncate) < int64(len(m.Body)) {
		m.Body = m.Body[:*truncate]
	}
	m.Address, m.Properties, m.Body = bytes.Clone(m.Address), bytes.Clone(m.Properties), bytes.Clone(m.Body)
	return m
}

func (m *takenMessage) show(inBase64 bool) object {
	o := object{
		"exchange": string(m.Address.Exchange()), "routing_key": string(m.Address.Key()), "redelivered": m.Redelivered,
		"message_count": m.left, "properties": showProperties(m.Properties), "payload_bytes": m.size,
	}
	if inBase64 || !utf8.Valid(m.Body) {
		o["payload"], o["payload_encoding"] = m.Body, "base64"
	} else {
		o["payload"], o["payload_encoding"] = string(m.Body), "string"
	}
	return o
}
