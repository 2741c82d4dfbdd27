package brokertest

import (
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testport"
)

// Servers is a cluster of whole brokers, each with its HTTP API, called n0, n1 and so on.
type Servers []*Broker

// StartServers starts that many brokers from config, and waits until each is in the cluster.
func StartServers(t testing.TB, size int, config Config) (all Servers) {
	t.Helper()
	peers := map[string]string{}
	for i := range size {
		peers[fmt.Sprint("n", i)] = testport.Reserve(t)
	}
	for i := range size {
		all = append(all, startMember(t, config, fmt.Sprint("n", i), peers))
	}
	for _, b := range all {
		b.AwaitHealth(t, http.StatusOK)
	}
	return all
}

// StartNext starts one more broker, which the others have not been told of.
func (s Servers) StartNext(t testing.TB) *Broker {
	t.Helper()
	name, peers := fmt.Sprint("n", len(s)), maps.Clone(s[0].Config.Cluster.Peers)
	peers[name] = testport.Reserve(t)
	return startMember(t, s[0].Config, name, peers)
}

func startMember(t testing.TB, config Config, name string, peers map[string]string) *Broker {
	t.Helper()
	config.Cluster = leveret.Cluster{Node: name, Peers: peers, Secret: "a secret for tests"}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil)).With("at", name)
	return StartLeveret(t, config)
}

// AwaitHealth waits until /health answers with that status.
func (b *Broker) AwaitHealth(t testing.TB, status int) {
	t.Helper()
	Eventually(t, "the status of /health", func() int {
		in, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.HTTPAddr()+"/health", nil)
		Must(t, err)
		out, err := http.DefaultClient.Do(in)
		Must(t, err)
		Must(t, out.Body.Close())
		return out.StatusCode
	}, status)
}
