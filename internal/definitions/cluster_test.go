package definitions_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/definitions"
)

// manyQueues is a file with that many quorum queues, each with a binding.
func manyQueues(n int) []byte {
	var queues, bindings []string
	for i := range n {
		queues = append(queues, fmt.Sprintf(`{"vhost": "/", "name": "q%d", "arguments": {"x-queue-type": "quorum"}}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"vhost": "/", "source": "x", "destination": "q%d", "destination_type": "queue", "routing_key": "k%[1]d"}`, i))
	}
	return fmt.Appendf(nil, `{"vhosts": [{"name": "v"}], "users": [{"name": "guest"}, {"name": "ann"}],
		"permissions": [{"user": "ann", "vhost": "v", "configure": "", "write": "", "read": ""}],
		"policies": [{"vhost": "/", "name": "p", "pattern": "q", "definition": {"max-length": 9}}],
		"exchanges": [{"vhost": "/", "name": "x", "type": "direct"}], "queues": [%s], "bindings": [%s]}`,
		strings.Join(queues, ","), strings.Join(bindings, ","))
}

func TestNodesThatImportOneFileAtOnceAllSucceed(t *testing.T) {
	t.Parallel()
	c := brokertest.StartCluster(t, 3, broker.Options{})
	var all sync.WaitGroup
	for _, n := range c.Nodes {
		all.Go(func() {
			if report, err := definitions.Import(n.Core, manyQueues(100), definitions.Options{}); err != nil || len(report.Unsupported) > 0 {
				t.Errorf("%v: %+v", err, report)
			}
		})
	}
	all.Wait()
	top := c.Nodes[0].Core.Topology()
	brokertest.Equal(t, "queues", top.VHost("/").QueueCount(), 100)
	brokertest.Equal(t, "bindings", len(top.BindingsFrom(top.VHost("/").Exchange("x"))), 100)
}

func TestAClusterFormsAndThenImportsItsFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "definitions.json")
	brokertest.Must(t, os.WriteFile(file, manyQueues(3), 0o600))
	conn := brokertest.StartServers(t, 3, brokertest.Config{Definitions: file})[1].Dial(t)
	brokertest.Eventually(t, "the last queue exists", func() bool { return conn.HasQueue("q2") }, true)
}

func BenchmarkImportIntoACluster(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		c := brokertest.StartCluster(b, 3, broker.Options{Logger: slog.New(slog.DiscardHandler)})
		b.StartTimer()
		_, err := definitions.Import(c.Nodes[0].Core, manyQueues(1000), definitions.Options{})
		brokertest.Must(b, err)
	}
}
