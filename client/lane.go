package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sort"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// usualBodySize is a size that no broker's limit is expected to be below.
	usualBodySize = 256 << 10
	// mostStrikes is how often a message may be in flight when the broker closes
	// the connection over a fault, before it is taken to be that fault.
	mostStrikes = 3
)

// route says which lane a message takes.
type route struct {
	exchange string
	// stripe tells apart the lanes of one exchange, if order does not matter.
	stripe uint32
	// calls have lanes of their own, since a reply comes to the channel that asked.
	calls bool
	// unusual calls are kept apart, where a refusal cannot cost others their replies.
	unusual bool
}

// lane carries the messages for one exchange, in order, over one confirm channel
// after another. Every receipt that it is given is settled once, under mu.
//
// A broker objects to a message by closing its channel, without saying which
// message it means, and leaves the others in flight in doubt. So each exchange
// has its own lane, and a message that is unlike those accepted so far flies
// alone. If a channel closes all the same, those in doubt are resent alone, and
// the one that closes it again is refused.
//
// Publishers write to the channel themselves, under mu; that never blocks, thanks
// to socket. The lane's goroutine opens channels and collects the answers. It reads
// confirms from each message's DeferredConfirmation, because NotifyPublish reports
// a nack as an ack if the broker sends it early and then acks several at once.
type lane struct {
	publisher *publisher
	route     route
	wake      signal
	stop      context.CancelFunc

	mu       sync.Mutex
	ch       *channel            // nil between channels
	added    uint64              // how many messages there have been
	waiting  []*Receipt          // to be sent
	flying   []*Receipt          // sent on ch, oldest first
	byID     map[string]*Receipt // flying; a return names its message by id alone
	calls    map[string]*Receipt // sent on ch and not replied to, by correlation id
	alone    bool                // nothing may join the message in flight
	accepted precedent
	retired  bool
	unlogged []error // failures of PublishAsync, to be logged outside mu
}

// precedent is what the broker has shown that it takes on the current channel.
type precedent struct {
	exchange bool
	bodySize int
	userID   string
}

func (p *precedent) covers(m *Message) bool {
	return p.exchange && len(m.Body) <= max(p.bodySize, usualBodySize) && (m.UserID == "" || m.UserID == p.userID)
}

func (p *precedent) extend(m *Message) {
	p.exchange, p.bodySize = true, max(p.bodySize, len(m.Body))
	if m.UserID != "" {
		p.userID = m.UserID
	}
}

func startLane(p *publisher, to route) *lane {
	ctx, stop := context.WithCancel(p.client.life)
	l := &lane{publisher: p, route: to, wake: newSignal(), stop: stop, byID: map[string]*Receipt{}, calls: map[string]*Receipt{}}
	// The publisher refuses messages before the client stops starting goroutines.
	p.client.goroutines.start(func() { l.run(ctx) })
	return l
}

// unlock logs outside the lock, since a log handler may publish.
func (l *lane) unlock() {
	failures := l.unlogged
	l.unlogged = nil
	l.mu.Unlock()
	if len(failures) > 0 {
		l.publisher.logFailures(len(failures), failures[0])
	}
}

// add reports false if the lane has retired.
func (l *lane) add(r *Receipt) bool {
	l.mu.Lock()
	defer l.unlock()
	if l.retired {
		return false
	}
	l.added++
	r.lane, r.number = l, l.added
	if len(l.flying) == 0 {
		l.wake.send()
	}
	l.waiting = append(l.waiting, r)
	l.send()
	return true
}

// withdraw ends a publish whose caller will wait no longer. Once it returns, the
// message's body and headers are not read again.
func (l *lane) withdraw(r *Receipt, cause error) {
	l.mu.Lock()
	defer l.unlock()
	if i := slices.Index(l.waiting, r); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
		l.publisher.window.Release(r.weight)
	}
	l.giveUp(r, cause)
}

// mark returns the number of the latest message.
func (l *lane) mark() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.added
}

// unsettled yields the messages up to mark that have no result, newest first. The
// lane is locked meanwhile.
func (l *lane) unsettled(mark uint64) iter.Seq[*Receipt] {
	return func(yield func(*Receipt) bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, queue := range [...][]*Receipt{l.waiting, l.flying} {
			end := sort.Search(len(queue), func(i int) bool { return queue[i].number > mark })
			for _, r := range slices.Backward(queue[:end]) {
				if !isClosed(r.done) && !yield(r) {
					return
				}
			}
		}
	}
}

