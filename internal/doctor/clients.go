package doctor

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

// holder is the channel that has held a message of some queue for longest.
type holder struct {
	session *broker.Session
	broker.ChannelInfo
}

// checkClients checks the connections to the vhosts.
func (e *exam) checkClients() {
	patience := cmp.Or(e.UnackedFor, DefaultUnackedFor)
	examined, holders := map[*topology.VHost]bool{}, map[*topology.Queue]holder{}
	for _, v := range e.VHosts {
		examined[v] = true
	}
	for _, s := range e.broker.Sessions() {
		if !examined[s.VHost()] {
			continue
		}
		info := s.Client().Info(true)
		if info.Blocked && e.sees(s) {
			e.checkBlocked(s, info)
		}
		for _, ch := range info.Channels {
			q := ch.OldestQueue
			// A consumer timeout says how long is too long, and enforces it.
			if q == nil || e.within(patience, ch.OldestUnacked.UnixNano()) || q.Settings().ConsumerTimeout > 0 || q.VHost.Queue(q.Name) != q {
				continue
			}
			if longest, known := holders[q]; !known || ch.OldestUnacked.Before(longest.OldestUnacked) {
				holders[q] = holder{s, ch}
			}
		}
	}
	for q, h := range holders {
		held := e.since(h.OldestUnacked.UnixNano())
		e.suspect(UnackedLong, aboutQueue(q), int64(held), func(f *Finding) {
			f.Details["seconds"] = int64(held / time.Second)
			f.say("A consumer has held one of its messages for %v without an ack.", held)
			f.advise("If the consumer is stuck, restart it or close its connection, which requeues what it holds. x-consumer-timeout does that by itself.")
			f.run(NewCommand("peek", q.Name).With("--unacked"))
			if name := h.session.Client().Name(); e.sees(h.session) {
				f.Details["connection"], f.Details["channel"] = name, h.Number
				f.say("It is on channel %d of connection %q.", h.Number, name)
				f.run(NewCommand("connections close", name))
			}
		})
	}
}

// sees reports whether the caller may know of a connection.
func (e *exam) sees(s *broker.Session) bool { return e.Monitor || s.User() == e.User }

// checkBlocked checks a connection that the broker has stopped reading.
func (e *exam) checkBlocked(s *broker.Session, info broker.ConnectionInfo) {
	if !slices.ContainsFunc(info.Channels, func(ch broker.ChannelInfo) bool { return len(ch.Consumers) > 0 || ch.Unacked > 0 }) {
		return
	}
	e.suspect(BlockedConsumer, Object{"connection", s.VHost().Name, s.Client().Name()}, 0, func(f *Finding) {
		f.Details["user"] = s.User()
		f.say("It is blocked for publishing, and it also consumes. Its acks are not read either, so it cannot help to drain the queues.")
		f.advise("Have the application publish on one connection and consume on another.")
		f.run(NewCommand("connections show", f.About.Name))
	})
}
