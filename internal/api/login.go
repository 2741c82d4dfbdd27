package api

import (
	"crypto/rand"
	"crypto/sha256"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	loginLifetime = 8 * time.Hour
	// loginsPerUser bounds the sessions of one user, whose oldest gives way. So
	// nobody can push another user out.
	loginsPerUser = 64
)

func loginRoutes() []route {
	return []route{
		post("/api/login", anyone, logIn).upTo(8 << 10),
		post("/api/logout", anyone, logOut),
		get("/api/whoami", management, func(r *request) error { return r.reply(identityOf(r.user)) }),
	}
}

type identity struct {
	Name     string   `json:"name"`
	Tags     []string `json:"tags"`
	Internal bool     `json:"is_internal_user"`
}

func identityOf(u *topology.User) identity { return identity{u.Name, orEmpty(u.Tags), true} }

func logIn(r *request) error {
	var given struct {
		Username string `json:"username"`
		Password string `json:"password"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	u, err := r.authenticate(given.Username, given.Password)
	if err != nil {
		r.w.Header().Set("WWW-Authenticate", `Session realm="Leveret"`)
		return err
	}
	if !management.admits(u) {
		return lacksTag(u, management)
	}
	r.setCookie(r.server.logins.begin(u, time.Now()), int(loginLifetime.Seconds()))
	return r.reply(identityOf(u))
}

func logOut(r *request) error {
	if cookie, err := r.Cookie(r.cookieName()); err == nil {
		r.server.logins.end(cookie.Value)
	}
	r.setCookie("", -1)
	return nil
}

// cookieName has the port in it. Browsers share cookies between a host's ports,
// where two brokers would log each other's users out.
func (r *request) cookieName() string {
	_, port, _ := net.SplitHostPort(r.Host) // without one, it is the scheme's
	return "leveret_session" + port
}

func (r *request) setCookie(token string, maxAge int) {
	http.SetCookie(r.w, &http.Cookie{
		Name: r.cookieName(), Value: token, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// resume returns the user of a session, or nil if it is over. Hashes are salted,
// so setting any password ends it, and so does deleting the user and making another.
func (r *request) resume(token string) *topology.User {
	l, found := r.server.logins.find(token, time.Now())
	if !found {
		return nil
	}
	if u, err := r.broker.Identify(l.user, r.loopback()); err == nil && u.Hash == l.hash {
		return u
	}
	return nil
}

// logins are the console's sessions. They are in memory only.
type logins struct {
	mu sync.Mutex
	// open is by the digest of the token, so that the time of a look-up tells nothing.
	open map[[sha256.Size]byte]login
}

type login struct {
	user    string
	hash    password.Hash
	expires time.Time
}

// begin returns the token of a new session.
func (all *logins) begin(u *topology.User, now time.Time) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	var oldest [sha256.Size]byte
	held := 0
	for key, l := range all.open {
		if !now.Before(l.expires) {
			delete(all.open, key)
		} else if l.user == u.Name {
			if held++; held == 1 || l.expires.Before(all.open[oldest].expires) {
				oldest = key
			}
		}
	}
	if held >= loginsPerUser {
		delete(all.open, oldest)
	}
	if all.open == nil {
		all.open = map[[sha256.Size]byte]login{}
	}
	token := rand.Text()
	all.open[sha256.Sum256([]byte(token))] = login{u.Name, u.Hash, now.Add(loginLifetime)}
	return token
}

func (all *logins) find(token string, now time.Time) (login, bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	l, found := all.open[sha256.Sum256([]byte(token))]
	return l, found && now.Before(l.expires)
}

func (all *logins) end(token string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, sha256.Sum256([]byte(token)))
}
