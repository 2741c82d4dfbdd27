package cluster

import (
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/wake"
)

const (
	tickInterval = 100 * time.Millisecond
	// A follower calls an election after between one and two times this many ticks.
	electionTicks = 8
	// laneBacklog is how much may await a peer before Raft hears that it is unreachable.
	laneBacklog = 64 << 20
)

// inbox is what other goroutines want the loop to do.
type inbox struct {
	signal wake.Signal
	mu     sync.Mutex
	jobs   []func()
}

func (in *inbox) post(job func()) {
	in.mu.Lock()
	in.jobs = append(in.jobs, job)
	in.mu.Unlock()
	in.signal.Send()
}

// Synced implements journal.Waiter.
func (in *inbox) Synced(bool) { in.signal.Send() }

func (in *inbox) take(spare []func()) []func() {
	in.mu.Lock()
	defer in.mu.Unlock()
	jobs := in.jobs
	in.jobs = spare
	return jobs
}

// loop drives every group. Whatever has come in since its last round is stepped
// together, so all groups share each write, each sync and each packet.
func (n *Node) loop() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var jobs []func()
	for {
		ticked := false
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
			ticked = true
		case <-n.inbox.signal:
		}
		n.mu.Lock()
		jobs = n.inbox.take(jobs[:0])
		for _, job := range jobs {
			job()
		}
		clear(jobs)
		if n.entering == nil {
			n.round(ticked)
		}
		n.mu.Unlock()
	}
}

func (n *Node) round(ticked bool) {
	if ticked {
		n.strained = n.host.LocalAlarm()
		for _, g := range n.groups {
			g.tick()
		}
		n.metadata.tick(n)
		n.checkSettled(n.groups[topologyGroup])
	}
	w := n.work()
	for busy := true; busy; {
		busy = false
		for _, g := range n.groups {
			busy = g.advance(w) || busy
		}
	}
	w.Finish()
	if ticked || n.news {
		n.publish()
	}
}

// publish tells everyone the node's status.
func (n *Node) publish() {
	n.news = false
	var claims []claim
	for _, g := range n.groups {
		if g.leads() {
			claims = append(claims, g.claim())
		}
	}
	n.state.Lock()
	defer n.state.Unlock()
	s := &n.self.status
	s.Applied, s.Alarm, s.Groups = n.applied.Load(), n.strained, claims
	s.Time, s.Echoes = n.store.Now(), n.echoes()
	for _, p := range n.peers {
		n.tell(p)
	}
	n.announce()
}

// sendRaft sends a message, and reports false if there is no way to.
func (n *Node) sendRaft(group uint32, m *pb.Message) bool {
	n.state.Lock()
	p := n.peerNumbered(memberOf(m.GetTo()))
	if p == nil || p.raft == nil {
		n.state.Unlock()
		return false
	}
	l := p.raft
	n.state.Unlock()
	if l.backlog() > laneBacklog {
		return false
	}
	fill := func(w *codec.Writer) {
		w.Uint(uint64(group))
		*w, _ = proto.MarshalOptions{}.MarshalAppend(*w, m) // its own types always encode
	}
	if t, ok := n.Network.(Tamperer); ok {
		var frame codec.Writer
		fill(&frame)
		t.Tamper(p.name, func() { l.sendBytes(frameRaft, frame) })
	} else {
		l.send(frameRaft, fill)
	}
	return true
}

func readRaft(r *codec.Reader) (uint32, *pb.Message) {
	id, m := uint32(r.Uint()), new(pb.Message)
	// Raft indexes a table by the type, and would panic at one below zero.
	if proto.Unmarshal(r.Rest, m) != nil || m.GetType() < 0 || raft.IsLocalMsg(m.GetType()) {
		r.Fail()
	}
	return id, m
}

func (n *Node) receiveRaft(r *codec.Reader) {
	id, m := readRaft(r)
	if r.Err != nil || m.GetType() == pb.MsgSnap {
		r.Fail()
		return
	}
	n.inbox.post(func() {
		if g := n.groups[id]; g != nil && g.replica == m.GetTo() && !g.paused {
			_ = g.raw.Step(m) // it refuses only what is out of date
		}
	})
}
