package definitions

import (
	"cmp"
	"errors"
	"maps"

	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

func (p *plan) user(e *entry) {
	e.name = e.text("name")
	hasHash, hasPlain, hasTags := e.has("password_hash"), e.has("password"), e.has("tags")
	if hasHash && hasPlain {
		e.fail("password", "give either this or password_hash")
	}
	plain := e.textOr("password", "")
	u := topology.User{Name: e.name, Hash: readHash(e), Tags: e.tags("tags"), Limits: e.limits("limits", topology.MaxConnections, topology.MaxChannels)}
	e.check("", u.Check())
	if u.Value != "" && u.Algorithm != password.AlgorithmOf(u.Value) {
		e.remark("password_hash has not the length that %s gives, so no password matches it", u.Algorithm)
	}
	e.once("", [2]any{u, plain})

	next := *cmp.Or(p.topology.User(u.Name), &topology.User{})
	replacesPassword := hasHash || hasPlain
	// Most of RabbitMQ's files have guest with that password, from loopback only.
	if u.Name == topology.Guest && next.Chosen && (plain == topology.Guest || u.Matches(topology.Guest)) {
		if replacesPassword = false; !next.Matches(topology.Guest) {
			e.remark("this guest may log in from anywhere, so their password stays, rather than becoming 'guest'")
		}
	}
	edit := func(old *topology.User) {
		if replacesPassword {
			old.Hash = u.Hash
		}
		if hasTags {
			old.Tags = u.Tags
		}
		old.Limits = merged(old.Limits, u.Limits)
	}
	if plain != "" {
		u.Hash = password.New(password.SHA256, plain) // a stand-in: the real one is slow
	}
	edit(&next)
	p.users[u.Name] = &next
	e.do(func(*queue.Work) (journal.Position, error) {
		if plain != "" {
			u.Hash = password.New(password.Argon2id, plain) // neither in a dry run nor under the lock
		}
		return p.topology.PutUser(u.Name, func(old *topology.User, _ bool) error { edit(old); return nil })
	})
}

// keepAdministrator refuses a file that would lock everyone out. Whoever gives a
// node its file at start can change that file, and so needs no login.
func (p *plan) keepAdministrator() {
	refusal, refused := errors.AsType[*wire.Error](p.topology.CheckAdministrators(p.users))
	if refused && !p.AtStart {
		p.mistakes = append(p.mistakes, "users: "+refusal.Detail)
	}
}

// readHash goes by the length of a hash whose algorithm is not named, as in
// files from before RabbitMQ 3.6.1.
func readHash(e *entry) password.Hash {
	h := password.Hash{Value: e.textOr("password_hash", "")}
	h.Algorithm = cmp.Or(e.textOr("hashing_algorithm", ""), password.AlgorithmOf(h.Value), password.SHA256)
	if (password.Hash{Algorithm: h.Algorithm}).Check() == nil {
		return h
	}
	if h.Value != "" {
		e.remark("Leveret cannot verify a hash of %s, so the user has no password until one is set", h.Algorithm)
	}
	return password.Hash{Algorithm: password.SHA256}
}

func merged(old, given topology.Limits) topology.Limits {
	limits := topology.Limits{}
	maps.Copy(limits, old)
	maps.Copy(limits, given)
	return limits
}

func (p *plan) listsUser(name string) bool { return p.users[name] != nil }

func (p *plan) dropGuest(fileHasUsers bool) {
	guest := p.topology.User(topology.Guest)
	if p.AtStart && fileHasUsers && !p.listsUser(topology.Guest) && guest != nil && !guest.Chosen {
		p.steps = append(p.steps, step{origin{section: "users"}, func(*queue.Work) (journal.Position, error) {
			return p.broker.DeleteUser(topology.Guest)
		}})
	}
}

func (p *plan) permission(e *entry) {
	v := p.grantee(e)
	permission := topology.Permission{Configure: e.text("configure"), Write: e.text("write"), Read: e.text("read")}
	e.once("", permission)
	p.grant(e, v, func(g *topology.Grant) { g.Permission = &permission })
}

func (p *plan) topicPermission(e *entry) {
	v := p.grantee(e)
	exchange, permission := e.text("exchange"), topology.TopicPermission{Write: e.text("write"), Read: e.text("read")}
	e.once(exchange, permission)
	p.grant(e, v, func(g *topology.Grant) { g.Topics[exchange] = permission })
}

// grantee reads whom a permission is for, and returns where.
func (p *plan) grantee(e *entry) *vhost {
	e.name = e.text("user")
	v := p.home(e)
	if !p.listsUser(e.name) && p.topology.User(e.name) == nil {
		e.fail("user", "neither the file nor the broker has that user")
	}
	return v
}

func (p *plan) grant(e *entry, v *vhost, edit func(*topology.Grant)) {
	alone := topology.Grant{User: e.name, Topics: map[string]topology.TopicPermission{}}
	edit(&alone)
	e.check("", alone.Check())
	e.do(v.change(func(_ *queue.Work, live *topology.VHost) (journal.Position, error) {
		return p.broker.PutGrant(live, alone.User, func(g *topology.Grant) error { edit(g); return nil })
	}))
}
