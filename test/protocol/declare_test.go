package protocol_test

import (
	"fmt"
	"maps"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestGeneratedNames(t *testing.T) {
	r := start(t).Raw(t)
	declared := r.Call(&wire.QueueDeclare{Exclusive: true}).(*wire.QueueDeclareOk)
	wantMatch(t, declared.Queue, `^amq\.gen-[\w-]{22}$`)
	wantMatch(t, r.Call(&wire.BasicConsume{Queue: declared.Queue}).(*wire.BasicConsumeOk).ConsumerTag, `^amq\.ctag-[\w-]{22}$`)
	r.Call(&wire.QueueDeclare{Queue: declared.Queue, Passive: true})
	wantRefused(t, r, &wire.QueueDeclare{Queue: declared.Queue, Exclusive: true}, 403, "ACCESS_REFUSED - queue name")
}

func TestLineBreaksAreStrippedFromNames(t *testing.T) {
	ch := open(t)
	queue, exchange := ch.Name(), ch.Name()
	bt.Equal(t, "name", ch.DeclareQueue("\r"+queue+"\n", bt.Durable, nil), queue)
	ch.DeclareExchange("\n"+exchange+"\r", "fanout", bt.Durable, nil)
	ch.Bind(queue+"\n", exchange+"\r\n", "")
	ch.Send(exchange, "", bt.Text("a"))
	ch.WantQueue(queue, "a")
}

func TestBuiltInExchangesExistAndCanBeRedeclared(t *testing.T) {
	r := start(t).Raw(t)
	for name, kind := range map[string]string{
		"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
	} {
		r.Call(&wire.ExchangeDeclare{Exchange: name, Type: kind, Durable: true})
	}
	r.Call(&wire.ExchangeDeclare{Exchange: "amq.rabbitmq.trace", Passive: true})
	r.Call(&wire.ExchangeDeclare{Exchange: "amq.rabbitmq.log", Passive: true})
}

func TestTheEmptyNameMeansTheQueueLastDeclared(t *testing.T) {
	b := start(t)
	ch, r := b.Channel(t), b.Raw(t)
	const none = "NOT_FOUND - no previously declared queue"
	wantRefusals(t, r, []refusal{
		{&wire.BasicGet{}, 404, none},
		{&wire.BasicConsume{}, 404, none},
		{&wire.QueueBind{Exchange: "amq.direct"}, 404, none},
		{&wire.QueueDelete{}, 404, none},
	})

	queue := ch.Queue(nil)
	r.Call(&wire.QueueDeclare{Exclusive: true})
	r.Call(&wire.QueueDeclare{Queue: queue, Passive: true})
	r.Call(&wire.QueueBind{Exchange: "amq.direct"}) // The key is the queue's name too.
	ch.Send("amq.direct", queue, bt.Text("a"))
	ch.Put(queue, "b")
	bt.Equal(t, "body", r.Get("").Body, "a")
	r.Call(&wire.BasicConsume{ConsumerTag: "c"})
	r.WantDelivery("b")
	r.Call(&wire.BasicCancel{ConsumerTag: "c"})
	r.Call(&wire.QueueDelete{})
	bt.Equal(t, "still there", ch.Conn.HasQueue(queue), false)

	r.Call(&wire.QueueDeclare{Exclusive: true})
	wantRefused(t, r, &wire.QueueDeclare{Passive: true}, 404, "NOT_FOUND - ")
}

func TestPassiveDeclareIgnoresAllButTheName(t *testing.T) {
	r, queue := withQueue(t, start(t))
	nonsense := bt.Table(fields{"x-message-ttl": "never", "alternate-exchange": 1})
	r.Call(&wire.QueueDeclare{Queue: queue, Passive: true, Exclusive: true, AutoDelete: true, Arguments: nonsense})
	r.Call(&wire.ExchangeDeclare{Exchange: "amq.direct", Passive: true, Type: "sideways", Internal: true, AutoDelete: true, Arguments: nonsense})
}

func inequivalent(arg, kind, name string) string {
	return badRequest + "inequivalent arg '" + arg + "' for " + inVhost(kind, name)
}

func TestQueueRedeclareComparesFlags(t *testing.T) {
	r, queue := withQueue(t, start(t))
	wantRefusals(t, r, []refusal{
		{&wire.QueueDeclare{Queue: queue}, 406, inequivalent("durable", "queue", queue) + ": received 'false' but current is 'true'"},
		{&wire.QueueDeclare{Queue: queue, Durable: true, AutoDelete: true}, 406, inequivalent("auto_delete", "queue", queue)},
	})
}

func TestQueueRedeclareComparesKnownArguments(t *testing.T) {
	b := start(t)
	r := b.Raw(t)
	// The first of each pair is the default spelled out, where there is one.
	for name, values := range map[string][2]any{
		"x-message-ttl":            {hour, hour + 1},
		"x-expires":                {hour, hour + 1},
		"x-max-length":             {1, 2},
		"x-max-length-bytes":       {1, 2},
		"x-overflow":               {"drop-head", "reject-publish"},
		"x-dead-letter-exchange":   {"", "other"},
		"x-max-priority":           {0, 5},
		"x-single-active-consumer": {false, true},
		"x-queue-mode":             {"default", "lazy"},
		"x-queue-version":          {2, 1},
		"x-queue-master-locator":   {"client-local", "balanced"},
		"x-queue-leader-locator":   {"client-local", "balanced"},
	} {
		with, without := b.Name(), b.Name()
		declare := func(queue string, args fields) *wire.QueueDeclare {
			all := fields{}
			if name == "x-queue-mode" || name == "x-queue-version" || name == "x-queue-master-locator" {
				all["x-queue-type"] = "classic" // no other type has it
			}
			maps.Copy(all, args)
			return &wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(all)}
		}
		r.Call(declare(with, fields{name: values[0]}))
		r.Call(declare(with, fields{name: values[0]}))
		r.Call(declare(without, nil))
		wantRefusals(t, r, []refusal{
			{declare(with, fields{name: values[1]}), 406, inequivalent(name, "queue", with)},
			{declare(with, nil), 406, inequivalent(name, "queue", with)},
			{declare(without, fields{name: values[0]}), 406, inequivalent(name, "queue", without)},
		})
	}
}

