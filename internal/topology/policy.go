package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// What a policy may apply to.
var applyTo = []string{"all", "exchanges", "queues", "classic_queues", "quorum_queues"}

// Policy gives settings to the queues and exchanges whose names match. Of each
// kind, ordinary and operator, only the matching one of highest priority counts.
// One that the topology holds never changes: it is replaced.
type Policy struct {
	Name     string `json:"name"`
	Pattern  string `json:"pattern"`
	ApplyTo  string `json:"apply-to"`
	Priority int64  `json:"priority"`
	// Definition holds the types that wire.TableOf takes.
	Definition map[string]any `json:"definition"`
	// Operator policies cap what arguments and ordinary policies ask for.
	Operator bool `json:"operator"`

	pattern *Pattern
	values  wire.Table
}

// KnownPolicyKey reports whether Leveret acts on a key of a policy's definition.
func KnownPolicyKey(key string) bool { return key == argAlternate || policyArgument(key) != nil }

func policyArgument(key string) *queueArgument {
	i := slices.IndexFunc(queueArguments, func(arg queueArgument) bool { return arg.has(byPolicy) && arg.key() == key })
	if i < 0 {
		return nil
	}
	return &queueArguments[i]
}

// Check returns an error if the policy is malformed, or asks for what Leveret
// does not do. It fills in the default of ApplyTo.
func (p *Policy) Check() (err error) {
	if err := checkLabel("policy", p.Name); err != nil {
		return err
	}
	if p.ApplyTo = cmp.Or(p.ApplyTo, "all"); !slices.Contains(applyTo, p.ApplyTo) {
		return invalid("apply-to: '%s' is not one of %s", p.ApplyTo, strings.Join(applyTo, ", "))
	}
	if p.pattern, err = CompilePattern(p.Pattern); err != nil {
		return invalid("pattern: %s", err)
	}
	if len(p.Definition) == 0 {
		return invalid("definition: it is empty")
	}
	if p.values, err = wire.TableOf(p.Definition); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		f, _ := p.values.Get(key)
		switch arg := policyArgument(key); {
		case !KnownPolicyKey(key):
			return invalid("definition: '%s' is not a policy key that Leveret supports", key)
		case p.Operator && (arg == nil || !arg.has(byOperator)):
			return invalid("definition: '%s' is not allowed in an operator policy", key)
		case arg == nil:
			_, err = asName(f)
		default:
			err = arg.set(new(Settings), f)
		}
		if err != nil {
			return invalid("definition: '%s': %s", key, err)
		}
	}
	return nil
}

func (p *Policy) command(v *VHost) command {
	c := document(opPutPolicy, v.Name, p.Name, p)
	c.flags = flagOperator.when(p.Operator)
	return c
}

// value returns a key of the definition. A nil policy has none.
func (p *Policy) value(key string) (wire.Field, bool) {
	if p == nil {
		return wire.Field{}, false
	}
	return p.values.Get(key)
}

// Policies returns the vhost's policies of both kinds, highest priority first.
// The caller must not change the slice.
func (v *VHost) Policies() []*Policy {
	if list := v.policies.Load(); list != nil {
		return *list
	}
	return nil
}

// Policy returns the policy of that name and kind, or nil.
func (v *VHost) Policy(name string, operator bool) *Policy {
	for _, p := range v.Policies() {
		if p.Name == name && p.Operator == operator {
			return p
		}
	}
	return nil
}

// policyFor returns the policy that governs a name, if it applies to any of kinds.
func (v *VHost) policyFor(name string, operator bool, kinds ...string) *Policy {
	for _, p := range v.Policies() {
		if p.Operator == operator && (p.ApplyTo == "all" || slices.Contains(kinds, p.ApplyTo)) && p.pattern.Matches(name) {
			return p
		}
	}
	return nil
}

// PutPolicy sets a policy, which takes effect at once.
func (t *Topology) PutPolicy(w *queue.Work, v *VHost, p Policy) (journal.Position, error) {
	if err := p.Check(); err != nil {
		return 0, err
	}
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	return t.commit(w, p.command(v), true)
}

// DeletePolicy removes a policy, and its effects.
func (t *Topology) DeletePolicy(w *queue.Work, v *VHost, name string, operator bool) (journal.Position, error) {
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	if v.Policy(name, operator) == nil {
		return 0, v.NotFound("policy", name)
	}
	return t.commit(w, command{op: opRemovePolicy, flags: flagOperator.when(operator), vhost: v.Name, name: name}, true)
}

// replacePolicy swaps one policy for another, either of which may be nil.
func (v *VHost) replacePolicy(w *queue.Work, old, next *Policy) {
	list := slices.DeleteFunc(slices.Clone(v.Policies()), func(p *Policy) bool { return p == old })
	if next != nil {
		list = append(list, next)
	}
	slices.SortFunc(list, func(x, y *Policy) int {
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(x.Name, y.Name))
	})
	v.policies.Store(&list)

	affects := func(name string, governing ...*Policy) bool {
		return old != nil && slices.Contains(governing, old) || next != nil && next.pattern.Matches(name)
	}
	for x := range v.Exchanges() {
		if affects(x.Name, x.Policy()) {
			x.configure()
		}
	}
	for q := range v.Queues() {
		if s := q.Settings(); affects(q.Name, s.Policy, s.OperatorPolicy) {
			s = q.effectiveSettings(v)
			q.settings.Store(s)
			q.Configure(w, s.Config)
		}
	}
}
