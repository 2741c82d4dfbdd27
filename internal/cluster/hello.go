package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/lobby"
	"github.com/leveret-mq/leveret/internal/loglimit"
)

// protocolVersion changes whenever nodes of two builds could not work together.
const protocolVersion = 1

// lane is what a connection between nodes is for. Each has its own, so that
// votes never wait behind messages or snapshots.
type lane string

const (
	laneRaft     lane = "raft"   // one way: Raft messages, and the sender's status
	laneClient   lane = "client" // from ports to services, and back
	laneSnapshot lane = "snapshot"
	laneLoan     lane = "loan" // copies of messages that are damaged at the caller
	// These take one exchange of hellos each, and are for nodes that have not joined.
	laneProbe lane = "probe"
	laneFound lane = "found"
	laneJoin  lane = "join"
)

// hello is the first frame in each direction.
type hello struct {
	identity
	Version int    `json:"version"`
	Lane    lane   `json:"lane"`
	Boot    uint64 `json:"boot"`
	Address string `json:"address"`
	// Used says that it has not joined, and has data of its own.
	Used bool `json:"used,omitempty"`

	// In an answer, Refusal is why the caller is not welcome, and Later why it is not yet.
	Refusal string `json:"refusal,omitempty"`
	Later   string `json:"later,omitempty"`
	// Plan answers laneJoin.
	Plan *Plan `json:"plan,omitempty"`
}

// refusal is an answer that trying again will not change.
type refusal string

func (r refusal) Error() string { return string(r) }

func (n *Node) hello(lane lane) hello {
	h := hello{identity: *n.identity.Load(), Version: protocolVersion, Lane: lane, Boot: n.boot, Address: n.Peers[n.Name]}
	h.Used = h.Cluster == "" && n.topology.Used()
	return h
}

// dial opens a lane to the named node.
func (n *Node) dial(name, address string, lane lane) (*link, hello, error) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(n.ctx, patience)
	defer cancel()
	raw, err := n.Network.Dial(ctx, address)
	if err != nil {
		return nil, hello{}, err
	}
	conn := tls.Client(raw, n.tls)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		if errors.Is(err, errWrongSecret) {
			err = refusal(errWrongSecret.Error())
		}
		return nil, hello{}, err
	}
	l := n.newLink(conn, raw)
	l.sendJSON(n.hello(lane))
	var answer hello
	switch err = l.receiveJSON(&answer); {
	case err != nil:
	case answer.Refusal != "":
		err = refusal(answer.Refusal)
	case answer.Name != name:
		err = refusal(fmt.Sprintf("the node at %s is called '%s'", address, answer.Name))
	case answer.Later != "":
		err = errors.New(answer.Later)
	}
	if err != nil {
		l.close()
		return nil, answer, err
	}
	return l, answer, nil
}

// ask is dial for a lane that ends with the answer.
func (n *Node) ask(name, address string, lane lane) (hello, error) {
	l, answer, err := n.dial(name, address, lane)
	if err == nil {
		l.close()
	}
	return answer, err
}

func (n *Node) accept() {
	// Anyone can connect, and the node's own files must not run short for them.
	const mostStrangers = 32
	strangers := lobby.New(mostStrangers, loglimit.New(n.log))
	for {
		raw, err := n.listener.Accept()
		if err == nil {
			strangers.Enter(raw, func() { raw.Close() })
			n.wg.Go(func() { n.greet(raw, strangers) })
		} else if !n.pause(tickInterval) {
			return
		}
	}
}

func (n *Node) greet(raw net.Conn, strangers *lobby.Lobby) {
	ctx, cancel := context.WithTimeout(n.ctx, silenceLimit)
	defer cancel()
	conn := tls.Server(raw, n.tls)
	err := conn.HandshakeContext(ctx)
	if strangers.Leave(raw); err != nil {
		raw.Close()
		return
	}
	n.attend(n.newLink(conn, raw))
}

// attend serves a caller that has shown that it knows the secret.
func (n *Node) attend(l *link) {
	defer l.close()
	var caller hello
	if l.receiveJSON(&caller) != nil {
		return
	}
	answer := n.hello(caller.Lane)
	if err := n.welcome(&caller, &answer); errors.As(err, new(refusal)) {
		answer.Refusal = err.Error()
	} else if err != nil {
		answer.Later = err.Error()
	}
	l.sendJSON(answer)

	var err error
	switch welcome := answer.Refusal == "" && answer.Later == ""; {
	case welcome && caller.Lane == laneRaft:
		err = n.listenTo(l, &caller)
	case welcome && caller.Lane == laneClient:
		err = n.serve(l, &caller)
	case welcome && caller.Lane == laneSnapshot:
		err = n.receiveSnapshot(l)
	case welcome && caller.Lane == laneLoan:
		err = n.lend(l)
	default:
		_, _, _ = l.receive() // the caller hangs up once it has the answer
	}
	if err != nil && n.ctx.Err() == nil {
		n.log.Debug("a connection from another node has ended", "node", caller.Name, "lane", caller.Lane, "error", err)
	}
}

// welcome returns why a caller is turned away, if it is.
func (n *Node) welcome(caller, answer *hello) error {
	plan := n.plan.Load()
	switch {
	case caller.Version != protocolVersion:
		return refusal(fmt.Sprintf("it speaks version %d of the cluster protocol, and this node version %d", protocolVersion, caller.Version))
	case caller.Name == n.Name:
		return refusal(fmt.Sprintf("the name '%s' is taken by a node that is running", n.Name))
	case caller.Lane == laneProbe:
		return nil
	case caller.Lane == laneFound:
		return n.promiseTo(caller.Name)
	case answer.Cluster == "":
		return errors.New("it has not joined a cluster yet")
	case caller.Lane == laneJoin:
		return n.admit(caller, answer)
	case caller.Cluster != answer.Cluster:
		return refusal("this node's data directory belongs to another cluster")
	case plan != nil && plan.removed(caller.Number):
		return errRemoved
	}
	n.state.Lock()
	defer n.state.Unlock()
	if p := n.peers[caller.Name]; p != nil && p.boot != caller.Boot && n.up(p) {
		return refusal(fmt.Sprintf("the name '%s' is taken by a node that is running", caller.Name))
	}
	return nil
}

const errRemoved = refusal("this node has been removed from the cluster, or replaced; to come back it needs an empty data directory")
