// Package clients_test runs programs written for RabbitMQ's most used client
// libraries against the broker. A test whose library is not installed is skipped,
// unless CI is "true".
package clients_test

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

// patterns are the names that the pika and amqplib programs take.
var patterns = []string{
	"one-queue", "work-queue", "publish-subscribe", "routing", "topics", "rpc", "base-template", "delay-queue",
}

func TestPikaRunsThePatterns(t *testing.T) {
	t.Parallel()
	runPatterns(t, "python", python(t, "pika"), "pika_patterns.py")
}

func TestAmqplibRunsThePatterns(t *testing.T) {
	t.Parallel()
	if command(t, "node", "node", "-e", "require('amqplib')").Run() != nil {
		missing(t, "Node.js with amqplib: run `npm ci` in test/clients/node")
	}
	runPatterns(t, "node", "node", "patterns.mjs")
}

func TestCeleryRunsReadyAndETATasks(t *testing.T) {
	t.Parallel()
	interpreter := python(t, "celery")
	b := brokertest.Start(t)
	env := append(os.Environ(), "CELERY_BROKER_URL="+brokerURL(b), "PREFIX="+b.Name()+".")

	worker := command(t, "python", interpreter, "-B", "-m", "celery", "-A", "celery_tasks", "worker", "--without-mingle")
	worker.Env, worker.Stdout = env, t.Output()
	worker.Stderr = worker.Stdout
	brokertest.Must(t, worker.Start())
	t.Cleanup(func() { _ = worker.Wait() }) // The end of the test kills it, which Wait reports.

	caller := command(t, "python", interpreter, "celery_tasks.py")
	caller.Env = env
	run(t, caller)
}

func runPatterns(t *testing.T, dir, interpreter, program string) {
	b := brokertest.Start(t)
	for _, pattern := range patterns {
		t.Run(pattern, func(t *testing.T) {
			run(t, command(t, dir, interpreter, program, brokerURL(b), pattern, b.Name()+"."))
		})
	}
}

// brokerURL spells out the parts that amqp.URI.String omits, since the libraries' defaults differ.
func brokerURL(b *brokertest.Broker) string {
	uri := b.URI()
	return "amqp://" + url.UserPassword(uri.Username, uri.Password).String() + "@" + b.Addr() + "/" + url.PathEscape(uri.Vhost)
}

// python finds an interpreter that has the module. Debian's python3-* packages
// serve only the system's own, which need not be the first on PATH.
func python(t *testing.T, module string) string {
	t.Helper()
	for _, interpreter := range []string{"python3", "/usr/bin/python3"} {
		if command(t, "python", interpreter, "-c", "import "+module).Run() == nil {
			return interpreter
		}
	}
	missing(t, "Python 3 with "+module+": install python3-"+module+", or use pip")
	return ""
}

func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("needs " + what)
	}
	t.Skip("needs " + what)
}

// command prepares a program that is killed when the test ends, or if it hangs.
func command(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	return cmd
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	// Listing the programs tells the test cache that the result depends on them.
	_, err := os.ReadDir(cmd.Dir)
	brokertest.Must(t, err)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
}
