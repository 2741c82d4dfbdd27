package route

import (
	"hash/fnv"
	"math"
	"strconv"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/wire"
)

// hashSlots is how finely keys are spread. Changing it, or mix, would send keys
// to other queues after an upgrade.
const hashSlots = 1 << 14

// consistent sends each key to one binding, in proportion to the weights that
// their binding keys give.
//
// A key belongs to a slot, and a slot to the binding that draws the best lot for
// it (rendezvous hashing). That depends on nothing but the destinations' names
// and weights, so it is the same after a restart, and adding or removing a
// binding moves only the keys that go to it or came from it.
type consistent[B comparable] struct {
	name    func(B) string
	members map[B]*member[B]
	winners atomic.Pointer[[hashSlots]atomic.Pointer[member[B]]] // filled on demand
}

type member[B comparable] struct {
	binding B
	seed    uint64
	weight  float64
}

// NewHash returns the matcher of a consistent-hash exchange. Name must give the
// same for a binding whenever it is asked.
func NewHash[B comparable](name func(B) string) Matcher[B] {
	return &consistent[B]{name: name, members: map[B]*member[B]{}}
}

// CheckWeight returns a *wire.Error unless a binding key is a weight.
func CheckWeight(key string) error {
	if n, err := strconv.ParseUint(key, 10, 32); err != nil || n == 0 {
		return wire.Errorf(wire.PreconditionFailed, "the binding key of a consistent-hash exchange must be a weight above 0, not '%s'", key)
	}
	return nil
}

func (c *consistent[B]) Bind(key string, _ wire.Table, b B) {
	weight, _ := strconv.ParseUint(key, 10, 32) // it has passed CheckWeight
	c.members[b] = &member[B]{b, hashOf([]byte(c.name(b))), float64(weight)}
	c.winners.Store(nil)
}

func (c *consistent[B]) Unbind(_ string, _ wire.Table, b B) {
	delete(c.members, b)
	c.winners.Store(nil)
}

func (c *consistent[B]) Match(key []byte, _ wire.Table, out []B) []B {
	if len(c.members) == 0 {
		return out
	}
	winners := c.winners.Load()
	if winners == nil {
		winners = new([hashSlots]atomic.Pointer[member[B]])
		c.winners.Store(winners)
	}
	slot := hashOf(key) % hashSlots
	winner := winners[slot].Load()
	if winner == nil {
		best := math.Inf(-1)
		for _, m := range c.members {
			draw := (float64(mix(m.seed+slot)>>11) + 0.5) / (1 << 53)
			if lot := math.Log(draw) / m.weight; lot > best {
				winner, best = m, lot
			}
		}
		winners[slot].Store(winner)
	}
	return append(out, winner.binding)
}

func hashOf(b []byte) uint64 {
	h := fnv.New64a()
	h.Write(b)
	return mix(h.Sum64())
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}
