//go:build unix

package cluster_test

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	_ "github.com/leveret-mq/leveret/internal/cli" // So that a change to it is not answered from the test cache.
	"github.com/leveret-mq/leveret/internal/testport"
)

func TestProcessesSurviveKillsAPauseARollingRestartAndAReplacement(t *testing.T) {
	f := newFleet(t)
	for _, p := range f.nodes {
		p.address = testport.Reserve(t)
	}
	f.begin()

	for _, p := range f.nodes {
		f.run("rebalance")
		f.without(p, "kill -9 of a leader", func() { p.end(syscall.SIGKILL) })
		p.start()
	}

	f.run("rebalance")
	paused := f.nodes[0]
	f.without(paused, "SIGSTOP of a leader", func() { bt.Must(t, paused.Signal(syscall.SIGSTOP)) })
	bt.Must(t, paused.Signal(syscall.SIGCONT))
	f.probe(paused)

	for _, p := range f.nodes {
		f.without(p, "SIGTERM", func() { bt.Equal(t, "the exit code", p.end(syscall.SIGTERM), 0) })
		p.start()
	}

	replaced := f.nodes[1]
	f.without(replaced, "the loss of a node", func() { replaced.end(syscall.SIGKILL) })
	replaced.dir = t.TempDir()
	replaced.start()
	f.run("rebalance") // It waits until nothing is on the move.
	f.without(f.nodes[0], "kill -9, with the replacement in the majority", func() { f.nodes[0].end(syscall.SIGKILL) })
	f.audit(replaced)
}

// fleetQueues are each led by one node, at first. Only work is consumed before the end.
var fleetQueues = []string{"first", "second", "third", "work"}

// fleet is three runs of the real binary, and clients that never reconnect while their node runs.
type fleet struct {
	ledger
	t      *testing.T
	binary string
	nodes  []*process
}

type process struct {
	*bt.Process
	f                  *fleet
	name, address, dir string
	// prefix is the command that runs another where this node is, and dial connects from there.
	prefix []string
	dial   func(network, address string) (net.Conn, error)

	broker   *bt.Broker
	http     string
	clients  *crew
	probes   *bt.Channel
	ending   atomic.Bool
	confirms atomic.Int64
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes the time that real failures do")
	}
	t.Parallel()
	binary, err := bt.Build(t.TempDir())
	bt.Must(t, err)
	f := &fleet{t: t, binary: binary}
	f.latest = map[origin]int{}
	for i := range 3 {
		f.nodes = append(f.nodes, &process{f: f, name: fmt.Sprint("n", i), dir: t.TempDir(), dial: net.Dial})
	}
	return f
}

// begin starts the nodes, which have their addresses, and the load.
func (f *fleet) begin() {
	for _, p := range f.nodes {
		p.launch()
	}
	for _, p := range f.nodes {
		p.connect()
	}
	f.run("rebalance")
	ch := f.nodes[0].probes
	for _, name := range fleetQueues {
		ch.DeclareQueue(name, bt.Durable, quorum("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead"))
	}
	ch.DeclareQueue("dead", bt.Durable, quorum())
	for _, p := range f.nodes {
		p.load()
	}
}

func (p *process) command(args ...string) *exec.Cmd {
	words := slices.Concat(p.prefix, []string{p.f.binary}, args)
	return exec.Command(words[0], words[1:]...)
}

// run runs a cluster command, until the cluster takes it.
func (f *fleet) run(args ...string) {
	f.t.Helper()
	p := f.nodes[2]
	bt.Eventually(f.t, "the failure of cluster "+args[0], func() string {
		if out, err := p.command(append([]string{"cluster", "--url", "http://guest:guest@" + p.http}, args...)...).CombinedOutput(); err != nil {
			return string(out) + err.Error()
		}
		return ""
	}, "")
}

func (p *process) launch() {
	var peers []string
	for _, peer := range p.f.nodes {
		peers = append(peers, peer.name+"="+peer.address)
	}
	cmd := p.command("serve", "--amqp-addr=127.0.0.1:0", "--http-addr=127.0.0.1:0", "--data-dir", p.dir,
		"--node", p.name, "--peers", strings.Join(peers, ","))
	cmd.Env = []string{"LEVERET_CLUSTER_SECRET=a secret for tests"}
	p.ending.Store(false)
	p.Process = bt.Launch(p.f.t, cmd)
}

func (p *process) connect() {
	p.broker, p.http = p.Ready()
	bt.Eventually(p.f.t, p.name+" being up to date", func() bool { return strings.Contains(p.Output(), "in the cluster, and up to date") }, true)
	p.probes = p.open().Channel()
}

func (p *process) open() *bt.Conn { return p.broker.DialConfig(p.f.t, amqp.Config{Dial: p.dial}) }

