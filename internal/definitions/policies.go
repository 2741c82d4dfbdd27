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
	origin
	note     int // or -1
	mirrored bool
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
		v.policies = append(v.policies, policy{spec, e.origin, len(p.report.Unsupported), slices.Contains(unknown, "ha-mode")})
		return
	case keys != "":
		e.remark("Leveret does not support these keys, which were left out: %s", keys)
	}
	e.check("", spec.Check())
	v.policies = append(v.policies, policy{Policy: spec, note: -1})
	e.do(p.putPolicy(v, spec))
}

func (p *plan) putPolicy(v *vhost, spec topology.Policy) change {
	return v.change(func(w *queue.Work, live *topology.VHost) (journal.Position, error) {
		return p.topology.PutPolicy(w, live, spec)
	})
}

// keepShadows loads, with a key that changes nothing, each skipped policy that
// outranks another of the file. Only the policy of highest priority governs a name,
// so in RabbitMQ it kept the other, perhaps with a TTL or a length limit, away from
// the names that it matched. It goes in first, since a length limit acts at once.
func (p *plan) keepShadows() {
	first := slices.IndexFunc(p.steps, func(s step) bool { return s.section == "parameters" || s.section == "policies" })
	if len(p.mistakes) > 0 || first < 0 {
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
			shadow := skipped.Policy
			shadow.Definition = map[string]any{"queue-version": json.Number("2")}
			if skipped.mirrored && (shadow.ApplyTo == "all" || shadow.ApplyTo == "queues") {
				shadow.ApplyTo = "classic_queues" // RabbitMQ passed over it for the others
			}
			if len(lower) == 0 || shadow.Check() != nil {
				continue
			}
			p.steps = slices.Insert(p.steps, first, step{skipped.origin, p.putPolicy(v, shadow)})
			p.report.Loaded[skipped.section]++
			note := &p.report.Unsupported[skipped.note]
			note.Skipped = false
			note.Reason += fmt.Sprintf("; it stays, without effect, to keep %s from what it matches", strings.Join(lower, " and "))
		}
	}
}
