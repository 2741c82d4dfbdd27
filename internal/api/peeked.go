package api

import (
	"encoding/base64"
	"time"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// peekedMessage is a message as a peek shows it. The fields that a get has too
// have RabbitMQ's names.
type peekedMessage struct {
	ID              string            `json:"id"`
	Position        int               `json:"position"`
	Exchange        string            `json:"exchange"`
	RoutingKey      string            `json:"routing_key"`
	Redelivered     bool              `json:"redelivered"`
	DeliveryCount   int64             `json:"delivery_count"`
	EnqueuedAt      time.Time         `json:"enqueued_at"`
	ExpiresAt       time.Time         `json:"expires_at,omitzero"`
	DueAt           time.Time         `json:"due_at,omitzero"`
	Properties      messageProperties `json:"properties"`
	Payload         string            `json:"payload"`
	PayloadEncoding string            `json:"payload_encoding"`
	PayloadBytes    int               `json:"payload_bytes"`
	Truncated       bool              `json:"truncated"`
	Deaths          []death           `json:"deaths"`
	DiedIn          string            `json:"died_in,omitempty"`
	StrayOf         string            `json:"stray_of,omitempty"`
	MeantFor        string            `json:"meant_for,omitempty"`
	Lost            *shelfName        `json:"lost,omitempty"`
}

type death struct {
	Queue       string    `json:"queue"`
	Reason      string    `json:"reason"`
	Count       int64     `json:"count"`
	Time        time.Time `json:"time"`
	Exchange    string    `json:"exchange"`
	RoutingKeys []string  `json:"routing_keys"`
}

// instant is a time of the node's by the machine's clock, to the millisecond.
func (r *request) instant(at int64) time.Time {
	return r.broker.Wall(at).Truncate(time.Millisecond).UTC()
}

func (r *request) describePeeked(m broker.Peeked, truncate int, alwaysBase64 bool) peekedMessage {
	d := peekedMessage{
		ID: m.ID().String(), Position: m.Position, Exchange: string(m.Address.Exchange()), RoutingKey: string(m.Address.Key()),
		Redelivered: m.Redelivered, DeliveryCount: m.Returns, EnqueuedAt: r.instant(m.Time),
		Properties: showProperties(m.Properties), PayloadBytes: len(m.Body), Truncated: len(m.Body) > truncate, Deaths: []death{},
	}
	d.Payload, d.PayloadEncoding = excerpt(m.Body, truncate, alwaysBase64)
	d.DiedIn, _ = m.DiedIn()
	d.StrayOf, _ = m.StrayOf()
	d.MeantFor, _ = m.MeantFor()
	if role := m.In.Annex.Role; role == topology.Delaying || role == topology.Retrying {
		d.DueAt = r.instant(m.Deadline)
	} else if m.Deadline != 0 {
		d.ExpiresAt = r.instant(m.Deadline)
	}
	if m.In.Annex.Role == topology.Lost {
		d.Lost = new(nameShelf(m.In.Annex))
	}
	for f := range m.Deaths().All() {
		entry, _ := f.Table()
		d.Deaths = append(d.Deaths, describeDeath(entry))
	}
	return d
}

func describeDeath(entry wire.Table) (d death) {
	field := func(name string) wire.Field {
		f, _ := entry.Get(name)
		return f
	}
	d.Queue, d.Reason, d.Exchange = field("queue").String(), field("reason").String(), field("exchange").String()
	d.Count, _ = field("count").Int()
	d.Time, _ = field("time").Value().(time.Time)
	keys, _ := field("routing-keys").Array()
	for key := range keys.All() {
		d.RoutingKeys = append(d.RoutingKeys, key.String())
	}
	return d
}

// excerpt returns up to most bytes of a body: as text if they are, cut between
// characters, and otherwise in base64.
func excerpt(body []byte, most int, alwaysBase64 bool) (payload, encoding string) {
	most = min(most, len(body))
	end := most
	for end < len(body) && end > max(most-utf8.UTFMax+1, 0) && !utf8.RuneStart(body[end]) {
		end--
	}
	if !alwaysBase64 && utf8.Valid(body[:end]) {
		return string(body[:end]), "string"
	}
	return base64.StdEncoding.EncodeToString(body[:most]), "base64"
}
