package definitions

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// vhost is a vhost as it will be once the entries so far have been loaded.
type vhost struct {
	topology *topology.Topology
	// draft has its settings, and live what it holds already: nothing, if it is new.
	draft, live *topology.VHost
	// defaultType is what the file gives queues that name no type. It may be one that Leveret lacks.
	defaultType string
	// limited says that the file sets the limit of queues, so that the old one does not count.
	limited   bool
	newQueues int

	exchanges map[string]*topology.ExchangeSpec
	queues    map[string]bool
	// leftOut is the queues and exchanges that the file has and the vhost will not.
	leftOut  map[resource]bool
	policies []policy
	// bound is, by source, the bindings with arguments that live has: see alreadyBound.
	bound map[string]map[string]bool
}

type resource struct{ kind, name string }

// enter returns the vhost of that name, which may be new.
func (p *plan) enter(name string) *vhost {
	if p.vhosts[name] == nil {
		live := cmp.Or(p.topology.VHost(name), topology.Draft(name, topology.VHostSpec{}))
		p.vhosts[name] = &vhost{
			topology: p.topology, draft: live, live: live, defaultType: live.Spec().DefaultQueueType,
			exchanges: map[string]*topology.ExchangeSpec{}, queues: map[string]bool{},
			leftOut: map[resource]bool{}, bound: map[string]map[string]bool{},
		}
	}
	return p.vhosts[name]
}

// home reads which vhost an entry is in.
func (p *plan) home(e *entry) *vhost {
	e.vhost = e.textOr("vhost", "")
	switch {
	case p.Into != nil:
		if p.source = cmp.Or(p.source, e.vhost); e.vhost != "" && e.vhost != p.source {
			e.fail("vhost", "earlier entries are of vhost '%s', and only one vhost can be imported into another", p.source)
		}
		e.vhost = p.Into.Name
	case e.vhost == "" && p.vhosts[""] != nil:
		e.failed = true // saying it once is enough
	case e.vhost == "":
		e.fail("vhost", "it is missing; to import the file of a single vhost, name a vhost to take it")
	case p.vhosts[e.vhost] == nil && p.topology.VHost(e.vhost) == nil:
		e.fail("vhost", "neither the file nor the broker has that vhost")
	}
	return p.enter(e.vhost)
}

// change returns a change within the vhost, which by then exists.
func (v *vhost) change(c func(*queue.Work, *topology.VHost) (journal.Position, error)) change {
	return func(w *queue.Work) (journal.Position, error) {
		// Any operation on a draft fails, as it should for a vhost that has been deleted.
		return c(w, cmp.Or(v.topology.VHost(v.draft.Name), v.draft))
	}
}

// edit returns a change of the vhost's settings.
func (v *vhost) edit(edit func(*topology.VHostSpec)) change {
	return func(*queue.Work) (journal.Position, error) {
		return v.topology.PutVHost(v.draft.Name, func(s *topology.VHostSpec, _ bool) error { edit(s); return nil })
	}
}

func (p *plan) vhost(e *entry) {
	e.name = e.text("name")
	v := p.enter(e.name)
	spec := *v.live.Spec()
	v.defaultType = spec.DefaultQueueType
	// RabbitMQ writes these in either place or in both, by version and by tool.
	for _, f := range []*fields{&e.fields, e.within("metadata")} {
		spec.Description = f.textOr("description", spec.Description)
		spec.Protected = f.flagOr("protected_from_deletion", spec.Protected)
		v.defaultType = cmp.Or(queueType(f.textOr("default_queue_type", "")), v.defaultType)
		if given, tags := f.has("tags"), f.tags("tags"); given {
			spec.Tags = tags
		}
	}
	if e.flagOr("tracing", false) {
		e.remark("Leveret has no tracing")
	}
	if v.defaultType == streamType {
		e.remark("Leveret has no streams, so the default queue type is %s", v.live.DefaultQueueType())
	} else {
		spec.DefaultQueueType = v.defaultType
	}
	e.check("", spec.Check(e.name))
	if e.once("", spec) && e.sound() {
		v.draft = topology.Draft(e.name, spec)
		e.do(v.edit(func(s *topology.VHostSpec) { spec.Limits = s.Limits; *s = spec }))
	}
	p.limit(e, v, "limits")
}

// limit reads a vhost's limits from a field.
func (p *plan) limit(e *entry, v *vhost, field string) {
	limits := e.limits(field, topology.MaxConnections, topology.MaxQueues)
	if _, given := limits[topology.MaxQueues]; given && !v.limited {
		v.limited = true
		e.do(v.edit(func(s *topology.VHostSpec) { s.Limits = merged(s.Limits, topology.Limits{topology.MaxQueues: -1}) }))
	}
	if len(limits) > 0 {
		p.limits = append(p.limits, step{e.origin, v.edit(func(s *topology.VHostSpec) { s.Limits = merged(s.Limits, limits) })})
	}
}

const streamType = "stream"

// queueType returns the usual name of a type, or "" for the "undefined" that
// some versions of RabbitMQ write for none.
func queueType(name string) string {
	for _, usual := range []string{topology.Classic, topology.Quorum, streamType} {
		if name == "rabbit_"+usual+"_queue" {
			return usual
		}
	}
	if name == "undefined" {
		return ""
	}
	return name
}
