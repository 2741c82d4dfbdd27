package brokertest

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/wire"
)

// Login is what a Raw client says in the handshake.
type Login struct {
	StartOk wire.ConnectionStartOk
	TuneOk  wire.ConnectionTuneOk
	Open    wire.ConnectionOpen
}

// Login returns a handshake that succeeds, for a test to alter. It announces
// every client capability, takes the broker's default limits, and turns heartbeats off.
func (b *Broker) Login() Login {
	capabilities := map[string]any{"authentication_failure_close": true, "connection.blocked": true, "consumer_cancel_notify": true}
	return Login{
		StartOk: wire.ConnectionStartOk{
			ClientProperties: Table(map[string]any{"capabilities": capabilities}),
			Mechanism:        "PLAIN",
			Response:         b.uri.PlainAuth().Response(),
			Locale:           "en_US",
		},
		TuneOk: wire.ConnectionTuneOk{ChannelMax: 2047, FrameMax: 131072},
		Open:   wire.ConnectionOpen{VirtualHost: b.uri.Vhost},
	}
}

// Raw returns a client that has logged in and opened channel 1.
func (b *Broker) Raw(t testing.TB) *Raw {
	t.Helper()
	return b.RawLogin(t, b.Login())
}

// RawLogin is Raw with a handshake of the test's own.
func (b *Broker) RawLogin(t testing.TB, login Login) *Raw {
	t.Helper()
	return b.Socket(t).LogIn(login)
}

// LogIn goes through the whole handshake, opens channel 1, and returns r.
func (r *Raw) LogIn(login Login) *Raw {
	r.t.Helper()
	r.Authenticate(login)
	r.Send(&login.TuneOk)
	r.Call(&login.Open)
	r.Call(&wire.ChannelOpen{})
	return r
}

// Greet sends the protocol header and returns the broker's answer.
func (r *Raw) Greet() *wire.ConnectionStart {
	r.t.Helper()
	r.Write([]byte(wire.ProtocolHeader))
	return Expect[*wire.ConnectionStart](r)
}

// Authenticate greets, logs in, and returns the limits that the broker offers.
func (r *Raw) Authenticate(login Login) *wire.ConnectionTune {
	r.t.Helper()
	r.Greet()
	r.Send(&login.StartOk)
	return Expect[*wire.ConnectionTune](r)
}
