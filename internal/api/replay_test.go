package api_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func replayOf(queue string) string { return path("queues", "/", queue, "replay") }

// replay runs a replay, checks each line against its description, and returns the last.
func (c *client) replay(path string, options object) response {
	c.t.Helper()
	document, err := description()
	bt.Must(c.t, err)
	schema, r := document.Components.Schemas["ReplayReport"].Value, c.post(path, options)
	for line := range bytes.Lines(r.body) {
		var report any
		r.body = line
		r.into(&report)
		bt.Must(c.t, schema.VisitJSON(report))
		bt.Equal(c.t, "undescribed field", undescribed(report, schema), "")
	}
	return r.has(`{"done": true}`)
}

// beginReplay starts a replay, and returns its answer once that reports a move.
func (c *client) beginReplay(path, options string) *http.Response {
	c.t.Helper()
	in, err := http.NewRequestWithContext(c.t.Context(), "POST", "http://"+c.broker.HTTPAddr()+path, strings.NewReader(options))
	bt.Must(c.t, err)
	in.SetBasicAuth(c.user, c.password)
	out, err := http.DefaultClient.Do(in)
	bt.Must(c.t, err)
	for lines := bufio.NewScanner(out.Body); lines.Scan(); {
		var report struct{ Moved int }
		if bt.Must(c.t, json.Unmarshal(lines.Bytes(), &report)); report.Moved > 0 {
			return out
		}
	}
	c.t.Fatal("the replay reported no move")
	return nil
}

// withGraveyard declares a queue with these arguments, and another for its dead letters.
func withGraveyard(ch *bt.Channel, args amqp.Table) (queue, dead string) {
	dead = ch.Queue(nil)
	args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", dead
	return ch.Queue(args), dead
}

func TestReplayRoutesStraysAgainAndLeavesTheRestInOrder(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template := ch.BaseTemplate("known")
	for i, key := range []string{"fixed", "broken", "fixed", "broken", "fixed"} {
		ch.Send(template.Exchange, key, bt.Text(fmt.Sprint(key, i)))
	}
	ch.Put(template.Strays, "by hand")
	before := guest.peek(messagesOf(template.Strays)).Messages
	ch.Bind(template.Work, template.Exchange, "fixed")

	want := fmt.Sprintf(`{"total": 6, "scanned": 6, "matched": 6, "moved": 3, "destinations": [{"kind": "queue", "name": %q, "messages": 3}],
		"stayed": [{"kind": "no-route", "name": %q, "key": "broken", "messages": 2}, {"kind": "no-origin", "messages": 1}]}`, template.Work, template.Exchange)
	guest.replay(replayOf(template.Strays), object{"dry_run": true}).has(want).has(`{"dry_run": true}`)
	ch.WantQueue(template.Work)
	guest.replay(replayOf(template.Strays), nil).has(want)

	guest.get(messagesOf(template.Work)).has(`{"messages": [{"stray_of": null}, {}, {}]}`)
	got := ch.WantQueue(template.Work, "fixed0", "fixed2", "fixed4")[0]
	bt.Equal(t, "address, redelivered and headers", []any{got.Exchange, got.RoutingKey, got.Redelivered, len(got.Headers)}, []any{template.Exchange, "fixed", false, 0})
	bt.Equal(t, "the id of one that stayed", guest.peek(messagesOf(template.Strays)).Messages[0].ID, before[1].ID)
	ch.WantQueue(template.Strays, "broken1", "broken3", "by hand")
}

