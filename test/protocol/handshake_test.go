package protocol_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestStartOffersVersionLocaleAndCapabilities(t *testing.T) {
	offer := start(t).Socket(t).Greet()
	bt.Equal(t, "version and locale", []any{offer.VersionMajor, offer.VersionMinor, offer.Locales}, []any{uint8(0), uint8(9), "en_US"})
	properties := offer.ServerProperties.Map()
	for _, name := range []string{"product", "version", "platform", "cluster_name", "copyright", "information"} {
		if text, _ := properties[name].(string); text == "" {
			t.Errorf("server property %s is %v", name, properties[name])
		}
	}
	bt.Equal[any](t, "capabilities", properties["capabilities"], fields{
		"publisher_confirms": true, "exchange_exchange_bindings": true, "basic.nack": true,
		"consumer_cancel_notify": true, "connection.blocked": true, "consumer_priorities": true,
		"authentication_failure_close": true, "per_consumer_qos": true, "direct_reply_to": true,
	})
}

func TestLeveretGivesItsOwnNameAndNoAnonymousLogin(t *testing.T) {
	r := startOwn(t).Socket(t)
	offer := r.Greet()
	bt.Equal[any](t, "product", offer.ServerProperties.Map()["product"], "Leveret")
	bt.Equal(t, "mechanisms", slices.Sorted(strings.FieldsSeq(offer.Mechanisms)), []string{"AMQPLAIN", "PLAIN"})
	r.Send(&wire.ConnectionStartOk{Mechanism: "ANONYMOUS", Locale: "en_US"})
	r.WantSilentHangUp()
}

func TestTuneOffersTheDefaultLimits(t *testing.T) {
	b := start(t)
	bt.Equal(t, "offer", *b.Socket(t).Authenticate(b.Login()), wire.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60})
}

func TestTheOlderProtocolHeaderIsAccepted(t *testing.T) {
	r := start(t).Socket(t)
	r.Write([]byte("AMQP\x01\x01\x00\x09"))
	bt.Expect[*wire.ConnectionStart](r)
}

func TestOtherProtocolHeadersAreAnsweredWithAHeader(t *testing.T) {
	b := start(t)
	for _, header := range []string{"AMQP\x00\x00\x09\x02", "AMQP\x01\x01\x00\x0a", "GET / HT"} {
		r := b.Socket(t)
		r.Write([]byte(header))
		wantMatch(t, string(r.Read(8)), "^AMQP")
		r.WantSilentHangUp()
	}
}

func TestAMQPLAINLogsIn(t *testing.T) {
	b := start(t)
	login := b.Login()
	login.StartOk.Mechanism = "AMQPLAIN"
	login.StartOk.Response = string(bt.Table(fields{"LOGIN": b.URI().Username, "PASSWORD": b.URI().Password}))
	b.RawLogin(t, login).Sync()
}

func TestFailedLogins(t *testing.T) {
	b := start(t)
	user, password := b.URI().Username, b.URI().Password
	announced := b.Login().StartOk.ClientProperties
	for name, c := range map[string]struct {
		mechanism, response string
		properties          wire.Table
		told                bool
	}{
		"wrong password":                   {"PLAIN", "\x00" + user + "\x00wrong", announced, true},
		"unknown user":                     {"PLAIN", "\x00nobody\x00" + password, announced, true},
		"wrong AMQPLAIN password":          {"AMQPLAIN", string(bt.Table(fields{"LOGIN": user, "PASSWORD": "wrong"})), announced, true},
		"client that cannot take a close":  {"PLAIN", "\x00" + user + "\x00wrong", nil, false},
		"unknown mechanism":                {"SESAME", "\x00" + user + "\x00" + password, announced, false},
		"non-empty authorisation identity": {"PLAIN", "root\x00" + user + "\x00" + password, announced, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := b.Socket(t)
			r.Greet()
			r.Send(&wire.ConnectionStartOk{ClientProperties: c.properties, Mechanism: c.mechanism, Response: c.response, Locale: "en_US"})
			if c.told {
				r.WantConnectionClose(403, "ACCESS_REFUSED - ")
			} else {
				r.WantSilentHangUp()
			}
		})
	}
}

func TestAnUnknownVhostIsRefused(t *testing.T) {
	b := start(t)
	r, login := b.Socket(t), b.Login()
	r.Authenticate(login)
	r.Send(&login.TuneOk, &wire.ConnectionOpen{VirtualHost: "nowhere"})
	r.WantConnectionClose(530, "NOT_ALLOWED - vhost nowhere not found")
}

func TestTuningOutsideTheOfferEndsTheConnection(t *testing.T) {
	b := start(t)
	for name, tuneOk := range map[string]wire.ConnectionTuneOk{
		"channel-max 0":    {ChannelMax: 0, FrameMax: 131072},
		"channel-max 2048": {ChannelMax: 2048, FrameMax: 131072},
		"frame-max 0":      {ChannelMax: 2047, FrameMax: 0},
		"frame-max 4095":   {ChannelMax: 2047, FrameMax: 4095},
		"frame-max 131073": {ChannelMax: 2047, FrameMax: 131073},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, login := b.Socket(t), b.Login()
			r.Authenticate(login)
			r.Send(&tuneOk, &login.Open)
			r.WantHangUp()
		})
	}
}

func TestUpdateSecretAndAccessRequestAreAnswered(t *testing.T) {
	b := start(t)
	r := b.Raw(t)
	bt.Equal[wire.Method](t, "reply", r.Call(&wire.AccessRequest{Realm: "/data"}), &wire.AccessRequestOk{Ticket: 1})
	r.Call(&wire.ConnectionUpdateSecret{NewSecret: b.URI().Password, Reason: "renewal"})
}

func TestAStalledHandshakeIsDropped(t *testing.T) {
	const timeout = time.Second
	b := startLeveret(t, bt.Config{HandshakeTimeout: timeout})
	loggedIn := b.Raw(t)
	began := time.Now()
	silent, greeted, authenticated := b.Socket(t), b.Socket(t), b.Socket(t)
	greeted.Greet()
	authenticated.Authenticate(b.Login())
	for _, r := range []*bt.Raw{silent, greeted, authenticated} {
		r.WantHangUp()
		wantNotBefore(t, "dropped", began, timeout)
	}
	loggedIn.Sync()
}

func TestAnOrderlyCloseIsAnswered(t *testing.T) {
	r := start(t).Raw(t)
	r.Call(&wire.ChannelClose{ReplyCode: 200})
	r.Call(&wire.ChannelOpen{})
	r.Call(&wire.ConnectionClose{ReplyCode: 200})
}
