package perf

import (
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// stampsOf returns the stamp of each message in runs, whose bodies fit one frame.
func stampsOf(runs net.Buffers) (stamps []stamp) {
	for _, run := range runs {
		for len(run) > 0 {
			typ, _, size := wire.ParseFrameHeader(run)
			if typ == wire.FrameBody {
				stamps = append(stamps, readStamp(run[wire.FrameHeaderSize:]))
			}
			run = run[wire.FrameOverhead+size:]
		}
	}
	return stamps
}

func TestEveryShapesStampsPassItsOwnChecks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		s := &Shape{
			Publishers: 1 + random.IntN(5), Queues: 1 + random.IntN(5), Priorities: random.IntN(4), Size: stampSize,
			Exchange: []string{direct, fanout, topic, headers}[random.IntN(4)],
		}
		if s.Exchange == topic || s.Exchange == headers {
			s.Bindings = s.Queues * random.IntN(4)
		}
		l := newLayout("x", s)
		if int64(len(l.lanes)) != s.lanes() {
			t.Fatalf("%v: %d lanes, and %d were foreseen", s, len(l.lanes), s.lanes())
		}
		var checkers []checker
		for _, q := range l.queues {
			checkers = append(checkers, newChecker(q.firstLane, q.lanes, false))
		}
		sent := make([]int64, s.Publishers)
		for p := range sent {
			tape := newTape(l, p, 1, 4096, 1000)
			for range random.IntN(20) {
				for _, st := range stampsOf(tape.next(nil, 1+random.IntN(tape.batch))) {
					if publisher, n := l.origin(st); publisher != p || n != sent[p] {
						t.Fatalf("%v: message %d of %d is taken for %d of %d", s, sent[p], p, n, publisher)
					}
					binding, _ := l.destination(p, int(sent[p]))
					for q := range checkers {
						if (s.Exchange == fanout || q == binding%s.Queues) && !checkers[q].accept(st) {
							t.Fatalf("%v: %v", s, checkers[q].fault(st))
						}
					}
					sent[p]++
				}
			}
		}
		for q, c := range checkers {
			if want := l.expected(q, sent); c.seen != want {
				t.Fatalf("%v: queue %d has %v, want %v", s, q, c.seen, want)
			}
		}
	}
}

func TestConsumersThatShareAQueueAllowGapsButNoReordering(t *testing.T) {
	c := newChecker(5, 1, true)
	for _, sequence := range []stamp{0, 3} {
		if !c.accept(5 + sequence*stampStep) {
			t.Errorf("message %d is refused", sequence)
		}
	}
	for s, want := range map[stamp]string{5 + 2*stampStep: "message 2 arrived after 3", 6: "not sent to this queue"} {
		if c.accept(s) || !strings.Contains(c.fault(s).Error(), want) {
			t.Errorf("stamp %x gives %v, want %q", s, c.fault(s), want)
		}
	}
	// As many messages as were sent, but 3 in place of 1.
	if c.seen == laneTally(5, 2) {
		t.Error("the tally hides a swap")
	}
}

func TestAMessageIsDueExactlyWhenTheScheduleCountsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		s := schedule{rate: 1 + random.Int64N(20_000_000), publishers: 1 + random.Int64N(50)}
		p, n := random.IntN(int(s.publishers)), 1+random.Int64N(s.rate*1000)
		due := s.due(p, n)
		if at, before := s.dueBy(p, due), s.dueBy(p, due-time.Nanosecond); at != n+1 || before != n {
			t.Fatalf("%+v: message %d of %d is due at %v, when the count goes from %d to %d", s, n, p, due, before, at)
		}
	}
}

func TestConfirmsInAnyOrderSettleEachMessageOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		const sent = 30
		var c confirms
		c.sent.Store(sent)
		want, got := map[int64]bool{}, map[int64]int{}
		var news int64
		for _, i := range random.Perm(sent) {
			tag, multiple := int64(i+1), random.IntN(6) == 0
			if want[tag] {
				continue
			}
			for covered := tag; covered == tag || multiple && covered > 0; covered-- {
				want[covered] = true
			}
			if err := c.ack(tag, multiple, func(tag int64) { got[tag]++ }); err != nil {
				t.Fatal(err)
			}
			if news += c.share(); news != int64(len(want)) {
				t.Fatalf("%d are settled, want %d", news, len(want))
			}
		}
		for tag := range want {
			if got[tag] != 1 {
				t.Fatalf("message %d was settled %d times", tag, got[tag])
			}
		}
	}
}
