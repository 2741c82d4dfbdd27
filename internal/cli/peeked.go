package cli

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

// peekedMessage is a message as the API's peek gives it.
type peekedMessage struct {
	ID, Exchange, Payload string
	Position              int
	Key                   string `json:"routing_key"`
	Redelivered           bool
	Deliveries            int64     `json:"delivery_count"`
	Arrived               time.Time `json:"enqueued_at"`
	Expires               time.Time `json:"expires_at"`
	Due                   time.Time `json:"due_at"`
	Properties            pairs
	Encoding              string `json:"payload_encoding"`
	Bytes                 int64  `json:"payload_bytes"`
	Truncated             bool
	DiedIn                string `json:"died_in"`
	StrayOf               string `json:"stray_of"`
	MeantFor              string `json:"meant_for"`
	Lost                  *shelfName
	Deaths                []struct {
		Queue, Reason, Exchange string
		Count                   int64
		Time                    time.Time
		Keys                    []string `json:"routing_keys"`
	}
}

// peekPrinter writes peeked messages: as a JSON array, as a table, or each in full.
type peekPrinter struct {
	out     *output
	brief   bool
	table   *table
	printed int
}

func (p *peekPrinter) print(m *peekedMessage, raw json.RawMessage) error {
	p.printed++
	switch {
	case p.out.json:
		_, err := fmt.Fprintf(printableJSON{p.out.Out}, "%s\n%s", cmp.Or(when(p.printed == 1, "["), ","), raw)
		return err
	case p.brief:
		if p.table == nil {
			p.table = p.out.table(">POSITION", ">AGE", "KEY", ">SIZE", "NOTE", "BODY")
		}
		body := when(m.Encoding == "string", fmt.Sprintf("%.60s", strings.Join(strings.Fields(m.Payload), " ")))
		p.table.row(strconv.Itoa(m.Position), ago(m.Arrived), m.Key, size(m.Bytes), m.note(), cmp.Or(body, when(m.Encoding != "string", "(binary)")))
		return p.table.err
	}
	if p.printed > 1 {
		p.out.say("")
	}
	return m.describe(p.out)
}

func (p *peekPrinter) finish() (err error) {
	if p.table != nil {
		return p.table.flush()
	} else if p.out.json {
		_, err = fmt.Fprintln(p.out.Out, cmp.Or(when(p.printed == 0, "[]"), "\n]"))
	}
	return err
}

func ago(t time.Time) string { return span(max(time.Since(t), 0)) }

// ahead writes a time that is to come, or nothing if there is none.
func ahead(t time.Time) string {
	return when(!t.IsZero(), "in "+span(max(time.Until(t), 0))+", at "+t.Local().Format(time.DateTime))
}

// note is the one thing most worth knowing of a message.
func (m *peekedMessage) note() string {
	switch {
	case m.Lost != nil:
		return m.Lost.Cause + " of " + m.Lost.Source
	case !m.Due.IsZero():
		return "due in " + span(max(time.Until(m.Due), 0))
	case m.StrayOf != "":
		return "stray of " + m.StrayOf
	case m.DiedIn != "" && len(m.Deaths) > 0:
		return m.Deaths[0].Reason + " in " + m.DiedIn
	}
	return when(m.Redelivered, "redelivered")
}

func (m *peekedMessage) describe(out *output) error {
	out.say("Message %d: %s, here for %s, id %s", m.Position, size(m.Bytes), ago(m.Arrived), m.ID)
	fields := []string{
		"  Address", fmt.Sprintf("exchange %q, key %q", cmp.Or(m.Exchange, defaultExchange), m.Key),
		"  Stray", when(m.StrayOf != "", fmt.Sprintf("exchange %q could not route it", m.StrayOf)),
	}
	if m.Lost != nil {
		fields = append(fields, "  Lost", fmt.Sprintf("by %s %q: %s%s", m.Lost.Kind, m.Lost.Source, m.Lost.Reason, when(m.MeantFor != "", fmt.Sprintf(" (%q)", m.MeantFor))))
	}
	for _, d := range m.Deaths {
		fields = append(fields, "  Died", fmt.Sprintf("in queue %q: %s, %s%s ago, having come by exchange %q, key %q", d.Queue, d.Reason,
			when(d.Count > 1, counted(d.Count, "time")+", first "), ago(d.Time), cmp.Or(d.Exchange, defaultExchange), strings.Join(d.Keys, ", ")))
	}
	headers, _ := m.Properties["headers"].(map[string]any)
	if delete(m.Properties, "headers"); len(m.Deaths) > 0 {
		maps.DeleteFunc(headers, func(name string, _ any) bool {
			return name == "x-death" || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
		})
	}
	fields = append(fields,
		"  Delivered", cmp.Or(when(m.Deliveries > 0, "and requeued "+counted(m.Deliveries, "time")), when(m.Redelivered, "at least once")),
		"  Due", ahead(m.Due), "  Expires", ahead(m.Expires), "  Properties", m.Properties.String(), "  Headers", pairs(headers).String())
	for i, line := range m.bodyLines() {
		fields = append(fields, when(i == 0, "  Body"), cmp.Or(line, " "))
	}
	return out.fields(fields...)
}

// bodyLines writes the body as text, or else as a hex dump.
func (m *peekedMessage) bodyLines() []string {
	text := m.Payload
	if m.Encoding == "base64" {
		body, _ := base64.StdEncoding.DecodeString(m.Payload) // what cannot be decoded is not shown
		text = hex.Dump(body)
	}
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	if m.Truncated {
		lines = append(lines, "... (--truncate shows more, and --raw all of it)")
	}
	return lines
}
