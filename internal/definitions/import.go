// Package definitions reads and writes RabbitMQ's definitions files: users,
// vhosts, permissions, policies, exchanges, queues and bindings, as JSON.
//
// An import first turns the whole file into a plan, checking each entry against
// the entries before it and against the topology. Only a plan without a mistake is
// carried out, and it waits for the disk once, at the end. An entry is one of
// three things: sound, a mistake, or something that RabbitMQ does and Leveret does
// not, which is left out and reported.
package definitions

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// mostMistakes is how many an error lists.
const mostMistakes = 20

// Options say how to import.
type Options struct {
	// Into, if not nil, takes the file's contents, whichever vhost they are from.
	Into *topology.VHost
	// DryRun only checks and reports.
	DryRun bool
	// AtStart is for the file that a node loads each time it starts. What clients
	// have declared since must not keep the node down, so an entry that contradicts
	// the topology is reported rather than a mistake. And as RabbitMQ then has no
	// guest, a file with users of its own removes the built-in one.
	AtStart bool
	// Cancel, once closed, ends the import between two changes.
	Cancel <-chan struct{}
}

// Report is the outcome of an import.
type Report struct {
	DryRun bool `json:"dry_run"`
	// Loaded counts, by section, the entries that are now in force, whether or not
	// they were before.
	Loaded map[string]int `json:"loaded"`
	// Unsupported is what does not work here as the file says.
	Unsupported []Note `json:"unsupported"`
}

// Log writes the report to a log, with a warning for each note.
func (r *Report) Log(log *slog.Logger) {
	for _, n := range r.Unsupported {
		log.Warn("unsupported in the definitions", "kind", n.Kind, "vhost", n.VHost, "name", n.Name, "skipped", n.Skipped, "reason", n.Reason)
	}
	log.Info("imported definitions", "loaded", r.Loaded, "unsupported", len(r.Unsupported))
}

// Note is a remark on one entry.
type Note struct {
	Kind  string `json:"kind"`
	VHost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
	// Skipped says that none of the entry was loaded.
	Skipped bool   `json:"skipped,omitempty"`
	Reason  string `json:"reason"`
}

// Invalid is the error of a file that has changed nothing: its mistakes.
type Invalid []string

func (e Invalid) Error() string {
	if len(e) == 1 {
		return e[0]
	}
	text := fmt.Sprintf("%d mistakes:\n  %s", len(e), strings.Join(e[:min(len(e), mostMistakes)], "\n  "))
	if len(e) > mostMistakes {
		text += fmt.Sprintf("\n  and %d more", len(e)-mostMistakes)
	}
	return text
}

// CheckSyntax returns an Invalid if the data is no definitions file at all.
func CheckSyntax(data []byte) error {
	if _, err := parse(data); err != nil {
		return Invalid{err.Error()}
	}
	return nil
}

// Import loads a file, in any encoding that textfile takes. It adds and replaces,
// and deletes nothing that the file leaves out.
//
// The error is an Invalid unless the plan failed part of the way, because someone
// else changed the topology meanwhile or the disk failed.
func Import(b *broker.Broker, data []byte, o Options) (*Report, error) {
	f, err := parse(data)
	if err != nil {
		return nil, Invalid{err.Error()}
	}
	p := &plan{
		Options: o, broker: b, topology: b.Topology(),
		report: Report{DryRun: o.DryRun, Loaded: map[string]int{}, Unsupported: []Note{}},
		users:  map[string]*topology.User{}, vhosts: map[string]*vhost{}, seen: map[identity]sighting{},
	}
	if p.read(f); len(p.mistakes) > 0 {
		return nil, p.mistakes
	}
	if !o.DryRun {
		err = p.carryOut()
	}
	return &p.report, err
}

// plan is a file that is being checked, and the changes that it asks for.
type plan struct {
	Options
	broker   *broker.Broker
	topology *topology.Topology

	report   Report
	mistakes Invalid
	steps    []step
	limits   []step // they come last: a vhost may have more queues than it now allows

	users  map[string]*topology.User // as the file would leave them
	vhosts map[string]*vhost
	seen   map[identity]sighting
	// source is the vhost that the entries name, when they go Into another.
	source string
	// partial says that the file's writer leaves out internal exchanges and keeps their bindings.
	partial bool
}

// step is one change, and the entry that asked for it.
type step struct {
	origin
	change change
}

type change func(*queue.Work) (journal.Position, error)

// section is one list of a file.
type section struct {
	name, kind string
	// global says that an import into one vhost has no use for it.
	global bool
	read   func(*plan, *entry)
}

// sections are in an order in which entries refer only to earlier ones.
var sections = []section{
	{"users", "user", true, (*plan).user},
	{"vhosts", "vhost", true, (*plan).vhost},
	{"permissions", "permission", true, (*plan).permission},
	{"topic_permissions", "topic permission", true, (*plan).topicPermission},
	{"global_parameters", "global parameter", true, (*plan).globalParameter},
	{"parameters", "parameter", false, (*plan).parameter},
	{"policies", "policy", false, (*plan).policy},
	{"exchanges", "exchange", false, (*plan).exchange},
	{"queues", "queue", false, (*plan).queue},
	{"bindings", "binding", false, (*plan).binding},
}

func (p *plan) read(f *file) {
	p.partial = f.byRabbitmqctl()
	for _, s := range sections {
		entries := f.sections[s.name]
		if s.global && p.Into != nil && len(entries) > 0 {
			p.note(Note{Kind: "section", Name: s.name, Skipped: true, Reason: "an import into one vhost takes only what lies within it"})
			continue
		}
		for i, raw := range entries {
			e := &entry{plan: p, origin: origin{section: s.name, index: i, kind: s.kind}}
			if e.open(raw) {
				s.read(p, e)
				e.close()
			}
		}
	}
	for _, name := range f.unknown {
		p.note(Note{Kind: "section", Name: name, Skipped: true, Reason: "Leveret knows no such section"})
	}
	p.keepShadows()
	p.keepAdministrator()
	p.dropGuest(len(f.sections["users"]) > 0)
}

func (p *plan) note(n Note) { p.report.Unsupported = append(p.report.Unsupported, n) }
