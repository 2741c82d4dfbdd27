package amqp

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// What the server offers, and the least that it accepts.
const (
	channelMax          = 2047
	frameMax            = 128 << 10
	frameMin            = 4096
	frameMaxBeforeLogin = 8 << 10
	heartbeatSeconds    = 60

	// external is the mechanism by which a client's certificate is its login.
	external = "EXTERNAL"
	// oldProtocolHeader is how some early clients ask for 0-9-1.
	oldProtocolHeader = "AMQP\x01\x01\x00\x09"
	// refusalDelay slows a client that is refused without being told.
	refusalDelay = 3 * time.Second

	errHandshakeTimeout = dropped("the handshake took longer than handshake-timeout")
	errEvicted          = dropped("too many connections have not logged in")
)

// phase is what a connection waits for.
type phase uint8

const (
	awaitHeader phase = iota
	awaitStartOk
	awaitTuneOk
	awaitOpen
	open
)

// client is what a client has said of itself.
type client struct {
	user, mechanism string
	connectedAt     time.Time
	properties      wire.Table
	heartbeat       time.Duration
	// It wants to be told of a cancelled consumer, and of being blocked.
	cancelNotices, blockedNotices bool
	// Unless the server is RabbitMQ, Celery takes a per-consumer prefetch to
	// reach the consumers that it already has, and relies on that for ETA tasks.
	qosReachesConsumers bool
}

func (cl *client) can(capability string) bool {
	f, _ := cl.properties.Get("capabilities")
	capabilities, _ := f.Table()
	f, _ = capabilities.Get(capability)
	can, _ := f.Bool()
	return can
}

func greeting(o Options) *wire.ConnectionStart {
	var capabilities wire.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.AppendBool(name, true)
	}
	return &wire.ConnectionStart{
		VersionMinor: 9, Mechanisms: "PLAIN AMQPLAIN", Locales: "en_US",
		ServerProperties: wire.Table{}.AppendTable("capabilities", capabilities).
			AppendString("cluster_name", o.Broker.ClusterName(o.ClusterName)).
			AppendString("copyright", "Copyright (c) The Leveret Authors").
			AppendString("information", "Licensed under the MIT licence").
			AppendString("platform", runtime.Version()).
			AppendString("product", "Leveret").
			AppendString("version", o.Version),
	}
}

// secure runs the TLS handshake of a connection that has one.
func (c *conn) secure() error {
	if c.tunnel == nil {
		return nil
	}
	switch err := c.tunnel.handshake(); {
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return err // a health check that only connects is not worth a warning
	case c.isAborted():
		return dropped("in the TLS handshake: " + c.abortCause().Error())
	default:
		return dropped("the TLS handshake failed: " + err.Error())
	}
}

// certificate returns the client's certificate, if it has one that was verified.
func (c *conn) certificate() *x509.Certificate {
	if c.tunnel != nil {
		if chains := c.tunnel.tls.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0]
		}
	}
	return nil
}

func (c *conn) handleProtocolHeader(header []byte) error {
	if string(header) != wire.ProtocolHeader && string(header) != oldProtocolHeader {
		c.mu.Lock()
		c.out.buf = append(c.out.buf, wire.ProtocolHeader...)
		c.mu.Unlock()
		return dropped(fmt.Sprintf("the client speaks another protocol: it began with %q", header))
	}
	c.phase = awaitStartOk
	c.server.Lobby.Keep(c.accepted)() // its time in the lobby begins anew
	start := greeting(c.server.Options)
	if c.certificate() != nil {
		start.Mechanisms += " " + external
	}
	c.send(start)
	return nil
}

// handleConnectionMethod handles a method on channel 0.
func (c *conn) handleConnectionMethod(method wire.Method) error {
	switch m := method.(type) {
	case *wire.ConnectionClose:
		return errClientClosed
	case *wire.ConnectionStartOk:
		if c.phase == awaitStartOk {
			return c.logIn(m)
		}
	case *wire.ConnectionTuneOk:
		if c.phase == awaitTuneOk {
			return c.tune(m)
		}
	case *wire.ConnectionOpen:
		if c.phase == awaitOpen {
			return c.open(m)
		}
	case *wire.ConnectionUpdateSecret:
		if c.phase == open {
			c.send(&wire.ConnectionUpdateSecretOk{}) // passwords do not expire
			return nil
		}
	}
	if method.ID().Class() != wire.ClassConnection {
		return wire.Errorf(wire.ChannelError, "%s is not allowed on channel 0", method.ID())
	}
	if c.phase == open {
		return wire.Errorf(wire.ChannelError, "unexpected %s on an open connection", method.ID())
	}
	return wire.Errorf(wire.CommandInvalid, "unexpected %s at this point of the handshake", method.ID())
}

