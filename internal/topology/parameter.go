package topology

import (
	"encoding/json"
	"iter"

	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Parameter is a named value that belongs to no vhost, such as cluster_name.
type Parameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Check returns an error if the parameter is malformed.
func (p *Parameter) Check() error {
	if !json.Valid(p.Value) {
		return invalid("the value of parameter '%s' is missing or is not JSON", p.Name)
	}
	return checkLabel("parameter", p.Name)
}

// Parameter returns the global parameter of that name, or nil.
func (t *Topology) Parameter(name string) *Parameter { return t.parameters.get(name) }

// ClusterNameParameter is the global parameter that names the cluster.
const ClusterNameParameter = "cluster_name"

// ClusterName returns the name that the cluster has been given, or else unnamed.
func (t *Topology) ClusterName(unnamed string) string {
	var name string
	if p := t.Parameter(ClusterNameParameter); p == nil || json.Unmarshal(p.Value, &name) != nil || name == "" {
		return unnamed
	}
	return name
}

// Parameters yields every global parameter, in no order.
func (t *Topology) Parameters() iter.Seq[*Parameter] { return t.parameters.all() }

// PutParameter sets a global parameter.
func (t *Topology) PutParameter(p Parameter) (journal.Position, error) {
	if err := p.Check(); err != nil {
		return 0, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.commit(nil, document(opPutParameter, "", p.Name, p), true)
}

// DeleteParameter removes a global parameter.
func (t *Topology) DeleteParameter(name string) (journal.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Parameter(name) == nil {
		return 0, missing("parameter", name)
	}
	return t.commit(nil, command{op: opRemoveParameter, name: name}, true)
}
