package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// formPatience is how long a majority of new nodes wait for the rest, one of
	// which may have data, before they start a cluster without them.
	formPatience = 5 * time.Second
	promiseTime  = 5 * time.Second
)

// promise is a new node's word that it will found no cluster, and help no other
// node to, while one node is about to.
type promise struct {
	to    string
	until time.Time
}

func (n *Node) promiseTo(name string) error {
	n.state.Lock()
	defer n.state.Unlock()
	if n.Number() != 0 || n.promise.to != name && time.Now().Before(n.promise.until) {
		return errors.New("another node is founding the cluster")
	}
	n.promise = promise{name, time.Now().Add(promiseTime)}
	return nil
}

// form makes a node that is not a member one: of the cluster that a peer is in, or
// else of a new one. The founder is the node that has data, or else the first by name.
func (n *Node) form() {
	waiting := ""
	for began := time.Now(); n.Number() == 0; {
		err := n.tryToForm(time.Since(began) > formPatience)
		switch {
		case err == nil:
			return
		case errors.Is(err, errOwnData), errors.Is(err, errStorage):
			n.host.Fail(err)
			return
		case err.Error() != waiting && time.Since(began) > time.Second:
			waiting = err.Error()
			n.log.Info("waiting to join the cluster: " + waiting)
		}
		if !n.pause(redialPause) {
			return
		}
	}
}

var (
	errOwnData = errors.New("this node has queues, exchanges or users of its own, and only a cluster's first node can bring those; " +
		"to join, it needs an empty data directory")
	errStorage = errors.New("cannot record the node's place in the cluster")
)

// askAll returns the answers of the peers that give one.
func (n *Node) askAll(lane lane) (answers []hello) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	for name, address := range n.Peers {
		if name == n.Name {
			continue
		}
		wg.Go(func() {
			answer, err := n.ask(name, address, lane)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, answer)
			}
			if err != nil || answer.Cluster == "" {
				n.noteAnswer(name, err)
			}
		})
	}
	wg.Wait()
	return answers
}

func (n *Node) tryToForm(impatient bool) error {
	others, used := n.askAll(laneProbe), n.topology.Used()
	if cluster := n.identity.Load().Rejoins; cluster != "" {
		return n.rejoin(cluster, others)
	}
	if slices.ContainsFunc(others, func(h hello) bool { return h.Cluster != "" }) {
		if used {
			return errOwnData
		}
		return n.joinThrough(others)
	}
	enough := len(others)+1 == len(n.Peers) || impatient && len(others)+1 > len(n.Peers)/2
	yield := slices.ContainsFunc(others, func(h hello) bool { return h.Used && !used || h.Used == used && h.Name < n.Name })
	if yield || !used && !enough {
		return fmt.Errorf("%d of %d nodes are up", len(others)+1, len(n.Peers))
	}
	if err := n.promiseTo(n.Name); err != nil {
		return err
	}
	if promised := len(n.askAll(laneFound)); promised < len(others) {
		return errors.New("another node is founding the cluster")
	}
	return n.found()
}

func (n *Node) joinThrough(others []hello) (err error) {
	for _, h := range others {
		if h.Cluster == "" {
			continue
		}
		var answer hello
		answer, err = n.ask(h.Name, n.Peers[h.Name], laneJoin)
		if n.noteAnswer(h.Name, err); err == nil && answer.Plan != nil && answer.Plan.member(n.Name) != nil {
			return n.enter(answer.Plan, func() {})
		}
	}
	return cmp.Or(err, errors.New("no node has answered"))
}

func (n *Node) found() error {
	me := Member{Name: n.Name, Address: n.Peers[n.Name], Number: 1, Incarnation: n.identity.Load().Incarnation}
	alone := []uint64{replicaID(me.Number, 0)}
	plan := &Plan{
		Version: 1, Cluster: rand.Text(), Expected: len(n.Peers), Members: []Member{me}, NextNumber: 2,
		Groups: []Group{{ID: topology.FoundingGroup, Size: topology.DefaultReplicas, Founders: alone, Replicas: alone, Lead: me.Number}},
	}
	encoded, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	n.log.Info("founding a cluster", "node", n.Name)
	return n.enter(plan, func() { n.topology.Found(encoded) })
}

// enter takes up a place in the plan. The node's groups do nothing, and it tells
// no one, until that is durable.
func (n *Node) enter(plan *Plan, prepare func()) error {
	me := *n.identity.Load()
	me.Cluster, me.Number, me.Rejoins = plan.Cluster, plan.member(n.Name).Number, ""
	n.mu.Lock()
	prepare()
	n.entering = &me
	n.plan.Store(plan)
	n.keepGroups(me.Number)
	n.mu.Unlock()
	if err := n.host.Checkpoint(); err != nil {
		return fmt.Errorf("%w: %w", errStorage, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.entering = nil
	n.identity.Store(&me)
	n.inbox.signal.Send()
	n.state.Lock()
	defer n.state.Unlock()
	n.self.number = me.Number
	n.announce()
	return nil
}

// admit makes a caller a member: a new one, or in place of one that has lost its disk.
func (n *Node) admit(caller, answer *hello) error {
	err := n.editPlan(func(p *Plan) error {
		old := p.member(caller.Name)
		switch _, invited := p.Invited[caller.Name]; {
		case old != nil && old.Incarnation == caller.Incarnation:
			return errNoChange
		case old != nil && n.IsUp(caller.Name):
			return refusal(fmt.Sprintf("the name '%s' is taken by a node that is running", caller.Name))
		case old != nil && n.starting():
			return errors.New("it has only just started itself")
		case old == nil && !invited && (n.Peers[caller.Name] == "" || slices.Contains(p.Removed, caller.Name)):
			return fmt.Errorf("it is not a member; run 'leveret cluster add %s %s'", caller.Name, caller.Address)
		}
		address := cmp.Or(p.Invited[caller.Name], caller.Address)
		p.forget(caller.Name)
		p.Members = append(p.Members, Member{Name: caller.Name, Address: address, Number: p.NextNumber, Incarnation: caller.Incarnation})
		p.NextNumber++
		n.spread(p)
		return nil
	})
	answer.Plan = n.plan.Load()
	return err
}