func TestEquivalentRedeclaresKeepTheQueue(t *testing.T) {
	bt.NeedClassicByDefault(t)
	ch := open(t)
	for _, pair := range [][2]table{
		{nil, {"x-queue-type": "classic"}},
		{{"x-queue-type": "classic"}, nil},
		{{"x-max-length": int8(9)}, {"x-max-length": int64(9)}},
		{{"x-max-priority": uint8(9)}, {"x-max-priority": int16(9)}},
		{{"x-unknown": 1}, {"x-unknown": 2, "other": true}},
		{{"x-consumer-timeout": hour}, {"x-consumer-timeout": 2 * hour}},
	} {
		queue := ch.Queue(pair[0])
		ch.Put(queue, "kept")
		ch.WantQueue(ch.DeclareQueue(queue, bt.Durable, pair[1]), "kept")
	}
}

func TestExchangeRedeclare(t *testing.T) {
	b := start(t)
	r, name := b.Raw(t), b.Name()
	r.Call(&wire.ExchangeDeclare{Exchange: name, Type: "direct", Arguments: bt.Table(fields{"other": 1})})
	r.Call(&wire.ExchangeDeclare{Exchange: name, Type: "direct", Arguments: bt.Table(fields{"other": 2})})
	for arg, declare := range map[string]wire.ExchangeDeclare{
		"type":               {Type: "topic"},
		"durable":            {Type: "direct", Durable: true},
		"auto_delete":        {Type: "direct", AutoDelete: true},
		"internal":           {Type: "direct", Internal: true},
		"alternate-exchange": {Type: "direct", Arguments: bt.Table(fields{"alternate-exchange": "amq.fanout"})},
	} {
		declare.Exchange = name
		wantRefused(t, r, &declare, 406, inequivalent(arg, "exchange", name))
	}
}

