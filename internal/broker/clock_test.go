package broker_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
	// term is how long everything in a timed rig lasts. The lost-and-found's is a week.
	term = 7 * day
)

// timed is a node that holds one of each thing that has a deadline.
type timed struct{ *rig }

func newTimed(t *testing.T, clockError time.Duration) timed {
	t.Helper()
	r := timed{newRig(t)}
	r.restart(func() { // It starts afresh, on a machine whose clock is wrong.
		r.disk = vfs.NewMem()
		r.options.FS = r.disk
		r.machine.SetError(clockError)
	})
	ch := r.Channel(t)
	ch.DeclareQueue("dead", bt.Durable, nil)
	ch.DeclareQueue("mortal", bt.Durable, amqp.Table{"x-message-ttl": term.Milliseconds(), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	ch.DeclareQueue("unique", bt.Durable, amqp.Table{"x-dedup-window": term.Milliseconds()})
	ch.DeclareExchange("careless", "fanout", bt.Durable, amqp.Table{"alternate-exchange": "missing"})
	ch.DeclareExchange("delayed", "x-delayed-message", bt.Durable, amqp.Table{"x-delayed-type": "fanout"})
	ch.Bind(ch.DeclareQueue("due", bt.Durable, nil), "delayed", "")
	ch.DeclareQueue("retried", bt.Durable, amqp.Table{"x-delayed-retry-min": term.Milliseconds()})

	ch.Put("retried", "m")
	bt.Must(t, ch.Take("retried", "m").Nack(false, true))
	ch.Put("mortal", "m")
	ch.Send("delayed", "", amqp.Publishing{Headers: amqp.Table{"x-delay": term.Milliseconds()}})
	_, err := ch.PublishWithDeferredConfirm("careless", "", false, false, bt.Text("m"))
	bt.Must(t, err)
	r.want(waiting)
	return r
}

// holdings is how many messages are in each place.
type holdings struct{ mortal, dead, due, retried, unique, lost int }

var (
	waiting = holdings{mortal: 1, unique: 1, lost: 1}
	elapsed = holdings{dead: 1, due: 1, retried: 1, unique: 2}
)

// want offers the same id again, and waits for the holdings.
func (r timed) want(want holdings) {
	r.t.Helper()
	ch := r.Channel(r.t)
	defer ch.Conn.Close()
	ch.Send("", "unique", amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: "id"})
	session, err := r.Core.Visit("guest", "/")
	bt.Must(r.t, err)
	count := func(queue string) int { return ch.Inspect(queue).Messages }
	bt.Eventually(r.t, "what the node holds", func() holdings {
		return holdings{count("mortal"), count("dead"), count("due"), count("retried"), count("unique"), len(session.Lost())}
	}, want)
}

// wantDueIn checks that nothing comes due a minute before that time has passed, and everything then.
func (r timed) wantDueIn(left time.Duration) {
	r.t.Helper()
	r.machine.Pass(left-time.Minute, r.Node)
	r.want(waiting)
	r.machine.Pass(time.Minute+time.Second, r.Node)
	r.want(elapsed)
}

// setClock sets the machine's clock, and waits until the node has noted that on disk.
func (r timed) setClock(clockError time.Duration) {
	r.t.Helper()
	section := func() string {
		m, err := manifest.Read(r.disk)
		bt.Must(r.t, err)
		return string(m.Clock)
	}
	before := section()
	r.machine.SetError(clockError)
	bt.Eventually(r.t, "whether the manifest has a new reading", func() bool { return section() != before }, true)
}

// stopFor stops the node in one way or the other.
func (r timed) stopFor(d time.Duration, powerCut bool, meanwhile ...func()) {
	r.t.Helper()
	meanwhile = append(meanwhile, func() { r.machine.Pass(d) })
	if powerCut {
		r.cutPowerFor(nil, meanwhile...)
	} else {
		r.restart(meanwhile...)
	}
}

func TestSettingTheClockMovesNoDeadline(t *testing.T) {
	type story = func(r timed, powerCut bool)
	for _, wrong := range []time.Duration{-50 * year, 30 * day} {
		for name, c := range map[string]struct {
			atFirst time.Duration
			twoDays story
		}{
			"while running": {0, func(r timed, _ bool) {
				r.setClock(wrong)
				r.machine.Pass(2*day, r.Node)
			}},
			"just before a stop": {0, func(r timed, powerCut bool) {
				r.machine.SetError(wrong)
				r.stopFor(2*day, powerCut)
			}},
			"while stopped": {0, func(r timed, powerCut bool) {
				r.stopFor(2*day, powerCut, func() { r.machine.SetError(wrong) })
			}},
			"before a reboot": {0, func(r timed, powerCut bool) {
				r.setClock(wrong)
				r.stopFor(2*day, powerCut, r.machine.Reboot)
			}},
			"wrong at first, and put right": {wrong, func(r timed, powerCut bool) {
				r.machine.Pass(day, r.Node)
				r.setClock(0)
				r.stopFor(day, powerCut, r.machine.Reboot)
			}},
		} {
			for _, powerCut := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/days=%d/cut=%v", name, wrong/day, powerCut), func(t *testing.T) {
					r := newTimed(t, c.atFirst)
					c.twoDays(r, powerCut)
					r.wantDueIn(term - 2*day)
				})
			}
		}
	}
}

