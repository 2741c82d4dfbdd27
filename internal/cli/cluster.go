package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// clusterPoll is how often a command that waits looks at the cluster.
const clusterPoll = 100 * time.Millisecond

type clusterCmd struct {
	remote

	Status    clusterStatusCmd    `cmd:"" default:"withargs" help:"Show the nodes, and the queues that are in trouble."`
	Add       clusterAddCmd       `cmd:"" help:"Let a node join."`
	Remove    clusterRemoveCmd    `cmd:"" help:"Move a node's replicas to others, and take it out of the cluster."`
	Drain     clusterDrainCmd     `cmd:"" help:"Have a node hand over its leaders and take no new queues."`
	Rebalance clusterRebalanceCmd `cmd:"" help:"Spread replicas and leaders evenly."`
	Detach    clusterDetachCmd    `cmd:"" help:"Make a stopped node a lone one, when the majority is lost for good."`
}

// Help gives examples.
func (*clusterCmd) Help() string {
	return `Any node will do for --url. A change waits until it has been carried out; it goes on if the wait is interrupted.

Examples:

  leveret cluster status
  leveret cluster add n3 mq3:25672
  leveret cluster rebalance
  leveret cluster drain n1
  leveret cluster drain n1 --undo
  leveret cluster remove n0 --force`
}

// namedNode is the argument of a command about one node.
type namedNode struct {
	Name string `arg:"" predictor:"node" help:"The node."`
}

// clusterChange is the flag of a command that takes the cluster a while.
type clusterChange struct {
	Wait bool `default:"true" negatable:"" help:"Wait until it has been carried out."`
}

// follow waits until pending has nothing more to say, and then says done. Each
// new thing that pending says is progress.
func (c clusterChange) follow(ctx context.Context, api *client, out *output, pending func(*clusterInfo) string, done string) error {
	if !c.Wait {
		out.say("The cluster has agreed. 'leveret cluster status' shows how far it has got.")
		return nil
	}
	for said := ""; ; {
		var now clusterInfo
		if err := api.get(ctx, route("cluster"), &now); err != nil {
			return fmt.Errorf("the change goes on, but cannot be followed: %w", err)
		}
		left := pending(&now)
		if !now.Current {
			left = fmt.Sprintf("node %q to reach a majority of the cluster", now.Node)
		}
		if left == "" {
			out.say("%s", done)
			return nil
		}
		if left != said {
			said = left
			out.remark("Waiting for %s.", left)
		}
		select {
		case <-time.After(clusterPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// settling is what remains of any change.
func settling(c *clusterInfo) string {
	return when(c.Unsettled > 0, counted(c.Unsettled, "group")+" of queues to move")
}

type clusterAddCmd struct {
	Name    string `arg:"" help:"The new node's name."`
	Address string `arg:"" help:"HOST:PORT, where the other nodes reach it."`
	clusterChange
}

// Run invites the node, and waits until it has joined.
func (c *clusterAddCmd) Run(ctx context.Context, api *client, out *output) error {
	if _, err := api.put(ctx, route("cluster", "nodes", c.Name), map[string]string{"address": c.Address}); err != nil {
		return err
	}
	return c.follow(ctx, api, out, func(now *clusterInfo) string {
		if n := now.member(c.Name); n != nil && n.Member && n.Running {
			return settling(now)
		}
		var peers []string
		for _, n := range now.Nodes {
			peers = append(peers, n.Name+"="+n.Address)
		}
		return fmt.Sprintf("the node to join. Start it with the cluster's secret, an empty data directory and --node %s --peers %s", c.Name, joined(",", peers...))
	}, fmt.Sprintf("Node %q has joined. 'leveret cluster rebalance' gives it its share of the quorum queues.", c.Name))
}

type clusterRemoveCmd struct {
	namedNode
	clusterChange

	Force bool `help:"Delete its classic queues and their messages, which cannot move."`
}

// lossInfo is what is deleted with a node.
type lossInfo struct {
	Summary string `json:"summary"`
	Queues  []struct {
		VHost    string `json:"vhost"`
		Name     string `json:"name"`
		Messages *int   `json:"messages"`
	} `json:"queues"`
}

func (l lossInfo) describe(out *output) {
	if len(l.Queues) > 0 {
		out.say("Deleting %s:", l.Summary)
	}
	for _, q := range l.Queues {
		held := "not known"
		if q.Messages != nil {
			held = counted(*q.Messages, "message")
		}
		out.say("  %q in vhost %q: %s", q.Name, q.VHost, held)
	}
}

// Run removes the node, and waits until it is out.
func (c *clusterRemoveCmd) Run(ctx context.Context, api *client, out *output) error {
	var before clusterInfo
	if err := api.get(ctx, route("cluster"), &before); err != nil {
		return err
	}
	path := withQuery(route("cluster", "nodes", c.Name), url.Values{"force": {fmt.Sprint(c.Force)}})
	var lost json.RawMessage
	if err := api.call(ctx, http.MethodDelete, path, nil, &lost); err != nil {
		return err
	}
	if err := present(api, out, lost, func(l lossInfo) error { l.describe(out); return nil }); err != nil {
		return err
	}
	err := c.follow(ctx, api, out, func(now *clusterInfo) string {
		if n := now.member(c.Name); n != nil {
			return "the node to hand over its part" + when(n.Replicas > 0, " in "+counted(n.Replicas, "quorum queue"))
		}
		return ""
	}, fmt.Sprintf("Removed node %q.", c.Name))
	if _, answered := errors.AsType[*refusal](err); err != nil && !answered && ctx.Err() == nil && before.Node == c.Name {
		out.say("Node %q has stopped, as it does once it is out. 'leveret cluster status' at another node confirms that.", c.Name)
		return nil
	}
	return err
}

type clusterDrainCmd struct {
	namedNode
	clusterChange

	Undo bool `help:"Let it lead and take queues again."`
}

// Run drains the node, and waits until others lead in its place.
func (c *clusterDrainCmd) Run(ctx context.Context, api *client, out *output) error {
	method, done := http.MethodPut, "Drained node %q. It keeps its replicas, its classic queues and its connections."
	if c.Undo {
		method, done = http.MethodDelete, "Node %q is back in service. 'leveret cluster rebalance' gives it leaders again."
	}
	if err := api.call(ctx, method, route("cluster", "nodes", c.Name, "drain"), nil, nil); err != nil {
		return err
	}
	return c.follow(ctx, api, out, func(now *clusterInfo) string {
		// The next node of a rolling restart may go only once this one can stand in for it.
		if n := now.member(c.Name); c.Undo && n != nil && !n.Running {
			return "the node to start"
		}
		if behind := now.behind(c.Name); c.Undo && behind > 0 {
			return "the node to catch up on " + counted(behind, "queue")
		}
		return settling(now)
	}, fmt.Sprintf(done, c.Name))
}

type clusterRebalanceCmd struct{ clusterChange }

// Run rebalances, and waits until everything has moved.
func (c *clusterRebalanceCmd) Run(ctx context.Context, api *client, out *output) error {
	if err := api.call(ctx, http.MethodPost, route("cluster", "rebalance"), nil, nil); err != nil {
		return err
	}
	return c.follow(ctx, api, out, settling, "Rebalanced the cluster.")
}
