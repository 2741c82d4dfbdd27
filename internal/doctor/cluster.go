package doctor

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// Leaders are badly spread if a node has that many times its share of the quorum
	// queues, and that many more than its share. A rebalance moves whole groups, so
	// less may be beyond it.
	unevenFactor, unevenExcess = 1.6, 3
	// mostNamed is how many queues a finding names.
	mostNamed = 10
)

var clusterStatus = NewCommand("cluster status")

func (e *exam) checkCluster(s *cluster.Status) {
	if !s.Current {
		// All that it knows of the others is hearsay.
		e.suspect(CutOff, e.aboutNode(), 0, func(f *Finding) { e.describeCutOff(f, s) })
		return
	}
	census := s.Census(e.VHosts)
	for _, h := range census {
		e.checkHolding(h)
	}
	if !e.Monitor {
		return
	}
	for _, n := range s.Nodes {
		if !n.Up && !n.Leaving {
			e.suspect(NodeDown, Object{Type: "node", Name: n.Name}, 0, func(f *Finding) { describeDown(f, n) })
		}
		e.checkLag(n.Name, census)
	}
	e.checkSpread(s)
}

func (e *exam) describeCutOff(f *Finding, s *cluster.Status) {
	if f.Details["joined"] = s.ID != ""; s.ID == "" {
		f.say("It has not joined its cluster yet, and takes no messages.")
	} else {
		f.say("It cannot reach a majority of the cluster, so it blocks publishers and can change nothing.")
	}
	f.advise("Start the nodes that are down, or mend the network between them. It goes on by itself. Meanwhile clients should use another node.")
	if !e.Monitor {
		return
	}
	var silent []string
	for _, n := range s.Nodes {
		if !n.Up && n.Name != s.Self {
			silent = append(silent, n.Name)
		}
		if n.Problem != "" {
			f.say("Node %q says: %s.", n.Name, n.Problem)
		}
	}
	if len(silent) > 0 {
		f.Details["nodes"] = silent
		f.say("It does not hear %s.", strings.Join(silent, ", "))
	}
	f.run(clusterStatus)
}

func describeDown(f *Finding, n cluster.NodeStatus) {
	switch f.Details["joined"] = n.Member; {
	case !n.Member:
		f.say("It is expected at %s, and has not joined.", n.Address)
	case n.LastHeard.IsZero():
		f.say("It is down, or out of reach at %s.", n.Address)
	default:
		silence := time.Since(n.LastHeard).Round(time.Second)
		f.Details["seconds"] = int64(silence / time.Second)
		f.say("It has been down, or out of reach at %s, for %v.", n.Address, silence)
	}
	if n.Problem != "" {
		f.say("The last attempt failed: %s.", n.Problem)
	}
	f.advise("Start it; if its disk is lost, with an empty data directory under the same name. If it is gone for good, run 'leveret cluster remove %s'.", n.Name)
	f.run(clusterStatus)
}

func (e *exam) checkHolding(h *cluster.Holding) {
	down := slices.DeleteFunc(slices.Clone(h.Members), func(name string) bool { return slices.Contains(h.Online, name) })
	replicas := func(f *Finding) {
		f.Details["members"], f.Details["online"] = h.Members, h.Online
		if f.say("Of its %s, %d can be reached.", counted(len(h.Members), "replica"), len(h.Online)); len(down) > 0 {
			f.advise("Bring back %s.", strings.Join(down, ", "))
		}
	}
	var kind Kind
	var describe func(*Finding)
	switch {
	case h.Group == 0 && h.Stopped:
		kind, describe = QueueNodeDown, func(f *Finding) {
			f.Details["node"] = h.Node
			f.say("It is a classic queue on node %q, which is down. Publishes to it are nacked, and nothing can be consumed.", h.Node)
			f.advise("Start that node. Or delete the queue, with its messages, and declare it again: as a quorum queue, if it must outlive a node.")
		}
	case h.Stopped:
		kind, describe = QueueLeaderless, func(f *Finding) {
			f.say("It has no leader, so it takes and delivers nothing.")
			replicas(f)
			f.advise("It elects one by itself once most of its replicas hear one another.")
		}
	// Whoever asks for fewer than three replicas has chosen to have none to spare.
	case h.AtRisk && h.Size >= topology.DefaultReplicas:
		kind, describe = QueueAtRisk, func(f *Finding) {
			f.say("One more failure would stop it.")
			switch replicas(f); {
			case len(h.Members) < topology.DefaultReplicas:
				f.advise("Add nodes until the cluster has three.")
			case len(down) == 0:
				f.advise("Wait until its new replica has its copy.")
			}
			f.advise("Until then, restart no other node.")
		}
	default:
		return
	}
	for _, q := range h.Queues {
		e.suspect(kind, aboutQueue(q), int64(q.Stats().Ready), func(f *Finding) {
			if describe(f); e.Monitor {
				f.Fix.Commands = append(f.Fix.Commands, clusterStatus.In(""))
			}
		})
	}
}

