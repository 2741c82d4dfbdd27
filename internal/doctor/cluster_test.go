package doctor

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/topology"
)

func TestALaggingReplicaIsAFindingAndAFirstCopyIsNot(t *testing.T) {
	status := cluster.Status{Groups: []cluster.GroupStatus{{ID: 1, Size: 3, Leader: "n0", Spare: 1, Replicas: []cluster.ReplicaStatus{
		{Node: "n0", Up: true, Voter: true}, {Node: "n1", Up: true, Voter: true, Lag: 7}, {Node: "n2", Up: true, Lag: 9}, {Node: "n3", Voter: true, Lag: 9},
	}}}}
	census := []*cluster.Holding{{
		Standing: status.Standing(topology.Place{Group: 1}), Group: 1, Queues: []*topology.Queue{{QueueSpec: topology.QueueSpec{Name: "q"}}},
	}}
	e := &exam{ctx: t.Context(), suspects: map[Kind][]suspect{}}
	for _, r := range status.Groups[0].Replicas {
		e.checkLag(r.Node, census)
	}
	found := e.report().Findings
	if len(found) != 1 || found[0].Kind != ReplicaLagging || found[0].About.Name != "n1" || found[0].Details["entries"] != uint64(7) {
		t.Errorf("the findings are %+v", found)
	}
}
