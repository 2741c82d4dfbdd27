package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// clusterInfo is the API's Cluster.
type clusterInfo struct {
	Clustered, Current bool
	ID, Node, Advice   string
	Spare, Unsettled   int
	Nodes              []memberInfo
	Counts             map[string]int `json:"queue_counts"`
	Queues             []troubledQueue
}

type memberInfo struct {
	Name, Address, Alarm, Problem     string
	Member, Running, Drained, Leaving bool
	Leaders, Replicas                 int
	Classic                           int       `json:"classic_queues"`
	LastHeard                         time.Time `json:"last_heard"`
}

type troubledQueue struct {
	placement

	VHost, Name, Condition string
}

// placement is where in a cluster a queue is.
type placement struct {
	Node, State     string
	Members, Online []string
	Behind          []struct {
		Node    string
		Lag     uint64
		Copying bool
	}
}

// replicas names the nodes that hold the queue, each with what ails it.
func (p placement) replicas() string {
	var all []string
	for _, name := range p.Members {
		note := cmp.Or(when(!slices.Contains(p.Online, name), "down"), when(name == p.Node, "leader"))
		for _, r := range p.Behind {
			if r.Node == name {
				note = cmp.Or(when(r.Copying, "copying"), count(r.Lag)+" behind")
			}
		}
		all = append(all, name+when(note != "", " ("+note+")"))
	}
	return joined(", ", all...)
}

func (c *clusterInfo) member(name string) *memberInfo {
	if i := slices.IndexFunc(c.Nodes, func(n memberInfo) bool { return n.Name == name }); i >= 0 {
		return &c.Nodes[i]
	}
	return nil
}

// behind counts the queues whose replica on the node is not up to date.
func (c *clusterInfo) behind(node string) (queues int) {
	for _, q := range c.Queues {
		for _, r := range q.Behind {
			if r.Node == node {
				queues++
			}
		}
	}
	return queues
}

func (n memberInfo) state() string {
	state := "up"
	switch {
	case !n.Member:
		state = "has not joined"
	case !n.Running && n.LastHeard.IsZero():
		state = "DOWN"
	case !n.Running:
		state = "DOWN for " + span(time.Since(n.LastHeard))
	}
	return joined(", ", state, when(n.Drained, "drained"), when(n.Leaving, "leaving"), n.Alarm, n.Problem)
}

func (c *clusterInfo) summary() string {
	switch {
	case c.ID == "":
		return fmt.Sprintf("Node %q has not joined a cluster yet. Its log says what it is waiting for.", c.Node)
	case !c.Current:
		return fmt.Sprintf("Node %q cannot reach a majority: it blocks publishers, and what it says here may be out of date.", c.Node)
	case c.Spare == 0:
		return "The cluster is running, and cannot lose another node."
	}
	return fmt.Sprintf("The cluster is running, and can lose %s.", counted(c.Spare, "node"))
}

type clusterStatusCmd struct{}

// Run prints the nodes, and the queues that are in trouble.
func (*clusterStatusCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, route("cluster"), func(c clusterInfo) error {
		if !c.Clustered {
			out.say("No cluster: %s.", c.Advice)
			return nil
		}
		out.say("%s%s", c.summary(), when(c.Current && c.Unsettled > 0, " Replicas or leaders are on the move."))
		out.say("")
		t := out.table("NODE", "ADDRESS", ">LEADERS", ">REPLICAS", ">CLASSIC", "STATE")
		for _, n := range c.Nodes {
			t.row(n.Name, n.Address, count(n.Leaders), count(n.Replicas), count(n.Classic), n.state())
		}
		err := t.flush()
		for _, condition := range [][2]string{{"stopped", "Stopped"}, {"at_risk", "One failure from stopping"}, {"lagging", "With a replica that lags"}} {
			err = cmp.Or(err, c.printQueues(out, condition[0], condition[1]))
		}
		return err
	})
}

func (c *clusterInfo) printQueues(out *output, condition, heading string) error {
	const most = 20
	total, shown := c.Counts[condition], 0
	if total == 0 {
		return nil
	}
	out.say("")
	out.say("%s: %s", heading, counted(total, "queue"))
	t := out.table("VHOST", "QUEUE", "NODES")
	for _, q := range c.Queues {
		if q.Condition == condition && shown < most {
			t.row(q.VHost, q.Name, cmp.Or(q.replicas(), q.Node+" (down)"))
			shown++
		}
	}
	err := t.flush()
	if shown < total {
		out.say("... and %s more; --json names up to 1,000 in all.", count(total-shown))
	}
	return err
}
