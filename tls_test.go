package leveret_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// identity is a certificate and its key.
type identity struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

// issue returns a certificate for this machine that ca has signed, or a new CA if that is nil.
func issue(t testing.TB, ca *identity, subject pkix.Name, life time.Duration) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	brokertest.Must(t, err)
	template := &x509.Certificate{
		Subject: subject, NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(life),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: ca == nil, BasicConstraintsValid: true,
	}
	parent, signer := template, any(key)
	if ca != nil {
		parent, signer = ca.Leaf, ca.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	brokertest.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	brokertest.Must(t, err)
	id := &identity{
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	id.Certificate, err = tls.X509KeyPair(id.certPEM, id.keyPEM)
	brokertest.Must(t, err)
	return id
}

func named(t testing.TB, ca *identity, name string) *identity {
	t.Helper()
	return issue(t, ca, pkix.Name{CommonName: name}, time.Hour)
}

// secured is a broker with TLS, whose one user is app.
type secured struct {
	*leveret.Broker
	t      *testing.T
	config leveret.Config
	ca     *identity
	log    brokertest.Log
}

func prepareTLS(t *testing.T) *secured {
	dir := t.TempDir()
	s := &secured{t: t, ca: named(t, nil, "CA")}
	s.config = leveret.Config{
		InMemory: true, DefaultUser: "app", DefaultPass: "pw", Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
		AMQPAddr: leveret.Off, HTTPAddr: leveret.Off, AMQPSAddr: "127.0.0.1:0", HTTPSAddr: "127.0.0.1:0",
		TLS: leveret.TLS{
			CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), ClientCAFile: filepath.Join(dir, "ca.pem"),
		},
	}
	s.install(named(t, s.ca, "first"))
	s.write(s.config.TLS.ClientCAFile, s.ca.certPEM)
	return s
}

func (s *secured) write(path string, data []byte) {
	brokertest.Must(s.t, os.WriteFile(path, data, 0o600))
}

func (s *secured) install(id *identity) {
	s.write(s.config.TLS.CertFile, id.certPEM)
	s.write(s.config.TLS.KeyFile, id.keyPEM)
}

func (s *secured) start() *secured {
	var err error
	s.Broker, err = leveret.Start(s.config)
	brokertest.Must(s.t, err)
	s.t.Cleanup(func() { brokertest.Must(s.t, s.Close()) })
	return s
}

// client trusts the broker, and presents id, if there is one, whoever signed it.
func (s *secured) client(id *identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AddCert(s.ca.Leaf)
	if id != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.Certificate, nil }
	}
	return config
}

var (
	byPassword    = &amqp.PlainAuth{Username: "app", Password: "pw"}
	byCertificate = &amqp.ExternalAuth{}
)

func (s *secured) dial(config *tls.Config, login amqp.Authentication) (*amqp.Connection, error) {
	conn, err := amqp.DialConfig("amqps://"+s.AMQPSAddr(), amqp.Config{TLSClientConfig: config, SASL: []amqp.Authentication{login}})
	if err == nil {
		s.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

func (s *secured) admits(config *tls.Config, login amqp.Authentication) bool {
	_, err := s.dial(config, login)
	return err == nil
}

// https returns the name in the certificate that HTTPS presents, or "" if it refuses.
func (s *secured) https(id *identity) string {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: s.client(id), DisableKeepAlives: true}}
	response, err := client.Get("https://" + s.HTTPSAddr() + "/health")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	brokertest.Equal(s.t, "status", response.StatusCode, http.StatusOK)
	return response.TLS.PeerCertificates[0].Subject.CommonName
}

func (s *secured) logs(text string) {
	s.t.Helper()
	brokertest.Eventually(s.t, "lines with "+text, func() int { return strings.Count(s.log.String(), text) }, 1)
}

// stallable is a socket that a test can stop reading.
type stallable struct {
	net.Conn
	stalled atomic.Bool
	resumed chan struct{}
}

func (s *stallable) Read(p []byte) (int, error) {
	if s.stalled.Load() {
		<-s.resumed
	}
	return s.Conn.Read(p)
}

