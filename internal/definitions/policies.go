package definitions

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// The components of the parameters that Leveret has.
const (
	operatorPolicyComponent = "operator_policy"
	limitsComponent         = "vhost-limits"
)

func (p *plan) globalParameter(e *entry) {
	e.name = e.text("name")
	if strings.HasPrefix(e.name, "mqtt_") {
		e.skip("Leveret does not speak MQTT")
	}
	e.need("value")
	value, _ := json.Marshal(e.take("value")) // it came from JSON
	parameter := topology.Parameter{Name: e.name, Value: value}
	e.check("", parameter.Check())
	e.once("", parameter)
	e.do(func(*queue.Work) (journal.Position, error) { return p.topology.PutParameter(parameter) })
}

// parameter never looks into the value of a shovel or an upstream, whose URIs
// hold passwords.
func (p *plan) parameter(e *entry) {
	e.name = e.text("name")
	v := p.home(e)
	switch component := e.text("component"); component {
	case operatorPolicyComponent:
		e.kind = "operator policy"
		e.need("value")
		p.readPolicy(e, v, e.within("value"), true)
	case limitsComponent:
		e.need("value")
		p.limit(e, v, "value")
	case "shovel":
		e.kind = component
		e.skip("Leveret has no shovels")
	case "federation-upstream", "federation-upstream-set":
		e.kind = component
		e.skip("Leveret has no federation")
	default:
		e.skip("Leveret has no component '%s'", component)
	}
}

func (p *plan) policy(e *entry) {
	e.name = e.text("name")
	p.readPolicy(e, p.home(e), &e.fields, false)
}

// policy is one of a file, and if it was skipped, where the report says so.
type policy struct {
	topology.Policy
	note int // or -1
}

func (p *plan) readPolicy(e *entry, v *vhost, f *fields, operator bool) {
	f.need("definition")
	spec := topology.Policy{
		Name: e.name, Operator: operator, Pattern: f.text("pattern"), ApplyTo: f.textOr("apply-to", "all"),
		Priority: f.number("priority"), Definition: f.object("definition"),
	}
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(spec.Definition)) {
		if !topology.KnownPolicyKey(key) {
			unknown = append(unknown, key)
			delete(spec.Definition, key)
		}
	}
	e.once("", spec)
	switch keys := strings.Join(unknown, ", "); {
	case spec.ApplyTo == "streams":
		e.skip("Leveret has no streams")
		return
	case keys != "" && len(spec.Definition) == 0:
		e.skip("Leveret supports none of its keys: %s", keys)
		v.policies = append(v.policies, policy{spec, len(p.report.Unsupported)})
		return
	case keys != "":
		e.remark("Leveret does not support these keys, which were left out: %s", keys)
	}
	e.check("", spec.Check())
	v.policies = append(v.policies, policy{spec, -1})
	e.do(v.change(func(w *queue.Work, live *topology.VHost) (journal.Position, error) {
		return p.topology.PutPolicy(w, live, spec)
	}))
}

// noteUnshadowed warns of a side effect of skipping a policy. Only the one of
// highest priority governs a name, so in RabbitMQ it kept others, perhaps with a
// TTL or a length limit, away from the names that it matched.
func (p *plan) noteUnshadowed() {
	if len(p.mistakes) > 0 {
		return
	}
	for _, v := range p.vhosts {
		for _, skipped := range v.policies {
			if skipped.note < 0 {
				continue
			}
			var lower []string
			for _, other := range v.policies {
				if other.note < 0 && other.Operator == skipped.Operator && other.Priority <= skipped.Priority {
					lower = append(lower, "'"+other.Name+"'")
				}
			}
			if len(lower) > 0 {
				p.report.Unsupported[skipped.note].Reason += fmt.Sprintf("; what it matched may now fall under %s", strings.Join(lower, " or "))
			}
		}
	}
}
