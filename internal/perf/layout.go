package perf

import (
	"fmt"
	"strconv"

	"github.com/leveret-mq/leveret/internal/wire"
)

// layout is a shape worked out in full: the names, who sends to whom, and the
// lane of every message.
//
// A publisher goes round its slots, one for each of its queues at each
// priority, so its message n is in slot n % slots. Each slot is one lane. The
// lanes of a queue are numbered together, so that a consumer finds one by
// subtraction. The queues of a fan-out all have the same lanes.
type layout struct {
	*Shape
	exchange string
	queues   []queueLayout
	slots    [][]int // The lane of each slot of each publisher.
	lanes    []lane
}

type queueLayout struct {
	name             string
	firstLane, lanes int
}

type lane struct {
	publisher, slot int
	queue           int // For a fan-out, the first.
	priority        uint8
}

func newLayout(exchange string, s *Shape) *layout {
	l := &layout{Shape: s, exchange: exchange, slots: make([][]int, s.Publishers)}
	for q := range s.Queues {
		queue := queueLayout{name: queueName(exchange, q), firstLane: len(l.lanes)}
		if s.Exchange == fanout && q > 0 {
			queue.firstLane = 0
		} else {
			l.addLanes(q)
		}
		queue.lanes = len(l.lanes) - queue.firstLane
		l.queues = append(l.queues, queue)
	}
	return l
}

func (l *layout) addLanes(queue int) {
	first, step := 0, 1
	if l.Exchange == direct {
		first, step = queue%l.Publishers, l.Queues
		if l.Queues > l.Publishers {
			step = l.Publishers
		}
	}
	for p := first; p < l.Publishers; p += step {
		for priority := range l.levels() {
			l.lanes = append(l.lanes, lane{p, len(l.slots[p]), queue, uint8(priority)})
			l.slots[p] = append(l.slots[p], len(l.lanes)-1)
		}
	}
}

func queueName(exchange string, i int) string { return exchange + "." + strconv.Itoa(i) }

// bindingsPerQueue is how many bindings lead to each queue.
func (s *Shape) bindingsPerQueue() int { return max(1, s.Bindings/s.Queues) }

// route returns the key and headers that match binding i and no other. That
// binding leads to queue i % Queues.
func (l *layout) route(i int) (key string, table wire.Table) {
	switch l.Exchange {
	case direct:
		return strconv.Itoa(i), nil
	case topic:
		return fmt.Sprintf("shop%d.order.created", i), nil
	case headers:
		// Neither header alone tells the bindings apart.
		const kinds = 25
		return "", table.
			AppendString("region", "region"+strconv.Itoa(i/kinds)).
			AppendString("kind", "kind"+strconv.Itoa(i%kinds))
	}
	return "", nil
}

// binding returns the method that makes binding i.
func (l *layout) binding(i int) *wire.QueueBind {
	b := &wire.QueueBind{Exchange: l.exchange, Queue: l.entrance(i % l.Queues)}
	b.RoutingKey, b.Arguments = l.route(i)
	switch l.Exchange {
	case topic:
		patterns := [...]string{"shop%d.*.created", "shop%d.order.*", "shop%d.#"}
		b.RoutingKey = fmt.Sprintf(patterns[i%len(patterns)], i)
	case headers:
		b.Arguments = b.Arguments.AppendString("x-match", "all")
	}
	return b
}

// entrance names the queue where messages for a queue arrive first.
func (l *layout) entrance(queue int) string {
	if l.Delay > 0 {
		return l.queues[queue].name + ".delay"
	}
	return l.queues[queue].name
}

// period is how many messages a publisher sends before its routes repeat.
func (l *layout) period(publisher int) int {
	return len(l.slots[publisher]) * l.bindingsPerQueue()
}

// destination returns the binding and priority of a publisher's message n.
func (l *layout) destination(publisher, n int) (binding int, priority uint8) {
	slots := l.slots[publisher]
	lane := l.lanes[slots[n%len(slots)]]
	return lane.queue + n/len(slots)%l.bindingsPerQueue()*l.Queues, lane.priority
}

// origin returns who sent the message of a stamp, and its number there.
func (l *layout) origin(s stamp) (publisher int, n int64) {
	lane := &l.lanes[s.lane()]
	return lane.publisher, s.sequence()*int64(len(l.slots[lane.publisher])) + int64(lane.slot)
}

// expected is the tally of what a queue gets when each publisher has sent so many.
func (l *layout) expected(queue int, sent []int64) tally {
	var t tally
	q := l.queues[queue]
	for i := q.firstLane; i < q.firstLane+q.lanes; i++ {
		lane := l.lanes[i]
		t.add(laneTally(i, share(sent[lane.publisher], len(l.slots[lane.publisher]), lane.slot)))
	}
	return t
}
