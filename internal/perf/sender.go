package perf

import (
	"context"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/perf/client"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// batchBytes is about what a connection writes at once. More saves few
	// system calls, and pushes the broker's data out of the cache.
	batchBytes = 256 << 10
	// tapeBytes is about what the batches of all publishers add up to.
	tapeBytes = 32 << 20
	// maxUnreadConfirms is how many acks surely fit in a socket's buffers, so that
	// a sender can leave them there until it needs them.
	maxUnreadConfirms = 5000
	// minSleep lets messages gather into batches at high fixed rates.
	minSleep = 20 * time.Microsecond
)

// A publisher is one channel of a sender.
type publisher struct {
	id     int
	tape   *tape
	commit []byte // The frame of tx.commit.
	flow   *flow
	quota  int64 // How many messages to send in all.
	confirms
	news bool // It is in its sender's touched.
}

// A sender is a connection of publishers.
//
// When it waits for confirms or commits and is not keeping to a schedule, one
// goroutine writes until the windows are full and then reads. Otherwise a second
// goroutine listens all the time.
type sender struct {
	*traffic
	conn       *client.Conn
	publishers []publisher

	// The writer's.
	runs      net.Buffers
	unwritten int64 // The messages in runs.

	// The reader's.
	touched []*publisher
	dues    []time.Duration
	heard   chan struct{} // Signals confirms to the writer; nil if it reads them itself.
}

// openSender connects n publishers, numbered from first.
func (t *traffic) openSender(first, n int) (*sender, error) {
	conn, err := t.dial(n)
	if err != nil {
		return nil, err
	}
	s := &sender{traffic: t, conn: conn, publishers: make([]publisher, n)}
	if t.unsettled() == 0 || t.Confirm*n > maxUnreadConfirms || t.Rate > 0 {
		s.heard = make(chan struct{}, 1)
	}
	for i := range s.publishers {
		p, channel := &s.publishers[i], uint16(i+1)
		p.id = first + i
		p.flow = t.flows[p.id%len(t.flows)]
		p.tape = newTape(t.layout, p.id, channel, conn.FrameMax, min(batchBytes/n, tapeBytes/t.Publishers))
		switch {
		case t.Confirm > 0:
			err = conn.Call(channel, &wire.ConfirmSelect{})
		case t.Commit > 0:
			p.commit = wire.AppendMethod(nil, channel, &wire.TxCommit{})
			err = conn.Call(channel, &wire.TxSelect{})
		}
		if err != nil {
			return nil, err
		}
		t.steps.Add(1)
	}
	return s, nil
}

