package api

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

func policyRoutes() []route {
	return append(policyKind{}.routes("/api/policies", policymaker), policyKind{operator: true}.routes("/api/operator-policies", administrator)...)
}

// policyKind serves either ordinary policies or operator policies.
type policyKind struct{ operator bool }

func (k policyKind) routes(prefix string, writer access) []route {
	return []route{
		get(prefix, management, k.list),
		get(prefix+"/{vhost}", management, k.list),
		get(prefix+"/{vhost}/{policy}", writer, k.get),
		put(prefix+"/{vhost}/{policy}", writer, k.put),
		del(prefix+"/{vhost}/{policy}", writer, k.delete),
	}
}

func showPolicy(v *topology.VHost, p *topology.Policy) object {
	return object{"vhost": v.Name, "name": p.Name, "pattern": p.Pattern, "apply-to": p.ApplyTo, "priority": p.Priority, "definition": p.Definition}
}

func (k policyKind) list(r *request) error {
	var all []object
	for _, v := range r.vhosts() {
		for _, p := range slices.SortedFunc(slices.Values(v.Policies()), func(a, b *topology.Policy) int { return cmp.Compare(a.Name, b.Name) }) {
			if p.Operator == k.operator {
				all = append(all, showPolicy(v, p))
			}
		}
	}
	return listObjects(r, all)
}

func (k policyKind) find(r *request) (*topology.Policy, error) {
	if p := r.vhost.Policy(r.param("policy"), k.operator); p != nil {
		return p, nil
	}
	return nil, absent(r.vhost.Describe("policy", r.param("policy")))
}

func (k policyKind) get(r *request) error {
	p, err := k.find(r)
	if err != nil {
		return err
	}
	return r.reply(showPolicy(r.vhost, p))
}

func (k policyKind) put(r *request) error {
	var given struct {
		Pattern    *string     `json:"pattern"`
		ApplyTo    string      `json:"apply-to"`
		Priority   looseInt    `json:"priority"`
		Definition looseObject `json:"definition"`
	}
	if err := r.decode(&given); err != nil {
		return err
	}
	if err := required("pattern", given.Pattern); err != nil {
		return err
	}
	p := topology.Policy{
		Name: r.param("policy"), Pattern: *given.Pattern, ApplyTo: given.ApplyTo,
		Priority: int64(given.Priority), Definition: given.Definition, Operator: k.operator,
	}
	created := r.vhost.Policy(p.Name, k.operator) == nil
	return r.stored(created, r.work(func(w *queue.Work) (position, error) { return r.broker.Topology().PutPolicy(w, r.vhost, p) }))
}

func (k policyKind) delete(r *request) error {
	p, err := k.find(r)
	if err != nil {
		return err
	}
	return r.work(func(w *queue.Work) (position, error) {
		return r.broker.Topology().DeletePolicy(w, r.vhost, p.Name, k.operator)
	})
}
