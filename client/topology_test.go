package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestBaseTemplateKeepsStrays(t *testing.T) {
	r := start(t)
	shop, work := r.name(), r.name()
	r.declare(client.BaseTemplate(shop, client.Queue{Name: work}, "placed", "paid"))
	for _, key := range []string{"placed", "plaecd", "paid"} {
		must(t, r.Publish(r.ctx, client.Message{Exchange: shop, Key: key, Body: []byte(key)}))
	}
	brokertest.Equal(t, "work", r.drain(work), []string{"placed", "paid"})
	brokertest.Equal(t, "the stray's key", r.next(shop+".strays").Key, "plaecd")
}

func TestDelayQueueHoldsMessages(t *testing.T) {
	r := start(t)
	const delay = 150 * time.Millisecond
	target, later := r.queue(), r.name()
	r.declare(client.DelayQueue(later, delay, target))
	began := time.Now()
	r.send(later, "wake up")
	brokertest.Equal(t, "body", string(r.next(target).Body), "wake up")
	if waited := time.Since(began); waited < delay-2*time.Millisecond {
		t.Fatalf("it came after %v", waited)
	}
}

func TestPriorityQueueDeliversHighestFirst(t *testing.T) {
	r := start(t)
	q := r.name()
	r.declare(client.Queue{Name: q}.WithPriorities(5))
	for _, priority := range []uint8{1, 5, 0, 3} {
		must(t, r.Publish(r.ctx, client.Message{Key: q, Priority: priority, Body: []byte{'0' + priority}}))
	}
	brokertest.Equal(t, "order", r.drain(q), []string{"5", "3", "1", "0"})
}

func TestPresetsLeaveTheirReceiverAlone(t *testing.T) {
	base := client.Queue{Name: "q", Args: client.Table{"x-max-length": 1}}
	base.WithPriorities(1).WithDeduplication(time.Second).WithRetries(time.Second)
	brokertest.Equal(t, "queue", base, client.Queue{Name: "q", Args: client.Table{"x-max-length": 1}})
}

func TestRetryQueuesAreNamedForTheirDelays(t *testing.T) {
	r := start(t)
	q := client.Queue{Name: r.name()}.WithRetries(250*time.Millisecond, 10*time.Second, 10*time.Second, 90*time.Second, 10*time.Minute, time.Hour)
	r.declare(q)
	for _, delay := range []string{"250ms", "10s", "1m30s", "10m", "1h"} {
		r.info(q.Name + ".retry." + delay)
	}
	must(t, r.Delete(r.ctx, q))
	_, err := r.Inspect(r.ctx, q.Name+".retry.1h")
	wantErr(t, err, client.ErrNotFound)
}

func TestConflictIsNamedAndNotRemembered(t *testing.T) {
	r := start(t)
	q, exchange := r.queue(), r.name()
	r.declare(client.Exchange{Name: exchange})

	err := r.Declare(r.ctx, client.Queue{Name: q}.WithPriorities(3))
	wantErr(t, err, client.ErrConflict)
	wantText(t, err, `declare queue "`+q+`": PRECONDITION_FAILED - inequivalent arg 'x-max-priority'`)
	wantErr(t, r.Declare(r.ctx, client.Exchange{Name: exchange, Type: client.Topic}), client.ErrConflict)
	wantErr(t, r.Declare(r.ctx, client.Binding{Exchange: r.name(), Queue: q}), client.ErrNotFound)
	wantErr(t, r.Declare(r.ctx, client.Queue{Name: "amq.mine"}), client.ErrForbidden)

	r.proxy.cut()
	r.awaitLog("reconnected")
	brokertest.Equal(t, "it tried them again", r.logs.has("cannot restore"), false)
}

