package cli

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

const firstPassword = "-s3cret"

// serveUntilCleanup runs serve in process, and returns its log and its AMQP address.
func serveUntilCleanup(t *testing.T, args ...string) (*brokertest.Log, string) {
	log, done := new(brokertest.Log), make(chan int)
	ctx, stop := context.WithCancel(t.Context())
	args = append([]string{"serve", "--data-dir", t.TempDir(), "--amqp-addr", "127.0.0.1:0", "--http-addr", "off", "--log-level", "debug"}, args...)
	go func() { done <- Run(ctx, args, nil, log, log) }()
	t.Cleanup(func() {
		stop()
		if code := <-done; code != 0 {
			t.Errorf("serve: exit %d: %s", code, log)
		}
	})
	ready := regexp.MustCompile(`startup complete.* amqp=(\S+)`)
	brokertest.Eventually(t, "the ready line", func() bool { return ready.MatchString(log.String()) }, true)
	return log, ready.FindStringSubmatch(log.String())[1]
}

func savedAs(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	brokertest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestFirstUserComesFromAFlagEitherVariableOrTheFile(t *testing.T) {
	variables := func(t *testing.T, prefix, user string) {
		t.Setenv(prefix+"_DEFAULT_USER", user)
		t.Setenv(prefix+"_DEFAULT_PASS", firstPassword)
		t.Setenv(prefix+"_DEFAULT_VHOST", "shop")
	}
	for name, arrange := range map[string]func(*testing.T) []string{
		"flags": func(*testing.T) []string {
			return []string{"--default-user", "ann", "--default-pass", firstPassword, "--default-vhost", "shop"}
		},
		"RabbitMQ's variables": func(t *testing.T) []string { variables(t, "RABBITMQ", "ann"); return nil },
		"both variables": func(t *testing.T) []string {
			variables(t, "RABBITMQ", "bob")
			variables(t, "LEVERET", "ann")
			return nil
		},
		"file": func(t *testing.T) []string {
			return []string{"--config", savedAs(t, "s.toml", "default-user = 'ann'\ndefault-pass = '-s3cret'\ndefault-vhost = 'shop'\n")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			log, address := serveUntilCleanup(t, arrange(t)...)
			conn, err := amqp091.Dial("amqp://ann:" + firstPassword + "@" + address + "/shop")
			brokertest.Must(t, err)
			conn.Close()
			if shown := log.String() + runCommand(t, nil, "serve", "--help").stdout; strings.Contains(shown, "s3cret") {
				t.Errorf("the password is in:\n%s", shown)
			}
		})
	}
}

func TestMistakesInTheSettingsDoNotQuoteThePassword(t *testing.T) {
	for _, line := range []string{
		`default-pass = Ω7319`, `default-pass = 7319`, `default-pass = 0x7319`, `default-pass = "\Ω7319"`,
		`default-pass = ["7319"]`, `default_pass = "7319"`, `default-pass = 99999999999999997319`,
	} {
		path := savedAs(t, "s.toml", line)
		got := runCommand(t, nil, "serve", "--config", path)
		if said := strings.ReplaceAll(got.stderr, path, ""); got.code != exitUsage || strings.Contains(said, "7319") || strings.Contains(said, "U+") {
			t.Errorf("%s: exit %d: %s", line, got.code, got.stderr)
		}
	}
}

func TestAFirstUserWhoIsNotCreatedIsLogged(t *testing.T) {
	for want, earlier := range map[string][]string{
		"guest is already gone": {"--default-user", "bob", "--default-pass", firstPassword},
		"guest stays":           {"--definitions", savedAs(t, "d.json", `{"users": [{"name": "ann", "password": "a"}, {"name": "guest", "password": "guest"}]}`)},
	} {
		dir := t.TempDir()
		t.Run("earlier start", func(t *testing.T) { serveUntilCleanup(t, append(earlier, "--data-dir", dir)...) })
		t.Run(want, func(t *testing.T) {
			log, _ := serveUntilCleanup(t, "--data-dir", dir, "--default-user", "ann", "--default-pass", firstPassword)
			wantText(t, log.String(), want)
		})
	}
}

func TestAMisspeltVariableIsLogged(t *testing.T) {
	t.Setenv("LEVERET_AMQPS_REQUIRE_CERTS", "true")
	t.Setenv("LEVERET_SERVICE_HOST", "10.0.0.1")
	log, _ := serveUntilCleanup(t)
	wantText(t, log.String(), "variable=LEVERET_AMQPS_REQUIRE_CERTS like=LEVERET_AMQPS_REQUIRE_CERT")
	brokertest.Equal(t, "warnings", strings.Count(log.String(), "looks misspelt"), 1)
}

func TestAClusterSecretThatCouldBeGuessedIsRefused(t *testing.T) {
	got := runCommand(t, nil, "serve", "--data-dir", t.TempDir(), "--node", "a", "--peers", "a=127.0.0.1:1", "--cluster-secret", "changeme")
	wantText(t, got.stderr, "at least 16 characters")
}
