package topology

import (
	"iter"
	"slices"

	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Guest is the user that a new node starts with, unless it is given another.
const Guest = "guest"

// The tags that mean something.
const (
	TagAdministrator = "administrator"
	TagMonitoring    = "monitoring"
	TagPolicymaker   = "policymaker"
	TagManagement    = "management"
	TagImpersonator  = "impersonator"
)

// The names of limits.
const (
	MaxConnections = "max-connections" // of a vhost or a user
	MaxChannels    = "max-channels"    // of a user
	MaxQueues      = "max-queues"      // of a vhost
)

// Limits bound a vhost or a user. One that is absent or negative does not.
type Limits map[string]int64

// Reached returns the named limit, and whether n is at it or past it.
func (l Limits) Reached(name string, n int) (int64, bool) {
	limit, set := l[name]
	return limit, set && limit >= 0 && int64(n) >= limit
}

func (l Limits) check(known ...string) error {
	for name := range l {
		if !slices.Contains(known, name) {
			return invalid("unknown limit '%s'; there are %v", name, known)
		}
	}
	return nil
}

// invalid is the error for something that an administrator got wrong.
func invalid(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

func missing(kind, name string) error { return wire.Errorf(wire.NotFound, "no %s '%s'", kind, name) }

// User is an account. One that the topology holds never changes: it is replaced.
// The JSON form of this and the other documents is stored.
type User struct {
	Name string `json:"name"`
	password.Hash
	Tags   []string `json:"tags"`
	Limits Limits   `json:"limits"`
	// Chosen says that the settings named this first user. Only then may a user
	// called guest log in from another machine.
	Chosen bool `json:"chosen,omitempty"`
}

// HasTag reports whether the user has any of the tags.
func (u *User) HasTag(tags ...string) bool {
	return slices.ContainsFunc(u.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// LoopbackOnly reports that the user may log in only from this machine.
func (u *User) LoopbackOnly() bool { return u.Name == Guest && !u.Chosen }

// Check returns an error if the user is malformed.
func (u *User) Check() error {
	if err := checkLabel("user", u.Name); err != nil {
		return err
	}
	if err := u.Hash.Check(); err != nil {
		return invalid("%s", err)
	}
	return u.Limits.check(MaxConnections, MaxChannels)
}

// User returns the user of that name, or nil.
func (t *Topology) User(name string) *User { return t.users.get(name) }

// Users yields every user, in no order.
func (t *Topology) Users() iter.Seq[*User] { return t.users.all() }

// administers reports that the user, who may be nil, can log in to the HTTP API
// and manage the others there.
func (u *User) administers() bool { return u != nil && u.Value != "" && u.HasTag(TagAdministrator) }

// CheckAdministrators returns an error if replacing users by the given ones, or
// deleting those that are nil, would take away the last who administers.
func (t *Topology) CheckAdministrators(changed map[string]*User) error {
	last := ""
	for name, u := range changed {
		if u.administers() {
			return nil
		}
		if t.User(name).administers() {
			last = max(last, name)
		}
	}
	if last == "" {
		return nil
	}
	for u := range t.Users() {
		if _, changes := changed[u.Name]; !changes && u.administers() {
			return nil
		}
	}
	return invalid("without user '%s' no administrator could log in: first give another user a password and the tag administrator", last)
}

// PutUser creates a user or changes one. Edit is given a copy, whose slices and
// maps it must replace rather than change.
func (t *Topology) PutUser(name string, edit func(u *User, exists bool) error) (journal.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	u, old := User{Name: name, Hash: password.Hash{Algorithm: password.SHA256}}, t.User(name)
	if old != nil {
		u = *old
	}
	if err := edit(&u, old != nil); err != nil {
		return 0, err
	}
	if err := u.Check(); err != nil {
		return 0, err
	}
	return t.commit(nil, document(opPutUser, "", name, u), true)
}

// DeleteUser removes a user and their permissions.
func (t *Topology) DeleteUser(name string) (journal.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.User(name) == nil {
		return 0, missing("user", name)
	}
	return t.commit(nil, command{op: opRemoveUser, name: name}, true)
}

func (t *Topology) applyRemoveUser(name string) {
	t.users.remove(name)
	for v := range t.VHosts() {
		v.grants.remove(name)
	}
}
