package differential_test

import (
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// races reports that RabbitMQ could answer a step in more than one way, and be left
// in more than one state. Its channels and queues are separate processes, and it
// settles for one consumer after another, in an order that depends on their random tags.
// No program can count on the outcome, so scripts leave such steps out. They also leave
// out those after which a documented difference could stay hidden for a while.
func (v *view) races(s step) bool {
	ch := v.channels[s.at]
	if ch == nil {
		ch = new(channelView)
	}
	if endsConnection(s) || first[*wire.ChannelClose](s) != nil {
		return v.endingRaces(s.at, endsConnection(s))
	}
	settled := ch.wouldSettle(s)
	// A channel's credit comes back by way of a process of its own, and can overtake a
	// requeue that has more than one queue to see to, or a dead letter that comes round.
	if ch.prefetch > 0 && slices.ContainsFunc(settled, func(d delivery) bool {
		return d.refused && (d.queue != settled[0].queue || d.from != nil && d.from.spills())
	}) {
		return true
	}
	return v.settlementsRace(settled) || v.reachesSuccessor(settled) || v.commitsInTwoParts(ch, s) ||
		v.deadLettersRace(s) || v.acksForItself(ch, s) || ch.reusesTag(s) || ch.queuesWouldShareCredit(s)
}

// deadLettersRace reports that publishes could push dead letters out of a queue while
// others, or more of the publishes, are on their way to the same place.
func (v *view) deadLettersRace(s step) bool {
	m := first[*wire.BasicPublish](s)
	if m == nil || s.acts[0].content == nil {
		return false
	}
	spilling := 0
	for _, q := range v.queues {
		if q.spills() {
			spilling++
		}
	}
	fansOut := m.Exchange != "" || strings.Contains(s.String(), "CC:")
	several := len(s.acts) > 1 || v.channels[s.at] != nil && v.channels[s.at].uncommittedPublishes
	return spilling > 1 && (fansOut || several) || spilling > 0 && fansOut && several
}

func endsConnection(s step) bool { return s.acts[0].hangUp || first[*wire.ConnectionClose](s) != nil }

// reusesTag reports a consumer with the tag of a direct reply-to consumer, or of a
// cancelled one that holds deliveries. RabbitMQ then takes one for the other.
func (ch *channelView) reusesTag(s step) bool {
	m := first[*wire.BasicConsume](s)
	if m == nil {
		return false
	}
	if k := ch.consumers[m.ConsumerTag]; k != nil {
		return k.Queue == replyQueue
	}
	return slices.ContainsFunc(slices.Concat(ch.unacked, ch.uncommitted), func(d delivery) bool { return !d.got() && d.to.ConsumerTag == m.ConsumerTag })
}

// acksForItself reports a no-ack consumer of a quorum queue with a prefetch, which in
// RabbitMQ holds it back until its channel has got round to acking for it.
func (v *view) acksForItself(ch *channelView, s step) bool {
	m := first[*wire.BasicConsume](s)
	return m != nil && m.NoAck && v.queues[ch.queueName(m.Queue)].quorum() && (ch.consumerPrefetch > 0 || first[*wire.BasicQos](s) != nil)
}

// endingRaces reports that what a channel, or its whole connection, gives back as it
// ends could be dead-lettered towards another queue that it is also leaving.
func (v *view) endingRaces(at place, whole bool) bool {
	for other, ch := range v.channels {
		if other != at && (!whole || other.conn != at.conn) {
			continue
		}
		held := slices.Concat(ch.unacked, ch.uncommitted)
		for _, d := range held {
			elsewhere := len(ch.consumers) > 1 || slices.ContainsFunc(held, func(e delivery) bool { return e.to != d.to || e.queue != d.queue })
			// Each priority is dead-lettered by itself.
			if q := v.queues[d.queue]; q != nil && (elsewhere || q.argument("x-max-priority") != "") && (q.spills() || q.deadLetters() && q.argument("x-delivery-limit") != "") {
				return true
			}
		}
	}
	return whole && v.channelsRace(at.conn)
}

// channelsRace reports that a connection's channels, which end in no fixed order,
// have a stake in one queue, and that what one gives back could go to another.
func (v *view) channelsRace(conn int) bool {
	for at, ch := range v.channels {
		for other, rival := range v.channels {
			if at.conn != conn || other.conn != conn || at == other {
				continue
			}
			for _, d := range slices.Concat(ch.unacked, ch.uncommitted) {
				q := v.queues[d.queue]
				if q != nil && (q.consumers > 0 || q.deadLetters()) && len(rival.consumers)+len(rival.unacked)+len(rival.uncommitted) > 0 {
					return true
				}
			}
		}
	}
	return false
}

// wouldSettle returns the deliveries that a step settles.
func (ch *channelView) wouldSettle(s step) []delivery {
	trial := channelView{unacked: slices.Clone(ch.unacked), transactional: true}
	for _, a := range s.acts {
		switch m := a.method.(type) {
		case *wire.BasicAck:
			trial.settle(a.pick, m.Multiple, false)
		case *wire.BasicNack:
			trial.settle(a.pick, m.Multiple, true)
		case *wire.BasicReject:
			trial.settle(a.pick, false, true)
		case *wire.BasicRecover, *wire.BasicRecoverAsync:
			trial.settle(pickZero, true, true)
		case *wire.TxCommit:
			return ch.uncommitted
		}
	}
	return trial.uncommitted
}

// settlementsRace reports that it matters which consumer's deliveries are settled first.
func (v *view) settlementsRace(settled []delivery) bool {
	for _, d := range settled {
		for _, other := range settled {
			q, p := v.queues[d.queue], v.queues[other.queue]
			// Each get is a consumer of its own, and each priority is dead-lettered by itself.
			if q == nil || p == nil || d == other || q == p && d.to == other.to && !d.got() && (!q.deadLetters() || q.argument("x-max-priority") == "") {
				continue
			}
			if q == p && (q.consumers > 1 || d.refused && (q.consumers > 0 || q.limited() || q.quorum())) || d.refused && q.deadLetters() {
				return true
			}
		}
	}
	return false
}

// reachesSuccessor reports that a delivery's queue has been deleted and declared again.
// RabbitMQ then settles whichever message has the same number in the new one.
func (v *view) reachesSuccessor(settled []delivery) bool {
	return slices.ContainsFunc(settled, func(d delivery) bool { return v.queues[d.queue] != nil && v.queues[d.queue] != d.from })
}

// commitsInTwoParts reports that it could show that RabbitMQ delivers a transaction's
// publishes before it looks at the acks, where Leveret does both at once.
func (v *view) commitsInTwoParts(ch *channelView, s step) bool {
	return first[*wire.TxCommit](s) != nil && ch.uncommittedPublishes && slices.ContainsFunc(ch.uncommitted, func(d delivery) bool {
		q := v.queues[d.queue]
		return q != nil && (q.consumers > 1 || q.consumers > 0 && d.refused || q.limited() || q.deadLetters() && d.refused)
	})
}

// queuesWouldShareCredit reports that two queues would compete for a channel's prefetch.
func (ch *channelView) queuesWouldShareCredit(s step) bool {
	queues, limited := map[string]bool{}, ch.prefetch > 0
	for _, k := range ch.consumers {
		queues[k.Queue] = true
	}
	if m := first[*wire.BasicConsume](s); m != nil {
		queues[ch.queueName(m.Queue)] = true
	}
	if m := first[*wire.BasicQos](s); m != nil && m.Global {
		limited = m.PrefetchCount > 0
	}
	return limited && len(queues) > 1
}
