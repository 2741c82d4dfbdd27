package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

func userRoutes() []route {
	return []route{
		get("/api/users", administrator, func(r *request) error { return r.answerUsers(r.server.users()) }),
		get("/api/users/without-permissions", administrator, listUsersWithoutPermissions),
		post("/api/users/bulk-delete", administrator, deleteUsers),
		get("/api/users/{user}", administrator, getUser),
		put("/api/users/{user}", administrator, putUser),
		del("/api/users/{user}", administrator, deleteUser),
	}
}

// users returns every user, by name.
func (s *server) users() []*topology.User {
	return slices.SortedFunc(s.Broker.Topology().Users(), func(a, b *topology.User) int { return cmp.Compare(a.Name, b.Name) })
}

func (r *request) answerUsers(all []*topology.User) error {
	return listing[*topology.User]{items: all, name: func(i int) string { return all[i].Name }, show: showUser}.answer(r)
}

func listUsersWithoutPermissions(r *request) error {
	vhosts := r.vhosts()
	return r.answerUsers(slices.DeleteFunc(r.server.users(), func(u *topology.User) bool {
		return slices.ContainsFunc(vhosts, func(v *topology.VHost) bool { return v.Grant(u.Name).Enters() })
	}))
}

func showUser(_ *view, u *topology.User) object {
	return object{"name": u.Name, "password_hash": u.Value, "hashing_algorithm": u.Algorithm, "tags": orEmpty(u.Tags), "limits": showLimits(u.Limits)}
}

// namedUser returns the user that the path names.
func (r *request) namedUser() (*topology.User, error) {
	if u := r.broker.Topology().User(r.param("user")); u != nil {
		return u, nil
	}
	return nil, absent(fmt.Sprintf("user '%s'", r.param("user")))
}

func getUser(r *request) error {
	u, err := r.namedUser()
	if err != nil {
		return err
	}
	return r.show(func(v *view) object { return showUser(v, u) })
}

// putUser replaces the password, as RabbitMQ does: a body with neither a
// password nor a hash leaves the user without one.
func putUser(r *request) error {
	var given struct {
		Password  string          `json:"password"`
		Hash      string          `json:"password_hash"`
		Algorithm string          `json:"hashing_algorithm"`
		Tags      looseTags       `json:"tags"`
		Limits    topology.Limits `json:"limits"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	hash := password.Hash{Algorithm: cmp.Or(given.Algorithm, password.SHA256), Value: given.Hash}
	if given.Password != "" {
		if given.Hash != "" {
			return badRequest("give password or password_hash, not both")
		}
		hash = r.server.hash(given.Password)
	}
	t, created := r.broker.Topology(), false
	r.server.changingUsers.Lock()
	at, err := t.PutUser(r.param("user"), func(u *topology.User, exists bool) error {
		// A hash that is sent back as it was keeps its algorithm, named or not.
		if created = !exists; hash.Value != u.Value || given.Algorithm != "" {
			u.Hash = hash
		}
		if given.Tags != nil {
			u.Tags = given.Tags
		}
		if given.Limits != nil {
			u.Limits = given.Limits
		}
		return t.CheckAdministrators(map[string]*topology.User{u.Name: u})
	})
	r.server.changingUsers.Unlock()
	return r.stored(created, r.broker.Await(at, err))
}

// hash runs one slow hash at a time, since each takes a core and much memory.
func (s *server) hash(secret string) password.Hash {
	s.hashing.Lock()
	defer s.hashing.Unlock()
	return password.New(password.Argon2id, secret)
}

func deleteUser(r *request) error {
	u, err := r.namedUser()
	if err != nil {
		return err
	}
	return r.broker.Await(r.server.removeUsers(u.Name))
}

func deleteUsers(r *request) error {
	var given struct {
		Users *[]string `json:"users"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if err := required("users", given.Users); err != nil {
		return err
	}
	return r.broker.Await(r.server.removeUsers(*given.Users...))
}

// removeUsers deletes those of the users that exist.
func (s *server) removeUsers(names ...string) (journal.Position, error) {
	s.changingUsers.Lock()
	defer s.changingUsers.Unlock()
	t, gone := s.Broker.Topology(), map[string]*topology.User{}
	for _, name := range names {
		gone[name] = nil
	}
	if err := t.CheckAdministrators(gone); err != nil {
		return 0, err
	}
	for name := range gone {
		if _, err := s.Broker.DeleteUser(name); err != nil && failureOf(err).status != http.StatusNotFound {
			return 0, err
		}
	}
	return t.Settled(), nil
}
