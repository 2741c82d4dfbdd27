package differential_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// rules is every way in which the brokers may differ. Each looks both at what the
// client did and at what came of it.
var rules = []*rule{
	{name: "Headers", alike: func(_ *difference, leveret, rabbit string) bool { return sortHeaders(leveret) == rabbit }},
	{name: "`routing-keys` in `x-death`", alike: sameKeysInAnotherOrder},
	{name: "Expiry", alike: func(d *difference, leveret, rabbit string) bool {
		both := func(q *queueView) bool { return q.limited() && q.argument("x-message-ttl") == "0" }
		reasons := strings.NewReplacer("S'maxlen'", "S'expired'")
		return strings.Contains(rabbit, "S'maxlen'") && reasons.Replace(sortHeaders(leveret)) == reasons.Replace(rabbit) &&
			slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(d.after.queues)), maps.Values(d.after.gone)), both)
	}},
	{name: "A dead letter's delivery count", alike: func(d *difference, leveret, rabbit string) bool {
		return d.after.abandoned && d.source(rabbit).quorum() && says([]string{rabbit}, "x-last-death-queue:", " Redelivered", "x-delivery-count:") &&
			sameButForRedelivery(leveret, rabbit)
	}},
	{name: "Things that happen at once", alike: func(d *difference, leveret, rabbit string) bool {
		q := d.source(rabbit)
		return q != nil && q.passedOn && (q.quorum() || q.argument("x-single-active-consumer") == "true") &&
			strings.Contains(rabbit, " Redelivered") && sameButForRedelivery(leveret, rabbit)
	}},
	{name: "The text of a close", alike: sameCause},
	{name: "Counts in replies and in the API", alike: countsFormerConsumers},

	{name: "Transactions", parts: func(d *difference) bool {
		return says(d.leveret, "transaction not committed") && says(d.rabbit, "partial tx completion")
	}},
	{name: "A queue deleted during a transaction", parts: func(d *difference) bool {
		ch := d.before.channels[d.step.at]
		return first[*wire.TxCommit](d.step) != nil && ch != nil && ch.outlivedQueue && !says(d.leveret, "connection.close")
	}},
	{name: "A queue deleted and declared again", parts: func(d *difference) bool { return d.after.retyped && says(d.rabbit, "ReplyCode=541") }},
	{name: "Declaring a direct reply-to address", parts: func(d *difference) bool {
		ch := d.before.channels[d.step.at]
		return ch != nil && slices.ContainsFunc(sortedKeys(ch.consumers), func(tag string) bool { return ch.consumers[tag].Queue == replyQueue }) &&
			!says(d.leveret, ".close ") && first[*wire.QueueDeclare](d.step) != nil && says(d.rabbit, "no queue '"+replyQueue+".")
	}},
	{name: "Binding or purging a direct reply-to address", parts: func(d *difference) bool {
		return (first[*wire.QueueBind](d.step) != nil || first[*wire.QueuePurge](d.step) != nil) &&
			says(d.leveret, "no queue '"+replyQueue+".") && !says(d.rabbit, ".close ")
	}},
	{name: "A `channel.close-ok` on a channel that is not open", parts: func(d *difference) bool {
		return d.step.stray != nil && first[*wire.ChannelCloseOk](d.step) != nil && !says(d.leveret, ".close ") && says(d.rabbit, "ReplyCode=504")
	}},
	{name: "An unknown type for a server-named queue", parts: func(d *difference) bool {
		return says(d.leveret, "invalid arg 'x-queue-type' for queue 'amq.gen-") && says(d.rabbit, "ReplyCode=541")
	}},
	// A script cannot foresee the close that a mistake brings, and so cannot leave out its race.
	{name: "Things that happen at once", parts: func(d *difference) bool {
		others := slices.ContainsFunc(slices.Concat(d.leveret, d.rabbit), func(line string) bool { return d.source(line) == nil && !strings.HasPrefix(line, "queue ") })
		return !others && d.after.channels[d.step.at] == nil && d.before.endingRaces(d.step.at, d.closedConnection)
	}},
	{name: "Things that happen at once", parts: func(d *difference) bool {
		return d.onlyDeliveries(func(line string) bool {
			// They were given back together, and have come again or as dead letters.
			name, again := d.source(line).Queue, strings.Contains(line, " Redelivered ")
			mingled := func(q *queueView) bool { return q != nil && (q.mingled || q.passedOn && q.quorum()) }
			died := diedOfDeliveries.FindStringSubmatch(line)
			return again && mingled(d.after.queues[name]) || died != nil && mingled(d.after.queues[died[1]])
		})
	}},
	{name: "Things that happen at once", parts: interleavesOtherwise},
	{name: "Expiry", parts: expiredBehindTheHead},
	{name: "Setting both prefetch limits", parts: func(d *difference) bool {
		return d.deliversMoreOn(d.rabbit, func(ch *channelView) bool { return ch.prefetchErased })
	}},
	{name: "A channel's prefetch, set late", parts: func(d *difference) bool {
		skewed := func(ch *channelView) bool { return ch.prefetchSkewed }
		return d.deliversMoreOn(d.leveret, skewed) || d.deliversMoreOn(d.rabbit, skewed)
	}},
	{name: "Delivery limit and count", parts: func(d *difference) bool {
		return d.declares("x-delivery-limit") && (says(d.leveret, "arg 'x-delivery-limit'") || says(d.rabbit, "'x-delivery-limit'", "rabbit_classic_queue"))
	}},

	{name: "Channel prefetch, `x-max-priority`, deleting if empty or if unused", parts: func(d *difference) bool {
		return says(d.rabbit, "ReplyCode=540", "does not support global qos") || says(d.rabbit, "ReplyCode=540", "flag set are not supported by quorum queues") ||
			says(d.rabbit, "invalid arg 'x-max-priority'", "rabbit_quorum_queue") ||
			says(d.leveret, "inequivalent arg 'x-max-priority'") && d.queue().quorum() ||
			slices.ContainsFunc(d.rabbit, func(line string) bool { return d.source(line).quorum() }) && d.deliversMoreOn(d.rabbit, func(ch *channelView) bool { return ch.prefetch > 0 })
	}},
	{name: "Requeued messages", parts: func(d *difference) bool {
		return d.onlyDeliveries(func(line string) bool {
			return d.source(line).singleActiveQuorum() && strings.Contains(line, " Redelivered ")
		})
	}},
	{name: "Priorities without `x-max-priority`", parts: func(d *difference) bool {
		return d.onlyDeliveries(func(line string) bool { return d.source(line).quorum() }) && slices.ContainsFunc(slices.Concat(d.whole, d.rabbitsWhole), highPriority.MatchString)
	}},
	{name: "Length limits", parts: func(d *difference) bool {
		return slices.ContainsFunc(sortedKeys(d.after.queues), func(name string) bool {
			q := d.after.queues[name]
			return q.quorum() && q.limited() && strings.HasPrefix(q.argument("x-overflow"), "reject-publish") && d.reaches(name)
		})
	}},
	{name: "A single active consumer that was to give way", parts: heldBackForNobody},
	{name: "An exclusive consumer", parts: func(d *difference) bool { return d.queue().quorum() && says(d.leveret, "in exclusive use") }},
	{name: "`basic.get` under a single active consumer", parts: func(d *difference) bool {
		return d.queue().quorum() && says(d.rabbit, "ReplyCode=405", "single active consumer")
	}},
}

