package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	reportInterval = 100 * time.Millisecond
	surveyPatience = time.Second
)

// reporter keeps every node's stubs told of the queues that this node serves, so
// that any node can show the whole cluster.
type reporter struct {
	sending    sync.Mutex  // keeps reports in order
	everything atomic.Bool // is to be in the next one

	mu      sync.Mutex
	number  uint64
	surveys map[uint64]chan []byte
}

func (n *Node) report() {
	for n.pause(reportInterval) {
		n.reportNow()
	}
}

// reportNow sends each visitor what has changed, or everything.
func (n *Node) reportNow() {
	n.reporter.sending.Lock()
	defer n.reporter.sending.Unlock()
	var reports codec.Writer
	n.store.Reports(n.reporter.everything.Swap(false), func(q *queue.Queue, s queue.Report) {
		if q.Owner().(*topology.Queue).Annex.Role != topology.Replying {
			reports.Uint(uint64(q.ID()))
			s.Append(&reports)
		}
	})
	n.state.Lock()
	defer n.state.Unlock()
	for _, p := range n.everyone() {
		if len(reports) > 0 && p.visitor != nil {
			p.visitor.link.sendBytes(frameStats, reports)
		}
	}
}

func (n *Node) everyone() []*peer {
	all := []*peer{n.self}
	for _, p := range n.peers {
		all = append(all, p)
	}
	return all
}

func (n *Node) takeReports(r *codec.Reader) {
	for r.More() {
		id, stats := queue.ID(r.Uint()), queue.ReadReport(r)
		n.state.Lock()
		stub := n.stubs[id]
		n.state.Unlock()
		if stub != nil && r.Err == nil {
			stub.Mirror(stats)
		}
	}
}

// Survey brings this node's view of every queue up to the moment. Unless the
// question is empty, it also returns what each other node's Host answers, by name.
// Nodes that are down or slow are left out.
func (n *Node) Survey(question []byte) map[string][]byte {
	rp := &n.reporter
	pending := map[string]uint64{}
	answers := map[string]chan []byte{}
	n.state.Lock()
	rp.mu.Lock()
	if rp.surveys == nil {
		rp.surveys = map[uint64]chan []byte{}
	}
	for _, p := range n.everyone() {
		if !n.up(p) || p.client == nil {
			continue
		}
		rp.number++
		pending[p.name], answers[p.name] = rp.number, make(chan []byte, 1)
		rp.surveys[rp.number] = answers[p.name]
		p.client.send(frameRefresh, func(w *codec.Writer) {
			if w.Uint(rp.number); p != n.self {
				*w = append(*w, question...)
			}
		})
	}
	rp.mu.Unlock()
	n.state.Unlock()

	deadline, all := time.Now().Add(surveyPatience), map[string][]byte{}
	for name, answer := range answers {
		select {
		case a := <-answer:
			if name != n.Name {
				all[name] = a
			}
		case <-time.After(max(time.Until(deadline), time.Millisecond)):
			rp.mu.Lock()
			delete(rp.surveys, pending[name])
			rp.mu.Unlock()
		}
	}
	return all
}

func (v *visitor) answerSurvey(r *codec.Reader) {
	number, question := r.Uint(), r.Rest
	v.n.wg.Go(func() {
		var answer []byte
		if v.n.reportNow(); len(question) > 0 {
			answer = v.n.host.Answer(question)
		}
		v.link.send(frameRefresh, func(w *codec.Writer) {
			w.Uint(number)
			*w = append(*w, answer...)
		})
	})
}

func (rp *reporter) answered(r *codec.Reader) {
	rp.mu.Lock()
	defer rp.mu.Unlock()
	if number := r.Uint(); rp.surveys[number] != nil {
		rp.surveys[number] <- r.Rest
		delete(rp.surveys, number)
	}
}
