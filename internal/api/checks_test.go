package api_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

// startNode is start for a test that needs the node itself.
func startNode(t *testing.T, config leveret.Config) (*leveret.Broker, *client) {
	config.InMemory, config.AMQPAddr, config.HTTPAddr, config.Logger = true, "127.0.0.1:0", "127.0.0.1:0", slog.New(slog.DiscardHandler)
	node, err := leveret.Start(config)
	brokertest.Must(t, err)
	t.Cleanup(func() { brokertest.Must(t, node.Close()) })
	guest := guestOf(t, brokertest.At(t, node.AMQPAddr()))
	guest.address = node.HTTPAddr()
	return node, guest
}

func TestAnAlarmFailsItsCheckAndPublishesButNotHealth(t *testing.T) {
	node, guest := startNode(t, leveret.Config{})
	guest.dial("/")

	node.BlockPublishers(true)
	guest.as("", "").get("/health").has(`{"status": "ok", "publishers_blocked": "blocked on request"}`)
	guest.do("GET", "/api/health/checks/alarms", nil).expect(503).has(`{"status": "failed", "alarms": [{"resource": "forced"}]}`)
	guest.get("/api/connections").has(`[{"state": "blocking"}]`)
	guest.do("POST", publishByName, `{"routing_key": "q", "payload": ""}`).expect(503, "blocked on request")

	node.BlockPublishers(false)
	guest.get("/api/health/checks/alarms")
	guest.post(publishByName, `{"routing_key": "q", "payload": ""}`)
}

func TestUnderTLSTheCertificateIsCheckedAndTheCookieIsSecure(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	brokertest.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, 10), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	brokertest.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	brokertest.Must(t, err)
	file, text := filepath.Join(t.TempDir(), "tls.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	brokertest.Must(t, os.WriteFile(file, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	node, guest := startNode(t, leveret.Config{HTTPSAddr: "127.0.0.1:0", TLS: leveret.TLS{CertFile: file}})

	guest.get("/api/health/checks/certificate-expiration/1/weeks")
	guest.do("GET", "/api/health/checks/certificate-expiration/2/weeks", nil).expect(503).has(`{"expired": [{"protocol": "https"}]}`)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	browser := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	out, err := browser.Post("https://"+node.HTTPSAddr()+"/api/login", "application/json", strings.NewReader(`{"username": "guest", "password": "guest"}`))
	brokertest.Must(t, err)
	defer out.Body.Close()
	if cookies := out.Cookies(); len(cookies) != 1 || !cookies[0].Secure {
		t.Errorf("the cookies are %v", cookies)
	}
}
