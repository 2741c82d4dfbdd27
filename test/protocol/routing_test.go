package protocol_test

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// routes reports whether a message reaches any queue.
func routes(ch *bt.Channel, exchange, key string, headers table) bool {
	return ch.Offer(exchange, key, amqp.Publishing{Headers: headers}) == bt.Acked
}

func TestDirectAndFanoutRouting(t *testing.T) {
	ch := open(t)
	direct, fanout := ch.Exchange("direct", nil), ch.Exchange("fanout", nil)
	a, ab := ch.BoundQueue(direct, "a"), ch.BoundQueue(direct, "a", "b", "#")
	ch.Bind(a, fanout, "ignored")
	ch.Bind(ab, fanout, "one", "two")
	ch.Send(direct, "a", bt.Text("a"))
	ch.Send(direct, "b", bt.Text("b"))
	bt.Equal(t, "another key routes", routes(ch, direct, "A", nil), false)
	ch.Send(fanout, "any", bt.Text("all"))
	ch.WantQueue(a, "a", "all")
	ch.WantQueue(ab, "a", "b", "all")
}

func TestTopicMatching(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	for binding, keys := range map[string]struct{ match, miss []string }{
		"":          {[]string{""}, []string{"a", "."}},
		"#":         {[]string{"", "a", "a.b.c", "."}, nil},
		"*":         {[]string{"a", "*", "#"}, []string{"", "a.b"}},
		"#.*":       {[]string{"a", "a.b"}, []string{""}},
		"a.#":       {[]string{"a", "a.", "a.b.c"}, []string{"b", "ab", "b.a"}},
		"#.a":       {[]string{"a", "c.b.a"}, []string{"a.b"}},
		"#.#":       {[]string{"", "a"}, nil},
		"a.*":       {[]string{"a.", "a.b"}, []string{"a", "a.b.c"}},
		"a.*.b":     {[]string{"a..b", "a.x.b"}, []string{"a.b"}},
		"*.*":       {[]string{".", "a.b"}, []string{"a", ".."}},
		"a.#.b":     {[]string{"a.b", "a.b.b", "a.x.y.b"}, []string{"a.b.c"}},
		"#.a.#.b.#": {[]string{"a.b", "x.a.y.b.z"}, []string{"b.a"}},
		"a*":        {[]string{"a*"}, []string{"ab", "a"}},
		"a#":        {[]string{"a#"}, []string{"ab", "a"}},
		"a.b":       {[]string{"a.b"}, []string{"A.b", "a.*", "a.#", "#"}},
	} {
		exchange := ch.Exchange("topic", nil)
		ch.Bind(queue, exchange, binding)
		for _, key := range slices.Concat(keys.match, keys.miss) {
			if got := routes(ch, exchange, key, nil); got != slices.Contains(keys.match, key) {
				t.Errorf("binding %q matches key %q: %v", binding, key, got)
			}
		}
	}
}

func TestAKeyFullOfHashesMatchesInReasonableTime(t *testing.T) {
	ch := openLeveret(t)
	exchange := ch.Exchange("topic", nil)
	ch.BoundQueue(exchange, strings.Repeat("#.a.", 60)+"z")
	bt.Equal(t, "near miss routes", routes(ch, exchange, strings.Repeat("a.", 120)+"y", nil), false)
	bt.Equal(t, "match routes", routes(ch, exchange, strings.Repeat("a.", 120)+"z", nil), true)
}

