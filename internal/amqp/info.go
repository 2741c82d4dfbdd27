package amqp

import (
	"errors"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/wire"
)

// tally is a channel's counts, guarded by the connection's mutex.
type tally struct {
	published, returned, got, redelivered, acked uint64
	uncommitted                                  int
}

// Name implements broker.Client.
func (c *conn) Name() string {
	return c.socket.RemoteAddr().String() + " -> " + c.socket.LocalAddr().String()
}

// Close implements broker.Client.
func (c *conn) Close(reason *wire.Error) { c.abort(reason) }

// Review implements broker.Client. It does not leave it to the reader to stop
// the deliveries, since the reader may be blocked.
func (c *conn) Review() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.channels {
		for _, k := range ch.consumers {
			var refusal *wire.Error
			if errors.As(c.session.MayConsume(&k.Subscription), &refusal) {
				k.cancelled = true
				c.post(func() { ch.fail(refusal, wire.IDBasicConsume) })
			}
		}
	}
}

// Info implements broker.Client.
func (c *conn) Info(detail bool) broker.ConnectionInfo {
	info := broker.ConnectionInfo{
		Local: c.socket.LocalAddr(), Peer: c.socket.RemoteAddr(),
		Mechanism: c.client.mechanism, Properties: c.client.properties, ConnectedAt: c.client.connectedAt,
		Heartbeat: c.client.heartbeat, FrameMax: c.frameMax, ChannelMax: c.channelMax,
		Blocked: c.blocked.Load(), BytesReceived: c.received.Load(), BytesSent: c.sent.Load(),
	}
	if c.tunnel != nil {
		info.TLS = new(c.tunnel.tls.ConnectionState())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	info.SendPending, info.ChannelCount = c.out.size()+c.inFlight, len(c.channels)
	if detail {
		for _, id := range slices.Sorted(maps.Keys(c.channels)) {
			info.Channels = append(info.Channels, c.channels[id].info())
		}
	}
	return info
}

func (ch *channel) info() broker.ChannelInfo {
	t := &ch.tally
	info := broker.ChannelInfo{
		Number: int(ch.id), Confirms: ch.confirming, Transactional: ch.tx != nil,
		Prefetch: ch.consumerPrefetch, GlobalPrefetch: ch.prefetch,
		Unconfirmed: int(ch.published - ch.confirmed), Uncommitted: t.uncommitted,
		Published: t.published, Confirmed: ch.confirmed, Returned: t.returned,
		Delivered: ch.tag - t.got, Got: t.got, Redelivered: t.redelivered, Acked: t.acked,
	}
	for _, r := range ch.ledger.runs {
		if r.open != 0 && info.Unacked == 0 {
			info.OldestUnacked, info.OldestQueue = time.Unix(0, r.at), r.to.Queue
		}
		info.Unacked += bits.OnesCount64(r.open)
	}
	for _, tag := range slices.Sorted(maps.Keys(ch.consumers)) {
		k := ch.consumers[tag]
		info.Consumers = append(info.Consumers, broker.ConsumerInfo{Subscription: &k.Subscription, Tag: tag, Prefetch: k.prefetch, Unacked: k.unacked})
	}
	return info
}

func (c *conn) countReceived(n int) {
	c.received.Add(int64(n))
	c.broker.CountTraffic(n, 0)
}

func (c *conn) countSent(n int) {
	c.sent.Add(int64(n))
	c.broker.CountTraffic(0, n)
}
