package doctor

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/topology"
)

// advisePolicy adds the command that gives settings to the finding's queue or
// exchange alone. Only one policy counts for a name, so the new one outranks the
// one in force and repeats what that says.
func (e *exam) advisePolicy(f *Finding, settings Details) {
	v := e.broker.Topology().VHost(f.About.VHost)
	if v == nil {
		return
	}
	var current *topology.Policy
	if q := v.Queue(f.About.Name); f.About.Type == "queue" && q != nil {
		current = q.Settings().Policy
	} else if x := v.Exchange(f.About.Name); f.About.Type == "exchange" && x != nil {
		current = x.Policy()
	}
	p := topology.Policy{Name: f.About.Type + "." + f.About.Name, Pattern: "^" + regexp.QuoteMeta(f.About.Name) + "$", Definition: Details{}}
	if current != nil {
		maps.Copy(p.Definition, current.Definition)
		p.Priority = current.Priority + 1
	}
	if maps.Copy(p.Definition, settings); p.Check() != nil || p.Priority < 0 {
		return // such as for a value that the setting does not take
	}

	arguments := []string{p.Name, p.Pattern}
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		value, plain := p.Definition[key].(string)
		if !plain || json.Valid([]byte(value)) {
			encoded, _ := json.Marshal(p.Definition[key]) // it has passed Check
			value = string(encoded)
		}
		arguments = append(arguments, key+"="+value)
	}
	c := NewCommand("policies set", arguments...).With("--apply-to", f.About.Type+"s")
	if current != nil {
		c = c.With("--priority", strconv.FormatInt(p.Priority, 10))
	}
	f.run(c)
}
