package broker

import "sync/atomic"

const (
	// littleInput is the most that counts as a light publisher's at one time.
	littleInput = 16 << 10
	mostLeeway  = 4 << 20
)

// leeway lets light publishers past a gate that is closed only because the disk
// is busy with what heavy ones have sent. Until the gate next opens, all of them
// may send a sixty-fourth of the memory budget, and each a quarter of that.
type leeway struct {
	used  atomic.Int64
	round atomic.Uint64
}

// Leeway is what one publisher has used of that.
type Leeway struct {
	round uint64
	used  int64
}

func (l *leeway) renew() {
	if l.used.Load() != 0 {
		l.used.Store(0)
		l.round.Add(1)
	}
}

// AdmitsLittle reports whether a publisher that Admits has turned away may go
// ahead with that many bytes after all. It never does under an alarm.
func (b *Broker) AdmitsLittle(own *Leeway, bytes int) bool {
	if bytes > littleInput || b.diskAlarm() || b.memorySpent() || b.barred() {
		return false
	}
	all, limit := &b.gate.leeway, min(b.pool.Budget()/64, mostLeeway)
	if round := all.round.Load(); own.round != round {
		*own = Leeway{round: round}
	}
	own.used += int64(bytes)
	return own.used <= limit/4 && all.used.Add(int64(bytes)) <= limit
}
