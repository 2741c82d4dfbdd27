package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
)

// Endpoint is a broker and the way to log in to it. Neither its String method
// nor any error of this package shows the password.
type Endpoint struct {
	addr     string
	tls      *tls.Config // Nil for amqp://.
	vhost    string
	user     string
	password string
}

// ParseURI reads amqp[s]://[user[:password]@]host[:port][/vhost]. With amqps,
// the query may set cacertfile, certfile, keyfile and server_name_indication.
func ParseURI(uri string) (*Endpoint, error) {
	// A password with a bare / ? or # either fails to parse, with an error that
	// quotes it, or ends up in the host and path, where it would be printed.
	u, err := url.Parse(uri)
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URI is not of the form amqp://user:password@host:port/vhost; " +
			"percent-encode any of @ / ? # % within those parts")
	}
	port, known := map[string]string{"amqp": "5672", "amqps": "5671"}[u.Scheme]
	if !known || u.Opaque != "" {
		return nil, errors.New("the URI must begin with amqp:// or amqps://")
	}
	host := cmp.Or(u.Hostname(), "localhost")
	e := &Endpoint{
		addr:  net.JoinHostPort(host, cmp.Or(u.Port(), port)),
		vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"),
		user:  "guest", password: "guest",
	}
	if u.User != nil {
		e.user = u.User.Username()
		e.password, _ = u.User.Password()
	}
	if u.Scheme == "amqps" {
		e.tls, err = tlsConfig(host, u.Query())
	} else if u.RawQuery != "" {
		err = errors.New("only an amqps:// URI takes a query")
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func tlsConfig(host string, query url.Values) (*tls.Config, error) {
	take := func(key string) string {
		defer query.Del(key)
		return query.Get(key)
	}
	config := &tls.Config{ServerName: cmp.Or(take("server_name_indication"), host)}
	if path := take("cacertfile"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("cacertfile: %q holds no PEM certificate", path)
		}
	}
	if cert, key := take("certfile"), take("keyfile"); cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("certfile and keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	for key := range query {
		return nil, fmt.Errorf("the URI's query sets %q; it takes cacertfile, certfile, keyfile and server_name_indication", key)
	}
	return config, nil
}

// String is the URI without its password.
func (e *Endpoint) String() string {
	scheme, vhost := "amqp", ""
	if e.tls != nil {
		scheme = "amqps"
	}
	if e.vhost != "/" {
		vhost = url.PathEscape(e.vhost)
	}
	return fmt.Sprintf("%s://%s@%s/%s", scheme, url.User(e.user), e.addr, vhost)
}