func (p *process) start() {
	p.launch()
	p.connect()
	p.load()
	p.f.probe(p)
}

func (p *process) end(signal syscall.Signal) (code int) {
	p.ending.Store(true)
	bt.Must(p.f.t, p.Signal(signal))
	code = p.ExitCode()
	p.clients.stop()
	return code
}

// load starts a publisher and a consumer, which must last as long as the node.
func (p *process) load() {
	f, out, in := p.f, p.open().Channel(), p.open().PlainChannel()
	in.Prefetch(100)
	deliveries, err := in.Consume("work", "", false, false, false, false, nil)
	bt.Must(f.t, err)
	clients := newCrew(f.t)
	p.clients = clients
	job := func(what string, step func() bool) {
		clients.Go(func() {
			for more := true; more; {
				more = clients.ctx.Err() == nil && step()
			}
			if clients.ctx.Err() == nil && !p.ending.Load() {
				f.Report("interrupted: the %s of %s, which runs on", what, p.name)
			}
		})
	}
	job("publisher", func() bool { return clients.pause(5*time.Millisecond) && p.publish(clients, out, 8) })
	reader := f.reader("work", false)
	job("consumer", func() bool {
		select {
		case d, ok := <-deliveries:
			return ok && reader.settle(&d) == nil
		case <-clients.ctx.Done():
			return false
		}
	})
	clients.Go(func() {
		<-clients.ctx.Done()
		if in.Close() == nil {
			_, _ = out.QueueDeclarePassive("work", true, false, false, false, nil) // It follows what the close has requeued.
		}
	})
}

// publish sends some messages to each queue, and reports whether all were confirmed.
func (p *process) publish(clients *crew, ch *bt.Channel, each int) (all bool) {
	answers := map[*entry]*amqp.DeferredConfirmation{}
	for i := range each * len(fleetQueues) {
		e := p.f.add(origin{queue: fleetQueues[i%len(fleetQueues)], channel: ch.Channel}, 200)
		if answer, err := ch.PublishWithDeferredConfirm("", e.queue, false, false, e.publishing()); err == nil {
			answers[e] = answer
		}
	}
	confirmed := 0
	for e, answer := range answers {
		if acked, _ := answer.WaitContext(clients.ctx); acked { // An error is no ack.
			p.f.confirm(e)
			confirmed++
		}
	}
	p.confirms.Add(int64(confirmed))
	return confirmed == each*len(fleetQueues)
}

// probe waits until every queue has confirmed a message through each of the nodes.
func (f *fleet) probe(nodes ...*process) {
	f.t.Helper()
	for _, p := range nodes {
		done := make(chan bool, 1)
		go func() { done <- p.publish(p.clients, p.probes, 1) }()
		bt.Equal(f.t, "whether all was confirmed through "+p.name, bt.Receive(f.t, "confirms through "+p.name, done), true)
	}
}

// without takes a node away while all are under load, and waits until the others confirm again.
func (f *fleet) without(gone *process, what string, takeAway func()) {
	f.t.Helper()
	var others []*process
	for _, p := range f.nodes {
		before := p.confirms.Load()
		bt.Eventually(f.t, "the load through "+p.name, func() bool { return p.confirms.Load() > before+100 }, true)
		if p != gone {
			others = append(others, p)
		}
	}
	began := time.Now()
	takeAway()
	f.probe(others...)
	f.t.Logf("%s (%s): confirms resumed after %v", what, gone.name, time.Since(began).Round(time.Millisecond))
}

// audit stops the load, and empties the queues through one node.
func (f *fleet) audit(through *process) {
	f.t.Helper()
	for _, p := range f.nodes {
		p.clients.stop()
	}
	for _, name := range slices.Concat(fleetQueues, []string{"dead"}) {
		ch := through.open().Channel()
		if name == "dead" { // Dead letters are on their way for a moment.
			bt.Eventually(f.t, "the dead letters having come", func() bool { return ch.Inspect(name).Messages >= f.doomedCount() }, true)
		}
		ch.Put(name, "the end")
		deliveries, err := ch.Consume(name, "", false, false, false, false, nil)
		bt.Must(f.t, err)
		for reader := f.reader(name, name != "work"); ; {
			d := bt.Receive(f.t, "a message of "+name, deliveries)
			if string(d.Body) == "the end" {
				break
			}
			bt.Must(f.t, reader.settle(&d))
		}
	}
	bt.WantNoFindings(f.t, f.ledger.audit())
	f.t.Logf("%d messages were confirmed", f.confirms)
}

func (f *fleet) doomedCount() (n int) {
	for _, e := range f.entries {
		if e.confirmed && e.doomed() {
			n++
		}
	}
	return n
}
