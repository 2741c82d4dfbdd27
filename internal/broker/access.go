package broker

import (
	"cmp"
	"errors"

	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// FirstUser is the administrator that takes the place of the built-in guest.
type FirstUser struct {
	// Name and Password are both guest, from loopback only, if both are empty.
	Name, Password string
	// VHost is the first vhost, / by default.
	VHost string
}

func (f FirstUser) chosen() bool { return f.Name != "" || f.Password != "" }

func (f FirstUser) user() topology.User {
	u := topology.User{Name: cmp.Or(f.Name, topology.Guest), Tags: []string{topology.TagAdministrator}, Chosen: f.chosen()}
	if f.chosen() {
		u.Hash = password.New(password.Argon2id, f.Password)
	} else {
		u.Hash = password.New(password.SHA256, topology.Guest) // it is no secret
	}
	return u
}

// replaceGuest applies a first user to a node that was started without one, and
// still has its guest.
func (b *Broker) replaceGuest(f FirstUser) error {
	t := b.topology
	if !f.chosen() {
		return nil
	}
	name, guest := cmp.Or(f.Name, topology.Guest), t.User(topology.Guest)
	if guest == nil || guest.Chosen {
		// A node that has yet to join its cluster has no users at all.
		if t.User(name) == nil && b.cluster == nil {
			b.log.Warn("default-user was not created, since the built-in guest is already gone; a definitions file can add a user", "user", name)
		}
		return nil
	}
	if name != topology.Guest && t.User(name) != nil {
		b.log.Warn("default-user exists already, so their password is unchanged and the built-in guest stays until you delete it", "user", name)
		return nil
	}
	u, vhost := f.user(), cmp.Or(f.VHost, topology.DefaultVHost)
	_, err := t.PutVHost(vhost, func(*topology.VHostSpec, bool) error { return nil })
	if err == nil {
		_, err = t.PutUser(u.Name, func(old *topology.User, _ bool) error { *old = u; return nil })
	}
	if err == nil {
		_, err = t.PutGrant(t.VHost(vhost), u.Name, func(g *topology.Grant) error { g.Permission = &topology.Everything; return nil })
	}
	if err == nil && u.Name != topology.Guest {
		_, err = t.DeleteUser(topology.Guest)
	}
	b.log.Info("the first user of the settings has replaced the built-in guest", "user", u.Name)
	return err
}

// Why a login fails. They are for the log, not for the client.
var (
	ErrCredentials  = errors.New("wrong user name or password")
	ErrNotJoined    = errors.New("this node has not joined its cluster yet")
	ErrLoopbackOnly = errors.New("user guest can only connect from this machine")
)

// Authenticate checks a password. It may take a while, until cancel is closed.
func (b *Broker) Authenticate(cancel <-chan struct{}, name, secret string, loopback bool) (*topology.User, error) {
	if b.cluster != nil && !b.cluster.AwaitMembership() {
		return nil, ErrNotJoined
	}
	var hash password.Hash
	if u := b.topology.User(name); u != nil {
		hash = u.Hash
	}
	if !b.verifier.Verify(cancel, name, hash, secret) {
		return nil, ErrCredentials
	}
	u, err := b.Identify(name, loopback)
	if err == nil && u.Hash != hash {
		return nil, ErrCredentials // it has been changed meanwhile
	}
	return u, err
}

// LoggedName is what a log may say of the name in a failed login. One that is no
// user's may be a password in the wrong field.
func (b *Broker) LoggedName(name string) string {
	if b.topology.User(name) == nil {
		return "(unknown)"
	}
	return name
}

// Identify returns a user whose identity has been proved some other way.
func (b *Broker) Identify(name string, loopback bool) (*topology.User, error) {
	u := b.topology.User(name)
	switch {
	case b.cluster != nil && !b.cluster.AwaitMembership():
		return nil, ErrNotJoined
	case u == nil:
		return nil, ErrCredentials
	case u.LoopbackOnly() && !loopback:
		return nil, ErrLoopbackOnly
	}
	return u, nil
}

// Topology is for reading, and for an administrator's changes. Those that may
// take access away go through Broker instead, so that open connections feel them.
func (b *Broker) Topology() *topology.Topology { return b.topology }

// Await returns once the position that an operation gave is durable, or its error.
func (b *Broker) Await(at journal.Position, err error) error {
	if err != nil || at == 0 {
		return err
	}
	return b.journal.Wait(at)
}

// DeleteUser removes a user, and closes their connections.
func (b *Broker) DeleteUser(name string) (journal.Position, error) {
	at, err := b.topology.DeleteUser(name)
	if err == nil {
		b.verifier.Forget(name)
		b.reviewSessions(func(s *Session) bool { return s.user == name })
	}
	return at, err
}

// DeleteVHost removes a vhost with all that it holds, and closes its connections.
func (b *Broker) DeleteVHost(v *topology.VHost) (journal.Position, error) {
	w := b.Work()
	defer w.Finish()
	at, err := b.topology.DeleteVHost(w, v)
	b.reviewSessions(func(s *Session) bool { return s.vhost == v })
	return at, err
}

// PutGrant changes what a user may do in a vhost, on open connections too.
func (b *Broker) PutGrant(v *topology.VHost, user string, edit func(*topology.Grant) error) (journal.Position, error) {
	at, err := b.topology.PutGrant(v, user, edit)
	b.reviewSessions(func(s *Session) bool { return s.vhost == v && s.user == user })
	return at, err
}

// reviewSessions ends whatever the chosen sessions may no longer do. Operations
// are checked as they come, which leaves connections and consumers.
func (b *Broker) reviewSessions(chosen func(*Session) bool) {
	for _, s := range b.Sessions() {
		if !chosen(s) {
			continue
		}
		switch {
		case b.topology.User(s.user) == nil:
			s.client.Close(wire.Errorf(wire.ConnectionForced, "user '%s' is deleted", s.user))
		case b.topology.VHost(s.vhost.Name) != s.vhost:
			s.client.Close(wire.Errorf(wire.ConnectionForced, "vhost '%s' is deleted", s.vhost.Name))
		case !s.grant().Enters():
			s.client.Close(wire.Errorf(wire.ConnectionForced, "access to vhost '%s' is revoked for user '%s'", s.vhost.Name, s.user))
		default:
			s.client.Review()
		}
	}
}

func (s *Session) grant() *topology.Grant { return s.vhost.Grant(s.user) }

// Permit returns an error unless the user has the right to the queue or exchange.
func (s *Session) Permit(r topology.Right, kind, name string) error {
	if s.grant().Allows(r, name) {
		return nil
	}
	if kind == "exchange" {
		name = cmp.Or(name, "amq.default")
	}
	return wire.Errorf(wire.AccessRefused, "%s access to %s refused for user '%s'", r, s.vhost.Describe(kind, name), s.user)
}

// permitKey checks a routing key against a topic permission's pattern, which may be nil.
func (s *Session) permitKey(r topology.Right, pattern *topology.Pattern, x *topology.Exchange, key []byte) error {
	if pattern == nil || pattern.Matches(string(key)) {
		return nil
	}
	return wire.Errorf(wire.AccessRefused, "%s access to topic '%s' in %s refused for user '%s'", r, key, x, s.user)
}
