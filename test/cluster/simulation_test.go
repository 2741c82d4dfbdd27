package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func TestSimulatedFaultsBreakNoPromise(t *testing.T) {
	bt.Seeds(t, 20, 3, func(t *testing.T, rng *rand.Rand) {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t, rng)
			for range 8 {
				fault := bt.Pick(rng, faults...)
				m := bt.Pick(rng, s.members()...)
				s.logger().Warn("FAULT: "+fault.name, "node", m.name)
				fault.do(s, m)
				s.pass()
				if rng.IntN(3) > 0 {
					s.heal()
					s.pass()
				}
			}
			bt.WantNoFindings(t, s.finish())
		})
	})
}

// Two of three disks say that they have synced what is only in their caches, so
// confirms go out when a minority has the messages.
func TestSimulationCatchesConfirmsBeforeAMajorityHasSynced(t *testing.T) {
	for _, lying := range []bool{false, true} {
		t.Run(fmt.Sprint("lying=", lying), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newSimulation(t, rand.New(rand.NewPCG(1, 0)))
				time.Sleep(time.Second)
				liars := s.machines[1:]
				platters := []*vfs.Mem{liars[0].disk.Crash(s.rng), liars[1].disk.Crash(s.rng)}
				time.Sleep(time.Second)
				s.cutPower(s.machines...)
				for i, m := range liars {
					if lying {
						m.disk = platters[i]
					}
					m.start()
				}
				time.Sleep(5 * time.Second)
				s.machines[0].wipe()
				s.excused = []string{"classic"}
				findings := s.finish()
				lost := slices.ContainsFunc(findings, func(f string) bool { return strings.HasPrefix(f, "lost:") })
				if lying != lost || !lying && len(findings) > 0 {
					t.Errorf("the findings are %q", findings)
				}
			})
		})
	}
}

// simulation is a cluster under load.
type simulation struct {
	*world
	load    *workload
	removed []*machine
	excused []string
}

func newSimulation(t *testing.T, rng *rand.Rand) *simulation {
	t.Helper()
	s := &simulation{world: newWorld(t, rng)}
	s.startAll()
	s.load = newWorkload(s.world)
	for i, m := range s.machines {
		s.load.join(m, s.machines[(i+1)%len(s.machines)])
	}
	return s
}

func (s *simulation) members() []*machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return slices.Contains(s.removed, m) })
}

func (s *simulation) other(m *machine) *machine {
	return bt.Pick(s.rng, slices.DeleteFunc(s.members(), func(other *machine) bool { return other == m })...)
}

// pass lets less time go by than it takes to notice a fault, or more.
func (s *simulation) pass() {
	time.Sleep(time.Duration(s.rng.Int64N(int64(bt.Pick(s.rng, 100*time.Millisecond, 2*time.Second, 5*time.Second)))))
}

func (s *simulation) heal() {
	s.logger().Warn("HEAL")
	for _, m := range s.members() {
		m.isolation.Store(0)
		m.disk.SetCapacity(roomy)
	}
	s.net.mend()
	for _, m := range s.members() {
		m.start()
	}
}

func (s *simulation) settle() {
	s.t.Helper()
	s.heal()
	s.awaitSteady()
}

// administer gives an order, which a node may rightly refuse in the midst of faults.
func (s *simulation) administer(order func(*cluster.Node) error) {
	if up := s.up(); len(up) > 0 {
		s.logger().Warn("ORDER", "error", order(bt.Pick(s.rng, up...).node()))
	}
}

// forfeit notes that a machine's disk is gone for good.
func (s *simulation) forfeit(m *machine) {
	if m == s.machines[0] {
		s.excused = []string{"classic"}
	}
}

