package soak_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// ledger is what clients have sent, been told and received, and the promises that
// it shows broken. Its lock also guards the flows' messages and the sinks' receipts.
type ledger struct {
	bt.Findings

	mu     sync.Mutex
	killed []bool // for each life so far
}

// outcome is what a publisher knows of a message.
type outcome uint8

const (
	inDoubt outcome = iota
	confirmed
	rolledBack
)

type message struct {
	number, size int
	wait         time.Duration // its TTL or delay
	sent         time.Time
	life         int // in which it was first sent
	batch        int // the number of the first message sent with it
	priority     uint8
	transient    bool
	outcome      outcome
	resent       uint8 // for want of a confirm
}

// lane is what messages share if they must keep their order.
type lane struct {
	life     int
	priority uint8
}

// receipt is what became of one queue's copy of a message.
type receipt struct {
	deliveries int32
	life       int32 // of the last
	fresh      uint8 // deliveries that were not marked as repeats
	buried     bool  // its ack has been committed
}

func (l *ledger) life() int { return len(l.killed) - 1 }

func (l *ledger) beginLife() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.killed = append(l.killed, false)
	return l.life()
}

func (l *ledger) endLife(killed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.killed[l.life()] = killed
}

// add makes messages that are about to be sent.
func (l *ledger) add(f *flow, count int) []*message {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := len(f.messages)
	for i := range count {
		m := &message{number: first + i, size: 16 + rand.N(500), sent: time.Now(), life: l.life(), batch: first}
		if f.shape != nil {
			f.shape(m)
		}
		f.messages = append(f.messages, m)
	}
	for _, k := range f.sinks {
		k.copies = append(k.copies, make([]receipt, count)...)
	}
	return slices.Clone(f.messages[first:])
}

// note changes what is known of some messages.
func (l *ledger) note(messages []*message, change func(m *message)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range messages {
		change(m)
	}
}

// receive checks a delivery, and returns its message, or nil if nobody sent it there.
func (l *ledger) receive(f *flow, k *sink, d *amqp.Delivery) *message {
	number := bt.NumberOf(string(d.Body))
	l.mu.Lock()
	defer l.mu.Unlock()
	if d.Type != f.name || number < 0 || number >= len(f.messages) || len(d.Body) != f.messages[number].size || !k.expects(f.messages[number]) {
		l.Report("invented: %s delivered %.40q of %q", k.queue, d.Body, d.Type)
		return nil
	}
	m, r := f.messages[number], &k.copies[number]
	fault := func(kind string) {
		l.Report("%s: in life %d, %s delivered %+v, with the receipt %+v", kind, l.life(), k.queue, *m, *r)
	}
	if time.Since(m.sent) < m.wait {
		fault("early")
	}
	if r.buried {
		fault("undone")
	}
	if m.transient && m.life != l.life() && m.resent == 0 && k.args["x-queue-type"] == nil {
		fault("transient, yet kept")
	}
	if !d.Redelivered && r.deliveries > 0 {
		// Deduplication stops a second copy, unless a kill has undone the first.
		if undone := slices.Contains(l.killed[r.life:], true); max(r.fresh, 1) > m.resent || f.deduplicated && !undone {
			fault("doubled")
		}
	}
	if at := (lane{m.life, m.priority}); r.deliveries == 0 && !k.unordered && m.resent == 0 {
		if k.latest == nil {
			k.latest = map[lane]int{}
		}
		if k.latest[at] > number {
			fault(fmt.Sprint("out of order, after ", k.latest[at]))
		}
		k.latest[at] = number
	}
	if r.deliveries, r.life = r.deliveries+1, int32(l.life()); !d.Redelivered {
		r.fresh++
	}
	return m
}

func (k *sink) expects(m *message) bool {
	return m.outcome != rolledBack && (k.wants == nil || k.wants(m))
}

// audit looks for what is missing, once the broker is empty.
func (l *ledger) audit(flows []*flow) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range flows {
		for _, k := range f.sinks {
			kept := map[int]bool{} // transactions that outlived their broker
			for _, m := range f.messages {
				if r := k.copies[m.number]; f.transacted && r.deliveries > 0 && int(r.life) > m.life {
					kept[m.batch] = true
				}
			}
			// A restart takes the transient messages that are left, and those are the last of their life.
			overtaken := map[int]bool{l.life(): true}
			for _, m := range slices.Backward(f.messages) {
				switch r := k.copies[m.number]; {
				case r.deliveries > 0:
					overtaken[m.life] = overtaken[m.life] || int(r.life) == m.life
				case !k.expects(m):
				case kept[m.batch]:
					l.Report("torn: %s has part of the transaction of %+v", k.queue, *m)
				case m.outcome == confirmed && (!m.transient || overtaken[m.life] && m.resent == 0):
					l.Report("lost: %s never delivered %+v", k.queue, *m)
				}
			}
		}
	}
}

// table accounts for each queue's messages. Gone are the transient ones that a
// restart took, and those of transactions in doubt.
func (l *ledger) table(flows []*flow) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, n [5]int) {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t\n", name, n[0], n[1], n[2], n[3], n[4])
	}
	fmt.Fprintln(w, "queue\tsent\tarrived\tgone\tresent\trepeats\t")
	var total [5]int
	published := 0
	for _, f := range flows {
		published += len(f.messages)
		for _, k := range f.sinks {
			var sum [5]int
			for _, m := range f.messages {
				if r := k.copies[m.number]; k.expects(m) {
					arrived := min(int(r.deliveries), 1)
					for i, n := range [5]int{1, arrived, 1 - arrived, int(m.resent), int(r.deliveries) - arrived} {
						sum[i], total[i] = sum[i]+n, total[i]+n
					}
				}
			}
			row(k.queue, sum)
		}
	}
	row("all", total)
	_ = w.Flush() // a Builder takes everything
	kills := len(slices.DeleteFunc(slices.Clone(l.killed), func(killed bool) bool { return !killed }))
	return fmt.Sprintf("%s%d messages published, %d kills, %d clean stops", &text, published, kills, len(l.killed)-kills)
}
