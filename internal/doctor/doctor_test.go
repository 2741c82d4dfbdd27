package doctor_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/doctor"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

type table = amqp.Table

const hour, mib = 3_600_000, 1 << 20

// patient is a node with its statistics, and a channel to it.
type patient struct {
	*bt.Node
	ch   *bt.Channel
	disk *vfs.Mem

	t       testing.TB
	tracker *stats.Tracker
	options doctor.Options
}

func admit(t testing.TB, o broker.Options) *patient {
	t.Helper()
	p := &patient{t: t}
	if p.disk, _ = o.FS.(*vfs.Mem); p.disk == nil {
		p.disk = vfs.NewMem()
	}
	o.FS = p.disk
	p.Node = bt.OpenNode(t, o)
	p.tracker = stats.Start(p.Core, slog.New(slog.DiscardHandler))
	t.Cleanup(p.tracker.Stop)
	p.ch = p.Channel(t)
	p.options = doctor.Options{User: "guest", Monitor: true, VHosts: slices.Collect(p.Core.Topology().VHosts())}
	return p
}

func (p *patient) examine() doctor.Report {
	p.t.Helper()
	report, err := doctor.Examine(p.t.Context(), p.Core, p.tracker, p.options)
	bt.Must(p.t, err)
	return report
}

// want waits until the findings are of exactly these kinds, and returns them.
func (p *patient) want(kinds ...doctor.Kind) (findings []doctor.Finding) {
	p.t.Helper()
	bt.Eventually(p.t, "the kinds of finding", func() string {
		var got []doctor.Kind
		findings = p.examine().Findings
		for _, f := range findings {
			got = append(got, f.Kind)
		}
		return fmt.Sprint(got)
	}, fmt.Sprint(kinds))
	for _, f := range findings {
		if text := f.Cause + f.Fix.Text; f.Fix.Text == "" || strings.Contains(text, "%!") {
			p.t.Fatalf("a finding is badly worded: %+v", f)
		}
	}
	return findings
}

// wantOne is want for a single finding, about the named object and with at least these details.
func (p *patient) wantOne(kind doctor.Kind, about string, details doctor.Details) doctor.Finding {
	p.t.Helper()
	f := p.want(kind)[0]
	bt.Equal(p.t, "what it is about", f.About.Name, about)
	for name, value := range details {
		bt.Equal(p.t, name, fmt.Sprint(f.Details[name]), fmt.Sprint(value))
	}
	return f
}

// flood publishes copies of a message that are not mandatory, and waits for the last confirm.
func (p *patient) flood(exchange, key string, count int, message amqp.Publishing) {
	p.t.Helper()
	for n := range count {
		message.MessageId = strconv.Itoa(n)
		confirm, err := p.ch.PublishWithDeferredConfirm(exchange, key, false, false, message)
		if bt.Must(p.t, err); n == count-1 {
			confirm.Wait()
		}
	}
}

func (p *patient) setPolicy(definition map[string]any) {
	p.t.Helper()
	w := p.Core.Work()
	defer w.Finish()
	_, err := p.Core.Topology().PutPolicy(w, p.options.VHosts[0], topology.Policy{Name: "p", Pattern: ".*", ApplyTo: "queues", Definition: definition})
	bt.Must(p.t, err)
}

