package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveret-mq/leveret/internal/certs"
)

// connectPatience bounds dialling and the TLS handshake. Nothing bounds a
// request: a backup or a replay takes as long as it takes.
const connectPatience = 10 * time.Second

// remote is the flags of every command that talks to a broker.
type remote struct {
	URL        string `group:"Broker" env:"LEVERET_URL" default:"http://guest:guest@127.0.0.1:15672" placeholder:"URL" help:"The HTTP API (${default}). A password left out comes from LEVERET_PASSWORD, or is asked for."`
	VHost      string `group:"Broker" name:"vhost" env:"LEVERET_VHOST" default:"/" placeholder:"NAME" predictor:"vhost" help:"The vhost (${default})."`
	JSON       bool   `group:"Broker" help:"Print JSON, for scripts."`
	CACert     string `group:"Broker" name:"ca-cert" env:"LEVERET_CA_CERT" placeholder:"FILE" predictor:"file" help:"Trust this CA for https, instead of the system's."`
	ClientCert string `group:"Broker" env:"LEVERET_CLIENT_CERT" placeholder:"FILE" predictor:"file" help:"Present this certificate for https."`
	ClientKey  string `group:"Broker" env:"LEVERET_CLIENT_KEY" placeholder:"FILE" predictor:"file" help:"Its key, unless that is in the same file."`
}

// namesVHost reports whether --vhost is on the command line itself.
func namesVHost(line *kong.Context) bool {
	return slices.ContainsFunc(line.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "vhost" })
}

// ProvideOutput is how kong finds the *output that a Run asks for.
func (r *remote) ProvideOutput(s *streams) *output { return &output{streams: s, json: r.JSON} }

// ProvideClient is how kong finds the *client that a Run asks for.
func (r *remote) ProvideClient(ctx context.Context, s *streams) (*client, error) {
	base, err := parseBrokerURL(r.URL)
	if err != nil {
		return nil, err
	}
	secure, err := r.tlsConfig()
	if err != nil {
		return nil, err
	}
	c := &client{vhost: r.VHost, user: "guest", password: "guest", http: &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, TLSHandshakeTimeout: connectPatience,
			DialContext: (&net.Dialer{Timeout: connectPatience}).DialContext, DisableCompression: true,
		},
		// Following a redirect would turn a change into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	context.AfterFunc(ctx, c.http.CloseIdleConnections)
	if base.User != nil {
		c.user = base.User.Username()
		if c.password, err = loginPassword(ctx, base.User, s); err != nil {
			return nil, err
		}
	}
	base.User = nil
	c.base = strings.TrimSuffix(strings.TrimSuffix(base.String(), "/"), "/api")
	return c, nil
}

// parseBrokerURL never quotes the text in an error: where a URL is malformed,
// nobody can tell which part is the password.
func parseBrokerURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@"):
		return nil, errors.New("--url must look like http://USER:PASSWORD@HOST:15672, with any / ? # or % in the password percent-encoded")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("--url must begin with http:// or https://: it names the HTTP API, usually on port 15672")
	}
	return u, nil
}

func loginPassword(ctx context.Context, login *url.Userinfo, s *streams) (string, error) {
	if password, given := login.Password(); given {
		return password, nil
	}
	if password, given := os.LookupEnv("LEVERET_PASSWORD"); given {
		return password, nil
	}
	if !s.interactive() {
		return "", errors.New("--url names a user but no password: add it there, or set LEVERET_PASSWORD")
	}
	return s.askSecret(ctx, "Password for "+printable(login.Username()))
}

func (r *remote) tlsConfig() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if r.CACert != "" {
		if config.RootCAs, err = certs.ReadPool(r.CACert); err != nil {
			return nil, fmt.Errorf("--ca-cert: %w", err)
		}
	}
	if r.ClientCert == "" && r.ClientKey != "" {
		return nil, errors.New("--client-key needs a --client-cert")
	}
	if r.ClientCert != "" {
		pair, err := certs.ReadPair(r.ClientCert, cmp.Or(r.ClientKey, r.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("--client-cert: %w", err)
		}
		config.Certificates = []tls.Certificate{*pair}
	}
	return config, nil
}