func TestBadQueueArgumentsAreRefused(t *testing.T) {
	b := start(t)
	r, queue := b.Raw(t), b.Name()
	for name, values := range map[string][]any{
		"x-message-ttl":             {"1000", 1.5, nil, -1},
		"x-expires":                 {"1000", 0, -1},
		"x-max-length":              {"1", -1},
		"x-max-length-bytes":        {"1", -1},
		"x-max-priority":            {"1", -1, 256},
		"x-overflow":                {"drop-tail"},
		"x-queue-mode":              {"eager"},
		"x-queue-type":              {"sideways"},
		"x-single-active-consumer":  {"true", 1},
		"x-dead-letter-routing-key": {"without an exchange"},
	} {
		for _, value := range values {
			declare := &wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(fields{name: value})}
			wantRefused(t, r, declare, 406, badRequest+"invalid arg '"+name+"' for "+inVhost("queue", queue))
		}
	}
	wantRefused(t, r, &wire.QueueDeclare{Queue: queue, Arguments: bt.Table(fields{"x-dead-letter-exchange": 1})}, 406, badRequest+"invalid ")
	bt.Equal(t, "declared", b.Dial(t).HasQueue(queue), false)
	r.Call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(fields{
		"x-message-ttl": 0, "x-max-length": 0, "x-max-length-bytes": 0, "x-max-priority": 255, "x-dead-letter-exchange": b.Name(),
	})})
}

func TestCountsAreOfReadyMessagesOnly(t *testing.T) {
	ch := open(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "a", "b", "c")
	unacked := ch.Take(queue, "a")
	bt.Equal(t, "count in get-ok", unacked.MessageCount, 2)
	bt.Equal(t, "count in declare-ok", ch.Inspect(queue).Messages, 2)
	bt.Equal(t, "count in purge-ok", ch.Purge(queue), 2)

	bt.Must(t, unacked.Reject(true))
	ch.Put(queue, "d")
	ch.Take(queue, "a")
	bt.Equal(t, "count in delete-ok", ch.Delete(queue), 1)
	ch.WantQueue(ch.DeclareQueue(queue, bt.Durable, nil))
}

func TestCountsAreExact(t *testing.T) {
	b := startOwn(t)
	forEachQueueType(t, b, func(t *testing.T, confirming *bt.Channel, args table) {
		ch := confirming.Conn.PlainChannel()
		queue := ch.Queue(args)
		for count := 1; count <= 100; count++ {
			ch.Put(queue, "a")
			bt.Equal(t, "count after a publish", ch.Inspect(queue).Messages, count)
		}
		bt.Must(t, ch.Take(queue, "a").Reject(true))
		bt.Equal(t, "count after a requeue", ch.Inspect(queue).Messages, 100)
		ch.Put(queue, "a")
		bt.Equal(t, "count in purge-ok", ch.Purge(queue), 101)
		ch.Put(queue, "a")
		bt.Equal(t, "count in delete-ok", ch.Delete(queue), 1)
	})
}

func TestGetSeesAPublishJustSent(t *testing.T) {
	r, queue := withQueue(t, start(t))
	for _, body := range numbers(1, 50) {
		r.Put(queue, body)
		bt.Equal(t, "body", r.Get(queue).Body, body)
	}
}

func TestABindingIsItsEndsKeyAndArguments(t *testing.T) {
	ch := open(t)
	exchange, queue := ch.Exchange("direct", nil), ch.Queue(nil)
	narrow, wide := table{"n": int8(1)}, table{"n": int64(1)}
	for _, args := range []table{narrow, narrow, wide} {
		bt.Must(t, ch.QueueBind(queue, "k", exchange, false, args))
	}
	for _, step := range []struct {
		key  string
		args table
		want bt.Outcome
	}{{"other", wide, bt.Acked}, {"k", nil, bt.Acked}, {"k", wide, bt.Acked}, {"k", narrow, bt.Returned}} {
		bt.Must(t, ch.QueueUnbind(queue, step.key, exchange, step.args))
		bt.Equal(t, fmt.Sprint("outcome after unbinding ", step.key, step.args), ch.Offer(exchange, "k", bt.Text("")), step.want)
	}
}