// says reports that one of the lines has all of the parts.
func says(lines []string, parts ...string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

// queue returns the queue that the step is about, as it was before, or nil.
func (d *difference) queue() *queueView {
	ch := d.before.channels[d.step.at]
	if ch == nil {
		ch = new(channelView)
	}
	switch m := d.step.acts[len(d.step.acts)-1].method.(type) {
	case *wire.QueueDeclare:
		return d.before.queues[lineBreaks.Replace(m.Queue)]
	case *wire.BasicConsume:
		return d.before.queues[ch.queueName(m.Queue)]
	case *wire.BasicGet:
		return d.before.queues[ch.queueName(m.Queue)]
	}
	return nil
}

var redelivery = regexp.MustCompile(` Redelivered|x-delivery-count:l'\d+'`)

var separators = strings.NewReplacer(" ¦ ", "", " Headers=«»", "")

func sameButForRedelivery(leveret, rabbit string) bool {
	bare := func(line string) string { return separators.Replace(redelivery.ReplaceAllString(line, "")) }
	return bare(sortHeaders(leveret)) == bare(rabbit)
}

var diedOfDeliveries = regexp.MustCompile(`x-last-death-queue:S'([^']*)' ¦ x-last-death-reason:S'delivery_limit'`)

var highPriority = regexp.MustCompile(` Priority=(5|255)\b`)

// source returns the queue that a line shows a message from, or nil.
func (d *difference) source(line string) *queueView {
	if strings.Contains(line, " basic.get-ok ") {
		return d.queue()
	}
	if strings.Contains(line, " basic.deliver ") {
		return d.before.queues[line[strings.LastIndex(line, " ")+1:]]
	}
	return nil
}

// onlyDeliveries reports that each side has as many lines, and all are such messages.
func (d *difference) onlyDeliveries(such func(line string) bool) bool {
	return len(d.leveret) == len(d.rabbit) && !slices.ContainsFunc(slices.Concat(d.leveret, d.rabbit), func(line string) bool {
		return d.source(line) == nil || !such(line)
	})
}

// reaches reports that the brokers differ on what a queue holds or has dropped, or on a nack.
func (d *difference) reaches(queue string) bool {
	shown := slices.ContainsFunc(slices.Concat(d.leveret, d.rabbit), func(line string) bool { return d.source(line) == d.before.queues[queue] && d.source(line) != nil })
	return shown || says(d.leveret, "x-last-death-queue:S'"+queue+"'") || says(d.leveret, "queue "+queue+" has") ||
		says(d.leveret, "nack of publish") || says(d.leveret, "transaction not committed: queue '"+queue)
}

var consumerOfLine = regexp.MustCompile(`^.*ConsumerTag="\S*"`)

// interleavesOtherwise is every consumer getting the same messages in the same order, but a
// quorum queue sending one its share before another of the same channel.
func interleavesOtherwise(d *difference) bool {
	byConsumer := func(lines []string) (all []string) {
		for _, line := range lines {
			all = append(all, sortHeaders(line))
		}
		slices.SortStableFunc(all, func(a, b string) int {
			return strings.Compare(consumerOfLine.FindString(a), consumerOfLine.FindString(b))
		})
		return slices.DeleteFunc(all, func(line string) bool { return d.source(line) == nil })
	}
	return d.onlyDeliveries(func(line string) bool { return d.source(line).quorum() }) && slices.Equal(byConsumer(d.whole), byConsumer(d.rabbitsWhole))
}

func (q *queueView) singleActiveQuorum() bool {
	return q.quorum() && q.argument("x-single-active-consumer") == "true"
}

// heldBackForNobody is RabbitMQ sending nothing to the active consumer of a quorum
// queue, for the sake of a rival that has gone.
func heldBackForNobody(d *difference) bool {
	for name, q := range d.before.queues {
		if q.singleActiveQuorum() && d.after.rankedConsumers && d.confinedTo(name) && says(d.leveret, " basic.deliver ") && !says(d.rabbit, " basic.deliver ") {
			return true
		}
	}
	return false
}

// confinedTo reports that every line is a delivery from the queue, or its counts.
func (d *difference) confinedTo(queue string) bool {
	return !slices.ContainsFunc(slices.Concat(d.leveret, d.rabbit), func(line string) bool {
		return !strings.HasSuffix(line, " from "+queue) && !strings.HasPrefix(line, "queue "+queue+" has")
	})
}

func (d *difference) declares(argument string) (given bool) {
	if m := first[*wire.QueueDeclare](d.step); m != nil {
		_, given = m.Arguments.Get(argument)
	}
	return given
}

// deliversMoreOn reports that one side has more deliveries than the other on such a channel.
func (d *difference) deliversMoreOn(side []string, such func(*channelView) bool) bool {
	count := func(lines []string, at place) (n int) {
		for _, line := range lines {
			if strings.HasPrefix(line, at.String()+" basic.deliver") {
				n++
			}
		}
		return n
	}
	for at, ch := range d.after.channels {
		if such(ch) && 2*count(side, at) > count(d.leveret, at)+count(d.rabbit, at) {
			return true
		}
	}
	return false
}

var deathKeys = regexp.MustCompile(`routing-keys:\[(.*?)\]`)

// sameKeysInAnotherOrder is RabbitMQ taking the first of two equal keys for the one from BCC,
// or a dead-letter routing key for it, which leaves none.
func sameKeysInAnotherOrder(d *difference, leveret, rabbit string) bool {
	sorted := func(line string) string {
		return deathKeys.ReplaceAllStringFunc(sortHeaders(line), func(found string) string {
			return fmt.Sprint(slices.Sorted(strings.SplitSeq(deathKeys.FindStringSubmatch(found)[1], ", ")))
		})
	}
	if strings.Contains(rabbit, "routing-keys:[]") {
		sorted = func(line string) string { return deathKeys.ReplaceAllString(sortHeaders(line), "") }
	}
	return d.after.blindCopies && strings.Contains(rabbit, "routing-keys:") && sorted(leveret) == sorted(rabbit)
}

type counts struct {
	queue            string
	ready, consumers int
}

// countsIn reads a probe's line, or a declare-ok's.
func countsIn(line string) (c counts, ok bool) {
	if _, err := fmt.Sscanf(line, "queue %s has %d ready and %d consumers", &c.queue, &c.ready, &c.consumers); err == nil {
		return c, true
	}
	_, rest, ok := strings.Cut(line, " queue.declare-ok ")
	for field := range strings.FieldsSeq(rest) {
		_, _ = fmt.Sscanf(field, "Queue=%q", &c.queue) // each field fits one of these
		_, _ = fmt.Sscanf(field, "MessageCount=%d", &c.ready)
		_, _ = fmt.Sscanf(field, "ConsumerCount=%d", &c.consumers)
	}
	return c, ok
}

// countsFormerConsumers is RabbitMQ counting, among a quorum queue's consumers, a get or
// a cancelled consumer that has something unacked, or not counting those that stand by.
func countsFormerConsumers(d *difference, leveret, rabbit string) bool {
	ours, ok := countsIn(leveret)
	theirs, also := countsIn(rabbit)
	if !ok || !also || ours.queue != theirs.queue || ours.ready != theirs.ready || !d.after.queues[ours.queue].quorum() {
		return false
	}
	if d.after.queues[ours.queue].singleActiveQuorum() {
		ours.consumers = min(ours.consumers, 1)
	}
	former := 0
	if first[*wire.BasicGet](d.step) != nil {
		former++
	}
	for _, ch := range d.after.channels {
		for _, held := range slices.Concat(ch.unacked, ch.uncommitted) {
			if held.queue == ours.queue && (held.got() || ch.consumers[held.to.ConsumerTag] != held.to) {
				former++
			}
		}
	}
	return theirs.consumers >= ours.consumers && theirs.consumers <= ours.consumers+former
}

// expiredBehindTheHead is RabbitMQ still holding, behind others, a message that has expired.
func expiredBehindTheHead(d *difference) bool {
	if !d.after.expiring {
		return false
	}
	for _, line := range d.rabbit {
		if theirs, ok := countsIn(line); ok && theirs.ready > 1 && slices.ContainsFunc(d.leveret, func(line string) bool {
			ours, _ := countsIn(line)
			return ours.queue == theirs.queue && ours.ready > 0 && ours.ready < theirs.ready
		}) {
			return true
		}
	}
	return false
}
