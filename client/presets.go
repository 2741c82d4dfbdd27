package client

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

const deadLetterExchange = "x-dead-letter-exchange"

// BaseTemplate is the topology for a service: a direct exchange that routes the
// keys to the work queue, and keeps whatever else it is sent.
//
//	NAME ── keys ──▶ work
//	  └── anything else ──▶ NAME.alternate ──▶ NAME.strays
//
// A stray has reached a queue, so its publish is confirmed, not returned.
// Without keys, the work queue is bound by its own name.
func BaseTemplate(name string, work Queue, keys ...string) Topology {
	alternate, strays := name+".alternate", name+".strays"
	t := Topology{
		Exchange{Name: alternate, Type: Fanout, Internal: true, Transient: true},
		Queue{Name: strays, Quorum: work.Quorum},
		Binding{Exchange: alternate, Queue: strays},
		Exchange{Name: name, Alternate: alternate},
		work,
	}
	if len(keys) == 0 {
		keys = []string{work.Name}
	}
	for _, key := range keys {
		t = append(t, Binding{Exchange: name, Key: key, Queue: work.Name})
	}
	return t
}

// DelayQueue is a queue that holds each message for delay, and then moves it to
// the queue named target.
func DelayQueue(name string, delay time.Duration, target string) Queue {
	return Queue{Name: name}.delaying(delay, target)
}

// PrivateQueue is an exclusive queue whose name is prefix and a random suffix,
// for a process that wants its own copy of a broadcast. It comes back under the
// same name after a reconnect, without the messages sent in between.
func PrivateQueue(prefix string) Queue {
	return Queue{Name: prefix + "." + rand.Text(), Exclusive: true, Transient: true}
}

// WithDeadLetters adds the queue NAME.dead, which takes the messages that a
// handler gives up on, that expire, or that a length limit pushes out.
func (q Queue) WithDeadLetters() Queue {
	q.deadLetters = true
	return q
}

// DeadLetterQueue returns the name of the queue that [Queue.WithDeadLetters] adds.
func (q Queue) DeadLetterQueue() string { return q.Name + ".dead" }

// WithRetries gives a message whose handler fails another attempt after each of
// the delays, and then makes it a dead letter. It implies [Queue.WithDeadLetters].
//
// The message waits on the broker, in a queue such as NAME.retry.10s, so it holds
// up no other and outlasts the worker. The worker's own client must declare the queue.
func (q Queue) WithRetries(delays ...time.Duration) Queue {
	q.retries = append([]time.Duration{}, delays...)
	return q.WithDeadLetters()
}

// WithPriorities makes the queue deliver by [Message.Priority], from highest down to 0.
func (q Queue) WithPriorities(highest uint8) Queue {
	q.Args = with(q.Args, "x-max-priority", int32(highest))
	return q
}

// WithDeduplication makes the queue confirm, but not store, a message whose id it
// has seen within the window. Make that longer than an outage may last.
//
// This is the one preset that needs Leveret. RabbitMQ ignores it.
func (q Queue) WithDeduplication(window time.Duration) Queue {
	q.Args = with(q.Args, "x-dedup-window", milliseconds(window))
	return q
}

func (q Queue) entities(to []entity) []entity {
	to = append(to, q)
	if q.deadLetters {
		to = append(to, q.companion(q.DeadLetterQueue()))
	}
	for _, delay := range slices.Compact(slices.Sorted(slices.Values(q.retries))) {
		to = append(to, q.companion(q.retryQueue(delay)).delaying(delay, q.Name))
	}
	return to
}

// companion is a queue that is as lasting as q.
func (q Queue) companion(name string) Queue {
	return Queue{Name: name, Quorum: q.Quorum, Transient: q.Transient, Exclusive: q.Exclusive}
}

func (q Queue) retryPrefix() string { return q.Name + ".retry." }

// retryQueue is named for its delay, so that a new list of delays adds queues
// instead of conflicting with those there. One delay a queue also means that
// messages expire in order, which RabbitMQ needs to release them on time.
func (q Queue) retryQueue(delay time.Duration) string {
	text := (time.Duration(milliseconds(delay)) * time.Millisecond).String()
	return q.retryPrefix() + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}

func (q Queue) delaying(delay time.Duration, target string) Queue {
	q.Args = with(q.Args, "x-message-ttl", milliseconds(delay))
	return q.deadLettersTo(target)
}

func (q Queue) deadLettersTo(target string) Queue {
	q.Args = with(with(q.Args, deadLetterExchange, ""), "x-dead-letter-routing-key", target)
	return q
}
