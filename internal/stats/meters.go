package stats

import (
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

const meterInterval = rateWindow * time.Second

// meters give rates to exchanges, connections and channels, which have no
// history. While messages move, all their counts are read every few seconds. A
// rate is the way from such a round to the counts that the caller has now.
type meters struct {
	rounds atomic.Pointer[[2]round] // the older first
	moved  int64                    // the node's count of messages at the newer
}

// A round leaves out whatever had counted nothing. It never changes. It knows
// connections by name, so as not to keep closed ones in memory.
type round struct {
	at          int64
	exchanges   map[*topology.Exchange][4]uint64
	connections map[string][2]uint64
	channels    map[channelKey][7]uint64
}

type channelKey struct {
	connection string
	number     int
}

func exchangeCounts(s *topology.ExchangeStats) [4]uint64 {
	return [...]uint64{s.In, s.Out, s.Dropped, s.Returned}
}

func connectionCounts(c *broker.ConnectionInfo) [2]uint64 {
	return [...]uint64{uint64(c.BytesReceived), uint64(c.BytesSent)}
}

func channelCounts(c *broker.ChannelInfo) [7]uint64 {
	return [...]uint64{c.Published, c.Confirmed, c.Returned, c.Delivered, c.Got, c.Redelivered, c.Acked}
}

func (m *meters) start(now int64) { m.rounds.Store(&[2]round{{at: now}, {at: now}}) }

// read makes a round, if one is due. It is for the tracker's goroutine.
func (m *meters) read(b *broker.Broker, now, moved int64) {
	last := m.rounds.Load()[1]
	if moved == m.moved || time.Duration(now-last.at) < meterInterval {
		return
	}
	r := round{now, map[*topology.Exchange][4]uint64{}, map[string][2]uint64{}, map[channelKey][7]uint64{}}
	for v := range b.Topology().VHosts() {
		for x := range v.Exchanges() {
			s := x.Stats()
			keep(r.exchanges, x, exchangeCounts(&s))
		}
	}
	for _, s := range b.Sessions() {
		name, info := s.Client().Name(), s.Client().Info(true)
		keep(r.connections, name, connectionCounts(&info))
		for i := range info.Channels {
			c := &info.Channels[i]
			keep(r.channels, channelKey{name, c.Number}, channelCounts(c))
		}
	}
	m.moved = moved
	m.rounds.Store(&[2]round{last, r})
}

func keep[K, V comparable](m map[K]V, key K, counts V) {
	var none V
	if counts != none {
		m[key] = counts
	}
}

// base returns the round to measure from, and the seconds since. The older gives
// the steadier rate, unless a quiet spell lies between them.
func (t *Tracker) base() (*round, float64) {
	rounds, now := t.meters.rounds.Load(), t.broker.Now()
	r := &rounds[1]
	if age := time.Duration(now - r.at); age < time.Second || age < meterInterval && time.Duration(r.at-rounds[0].at) < 2*meterInterval {
		r = &rounds[0]
	}
	return r, max(time.Duration(now-r.at), time.Second).Seconds()
}

// measure sets each rate. Counts that have fallen belong to a newcomer with an
// old name or number.
func measure(then, now []uint64, elapsed float64, rates ...*float64) {
	for i := range now {
		if now[i] < then[i] {
			clear(then)
		}
	}
	for i, rate := range rates {
		*rate = float64(now[i]-then[i]) / elapsed
	}
}

// ExchangeRates is the growth per second of topology.ExchangeStats.
type ExchangeRates struct{ In, Out, Dropped, Returned float64 }

// ExchangeRates returns the rates of an exchange whose counts are now s.
func (t *Tracker) ExchangeRates(x *topology.Exchange, s *topology.ExchangeStats) (r ExchangeRates) {
	base, elapsed := t.base()
	then, now := base.exchanges[x], exchangeCounts(s)
	measure(then[:], now[:], elapsed, &r.In, &r.Out, &r.Dropped, &r.Returned)
	return r
}

// ConnectionRates returns the bytes per second of a connection whose counts are now c.
func (t *Tracker) ConnectionRates(s *broker.Session, c *broker.ConnectionInfo) (received, sent float64) {
	base, elapsed := t.base()
	then, now := base.connections[s.Client().Name()], connectionCounts(c)
	measure(then[:], now[:], elapsed, &received, &sent)
	return received, sent
}

// ChannelRates is the growth per second of the counts of broker.ChannelInfo.
type ChannelRates struct{ Published, Confirmed, Returned, Delivered, Got, Redelivered, Acked float64 }

// ChannelRates returns the rates of a session's channel whose counts are now c.
func (t *Tracker) ChannelRates(s *broker.Session, c *broker.ChannelInfo) (r ChannelRates) {
	base, elapsed := t.base()
	then, now := base.channels[channelKey{s.Client().Name(), c.Number}], channelCounts(c)
	measure(then[:], now[:], elapsed, &r.Published, &r.Confirmed, &r.Returned, &r.Delivered, &r.Got, &r.Redelivered, &r.Acked)
	return r
}
