package api

import (
	"fmt"
	"net/http"

	"github.com/leveret-mq/leveret/internal/topology"
)

func vhostRoutes() []route {
	return []route{
		get("/api/vhosts", management, listVHosts).reaching(monitoredVHost),
		get("/api/vhosts/{vhost}", administrator, func(r *request) error {
			return r.show(func(v *view) object { return showVHost(v, r.vhost) })
		}),
		put("/api/vhosts/{vhost}", administrator, putVHost).reaching(anyVHostName),
		del("/api/vhosts/{vhost}", administrator, deleteVHost),
		post("/api/vhosts/{vhost}/deletion/protection", administrator, protectVHost),
		del("/api/vhosts/{vhost}/deletion/protection", administrator, protectVHost),
	}
}

func listVHosts(r *request) error {
	all := r.vhosts()
	return listing[*topology.VHost]{items: all, name: func(i int) string { return all[i].Name }, show: showVHost}.answer(r)
}

func showVHost(v *view, vhost *topology.VHost) object {
	spec := vhost.Spec()
	described := func() object {
		return object{
			"description": spec.Description, "tags": orEmpty(spec.Tags),
			"default_queue_type": vhost.DefaultQueueType(), "protected_from_deletion": spec.Protected,
		}
	}
	o := described()
	o["name"], o["metadata"], o["tracing"], o["cluster_state"] = vhost.Name, described(), false, object{v.Node: "running"}
	o["inherits_queue_type"] = spec.DefaultQueueType == ""
	if s := v.cluster(); s != nil {
		states := object{}
		for _, n := range s.Nodes {
			if n.Member {
				states[n.Name] = map[bool]string{true: "running", false: "nodedown"}[n.Up]
			}
		}
		o["cluster_state"] = states
	}
	if v.counts {
		totals, s := v.vhostTotals(vhost)
		o["queues"], o["message_stats"] = totals.Queues, s.report(object{}, v.messageRates, messageStatistics)
		s.report(withWaiting(o, &totals), v.lengths, lengthStatistics)
		s.report(o, v.dataRates, dataStatistics)
	}
	return o
}

// putVHost gives whoever creates a vhost every permission in it, as RabbitMQ does.
func putVHost(r *request) error {
	var given struct {
		Description string     `json:"description"`
		Tags        looseTags  `json:"tags"`
		QueueType   string     `json:"default_queue_type"`
		Tracing     looseBool  `json:"tracing"`
		Protected   *looseBool `json:"protected_from_deletion"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if given.Tracing {
		return badRequest("tracing: Leveret has no firehose tracer")
	}
	if given.QueueType == "undefined" { // what RabbitMQ 3 shows for none
		given.QueueType = ""
	}
	t, name, created := r.broker.Topology(), r.param("vhost"), false
	at, err := t.PutVHost(name, func(s *topology.VHostSpec, exists bool) error {
		s.Description, s.Tags, s.DefaultQueueType, created = given.Description, given.Tags, given.QueueType, !exists
		if given.Protected != nil {
			s.Protected = bool(*given.Protected)
		}
		return nil
	})
	if v := t.VHost(name); err == nil && created && v != nil {
		at, err = r.broker.PutGrant(v, r.user.Name, func(g *topology.Grant) error { g.Permission = &topology.Everything; return nil })
	}
	return r.stored(created, r.broker.Await(at, err))
}

func deleteVHost(r *request) error {
	err := r.broker.Await(r.broker.DeleteVHost(r.vhost))
	if err != nil && r.vhost.Spec().Protected {
		return &failure{http.StatusPreconditionFailed, "precondition_failed", failureOf(err).Reason}
	}
	return err
}

func protectVHost(r *request) error {
	return r.editVHost(func(s *topology.VHostSpec) { s.Protected = r.Method == http.MethodPost })
}

// editVHost changes the vhost of the path, and does not bring it back if it has
// just been deleted.
func (r *request) editVHost(edit func(*topology.VHostSpec)) error {
	return r.broker.Await(r.broker.Topology().PutVHost(r.vhost.Name, func(s *topology.VHostSpec, exists bool) error {
		if !exists {
			return absentVHost(r.vhost.Name)
		}
		edit(s)
		return nil
	}))
}

func absentVHost(name string) error { return absent(fmt.Sprintf("vhost '%s'", name)) }
