package wallclock_test

import (
	"net/http"
	"net/http/cookiejar"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

const handshakeTimeout = 3 * time.Second

// A timeout that went by the wall clock would end at once in one direction, and
// never in the other.
func TestSettingTheWallClockMovesNoTimeout(t *testing.T) {
	switch {
	case os.Getenv(enableVariable) == "":
		t.Skip("set " + enableVariable + "=1 to run it; it compiles the standard library again")
	case wallError == nil:
		runAltered(t)
		return
	}
	const step = 9 * time.Hour // longer than a session
	for direction, step := range map[string]time.Duration{"forward": step, "back": -step} {
		t.Run(direction, func(t *testing.T) {
			b := bt.StartLeveret(t, bt.Config{HandshakeTimeout: handshakeTimeout})
			keepSetting(t, step)
			var all sync.WaitGroup
			for name, check := range map[string]func(*testing.T, *bt.Broker){
				"a silent client is dropped on time":     silentClient,
				"a client that beats is kept":            beatingClient,
				"a slow handshake may finish":            slowHandshake,
				"a stalled handshake is dropped on time": stalledHandshake,
				"a wrong password waits for its refusal": wrongPassword,
				"a session goes on":                      session,
			} {
				all.Go(func() { t.Run(name, func(t *testing.T) { check(t, b) }) })
			}
			all.Wait()
		})
	}
}

func wantToLast(t *testing.T, least time.Duration, f func()) {
	t.Helper()
	began := time.Now()
	if f(); time.Since(began) < least {
		t.Errorf("it was over after %v, before %v", time.Since(began), least)
	}
}

func withHeartbeat(t *testing.T, b *bt.Broker) *bt.Raw {
	login := b.Login()
	login.TuneOk.Heartbeat = 1
	return b.RawLogin(t, login)
}

func silentClient(t *testing.T, b *bt.Broker) {
	wantToLast(t, 2*time.Second, func() { withHeartbeat(t, b).WantSilentHangUp() })
}

func beatingClient(t *testing.T, b *bt.Broker) {
	r := withHeartbeat(t, b)
	wantToLast(t, 2500*time.Millisecond, func() {
		for range 6 { // one each half interval
			typ, _ := r.ReadFrame()
			bt.Equal(t, "frame type", typ, wire.FrameHeartbeat)
			r.Write(wire.AppendHeartbeat(nil))
		}
	})
	r.Sync()
}

func slowHandshake(t *testing.T, b *bt.Broker) {
	r, login := b.Socket(t), b.Login()
	r.Authenticate(login)
	time.Sleep(handshakeTimeout / 10)
	r.Send(&login.TuneOk, &login.Open)
	bt.Expect[*wire.ConnectionOpenOk](r)
}

func stalledHandshake(t *testing.T, b *bt.Broker) {
	wantToLast(t, handshakeTimeout, func() {
		r := b.Socket(t)
		r.Greet()
		r.WantHangUp()
	})
}

// logIn returns a browser that has tried to log in as guest.
func logIn(t *testing.T, b *bt.Broker, password string, status int) *http.Client {
	jar, err := cookiejar.New(nil)
	bt.Must(t, err)
	browser := &http.Client{Jar: jar, Timeout: bt.Patience}
	wantStatus(t, browser, "POST", "http://"+b.HTTPAddr()+"/api/login", `{"username":"guest","password":"`+password+`"}`, status)
	return browser
}

func wantStatus(t *testing.T, browser *http.Client, method, url, body string, status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	bt.Must(t, err)
	response, err := browser.Do(request)
	bt.Must(t, err)
	bt.Must(t, response.Body.Close())
	bt.Equal(t, "status", response.StatusCode, status)
}

func wrongPassword(t *testing.T, b *bt.Broker) {
	for range 3 {
		wantToLast(t, 100*time.Millisecond, func() { logIn(t, b, "wrong", http.StatusUnauthorized) })
	}
}

func session(t *testing.T, b *bt.Broker) {
	browser := logIn(t, b, "guest", http.StatusOK)
	time.Sleep(100 * time.Millisecond)
	wantStatus(t, browser, "GET", "http://"+b.HTTPAddr()+"/api/whoami", "", http.StatusOK)
}
