package format_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// site is one node that stands alone, or the nodes of a cluster: n0, n1 and so on.
type site struct {
	t         testing.TB
	clustered bool
	network   bubble.Network
	disks     []vfs.FS
	nodes     []*bubble.Node
}

func nodeName(i int) string { return fmt.Sprint("n", i) }

func address(i int) string { return nodeName(i) + ":25672" }

func (s *site) options(i int) broker.Options {
	o := broker.Options{FS: s.disks[i]}
	if s.clustered {
		o.Cluster = &cluster.Options{Name: nodeName(i), Peers: map[string]string{}, Secret: "a secret for tests", Network: &s.network}
		for peer := range s.disks {
			o.Cluster.Peers[nodeName(peer)] = address(peer)
		}
	}
	return o
}

// start starts a node on each disk that has none, and waits until a cluster is steady.
func (s *site) start() {
	s.t.Helper()
	for i := len(s.nodes); i < len(s.disks); i++ {
		s.nodes = append(s.nodes, bubble.Start(s.t, s.options(i)))
	}
	if s.clustered {
		var cores []*broker.Broker
		for _, node := range s.nodes {
			cores = append(cores, node.Core)
		}
		bt.AwaitSteady(s.t, cores...)
	}
}

func (s *site) stop() {
	s.t.Helper()
	for _, node := range s.nodes {
		bt.Must(s.t, node.Close())
	}
	s.nodes = nil
}

// room is one vhost of a site, with a client in it.
type room struct {
	*bt.Channel
	t     testing.TB
	node  *bubble.Node
	vhost string
}

// furnish makes a vhost, whose queues are quorum queues in a cluster, and enters it.
func (s *site) furnish(vhost string) *room {
	s.t.Helper()
	kind := map[bool]string{false: "classic", true: "quorum"}[s.clustered]
	s.nodes[0].Call("PUT", "/api/vhosts/"+vhost, `{"description":"kept","tags":["a","b"],"default_queue_type":"`+kind+`"}`)
	return enter(s.t, s.nodes[0], vhost)
}

func enter(t testing.TB, node *bubble.Node, vhost string) *room {
	t.Helper()
	return &room{node.Dial(amqp.Config{Vhost: vhost}).Channel(), t, node, vhost}
}

// path returns one of the API's. In paths and in JSON, @ stands for the vhost's name.
func (r *room) path(within string) string { return "/api/" + strings.ReplaceAll(within, "@", r.vhost) }

func (r *room) call(method, path, body string) string {
	r.t.Helper()
	return r.node.Call(method, r.path(path), strings.ReplaceAll(body, "@", r.vhost))
}

// want checks that the API's answer holds the JSON. Its objects may have more fields.
func (r *room) want(path, want string) {
	r.t.Helper()
	var wanted any
	bt.Must(r.t, json.Unmarshal([]byte(strings.ReplaceAll(want, "@", r.vhost)), &wanted))
	bt.Eventually(r.t, path, func() string {
		var got any
		answer := r.call("GET", path, "")
		if bt.Must(r.t, json.Unmarshal([]byte(answer), &got)); holds(got, wanted) {
			return want
		}
		return answer
	}, want)
}

func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for key, value := range want {
			ok = ok && holds(got[key], value)
		}
		return ok
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(got, want, holds)
	}
	return got == want
}

func (r *room) queue(name string, arguments amqp.Table) {
	r.t.Helper()
	r.DeclareQueue(name, bt.Durable, arguments)
}

func (r *room) exchange(name, kind string, arguments amqp.Table) {
	r.t.Helper()
	r.DeclareExchange(name, kind, bt.Durable, arguments)
}
