package api_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

// logIn returns a client that has a session's cookie and no password.
func (c *client) logIn() (*client, *http.Cookie) {
	c.t.Helper()
	r := c.as("", "").post("/api/login", object{"username": c.user, "password": c.password})
	cookie, err := http.ParseSetCookie(r.header.Get("Set-Cookie"))
	brokertest.Must(c.t, err)
	return c.as("", "").with("Cookie", cookie.Name+"="+cookie.Value), cookie
}

func TestSessionLastsFromLoginToLogout(t *testing.T) {
	_, guest := start(t)
	browser, cookie := guest.logIn()
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure || cookie.MaxAge <= 0 {
		t.Errorf("the cookie is %s", cookie)
	}
	browser.get("/api/whoami").has(`{"name": "guest", "tags": ["administrator"]}`)
	browser.post("/api/logout", nil)
	browser.do("GET", "/api/whoami", nil).expect(401, "session has ended")

	if _, cookie := guest.addUser("ann", "management").with("X-Forwarded-Proto", "https").logIn(); !cookie.Secure {
		t.Errorf("behind TLS, the cookie is %s", cookie)
	}
}

func TestOnlyScriptsAndNavigationsAreAskedForBasicCredentials(t *testing.T) {
	_, guest := start(t)
	nobody := guest.as("", "")
	for c, scheme := range map[*client]string{
		nobody: "Basic", nobody.with("Sec-Fetch-Mode", "navigate"): "Basic",
		nobody.with("Sec-Fetch-Mode", "cors"): "Session", nobody.with("X-Requested-With", "console"): "Session",
	} {
		if got := c.do("GET", "/api/whoami", nil).expect(401).header.Get("WWW-Authenticate"); !strings.HasPrefix(got, scheme) {
			t.Errorf("with %v the challenge is %q, want %s", c.header, got, scheme)
		}
	}
}

func TestAnotherPageCannotActAsGuest(t *testing.T) {
	_, guest := start(t)
	credentials := object{"username": "guest", "password": "guest"}
	guest.with("Sec-Fetch-Site", "cross-site").do("POST", "/api/login", credentials).expect(403)
	guest.with("Sec-Fetch-Site", "same-site").do("POST", "/api/login", credentials).expect(403)
	guest.with("Origin", "http://other.example").do("POST", "/api/login", credentials).expect(403)

	for _, host := range []string{"rebound.example:15672", "localhost.rebound.example", "127.0.0.1.rebound.example"} {
		guest.with("Host", host).do("GET", "/api/whoami", nil).expect(401, "localhost")
	}
	guest.with("Host", "rebound.example").do("POST", "/api/login", credentials).expect(401, "localhost")
	for _, host := range []string{"localhost", "LOCALHOST:8080", "[::1]:15672", "127.0.0.2"} {
		guest.with("Host", host).get("/api/whoami")
	}
}

func TestAProxyOnThisMachineDoesNotLetGuestIn(t *testing.T) {
	b, guest := start(t)
	ann := guest.addUser("ann", "management")
	for _, header := range []string{"Forwarded", "Via", "X-Real-IP", "X-Forwarded-For", "X-Forwarded-Proto"} {
		guest.with(header, "192.0.2.7").do("GET", "/api/whoami", nil).expect(401, "localhost")
		ann.with(header, "192.0.2.7").get("/api/whoami")
	}

	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", b.HTTPAddr())
	brokertest.Must(t, err)
	defer socket.Close()
	_, err = io.WriteString(socket, "GET /api/whoami HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n\r\n")
	brokertest.Must(t, err)
	answer, err := io.ReadAll(socket)
	if err != nil || !strings.Contains(string(answer), "via localhost") {
		t.Errorf("over HTTP/1.0: %s, %v", answer, err)
	}
}
