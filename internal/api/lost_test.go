package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

var (
	lostShelves  = path("lost", "/")
	lostMessages = lostShelves + "/messages"
	lostReplay   = lostShelves + "/replay"
)

type shelfListing struct {
	Shelves []struct {
		Source, Cause   string
		Messages, Bytes int
	}
	Dropped int
}

func (c *client) shelves() (l shelfListing) {
	c.t.Helper()
	c.get(lostShelves).into(&l)
	return l
}

// loss is a way to lose a message whose body is "lost".
type loss struct {
	source string
	// mend makes the route whole, and returns the queue where a replay then puts it.
	mend func(*bt.Channel) string
}

// fullQueue returns a queue that holds "first" and refuses more.
func fullQueue(ch *bt.Channel) string {
	queue := ch.Queue(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	ch.Put(queue, "first")
	return queue
}

func drain(queue string) func(*bt.Channel) string {
	return func(ch *bt.Channel) string {
		ch.WantQueue(queue, "first")
		return queue
	}
}

func bindTo(exchange string) func(*bt.Channel) string {
	return func(ch *bt.Channel) string { return ch.BoundQueue(exchange, "k") }
}

func declareAndBind(exchange string) func(*bt.Channel) string {
	return func(ch *bt.Channel) string {
		return ch.BoundQueue(ch.DeclareExchange(exchange, "fanout", bt.Durable, nil), "")
	}
}

// losses has a scenario for each cause. Their messages are transient, and their
// publishers hear nothing of a refusal.
func losses(t *testing.T) map[broker.Cause]func(*bt.Channel) loss {
	send := func(ch *bt.Channel, exchange, key string, headers amqp.Table) {
		bt.Must(t, ch.Conn.PlainChannel().Publish(exchange, key, false, false, amqp.Publishing{Headers: headers, Body: []byte("lost")}))
	}
	stray := func(ch *bt.Channel, alternate string) string {
		exchange := ch.Exchange("direct", amqp.Table{"alternate-exchange": alternate})
		send(ch, exchange, "k", nil)
		return exchange
	}
	expire := func(ch *bt.Channel, name, exchange, key string) string {
		ch.DeclareQueue(name, bt.Durable, amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": key})
		send(ch, "", name, nil)
		return name
	}
	delay := func(ch *bt.Channel, queues ...string) string {
		exchange := ch.Exchange("x-delayed-message", amqp.Table{"x-delayed-type": "direct"})
		for _, queue := range queues {
			ch.Bind(queue, exchange, "k")
		}
		send(ch, exchange, "k", amqp.Table{"x-delay": 1})
		return exchange
	}
	return map[broker.Cause]func(*bt.Channel) loss{
		broker.AlternateMissing: func(ch *bt.Channel) loss {
			alternate := ch.Name()
			return loss{stray(ch, alternate), declareAndBind(alternate)}
		},
		broker.AlternateUnbound: func(ch *bt.Channel) loss {
			exchange := stray(ch, ch.Exchange("fanout", nil))
			return loss{exchange, bindTo(exchange)}
		},
		broker.AlternateCyclic: func(ch *bt.Channel) loss {
			alternate := ch.Name()
			exchange := ch.Exchange("direct", amqp.Table{"alternate-exchange": alternate})
			ch.DeclareExchange(alternate, "direct", bt.Durable, amqp.Table{"alternate-exchange": exchange})
			send(ch, exchange, "k", nil)
			return loss{exchange, bindTo(alternate)}
		},
		broker.AlternateFull: func(ch *bt.Channel) loss {
			alternate, full := ch.Exchange("fanout", nil), fullQueue(ch)
			ch.Bind(full, alternate, "")
			return loss{stray(ch, alternate), drain(full)}
		},
		broker.DeadLetterMissing: func(ch *bt.Channel) loss {
			exchange := ch.Name()
			return loss{expire(ch, ch.Name(), exchange, "k"), declareAndBind(exchange)}
		},
		broker.DeadLetterUnbound: func(ch *bt.Channel) loss {
			exchange := ch.Exchange("direct", nil)
			return loss{expire(ch, ch.Name(), exchange, "k"), bindTo(exchange)}
		},
		broker.DeadLetterCyclic: func(ch *bt.Channel) loss {
			exchange := ch.Exchange("direct", nil)
			queue := ch.Queue(amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": exchange})
			ch.Bind(queue, exchange, "k")
			send(ch, exchange, "k", nil)
			return loss{queue, bindTo(exchange)}
		},
		broker.DeadLetterFull: func(ch *bt.Channel) loss {
			full := fullQueue(ch)
			return loss{expire(ch, ch.Name(), "", full), drain(full)}
		},
		broker.DeliveryLimit: func(ch *bt.Channel) loss {
			queue := ch.Queue(amqp.Table{"x-delivery-limit": 0})
			send(ch, "", queue, nil)
			bt.Must(t, ch.Take(queue, "lost").Reject(true))
			return loss{queue, func(*bt.Channel) string { return queue }}
		},
		broker.DelayedUnroutable: func(ch *bt.Channel) loss {
			exchange := delay(ch)
			return loss{exchange, bindTo(exchange)}
		},
		broker.DelayedFull: func(ch *bt.Channel) loss {
			full := fullQueue(ch)
			return loss{delay(ch, full), drain(full)}
		},
	}
}

func TestWhatIsLostForAnyCauseOutlastsARestartAndIsReplayedOnceMended(t *testing.T) {
	b := bt.StartOnDisk(t)
	guest, ch, lost := guestOf(t, b), b.Channel(t), map[broker.Cause]loss{}
	for cause := range broker.Causes {
		lost[cause] = losses(t)[cause](ch)
		guest.wantPeeked(lostMessages+"?cause="+string(cause), "lost")
	}
	b.Restart(t)
	ch = b.Channel(t)
	bt.Equal(t, "messages", guest.peek(lostMessages).Total, len(lost))
	for cause, l := range lost {
		t.Log(cause)
		query, named := "?cause="+string(cause), fmt.Sprintf(`{"source": %q, "cause": %q}`, l.source, cause)
		guest.get(lostShelves + query).has(`{"shelves": [` + named + `]}`).has(`{"shelves": [{"messages": 1, "vhost": "/"}]}`)
		guest.get(lostMessages + "?source=" + l.source).has(`{"messages": [{"lost": ` + named + `}]}`)
		if cause != broker.DeliveryLimit {
			guest.replay(lostReplay+query, nil).has(`{"moved": 0, "stayed": [{"messages": 1}]}`)
		}
		queue := l.mend(ch)
		guest.replay(lostReplay+query, nil).has(`{"total": 1, "moved": 1}`)
		bt.Equal(t, "delivery mode", ch.WantQueue(queue, "lost")[0].DeliveryMode, 0)
	}
	b.Restart(t)
	guest.get(path("lost")).has(`{"shelves": [], "dropped": 0, "max_bytes": 1073741824, "max_age": 604800000}`)
}

func TestOnlyTheCopyThatAFullQueueRefusedIsLostAndReplayed(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	graveyard, full := ch.Exchange("fanout", nil), fullQueue(ch)
	roomy := ch.BoundQueue(graveyard, "")
	ch.Bind(full, graveyard, "")
	ch.Put(ch.Queue(amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": graveyard}), "a")
	guest.wantPeeked(lostMessages, "a")
	guest.get(lostMessages).has(fmt.Sprintf(`{"messages": [{"meant_for": %q}]}`, full))
	ch.WantQueue(full, "first")
	guest.replay(lostReplay, nil).has(`{"moved": 1}`)
	ch.WantQueue(full, "a")
	ch.WantQueue(roomy, "a")
}

func TestWhatItsPublisherHeardOfOrNobodyAskedToKeepIsNotLost(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	missing := ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"})
	bt.Equal(t, "a mandatory stray", ch.Offer(missing, "k", bt.Text("a")), bt.Returned)

	alternate := ch.Exchange("fanout", nil)
	ch.Bind(fullQueue(ch), alternate, "")
	bt.Equal(t, "a stray for a full queue", ch.Offer(ch.Exchange("direct", amqp.Table{"alternate-exchange": alternate}), "k", bt.Text("b")), bt.Nacked)

	refusing := ch.Queue(amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "missing"})
	bt.Equal(t, "a refused message", ch.Offer("", refusing, bt.Text("c")), bt.Nacked)

	tx := ch.Conn.TxChannel()
	bt.Must(t, tx.Publish(missing, "k", false, false, bt.Text("rolled back")))
	bt.Must(t, tx.TxRollback())

	stream(t, ch, "amq.direct", "unroutable", []string{"d"})
	ch.Put(ch.Queue(amqp.Table{"x-message-ttl": 0}), "expired")
	stream(t, ch, missing, "k", []string{"kept"})
	guest.wantPeeked(lostMessages, "kept")
}

func TestTheLargestSourceGivesWayAtTheBoundWhateverTheMemory(t *testing.T) {
	const bound, count = 2 << 20, 6000
	b := bt.StartLeveret(t, bt.Config{DataDir: t.TempDir(), MemoryBudget: 1 << 20, LostMaxSize: bound})
	guest, ch := guestOf(t, b), b.Channel(t)
	small, large := ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"}), ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"})
	bodies := numbered(count)
	for i := range bodies {
		bodies[i] += strings.Repeat(" ", 1000)
	}
	stream(t, ch, small, "k", bodies[:10])
	stream(t, ch, large, "k", bodies)
	bt.Eventually(t, "whether it is within its bound", func() bool { l := guest.shelves(); return l.Shelves[0].Bytes+l.Shelves[1].Bytes <= bound }, true)
	l := guest.shelves()
	kept := l.Shelves[0].Messages
	bt.Equal(t, "the small source's messages, and all of the large one's", []int{l.Shelves[1].Messages, kept + l.Dropped}, []int{10, count})
	if l.Shelves[0].Bytes < bound*9/10 {
		t.Fatalf("it kept only %d bytes of %d", l.Shelves[0].Bytes, bound)
	}

	b.Restart(t)
	ch = b.Channel(t)
	queue := ch.BoundQueue(large, "k")
	guest.replay(lostReplay+"?source="+large, nil).has(fmt.Sprintf(`{"moved": %d}`, kept))
	ch.SubscribeNoAck(queue).Want(bodies[count-kept:]...)
}

func TestHeadersCountAgainstTheBoundAsBodiesDo(t *testing.T) {
	b := bt.StartLeveret(t, bt.Config{DataDir: t.TempDir(), LostMaxSize: 100_000})
	guest, ch := guestOf(t, b), b.Channel(t)
	exchange := ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"})
	for range 30 {
		confirm, err := ch.PublishWithDeferredConfirm(exchange, "k", false, false, textWith("", amqp.Table{"trace": strings.Repeat("x", 10_000)}))
		bt.Must(t, err)
		confirm.Wait()
	}
	before := guest.shelves().Shelves
	bt.Equal(t, "messages kept", before[0].Messages, 9)
	b.Restart(t)
	bt.Equal(t, "shelves after a restart", guest.shelves().Shelves, before)
}

func TestWhatPassesTheAgeIsDroppedAndCounted(t *testing.T) {
	b := bt.StartLeveret(t, bt.Config{LostMaxAge: 20 * time.Millisecond})
	guest, ch := guestOf(t, b), b.Channel(t)
	stream(t, ch, ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"}), "k", numbered(3))
	bt.Eventually(t, "dropped", func() int { return guest.shelves().Dropped }, 3)
	guest.get(lostShelves).has(`{"shelves": []}`)
}

func TestLostMessagesOutliveTheirSourceAndArePurgedByChoice(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	exchange := ch.DeclareExchange("same", "direct", bt.Durable, amqp.Table{"alternate-exchange": "missing"})
	queue, aside := ch.DeclareQueue("same", bt.Durable, amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "missing"}), ch.Queue(nil)
	stream(t, ch, exchange, "k", []string{"a", "b"})
	ch.Put(queue, "c")
	guest.wantPeeked(lostMessages, "a", "b", "c")
	guest.wantPeeked(lostMessages+"?from=2", "c")
	ch.Delete(queue)
	bt.Must(t, ch.ExchangeDelete(exchange, false, false))
	guest.get(path("queues")).has(fmt.Sprintf(`[{"name": %q}]`, aside))

	for _, query := range []string{"?key=k", "?cause=typo", "?source_kind=shelf"} {
		guest.do("DELETE", lostMessages+query, nil).expect(http.StatusBadRequest)
	}
	guest.delete(lostMessages + "?source=same&source_kind=exchange").has(`{"purged": 2}`)
	guest.replay(lostReplay, object{"to_queue": aside}).has(`{"moved": 1}`)
	ch.WantQueue(aside, "c")
}

func TestLostMessagesNeedReadPermissionOnTheirSource(t *testing.T) {
	b, guest := start(t)
	ch := b.Channel(t)
	for _, name := range []string{"other", "mine"} {
		stream(t, ch, ch.DeclareExchange(name, "direct", bt.Durable, amqp.Table{"alternate-exchange": "missing"}), "k", []string{name})
		ch.BoundQueue(name, "k")
	}
	id, reader := guest.peek(lostMessages).Messages[0].ID, guest.limitedUser("^mine$", ".*")
	reader.get(path("lost")).has(`{"shelves": [{"source": "mine"}], "dropped": null}`)
	reader.wantPeeked(lostMessages, "mine")
	reader.do("GET", lostMessages+"/"+id+"/body", nil).expect(http.StatusNotFound)
	reader.replay(lostReplay, nil).has(`{"total": 1, "moved": 1}`)
	reader.delete(lostMessages).has(`{"purged": 0}`)
	bt.Equal(t, "body", string(guest.get(lostMessages+"/"+id+"/body").body), "other")

	guest.put(path("users", "watcher"), object{"password": "secret", "tags": "monitoring"})
	watcher := guest.as("watcher", "secret")
	watcher.get(path("lost")).has(`{"shelves": []}`)
	watcher.do("GET", lostMessages, nil).expect(http.StatusUnauthorized)
}
