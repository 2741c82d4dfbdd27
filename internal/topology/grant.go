package topology

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"strings"

	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Right is one of the three things that a permission allows.
type Right uint8

// The rights.
const (
	Configure Right = iota
	Write
	Read
)

func (r Right) String() string { return [...]string{"configure", "write", "read"}[r] }

// Permission is a pattern of names for each right. An empty one allows nothing.
type Permission struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// TopicPermission is patterns of the routing keys that may be published to a
// topic exchange, and bound from it. {username} and {vhost} stand for those.
type TopicPermission struct {
	Write string `json:"write"`
	Read  string `json:"read"`
}

// Grant is all that one user may do in one vhost. One that the topology holds
// never changes: it is replaced.
type Grant struct {
	User string `json:"user"`
	// Permission is nil if the user may not enter the vhost.
	Permission *Permission `json:"permission"`
	// Topics is by exchange. An exchange that is not in it takes any key.
	Topics map[string]TopicPermission `json:"topics"`

	names [3]*Pattern
	keys  map[string][3]*Pattern
}

// Enters reports that the user may use the vhost. A nil grant is allowed.
func (g *Grant) Enters() bool { return g != nil && g.Permission != nil }

// Allows reports whether the user has a right to the queue or exchange of that name.
func (g *Grant) Allows(r Right, name string) bool {
	return g.Enters() && g.names[r].Matches(cmp.Or(name, "amq.default"))
}

// KeyPattern returns the pattern that keys must match to be written to or read
// from an exchange, or nil if any will do.
func (g *Grant) KeyPattern(r Right, x *Exchange) *Pattern {
	if g == nil || len(g.keys) == 0 || !x.IsTopic() {
		return nil
	}
	return g.keys[x.Name][r]
}

// Check returns an error if a pattern is malformed.
func (g Grant) Check() error { return g.compile("") }

func (g *Grant) compile(vhost string) (err error) {
	compile := func(r Right, text string) *Pattern {
		p, failure := CompilePattern(cmp.Or(text, "^$"))
		if failure != nil {
			err = invalid("%s: %s", r, failure)
		}
		return p
	}
	if p := g.Permission; p != nil {
		g.names = [3]*Pattern{compile(Configure, p.Configure), compile(Write, p.Write), compile(Read, p.Read)}
	}
	expand := strings.NewReplacer("{username}", regexp.QuoteMeta(g.User), "{vhost}", regexp.QuoteMeta(vhost))
	g.keys = map[string][3]*Pattern{}
	for exchange, p := range g.Topics {
		g.keys[exchange] = [3]*Pattern{Write: compile(Write, expand.Replace(p.Write)), Read: compile(Read, expand.Replace(p.Read))}
	}
	return err
}

// Grant returns what a user may do in the vhost, or nil.
func (v *VHost) Grant(user string) *Grant { return v.grants.get(user) }

// Grants yields the vhost's grants, in no order.
func (v *VHost) Grants() iter.Seq[*Grant] { return v.grants.all() }

// PutGrant changes what a user may do in a vhost. Edit is given a copy, with a
// Topics map that it may change.
func (t *Topology) PutGrant(v *VHost, user string, edit func(g *Grant) error) (journal.Position, error) {
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	if t.User(user) == nil {
		return 0, missing("user", user)
	}
	g := Grant{User: user, Topics: map[string]TopicPermission{}}
	if old := v.Grant(user); old != nil {
		g.Permission = old.Permission
		maps.Copy(g.Topics, old.Topics)
	}
	if err := edit(&g); err != nil {
		return 0, err
	}
	if err := g.compile(v.Name); err != nil {
		return 0, err
	}
	return t.commit(nil, document(opPutGrant, v.Name, user, g), true)
}

func (v *VHost) applyGrant(g *Grant) error {
	if g.Permission == nil && len(g.Topics) == 0 {
		v.grants.remove(g.User)
		return nil
	}
	if err := g.compile(v.Name); err != nil {
		return err
	}
	v.grants.put(g.User, g)
	return nil
}
