package api

import (
	"maps"
	"net/http"

	"github.com/leveret-mq/leveret/internal/topology"
)

func limitRoutes() []route {
	return []route{
		get("/api/vhost-limits", management, listVHostLimits).reaching(monitoredVHost),
		get("/api/vhost-limits/{vhost}", management, listVHostLimits).reaching(monitoredVHost),
		put("/api/vhost-limits/{vhost}/{limit}", administrator, changeVHostLimit),
		del("/api/vhost-limits/{vhost}/{limit}", administrator, changeVHostLimit),
		get("/api/user-limits", management, listUserLimits),
		get("/api/user-limits/{user}", management, listUserLimits),
		put("/api/user-limits/{user}/{limit}", administrator, changeUserLimit),
		del("/api/user-limits/{user}/{limit}", administrator, changeUserLimit),
	}
}

func showLimits(limits topology.Limits) object {
	o := object{}
	for name, value := range limits {
		o[name] = value
	}
	return o
}

// vhostLimits returns the limits of those vhosts that have any.
func vhostLimits(vhosts []*topology.VHost) (all []object) {
	for _, v := range vhosts {
		if limits := v.Spec().Limits; len(limits) > 0 {
			all = append(all, object{"vhost": v.Name, "value": showLimits(limits)})
		}
	}
	return all
}

func listVHostLimits(r *request) error {
	return listObjects(r, vhostLimits(r.vhosts()))
}

func listUserLimits(r *request) error {
	users := r.server.users()
	if _, one := r.lookup("user"); one {
		u, err := r.namedUser()
		if err != nil {
			return err
		}
		users = []*topology.User{u}
	}
	var all []object
	for _, u := range users {
		if len(u.Limits) > 0 {
			all = append(all, object{"user": u.Name, "value": showLimits(u.Limits)})
		}
	}
	return listObjects(r, all)
}

// limitChange returns what a PUT or DELETE of one limit makes of a set of them.
func (r *request) limitChange() (func(topology.Limits) topology.Limits, error) {
	var given struct {
		Value *looseInt `json:"value"`
	}
	if r.Method == http.MethodPut {
		if err := r.decode(&given); err != nil {
			return nil, err
		}
		if err := required("value", given.Value); err != nil {
			return nil, err
		}
	}
	return func(old topology.Limits) topology.Limits {
		limits := topology.Limits{}
		maps.Copy(limits, old)
		if delete(limits, r.param("limit")); given.Value != nil {
			limits[r.param("limit")] = int64(*given.Value)
		}
		return limits
	}, nil
}

func changeVHostLimit(r *request) error {
	change, err := r.limitChange()
	if err != nil {
		return err
	}
	return r.editVHost(func(s *topology.VHostSpec) { s.Limits = change(s.Limits) })
}

func changeUserLimit(r *request) error {
	change, err := r.limitChange()
	if err != nil {
		return err
	}
	return r.broker.Await(r.broker.Topology().PutUser(r.param("user"), func(u *topology.User, exists bool) error {
		if !exists {
			return badRequest("no user '%s'", u.Name)
		}
		u.Limits = change(u.Limits)
		return nil
	}))
}