// newest returns the first of unsettled, or nil.
func (l *lane) newest(mark uint64) *Receipt {
	for r := range l.unsettled(mark) {
		return r
	}
	return nil
}

// drain waits for the messages up to mark, and returns how many have no result
// when ctx ends. Results mostly come in order, so one wait is usually enough.
func (l *lane) drain(ctx context.Context, mark uint64) (left int) {
	for r := l.newest(mark); r != nil; r = l.newest(mark) {
		select {
		case <-r.done:
		case <-ctx.Done():
			return len(slices.Collect(l.unsettled(mark)))
		}
	}
	return 0
}

func (l *lane) retireIfIdle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting)+len(l.flying)+len(l.calls) == 0 {
		l.retired = true
		l.stop()
	}
	return l.retired
}

// settle gives r a result, unless it has one.
func (l *lane) settle(r *Receipt, result, cause error) {
	if isClosed(r.done) {
		return
	}
	if r.isCall {
		delete(l.calls, r.message.CorrelationID)
	}
	l.publisher.settle(r, result, cause)
	if r.async && r.err != nil {
		l.unlogged = append(l.unlogged, r.err)
	}
}

// giveUp settles a message that the broker has not answered.
func (l *lane) giveUp(r *Receipt, cause error) {
	if r.sent {
		l.settle(r, ErrUnknown, cause)
	} else {
		l.settle(r, ErrRefused, cause)
	}
}

// send moves messages from waiting to flying for as long as it may. While the
// broker blocks, they stay where they can still be withdrawn; it then returns
// what to wait for.
func (l *lane) send() (unblocked <-chan struct{}) {
	for l.ch != nil && len(l.waiting) > 0 {
		if unblocked = l.ch.conn.unblocked(); unblocked != nil {
			return unblocked
		}
		r := l.waiting[0]
		m := &r.message
		alone := r.strikes > 0 || !l.accepted.covers(m)
		if len(l.flying) > 0 && (alone || l.alone || l.byID[m.ID] != nil) {
			break
		}
		if err := checkFits(r.headerSize, l.ch.conn); err != nil {
			shift(&l.waiting)
			l.publisher.window.Release(r.weight)
			l.giveUp(r, err)
			continue
		}
		confirm, err := l.ch.raw.PublishWithDeferredConfirm(m.Exchange, m.Key, !m.Optional, false, m.publishing())
		if err != nil {
			break // The channel has closed, and the lane's goroutine is about to learn why.
		}
		shift(&l.waiting)
		r.confirm, r.sent, r.returned = confirm, true, false
		l.flying, l.byID[m.ID], l.alone = append(l.flying, r), r, alone
		if r.isCall {
			l.calls[m.CorrelationID] = r
		}
	}
	return nil
}

// shift removes the first of a queue. An emptied queue keeps its last slot, so
// that one message at a time allocates nothing.
func shift(queue *[]*Receipt) {
	q := *queue
	q[0] = nil
	if len(q) == 1 {
		*queue = q[:0]
	} else {
		*queue = q[1:]
	}
}

// run opens a channel whenever there is something to send and none to send it on.
func (l *lane) run(ctx context.Context) {
	c := l.publisher.client
	defer func() {
		l.mu.Lock()
		defer l.unlock()
		l.retired = true
		l.failWaiting(ErrClosed)
	}()
	for pauses := c.backoff; ctx.Err() == nil; {
		if l.newest(l.mark()) == nil {
			select {
			case <-l.wake:
			case <-ctx.Done():
			}
			continue
		}
		l.publisher.retireIdleLanes(mostIdleLanes)
		switch err := l.serve(ctx); {
		case err == nil || ctx.Err() != nil:
			pauses = c.backoff
		case errors.Is(err, amqp.ErrChannelMax):
			l.publisher.retireIdleLanes(0)
			sleep(ctx, pauses.next())
		default:
			l.mu.Lock()
			l.failWaiting(err)
			l.unlock()
		}
	}
}

