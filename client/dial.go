package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// connectTimeout bounds one attempt on one address, unless its URL sets connection_timeout.
const connectTimeout = 10 * time.Second

// endpoint is one broker. Only its address may be logged, since url has the password.
type endpoint struct {
	url        string
	address    string
	timeout    time.Duration
	mechanisms []amqp.Authentication
}

func parseEndpoint(url string) (endpoint, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil || uri.Port < 1 || uri.Port > 65535 {
		// The parser's error is left out because it quotes the password.
		return endpoint{}, invalid("URL: want amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, with special characters percent-encoded")
	}
	e := endpoint{
		url: url, address: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)),
		timeout: cmp.Or(time.Duration(max(uri.ConnectionTimeout, 0))*time.Millisecond, connectTimeout),
	}
	if len(uri.AuthMechanism) == 0 {
		uri.AuthMechanism = []string{"PLAIN"}
	}
	known := map[string]amqp.Authentication{"PLAIN": uri.PlainAuth(), "AMQPLAIN": uri.AMQPlainAuth(), "EXTERNAL": &amqp.ExternalAuth{}}
	for _, name := range uri.AuthMechanism {
		mechanism, ok := known[strings.ToUpper(name)]
		if !ok {
			return e, invalid("URL: auth_mechanism %q is not PLAIN, AMQPLAIN or EXTERNAL", name)
		}
		e.mechanisms = append(e.mechanisms, mechanism)
	}
	return e, nil
}

// login announces the capability authentication_failure_close, which amqp091-go
// leaves out. Without it a broker answers a wrong password by closing the socket,
// and that cannot be told from a broker that died just then. The library replaces
// the capabilities it is given, but asks for the response before it sends them.
type login struct {
	amqp.Authentication
	properties amqp.Table
}

func (l login) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}

// dial makes one attempt to connect. An error is final if trying again cannot help.
func (e endpoint) dial(ctx context.Context, name string, tlsConfig *tls.Config) (conn *connection, final bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()

	config := amqp.Config{Properties: amqp.NewConnectionProperties(), TLSClientConfig: tlsConfig.Clone()}
	config.Properties.SetClientConnectionName(name)
	for _, mechanism := range e.mechanisms {
		config.SASL = append(config.SASL, login{mechanism, config.Properties})
	}
	conn = &connection{address: e.address, gone: make(chan struct{})}
	dialled, keep := false, func() bool { return false }
	config.Dial = func(network, address string) (net.Conn, error) {
		dialled = true
		tcp, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		conn.socket = newSocket(tcp)
		keep = context.AfterFunc(ctx, conn.socket.cut)
		return conn.socket, nil
	}
	conn.Connection, err = amqp.DialConfig(e.url, config)
	keep()
	switch {
	case err == nil:
		return conn, false, nil
	case !dialled: // The certificate files could not be loaded.
		final = true
	case ctx.Err() != nil:
		err = fmt.Errorf("no answer within %v", e.timeout)
	default:
		final, err = handshakeFailure(err)
	}
	return nil, final, fmt.Errorf("connect to %s: %w", e.address, err)
}

func handshakeFailure(err error) (final bool, _ error) {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return true, err
	}
	switch {
	case errors.Is(err, amqp.ErrSASL):
		return true, fmt.Errorf("%w: the broker does not offer the URL's auth_mechanism", ErrCredentials)
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrVhost):
		// These are the library's guesses at why a socket closed; see login.
		return false, fmt.Errorf("%w during the handshake", errConnectionLost)
	}
	err = translate(err)
	refusal, ok := errors.AsType[*BrokerError](err)
	switch {
	case ok && refusal.Code == amqp.AccessRefused:
		refusal.cause = ErrCredentials
	case ok && refusal.Code == amqp.NotAllowed && !strings.Contains(refusal.Reason, "connection limit"):
		refusal.cause = ErrVhost
	default:
		return false, err
	}
	return true, err
}