func TestHeadersMatching(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	for _, c := range []struct {
		binding     table
		match, miss []table
	}{
		{table{"a": 1, "b": 2}, []table{{"a": 1, "b": 2, "c": 3}}, []table{nil, {"a": 1}, {"a": 1, "b": 3}}},
		{table{"x-match": "all", "a": 1, "x-b": 2}, []table{{"a": 1}}, []table{{"x-b": 2}}},
		{table{"x-match": "any", "a": 1, "b": 2, "x-c": 3}, []table{{"a": 1}, {"a": 0, "b": 2}}, []table{nil, {"a": 2}, {"x-c": 3}}},
		{table{"x-match": "all-with-x", "a": 1, "x-b": 2}, []table{{"a": 1, "x-b": 2}}, []table{{"a": 1}}},
		{table{"x-match": "any-with-x", "a": 1, "x-b": 2}, []table{{"x-b": 2}}, []table{{"x-b": 3}}},
		{nil, []table{nil, {"a": 1}}, nil},
		{table{"x-match": "all", "x-a": 1}, []table{nil}, nil},
		{table{"x-match": "any", "x-a": 1}, nil, []table{nil, {"x-a": 1}}},
		{table{"a": nil}, []table{{"a": nil}, {"a": "anything"}}, []table{{"b": nil}}},
		{table{"a": int8(1)}, []table{{"a": int16(1)}, {"a": int64(1)}, {"a": uint8(1)}}, []table{{"a": 1.0}, {"a": "1"}, {"a": true}}},
		{table{"a": "text"}, []table{{"a": []byte("text")}}, []table{{"a": "Text"}, {"A": "text"}}},
	} {
		exchange := ch.Exchange("headers", nil)
		bt.Must(t, ch.QueueBind(queue, "ignored", exchange, false, c.binding))
		for i, headers := range slices.Concat(c.match, c.miss) {
			if got := routes(ch, exchange, "", headers); got != (i < len(c.match)) {
				t.Errorf("binding %v matches headers %#v: %v", c.binding, headers, got)
			}
		}
	}
}

func TestAnUnknownXMatchIsRefusedAtBind(t *testing.T) {
	r, queue := withQueue(t, start(t))
	for _, value := range []any{"most", 1} {
		wantRefused(t, r, &wire.QueueBind{Queue: queue, Exchange: "amq.headers", Arguments: bt.Table(fields{"x-match": value})}, 406, badRequest)
	}
}

func wantAddress(t *testing.T, delivery amqp.Delivery, exchange, key string) {
	t.Helper()
	bt.Equal(t, "exchange and key", []string{delivery.Exchange, delivery.RoutingKey}, []string{exchange, key})
}

func TestAQueueGetsOneCopyWhateverThePaths(t *testing.T) {
	ch := open(t)
	entry, left := ch.Exchange("topic", nil), ch.Exchange("fanout", nil)
	right := ch.DeclareExchange(ch.Name(), "direct", bt.Internal, nil)
	for _, ends := range [][2]string{{entry, left}, {entry, right}, {left, right}, {right, entry}, {left, left}} {
		bt.Must(t, ch.ExchangeBind(ends[1], "a.b", ends[0], false, nil))
	}
	everyWay, behindInternal := ch.BoundQueue(entry, "#", "a.*", "a.b"), ch.BoundQueue(right, "a.b")
	ch.Bind(everyWay, left, "")
	ch.Bind(everyWay, right, "a.b")
	ch.Send(entry, "a.b", bt.Text("once"))
	for _, queue := range []string{everyWay, behindInternal} {
		wantAddress(t, ch.WantQueue(queue, "once")[0], entry, "a.b")
	}
}

func TestCCAndBCCAddRoutingKeys(t *testing.T) {
	ch := open(t)
	for _, exchange := range []string{"", ch.Exchange("direct", nil), ch.Exchange("topic", nil)} {
		to, cc, bcc, lowerCase := ch.Queue(nil), ch.Queue(nil), ch.Queue(nil), ch.Queue(nil)
		for _, queue := range []string{to, cc, bcc, lowerCase} {
			if exchange != "" {
				ch.Bind(queue, exchange, queue)
			}
		}
		visible := table{"CC": []any{cc, int32(1), to}, "cc": []any{lowerCase}}
		ch.Send(exchange, to, withHeaders("a", merged(visible, table{"BCC": []any{bcc, cc}})))
		for _, queue := range []string{to, cc, bcc} {
			delivery := ch.WantQueue(queue, "a")[0]
			wantAddress(t, delivery, exchange, to)
			bt.Equal(t, "headers", delivery.Headers, visible)
		}
		ch.WantQueue(lowerCase)
	}
}

func TestBCCIsRemovedFromReturns(t *testing.T) {
	r := start(t).Raw(t)
	sent := wire.BasicProperties{Headers: bt.Table(fields{"CC": []any{"amq.x"}, "BCC": []any{"amq.y"}})}
	r.Write(bt.MessageFrames(1, wire.BasicPublish{Mandatory: true}, sent.Append(nil), ""))
	bt.Expect[*wire.BasicReturn](r)
	bt.Equal(t, "headers", r.Content().Properties.Headers().Map(), fields{"CC": []any{"amq.x"}})
}