func TestInvalidDeclarationIsRefusedBeforeAnythingIsDeclared(t *testing.T) {
	r := start(t)
	good := client.Queue{Name: r.name()}
	for text, bad := range map[string]client.Declaration{
		"queue name: it is empty":    client.Queue{},
		"exchange name: it is empty": client.Exchange{},
		"AMQP allows 255":            client.Queue{Name: strings.Repeat("q", 252)}.WithDeadLetters(),
		"not UTF-8":                  client.Queue{Name: "\xff"},
		"either Queue or ToExchange": client.Binding{Exchange: "e"},
		"Key has 256 bytes":          client.Binding{Exchange: "e", Queue: "q", Key: strings.Repeat("k", 256)},
		"must be above zero":         good.WithRetries(time.Second, 0),
		"both a dead-letter queue":   client.DelayQueue("q", time.Second, "t").WithDeadLetters(),
		"type time.Duration":         client.Queue{Name: "q", Args: client.Table{"x-message-ttl": time.Second}},
		"the limit is":               client.Queue{Name: "q", Args: client.Table{"note": make([]byte, 1<<20)}},
	} {
		err := r.Declare(r.ctx, good, bad)
		wantErr(t, err, client.ErrInvalid)
		wantText(t, err, text)
	}
	_, err := r.Inspect(r.ctx, good.Name)
	wantErr(t, err, client.ErrNotFound)
}

func TestTopologyIsRestoredBeforeAnythingIsResent(t *testing.T) {
	r := start(t)
	front, back, q, deleted := r.name(), r.name(), r.name(), client.Queue{Name: r.name()}
	topology := client.Topology{
		client.Binding{Exchange: back, Queue: q, Args: client.Table{"colour": "red"}},
		client.Binding{Exchange: front, ToExchange: back, Key: "a.*"},
		client.Queue{Name: q},
		client.Exchange{Name: front, Type: client.Topic},
		client.Exchange{Name: back, Type: client.Headers},
	}
	r.declare(topology, deleted, client.Binding{Exchange: front, Queue: deleted.Name})
	must(t, r.Delete(r.ctx, deleted))

	r.proxy.redirect("")
	must(t, r.direct().Delete(r.ctx, topology))
	receipt := r.PublishAsync(r.ctx, client.Message{Exchange: front, Key: "a.b", Headers: client.Table{"colour": "red"}})
	r.proxy.redirect(r.broker.Addr())
	must(t, receipt.Wait(r.ctx))
	brokertest.Equal(t, "stored", r.info(q).Ready, 1)
	_, err := r.Inspect(r.ctx, deleted.Name)
	wantErr(t, err, client.ErrNotFound)
	brokertest.Equal(t, "something failed", r.logs.has("cannot restore"), false)
}

func TestConflictAtReconnectStopsOnlyTheConsumerOfThatQueue(t *testing.T) {
	r := start(t)
	changed, untouched := client.Queue{Name: r.queue()}, r.queue()
	_, consuming := r.watch(changed.Name, succeed)
	r.awaitConsumers(changed.Name, 1)

	r.proxy.redirect("")
	other := r.direct()
	must(t, other.Delete(r.ctx, changed))
	must(t, other.Declare(r.ctx, changed.WithPriorities(3)))
	r.proxy.redirect(r.broker.Addr())

	wantErr(t, consuming.wait(), client.ErrConflict)
	r.awaitLog("cannot restore the topology")
	r.send(untouched, "still working")
}

func TestPrivateQueueComesBackAfterAReconnect(t *testing.T) {
	r := start(t)
	news, mine := r.name(), client.PrivateQueue(r.name())
	r.declare(client.Exchange{Name: news, Type: client.Fanout})
	must(t, r.Declare(r.ctx, mine, client.Binding{Exchange: news, Queue: mine.Name}))
	r.watch(r.queue(), succeed) // This makes the other connection the less busy.
	seen, _ := r.watch(mine.Name, succeed)
	wantErr(t, r.direct().Declare(r.ctx, mine), client.ErrConflict)

	r.awaitConsumers(mine.Name, 1)
	r.proxy.cut()
	r.awaitLog("reconnected")
	brokertest.Eventually(t, "consumers", func() int {
		info, _ := r.Inspect(r.ctx, mine.Name) // The old queue may be locked still, or gone.
		return info.Consumers
	}, 1)
	must(t, r.Publish(r.ctx, client.Message{Exchange: news, Body: []byte("extra")}))
	brokertest.Equal(t, "body", string(receive(t, seen).Body), "extra")
}

func TestClientCarriesOnThroughARestart(t *testing.T) {
	r, b := startLeveret(t)
	q := r.name()
	r.declare(client.Queue{Name: q, Transient: true}, client.Exchange{Name: q, Transient: true}, client.Binding{Exchange: q, Queue: q})
	seen, _ := r.watch(q, succeed)
	for _, upset := range []func(){func() {}, b.Restart, b.Restart} {
		upset()
		must(t, r.Publish(r.ctx, client.Message{Exchange: q}))
		receive(t, seen)
	}
}