func TestTLSCarriesMessagesOfEverySizeToAConsumerThatStalls(t *testing.T) {
	for name, version := range map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13} {
		t.Run(name, func(t *testing.T) {
			s := prepareTLS(t).start()
			config := s.client(nil)
			config.MaxVersion = version
			socket := &stallable{resumed: make(chan struct{})}
			consuming, err := amqp.DialConfig("amqps://app:pw@"+s.AMQPSAddr(), amqp.Config{
				TLSClientConfig: config,
				Dial: func(network, address string) (_ net.Conn, err error) {
					socket.Conn, err = net.Dial(network, address)
					return socket, err
				},
			})
			brokertest.Must(t, err)
			defer consuming.Close()
			in, err := consuming.Channel()
			brokertest.Must(t, err)
			_, err = in.QueueDeclare("q", false, false, false, false, nil)
			brokertest.Must(t, err)
			deliveries, err := in.Consume("q", "", true, false, false, false, nil)
			brokertest.Must(t, err)
			socket.stalled.Store(true)

			publishing, err := s.dial(config, byPassword)
			brokertest.Must(t, err)
			out, err := publishing.Channel()
			brokertest.Must(t, err)
			sizes := []int{16, 1 << 10, 16 << 10, 16<<10 + 1, 40 << 10, 128 << 10, 2 << 20, 16, 16}
			for i := range 6 * len(sizes) {
				brokertest.Must(t, out.Publish("", "q", false, false, amqp.Publishing{Body: brokertest.Body(i, sizes[i%len(sizes)])}))
			}
			brokertest.Must(t, publishing.Close()) // all is in, although the consumer's socket is full
			close(socket.resumed)
			for i := range 6 * len(sizes) {
				if d := brokertest.Receive(t, "a delivery", deliveries); !bytes.Equal(d.Body, brokertest.Body(i, sizes[i%len(sizes)])) {
					t.Fatalf("message %d arrived as %.20q, of %d bytes", i, d.Body, len(d.Body))
				}
			}
		})
	}
}

// trickle sends a byte at a time.
type trickle struct{ net.Conn }