// Nothing tells how long the machine was off, so that time is not counted.
func TestABootWithAnAbsurdClockDropsNothing(t *testing.T) {
	for _, wrong := range []time.Duration{-50 * year, -30 * day, 50 * year} {
		for _, powerCut := range []bool{false, true} {
			t.Run(fmt.Sprintf("days=%d/cut=%v", wrong/day, powerCut), func(t *testing.T) {
				r := newTimed(t, 0)
				r.machine.Pass(day, r.Node)
				r.Channel(t).Put("dead", "the last thing written")
				r.Channel(t).Purge("dead")
				r.stopFor(day, powerCut, r.machine.Reboot, func() { r.machine.SetError(wrong) })
				r.wantLogged("the machine's clock is wrong")
				r.setClock(0)
				r.stopFor(day, powerCut, r.machine.Reboot)
				r.wantDueIn(term - 2*day)
			})
		}
	}
}

func TestABackupKeepsItsDeadlinesOnAnotherMachine(t *testing.T) {
	r := newTimed(t, -50*year)
	r.setClock(0)
	moment, err := r.Core.Moment()
	bt.Must(t, err)
	restored := vfs.NewMem()
	bt.Must(t, moment.Copy(func(name string, _ int64, content io.Reader) error {
		data, err := io.ReadAll(content)
		bt.Must(t, err)
		bt.Must(t, restored.MkdirAll(path.Dir(name)))
		return vfs.WriteAtomic(restored, name, data)
	}))
	moment.Close()
	r.stopFor(2*day, false, r.machine.Reboot, func() { r.options.FS = restored })
	r.wantDueIn(term - 2*day)
}

func TestSettingTheClockEndsNoQueueAndNoConsumer(t *testing.T) {
	r := timed{newRig(t)}
	ch := r.Channel(t)
	ch.DeclareQueue("unused", bt.Durable, amqp.Table{"x-expires": day.Milliseconds()})
	ch.DeclareQueue("slow", bt.Durable, amqp.Table{"x-consumer-timeout": day.Milliseconds()})
	ch.Put("slow", "m")
	held := ch.Take("slow", "m")
	r.setClock(year)
	r.machine.Pass(day-time.Minute, r.Node)
	bt.Must(t, held.Ack(false))
	ch.WantQueue("slow")
	bt.Equal(t, "the queue being deleted", r.Stats(t, "unused").Deleted, false)

	r.setClock(-year)
	r.machine.Pass(time.Minute, r.Node)
	session, err := r.Core.Visit("guest", "/")
	bt.Must(t, err)
	bt.Eventually(t, "the queue being gone", func() bool { return session.VHost().Queue("unused") == nil }, true)
}

func TestTimesAreShownByTheClockAsItIsNowSet(t *testing.T) {
	r := newTimed(t, -50*year)
	r.setClock(0)
	wantNear := func(what string, got time.Time, fromNow time.Duration) {
		t.Helper()
		if want := time.Unix(0, r.machine.Read().Wall).Add(fromNow); got.Sub(want).Abs() > time.Minute {
			t.Errorf("%s is %v, want %v", what, got, want)
		}
	}
	answer, err := bt.Request(r.ServeAPI(t), http.MethodGet, "/api/queues/%2F/mortal/messages", "")
	bt.Must(t, err)
	var page struct {
		Messages [1]struct {
			EnqueuedAt time.Time `json:"enqueued_at"`
			ExpiresAt  time.Time `json:"expires_at"`
		}
	}
	bt.Must(t, json.Unmarshal(answer, &page))
	wantNear("enqueued_at", page.Messages[0].EnqueuedAt, 0)
	wantNear("expires_at", page.Messages[0].ExpiresAt, term)

	r.machine.Pass(term, r.Node)
	deaths := r.Channel(t).Take("dead", "m").Headers["x-death"].([]any)
	wantNear("the time of death", deaths[0].(amqp.Table)["time"].(time.Time), 0)
}
