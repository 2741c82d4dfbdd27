package perf

import "time"

// A schedule says when each message of a fixed rate is due, as a time since
// the start. Publishers take turns, so the stream is even however many they are.
// It depends on nothing that the broker does, which is why a stall cannot hide.
type schedule struct {
	start      time.Time
	rate       int64
	publishers int64
}

const second = int64(time.Second)

func (s *schedule) now() time.Duration { return time.Since(s.start) }

// due is when a publisher's message n is due.
func (s *schedule) due(publisher int, n int64) time.Duration {
	turn := n*s.publishers + int64(publisher)
	return time.Duration(turn/s.rate*second + (turn%s.rate*second+s.rate-1)/s.rate)
}

// dueBy is how many of a publisher's messages are due at or before t.
func (s *schedule) dueBy(publisher int, t time.Duration) int64 {
	turns := int64(t)/second*s.rate + int64(t)%second*s.rate/second + 1
	return share(turns, int(s.publishers), publisher)
}

// share is what member i gets when total is dealt out to n members in turn.
func share(total int64, n, i int) int64 { return (total + int64(n-1-i)) / int64(n) }
