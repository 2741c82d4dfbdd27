package differential_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

const replyQueue = "amq.rabbitmq.reply-to"

// view is what a client knows from the answers that it has had. The generator
// reads it to make steps that mostly succeed, and the rules to stay narrow.
type view struct {
	queues          map[string]*queueView
	gone            map[string]*queueView
	exchanges       map[string]*wire.ExchangeDeclare // some may have been auto-deleted
	channels        map[place]*channelView
	bindings        []wire.Method // every bind that has succeeded
	blindCopies     bool          // a message has been published with BCC
	retyped         bool          // a queue has been declared again as another type
	rankedConsumers bool          // a consumer has had a priority
	abandoned       bool          // a channel has ended with deliveries of a quorum queue
	expiring        bool          // a message has been published that expires at once
	replyTo         []string      // the addresses of requesters
}

type queueView struct {
	*wire.QueueDeclare
	owner            int // the connection that declared it
	ready, consumers int
	// mingled says that several consumers or gets have given messages back at once.
	mingled bool
	// passedOn says that consumers on several channels have ended at once, so that one
	// could be sent what no client then saw.
	passedOn bool
}

func (q *queueView) argument(name string) string {
	if f, ok := q.Arguments.Get(name); ok {
		return f.String()
	}
	return ""
}

func (q *queueView) quorum() bool { return q != nil && q.argument("x-queue-type") == "quorum" }

func (q *queueView) deadLetters() bool {
	_, ok := q.Arguments.Get("x-dead-letter-exchange")
	return ok
}

func (q *queueView) limited() bool {
	return q.argument("x-max-length")+q.argument("x-max-length-bytes") != ""
}

// spills reports that the queue dead-letters messages by itself.
func (q *queueView) spills() bool {
	return q.deadLetters() && (q.limited() || q.argument("x-message-ttl") == "0")
}

type channelView struct {
	confirming, transactional bool
	prefetch                  int // of the channel as a whole
	consumerPrefetch          int
	prefetchErased            bool // in RabbitMQ, by a later limit for each consumer
	prefetchSkewed            bool // in RabbitMQ, by what was outstanding when it was set
	lastQueue                 string
	consumers                 map[string]*wire.BasicConsume // with the queue's name filled in

	unacked, uncommitted []delivery
	lastTag, settledTag  uint64
	published            []string // the bodies since confirm.select
	outlivedQueue        bool     // a queue has gone since the first of those
	uncommittedPublishes bool
	answered             map[uint64]bool
}

// delivery is a message that a channel has been sent.
type delivery struct {
	tag   uint64
	queue string
	from  *queueView         // which a queue of the same name may have replaced
	to    *wire.BasicConsume // or nil, for a get
	// upTo is the last tag among those that it raced with, from other queues.
	upTo    uint64
	refused bool // it has been settled, and not with an ack
}

