package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/store/codec"
)

const (
	downAfter = 2 * time.Second

	redialPause = 100 * time.Millisecond
	// refusalPatience is how long most peers must refuse a node before it gives up.
	// A node that has just crashed may seem to them to be running for a moment.
	refusalPatience = silenceLimit + time.Second
)

// peer is what this node knows of another, or of itself. It is guarded by Node.state.
type peer struct {
	name    string
	number  uint32
	boot    uint64
	address string
	stop    context.CancelFunc // ends its dialling; nil if there is none

	raft, client *link // ours, to it
	inbound      *link // its Raft lane
	visitor      *visitor
	connected    bool
	heard        time.Time
	wasUp        bool
	status       status
	voucher      voucher // the one that waits
	vouched      int64

	refusal error
	refused time.Time // since when
}

// status is what a node tells the others with each tick, and whenever it changes.
type status struct {
	// Applied is the index up to which it has the topology.
	Applied uint64 `json:"applied"`
	Current bool   `json:"current"`
	Alarm   string `json:"alarm,omitempty"`
	// Time is by its own clock, and Echoes is that of each node that it has heard lately.
	Time   int64            `json:"time"`
	Echoes map[string]int64 `json:"echoes,omitempty"`
	// Groups are those that it leads.
	Groups []claim `json:"groups,omitempty"`
}

// claim is a leader's account of its group.
type claim struct {
	Group uint32 `json:"group"`
	// Epoch is that of its service, or 0 while there is none.
	Epoch    uint64    `json:"epoch"`
	Term     uint64    `json:"term"`
	Replicas []tracked `json:"replicas"`
	// Heirs is how many could take over at once.
	Heirs int `json:"heirs"`
}

type tracked struct {
	ID    uint64 `json:"id"`
	Voter bool   `json:"voter,omitempty"`
	// Lag is how many committed entries it has lacked for a second or more.
	Lag uint64 `json:"lag,omitempty"`
}

func (n *Node) up(p *peer) bool {
	return p == n.self || p != nil && p.connected && time.Since(*p.inbound.heard.Load()) < downAfter
}

// starting reports whether the node may not have heard yet from every peer that is up.
func (n *Node) starting() bool { return time.Since(n.started) < downAfter }

func (n *Node) peer(name string) *peer {
	if name == n.Name {
		return n.self
	}
	return n.peers[name]
}

func (n *Node) needPeer(name string) *peer {
	if n.peers[name] == nil {
		n.peers[name] = &peer{name: name, heard: time.Now()}
	}
	return n.peers[name]
}

func (n *Node) peerNumbered(number uint32) *peer {
	if n.self.number == number {
		return n.self
	}
	for _, p := range n.peers {
		if p.number == number {
			return p
		}
	}
	return nil
}

// leader returns the node with the latest claim to a group, among those that are up.
func (n *Node) leader(group uint32) (leader *peer, latest claim) {
	consider := func(p *peer) {
		i := slices.IndexFunc(p.status.Groups, func(c claim) bool { return c.Group == group })
		if i >= 0 && n.up(p) && (leader == nil || p.status.Groups[i].Term > latest.Term) {
			leader, latest = p, p.status.Groups[i]
		}
	}
	consider(n.self)
	for _, p := range n.peers {
		consider(p)
	}
	return leader, latest
}

// dialPeers keeps lanes open to the members, and to no one else.
func (n *Node) dialPeers() {
	addresses := n.Peers
	if plan := n.plan.Load(); plan != nil {
		addresses = map[string]string{}
		for _, m := range plan.Members {
			if addresses[m.Name] = n.Peers[m.Name]; n.Peers[m.Name] == "" {
				addresses[m.Name] = m.Address
			}
		}
	}
	for name, p := range n.peers {
		if p.stop != nil && p.address != addresses[name] {
			p.stop()
			p.stop = nil
		}
	}
	for name, address := range addresses {
		if name == n.Name || n.needPeer(name).stop != nil {
			continue
		}
		p := n.peers[name]
		ctx, stop := context.WithCancel(n.ctx)
		p.address, p.stop = address, stop
		n.wg.Go(func() { n.keepLane(ctx, p, address, laneRaft, &p.raft) })
		n.wg.Go(func() { n.keepLane(ctx, p, address, laneClient, &p.client) })
	}
}

