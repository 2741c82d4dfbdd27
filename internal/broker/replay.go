package broker

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	progressInterval = 200 * time.Millisecond
	// A replay with a rate moves its messages in this many steps a second.
	stepsPerSecond = 50
)

// ReplayOptions say which messages to replay, and how.
type ReplayOptions struct {
	Filter Filter
	// DryRun only reports what would happen.
	DryRun bool
	// Limit is the most to move, and Rate the most each second, if not 0.
	Limit int
	Rate  float64
	// ToQueue or ToExchange, if not nil, takes the place of where messages were
	// meant to go. ToKey, with ToExchange, takes the place of their keys.
	ToQueue, ToExchange, ToKey *string
	// Progress, if not nil, is called once the replay has been allowed, and then a
	// few times a second. The report is valid during the call.
	Progress func(ReplayReport)
}

// ReplayReport is what a replay has done, or in a dry run would do.
type ReplayReport struct {
	// Total is how many messages there were when it began, Scanned how many it has
	// looked at, and Matched how many of those passed the filter.
	Total, Scanned, Matched int
	Moved                   int
	// Destinations counts the moved messages by queue. One may have gone to several.
	Destinations map[*topology.Queue]int
	// Stayed counts the matched messages that are still in place, by why.
	Stayed map[Obstacle]int
	// Blocked is the alarm that the replay is waiting on, if it is.
	Blocked string
}

// Replay returns the pile's messages to where they were meant to go. Each move is
// atomic, and what cannot be moved stays as it is. It handles only what was there
// when it began. When it returns, even for ctx, what it reports is durable.
func (p Pile) Replay(ctx context.Context, o ReplayOptions) (ReplayReport, error) {
	s := p.session
	r := &replay{
		ReplayOptions: o, session: s, publisher: s.Publisher(), work: s.broker.Work(), began: time.Now(),
		report: ReplayReport{Destinations: map[*topology.Queue]int{}, Stayed: map[Obstacle]int{}},
		full:   map[*queue.Queue]bool{}, room: map[*queue.Queue]*room{},
	}
	defer r.publisher.Release()
	defer r.work.Finish()
	if err := r.check(p); err != nil {
		return r.report, err
	}
	if r.Limit == 0 {
		r.Limit = math.MaxInt
	}
	r.passes = p.sieve(o.Filter, s.broker.Now())

	scans := make([]*queue.Scan, len(p.queues))
	for i, q := range p.queues {
		scans[i] = p.scan(q, 0)
	}
	r.report.Total = p.Len()
	r.tell()
	var err error
	for i := 0; err == nil && i < len(scans) && r.report.Moved < r.Limit; i++ {
		r.source = p.queues[i]
		err = scans[i].Run(ctx, func(found []queue.Sighting) bool { return r.handle(ctx, found) })
		err = cmp.Or(r.failure, err)
	}
	if err == nil && r.report.Scanned < r.report.Total && r.report.Moved < r.Limit {
		err = r.interrupted(ctx)
	}
	if syncErr := s.broker.Await(r.at, nil); syncErr != nil {
		err = syncErr
	}
	return r.report, err
}

type replay struct {
	ReplayOptions
	session   *Session
	publisher *Publisher
	work      *queue.Work
	passes    func(*message.Message) bool

	source *topology.Queue
	moves  []queue.Move
	routes []*queue.Target // what the moves' Targets are parts of
	// A queue that has been full stays so, or a later message would overtake.
	full map[*queue.Queue]bool
	room map[*queue.Queue]*room // in a dry run

	report          ReplayReport
	at              journal.Position
	failure         error // of another node
	began, reported time.Time
}

// room is what a queue could still take.
type room struct{ messages, bytes int64 }

func (r *replay) check(p Pile) error {
	s := r.session
	for _, q := range p.queues {
		if err := q.CheckOwner(s.owner); err != nil {
			return err
		}
		if role := q.Annex.Role; p.unacked || role != topology.Listed && role != topology.Lost {
			return wire.Errorf(wire.PreconditionFailed, "messages that wait for an ack or for their time are not replayed")
		}
	}
	switch {
	case r.Limit < 0 || !(r.Rate >= 0):
		return wire.Errorf(wire.PreconditionFailed, "the limit and the rate must not be negative")
	case r.ToQueue != nil && r.ToExchange != nil, r.ToKey != nil && r.ToExchange == nil:
		return wire.Errorf(wire.PreconditionFailed, "the destination is either a queue, or an exchange and perhaps a key")
	case r.ToKey != nil && len(*r.ToKey) > wire.MaxShortString:
		return wire.Errorf(wire.PreconditionFailed, "the key is longer than %d bytes", wire.MaxShortString)
	case r.ToQueue != nil:
		err := s.Permit(topology.Write, "queue", *r.ToQueue)
		if err == nil && s.vhost.Queue(*r.ToQueue) == nil {
			err = s.vhost.NotFound("queue", *r.ToQueue)
		}
		return err
	case r.ToExchange != nil:
		return r.publisher.findExchange([]byte(*r.ToExchange))
	}
	return nil
}

// handle replays one block's messages, and reports whether to go on.
func (r *replay) handle(ctx context.Context, found []queue.Sighting) bool {
	for len(found) > 0 && r.report.Moved < r.Limit {
		if !r.DryRun && !r.pace(ctx) {
			return false
		}
		step := r.Limit - r.report.Moved
		if r.Rate > 0 && !r.DryRun {
			step = min(step, int(min(r.Rate/stepsPerSecond, math.MaxInt32))+1)
		}
		for ; len(found) > 0 && len(r.moves) < step && !r.publisher.Full(); found = found[1:] {
			if r.report.Scanned++; r.passes(&found[0].Message) {
				r.report.Matched++
				r.plan(&found[0])
			}
		}
		if r.commit(); r.failure != nil {
			return false
		}
		if time.Since(r.reported) > progressInterval {
			r.tell()
		}
	}
	return r.report.Moved < r.Limit
}