// send publishes until the quotas are met or the run stops, and returns when
// the broker has answered for all that it will.
func (s *sender) send() error {
	var pace *alarm
	if s.Rate > 0 {
		var err error
		if pace, err = newAlarm(); err != nil {
			return err
		}
		defer pace.close()
	}
	for s.ctx.Err() == nil {
		o, err := s.round()
		switch {
		case err != nil:
		case o.sent:
		case o.nextDue > 0:
			// Short enough to notice the end of the run, and confirms if they are awaited too.
			limit := 100 * time.Millisecond
			if o.unsettled {
				limit = 5 * minSleep
			}
			err = pace.sleep(min(max(o.nextDue, minSleep), limit))
		case o.unsettled:
			err = s.awaitBroker()
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(s.ctx)
}

// outcome is what a round did, and what the publishers that sent nothing wait for.
type outcome struct {
	sent      bool
	unsettled bool          // Some wait for the broker's answer.
	nextDue   time.Duration // If above zero, some wait so long for their schedule.
}

// round sends a batch for each publisher that may send.
func (s *sender) round() (o outcome, err error) {
	var now time.Duration
	if s.Rate > 0 {
		now = s.schedule.now()
	}
	stopping := s.stopping.Load()
	for i := range s.publishers {
		p := &s.publishers[i]
		sent := p.sent.Load()
		if stopping {
			commit := int64(max(1, s.Commit))
			p.quota = min(p.quota, (sent+commit-1)/commit*commit)
		}
		room, unsettled := s.room(p, sent)
		if room == 0 {
			o.unsettled = o.unsettled || unsettled
			continue
		}
		if s.Rate > 0 {
			if room = min(room, s.schedule.dueBy(p.id, now)-sent); room == 0 {
				if wait := s.schedule.due(p.id, sent) - now; o.nextDue == 0 || wait < o.nextDue {
					o.nextDue = wait
				}
				continue
			}
		}
		if err := s.add(p, int(room)); err != nil {
			return o, err
		}
		o.sent = true
	}
	return o, s.flush()
}

// room returns how many messages p may send at once, and whether the broker
// owes it an answer.
func (s *sender) room(p *publisher, sent int64) (n int64, unsettled bool) {
	n = min(p.quota-sent, int64(p.tape.batch))
	if s.unsettled() == 0 {
		return n, false
	}
	owed := sent - p.settled.Load()
	return min(n, int64(s.unsettled())-owed), owed > 0
}

// add puts n messages of p in the next write, once its flow has room for them.
func (s *sender) add(p *publisher, n int) error {
	if ticket := p.flow.take(n); !p.flow.reached(ticket) {
		if err := s.flush(); err != nil {
			return err
		}
		if err := p.flow.await(s.ctx, ticket); err != nil {
			return err
		}
	}
	s.runs = p.tape.next(s.runs, n)
	s.unwritten += int64(n)
	if sent := p.sent.Add(int64(n)); s.Commit > 0 && (sent%int64(s.Commit) == 0 || sent == p.quota) {
		s.runs = append(s.runs, p.commit)
	}
	return nil
}

func (s *sender) flush() error {
	if len(s.runs) == 0 {
		return nil
	}
	if s.conn.Write(s.runs...) != nil {
		// The socket is broken. Reading finds the broker's reason, if it gave one.
		for {
			if err := s.awaitBroker(); err != nil {
				return err
			}
		}
	}
	s.published.Add(s.unwritten)
	s.runs, s.unwritten = s.runs[:0], 0
	return nil
}

func (s *sender) awaitBroker() error {
	if s.heard == nil {
		return s.read()
	}
	select {
	case <-s.heard:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// read takes in what one read of the socket brings.
func (s *sender) read() error {
	if err := s.conn.Fill(); err != nil {
		return err
	}
	for typ, channel, payload := s.conn.Next(); typ != 0; typ, channel, payload = s.conn.Next() {
		if err := s.frame(typ, channel, payload); err != nil {
			return err
		}
	}
	if len(s.dues) > 0 {
		s.confirmLatency.record(s.schedule.now(), s.dues)
	}
	var n int64
	for _, p := range s.touched {
		n += p.share()
		p.news = false
	}
	s.touched, s.dues = s.touched[:0], s.dues[:0]
	s.confirmed.Add(n)
	select {
	case s.heard <- struct{}{}:
	default:
	}
	return nil
}

func (s *sender) frame(typ byte, channel uint16, payload []byte) error {
	if typ != wire.FrameMethod || channel == 0 || int(channel) > len(s.publishers) {
		return s.conn.Unasked(typ, payload)
	}
	p := &s.publishers[channel-1]
	if !p.news {
		p.news, s.touched = true, append(s.touched, p)
	}
	var each func(tag int64)
	if s.Rate > 0 {
		each = func(tag int64) { s.dues = append(s.dues, s.schedule.due(p.id, tag-1)) }
	}
	switch wire.PeekMethodID(payload) {
	case wire.IDBasicAck:
		tag, multiple, err := wire.ParseAck(payload)
		if err != nil {
			return err
		}
		return p.ack(int64(tag), multiple, each)
	case wire.IDTxCommitOk:
		// A publisher sends nothing between a commit and its answer.
		return p.ack(p.sent.Load(), true, each)
	}
	return s.conn.Unasked(typ, payload)
}
