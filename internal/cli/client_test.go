package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testport"
)

func TestAFailureToConnectNamesItsCauseAndNoPassword(t *testing.T) {
	h := startBroker(t)
	gone := testport.Reserve(t)
	for url, want := range map[string]string{
		"http://guest:hunter2@" + gone:            "no broker answers at http://" + gone,
		"http://guest:hunter2@" + h.HTTPAddr():    `refused user "guest": Login failed`,
		"http://guest:hunter2@" + h.AMQPAddr():    "speaks AMQP",
		"https://guest:hunter2@" + h.HTTPAddr():   "HTTP response to HTTPS client",
		"amqp://guest:hunter2@" + h.AMQPAddr():    "must begin with http:// or https://",
		"http://guest:hunter2%zz@" + h.HTTPAddr(): "percent-encoded",
		"http://guest:12/hunter2@" + h.HTTPAddr(): "percent-encoded",
		"http://guest:12#hunter2@" + h.HTTPAddr(): "percent-encoded",
		"http://guest@" + h.HTTPAddr():            "set LEVERET_PASSWORD",
	} {
		got := runCommand(t, nil, "queues", "--url", url)
		if got.code != exitFailure || !strings.Contains(got.stderr, want) || strings.Contains(got.stderr+got.stdout, "hunter2") {
			t.Errorf("%s: %+v, want %q", url, got, want)
		}
	}
}

func TestABadCommandLineDoesNotShowThePassword(t *testing.T) {
	const url = "http://ann:hunter2@127.0.0.1:1"
	for _, args := range [][]string{{"queues", url}, {url}, {"queues", "--match", "--url=" + url}} {
		if got := runCommand(t, nil, args...); got.code != exitUsage || strings.Contains(got.stderr, "hunter2") {
			t.Errorf("%q: %+v", args, got)
		}
	}
}

func TestTheBrokerCanBeNamedByTheEnvironment(t *testing.T) {
	h := startBroker(t)
	h.ok("vhosts", "set", "shop")
	h.ok("users", "set", "ann", "--tags", "management", "--password", "a/b#c")
	h.ok("permissions", "set", "ann", "--all", ".*", "--vhost", "shop")
	t.Setenv("LEVERET_URL", "http://ann@"+h.HTTPAddr()+"/api/")
	t.Setenv("LEVERET_PASSWORD", "a/b#c")
	t.Setenv("LEVERET_VHOST", "shop")
	if got := runCommand(t, nil, "queues", "declare", "orders"); got.code != 0 {
		t.Fatal(got)
	}
	wantText(t, h.ok("queues", "-A"), "shop orders")
	wantText(t, runCommand(t, nil, "--url="+h.url, "--json", "--vhost", "/", "exchanges", "show", "amq.topic").stdout, `"vhost": "/"`)
	wantText(t, runCommand(t, nil, "users").stderr, "Not administrator user")
}

func TestHTTPSTakesACAAndAClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status":"ok"}`)
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}

	h := &harness{t: t, url: server.URL}
	h.fails("name that CA with --ca-cert", "health")
	h.fails(server.URL, "health", "--ca-cert", file)
	wantText(t, h.ok("health", "--ca-cert", file, "--client-cert", file), "ok")
	h.url = "http://" + server.Listener.Addr().String()
	h.fails("begin --url with https://", "health")
}

func TestAListingThatIsCutShortFails(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"name":"a"}`)
	}))
	defer server.Close()
	h := &harness{t: t, url: server.URL}
	h.fails("reading the answer", "queues")
	h.fails("reading the answer", "queues", "--json")
}
