package queue

import (
	"errors"
	"math"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// The requests that a stub makes of the queue that it stands for. Each begins
// with its kind, and is read here beside where it is written.
const (
	askTouch = iota
	askPurge
	askCondemn
	askShed
	askBounds
	askScan
)

// refusals are the errors that travel, by their index.
var refusals = []error{nil, ErrDeleted, ErrInUse, ErrNotEmpty, ErrExclusive}

// RefusalCode returns the byte that stands for one of this package's errors.
func RefusalCode(err error) byte {
	for i, known := range refusals {
		if errors.Is(err, known) {
			return byte(i)
		}
	}
	return byte(len(refusals))
}

// Refusal is the reverse of RefusalCode.
func Refusal(code byte) error {
	if int(code) < len(refusals) {
		return refusals[code]
	}
	return ErrUnavailable
}

func (q *Queue) ask(request codec.Writer) (*codec.Reader, error) {
	reply, err := q.stub.remote.Ask(q, request)
	return &codec.Reader{Rest: reply}, err
}

// Answer does what a stub has asked. The reply must not leave before the position
// is durable, in the journal or, for a replica, in its log.
func (q *Queue) Answer(w *Work, request []byte) (reply codec.Writer, at journal.Position, err error) {
	r := &codec.Reader{Rest: request}
	var n int
	switch r.Byte() {
	case askTouch:
		var stats Stats
		stats, err = q.Touch(w)
		(&Report{Stats: stats}).Append(&reply)
		return reply, 0, err
	case askPurge:
		n, at, err = q.Purge(w)
	case askCondemn:
		n, err = q.Condemn(w, Condition(r.Byte()))
	case askShed:
		n = q.Shed(w, r.Int())
	case askBounds:
		for _, l := range q.Scan(ScanOptions{}).levels {
			writeRef(&reply, l.from)
			writeRef(&reply, l.end)
		}
		return reply, 0, nil
	case askScan:
		return q.answerScan(r)
	default:
		r.Fail()
	}
	reply.Int(int64(n))
	return reply, at, errors.Join(err, r.Err)
}

func (q *Queue) askForCount(request codec.Writer) (int, error) {
	r, err := q.ask(request)
	return int(r.UpTo(math.MaxInt)), err
}

func (s *Scan) askBounds() {
	var r *codec.Reader
	for r, s.err = s.q.ask(codec.Writer{askBounds}); r.More(); {
		s.cover(stretch{readRef(r), readRef(r)})
	}
}

// askNext is next, for a stub.
func (s *Scan) askNext(from, end Ref) (Ref, error) {
	request := codec.Writer{askScan}
	writeRef(&request, from)
	writeRef(&request, end)
	request.Int(int64(s.position))
	request.Int(int64(max(s.Skip, 0)))
	request.Bool(s.Unacked)
	r, err := s.q.ask(request)
	if err != nil {
		return end, err
	}
	end, s.position, s.found = readRef(r), int(r.Int()), s.found[:0]
	for r.More() {
		s.found = append(s.found, Sighting{Position: int(r.Int()), Delivery: ReadDelivery(r), Unacked: s.Unacked})
	}
	return end, r.Err
}

func (q *Queue) answerScan(r *codec.Reader) (reply codec.Writer, _ journal.Position, err error) {
	from, end := readRef(r), readRef(r)
	s := Scan{q: q, position: int(r.Int()), ScanOptions: ScanOptions{Skip: int(r.Int()), Unacked: r.Bool()}}
	defer s.held.release()
	// Blocks that are skipped whole are not worth a round trip each.
	for err == nil && r.Err == nil && len(s.found) == 0 && from < end {
		s.held.release()
		from, err = s.next(from, end)
	}
	writeRef(&reply, from)
	reply.Int(int64(s.position))
	for i := range s.found {
		reply.Int(int64(s.found[i].Position))
		AppendDelivery(&reply, &s.found[i].Delivery)
	}
	return reply, 0, errors.Join(err, r.Err)
}

func (c *Counters) fields() []*uint64 {
	return []*uint64{
		&c.Published, &c.Refused, &c.DeliveredAck, &c.DeliveredNoAck, &c.GotAck, &c.GotNoAck, &c.GotEmpty,
		&c.Redelivered, &c.Acked, &c.Requeued, &c.Died, &c.Duplicates, &c.ForgottenEarly, &c.Unsafe, &c.BytesIn, &c.BytesOut,
	}
}

// add adds other to c, or with a sign of -1 takes it away.
func (c *Counters) add(other *Counters, sign int64) {
	theirs := other.fields()
	for i, n := range c.fields() {
		*n += uint64(sign) * *theirs[i]
	}
}

// Append appends the report, for another node.
func (s *Report) Append(w *codec.Writer) {
	for _, n := range []int64{int64(s.Ready), int64(s.Unacked), int64(s.Consumers), s.Bytes, s.ReadyBytes, s.Resident, s.Disk, s.LastUsed,
		s.Bounces, s.UnsafeAt, s.ForgotAt} {
		w.Int(max(n, 0))
	}
	for _, n := range s.fields() {
		w.Uint(*n)
	}
}

// ReadReport reads what Report.Append wrote.
func ReadReport(r *codec.Reader) Report {
	s := Report{Stats{
		Ready: int(r.Int()), Unacked: int(r.Int()), Consumers: int(r.Int()),
		Bytes: r.Int(), ReadyBytes: r.Int(), Resident: r.Int(), Disk: r.Int(), LastUsed: r.Int(),
	}, Symptoms{Bounces: r.Int(), UnsafeAt: r.Int(), ForgotAt: r.Int()}}
	for _, n := range s.fields() {
		*n = r.Uint()
	}
	return s
}
