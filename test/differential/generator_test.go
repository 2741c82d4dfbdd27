package differential_test

import (
	"math/rand/v2"
	"slices"
	"strings"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

const scriptLength = 150

type fields = map[string]any

// generator makes a script one step at a time, from what the client has seen.
//
// Each seed leaves out some features and leans on the rest, which reaches corners
// that an even mix of everything would seldom get to.
type generator struct {
	*rand.Rand
	*view
	at       place // of the step being made
	moves    []move
	features map[feature]bool
	mistakes int // in a hundred choices
	queueMax int
	made     int
	messages int
	drained  []string
}

type feature int

const (
	quorumQueues feature = iota
	lifetimes            // exclusive, auto-delete and server-named
	lengthLimits
	deadLetters
	expiry
	priorities
	singleActive
	routing
	copies // CC and BCC
	channelPrefetch
	directReplies
	richProperties
	featureCount
)

// move is a kind of step. It returns nothing if it makes no sense just now.
type move struct {
	weight int
	acts   func(*generator) []act
}

func newGenerator(rng *rand.Rand) *generator {
	g := &generator{Rand: rng, features: map[feature]bool{}, mistakes: bt.Pick(rng, 0, 1, 3, 12), queueMax: 1 + rng.IntN(4)}
	for f := range featureCount {
		g.features[f] = g.chance(45)
	}
	g.features[quorumQueues] = g.chance(25)
	g.moves = []move{
		{30, (*generator).publish}, {22, (*generator).settleSome}, {8, (*generator).get}, {8, (*generator).consume}, {6, (*generator).declareQueue},
	}
	optional := []move{
		{3, (*generator).cancel}, {5, (*generator).qos}, {2, (*generator).recoverAll}, {2, (*generator).confirm}, {6, (*generator).transact},
		{1, (*generator).purge}, {2, (*generator).deleteQueue}, {2, (*generator).closeChannel}, {1, (*generator).leave},
		{1 + g.mistakes/3, (*generator).blunder},
	}
	for _, m := range optional {
		if g.chance(65) {
			g.moves = append(g.moves, m)
		}
	}
	if g.features[routing] {
		g.moves = append(g.moves, move{6, (*generator).declareExchange}, move{14, (*generator).bind}, move{3, (*generator).unbind}, move{1, (*generator).deleteExchange})
	}
	return g
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// with reports whether to use a feature this time.
func (g *generator) with(f feature, percent int) bool { return g.features[f] && g.chance(percent) }

// errs reports whether to make a choice that is wrong, or at least odd.
func (g *generator) errs() bool { return g.chance(g.mistakes) }

func (g *generator) oneOf(choices ...string) string { return bt.Pick(g.Rand, choices...) }

func (g *generator) anyOf(choices ...any) any { return bt.Pick(g.Rand, choices...) }

// channel returns what is known of the step's channel, which may not be open yet.
func (g *generator) channel() *channelView {
	if ch := g.channels[g.at]; ch != nil {
		return ch
	}
	return new(channelView)
}

func do(m wire.Method) []act { return []act{{method: m}} }

// next implements source.
func (g *generator) next(v *view) (step, bool) {
	g.view = v
	if g.made++; g.made > scriptLength {
		return g.finale()
	}
	total := 0
	for _, m := range g.moves {
		total += m.weight
	}
	for {
		g.at = bt.Pick(g.Rand, place{0, 1}, place{0, 1}, place{0, 2}, place{1, 1}, place{1, 2}, place{2, 1})
		n, i := g.IntN(total), 0
		for ; n >= g.moves[i].weight; i++ {
			n -= g.moves[i].weight
		}
		acts := g.moves[i].acts(g)
		if len(g.queues) == 0 && g.chance(80) {
			acts = g.declareQueue()
		}
		if len(acts) > 0 {
			if s := g.address(acts); !v.races(s) {
				return s, true
			}
		}
	}
}

// address puts acts on their channel, or now and then on a wrong one.
func (g *generator) address(acts []act) step {
	s := step{at: g.at, acts: acts}
	if m := acts[0].method; m != nil && m.ID().Class() == wire.ClassConnection && !g.errs() {
		s.stray = new(uint16(0))
	} else if m != nil && !settles(m) && acts[0].content == nil && m.ID() != wire.IDChannelOpen && g.errs() && g.chance(5) {
		// On a channel that is not open, RabbitMQ takes an empty queue name for the worse fault.
		if s.stray = new(bt.Pick[uint16](g.Rand, 0, 7)); !strings.Contains(s.String(), "Queue=") && (m.ID().Class() == wire.ClassQueue || m.ID().Class() == wire.ClassBasic) {
			*s.stray = 0
		}
	}
	return s
}

// finale closes every channel, and then takes what is left in each queue and
// asks which exchanges there are.
func (g *generator) finale() (step, bool) {
	const last = 3 // a channel that no other step uses
	for _, at := range g.places() {
		if at.channel == last {
			continue
		}
		// Otherwise what it gives back could come round to one of its own consumers.
		if tags := sortedKeys(g.channels[at].consumers); len(tags) > 0 && g.endingRaces(at, false) {
			return step{at: at, acts: do(&wire.BasicCancel{ConsumerTag: tags[0]})}, true
		}
		return step{at: at, acts: g.closeChannel()}, true
	}
	for _, name := range sortedKeys(g.queues) {
		if q := g.queues[name]; q.ready > 0 && !slices.Contains(g.drained, name) {
			g.drained = append(g.drained, name)
			return step{at: place{q.owner, last}, acts: do(&wire.BasicConsume{Queue: name, NoAck: true})}, true
		}
	}
	for _, name := range sortedKeys(g.exchanges) {
		if !slices.Contains(g.drained, name) {
			g.drained = append(g.drained, name)
			return step{at: place{0, last}, acts: do(&wire.ExchangeDeclare{Exchange: name, Passive: true})}, true
		}
	}
	return step{}, false
}

func (g *generator) closeChannel() []act {
	return do(&wire.ChannelClose{ReplyCode: wire.ReplySuccess})
}

func (g *generator) leave() []act {
	if g.chance(30) {
		return []act{{hangUp: true}}
	}
	return do(&wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
}

// blunder sends what a client should not, or seldom does.
func (g *generator) blunder() []act {
	if g.chance(10) {
		return []act{{content: &content{body: "no publish"}}}
	}
	return do(bt.Pick[wire.Method](g.Rand,
		&wire.ChannelOpen{}, &wire.ChannelFlow{Active: true}, &wire.ChannelFlow{}, &wire.ChannelFlowOk{Active: true}, &wire.ChannelCloseOk{},
		&wire.TxSelect{}, &wire.TxCommit{}, &wire.TxRollback{}, &wire.ConfirmSelect{}, &wire.BasicRecover{}, &wire.BasicRecoverAsync{},
		&wire.BasicQos{PrefetchSize: 1}, &wire.BasicPublish{RoutingKey: "no content"}, &wire.BasicCancelOk{ConsumerTag: "k0"},
		&wire.QueueDeclareOk{}, &wire.BasicGetEmpty{}, &wire.TxCommitOk{}, &wire.ChannelOpenOk{},
		&wire.ConnectionOpen{VirtualHost: "/"}, &wire.ConnectionTuneOk{}, &wire.ConnectionUpdateSecret{NewSecret: "guest"}, &wire.ConnectionUnblocked{},
	))
}
