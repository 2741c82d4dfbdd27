package leveret

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/certs"
)

// The parts of a client's certificate that can be its user's name.
const (
	LoginFromCommonName        = "common-name"
	LoginFromDistinguishedName = "distinguished-name"
)

// TLS is the settings of Config.AMQPSAddr and Config.HTTPSAddr. The files are PEM,
// and a change to them takes effect with the next connection.
type TLS struct {
	// CertFile holds the broker's certificate and then its intermediates, and
	// KeyFile its key, unless that is in CertFile too.
	CertFile, KeyFile string
	// ClientCAFile holds the authorities whose certificates clients may present.
	// An AMQP client that presents one may log in with EXTERNAL.
	ClientCAFile string
	// AMQPSRequireCert and HTTPSRequireCert refuse clients that present none.
	AMQPSRequireCert, HTTPSRequireCert bool
	// LoginFrom is which name EXTERNAL takes. The default is LoginFromCommonName.
	LoginFrom string
}

var certificateUsers = map[string]func(*x509.Certificate) string{
	LoginFromCommonName: certs.CommonName, LoginFromDistinguishedName: certs.DistinguishedName,
}

// security is TLS, loaded. It is zero if no address speaks TLS.
type security struct {
	amqps, https *tls.Config
	user         func(*x509.Certificate) string
	expires      func() time.Time
}

// loadTLS refuses settings that would leave someone believing in a protection
// that is not there.
func (c *Config) loadTLS() (s security, err error) {
	t, wanted := c.TLS, listens(c.AMQPSAddr) || listens(c.HTTPSAddr)
	switch s.user = certificateUsers[cmp.Or(t.LoginFrom, LoginFromCommonName)]; {
	case s.user == nil:
		return s, fmt.Errorf("tls-login-from must be %s or %s, not %q", LoginFromCommonName, LoginFromDistinguishedName, t.LoginFrom)
	case t.AMQPSRequireCert && !listens(c.AMQPSAddr):
		return s, errors.New("amqps-require-cert needs an amqps-addr")
	case t.HTTPSRequireCert && !listens(c.HTTPSAddr):
		return s, errors.New("https-require-cert needs an https-addr")
	case !wanted && t.CertFile+t.KeyFile+t.ClientCAFile != "":
		return s, errors.New("the TLS files would go unused: set amqps-addr, https-addr or both")
	case !wanted:
		return s, nil
	case t.CertFile == "":
		return s, errors.New("amqps-addr and https-addr need a tls-cert")
	case (t.AMQPSRequireCert || t.HTTPSRequireCert) && t.ClientCAFile == "":
		return s, errors.New("requiring client certificates needs a tls-client-ca")
	}
	store, err := certs.Open(certs.Files{Cert: t.CertFile, Key: cmp.Or(t.KeyFile, t.CertFile), ClientCA: t.ClientCAFile}, c.Logger)
	if err != nil {
		return s, err
	}
	// HTTP has no use for an optional certificate, and asking makes browsers prompt.
	forAMQP, forHTTP := tls.VerifyClientCertIfGiven, tls.NoClientCert
	if t.AMQPSRequireCert {
		forAMQP = tls.RequireAndVerifyClientCert
	}
	if t.HTTPSRequireCert {
		forHTTP = tls.RequireAndVerifyClientCert
	}
	s.amqps, s.https, s.expires = store.Config(forAMQP), store.Config(forHTTP), store.Expires
	return s, nil
}
