// Package scale_test measures replay and delays at full size, on the real binary
// with its default settings and a real disk. It has only benchmarks, which need
// some gigabytes of temporary space:
//
//	go test ./test/scale -bench Replay -benchtime 3x
//	go test ./test/scale -bench Delay -benchtime 1x -timeout 30m
package scale_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	bodySize = 256
	frameMax = 128 << 10
)

// node is a running leveret serve.
type node struct {
	*bt.Broker
	b                *testing.B
	process          *bt.Process
	binary, dir, url string
}

func serve(b *testing.B) *node {
	b.Helper()
	binary, err := bt.Build(b.TempDir())
	bt.Must(b, err)
	n := &node{b: b, binary: binary, dir: b.TempDir()}
	n.start()
	return n
}

func (n *node) start() {
	n.b.Helper()
	n.process = bt.Launch(n.b, exec.Command(n.binary, "serve", "--data-dir", n.dir, "--amqp-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"))
	broker, httpAddr := n.process.Ready()
	n.Broker, n.url = broker, "http://guest:guest@"+httpAddr
}

func (n *node) restart() {
	n.b.Helper()
	bt.Must(n.b, n.process.Signal(os.Interrupt))
	bt.Equal(n.b, "exit code", n.process.ExitCode(), 0)
	n.start()
}

func (n *node) proc(file string) string {
	n.b.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.process.Pid, file))
	bt.Must(n.b, err)
	return string(text)
}

// peakMemory is the most that has been resident, in MiB, the binary's own pages included.
func (n *node) peakMemory() float64 {
	n.b.Helper()
	var kib float64
	_, rest, _ := strings.Cut(n.proc("status"), "VmHWM:")
	_, err := fmt.Sscan(rest, &kib)
	bt.Must(n.b, err)
	return kib / 1024
}

// cpu is the time that the broker has run for.
func (n *node) cpu() time.Duration {
	n.b.Helper()
	const userTime, tick = 13, 10 * time.Millisecond
	var user, system time.Duration
	_, err := fmt.Sscan(strings.Join(strings.Fields(n.proc("stat"))[userTime:], " "), &user, &system)
	bt.Must(n.b, err)
	return (user + system) * tick
}

// appendMessage appends the frames of a persistent message.
func appendMessage(frames []byte, exchange, key string, headers wire.Table, body []byte) []byte {
	var scratch [64]byte
	frames = wire.AppendMethod(frames, 1, &wire.BasicPublish{Exchange: exchange, RoutingKey: key})
	frames = wire.AppendContentHeader(frames, 1, len(body), wire.BasicProperties{DeliveryMode: new(uint8(2)), Headers: headers}.Append(scratch[:0]))
	return wire.AppendBody(frames, 1, body, frameMax)
}

// reportWaits reports the median, the 99th percentile and the longest, in milliseconds.
func reportWaits(b *testing.B, name string, waits []time.Duration) {
	slices.Sort(waits)
	for label, share := range map[string]float64{"p50": 0.5, "p99": 0.99, "max": 1} {
		b.ReportMetric(waits[int(share*float64(len(waits)-1))].Seconds()*1000, name+"-"+label+"-ms")
	}
}