func (d delivery) got() bool { return d.to == nil }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (v *view) places() []place {
	return slices.SortedFunc(maps.Keys(v.channels), func(a, b place) int { return cmp.Or(a.conn-b.conn, a.channel-b.channel) })
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

func (ch *channelView) queueName(name string) string {
	return cmp.Or(lineBreaks.Replace(name), ch.lastQueue)
}

// learn notes the effect of a method that the broker has not refused. The reply
// is nil if there was none.
func (v *view) learn(at place, method, reply wire.Method) {
	ch := v.channels[at]
	switch m := method.(type) {
	case *wire.QueueDeclare:
		name := lineBreaks.Replace(m.Queue)
		if ok, _ := reply.(*wire.QueueDeclareOk); ok != nil {
			name = ok.Queue
		}
		if strings.HasPrefix(name, replyQueue) {
			break
		}
		if ch.lastQueue = name; v.queues[name] == nil && !m.Passive {
			q := &queueView{QueueDeclare: m, owner: at.conn}
			if before := v.gone[name]; before != nil && before.quorum() != q.quorum() {
				v.retyped = true
			}
			v.queues[name] = q
		}
	case *wire.ExchangeDeclare:
		if !m.Passive {
			v.exchanges[lineBreaks.Replace(m.Exchange)] = m
		}
	case *wire.ExchangeDelete:
		delete(v.exchanges, m.Exchange)
	case *wire.QueueBind, *wire.ExchangeBind:
		v.bindings = append(v.bindings, m)
	case *wire.BasicConsume:
		k := *m
		if ok, _ := reply.(*wire.BasicConsumeOk); ok != nil {
			k.ConsumerTag = ok.ConsumerTag
		}
		k.Queue = ch.queueName(k.Queue)
		ch.consumers[k.ConsumerTag] = &k
		if _, ok := k.Arguments.Get("x-priority"); ok {
			v.rankedConsumers = true
		}
	case *wire.BasicCancel:
		delete(ch.consumers, m.ConsumerTag)
	case *wire.BasicQos:
		if ch.prefetchErased = !m.Global && ch.prefetch > 0; m.Global {
			got := slices.ContainsFunc(ch.unacked, delivery.got)
			ch.prefetch, ch.prefetchSkewed = int(m.PrefetchCount), ch.prefetchSkewed || got || len(ch.uncommitted) > 0
		} else {
			ch.consumerPrefetch = int(m.PrefetchCount)
		}
	case *wire.BasicRecover, *wire.BasicRecoverAsync:
		ch.unacked = nil
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.TxSelect:
		ch.transactional = true
	case *wire.TxCommit:
		ch.uncommitted, ch.uncommittedPublishes, ch.outlivedQueue = nil, false, false
	case *wire.BasicPublish:
		ch.uncommittedPublishes = ch.transactional
	case *wire.TxRollback:
		ch.uncommittedPublishes, ch.outlivedQueue = false, false
		ch.unacked, ch.uncommitted = append(ch.uncommitted, ch.unacked...), nil
		slices.SortStableFunc(ch.unacked, func(a, b delivery) int {
			return cmp.Or(cmp.Compare(a.upTo, b.upTo), cmp.Compare(a.queue, b.queue), cmp.Compare(a.tag, b.tag))
		})
	}
}

// abandon notes what channels that end together do to their queues.
func (v *view) abandon(channels ...*channelView) {
	holders := map[*queueView]*wire.BasicConsume{}
	consuming := map[*queueView]*channelView{}
	for _, ch := range channels {
		if ch == nil {
			continue
		}
		for _, k := range ch.consumers {
			if q := v.queues[k.Queue]; q != nil {
				q.passedOn = q.passedOn || cmp.Or(consuming[q], ch) != ch
				consuming[q] = ch
			}
		}
		for _, d := range slices.Concat(ch.unacked, ch.uncommitted) {
			if !d.from.quorum() {
				continue
			}
			other, several := holders[d.from]
			d.from.mingled = d.from.mingled || several && (d.got() || d.to != other)
			holders[d.from], v.abandoned = d.to, true
		}
	}
}

func (v *view) forgetQueue(name string) {
	v.gone[name] = v.queues[name]
	delete(v.queues, name)
	for _, ch := range v.channels {
		ch.outlivedQueue = ch.uncommittedPublishes
	}
}

// settle returns the tag that p stands for, and forgets what that settles.
// Deliveries that raced are settled together, since their tags are in no fixed order.
func (ch *channelView) settle(p pick, multiple, refused bool) (tag uint64) {
	switch {
	case p == pickSettled && ch.settledTag > 0:
		return ch.settledTag
	case p == pickZero:
	case p < 0 || len(ch.unacked) == 0:
		return ch.lastTag + 100
	default:
		picked := ch.unacked[int(p)%len(ch.unacked)]
		tag = picked.tag
		for _, d := range ch.unacked {
			if multiple && d.upTo == picked.upTo {
				tag = max(tag, d.tag)
			}
		}
	}
	ch.unacked = slices.DeleteFunc(ch.unacked, func(d delivery) bool {
		covered := d.tag == tag || multiple && (tag == 0 || d.tag < tag)
		if covered {
			if ch.settledTag, d.refused = d.tag, refused; ch.transactional {
				ch.uncommitted = append(ch.uncommitted, d)
			}
		}
		return covered
	})
	return tag
}