func (n *Node) keepLane(ctx context.Context, p *peer, address string, lane lane, slot **link) {
	for ctx.Err() == nil {
		l, answer, err := n.dial(p.name, address, lane)
		if lane == laneRaft {
			n.noteAnswer(p.name, err)
		}
		if err == nil {
			release := context.AfterFunc(ctx, l.close)
			n.use(l, p, answer.Number, slot)
			release()
		}
		if errors.As(err, new(refusal)) {
			n.pause(5 * redialPause)
		}
		n.pause(redialPause)
	}
}

// use makes l one of the lanes to p, until it fails.
func (n *Node) use(l *link, p *peer, number uint32, slot **link) {
	n.state.Lock()
	*slot, p.number = l, number
	n.tell(p)
	n.announce()
	n.state.Unlock()
	if err := l.each(func(kind frameKind, r *codec.Reader) { n.handleAnswer(l, kind, r) }); errors.Is(err, codec.ErrMalformed) {
		n.log.Error("another node has sent something malformed", "node", p.name, "error", err)
	}
	n.state.Lock()
	defer n.state.Unlock()
	if *slot == l {
		*slot = nil
	}
	n.announce()
}

// loopback is the lane by which this node's ports reach its own services.
func (n *Node) loopback() {
	for n.await(time.Hour, func() bool { return n.self.number != 0 }); n.ctx.Err() == nil; n.pause(redialPause) {
		if me := n.hello(laneClient); me.Number != 0 {
			near, far := net.Pipe()
			n.wg.Go(func() { _ = n.serve(n.newLink(far, far), &me) }) // the near end sees it fail too
			n.use(n.newLink(near, near), n.self, me.Number, &n.self.client)
		}
	}
}

// noteAnswer logs a peer's refusal, and stops the node if most of them agree.
func (n *Node) noteAnswer(name string, err error) {
	n.state.Lock()
	defer n.state.Unlock()
	p := n.needPeer(name)
	if !errors.As(err, new(refusal)) {
		p.refusal = nil
		return
	}
	if p.refusal == nil || p.refusal.Error() != err.Error() {
		p.refusal, p.refused = err, time.Now()
		n.log.Error("another node refuses this one", "node", name, "reason", err.Error())
	}
	refusing := 0
	for _, p := range n.peers {
		if p.refusal != nil && time.Since(p.refused) > refusalPatience {
			refusing++
		}
	}
	if errors.Is(err, errRemoved) || !n.everUp && 2*refusing > len(n.Peers)-1 {
		n.host.Fail(fmt.Errorf("node '%s' refuses this one: %w", name, err))
	}
}

// listenTo reads a peer's Raft lane.
func (n *Node) listenTo(l *link, caller *hello) error {
	n.state.Lock()
	p := n.needPeer(caller.Name)
	if p.inbound != nil {
		p.inbound.close()
	}
	if p.boot != caller.Boot {
		p.status, p.connected = status{}, false
	}
	p.inbound, p.number, p.boot = l, caller.Number, caller.Boot
	n.state.Unlock()
	defer func() {
		n.state.Lock()
		defer n.state.Unlock()
		if p.inbound == l {
			p.inbound, p.connected = nil, false
			n.announce()
		}
	}()

	return l.each(func(kind frameKind, r *codec.Reader) {
		if kind == frameRaft {
			n.receiveRaft(r)
			return
		}
		var s status
		if kind != frameJSON || json.Unmarshal(r.Rest, &s) != nil {
			r.Fail()
			return
		}
		n.state.Lock()
		defer n.state.Unlock()
		if p.inbound == l {
			if s.Current && !p.status.Current {
				n.reporter.everything.Store(true) // it may have new stubs
			}
			p.status, p.heard, p.connected = s, time.Now(), true
			n.announce()
		}
	})
}

// tell sends a peer this node's status. The caller holds state.
func (n *Node) tell(p *peer) {
	if p.raft != nil {
		p.raft.sendJSON(n.self.status)
	}
}