func (c trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestTLSRecordsMayArriveInPiecesAndAStopIsAnnounced(t *testing.T) {
	s := prepareTLS(t).start()
	conn, err := amqp.DialConfig("amqps://app:pw@"+s.AMQPSAddr(), amqp.Config{
		TLSClientConfig: s.client(nil),
		Dial: func(network, address string) (net.Conn, error) {
			socket, err := net.Dial(network, address)
			return trickle{socket}, err
		},
	})
	brokertest.Must(t, err)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	brokertest.Must(t, s.Close())
	brokertest.Equal(t, "the reply code", brokertest.Receive(t, "the close", closed).Code, amqp.ConnectionForced)
}

func TestExternalLogsInAsTheUserThatAVerifiedCertificateNames(t *testing.T) {
	t.Parallel() // a refused login takes seconds
	s := prepareTLS(t).start()
	brokertest.Equal(t, "app's certificate", s.admits(s.client(named(t, s.ca, "app")), byCertificate), true)
	brokertest.Equal(t, "a stranger's, with app's password", s.admits(s.client(named(t, s.ca, "eve")), byPassword), true)
	brokertest.Equal(t, "a stranger's", s.admits(s.client(named(t, s.ca, "eve")), byCertificate), false)
	brokertest.Equal(t, "one of another CA", s.admits(s.client(named(t, named(t, nil, "CA"), "app")), byCertificate), false)
	brokertest.Equal(t, "an expired one", s.admits(s.client(issue(t, s.ca, pkix.Name{CommonName: "app"}, -time.Hour)), byCertificate), false)
	if _, err := s.dial(s.client(nil), byCertificate); !errors.Is(err, amqp.ErrSASL) {
		t.Errorf("EXTERNAL is offered to a client without a certificate: %v", err)
	}
}

func TestExternalIsRefusedWhereItWasNotOffered(t *testing.T) {
	s := prepareTLS(t).start()
	conn, err := tls.Dial("tcp", s.AMQPSAddr(), s.client(nil))
	brokertest.Must(t, err)
	defer conn.Close()
	login := brokertest.MethodFrame(0, &wire.ConnectionStartOk{Mechanism: "EXTERNAL", Response: "app", Locale: "en_US"})
	_, err = conn.Write(append([]byte(wire.ProtocolHeader), login...))
	brokertest.Must(t, err)
	_, _ = io.Copy(io.Discard, conn) // until the broker hangs up
	s.logs("EXTERNAL needs a client certificate")
}

func TestExternalCanTakeTheDistinguishedName(t *testing.T) {
	t.Parallel() // a refused login takes seconds
	s := prepareTLS(t)
	s.config.DefaultUser, s.config.TLS.LoginFrom = `CN=app,O=Acme\, Inc.`, leveret.LoginFromDistinguishedName
	s.start()
	whole := issue(t, s.ca, pkix.Name{CommonName: "app", Organization: []string{"Acme, Inc."}}, time.Hour)
	brokertest.Equal(t, "the whole subject", s.admits(s.client(whole), byCertificate), true)
	brokertest.Equal(t, "a common name that spells it", s.admits(s.client(named(t, s.ca, `app,O=Acme\, Inc.`)), byCertificate), false)
}

func TestEachListenerCanRequireAClientCertificate(t *testing.T) {
	for _, forAMQP := range []bool{true, false} {
		s := prepareTLS(t)
		s.config.TLS.AMQPSRequireCert, s.config.TLS.HTTPSRequireCert = forAMQP, !forAMQP
		id := named(t, s.start().ca, "someone")
		brokertest.Equal(t, "AMQPS without one", s.admits(s.client(nil), byPassword), !forAMQP)
		brokertest.Equal(t, "HTTPS without one", s.https(nil) != "", forAMQP)
		brokertest.Equal(t, "both with one", s.admits(s.client(id), byPassword) && s.https(id) != "", true)
	}
}

func TestRenewedCertificateIsServedAndABadOneIsNot(t *testing.T) {
	s := prepareTLS(t).start()
	files, second := s.config.TLS, named(t, s.ca, "second")
	open, err := s.dial(s.client(nil), byPassword)
	brokertest.Must(t, err)
	for _, step := range []struct {
		change func()
		logged string
	}{
		{func() { s.write(files.CertFile, second.certPEM) }, "key.pem is not a key for"},
		{func() { s.write(files.CertFile, append(second.certPEM, s.ca.certPEM[:90]...)) }, "cut short"},
		{func() { s.write(files.CertFile, nil) }, "holds no certificate"},
		{func() { s.install(issue(t, s.ca, pkix.Name{CommonName: "old"}, -time.Hour)) }, "cert.pem expired on"},
		{func() { brokertest.Must(t, os.Remove(files.KeyFile)) }, "error=\"open "},
	} {
		step.change()
		brokertest.Equal(t, "the certificate", s.https(nil)+" "+s.https(nil), "first first")
		s.logs(step.logged)
	}
	s.install(second)
	brokertest.Equal(t, "the certificate of HTTPS", s.https(nil), "second")
	conn, err := s.dial(s.client(nil), byPassword)
	brokertest.Must(t, err)
	brokertest.Equal(t, "that of AMQPS", conn.ConnectionState().PeerCertificates[0].Subject.CommonName, "second")
	s.logs("reloaded the TLS certificate")
	_, err = open.Channel()
	brokertest.Must(t, err)
}

func TestReplacedClientCAShutsOutEvenAResumedSession(t *testing.T) {
	s := prepareTLS(t).start()
	returning := s.client(named(t, s.ca, "app"))
	returning.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	for _, resumed := range []bool{false, true} {
		conn, err := s.dial(returning, byCertificate)
		brokertest.Must(t, err)
		brokertest.Equal(t, "resumed", conn.ConnectionState().DidResume, resumed)
	}
	other := named(t, nil, "another CA")
	s.write(s.config.TLS.ClientCAFile, other.certPEM)
	brokertest.Equal(t, "a client of the old CA", s.admits(returning, byCertificate), false)
	brokertest.Equal(t, "one of the new", s.admits(s.client(named(t, other, "app")), byCertificate), true)
}

func TestClientThatDoesNotSpeakTLSIsDroppedAndLogged(t *testing.T) {
	s := prepareTLS(t)
	s.config.HandshakeTimeout = 300 * time.Millisecond
	s.start()
	for sends, logged := range map[string]string{wire.ProtocolHeader: "does not look like a TLS handshake", "": "handshake-timeout"} {
		conn, err := net.Dial("tcp", s.AMQPSAddr())
		brokertest.Must(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, sends)
		brokertest.Must(t, err)
		s.logs(logged)
	}
}

func TestTLSAddressTakesThePlaceOfAPlainOneOnItsPort(t *testing.T) {
	s := prepareTLS(t).start()
	address := s.HTTPSAddr()
	brokertest.Must(t, s.Close())
	again := prepareTLS(t)
	again.config.HTTPAddr, again.config.HTTPSAddr = address, address
	brokertest.Equal(t, "the plain address", again.start().HTTPAddr(), leveret.Off)
	brokertest.Equal(t, "the certificate", again.https(nil), "first")
}

func TestUnusableTLSSettingsAreRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*secured, *leveret.Config){
		"need a tls-cert":              func(_ *secured, c *leveret.Config) { c.TLS.CertFile = "" },
		"would go unused":              func(_ *secured, c *leveret.Config) { c.AMQPSAddr, c.HTTPSAddr = "", "" },
		"needs a tls-client-ca":        func(_ *secured, c *leveret.Config) { c.TLS.ClientCAFile, c.TLS.AMQPSRequireCert = "", true },
		"needs an https-addr":          func(_ *secured, c *leveret.Config) { c.HTTPSAddr, c.TLS.HTTPSRequireCert = "", true },
		"tls-login-from must be":       func(_ *secured, c *leveret.Config) { c.TLS.LoginFrom = "email" },
		"key.pem holds no certificate": func(_ *secured, c *leveret.Config) { c.TLS.ClientCAFile = c.TLS.KeyFile },
		"cert.pem is not a key for":    func(_ *secured, c *leveret.Config) { c.TLS.KeyFile = "" },
		"key.pem is encrypted": func(s *secured, c *leveret.Config) {
			s.write(c.TLS.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY"}))
		},
	} {
		s := prepareTLS(t)
		spoil(s, &s.config)
		if _, err := leveret.Start(s.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