func TestAStrayIsRoutedWithAllItsKeysFromTheExchangeThatCouldNotPlaceIt(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template, entry := ch.BaseTemplate(), ch.Exchange("fanout", nil)
	sibling := ch.BoundQueue(entry, "")
	bt.Must(t, ch.ExchangeBind(template.Exchange, "", entry, false, nil))
	ch.Send(entry, "key", textWith("a", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
	queues := []string{sibling, ch.BoundQueue(template.Exchange, "key"), ch.BoundQueue(template.Exchange, "cc"), ch.BoundQueue(template.Exchange, "bcc")}
	guest.replay(replayOf(template.Strays), nil).has(`{"moved": 1, "destinations": [{}, {}, {}]}`)
	for _, queue := range queues {
		got := ch.WantQueue(queue, "a")[0]
		bt.Equal(t, "exchange and headers", []any{got.Exchange, got.Headers}, []any{entry, amqp.Table{"CC": []any{"cc"}}})
	}
}

func TestReplayForgetsTheRejectionsThatAQuorumQueueShows(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue, dead := withGraveyard(ch, amqp.Table{"x-queue-type": "quorum"})
	ch.Put(queue, "a")
	for _, how := range []object{nil, {"to_queue": queue}} {
		bt.Must(t, ch.Take(queue, "a").Reject(false))
		ch.WantReady(dead, 1)
		guest.replay(replayOf(dead), how).has(`{"moved": 1}`)
	}
	got := ch.Take(queue, "a")
	bt.Equal(t, "redelivered and count", []any{got.Redelivered, got.Headers["x-delivery-count"]}, []any{false, nil})
}

func TestADeadLetterReturnsToItsOwnQueueWithAFreshCount(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	entry := ch.Exchange("fanout", nil)
	queue, dead := withGraveyard(ch, amqp.Table{"x-delivery-limit": 1, "x-dedup-window": anHour})
	sibling := ch.BoundQueue(entry, "")
	ch.Bind(queue, entry, "")
	ch.Send(entry, "order.paid", amqp.Publishing{MessageId: "1", Body: []byte("a")})
	for lap := int64(1); lap <= 2; lap++ {
		first := ch.Take(queue, "a")
		bt.Equal(t, "address, redelivered and count", []any{first.Exchange, first.RoutingKey, first.Redelivered, first.Headers["x-delivery-count"]},
			[]any{entry, "order.paid", false, nil})
		bt.Must(t, first.Reject(true))
		bt.Must(t, ch.Take(queue, "a").Reject(true))
		ch.WantReady(dead, 1)
		guest.get(messagesOf(dead)).has(fmt.Sprintf(`{"messages": [{"deaths": [{"reason": "delivery_limit", "count": %d}]}]}`, lap))
		guest.replay(replayOf(dead)+"?key=order.*", nil).has(`{"moved": 1}`)
	}
	ch.WantQueue(sibling, "a")

	bt.Must(t, ch.Take(queue, "a").Reject(false))
	ch.WantReady(dead, 1)
	ch.Delete(queue)
	guest.replay(replayOf(dead), nil).has(`{"moved": 0, "stayed": [{"kind": "queue-missing", "messages": 1}]}`)
}

func TestAPublishersDeathHeadersSendNothingAnywhere(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue, other := ch.Queue(nil), ch.Queue(nil)
	ch.Send("", queue, textWith("a", amqp.Table{"x-death": []any{amqp.Table{"queue": other}}, "x-last-death-queue": other}))
	guest.replay(replayOf(queue), nil).has(`{"moved": 0, "stayed": [{"kind": "no-origin"}]}`)
}

func TestReplayStopsAtAFullTargetWhateverItsOverflow(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	for _, limit := range []amqp.Table{{"x-max-length": 2}, {"x-max-length": 2, "x-overflow": "reject-publish"}, {"x-max-length-bytes": 5}} {
		template, small := ch.BaseTemplate(), ch.Queue(limit)
		stream(t, ch, template.Exchange, "k", []string{"aa", "bb", "cc", "d"})
		ch.Bind(small, template.Exchange, "k")
		ch.Bind(template.Work, template.Exchange, "k")
		for _, dryRun := range []bool{true, false} {
			guest.replay(replayOf(template.Strays), object{"dry_run": dryRun}).
				has(fmt.Sprintf(`{"moved": 2, "stayed": [{"kind": "queue-full", "name": %q, "messages": 2}]}`, small))
		}
		ch.WantQueue(small, "aa", "bb")
		ch.WantQueue(template.Work, "aa", "bb")
		ch.WantQueue(template.Strays, "cc", "d")
	}
}

func TestReplayTakesALimitAFilterAndAnotherDestination(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template, aside := ch.BaseTemplate("right"), ch.Queue(nil)
	stream(t, ch, template.Exchange, "wrong", []string{"a1", "b1", "a2", "b2", "a3", "c"})
	from := replayOf(template.Strays)
	guest.replay(from+"?body=a", object{"limit": 2, "to_queue": aside}).has(`{"moved": 2, "matched": 2}`)
	guest.replay(from+"?body=b", object{"to_exchange": template.Exchange, "to_key": "right"}).has(`{"moved": 2}`)
	guest.replay(from+"?id="+guest.peek(messagesOf(template.Strays)).Messages[1].ID, object{"to_exchange": "amq.default", "to_key": aside}).has(`{"total": 1, "moved": 1}`)
	ch.WantQueue(aside, "a1", "a2", "c")
	bt.Equal(t, "key", ch.WantQueue(template.Work, "b1", "b2")[0].RoutingKey, "right")

	for query, options := range map[string]object{
		"?kye=x": nil, "?key=a;b": nil, "?cause=delivery-limit": nil, "?min_age=x": nil, "?id=x": nil,
		"?body=1": {"dryrun": true}, "?body=2": {"limit": -1}, "?body=3": {"to_key": "k"}, "?body=4": {"to_queue": aside, "to_exchange": "amq.direct"},
	} {
		guest.do("POST", from+query, options).expect(http.StatusBadRequest)
	}
	guest.do("POST", from, object{"to_queue": "missing"}).expect(http.StatusNotFound, "no queue 'missing'")
	guest.do("POST", from, object{"to_exchange": template.Alternate}).expect(http.StatusUnauthorized, "internal")
	ch.WantQueue(template.Strays, "a3")
}

func TestReplayHandlesOnlyWhatWasThereWhenItBegan(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	queue, dead := withGraveyard(ch, amqp.Table{"x-message-ttl": 0})
	stream(t, ch, "", queue, numbered(3000))
	ch.WantReady(dead, 3000)
	for _, options := range []object{nil, {"to_queue": dead}} {
		guest.replay(replayOf(dead), options).has(`{"scanned": 3000, "moved": 3000}`)
		ch.WantReady(dead, 3000)
	}
	ch.SubscribeNoAck(dead).Want(numbered(3000)...)
}

func TestAReportNamesOnlySoManyKeys(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template := ch.BaseTemplate()
	for _, key := range numbered(100) {
		ch.Send(template.Exchange, key, bt.Text(""))
	}
	var report struct{ Stayed []object }
	guest.replay(replayOf(template.Strays), nil).into(&report)
	bt.Equal(t, "obstacles, and the largest", []any{len(report.Stayed), report.Stayed[0]["kind"], report.Stayed[0]["messages"]}, []any{21, "no-route-for-others", 80.0})
}

func TestReplaysAndAConsumerAtOnceNeitherLoseNorDouble(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template, bodies := ch.BaseTemplate(), numbered(5000)
	stream(t, ch, template.Exchange, "k", bodies)
	ch.Bind(template.Work, template.Exchange, "k")
	var replays sync.WaitGroup
	defer replays.Wait()
	for range 3 {
		replays.Go(func() { guest.post(replayOf(template.Strays), object{"rate": 50_000}) })
	}
	ch.Prefetch(10)
	rival, worker := ch.Subscribe(template.Strays, nil), ch.SubscribeNoAck(template.Work)
	var got []string
	for len(got) < len(bodies) {
		select {
		case d := <-rival.Deliveries:
			got = append(got, string(d.Body))
			bt.Must(t, d.Ack(false))
		case d := <-worker.Deliveries:
			got = append(got, string(d.Body))
		}
	}
	replays.Wait()
	rival.Cancel()
	worker.Cancel()
	bt.Equal(t, "bodies", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(bodies)))
}

func TestReplayStopsWhenItsClientGoesOrTheBrokerStops(t *testing.T) {
	t.Parallel()
	b := bt.StartOnDisk(t)
	guest, ch := guestOf(t, b), b.Channel(t)
	template, bodies := ch.BaseTemplate(), numbered(2000)
	stream(t, ch, template.Exchange, "k", bodies)
	ch.Bind(template.Work, template.Exchange, "k")

	guest.beginReplay(replayOf(template.Strays), `{"rate": 50}`).Body.Close()
	// Another replay is the clock: the first would move ten in the time that it takes.
	clock := ch.Queue(nil)
	ch.Put(clock, numbered(11)...)
	bt.Eventually(t, "whether the replay has stopped", func() bool {
		before := ch.Inspect(template.Work).Messages
		guest.replay(replayOf(clock), object{"to_queue": clock, "rate": 50})
		return ch.Inspect(template.Work).Messages == before
	}, true)

	defer guest.beginReplay(replayOf(template.Strays), `{"rate": 50}`).Body.Close()
	b.Restart(t)
	ch = b.Channel(t)
	if ch.Inspect(template.Strays).Messages == 0 {
		t.Fatal("the replay went faster than its rate")
	}
	guest.replay(replayOf(template.Strays), nil)
	consumer := ch.SubscribeNoAck(template.Work)
	consumer.Want(bodies...)
	consumer.Cancel()
}

func TestReplayNeedsReadOnItsSourceAndWriteOnItsDestination(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	template := ch.BaseTemplate()
	queue := ch.Queue(amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": template.Strays})
	ch.Send(template.Exchange, "k", bt.Text("stray"))
	ch.Put(queue, "dead")
	ch.WantReady(template.Strays, 2)
	ch.Bind(template.Work, template.Exchange, "k")

	guest.limitedUser("", ".*").do("POST", replayOf(template.Strays), nil).expect(http.StatusUnauthorized, "read access")
	reader := guest.limitedUser(".*", "")
	reader.replay(replayOf(template.Strays), nil).has(`{"moved": 0, "stayed": [{"kind": "exchange-refused"}, {"kind": "queue-refused"}]}`)
	for _, options := range []object{{"to_queue": template.Work}, {"to_exchange": template.Exchange}} {
		reader.do("POST", replayOf(template.Strays), options).expect(http.StatusUnauthorized, "write access")
	}

	writer := guest.limitedUser(".*", ".*")
	ch.Bind(template.Work, "amq.topic", "#")
	guest.put(path("topic-permissions", "/", writer.user), object{"exchange": "amq.topic", "write": "^allowed$", "read": ""})
	writer.replay(replayOf(template.Strays), object{"to_exchange": "amq.topic"}).has(`{"moved": 0, "stayed": [{"kind": "key-refused", "messages": 2}]}`)
}
