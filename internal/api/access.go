package api

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

// access is who may call a route, by RabbitMQ's rules for tags.
type access string

const (
	// anyone needs no login.
	anyone access = "anyone"
	// management is a user with any of the four tags.
	management    access = topology.TagManagement
	policymaker   access = topology.TagPolicymaker
	monitoring    access = topology.TagMonitoring
	administrator access = topology.TagAdministrator
)

func (a access) admits(u *topology.User) bool {
	if a == management {
		return u.HasTag(topology.TagManagement, topology.TagPolicymaker, topology.TagMonitoring, topology.TagAdministrator)
	}
	return u.HasTag(string(a), topology.TagAdministrator)
}

// is reports whether the caller has that access.
func (r *request) is(a access) bool { return a.admits(r.user) }

// reach is which vhosts a route lets its caller know about. It gives no right to
// their queues, exchanges or messages: for that there is visit.
type reach uint8

const (
	// enteredVHost is all for an administrator, and for others those that they may enter.
	enteredVHost reach = iota
	// monitoredVHost is also all for those who monitor.
	monitoredVHost
	// anyVHostName lets an administrator name one that does not exist.
	anyVHostName
)

func (r *request) reaches(v *topology.VHost, rule reach) bool {
	return r.is(administrator) || rule != enteredVHost && r.is(monitoring) || v.Grant(r.user.Name).Enters()
}

// vhosts returns the vhosts that a listing covers, by name: the one in the path,
// or else all within the route's reach.
func (r *request) vhosts() []*topology.VHost {
	if r.vhost != nil {
		return []*topology.VHost{r.vhost}
	}
	var seen []*topology.VHost
	for v := range r.broker.Topology().VHosts() {
		if r.reaches(v, r.route.reach) {
			seen = append(seen, v)
		}
	}
	slices.SortFunc(seen, func(a, b *topology.VHost) int { return cmp.Compare(a.Name, b.Name) })
	return seen
}

// authorize identifies the caller, and checks that they may call the route.
func (r *request) authorize() (err error) {
	who := r.route.who
	if who == anyone {
		return nil
	}
	if !r.relayed {
		if r.user, err = r.identify(); err != nil {
			return err
		}
	}
	for _, a := range []access{management, who} {
		if !r.is(a) {
			return lacksTag(r.user, a)
		}
	}
	name, scoped := r.lookup("vhost")
	if !scoped {
		return nil
	}
	switch r.vhost = r.broker.Topology().VHost(name); {
	case r.vhost == nil && r.route.reach != anyVHostName:
		return absentVHost(name)
	case r.vhost != nil && !r.reaches(r.vhost, r.route.reach):
		return refused("access to vhost '%s' refused for user '%s'", name, r.user.Name)
	}
	return nil
}

func lacksTag(u *topology.User, a access) error {
	return refused("Not %s user: '%s' lacks the tag", a, u.Name)
}

// identify returns the user whose password or console session the request has.
func (r *request) identify() (*topology.User, error) {
	if name, secret, given := r.BasicAuth(); given {
		return r.authenticate(name, secret)
	}
	if cookie, err := r.Cookie(r.cookieName()); err == nil {
		if u := r.resume(cookie.Value); u != nil {
			return u, nil
		}
		return nil, r.challenge("the session has ended; log in again")
	}
	return nil, r.challenge("a user name and password are needed")
}

func (r *request) authenticate(name, secret string) (*topology.User, error) {
	u, err := r.broker.Authenticate(r.Context().Done(), name, secret, r.loopback())
	if err == nil {
		return u, nil
	}
	if errors.Is(err, broker.ErrNotJoined) {
		return nil, unavailable("%s, and so knows no users; its log says what it is waiting for", err)
	}
	r.server.noisy.Warn("HTTP login refused", "user", r.broker.LoggedName(name), "peer", r.RemoteAddr, "cause", err)
	if errors.Is(err, broker.ErrLoopbackOnly) {
		return nil, r.challenge("User can only log in via localhost")
	}
	return nil, r.challenge("Login failed")
}

// challenge is the error for a caller who is not logged in. A browser answers
// the Basic scheme with a dialog, so a page's script is offered one that it ignores.
func (r *request) challenge(reason string) error {
	scheme := "Basic"
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != "" && mode != "navigate" || r.Header.Get("X-Requested-With") != "" {
		scheme = "Session"
	}
	r.w.Header().Set("WWW-Authenticate", scheme+` realm="Leveret", charset="UTF-8"`)
	return &failure{http.StatusUnauthorized, "not_authorized", reason}
}

// loopback reports that the request comes from this machine, and was meant for
// it. A page that has rebound its own name to 127.0.0.1 passes the first test,
// but the browser still sends that name as the host. A reverse proxy can pass both.
func (r *request) loopback() bool {
	host := strings.ToLower(hostOf(r.Host))
	return isLoopback(hostOf(r.RemoteAddr)) && (host == "localhost" || isLoopback(host)) && !r.proxied()
}

// proxied reports the signs of a reverse proxy. A bare proxy_pass of nginx adds no
// header and names the upstream as the host, but speaks HTTP/1.0.
func (r *request) proxied() bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1)
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}