func TestDeletingEitherEndRemovesABinding(t *testing.T) {
	ch := open(t)
	outer, inner, queue := ch.Name(), ch.Name(), ch.Name()
	declare := func() {
		ch.DeclareExchange(outer, "fanout", bt.Transient, nil)
		ch.DeclareExchange(inner, "fanout", bt.Transient, nil)
		ch.DeclareQueue(queue, bt.Durable, nil)
	}
	for _, name := range []string{outer, inner, queue} {
		declare()
		bt.Must(t, ch.ExchangeBind(inner, "", outer, false, nil))
		ch.Bind(queue, inner, "")
		ch.Send(outer, "", bt.Text(""))

		bt.Must(t, ch.ExchangeDelete(name, false, false))
		ch.Delete(name)
		declare()
		bt.Equal(t, "outcome", ch.Offer(outer, "", bt.Text("")), bt.Returned)
	}
}

func TestLineBreaksStayInTheNameOfAQueueToRead(t *testing.T) {
	r, queue := withQueue(t, start(t))
	const none = "NOT_FOUND - no queue"
	queue += "\n"
	wantRefusals(t, r, []refusal{{&wire.BasicGet{Queue: queue}, 404, none}, {&wire.BasicConsume{Queue: queue}, 404, none}, {&wire.QueuePurge{Queue: queue}, 404, none}})
}

func TestArgumentsOfAnotherQueueTypeAreRefusedOnlyForANewQueue(t *testing.T) {
	b := start(t)
	r := b.Raw(t)
	for _, c := range []struct {
		base  table
		name  string
		value any
	}{
		{classic, "x-dead-letter-strategy", "at-most-once"}, {classic, "x-quorum-initial-group-size", 1}, {classic, "x-max-in-memory-length", 1},
		{classic, "x-max-age", "1h"}, {quorum, "x-queue-version", 2}, {quorum, "x-queue-master-locator", "balanced"}, {quorum, "x-initial-cluster-size", 1},
	} {
		queue := b.Name()
		with := &wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(merged(c.base, table{c.name: c.value}))}
		wantRefused(t, r, with, 406, badRequest+"invalid arg '"+c.name+"'")
		r.Call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(c.base)})
		r.Call(with)
	}
}

func TestAByteArrayNamesNoExchange(t *testing.T) {
	b := start(t)
	name := []byte("amq.fanout")
	wantRefusals(t, b.Raw(t), []refusal{
		{&wire.ExchangeDeclare{Exchange: b.Name(), Type: "direct", Arguments: bt.Table(fields{"alternate-exchange": name})}, 406, badRequest},
		{&wire.QueueDeclare{Queue: b.Name(), Durable: true, Arguments: bt.Table(fields{"x-dead-letter-exchange": name})}, 406, badRequest},
	})
}

func TestArgumentsThatRabbitMQDoesNotCheckCanBeAnything(t *testing.T) {
	b := start(t)
	r, queue := b.Raw(t), b.Name()
	nonsense := bt.Table(merged(classic, table{"x-consumer-timeout": "soon", "x-queue-master-locator": 1}))
	r.Call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: nonsense})
	r.Call(&wire.BasicConsume{Queue: queue, Arguments: nonsense})
}

func TestAnArgumentGivenOnOneSideOnlyIsNamedWithItsType(t *testing.T) {
	r, queue := withQueue(t, start(t))
	wantRefused(t, r, &wire.QueueDeclare{Queue: queue, Durable: true, Arguments: bt.Table(fields{"x-message-ttl": int32(5)})}, 406,
		badRequest+"inequivalent arg 'x-message-ttl' for "+inVhost("queue", queue)+": received the value '5' of type 'signedint' but current is none")
}
