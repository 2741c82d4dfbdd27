package soak_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// tick is how often clients act.
const tick = 100 * time.Millisecond

// sending waits for about a tick, and reports whether to send more.
func (l *life) sending() bool { return l.pause(tick/2+rand.N(tick)) && !l.draining.Load() }

// publish sends the flow's messages at its rate. It begins with those that the
// last life left unanswered, as a careful publisher does.
func (l *life) publish(conn *amqp.Connection, f *flow) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	send := l.sendConfirmed
	if f.transacted {
		send, err = l.sendTransaction, ch.Tx()
	} else if err = ch.Confirm(false); err == nil {
		l.note(f.unanswered, func(m *message) { m.resent++ })
		err = send(ch, f, f.unanswered)
	}
	for owed, last := 1.0, time.Now(); err == nil; last = time.Now() {
		if owed >= 1 {
			err = send(ch, f, l.add(f, int(owed)))
		}
		if !l.sending() {
			break
		}
		owed += min(time.Since(last).Seconds(), 1)*f.rate - float64(int(owed))
	}
	return err
}

func (l *life) sendConfirmed(ch *amqp.Channel, f *flow, batch []*message) error {
	f.unanswered = batch
	if f.deduplicated {
		batch = append(f.answered, batch...)
	}
	confirms := make([]*amqp.DeferredConfirmation, len(batch))
	for i, m := range batch {
		var err error
		if confirms[i], err = f.send(ch, m); err != nil {
			return err
		}
	}
	for i, m := range batch {
		if !confirms[i].Wait() {
			return fmt.Errorf("message %d was not confirmed", m.number)
		}
		l.note(batch[i:i+1], func(m *message) { m.outcome = confirmed })
	}
	f.answered, f.unanswered = f.unanswered, nil
	return nil
}

func (l *life) sendTransaction(ch *amqp.Channel, f *flow, batch []*message) error {
	end, result := ch.TxCommit, confirmed
	if rand.N(6) == 0 {
		end, result = ch.TxRollback, rolledBack
		l.note(batch, func(m *message) { m.outcome = rolledBack })
	}
	for _, m := range batch {
		if _, err := f.send(ch, m); err != nil {
			return err
		}
	}
	if err := end(); err != nil {
		return err
	}
	l.note(batch, func(m *message) { m.outcome = result })
	return nil
}

func (l *life) away(k *sink) bool {
	return k.away != nil && !l.draining.Load() && k.away(time.Since(l.began))
}

