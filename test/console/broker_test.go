package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/leveret-mq/leveret"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/testport"
)

func TestALostBrokerIsShownUntilItIsBack(t *testing.T) {
	t.Parallel()
	start := func(address string) *leveret.Broker {
		b, err := leveret.Start(leveret.Config{InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: address})
		bt.Must(t, err)
		t.Cleanup(func() { b.Close() })
		return b
	}
	first := start(testport.Any(t))
	p := openTab(t, "http://"+first.HTTPAddr()).logIn("guest", "guest")
	p.sees("Nothing is wrong")
	bt.Must(t, first.Close())
	p.sees("The broker does not answer", "What you see is from")
	p.await(`getComputedStyle(document.querySelector(".page")).filter.includes("grayscale")`)

	start(first.HTTPAddr())
	p.logIn("guest", "guest").sees("Nothing is wrong") // Sessions end with the broker.
	p.lacks("does not answer")
}

// The proxy stands for one that gives the console a prefix, and answers some
// routes as a cluster with a node down would, or a broker with a new kind of finding.
func TestNodesMembersAndUnknownFindingsAreShownBehindAProxy(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	answers := map[string]string{
		"/api/nodes":   `[{"name": "n0", "running": true, "mem_used": 1048576}, {"name": "n1", "running": false}]`,
		"/api/cluster": `{"nodes": [{"name": "n0", "leaders": 1, "replicas": 2}]}`,
		"/api/queues///q": `{"vhost": "/", "name": "q", "type": "quorum", "durable": true, "arguments": {},
			"leader": "n0", "members": ["n0", "n1"], "online": ["n0"]}`,
		"/api/doctor": `{"omitted": {}, "findings": [{"kind": "new-kind", "severity": "critical", "about": {"type": "node", "name": "n1"},
			"cause": "It is not answering.", "details": {}, "fix": {"text": "Start it.", "commands": ["leveret status"]}}]}`,
	}
	broker := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.HTTPAddr()})
	broker.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.StripPrefix("/mq", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, own := answers[r.URL.Path]; own {
			_, _ = io.WriteString(w, answer) // the page has moved on
		} else {
			broker.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(proxy.Close)

	s.addUser("ann", "administrator", ".*") // guest cannot come through a proxy
	p := openTab(t, proxy.URL+"/mq/").logIn("ann", "ann")
	p.sees("n0 Running 1 2 1 MiB", "n1 Not running", "It is not answering. Start it.")
	p.click("From the command line")
	p.sees("leveret status")
	p.visit(place("queues", "/", "q"))
	p.sees("Leader n0", "n1, offline", "1 member offline")
}