func (c *conn) credentials(m *wire.ConnectionStartOk) (user, password string, err error) {
	switch m.Mechanism {
	case "PLAIN":
		if parts := strings.Split(m.Response, "\x00"); len(parts) == 3 && parts[0] == "" {
			return parts[1], parts[2], nil
		}
	case external:
		if cert := c.certificate(); cert != nil {
			return c.server.CertificateUser(cert), "", nil
		}
		return "", "", dropped("the login mechanism EXTERNAL needs a client certificate that tls-client-ca has signed")
	case "AMQPLAIN":
		table := wire.Table(m.Response)
		login, hasLogin := table.Get("LOGIN")
		secret, hasSecret := table.Get("PASSWORD")
		if hasLogin && hasSecret {
			return string(login.Data), string(secret.Data), nil
		}
	default:
		return "", "", dropped(fmt.Sprintf("unknown login mechanism %q", m.Mechanism))
	}
	return "", "", dropped("malformed " + m.Mechanism + " response")
}

func (c *conn) logIn(m *wire.ConnectionStartOk) error {
	user, password, err := c.credentials(m)
	if err != nil {
		return err
	}
	cl := &c.client
	cl.user, cl.mechanism, cl.properties, cl.connectedAt = user, m.Mechanism, m.ClientProperties, time.Now()
	cl.cancelNotices, cl.blockedNotices = cl.can("consumer_cancel_notify"), cl.can("connection.blocked")
	product, _ := cl.properties.Get("product")
	cl.qosReachesConsumers = string(product.Data) == "py-amqp"

	address, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	if loopback := address != nil && address.IP.IsLoopback(); m.Mechanism == external {
		_, err = c.broker.Identify(user, loopback)
	} else if _, err = c.broker.Authenticate(c.aborted, user, password, loopback); err != nil {
		cl.user = c.broker.LoggedName(user)
	}
	if err != nil {
		c.log().Warn("login refused", "mechanism", m.Mechanism, "reason", err.Error())
		if cl.can("authentication_failure_close") {
			return wire.Errorf(wire.AccessRefused,
				"Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism)
		}
		select {
		case <-time.After(refusalDelay):
		case <-c.aborted:
		}
		return dropped("login refused")
	}
	c.phase = awaitTuneOk
	c.server.Lobby.Keep(c.accepted) // until it leaves
	c.send(&wire.ConnectionTune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: heartbeatSeconds})
	return nil
}

func (c *conn) tune(m *wire.ConnectionTuneOk) error {
	if m.ChannelMax == 0 || m.ChannelMax > channelMax {
		return dropped(fmt.Sprintf("channel-max %d is not between 1 and %d", m.ChannelMax, channelMax))
	}
	if m.FrameMax < frameMin || m.FrameMax > frameMax {
		return dropped(fmt.Sprintf("frame-max %d is not between %d and %d", m.FrameMax, frameMin, frameMax))
	}
	c.channelMax, c.frameMax = int(m.ChannelMax), int(m.FrameMax)
	c.client.heartbeat = time.Duration(m.Heartbeat) * time.Second
	c.phase = awaitOpen
	return nil
}

func (c *conn) open(m *wire.ConnectionOpen) (err error) {
	if c.reservedFor != "" && c.reservedFor != c.client.user {
		return wire.Errorf(wire.NotAllowed, "this connection is for user '%s', who upgraded it from HTTP", c.reservedFor)
	}
	if err = c.enroll(); err == nil {
		c.session, err = c.broker.Connect(c.client.user, m.VirtualHost, c)
	}
	if err != nil {
		c.unenroll()
		return err
	}
	c.server.Lobby.Leave(c.accepted)
	c.phase = open
	c.turn.publisher = c.session.Publisher()
	c.startHeartbeats()
	c.send(&wire.ConnectionOpenOk{})
	return nil
}