var faults = []struct {
	name string
	do   func(s *simulation, m *machine)
}{
	{"unruly messages", func(s *simulation, _ *machine) { s.net.change(func() { s.net.unruly = true }) }},
	{"broken connections", func(s *simulation, _ *machine) { s.net.reset(bt.Pick(s.rng, 0.1, 0.5)) }},
	{"isolation", func(s *simulation, m *machine) { s.isolate(m) }},
	{"a cut between two", func(s *simulation, m *machine) { s.net.sever(m.name, s.other(m).name) }},
	{"a cut one way", func(s *simulation, m *machine) { s.net.cut(m.name, s.other(m).name) }},
	{"deafness", func(s *simulation, m *machine) {
		for _, other := range s.machines {
			s.net.cut(other.name, m.name)
		}
	}},
	{"stop", func(s *simulation, m *machine) {
		// On a full disk it reports what it could not write, none of which was confirmed.
		if err := m.stop(); !vfs.IsNoSpace(err) {
			bt.Must(s.t, err)
		}
	}},
	{"kill", func(_ *simulation, m *machine) { m.kill() }},
	{"power cut", func(s *simulation, m *machine) { s.cutPower(m) }},
	{"power cut of all", func(s *simulation, _ *machine) { s.cutPower(s.members()...) }},
	{"wipe", func(s *simulation, m *machine) {
		s.settle() // No cluster survives losing disks faster than it can copy them.
		s.forfeit(m)
		m.wipe()
		m.start()
	}},
	{"rot", func(s *simulation, _ *machine) { s.machines[1].rot() }}, // On one disk, so that most copies are sound.
	{"full disk", func(s *simulation, m *machine) { m.disk.SetCapacity(m.diskUsed() + s.rng.Int64N(256*kib)) }},
	{"a wrong clock", func(s *simulation, m *machine) {
		m.kill()
		m.clockError = time.Duration(s.rng.IntN(41)-20) * time.Second
	}},
	{"drain", func(s *simulation, m *machine) {
		s.administer(func(n *cluster.Node) error { return n.Drain(m.name, s.rng.IntN(3) > 0) })
	}},
	{"rebalance", func(s *simulation, _ *machine) { s.administer((*cluster.Node).Rebalance) }},
	{"add or remove", (*simulation).resize},
}

// resize adds a fourth node, or removes one of four.
func (s *simulation) resize(m *machine) {
	s.settle()
	through := s.other(m)
	if len(s.members()) == 3 {
		peers := map[string]string{}
		for _, member := range s.members() {
			peers[member.name] = member.address
		}
		added := s.addMachine(peers)
		bt.Must(s.t, through.node().Add(added.name, added.address))
		added.start()
		s.load.join(added, m)
		s.administer((*cluster.Node).Rebalance)
		return
	}
	if s.rng.IntN(2) == 0 {
		m.kill()
	}
	s.forfeit(m)
	s.await(func() string {
		if _, err := through.node().Remove(m.name, true); err != nil {
			return err.Error()
		}
		return ""
	})
	s.removed = append(s.removed, m)
	s.await(func() string {
		if r := m.running.Load(); r != nil && r.Err() == nil {
			return m.name + " has not learnt that it was removed"
		}
		return ""
	})
	m.kill()
}

// finish heals the cluster, empties its queues, and returns the promises that were broken.
func (s *simulation) finish() []string {
	s.t.Helper()
	s.settle()
	time.Sleep(time.Second)
	s.load.stop()
	s.awaitSteady()
	names := slices.Concat([]string{"work", "dead", "solo", "committed", "kept", "once"}, s.load.declared)
	if !slices.Contains(s.removed, s.machines[0]) {
		names = append(names, "classic")
	}
	for _, m := range s.up() {
		conn := m.dial()
		e := s.load.add(origin{queue: "kept"}, 16)
		bt.Equal(s.t, "a publish through "+m.name, conn.Channel().Offer("", "kept", e.publishing()), bt.Acked)
		s.load.confirm(e)
		bt.Must(s.t, conn.Close())
	}
	for _, name := range names {
		if s.up()[0].queue(name) == nil {
			s.load.Report("lost: queue %s was declared", name)
			continue
		}
		var settled func(int) bool
		if name == "work" || name == "solo" {
			settled = s.load.settled
		}
		s.empty(name, s.awaitAgreement(name, settled))
		if left := s.awaitAgreement(name, nil); left > 0 {
			s.load.Report("%d messages have come back to %s", left, name)
		}
	}
	for _, m := range s.up() {
		s.await(func() string {
			if used := m.diskUsed(); used > mib {
				return fmt.Sprintf("%s uses %d bytes of disk for empty queues: %s", m.name, used, m.files())
			}
			return ""
		})
	}
	if len(s.load.entries) == 0 || s.load.confirms == 0 {
		s.t.Error("nothing was confirmed")
	}
	return s.load.audit(s.excused...)
}

func (s *simulation) empty(name string, count int) {
	s.t.Helper()
	conn := bt.Pick(s.rng, s.up()...).dial()
	ch := conn.PlainChannel()
	deliveries, err := ch.Consume(name, "", false, false, false, false, nil)
	bt.Must(s.t, err)
	reader := s.load.reader(name, !slices.Contains([]string{"work", "solo", "committed"}, name))
	for i := range count {
		d := bt.Receive(s.t, fmt.Sprintf("message %d of the %d in %s", i+1, count, name), deliveries)
		bt.Must(s.t, reader.settle(&d))
	}
	bt.Must(s.t, conn.Close())
}