func (r *replay) tell() {
	if r.Progress != nil {
		r.Progress(r.report)
	}
	r.reported = time.Now()
}

var errStopping = wire.Errorf(wire.ResourceError, "the node is stopping")

func (r *replay) interrupted(ctx context.Context) error {
	if r.session.broker.stopping.Load() {
		return errStopping
	}
	return ctx.Err()
}

// pace waits for the rate, and for whatever would hold a publisher back.
func (r *replay) pace(ctx context.Context) bool {
	if r.Rate > 0 {
		due := r.began.Add(time.Duration(float64(r.report.Moved) / r.Rate * float64(time.Second)))
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
		}
	}
	return r.interrupted(ctx) == nil && r.session.broker.AwaitAdmission(ctx.Done(), func(alarm string) {
		r.report.Blocked = alarm
		r.tell()
		r.report.Blocked = ""
	})
}

func (r *replay) plan(found *queue.Sighting) {
	p, m := r.publisher, found.Message
	how, err := r.aim(&m)
	for i := 0; err == nil && i < len(p.router.destinations); i++ {
		if q := p.router.destinations[i].queue; r.full[q.Queue] {
			err = fullObstacle(q.Queue)
		}
	}
	if err != nil {
		r.stay(err)
		return
	}
	how.answered = true
	r.work.Moving(&p.Batch, &found.Message)
	from, first := len(p.Batch.Items), len(r.routes)
	p.place(&p.Batch, &m, &how)
	r.routes = append(r.routes, p.targets...)
	r.moves = append(r.moves, queue.Move{Ref: found.Ref, Since: found.Time, From: from, To: len(p.Batch.Items), Targets: r.routes[first:]})
}

func (r *replay) commit() {
	p := r.publisher
	if r.DryRun {
		r.pretend()
	} else if r.failure = p.router.failure; r.failure != nil {
		r.moves = r.moves[:0]
	} else if r.spansNodes() {
		r.moveAcross()
	} else if len(r.moves) > 0 {
		r.at = max(r.at, r.work.CommitMoves(&p.Batch, r.source.Queue, r.moves))
	}
	for _, m := range r.moves {
		if m.Full != nil {
			r.full[m.Full] = true
			r.stay(fullObstacle(m.Full))
		}
		if m.Moved {
			r.report.Moved++
			for _, t := range m.Targets {
				r.report.Destinations[t.Queue.Owner().(*topology.Queue)]++
			}
		}
	}
	p.Reset()
	r.moves, r.routes = r.moves[:0], r.routes[:0]
	r.work.Flush()
}

func (r *replay) spansNodes() bool {
	remote := func(t *queue.Target) bool { return t.Queue.Remote() != nil }
	return len(r.moves) > 0 && (r.source.Remote() != nil || slices.ContainsFunc(r.publisher.Batch.Targets(), remote))
}

// moveAcross makes moves that no one record can hold. A message leaves only once
// its targets have it durably, so a failure can double it but not lose it.
func (r *replay) moveAcross() {
	b, batch := r.session.broker, &r.publisher.Batch
	b.Refresh()
	clear(r.room)
	r.pretend()
	for _, m := range r.moves {
		for i := m.From; i < m.To && !m.Moved; i++ {
			batch.Withdraw(i)
		}
	}
	at := r.work.Commit(batch)
	if r.work.Flush(); batch.Later != nil {
		<-batch.Later.Done()
		if batch.Later.Err() != nil {
			r.failure = wire.Errorf(wire.PreconditionFailed, "a queue that messages were to go to %s", queue.ErrUnavailable)
		}
	}
	var removal queue.Batch
	synced := b.Await(at, nil) == nil
	for i := range r.moves {
		m := &r.moves[i]
		receipt := Receipt{from: int32(m.From), to: int32(m.To)}
		if _, refused := r.publisher.Outcome(receipt); m.Moved && (refused || receipt.RefusedLater(batch.Later) || !synced) {
			m.Moved, m.Full = false, m.Targets[0].Queue
		} else if m.Moved {
			removal.Target(r.source.Queue).Settle(m.Ref.Span(), nil, queue.Moved)
		}
	}
	r.at = max(r.at, r.work.Commit(&removal))
	if _, err := r.source.Touch(r.work); err != nil { // it answers once the removal is committed
		r.failure = r.source.Refusal(err)
	}
}

// pretend decides the moves as if no one else were using their targets.
func (r *replay) pretend() {
	for i := range r.moves {
		m := &r.moves[i]
		size := int64(len(r.publisher.Batch.Items[m.From].Body))
		for _, t := range m.Targets {
			if left := r.roomIn(t.Queue); t.Queue != r.source.Queue && (r.full[t.Queue] || left.messages < 1 || left.bytes < size) {
				m.Full, r.full[t.Queue] = t.Queue, true
			}
		}
		if m.Moved = m.Full == nil; m.Moved {
			for _, t := range m.Targets {
				left := r.roomIn(t.Queue)
				left.messages, left.bytes = left.messages-1, left.bytes-size
			}
		}
	}
}

func (r *replay) roomIn(q *queue.Queue) *room {
	if r.room[q] == nil {
		s, stats := q.Owner().(*topology.Queue).Settings(), q.Stats()
		r.room[q] = &room{s.MaxLength - int64(stats.Ready), s.MaxBytes - stats.ReadyBytes}
	}
	return r.room[q]
}
