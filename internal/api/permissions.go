package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
)

func permissionRoutes() []route {
	names, topics := listGrants(showPermission), listGrants(showTopicPermissions)
	return []route{
		get("/api/permissions", administrator, names),
		get("/api/vhosts/{vhost}/permissions", administrator, names),
		get("/api/users/{user}/permissions", administrator, names),
		get("/api/permissions/{vhost}/{user}", administrator, getPermission),
		put("/api/permissions/{vhost}/{user}", administrator, putPermission).reaching(anyVHostName),
		del("/api/permissions/{vhost}/{user}", administrator, deletePermission),

		get("/api/topic-permissions", administrator, topics),
		get("/api/vhosts/{vhost}/topic-permissions", administrator, topics),
		get("/api/users/{user}/topic-permissions", administrator, topics),
		get("/api/topic-permissions/{vhost}/{user}", administrator, getTopicPermissions),
		put("/api/topic-permissions/{vhost}/{user}", administrator, putTopicPermission).reaching(anyVHostName),
		del("/api/topic-permissions/{vhost}/{user}", administrator, deleteTopicPermissions),
		del("/api/topic-permissions/{vhost}/{user}/{exchange}", administrator, deleteTopicPermissions),
	}
}

// showPermission returns none or one. The grant may be nil.
func showPermission(v *topology.VHost, g *topology.Grant) []object {
	if !g.Enters() {
		return nil
	}
	p := g.Permission
	return []object{{"user": g.User, "vhost": v.Name, "configure": p.Configure, "write": p.Write, "read": p.Read}}
}

func showTopicPermissions(v *topology.VHost, g *topology.Grant) (all []object) {
	if g == nil {
		return nil
	}
	for _, exchange := range slices.Sorted(maps.Keys(g.Topics)) {
		p := g.Topics[exchange]
		all = append(all, object{"user": g.User, "vhost": v.Name, "exchange": exchange, "write": p.Write, "read": p.Read})
	}
	return all
}

func listGrants(show func(*topology.VHost, *topology.Grant) []object) func(*request) error {
	return func(r *request) error {
		user, ofUser := r.lookup("user")
		if _, err := r.namedUser(); ofUser && err != nil {
			return err
		}
		var all []object
		for _, v := range r.vhosts() {
			grants := []*topology.Grant{v.Grant(user)}
			if !ofUser {
				grants = slices.SortedFunc(v.Grants(), func(a, b *topology.Grant) int { return cmp.Compare(a.User, b.User) })
			}
			for _, g := range grants {
				all = append(all, show(v, g)...)
			}
		}
		return listObjects(r, all)
	}
}

func (r *request) absentGrant(kind string) error {
	return absent(r.vhost.Describe(kind+" for user", r.param("user")))
}

func getPermission(r *request) error {
	if found := showPermission(r.vhost, r.vhost.Grant(r.param("user"))); found != nil {
		return r.reply(found[0])
	}
	return r.absentGrant("permission")
}

func getTopicPermissions(r *request) error {
	if found := showTopicPermissions(r.vhost, r.vhost.Grant(r.param("user"))); found != nil {
		return r.reply(found)
	}
	return r.absentGrant("topic permission")
}

// putGrant stores what edit makes of a grant. Edit reports whether it has added
// something, rather than replaced it.
func (r *request) putGrant(edit func(*topology.Grant) bool) error {
	user, created := r.param("user"), false
	if r.vhost == nil || r.broker.Topology().User(user) == nil {
		detail := fmt.Sprintf("no user '%s'", user)
		if r.vhost == nil {
			detail = fmt.Sprintf("no vhost '%s'", r.param("vhost"))
		}
		return &terseFailure{failureOf(badRequest("vhost_or_user_not_found")), detail}
	}
	at, err := r.broker.PutGrant(r.vhost, user, func(g *topology.Grant) error { created = edit(g); return nil })
	return r.stored(created, r.broker.Await(at, err))
}

func putPermission(r *request) error {
	var given struct {
		Configure *string `json:"configure"`
		Write     *string `json:"write"`
		Read      *string `json:"read"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if err := cmp.Or(required("configure", given.Configure), required("write", given.Write), required("read", given.Read)); err != nil {
		return err
	}
	return r.putGrant(func(g *topology.Grant) bool {
		created := !g.Enters()
		g.Permission = &topology.Permission{Configure: *given.Configure, Write: *given.Write, Read: *given.Read}
		return created
	})
}

func putTopicPermission(r *request) error {
	var given struct {
		Exchange *string `json:"exchange"`
		Write    *string `json:"write"`
		Read     *string `json:"read"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if err := cmp.Or(required("exchange", given.Exchange), required("write", given.Write), required("read", given.Read)); err != nil {
		return err
	}
	return r.putGrant(func(g *topology.Grant) bool {
		_, replaced := g.Topics[*given.Exchange]
		g.Topics[*given.Exchange] = topology.TopicPermission{Write: *given.Write, Read: *given.Read}
		return !replaced
	})
}

func deletePermission(r *request) error {
	if !r.vhost.Grant(r.param("user")).Enters() {
		return r.absentGrant("permission")
	}
	return r.broker.Await(r.broker.PutGrant(r.vhost, r.param("user"), func(g *topology.Grant) error { g.Permission = nil; return nil }))
}

// deleteTopicPermissions removes those for the exchange of the path, or all.
func deleteTopicPermissions(r *request) error {
	exchange, one := r.lookup("exchange")
	if r.vhost.Grant(r.param("user")) == nil {
		return r.absentGrant("topic permission")
	}
	return r.broker.Await(r.broker.PutGrant(r.vhost, r.param("user"), func(g *topology.Grant) error {
		before := len(g.Topics)
		maps.DeleteFunc(g.Topics, func(name string, _ topology.TopicPermission) bool { return !one || name == exchange })
		if len(g.Topics) == before && one {
			return r.absentGrant(fmt.Sprintf("topic permission on exchange '%s'", exchange))
		} else if len(g.Topics) == before {
			return r.absentGrant("topic permission")
		}
		return nil
	}))
}