// checkLag leaves out a replica that is getting its first copy, which is as it should be.
func (e *exam) checkLag(node string, census []*cluster.Holding) {
	var entries uint64
	var queues []string
	for _, h := range census {
		if i := slices.IndexFunc(h.Behind, func(r cluster.ReplicaStatus) bool { return r.Node == node && r.Voter }); i >= 0 {
			entries += h.Behind[i].Lag
			for _, q := range h.Queues {
				queues = append(queues, q.Name)
			}
		}
	}
	if len(queues) == 0 {
		return
	}
	e.suspect(ReplicaLagging, Object{Type: "node", Name: node}, int64(entries), func(f *Finding) {
		slices.Sort(queues)
		f.Details["queues"], f.Details["names"], f.Details["entries"] = len(queues), queues[:min(len(queues), mostNamed)], entries
		f.say("Its replicas of %s, such as %q, have lacked %s for a second or more.", counted(len(queues), "quorum queue"), queues[0], counted(entries, "log record"))
		f.advise("After a restart it catches up by itself. If the lag stays, look at its disk and its network. Until it has caught up, restart no other node.")
		f.run(clusterStatus)
	})
}

// checkSpread goes by every queue, whichever vhosts are examined, and waits until
// all nodes are in service and nothing moves.
func (e *exam) checkSpread(s *cluster.Status) {
	if s.Unsettled() > 0 || slices.ContainsFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.Member && (!n.Up || n.Draining || n.Leaving) }) {
		return
	}
	census := s.Census(slices.Collect(e.broker.Topology().VHosts()))
	loads, total, largest := cluster.Loads(census), 0, 0
	for _, h := range census {
		if h.Group != 0 {
			total, largest = total+len(h.Queues), max(largest, len(h.Queues))
		}
	}
	if total == 0 {
		return
	}
	members := slices.DeleteFunc(slices.Clone(s.Nodes), func(n cluster.NodeStatus) bool { return !n.Member })
	busiest := slices.MaxFunc(slices.Sorted(maps.Keys(loads)), func(x, y string) int { return cmp.Compare(loads[x].Leaders, loads[y].Leaders) })
	idle := slices.ContainsFunc(members, func(n cluster.NodeStatus) bool { return loads[n.Name].Leaders == 0 })
	led, share := loads[busiest].Leaders, float64(total)/float64(len(members))
	skewed := float64(led) >= max(unevenFactor*share, share+unevenExcess) || idle && share >= unevenExcess
	if !skewed || float64(led) <= share+float64(largest) && !idle || led <= largest {
		return
	}
	e.suspect(LeadersUneven, Object{Type: "node", Name: busiest}, 0, func(f *Finding) {
		f.Details["queues"], f.Details["total"] = led, total
		f.say("It leads %d of the %s, where its share is about %.0f, and a leader does most of a queue's work.", led, counted(total, "quorum queue"), share)
		f.advise("Rebalance the cluster. Consumers of the queues that move get their unacked messages again.")
		f.run(NewCommand("cluster rebalance"))
	})
}

// adopt takes in what another node has found of its own.
func (e *exam) adopt(theirs Report) {
	for _, found := range theirs.Findings {
		var seconds int64
		if n, ok := found.Details["seconds"].(json.Number); ok {
			seconds, _ = n.Int64() // it has been one
		}
		s := suspect{found.About, seconds * int64(time.Second), func(f *Finding) { *f = found }}
		// A queue's consumers may be stuck on several nodes. The one that has been for longest stands for all.
		known := e.suspects[found.Kind]
		if i := slices.IndexFunc(known, func(k suspect) bool { return k.about == s.about }); i < 0 {
			e.suspects[found.Kind] = append(known, s)
		} else if known[i].weight < s.weight {
			known[i] = s
		}
	}
}
