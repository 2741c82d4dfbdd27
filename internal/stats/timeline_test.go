package stats

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const epoch = second(1_800_000_000)

// change is what a plain record of everything would hold.
type change struct {
	at        slot
	in, depth int64 // the first is a step, and the second a level
}

// plainWhole is timeline.whole for In and Depth, worked out from every change.
func plainWhole(changes []change, from, end second) (in int64, area float64, depth, burst peak) {
	level, since := int64(0), from.slot()
	depth.at = since
	for i, c := range changes {
		if c.at < from.slot() {
			level, depth.value = c.depth, c.depth
			continue
		}
		in += c.in
		area += float64(level) * float64(c.at-since)
		if level, since = c.depth, c.at; level > depth.value {
			depth = peak{level, c.at}
		}
		var second int64
		for j := i; j >= 0 && changes[j].at > c.at-slotsPerSecond; j-- {
			second += changes[j].in
		}
		if c.in > 0 && second > burst.value {
			burst = peak{second, c.at}
		}
	}
	return in, area + float64(level)*float64(end.slot()-since), depth, burst
}

func TestSumsAndPeaksStayExactAsHistoryCoarsens(t *testing.T) {
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 0))
		r, s := recorder{started: true, to: epoch.slot(), bytes: int(seed%2) * roomyBytes}, new(summary)
		var changes []change
		for i := range 4000 {
			// Runs are too short to fill a second, where the plain sum is the whole truth.
			if r.to += 1 + slot(rng.IntN(3)); i%8 == 0 {
				r.to += slot(rng.Int64N(1 << (3 + rng.IntN(16))))
			}
			r.from = r.to
			if rng.IntN(2) == 0 {
				r.cool()
			}
			c, next := change{r.to, rng.Int64N(1000), rng.Int64N(1 << 20)}, s.present
			next[In], next[Depth] = next[In]+c.in, c.depth
			r.record(s, &next)
			s.present, changes = next, append(changes, c)

			for _, window := range []second{minute, hour, day, week} {
				if i%100 != 99 {
					break
				}
				from, end := r.to.second()-window, r.to.second()+1
				got := s.whole(s.present, from, end)
				if got.start > from || got.start < from-window/6 {
					t.Fatalf("seed %d: a window of %d s begins %d s early", seed, window, from-got.start)
				}
				in, area, depth, burst := plainWhole(changes, got.start, end)
				what := fmt.Sprintf("seed %d, step %d, window %d: ", seed, i, window)
				equal(t, what+"in", got.change[In], in)
				equal(t, what+"area", got.areas[0], area)
				equal(t, what+"peak depth", got.peaks[Depth], depth)
				equal(t, what+"peak in", got.peaks[In].value, burst.value)
			}
		}
	}
}

// busy records a thousand messages a second or so, in every step up to the end.
func busy(r *recorder, s *summary, step slot, end second) {
	rng := rand.New(rand.NewPCG(1, 1))
	for r.to < end.slot() {
		r.to += step
		r.from = r.to
		next, n := s.present, (50+rng.Int64N(100))*int64(step)
		for _, m := range []Metric{In, Out, DeliveredAck, Acked} {
			next[m] += n
		}
		next[BytesIn], next[BytesOut] = next[BytesIn]+n*1100, next[BytesOut]+n*1100
		next[Depth] = rng.Int64N(100)
		next[Unacked], next[Memory], next[Disk] = next[Depth], next[Depth]*2048, next[Depth]*1100
		r.record(s, &next)
		s.present = next
	}
}

func TestTheHistoryOfABusyQueueIsBounded(t *testing.T) {
	for others, most := range map[int]int{0: 48 << 10, roomyBytes: 6 << 10} {
		r, s := recorder{started: true, to: epoch.slot(), bytes: others}, new(summary)
		busy(&r, s, minute.slot(), epoch+9*day)
		busy(&r, s, slotsPerSecond, epoch+9*day+hour)
		t.Logf("beside %d bytes of others: %d bytes", others, cap(s.log))
		if cap(s.log) > most {
			t.Errorf("beside %d bytes of others it takes %d, which is more than %d", others, cap(s.log), most)
		}
	}
}

func TestALateLookMakesNoFalsePeak(t *testing.T) {
	r, s := recorder{started: true, from: epoch.slot(), to: (epoch + 3).slot() - 1}, new(summary)
	r.record(s, &Values{In: 3000})
	got := s.whole(Values{In: 3000}, epoch, epoch+3)
	equal(t, "sum and peak", [2]int64{got.change[In], got.peaks[In].value}, [2]int64{3000, 1000})
}

func TestRankAgreesWithAStableSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		keys, want := make([]float64, rng.IntN(200)), []int{}
		spread, sign, n := 1+rng.IntN(100), 1-2*rng.IntN(2), rng.IntN(120)
		for i := range keys {
			keys[i], want = float64(rng.IntN(spread)), append(want, i)
		}
		slices.SortStableFunc(want, func(a, b int) int { return sign * cmp.Compare(keys[a], keys[b]) })
		if got := Rank(keys, sign < 0, n); !slices.Equal(got, want[:min(n, len(want))]) {
			t.Fatalf("the first %d of %v by sign %d: %v", n, keys, sign, got)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	r, s := recorder{started: true, to: epoch.slot(), bytes: roomyBytes}, new(summary)
	busy(&r, s, minute.slot(), epoch+week)
	b.ResetTimer()
	busy(&r, s, 1, epoch+week+seconds(time.Duration(b.N)*slotLength))
}
