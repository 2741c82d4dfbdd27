package differential_test

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// place is one channel of one connection.
type place struct{ conn, channel int }

func (p place) String() string { return fmt.Sprintf("%c%d", 'A'+p.conn, p.channel) }

// step is what a client sends in one write. Its channel is opened first if need
// be, so any part of a script is a script.
type step struct {
	at   place
	acts []act
	// stray, if not nil, is the number to send on in place of the channel's own.
	stray *uint16
}

// act is a method, a message, or a hang-up.
type act struct {
	// method may use the aliases of names that the broker chose. In an ack, nack or
	// reject, the tag is left to pick. It is nil for content with no publish.
	method  wire.Method
	pick    pick
	content *content
	hangUp  bool
}

type content struct {
	properties wire.BasicProperties
	body       string
}

// pick names a delivery whatever its tag: the n'th oldest that is unacked, or one of these.
type pick int

const (
	pickZero    pick = -1 - iota // tag 0
	pickSettled                  // the latest one settled, or sent with no-ack
	pickFuture                   // a tag that has not been given out
)

func (p pick) String() string {
	if p >= 0 {
		return fmt.Sprint("unacked#", int(p))
	}
	return [...]string{"zero", "settled", "future"}[-1-p]
}

func (s step) String() string {
	var acts []string
	for _, a := range s.acts {
		acts = append(acts, a.String())
	}
	at := s.at.String()
	if s.stray != nil {
		at += fmt.Sprintf(" (on channel %d)", *s.stray)
	}
	return at + " " + strings.Join(acts, "\n        + ")
}

func (a act) String() string {
	var words []string
	if a.hangUp {
		words = append(words, "hangs up")
	}
	if a.method != nil {
		words = append(words, showMethod(a.method))
	}
	if settles(a.method) {
		words = append(words, a.pick.String())
	}
	if a.content != nil {
		words = append(words, a.content.String())
	}
	return strings.Join(words, " ")
}

func settles(m wire.Method) bool {
	switch m.(type) {
	case *wire.BasicAck, *wire.BasicNack, *wire.BasicReject:
		return true
	}
	return false
}

// awaitsReply reports that a method is answered, if only with a close.
func awaitsReply(m wire.Method) bool {
	switch m.(type) {
	case nil, *wire.BasicPublish, *wire.BasicRecoverAsync:
		return false
	case *wire.ChannelCloseOk:
		return true
	}
	noWait := reflect.ValueOf(m).Elem().FieldByName("NoWait")
	return !settles(m) && !strings.HasSuffix(m.ID().String(), "-ok") && (!noWait.IsValid() || !noWait.Bool())
}

// first returns the step's first method of that type, or nil.
func first[M wire.Method](s step) (none M) {
	for _, a := range s.acts {
		if m, ok := a.method.(M); ok {
			return m
		}
	}
	return none
}

func (c *content) String() string {
	body := fmt.Sprintf("%q", c.body)
	if len(c.body) > 20 {
		body = fmt.Sprintf("%.8q(%d bytes, %08x)", c.body, len(c.body), crc32.ChecksumIEEE([]byte(c.body)))
	}
	return body + showFields(&c.properties)
}

func showMethod(m wire.Method) string { return m.ID().String() + showFields(m) }

// showFields prints the fields of a struct that are not zero.
func showFields(pointer any) string {
	var b strings.Builder
	for field, value := range reflect.ValueOf(pointer).Elem().Fields() {
		if value.IsZero() {
			continue
		}
		switch v := reflect.Indirect(value).Interface().(type) {
		case bool:
			fmt.Fprintf(&b, " %s", field.Name)
		case string:
			fmt.Fprintf(&b, " %s=%q", field.Name, v)
		case wire.Table:
			fmt.Fprintf(&b, " %s=«%s»", field.Name, showTable(v, topSeparator))
		default:
			fmt.Fprintf(&b, " %s=%d", field.Name, v)
		}
	}
	return b.String()
}

// topSeparator stands between the entries of an outermost table, and nowhere else.
const topSeparator = " ¦ "

func showTable(t wire.Table, separator string) string {
	var entries []string
	for name, f := range t.All() {
		if string(name) == "time" && f.Tag == wire.TagTimestamp {
			entries = append(entries, "time:T") // of a death, by the broker's clock
		} else {
			entries = append(entries, string(name)+":"+showField(f))
		}
	}
	return strings.Join(entries, separator)
}

// showField prints a value after its type's tag.
func showField(f wire.Field) string {
	if t, ok := f.Table(); ok {
		return "{" + showTable(t, ", ") + "}"
	}
	if a, ok := f.Array(); ok {
		var items []string
		for item := range a.All() {
			items = append(items, showField(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return fmt.Sprintf("%c'%s'", f.Tag, f)
}
