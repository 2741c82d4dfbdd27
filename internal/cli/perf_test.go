package cli

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/perf"
)

func runPerf(t *testing.T, args string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = Run(t.Context(), strings.Fields("perf "+args), nil, &out, &errOut)
	return code, out.String(), errOut.String()
}

func startPerfBroker(t *testing.T) (uriFlag string) {
	broker, err := leveret.Start(leveret.Config{
		InMemory: true, AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { broker.Close() })
	return " --uri amqp://guest:guest@" + broker.AMQPAddr()
}

func TestPerfFlagsChangeOnlyWhatTheyName(t *testing.T) {
	code, stdout, stderr := runPerf(t,
		"backlog --json --count 50 --size 2KiB --no-persistent --queue-arg x-max-length=50"+startPerfBroker(t))
	var result perf.Result
	if err := json.Unmarshal([]byte(stdout), &result); code != 0 || err != nil {
		t.Fatalf("exit %d, %v: %s", code, err, stderr)
	}
	w := result.Workload
	if result.Delivered != 50 || w.Size != 2048 || w.Persistent || w.Confirm != 5000 || w.QueueArgs["x-max-length"] != 50.0 {
		t.Error(stdout)
	}
	if strings.Contains(stdout, ":guest") {
		t.Errorf("the password shows: %s", stdout)
	}
}

func TestPerfRefusesWhatItCannotDo(t *testing.T) {
	uri := startPerfBroker(t)
	for args, want := range map[string]string{
		"tiny":                          `no workload is named "tiny": choose from small,`,
		"connect --size 1":              "--size does not apply to the workload connect",
		"backlog --duration 1s":         "--duration does not apply",
		"backlog --rate 10":             "takes no rate",
		"small --size big":              `"big" is not a size`,
		"small --publishers 0":          "publishers is 0, and must be at least 1",
		"small --ack never":             "auto, each, multiple or shuffled",
		"small --prefetch 5":            "prefetch has no effect on auto-ack",
		"small --queue-arg x-max-lenth": "is not KEY=VALUE",
		"safe --commit 5":               "confirm and commit exclude each other",
		"topic --bindings 15":           "a multiple of the 10 queues",
	} {
		if code, _, stderr := runPerf(t, args+uri); code == 0 || !strings.Contains(stderr, want) {
			t.Errorf("perf %s: exit %d with %q, want %q", args, code, stderr, want)
		}
	}
}
