package doctor

import (
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// A queue is growing if it has lately gained that many messages, or gained some
	// in that many different minutes. Less is a consumer that is about to start.
	growthMessages, growthMinutes = 100, 3
	// loopBounces is where a quorum queue's default delivery limit would have ended it.
	loopBounces = 20
)

var growthRange, _ = stats.NewRange(int64(lately/time.Second), 60) // it is within the bounds

// checkQueue checks what is happening in a queue. A catcher is behind an alternate exchange.
func (e *exam) checkQueue(q *topology.Queue, catcher bool) {
	s, settings := q.Stats(), q.Settings()
	if s.Consumers == 0 && s.Ready > 0 {
		if catcher && e.holdsStrays(q) {
			e.suspect(StraysWaiting, aboutQueue(q), int64(s.Ready), func(f *Finding) { e.describeStrays(f, q, s.Ready) })
		} else {
			e.checkGrowth(q, s)
		}
	}
	if s.Requeued == 0 && s.Unsafe == 0 && s.ForgottenEarly == 0 {
		return
	}
	symptoms := q.Symptoms()
	// A limit ends a loop, and a back-off makes it what the owner asked for.
	if symptoms.Bounces > loopBounces && settings.DeliveryLimit == queue.Unlimited && settings.RetryMin == 0 {
		e.suspect(RedeliveryLoop, aboutQueue(q), symptoms.Bounces, func(f *Finding) { e.describeLoop(f, q, symptoms.Bounces) })
	}
	// A queue that goes with its connection or its consumer is not meant to keep anything.
	if s.Unsafe > 0 && !q.Exclusive && !q.AutoDelete && (e.within(lately, symptoms.UnsafeAt) || e.head(q).Persistent) {
		e.suspect(NotDurable, aboutQueue(q), int64(s.Unsafe), func(f *Finding) {
			f.Details["messages"] = s.Unsafe
			f.say("It is not durable, yet it has taken %s. A restart loses those that it holds.", counted(s.Unsafe, "persistent message"))
			f.advise("Have the application declare it durable, and delete it once it is drained. Or publish them as transient.")
		})
	}
	if s.ForgottenEarly > 0 && e.within(settings.DedupWindow, symptoms.ForgotAt) {
		e.suspect(DedupForgetting, aboutQueue(q), int64(s.ForgottenEarly), func(f *Finding) {
			f.Details["ids"], f.Details["window"] = s.ForgottenEarly, settings.DedupWindow.Milliseconds()
			f.say("It had no room for %s before its window of %v had passed, so their duplicates get through.",
				counted(s.ForgottenEarly, "message id"), settings.DedupWindow)
			f.advise("Shorten x-dedup-window, spread the messages over more queues, or raise memory-budget.")
		})
	}
}

func (e *exam) holdsStrays(q *topology.Queue) (found bool) {
	e.sample(q, sampleSize, func(m broker.Peeked) {
		_, stray := m.StrayOf()
		found = found || stray
	})
	return found
}

// checkGrowth checks a queue that has messages and no consumer.
func (e *exam) checkGrowth(q *topology.Queue, s queue.Stats) {
	if s.Published == 0 || s.Ready < growthMinutes {
		return
	}
	samples := e.stats.QueueSamples(growthRange, q)
	if polled := int64(s.GotAck + s.GotNoAck); polled > 0 && polled != samples[1].Values[stats.GotAck]+samples[1].Values[stats.GotNoAck] {
		return
	}
	least, later, rises := int64(s.Ready), int64(s.Ready), 0
	for i := range samples {
		ready := samples[i].Values[stats.Ready]
		if ready > later {
			break // what came before it was last drained does not count
		} else if ready < later {
			rises++
		}
		least, later = min(least, ready), ready
	}
	growth := int64(s.Ready) - least
	if growth < growthMessages && rises < growthMinutes || e.delays(q, s) {
		return
	}
	e.suspect(QueueGrowing, aboutQueue(q), growth, func(f *Finding) {
		f.Details["messages"], f.Details["growth"] = s.Ready, growth
		f.say("It has no consumer, and has grown by %s in the last %d minutes, to %s.", counted(growth, "message"), lately/time.Minute, counted(s.Ready, "message"))
		var diedIn string
		e.sample(q, 1, func(m broker.Peeked) { diedIn, _ = m.DiedIn() })
		if f.run(NewCommand("peek", q.Name)); diedIn != "" {
			f.Details["died_in"] = diedIn
			f.say("They are dead letters from queue %q.", diedIn)
			f.advise("See why they died, fix that, and replay them.")
			f.run(NewCommand("replay", q.Name).With("--dry-run"))
		} else {
			f.advise("Start its consumer. If nothing needs these messages, unbind or delete the queue.")
		}
	})
}

// delays reports whether a queue is there for messages to expire in. One that has
// had a consumer is a work queue with a TTL.
func (e *exam) delays(q *topology.Queue, s queue.Stats) bool {
	settings := q.Settings()
	return settings.DeadLetters && s.DeliveredAck+s.DeliveredNoAck == 0 && (settings.MessageTTL != queue.Forever || e.head(q).Deadline != 0)
}

func (e *exam) describeLoop(f *Finding, q *topology.Queue, bounces int64) {
	f.Details["redeliveries"] = bounces
	f.say("One of its messages has been requeued %s, and nothing will end that.", counted(bounces, "time"))
	where := "the lost-and-found"
	if q.Settings().DeadLetters {
		where = "its dead-letter exchange"
	}
	f.advise("Correct the consumer that keeps returning it. A delivery limit sends such a message to %s, and a retry delay spaces out its deliveries.", where)
	f.run(NewCommand("peek", q.Name).With("--unacked"))
	e.advisePolicy(f, Details{"delivery-limit": 5, "delayed-retry-type": "all", "delayed-retry-min": 1000})
}

// checkLost reports the shelves of a vhost's lost-and-found.
func (e *exam) checkLost(v *topology.VHost) {
	for _, shelf := range broker.Shelves(v) {
		a := shelf.Annex
		if !e.Monitor && !e.mayRead(v, a.Source) {
			continue
		}
		e.suspect(LostMessages, Object{a.SourceKind(), v.Name, a.Source}, int64(shelf.Ready), func(f *Finding) {
			_, age := e.broker.LostBounds()
			f.Details["messages"], f.Details["cause"] = shelf.Ready, a.Cause
			f.say("The lost-and-found holds %s from it: %s.", counted(shelf.Ready, "message"), broker.Causes[broker.Cause(a.Cause)])
			if at, known := shelf.Oldest(e.ctx); known {
				f.Details["expires_at"] = e.broker.Wall(at).Add(age).UTC().Truncate(time.Second)
			}
			f.advise("Remove the cause and replay them, or purge them if they are not needed.")
			for _, verb := range []string{"lost peek", "lost replay"} {
				f.run(NewCommand(verb).With("--source", a.Source).With("--cause", a.Cause))
			}
		})
	}
}
