package wire

import (
	"reflect"
	"testing"
)

func (s source) properties() (b BasicProperties) {
	s.fill(reflect.ValueOf(&b).Elem())
	return b
}

func TestPropertiesHaveTheProtocolsLayout(t *testing.T) {
	all := BasicProperties{
		ContentType: new("a"), ContentEncoding: new("b"), Headers: Table{}, DeliveryMode: new(uint8(2)),
		Priority: new(uint8(9)), CorrelationID: new("c"), ReplyTo: new("d"), Expiration: new("e"), MessageID: new("f"),
		Timestamp: new(uint64(7)), Type: new("g"), UserID: new("h"), AppID: new("i"), ClusterID: new("j"),
	}
	same(t, "bytes", string(all.Append([]byte("kept"))),
		"kept\xff\xfc\x01a\x01b\x00\x00\x00\x00\x02\x09\x01c\x01d\x01e\x01f\x00\x00\x00\x00\x00\x00\x00\x07\x01g\x01h\x01i\x01j")
	checkProperties(t, all.Append(nil), all)
}

func TestPropertiesAgreeWithTheirDecodedForm(t *testing.T) {
	checkProperties(t, nil, BasicProperties{})
	s := newSource()
	for range 500 {
		b := s.properties()
		checkProperties(t, b.Append(nil), b)
	}
}

// checkProperties holds everything that reads or edits p to its decoded form.
func checkProperties(t *testing.T, p Properties, b BasicProperties) {
	t.Helper()
	decoded := BasicProperties{AppID: new("stale")}
	must(t, decoded.Decode(p))
	same(t, "decoded", decoded, b)
	same(t, "headers", p.Headers(), b.Headers)

	summary := Summary{UserID: []byte("stale"), HasCC: true}
	must(t, p.Scan(&summary))
	same(t, "summary", summary, Summary{
		Headers: b.Headers, HasCC: second(b.Headers.Get("CC")), HasBCC: second(b.Headers.Get("BCC")),
		Expiration: bytesOrNil(b.Expiration), UserID: bytesOrNil(b.UserID), ReplyTo: bytesOrNil(b.ReplyTo), MessageID: bytesOrNil(b.MessageID),
		DeliveryMode: octetOrZero(b.DeliveryMode), Priority: octetOrZero(b.Priority),
	})

	withHeaders, withReplyTo, withoutExpiration := b, b, b
	withHeaders.Headers = Table{}.AppendBool("new", true)
	withReplyTo.ReplyTo = new("new")
	withoutExpiration.Expiration = nil
	same(t, "WithHeaders", p.WithHeaders([]byte("kept"), withHeaders.Headers), withHeaders.Append([]byte("kept")))
	same(t, "WithReplyTo", p.WithReplyTo(nil, "new"), withReplyTo.Append(nil))
	same(t, "WithoutExpiration", p.WithoutExpiration(nil), withoutExpiration.Append(nil))
}

func bytesOrNil(s *string) []byte {
	if s == nil {
		return nil
	}
	return []byte(*s)
}

func octetOrZero(n *uint8) uint8 {
	if n == nil {
		return 0
	}
	return *n
}

func TestOnlyTopLevelUpperCaseCCAndBCCAreNoticed(t *testing.T) {
	both := Table{}.AppendArray("CC", nil).AppendString("BCC", "of any type").AppendBool("z", true)
	for _, c := range []struct {
		headers Table
		want    [2]bool
	}{
		{both, [2]bool{true, true}},
		{Table{}.AppendArray("CC", nil), [2]bool{true, false}},
		{Table{}.AppendArray("BCC", nil), [2]bool{false, true}},
		{Table{}.AppendArray("cc", nil).AppendTable("nested", both), [2]bool{}},
	} {
		var s Summary
		must(t, Properties{}.WithHeaders(nil, c.headers).Scan(&s))
		same(t, "CC and BCC", [2]bool{s.HasCC, s.HasBCC}, c.want)
	}
}

func TestMalformedPropertiesAreRefusedByCause(t *testing.T) {
	var summary Summary
	s := newSource()
	for range 20 {
		p := s.properties().Append(nil)
		for n := 1; n < len(p); n++ {
			refused(t, p[:n].Scan(&summary), FrameError, "end inside a value")
		}
		refused(t, append(p, 0, 0).Scan(&summary), FrameError, "2 bytes follow")
	}
	refused(t, Properties{0, 1, 0, 0}.Scan(&summary), FrameError, "unknown property")
	refused(t, Properties{}.WithHeaders(nil, Table("\x01nU")).Scan(&summary), FrameError, "headers: unknown field type 'U'")
}

func FuzzProperties(f *testing.F) {
	s := newSource()
	for range 10 {
		f.Add([]byte(s.properties().Append(nil)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := Properties(data)
		p.WithoutExpiration(p.WithHeaders(nil, p.Headers())) // safe on any bytes
		var b BasicProperties
		if b.Decode(p) != nil {
			return
		}
		same(t, "encoded again", b.Append(nil), p.orNone())
		checkProperties(t, p, b)
	})
}