// consume takes the sink's messages on one channel after another. Each closes
// with whatever it has been sent and has not come to.
func (l *life) consume(conn *amqp.Connection, f *flow, k *sink) error {
	for l.pause(tick / 4) {
		if l.away(k) {
			continue
		}
		ch, err := conn.Channel()
		if err == nil && k.transacted {
			err = ch.Tx()
		}
		if err == nil {
			err = errors.Join(ch.Qos(1<<rand.N(6)*16, 0, false), l.consumeAWhile(ch, f, k), ch.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *life) consumeAWhile(ch *amqp.Channel, f *flow, k *sink) error {
	deliveries, err := ch.Consume(k.queue, "", false, true, false, false, nil)
	for enough := time.After(tick + rand.N(l.cycle/4)); err == nil && !l.away(k); {
		select {
		case <-enough:
			return nil
		case <-l.ctx.Done():
			return nil
		case d, open := <-deliveries:
			if !open {
				return errors.New("the consumer was cancelled")
			}
			m := l.receive(f, k, &d)
			if m != nil && k.settle != nil {
				err = k.settle(m, &d)
			} else if err = d.Ack(false); err == nil && m != nil && k.transacted {
				if err = ch.TxCommit(); err == nil {
					l.note([]*message{m}, func(m *message) { k.copies[m.number].buried = true })
				}
			}
		}
	}
	return err
}

// call makes requests and serves them, with replies by direct reply-to and through a queue.
func (l *life) call(conn *amqp.Connection) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	const service, direct, queue = "service", "amq.rabbitmq.reply-to", "replies"
	inbox := map[string]<-chan amqp.Delivery{}
	for _, name := range []string{service, direct, queue} {
		if name != direct {
			_, err = ch.QueueDeclare(name, false, false, true, false, nil)
		}
		if err == nil {
			inbox[name], err = ch.Consume(name, "", true, false, false, false, nil)
		}
		if err != nil {
			return err
		}
	}
	pass := func(key, arrivesAt string, p amqp.Publishing) (amqp.Delivery, error) {
		if err := ch.Publish("", key, false, false, p); err != nil {
			return amqp.Delivery{}, err
		}
		return awaitBody(inbox[arrivesAt], p.Body)
	}
	for n := 0; n == 0 || l.sending(); n++ {
		replyTo := []string{direct, queue}[n%2]
		request, err := pass(service, service, amqp.Publishing{ReplyTo: replyTo, Body: bt.Body(n, 100)})
		if err == nil {
			_, err = pass(request.ReplyTo, replyTo, amqp.Publishing{Body: bt.Body(n, 200)})
		}
		if err != nil {
			return err
		}
		l.calls.Add(1)
	}
	return nil
}

func awaitBody(deliveries <-chan amqp.Delivery, body []byte) (d amqp.Delivery, err error) {
	select {
	case d = <-deliveries:
	case <-time.After(bt.Patience):
	}
	if !bytes.Equal(d.Body, body) {
		err = fmt.Errorf("waited for %.20q, and got %.20q", body, d.Body)
	}
	return d, err
}

// visit is a stream of short-lived clients.
func (l *life) visit(*amqp.Connection) error {
	for n := 0; n == 0 || l.sending(); n++ {
		if err := l.visitOnce(fmt.Sprintf("visit.%d.%d", l.number, n), n); err != nil {
			return err
		}
		l.visits.Add(1)
	}
	return nil
}

// visitOnce makes a queue and an exchange whose names are never used again, and
// leaves with a message unacked, politely or not. The broker must clear all that away.
func (l *life) visitOnce(name string, n int) error {
	socket, err := net.Dial("tcp", l.broker.Addr())
	if err != nil {
		return err
	}
	defer socket.Close()
	conn, err := amqp.DialConfig(l.broker.URI().String(), amqp.Config{Dial: func(_, _ string) (net.Conn, error) { return socket, nil }})
	if err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	// The expiry is also for a queue that a kill has left behind.
	exclusive, autoDelete, expires := n%3 == 0, n%3 == 1, amqp.Table{"x-expires": visitExpiry.Milliseconds()}
	if n%3 == 2 {
		expires["x-dedup-window"] = 1000
	}
	// Nothing is awaited before the consumer is there, so that a pause cannot let the queue expire.
	_, err = ch.QueueDeclare(name, !exclusive, autoDelete, exclusive, true, expires)
	deliveries, failed := ch.Consume(name, "", false, false, false, true, nil)
	body := bt.Body(n, 300)
	if err = errors.Join(err, failed,
		ch.ExchangeDeclare(name, "topic", false, true, false, false, nil),
		ch.QueueBind(name, name+".#", name, false, nil),
		ch.Publish(name, name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: name, Body: body}),
	); err != nil {
		return err
	}
	if _, err = awaitBody(deliveries, body); err != nil || n%2 == 0 {
		return err
	}
	return conn.Close()
}

const visitExpiry = 2 * time.Second

// operate looks at the broker as an operator's tools do, and puts lost messages back.
func (l *life) operate(*amqp.Connection) error {
	pages := []string{
		"/api/overview?lengths_age=600&lengths_incr=5", "/api/queues", "/api/connections", "/api/channels", "/api/exchanges",
		"/api/queues/%2F/backlog/messages?from=1000", "/api/queues/%2F/plain?msg_rates_age=3600&msg_rates_incr=60",
		"/api/lost", "/api/definitions", "/api/doctor", "/api/capacity", "/metrics/per-object",
	}
	for n := 0; l.pause(max(tick/2, l.cycle/120)); n++ {
		if _, err := bt.Request(l.httpAddr, http.MethodGet, pages[int(l.polls.Load())%len(pages)], ""); err != nil {
			return err
		}
		if l.polls.Add(1); n%8 == 0 || l.draining.Load() {
			answer, err := bt.Request(l.httpAddr, http.MethodPost, "/api/lost/%2F/replay?source=careless", `{"to_queue": "found"}`)
			if err != nil || !bytes.Contains(answer, []byte(`"done":true`)) {
				return errors.Join(err, fmt.Errorf("the replay answered %s", answer))
			}
			l.replays.Add(1)
		}
	}
	return nil
}
