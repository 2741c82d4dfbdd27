package amqp

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveret-mq/leveret/internal/queue"
)

type unacked struct {
	ref queue.Ref
	to  *consumer
	at  int64
}

// deliveries lists, in order, the tags of the settlements and what each stands for.
func deliveries(list []settled) (tags []uint64, all []unacked) {
	for _, s := range list {
		tag := s.tag
		for mask := s.span.Mask; mask != 0; mask, tag = mask&(mask-1), tag+1 {
			if bit := bits.TrailingZeros64(mask); s.open>>bit&1 != 0 {
				tags, all = append(tags, tag), append(all, unacked{s.span.Base + queue.Ref(bit), s.to, s.at})
			}
		}
	}
	return tags, all
}

func TestLedgerAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			l         ledger
			model     = map[uint64]unacked{}
			consumers = []*consumer{{}, {}}
			last      uint64
			ref       queue.Ref
			taken     []settled // by a transaction, which may roll back
		)
		tagRange := func(t *rapid.T) (lo, hi uint64) {
			lo = rapid.Uint64Range(0, last+2).Draw(t, "lo")
			return lo, lo + rapid.SampledFrom([]uint64{0, 0, 1, 7, 70, lastTag / 2}).Draw(t, "more")
		}
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				to, at := rapid.SampledFrom(consumers).Draw(t, "to"), rapid.Int64Range(0, 1).Draw(t, "at")
				if rapid.Bool().Draw(t, "jump") {
					ref = queue.Ref(rapid.IntRange(0, 200).Draw(t, "ref"))
				}
				last += rapid.SampledFrom([]uint64{0, 0, 0, 1}).Draw(t, "tags without ack")
				step := queue.Ref(rapid.IntRange(1, 3).Draw(t, "step"))
				for range rapid.IntRange(1, 80).Draw(t, "count") {
					last, ref = last+1, ref+step
					l.add(last, ref, to, at)
					model[last] = unacked{ref, to, at}
				}
			},
			"take": func(t *rapid.T) {
				lo, hi := tagRange(t)
				list := l.take(lo, hi, queue.Ack, nil)
				tags, got := deliveries(list)
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(tag uint64) bool { return tag < lo || tag > hi })
				if !slices.Equal(tags, want) {
					t.Fatalf("took the tags %v, want %v", tags, want)
				}
				for i, tag := range tags {
					if got[i] != model[tag] {
						t.Fatalf("tag %d is %+v, want %+v", tag, got[i], model[tag])
					}
					delete(model, tag)
				}
				taken = append(taken, list...)
			},
			"commit": func(*rapid.T) { taken = nil },
			"roll back": func(*rapid.T) {
				for _, s := range taken {
					l.restore(s.run)
				}
				tags, back := deliveries(taken)
				for i, tag := range tags {
					model[tag] = back[i]
				}
				taken = nil
			},
			"look up": func(t *rapid.T) {
				lo, hi := tagRange(t)
				want := lo
				for want <= hi && model[want].to != nil {
					want++
				}
				if got := l.firstUnknown(lo, hi); got != want {
					t.Fatalf("the first unknown tag from %d to %d is %d, want %d", lo, hi, got, want)
				}
			},
			"": func(t *rapid.T) {
				open := slices.DeleteFunc(slices.Clone(l.runs), func(r run) bool { return r.open == 0 })
				if len(l.runs)-l.spent != len(open) || len(l.runs) > 2*len(open)+1 {
					t.Fatalf("%d of %d runs are open, and %d are counted as spent", len(open), len(l.runs), l.spent)
				}
			},
		})
	})
}

func TestLedgerKeepsABacklogInRunsOf64(t *testing.T) {
	var l ledger
	to := new(consumer)
	for i := range uint64(6400) {
		l.add(i+1, queue.Ref(i), to, 0)
	}
	if len(l.runs) != 100 {
		t.Fatalf("there are %d runs", len(l.runs))
	}
	if l.take(0, lastTag, queue.Ack, nil); cap(l.runs) != 0 {
		t.Fatalf("an empty ledger keeps room for %d runs", cap(l.runs))
	}
}

func TestAChannelMayHave1048576RunsHoweverMuchMemoryThereIs(t *testing.T) {
	const most = 1 << 20
	ch := &channel{conn: &conn{server: &Server{quota: quota{ledgerLimit: math.MaxInt64}}}}
	ch.ledger.runs = make([]run, 0, most)
	takingTurns := [2]*consumer{{}, {}} // so no two deliveries share a run
	for tag := range uint64(most) {
		if ch.ledgerFull() {
			t.Fatalf("the channel is full with %d runs", tag)
		}
		ch.ledger.add(tag+1, queue.Ref(tag), takingTurns[tag%2], 0)
	}
	if err := ch.checkLedger(); !ch.ledgerFull() || err == nil || !strings.Contains(err.Error(), "1048576 separate runs of unacked messages that any channel") {
		t.Fatalf("with %d runs, a get is answered with %v", len(ch.ledger.runs), err)
	}
	if ch.ledger.take(1, 1, queue.Ack, nil); ch.checkLedger() != nil {
		t.Fatal("an ack has made no room")
	}
}
