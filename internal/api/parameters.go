package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
)

// Of RabbitMQ's runtime parameters, Leveret has only those that are a vhost's limits.
const limitsComponent, limitsParameter = "vhost-limits", "limits"

func parameterRoutes() []route {
	return []route{
		get("/api/parameters", policymaker, listParameters),
		get("/api/parameters/{component}", policymaker, listParameters),
		get("/api/parameters/{component}/{vhost}", policymaker, listParameters),
		get("/api/parameters/{component}/{vhost}/{parameter}", policymaker, getParameter),
		put("/api/parameters/{component}/{vhost}/{parameter}", policymaker, putParameter),
		del("/api/parameters/{component}/{vhost}/{parameter}", policymaker, deleteParameter),
		get("/api/global-parameters", policymaker, listGlobalParameters),
		get("/api/global-parameters/{parameter}", policymaker, getGlobalParameter),
		put("/api/global-parameters/{parameter}", policymaker, putGlobalParameter),
		del("/api/global-parameters/{parameter}", policymaker, deleteGlobalParameter),
	}
}

func (r *request) parameters() []object {
	if cmp.Or(r.param("component"), limitsComponent) != limitsComponent {
		return nil
	}
	all := vhostLimits(r.vhosts())
	for _, o := range all {
		o["component"], o["name"] = limitsComponent, limitsParameter
	}
	return all
}

func listParameters(r *request) error { return listObjects(r, r.parameters()) }

// parameter returns the runtime parameter that the path names.
func (r *request) parameter() (object, error) {
	if found := r.parameters(); found != nil && r.param("parameter") == limitsParameter {
		return found[0], nil
	}
	return nil, absent(r.vhost.Describe(r.param("component")+" parameter", r.param("parameter")))
}

func getParameter(r *request) error {
	found, err := r.parameter()
	if err != nil {
		return err
	}
	return r.reply(found)
}

func putParameter(r *request) error {
	if component := r.param("component"); component != limitsComponent {
		return badRequest("Validation failed: Leveret has no component '%s'; it has only %s", component, limitsComponent)
	}
	if r.param("parameter") != limitsParameter {
		return badRequest("Validation failed: the parameter of %s is named '%s'", limitsComponent, limitsParameter)
	}
	var given struct {
		Value *topology.Limits `json:"value"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if err := required("value", given.Value); err != nil {
		return err
	}
	created := len(r.vhost.Spec().Limits) == 0
	return r.stored(created, r.replaceLimits(*given.Value))
}

func deleteParameter(r *request) error {
	if _, err := r.parameter(); err != nil {
		return err
	}
	return r.replaceLimits(nil)
}

// replaceLimits is open to a policymaker, as in RabbitMQ, though /api/vhost-limits is not.
func (r *request) replaceLimits(limits topology.Limits) error {
	return r.editVHost(func(s *topology.VHostSpec) { s.Limits = limits })
}

func listGlobalParameters(r *request) error {
	var all []object
	for _, p := range slices.SortedFunc(r.broker.Topology().Parameters(), func(a, b *topology.Parameter) int { return cmp.Compare(a.Name, b.Name) }) {
		all = append(all, object{"name": p.Name, "value": p.Value})
	}
	return listObjects(r, all)
}

func (r *request) globalParameter() (*topology.Parameter, error) {
	if p := r.broker.Topology().Parameter(r.param("parameter")); p != nil {
		return p, nil
	}
	return nil, absent(fmt.Sprintf("global parameter '%s'", r.param("parameter")))
}

func getGlobalParameter(r *request) error {
	p, err := r.globalParameter()
	if err != nil {
		return err
	}
	return r.reply(p)
}

func putGlobalParameter(r *request) error {
	var given struct {
		Value json.RawMessage `json:"value"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	_, missing := r.globalParameter()
	return r.stored(missing != nil, r.broker.Await(r.broker.Topology().PutParameter(topology.Parameter{Name: r.param("parameter"), Value: given.Value})))
}

func deleteGlobalParameter(r *request) error {
	p, err := r.globalParameter()
	if err != nil {
		return err
	}
	return r.broker.Await(r.broker.Topology().DeleteParameter(p.Name))
}