func (l *lane) failWaiting(cause error) {
	for _, r := range l.waiting {
		l.publisher.window.Release(r.weight)
		l.giveUp(r, cause)
	}
	l.waiting = nil
}

// serve uses one channel until it closes. It fails only if it cannot open one.
func (l *lane) serve(ctx context.Context) error {
	var replies <-chan amqp.Delivery
	ch, err := l.publisher.client.publishers.open(ctx, nil, func(ch *amqp.Channel) (err error) {
		if err = ch.Confirm(false); err == nil && l.route.calls {
			replies, err = ch.Consume(directReplyTo, "", true, false, false, false, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	// Without a buffer, a return is in hand before the confirm that follows it is read.
	returns := ch.raw.NotifyReturn(make(chan amqp.Return))
	l.mu.Lock()
	l.ch = ch
	l.mu.Unlock()

	l.detach(l.collect(ctx, ch, returns, replies))
	ch.discard()
	for range returns { // Unread, they would stall the connection's reader.
	}
	return nil
}

// collect passes on the broker's answers, and returns why there will be no more.
func (l *lane) collect(ctx context.Context, ch *channel, returns <-chan amqp.Return, replies <-chan amqp.Delivery) error {
	for {
		oldest, unblocked := l.advance()
		select {
		case <-oldest:
		case <-unblocked:
		case <-l.wake:
		case back, ok := <-returns:
			if ok {
				l.noteReturn(back.MessageId)
			}
		case reply, ok := <-replies:
			if ok {
				l.noteReply(reply)
			}
		case reason := <-ch.closed:
			return translate(reason)
		case <-ctx.Done():
			return ErrClosed
		}
	}
}

// advance settles the answered messages at the front, sends what it can, and
// returns what to wait for next.
func (l *lane) advance() (oldest, unblocked <-chan struct{}) {
	l.mu.Lock()
	defer l.unlock()
	var freed int64
	for len(l.flying) > 0 && l.takeAnswer(l.flying[0]) {
		freed += l.flying[0].weight
		shift(&l.flying)
	}
	if freed > 0 {
		l.publisher.window.Release(freed)
	}
	unblocked = l.send()
	if len(l.flying) > 0 {
		oldest = l.flying[0].confirm.Done()
	}
	return oldest, unblocked
}

// takeAnswer reports whether the broker has answered r, and acts on the answer.
func (l *lane) takeAnswer(r *Receipt) bool {
	switch {
	case !isClosed(r.confirm.Done()):
		return false
	case !r.confirm.Acked() && l.ch.raw.IsClosed():
		return false // amqp091-go makes up nacks for what a closing channel leaves.
	}
	l.accepted.extend(&r.message)
	switch {
	case !r.confirm.Acked():
		l.settle(r, ErrRefused, errNacked)
	case r.returned:
		l.settle(r, ErrReturned, nil)
	case !r.isCall:
		l.settle(r, nil, nil)
	}
	delete(l.byID, r.message.ID)
	r.confirm = nil
	return true
}

func (l *lane) noteReturn(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.byID[id]; r != nil {
		r.returned = true
	}
}

func (l *lane) noteReply(reply amqp.Delivery) {
	l.mu.Lock()
	defer l.unlock()
	if r := l.calls[reply.CorrelationId]; r != nil {
		r.reply = &reply
		l.settle(r, nil, nil)
	}
}

// detach lets go of the channel, and decides for each message in flight between
// a result and another attempt.
func (l *lane) detach(cause error) {
	l.mu.Lock()
	defer l.unlock()
	code := replyCode(cause)
	objected := code != 0 && code != amqp.InternalError
	var again []*Receipt
	for _, r := range l.flying {
		if objected {
			r.strikes++
		}
		switch {
		case l.takeAnswer(r):
		case closesChannelOnly(cause) && l.alone:
			l.settle(r, ErrRefused, cause)
		case r.isCall || r.strikes >= mostStrikes:
			l.giveUp(r, cause)
		case !isClosed(r.done):
			again = append(again, r)
			continue
		}
		l.publisher.window.Release(r.weight)
	}
	for _, r := range l.calls {
		l.giveUp(r, cause) // The address for its reply has gone with the channel.
	}
	clear(l.byID)
	l.ch, l.flying, l.waiting, l.accepted = nil, nil, append(again, l.waiting...), precedent{}
}
