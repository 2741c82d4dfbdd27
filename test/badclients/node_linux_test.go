package badclients_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// node is a running leveret serve, and the sockets of its bad clients.
type node struct {
	*bt.Broker
	t       *testing.T
	process *bt.Process
	dir     string
	files   int
	trust   *tls.Config

	amqp, amqps, http, https, metrics listener
	peak, logLines                    int

	mu       sync.Mutex
	sockets  map[net.Conn]struct{}
	nuisance sync.WaitGroup
	hush     chan struct{}
}

// listener is one of a node's addresses.
type listener struct {
	address string
	secure  bool
}

func serve(t *testing.T, files int) *node {
	n := &node{t: t, dir: t.TempDir(), files: files}
	n.writeCertificate()
	n.start()
	t.Cleanup(n.hangUp)
	return n
}

func (n *node) writeCertificate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	bt.Must(n.t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	bt.Must(n.t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	bt.Must(n.t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	bt.Must(n.t, os.WriteFile(filepath.Join(n.dir, "cert.pem"), text, 0o600))
	n.trust = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	n.trust.RootCAs.AppendCertsFromPEM(text)
}

func (n *node) start() {
	path, err := binary()
	bt.Must(n.t, err)
	args := []string{path, "serve", "--memory-limit", fmt.Sprint(memoryLimit), "--data-dir", filepath.Join(n.dir, "data"), "--tls-cert", filepath.Join(n.dir, "cert.pem")}
	listeners := map[string]*listener{"amqp": &n.amqp, "amqps": &n.amqps, "http": &n.http, "https": &n.https, "metrics": &n.metrics}
	for name := range listeners {
		args = append(args, "--"+name+"-addr", "127.0.0.1:0")
	}
	if n.files > 0 {
		args = append([]string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, n.files), "sh"}, args...)
	}
	n.process = bt.Launch(n.t, exec.Command(args[0], args[1:]...))
	n.process.Ready()
	for name, l := range listeners {
		*l = listener{regexp.MustCompile(" " + name + `=(\S+)`).FindStringSubmatch(n.process.Output())[1], name == "amqps" || name == "https"}
	}
	n.Broker, n.sockets, n.hush = bt.At(n.t, n.amqp.address), map[net.Conn]struct{}{}, make(chan struct{})
}

// check holds the broker's run so far to its bounds.
func (n *node) check() {
	n.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.Pid))
	bt.Must(n.t, err)
	var peak int
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &peak)
	bt.Must(n.t, err)
	if n.peak = max(n.peak, peak*kib); peak*kib > memoryLimit {
		n.t.Errorf("resident memory peaked at %d MiB", peak/kib)
	}
	log := n.process.Output()
	if n.logLines = max(n.logLines, strings.Count(log, "\n")); n.logLines > longestLog {
		n.t.Errorf("the log has %d lines", n.logLines)
	}
	if strings.Contains(log, "level=ERROR") || strings.Contains(log, "panic") {
		n.t.Error("the log has an error")
	}
}

// stop has the bad clients go, which must leave nothing behind, and stops the broker.
func (n *node) stop() {
	n.t.Helper()
	n.hangUp()
	n.await("the spool to empty", func() bool {
		names, _ := os.ReadDir(filepath.Join(n.dir, "data", "spool")) // it may never have been made
		return len(names) == 0
	})
	n.check()
	bt.Must(n.t, n.process.Signal(os.Interrupt))
	bt.Equal(n.t, "exit code", n.process.ExitCode(), 0)
}

// crash kills the broker and starts it again.
func (n *node) crash() {
	n.t.Helper()
	n.check()
	bt.Must(n.t, n.process.Kill())
	n.process.ExitCode()
	n.hangUp()
	n.start()
}

func (n *node) hangUp() {
	n.mu.Lock()
	if n.sockets != nil {
		close(n.hush)
	}
	for socket := range n.sockets {
		socket.Close()
	}
	n.sockets = nil
	n.mu.Unlock()
	n.nuisance.Wait()
}

func (n *node) await(what string, done func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// each runs that many bad clients, a hundred at a time, and waits for them.
func (n *node) each(count int, act func(i int) error) {
	n.t.Helper()
	var all errgroup.Group
	all.SetLimit(100)
	for i := range count {
		all.Go(func() error { return act(i) })
	}
	bt.Must(n.t, all.Wait())
}

// repeat has that many bad clients act over and over until hangUp, and returns once
// each has done so once. The broker is free to make them fail.
func (n *node) repeat(count int, act func(i int)) {
	var first sync.WaitGroup
	first.Add(count)
	hush := n.hush
	for i := range count {
		n.nuisance.Go(func() {
			act(i)
			first.Done()
			for {
				select {
				case <-hush:
					return
				case <-time.After(10 * time.Millisecond):
					act(i)
				}
			}
		})
	}
	first.Wait()
}
