package doctor

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// argument is the name of an argument, and the type of what was declared with it.
type argument struct{ of, name string }

// meaning is the known argument that an unknown one was probably meant to be.
type meaning struct {
	kind Kind // or empty, if it is known or looks like the application's own
	name string
}

var (
	knownArguments = map[string][]string{"queue": topology.QueueArguments(), "exchange": topology.ExchangeArguments()}
	otherType      = map[string]string{"queue": "exchange", "exchange": "queue"}

	// shorthands are what people write that no count of letters would recognise.
	shorthands = map[string]string{
		"ttl": "message-ttl", "expiration": "message-ttl", "dlx": "dead-letter-exchange", "dead-letter": "dead-letter-exchange",
		"dead-letter-key": "dead-letter-routing-key", "priority": "max-priority", "max-len": "max-length", "max-bytes": "max-length-bytes",
		"ae": "alternate-exchange", "alternative-exchange": "alternate-exchange",
	}
)

// stem is a name without what is most often got wrong: case, separators and the x-.
func stem(name string) string {
	name = strings.NewReplacer("_", "-", ".", "-", " ", "").Replace(strings.ToLower(name))
	return strings.TrimPrefix(name, "x-")
}

func (a argument) meaning() meaning {
	if slices.Contains(knownArguments[a.of], a.name) {
		return meaning{}
	}
	const mostEdits = 2
	written, best, least := stem(a.name), meaning{}, mostEdits+1
	if full, short := shorthands[written]; short {
		written = full
	}
	for _, guess := range []struct {
		kind Kind
		of   string
	}{{ArgumentMisspelt, a.of}, {ArgumentMisplaced, otherType[a.of]}} {
		for _, known := range knownArguments[guess.of] {
			if distance := levenshtein.ComputeDistance(written, stem(known)); distance < least {
				best, least = meaning{guess.kind, known}, distance
			}
		}
	}
	return best
}

// checkArguments looks for arguments that are ignored, and were hardly meant to be.
func (e *exam) checkArguments(about Object, arguments wire.Table) {
	for name := range arguments.All() {
		a := argument{about.Type, string(name)}
		meant, known := e.meanings[a]
		if !known {
			meant = a.meaning()
			e.meanings[a] = meant
		}
		// An argument cannot be changed, so a policy that makes up for it is the cure.
		if meant.kind == "" || meant.kind == ArgumentMisspelt && e.inForce(about, meant.name) {
			continue
		}
		e.suspect(meant.kind, about, 0, func(f *Finding) {
			f.Details["argument"], f.Details["meant"] = a.name, meant.name
			if meant.kind == ArgumentMisplaced {
				f.say("Its argument %q is ignored: %s is for %ss.", a.name, meant.name, otherType[a.of])
				f.advise("Give it to the %s instead, and declare this %s anew without it.", otherType[a.of], a.of)
				return
			}
			f.say("Its argument %q is ignored. It looks like %s.", a.name, meant.name)
			f.advise("Correct it in the application, which means deleting the %s and declaring it anew.", a.of)
			value, _ := arguments.Get(a.name)
			if key := strings.TrimPrefix(meant.name, "x-"); topology.KnownPolicyKey(key) {
				f.advise("Until then a policy can set it, if it is still wanted.")
				e.advisePolicy(f, Details{key: value.Value()})
			}
		})
	}
}

// inForce reports whether the named argument applies, by a policy or spelt right as well.
func (e *exam) inForce(about Object, name string) bool {
	v := e.broker.Topology().VHost(about.VHost)
	if v == nil {
		return false
	}
	if about.Type == "queue" {
		q := v.Queue(about.Name)
		return q != nil && slices.ContainsFunc(q.Effective(), func(s topology.Setting) bool { return s.Name == name })
	}
	x := v.Exchange(about.Name)
	if x == nil {
		return false
	}
	_, given := x.Arguments.Get(name)
	_, alternate := x.Alternate()
	return given || alternate && name == "alternate-exchange"
}
