package metrics

import (
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/cluster"
)

// cluster is the whole cluster as this node sees it. Every node has these series,
// so they are not to be summed over nodes.
func (s *scrape) cluster(status *cluster.Status) {
	census := status.Census(slices.Collect(s.Broker.Topology().VHosts()))
	loads, members, up := cluster.Loads(census), 0, 0
	for _, n := range status.Nodes {
		if !n.Member {
			continue
		}
		if members++; n.Up {
			up++
		}
		member := label{"member", n.Name}
		s.gauge("leveret_cluster_member_up", "1 while this node hears the member", truth(n.Up), member)
		s.gauge("leveret_cluster_member_drained", "1 while the member is drained", truth(n.Draining), member)
		s.gauge("leveret_cluster_member_leaders", "Quorum queues that the member leads", float64(loads[n.Name].Leaders), member)
		s.gauge("leveret_cluster_member_replicas", "Quorum queues that the member holds", float64(loads[n.Name].Replicas), member)
	}
	s.gauge("leveret_cluster_current", "1 while this node hears a majority and is up to date", truth(status.Current))
	s.gauge("leveret_cluster_members", "Nodes in the cluster", float64(members))
	s.gauge("leveret_cluster_members_up", "Those that this node hears, itself included", float64(up))
	s.gauge("rabbitmq_unreachable_cluster_peers_count", "Nodes in the cluster that this one does not hear", float64(members-up))

	stopped, atRisk := map[bool]int{}, 0
	for _, h := range census {
		if h.Stopped {
			stopped[h.Group != 0] += len(h.Queues)
		} else if h.AtRisk {
			atRisk += len(h.Queues)
		}
	}
	const stoppedHelp = "Queues that have no leader, or whose node is down"
	s.gauge("leveret_cluster_queues_stopped", stoppedHelp, float64(stopped[false]), label{"type", "classic"})
	s.gauge("leveret_cluster_queues_stopped", stoppedHelp, float64(stopped[true]), label{"type", "quorum"})
	s.gauge("leveret_cluster_queues_at_risk", "Quorum queues that one more failure would stop", float64(atRisk))

	s.group("topology", &status.Topology)
	for i, g := range status.Groups {
		s.group(strconv.FormatUint(uint64(g.ID), 10), &status.Groups[i])
	}
}

func (s *scrape) group(name string, g *cluster.GroupStatus) {
	group := label{"group", name}
	s.gauge("leveret_cluster_group_spare", "How many more replicas the Raft group can lose; below 0 it has stopped", float64(g.Spare), group)
	seen := map[string]bool{} // a node has two replicas while one replaces the other
	for _, r := range g.Replicas {
		if member := (label{"member", r.Node}); !seen[r.Node] {
			seen[r.Node] = true
			s.gauge("leveret_cluster_group_leader", "1 for the member that leads the Raft group", truth(r.Node == g.Leader), group, member)
			s.gauge("leveret_cluster_replica_lag_entries", "Log entries that the replica has lacked for a second or more", float64(r.Lag), group, member)
		}
	}
}
