package cluster_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func TestProcessesSurviveAPartition(t *testing.T) {
	f := newFleet(t)
	hub := newNamespace(t)
	hub.run("ip link add hub up type bridge")
	var spaces []namespace
	for i, p := range f.nodes {
		ns := newNamespace(t)
		hub.run(fmt.Sprintf("ip link add %s up master hub type veth peer name wire netns %s", p.name, ns.name))
		ns.run(fmt.Sprintf("ip address add 10.0.0.%d/24 dev wire", i+1))
		ns.run("ip link set wire up")
		ns.run("ip link set lo up")
		p.address, p.prefix, p.dial = fmt.Sprintf("10.0.0.%d:25672", i+1), []string{"ip", "netns", "exec", ns.name}, ns.dial
		spaces = append(spaces, ns)
	}
	f.begin()

	for i, p := range f.nodes[:2] {
		f.run("rebalance")
		var stranded *entry
		var confirmed func() bool
		f.without(p, "a partition from a leader", func() {
			spaces[i].run("nft add table inet cut ; " +
				"add chain inet cut in { type filter hook input priority 0 ; iifname wire drop ; } ; " +
				"add chain inet cut out { type filter hook postrouting priority 0 ; oifname wire drop ; }")
			stranded = f.add(origin{queue: fleetQueues[i], channel: p.probes.Channel}, 200)
			answer, err := p.probes.PublishWithDeferredConfirm("", stranded.queue, false, false, stranded.publishing())
			bt.Must(t, err)
			confirmed = answer.Acked
		})
		bt.Eventually(t, "the others giving it up", func() bool {
			return strings.Contains(f.nodes[2].Output(), `out of reach" node=`+p.name)
		}, true)
		bt.Equal(t, "whether the minority has confirmed", confirmed(), false)
		spaces[i].run("nft delete table inet cut")
		bt.Eventually(t, "the confirm, after the partition", confirmed, true)
		f.confirm(stranded)
	}
	f.audit(f.nodes[0])
}

// namespace is a network of the test's own, with no way to any other.
type namespace struct {
	t    *testing.T
	name string
}

func newNamespace(t *testing.T) namespace {
	t.Helper()
	ns := namespace{t, "leveret-test-" + rand.Text()[:8]}
	out, err := exec.Command("ip", "netns", "add", ns.name).CombinedOutput()
	if err == nil {
		t.Cleanup(func() { bt.Must(t, exec.Command("ip", "netns", "delete", ns.name).Run()) })
		out, err = exec.Command("ip", "netns", "exec", ns.name, "nft", "list", "ruleset").CombinedOutput()
	}
	if err != nil {
		skip := t.Skipf
		if os.Getenv("CI") != "" {
			skip = t.Fatalf
		}
		skip("a partition needs root, iproute2 and nftables: %v: %s", err, out)
	}
	return ns
}

func (ns namespace) run(command string) {
	ns.t.Helper()
	if out, err := exec.Command("ip", append([]string{"netns", "exec", ns.name}, strings.Fields(command)...)...).CombinedOutput(); err != nil {
		ns.t.Fatalf("%s: %v: %s", command, err, out)
	}
}

// dial connects from inside the namespace.
func (ns namespace) dial(network, address string) (conn net.Conn, err error) {
	handle, err := os.Open("/run/netns/" + ns.name)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // It stays locked, so the thread ends with the goroutine.
		if err = unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = net.Dial(network, address)
		}
	}()
	<-done
	return conn, err
}
