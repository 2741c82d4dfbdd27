package broker

import (
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Client is the connection behind a session. Its methods may be called from any
// goroutine, and do not wait.
type Client interface {
	// Name is unique among open connections.
	Name() string
	// Info describes the connection, and with detail its channels and consumers.
	Info(detail bool) ConnectionInfo
	// Close ends the connection, and tells the client why.
	Close(reason *wire.Error)
	// Review stops the consumers that Session.MayConsume now refuses.
	Review()
}

// ConnectionInfo is a connection at one moment.
type ConnectionInfo struct {
	Local, Peer          net.Addr
	TLS                  *tls.ConnectionState // or nil
	Mechanism            string
	Properties           wire.Table
	ConnectedAt          time.Time
	Heartbeat            time.Duration
	FrameMax, ChannelMax int
	// Blocked says that it has published during an alarm, and is not being read.
	Blocked                  bool
	BytesReceived, BytesSent int64
	// SendPending is the bytes that await the socket.
	SendPending  int
	ChannelCount int
	Channels     []ChannelInfo // by number
}

// ChannelInfo is a channel at one moment. Its counts run from when it was opened.
type ChannelInfo struct {
	Number                             int
	Confirms, Transactional            bool
	Prefetch, GlobalPrefetch           int
	Unacked, Unconfirmed, Uncommitted  int
	Published, Confirmed, Returned     uint64
	Delivered, Got, Redelivered, Acked uint64
	// OldestUnacked is about when its oldest unacked message was delivered, and
	// OldestQueue where from. They are zero if there is none.
	OldestUnacked time.Time
	OldestQueue   *topology.Queue
	Consumers     []ConsumerInfo
}

// ConsumerInfo is a consumer at one moment.
type ConsumerInfo struct {
	*Subscription
	Tag               string
	Prefetch, Unacked int
}

// sessions is the sessions of open connections.
type sessions struct {
	mu       sync.Mutex
	open     map[*Session]struct{}
	byUser   map[string]*usage
	byVHost  map[*topology.VHost]int
	counters connectionCounters
}

type usage struct{ connections, channels int }

type connectionCounters struct {
	opened, closed, channelsOpened, channelsClosed uint64
	publishers                                     atomic.Int64
	bytesIn, bytesOut                              atomic.Uint64
}

// Visit returns a session for a request of an authenticated user. It is no
// connection: it is not listed or limited, owns no queues, and needs no Close.
func (b *Broker) Visit(user, vhost string) (*Session, error) {
	v := b.topology.VHost(vhost)
	if v == nil {
		return nil, wire.Errorf(wire.NotAllowed, "vhost %s not found", vhost)
	}
	if !v.Grant(user).Enters() {
		return nil, wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s'", vhost, user)
	}
	return &Session{broker: b, vhost: v, user: user}, nil
}

// Connect begins the session of an authenticated user's connection.
func (b *Broker) Connect(user, vhost string, client Client) (*Session, error) {
	all := &b.sessions
	// Under the lock, a revocation either is seen here or finds the session.
	all.mu.Lock()
	defer all.mu.Unlock()
	s, err := b.Visit(user, vhost)
	if err != nil {
		return nil, err
	}
	if limit, reached := s.vhost.Spec().Limits.Reached(topology.MaxConnections, all.byVHost[s.vhost]); reached {
		return nil, wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached", vhost, user, limit)
	}
	use := all.byUser[user]
	if use == nil {
		use = new(usage)
	}
	if limit, reached := s.limits().Reached(topology.MaxConnections, use.connections); reached {
		return nil, wire.Errorf(wire.NotAllowed, "connection refused for user '%s': user connection limit (%d) is reached", user, limit)
	}
	if all.open == nil {
		all.open, all.byUser, all.byVHost = map[*Session]struct{}{}, map[string]*usage{}, map[*topology.VHost]int{}
	}
	s.client, s.owner = client, &topology.Owner{Name: client.Name()}
	all.open[s], all.byUser[user] = struct{}{}, use
	all.byVHost[s.vhost]++
	use.connections++
	all.counters.opened++
	return s, nil
}

func (s *Session) limits() topology.Limits {
	if u := s.broker.topology.User(s.user); u != nil {
		return u.Limits
	}
	return nil
}

// Close ends a connection's session, whose channels have been closed, and deletes
// its exclusive queues.
func (s *Session) Close(w *queue.Work) {
	s.broker.topology.Disown(w, s.owner)
	all := &s.broker.sessions
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, s)
	if all.byVHost[s.vhost]--; all.byVHost[s.vhost] == 0 {
		delete(all.byVHost, s.vhost)
	}
	if all.byUser[s.user].connections--; all.byUser[s.user].connections == 0 {
		delete(all.byUser, s.user)
	}
	all.counters.closed++
}

// OpenChannel counts a new channel, if the user may have one more.
func (s *Session) OpenChannel() error {
	all := &s.broker.sessions
	all.mu.Lock()
	defer all.mu.Unlock()
	use := all.byUser[s.user]
	if limit, reached := s.limits().Reached(topology.MaxChannels, use.channels); reached {
		return wire.Errorf(wire.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", s.user, limit)
	}
	use.channels++
	all.counters.channelsOpened++
	return nil
}

// CloseChannel counts the end of a channel, and of a publisher if it has been one.
func (s *Session) CloseChannel(published bool) {
	all := &s.broker.sessions
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byUser[s.user].channels--
	all.counters.channelsClosed++
	if published {
		all.counters.publishers.Add(-1)
	}
}

// CountPublisher counts a channel that has published for the first time.
func (s *Session) CountPublisher() { s.broker.sessions.counters.publishers.Add(1) }

// CountTraffic counts bytes that sockets have carried.
func (b *Broker) CountTraffic(in, out int) {
	if c := &b.sessions.counters; in > 0 {
		c.bytesIn.Add(uint64(in))
	} else {
		c.bytesOut.Add(uint64(out))
	}
	b.traffic.Send()
}

// Traffic returns a channel that receives when a socket has carried something.
func (b *Broker) Traffic() <-chan struct{} { return b.traffic }

// Sessions returns the sessions of the open connections, in no order.
func (b *Broker) Sessions() []*Session {
	b.sessions.mu.Lock()
	defer b.sessions.mu.Unlock()
	return slices.Collect(maps.Keys(b.sessions.open))
}