func deadLettersTo(queue string) table {
	return table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func TestAHealthyBrokerHasNoFindings(t *testing.T) {
	p := admit(t, broker.Options{})
	ch := p.ch
	p.want()
	template := ch.BaseTemplate("k")
	p.want()

	// Delay queues, by a TTL for all and by each message's own.
	forAll, forEach := deadLettersTo(template.Work), bt.Text("")
	forAll["x-message-ttl"], forEach.Expiration = hour, strconv.Itoa(hour)
	p.flood("", ch.Queue(forAll), 200, bt.Text(""))
	p.flood("", ch.Queue(deadLettersTo(template.Work)), 200, forEach)
	p.flood(ch.Exchange("x-delayed-message", table{"x-delayed-type": "fanout"}), "", 200, amqp.Publishing{Headers: table{"x-delay": hour}})
	// A queue whose consumer is about to start, and one that is polled.
	ch.Put(ch.Queue(table{"x-owner": "billing", "x-ha-policy": "all", "x-queue-type": "quorum"}), "a", "b", "c", "d")
	polled := ch.Queue(nil)
	p.flood("", polled, 200, bt.Text("a"))
	ch.Take(polled, "a")
	// Persistent replies in a reply queue, and a publisher that asks for its returns.
	ch.Put(ch.DeclareQueue("", bt.Exclusive, nil), "reply")
	bt.Equal(t, "outcome", ch.Offer("amq.direct", "nobody", bt.Text("")), bt.Returned)
	// An alternate exchange that is a consumer's catch-all.
	other := ch.BaseTemplate()
	catchAll := p.Channel(t)
	catchAll.Prefetch(1)
	catchAll.Subscribe(other.Strays, nil)
	p.flood(other.Exchange, "any", 5, bt.Text(""))
	// A dead-letter exchange that is bound for the queue's own keys, and one that routes by headers.
	graveyard, byHeaders := ch.Exchange("direct", nil), ch.Exchange("headers", nil)
	ch.BoundQueue(graveyard, "k2")
	ch.Bind(ch.Queue(table{"x-dead-letter-exchange": graveyard}), template.Exchange, "k2")
	bt.Must(t, ch.QueueBind(ch.Queue(nil), "", byHeaders, false, table{"x-match": "all-with-x", "x-first-death-reason": "expired"}))
	ch.Queue(table{"x-dead-letter-exchange": byHeaders})

	// A busy queue whose consumer is behind, and requeues every message once.
	ch.Prefetch(10)
	worker := ch.Subscribe(template.Work, nil)
	p.flood(template.Exchange, "k", 2000, bt.Text(""))
	for n := range 2000 {
		if d := bt.Receive(t, "a delivery", worker.Deliveries); d.Redelivered {
			bt.Must(t, d.Ack(false))
		} else {
			bt.Must(t, d.Reject(true))
		}
		if n%200 == 0 {
			bt.Equal(t, "findings", p.examine().Findings, []doctor.Finding{})
		}
	}
}

func TestABrokenAlternateIsFoundUntilItIsMended(t *testing.T) {
	p := admit(t, broker.Options{})
	p.ch.DeclareExchange("shop.strays", "fanout", bt.Durable, nil)
	p.ch.DeclareExchange("shop", "direct", bt.Durable, table{"alternate-exchange": "shop.stray"})
	p.wantOne(doctor.AlternateMissing, "shop", doctor.Details{"exchange": "shop.stray", "similar": "shop.strays", "others": 0})
	p.ch.DeclareExchange("shop.stray", "direct", bt.Durable, table{"alternate-exchange": "shop"})
	p.want(doctor.AlternateUnbound, doctor.AlternateUnbound) // a circle
	bt.Must(t, p.ch.ExchangeBind("shop.strays", "k", "shop.stray", false, nil))
	p.want(doctor.AlternateUnbound, doctor.AlternateUnbound)
	p.ch.BoundQueue("shop.strays", "")
	p.want()
}

func TestABrokenDeadLetterRouteIsOneFindingForAllItsQueues(t *testing.T) {
	p := admit(t, broker.Options{})
	for _, name := range []string{"b", "a", "c"} {
		p.ch.DeclareQueue(name, bt.Durable, table{"x-dead-letter-exchange": "dead"})
	}
	p.wantOne(doctor.DeadLetterMissing, "a", doctor.Details{"exchange": "dead", "others": 2})
	p.ch.DeclareExchange("dead", "fanout", bt.Durable, nil)
	p.wantOne(doctor.DeadLetterUnbound, "a", nil)
	p.ch.BoundQueue("dead", "")
	p.want()
}

func TestADeadLetterKeyWithNoBindingIsFound(t *testing.T) {
	p := admit(t, broker.Options{})
	graveyard := p.ch.Exchange("direct", nil)
	dead := p.ch.BoundQueue(graveyard, "dead")
	queue := p.ch.Queue(table{"x-dead-letter-exchange": graveyard})
	p.ch.Bind(queue, "amq.direct", "order")
	p.wantOne(doctor.DeadLetterUnbound, queue, doctor.Details{"key": "order", "destination": dead})
	p.ch.Bind(dead, graveyard, "order")
	p.want()

	queue = p.ch.Queue(deadLettersTo("parked"))
	p.wantOne(doctor.DeadLetterUnbound, queue, doctor.Details{"exchange": "", "key": "parked"})
	p.ch.DeclareQueue("parked", bt.Durable, nil)
	p.want()
}

func TestDroppedMessagesAreFoundUntilTheirKeysHaveARoute(t *testing.T) {
	p := admit(t, broker.Options{})
	queue := p.ch.BoundQueue("amq.topic", "order.created")
	p.flood("amq.topic", "refund", 1, bt.Text(""))
	p.flood("amq.topic", "order.craeted", 2, bt.Text(""))
	p.wantOne(doctor.UnroutableDropped, "amq.topic", doctor.Details{"messages": 3, "keys": "[order.craeted refund]", "similar": "order.created", "destination": queue})
	p.ch.Bind(queue, "amq.topic", "order.*")
	p.wantOne(doctor.UnroutableDropped, "amq.topic", doctor.Details{"keys": "[refund]"})
	p.ch.Bind(queue, "amq.topic", "refund")
	p.want()

	p.flood("", "jobs", 1, bt.Text(""))
	p.wantOne(doctor.UnroutableDropped, "", nil)
	p.ch.DeclareQueue("jobs", bt.Durable, nil)
	p.want()
}

func TestStraysAreFoundUntilTheyAreGone(t *testing.T) {
	p := admit(t, broker.Options{})
	template := p.ch.BaseTemplate("known")
	p.flood(template.Exchange, "rare", 1, bt.Text(""))
	p.flood(template.Exchange, "common", 200, bt.Text(""))
	p.wantOne(doctor.StraysWaiting, template.Strays, doctor.Details{"messages": 201, "exchange": template.Exchange, "keys": "[common rare]"})
	p.ch.Bind(template.Work, template.Exchange, "rare", "common")
	f := p.wantOne(doctor.StraysWaiting, template.Strays, doctor.Details{"keys": "[]"})
	bt.Equal(t, "commands", f.Fix.Commands, []string{"leveret replay " + template.Strays})
	p.ch.Purge(template.Strays)
	p.want()

	p.flood("", template.Strays, 200, bt.Text("not a stray"))
	p.want(doctor.QueueGrowing)
}

func TestArgumentsThatLookMisspeltOrMisplacedAreFound(t *testing.T) {
	p := admit(t, broker.Options{})
	for written, meant := range map[string]string{
		"x-mesage-ttl": "x-message-ttl", "message-ttl": "x-message-ttl", "x_message_ttl": "x-message-ttl", "X-Max-Length": "x-max-length",
		"x-ttl": "x-message-ttl", "x-deadletter-exchange": "x-dead-letter-exchange", "x-mx-length": "x-max-length",
	} {
		queue := p.ch.Queue(table{written: 1})
		p.wantOne(doctor.ArgumentMisspelt, queue, doctor.Details{"argument": written, "meant": meant})
		p.ch.Delete(queue)
	}
	for written, kind := range map[string]doctor.Kind{"x-alternate-exchange": doctor.ArgumentMisspelt, "x-dead-letter-exchange": doctor.ArgumentMisplaced} {
		exchange := p.ch.Exchange("direct", table{written: "other"})
		p.wantOne(kind, exchange, doctor.Details{"argument": written})
		bt.Must(t, p.ch.ExchangeDelete(exchange, false, false))
	}
	p.ch.Queue(table{"x-mesage-ttl": 1})
	p.setPolicy(map[string]any{"message-ttl": 1})
	p.want()
}

func TestAGrowingQueueIsFoundUntilItIsConsumedOrEmptied(t *testing.T) {
	p := admit(t, broker.Options{})
	queue := p.ch.Queue(nil)
	p.flood("", queue, 150, bt.Text(""))
	p.wantOne(doctor.QueueGrowing, queue, doctor.Details{"messages": 150, "growth": 150})
	p.ch.Purge(queue)
	p.want()

	// One whose consumer has gone is no delay queue, for all its TTL.
	arguments := deadLettersTo(queue)
	arguments["x-message-ttl"] = hour
	work, worker := p.ch.Queue(arguments), p.Channel(t)
	worker.Prefetch(1)
	worker.Subscribe(work, nil)
	p.flood("", work, 150, bt.Text(""))
	p.want()
	bt.Must(t, worker.Close())
	p.wantOne(doctor.QueueGrowing, work, nil)
	bt.Must(t, p.ch.Qos(1, 0, false))
	p.ch.Subscribe(work, nil)
	p.want()
}

func TestARedeliveryLoopIsFoundAmongHealthyTrafficUntilItEnds(t *testing.T) {
	for _, arguments := range []table{nil, {"x-queue-type": "quorum", "x-delivery-limit": -1}} {
		p := admit(t, broker.Options{})
		queue := p.ch.Queue(arguments)
		p.ch.Prefetch(5)
		p.ch.Put(queue, "flaky", "poison")
		worker := p.ch.Subscribe(queue, nil)
		p.flood("", queue, 50, bt.Text("fine"))
		var poison amqp.Delivery
		for laps, left := 0, 51; laps < 30 || left > 0; {
			switch d := bt.Receive(t, "a delivery", worker.Deliveries); {
			case string(d.Body) == "poison" && laps == 29:
				poison, laps = d, 30
			case string(d.Body) == "poison":
				laps++
				bt.Must(t, d.Nack(false, true))
			case string(d.Body) == "flaky" && !d.Redelivered:
				bt.Must(t, d.Nack(false, true))
			default:
				left--
				bt.Must(t, d.Ack(false))
			}
		}
		p.wantOne(doctor.RedeliveryLoop, queue, nil)
		bt.Must(t, poison.Ack(false))
		p.want()
	}
}

func TestAMessageUnackedForLongIsFoundUntilItIsAcked(t *testing.T) {
	p := admit(t, broker.Options{})
	queue, bounded := p.ch.Queue(nil), p.ch.Queue(table{"x-consumer-timeout": hour})
	p.ch.Put(queue, "a")
	p.ch.Put(bounded, "b")
	p.Channel(t).Take(bounded, "b")
	held := p.ch.Take(queue, "a")
	p.want()
	p.options.UnackedFor = time.Millisecond
	p.wantOne(doctor.UnackedLong, queue, doctor.Details{"channel": 1, "connection": p.ch.Conn.LocalAddr().String() + " -> " + p.Addr()})
	bt.Must(t, held.Ack(false))
	p.want()
}

func TestPersistentMessagesInAQueueThatIsNotDurableAreFound(t *testing.T) {
	p := admit(t, broker.Options{})
	queue := p.ch.DeclareQueue("q", bt.Transient, nil)
	p.ch.Send("", queue, amqp.Publishing{})
	p.want()
	p.ch.Put(queue, "a")
	p.wantOne(doctor.NotDurable, queue, doctor.Details{"messages": 1})
	p.ch.Delete(queue)
	p.ch.Put(p.ch.DeclareQueue(queue, bt.Durable, nil), "a")
	p.want()
}

func TestIDsForgottenEarlyAreFoundUntilTheWindowIsShortened(t *testing.T) {
	p := admit(t, broker.Options{MemoryBudget: mib})
	p.setPolicy(map[string]any{"dedup-window": hour})
	queue := p.ch.Queue(nil)
	p.flood("", queue, 5000, amqp.Publishing{})
	p.ch.Purge(queue)
	p.wantOne(doctor.DedupForgetting, queue, doctor.Details{"window": hour})
	p.setPolicy(map[string]any{"dedup-window": 1})
	p.want()
}

func TestLostMessagesAndTheirOverflowAreFound(t *testing.T) {
	p := admit(t, broker.Options{LostMaxSize: 64 << 10})
	queue := p.ch.Queue(table{"x-delivery-limit": 0})
	lose := func() {
		p.ch.Put(queue, strings.Repeat("x", 40<<10))
		bt.Must(t, p.ch.Take(queue, strings.Repeat("x", 40<<10)).Reject(true))
	}
	lose()
	p.wantOne(doctor.LostMessages, queue, doctor.Details{"messages": 1, "cause": "delivery-limit"})
	lose()
	p.want(doctor.LostDropped, doctor.LostMessages)

	session, err := p.Core.Visit("guest", "/")
	bt.Must(t, err)
	w := p.Core.Work()
	_, _, err = session.LostPile(func(topology.Annex) bool { return true }).Purge(w)
	w.Finish()
	bt.Must(t, err)
	p.want()
}

func TestALowDiskAndTheConnectionsThatItBlocksAreFound(t *testing.T) {
	p := admit(t, broker.Options{DiskFreeLimit: 100 * mib})
	queue := p.ch.Queue(nil)
	p.disk.SetCapacity(190 * mib)
	p.want(doctor.DiskLow)
	p.disk.SetCapacity(90 * mib)
	publisher, consumer := p.Channel(t), p.Channel(t)
	consumer.SubscribeNoAck(queue)
	p.want(doctor.DiskFull)
	for _, ch := range []*bt.Channel{publisher, consumer} {
		bt.Must(t, ch.Publish("", queue, false, false, bt.Text("a")))
	}
	bt.Equal(t, "connection", p.want(doctor.DiskFull, doctor.BlockedConsumer)[1].About.Name, consumer.Conn.LocalAddr().String()+" -> "+p.Addr())

	p.Core.BlockPublishers(true)
	p.disk.SetCapacity(1000 * mib)
	p.want(doctor.PublishersBlocked, doctor.BlockedConsumer)
	p.options.Monitor, p.options.User = false, "someone else"
	p.want()
	p.options.Monitor = true
	p.Core.BlockPublishers(false)
	p.want()
}

func TestConnectionChurnIsFoundAndARestartOfAllClientsIsNot(t *testing.T) {
	p := admit(t, broker.Options{})
	var clients []*bt.Conn
	for range 110 {
		bt.Must(t, p.Dial(t).Close())
		clients = append(clients, p.Dial(t))
	}
	p.want()
	for _, conn := range clients {
		bt.Must(t, conn.Close())
	}
	p.want(doctor.ConnectionChurn)
}

func TestDamageIsFoundUntilItsCopyIsRemoved(t *testing.T) {
	disk := vfs.NewMem()
	node := bt.OpenNode(t, broker.Options{FS: disk})
	ch := node.Channel(t)
	queue := ch.Queue(nil)
	ch.Put(queue, "the victim", "sound")
	bt.Must(t, node.Close())
	names, err := disk.List(segment.Dir)
	bt.Must(t, err)
	name := path.Join(segment.Dir, names[0])
	data, err := vfs.ReadFile(disk, name)
	bt.Must(t, err)
	bt.Must(t, vfs.WriteAtomic(disk, name, bytes.Replace(data, []byte("victim"), []byte("vict1m"), 1)))

	p := admit(t, broker.Options{FS: disk})
	p.ch.WantQueue(queue, "sound")
	p.wantOne(doctor.DamagedMessages, "", doctor.Details{"files": 1})
	bt.Must(t, disk.Remove(p.Core.DamagedCopies()[0]))
	p.want()
}

// declareServices gives each of count queues an exchange, and arguments made from its number.
func (p *patient) declareServices(count int, arguments func(n int) table) {
	p.t.Helper()
	for n := range count {
		name := "service-" + strconv.Itoa(n)
		bt.Must(p.t, p.ch.ExchangeDeclare(name, "direct", false, false, false, true, nil))
		_, err := p.ch.QueueDeclare(name, false, false, false, true, arguments(n))
		bt.Must(p.t, err)
		bt.Must(p.t, p.ch.QueueBind(name, "k", name, true, nil))
	}
	p.ch.Inspect("service-0")
}

func TestAReportHasOnlySoManyOfAKind(t *testing.T) {
	p := admit(t, broker.Options{})
	p.declareServices(70, func(int) table { return table{"x-expire": 1} })
	report := p.examine()
	bt.Equal(t, "findings", len(report.Findings), 50)
	bt.Equal(t, "omitted", report.Omitted, map[doctor.Kind]int{doctor.ArgumentMisspelt: 20})
}

func BenchmarkExamine(b *testing.B) {
	for name, arguments := range map[string]func(int) table{
		"healthy": func(n int) table {
			return table{"x-dead-letter-exchange": "service-" + strconv.Itoa(n/2), "x-max-length": 10}
		},
		"broken": func(n int) table {
			return table{"x-dead-letter-exchange": "servce-" + strconv.Itoa(n), "x-mx-length": 10}
		},
	} {
		b.Run("queues=100000/"+name, func(b *testing.B) {
			p := admit(b, broker.Options{})
			p.declareServices(100_000, arguments)
			for b.Loop() {
				if findings := p.examine().Findings; (len(findings) == 0) != (name == "healthy") {
					b.Fatalf("%d findings", len(findings))
				}
			}
		})
	}
}
