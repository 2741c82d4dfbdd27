package broker

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/topology"
)

// Damage is one thing that is wrong with a data directory.
type Damage struct {
	File string `json:"file"`
	// Offset is where it begins, or nil for the file as a whole.
	Offset  *int64 `json:"offset"`
	Problem string `json:"problem"`
	VHost   string `json:"vhost,omitempty"`
	Queue   string `json:"queue,omitempty"`
	// Messages is how many of the queue's it affects.
	Messages int `json:"messages"`
	// Uncertain says that Messages is an estimate, or with no Queue that it is not known.
	Uncertain bool `json:"uncertain,omitempty"`
	// Replicated says that other nodes have those messages.
	Replicated bool `json:"replicated,omitempty"`
}

// Standing is what a repair makes of a node's place in its cluster.
type Standing string

// A node that stands alone has none of these.
const (
	// Stays is for damage that nothing replicated has suffered from.
	Stays Standing = "stays"
	// Rejoins drops what is replicated, to be copied from the other nodes.
	Rejoins Standing = "rejoins"
	// Detaches makes it a lone node, since the others are no majority without it.
	Detaches Standing = "detaches"
	// Borrows is for a node that must not be repaired. It cannot drop its replicas, and
	// gets what is damaged in them from the others as it runs.
	Borrows Standing = "borrows"
)

// quorumWithoutIt is the size from which a group can do without one of its members.
const quorumWithoutIt = 3

// Examination is a stopped node, recovered as far as its files allow and never started.
type Examination struct {
	Node     string
	Standing Standing
	// Queues and Messages count what is here and sound.
	Queues, Messages int
	Damage           []Damage
	// Definitions lists the changes to definitions that are lost, as far as they are known.
	Definitions []string
	// Sheltered is how many queues have lost their declarations, and not their messages.
	Sheltered int
	// Holed says that records of the journal are lost, and Torn that a crash cut its last write.
	Holed, Torn bool

	b       *Broker
	audit   *queue.Audit
	holes   []journal.Hole
	checked queue.Verification
}

// Examine recovers from m with the node's own code, goes on past damage, and reads
// back every message. It opens files as a node would, so o.FS must ignore writes to
// those that exist. What does not fit the budget goes to new segments, which only
// Rebuild reads. The caller holds the lock, and must Close the result.
func Examine(o Options, m manifest.Manifest) (_ *Examination, err error) {
	o.Sizes = o.Sizes.fitted(o.FS)
	e := &Examination{b: newBroker(o)}
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	if len(m.Cluster) > 0 {
		if e.Node, err = cluster.Owner(m.Cluster); err != nil {
			return nil, err
		}
		o.Cluster = &cluster.Options{Name: e.Node, Offline: true}
	}
	b := e.b
	if err := b.assemble(o, m); err != nil {
		return nil, err
	}
	if err := b.restore(m); err != nil {
		return nil, err
	}
	e.audit = b.store.Audit()
	if e.Torn, err = journal.Salvage(b.fs, m.From, salvager{e}); err != nil {
		return nil, err
	}
	b.store.Close()
	b.catchUpClock()
	costs := e.audit.Finish()
	e.Sheltered = len(b.store.Foundlings())
	if e.checked, err = b.store.Verify(); err != nil {
		return nil, err
	}
	if e.Standing = e.judge(); e.Standing == Detaches {
		b.cluster.Close()
		b.topology.Leave()
	}
	if b.cluster == nil || e.Standing == Detaches || !b.cluster.Joined() {
		b.topology.Shelter()
	}
	e.describeHoles(costs)
	e.describeSegments()
	return e, nil
}

// Close ends the examination.
func (e *Examination) Close() { _ = e.b.release() } // it has no journal and no lock

// salvager is an Examination as the journal sees it.
type salvager struct{ *Examination }

func (s salvager) Record(record []byte, end journal.Position) error {
	b := s.b
	switch {
	case s.Holed && record[0] == cluster.RecordKind:
		return nil // a Raft log is good only without holes
	case s.Holed && record[0] == topology.RecordKind:
		if err := b.topology.Salvage(record, end); err != nil {
			s.Definitions = append(s.Definitions, err.Error())
		}
		return nil
	}
	if err := b.replay(record, end); err != nil || s.Holed {
		return err
	}
	return b.Err() // Raft reports an entry that does not apply in this way
}

func (s salvager) Hole(h journal.Hole) {
	if s.holes = append(s.holes, h); h.Bytes != 0 {
		s.Holed = true
		s.audit.Hole(h.Bytes, s.b.topology.NextID())
	}
}

func (s salvager) Suspect(record []byte, end journal.Position) {
	switch record[0] {
	case queue.RecordKind:
		s.audit.Suspect(record)
	case topology.RecordKind:
		if what := s.b.topology.Suspect(record, end); what != "" {
			s.Definitions = append(s.Definitions, "probably "+what)
		}
	}
}

// copies returns how many nodes hold a queue of this one.
func (e *Examination) copies(q *queue.Queue) int {
	if declared, ok := q.Owner().(*topology.Queue); ok && declared.Place.Group != 0 {
		return max(e.b.cluster.Copies(declared.Place), 1)
	}
	return 1
}

// irreplaceable reports that q is a replica without which its group has no majority.
func (e *Examination) irreplaceable(q *queue.Queue) bool {
	if !replicated(q) {
		return false
	}
	place := q.Owner().(*topology.Queue).Place
	copies := e.b.cluster.Copies(place)
	return e.b.cluster.Holds(place) && copies > 0 && copies < quorumWithoutIt
}

func replicated(q *queue.Queue) bool {
	declared, ok := q.Owner().(*topology.Queue)
	return ok && declared.Place.Group != 0
}

func (e *Examination) judge() Standing {
	node := e.b.cluster
	if node == nil {
		return ""
	}
	members := node.Copies(topology.Place{})
	few := members > 0 && members < quorumWithoutIt
	switch {
	case !node.Joined():
		return Stays
	case e.Holed && few:
		return Detaches
	case e.Holed:
		return Rejoins
	case !slices.ContainsFunc(e.checked.Casualties, func(c queue.Casualty) bool { return e.copies(c.Queue) > 1 }):
		return Stays
	case few || slices.ContainsFunc(e.checked.Holdings, func(h queue.Holding) bool { return e.irreplaceable(h.Queue) }):
		return Borrows
	}
	return Rejoins
}

// about fills in the names of the queue with that id.
func (e *Examination) about(id queue.ID, d Damage) Damage {
	d.Queue = topology.ShelterName(id)
	if local := e.b.store.Lookup(id); local != nil && !local.Foundling() {
		q := local.Owner().(*topology.Queue)
		if d.VHost, d.Queue, d.Replicated = q.VHost.Name, q.Name, e.copies(local) > 1; q.Annex.Role != topology.Listed {
			d.Queue += fmt.Sprintf(" (%s store)", q.Annex.Role)
		}
	}
	return d
}

func (e *Examination) describeHoles(costs []queue.Hole) {
	for _, h := range e.holes {
		d := Damage{File: h.File, Problem: h.Problem + "; no record is lost"}
		if h.Offset >= 0 {
			d.Offset = &h.Offset
		}
		if h.Bytes == 0 {
			e.Damage = append(e.Damage, d)
			continue
		}
		cost := costs[0]
		costs, d.Problem, d.Uncertain = costs[1:], h.Problem+"; "+e.describeHole(h.Bytes, cost), true
		e.Damage = append(e.Damage, d)
		for _, id := range slices.Sorted(maps.Keys(cost.Messages)) {
			// An id that is no longer here was deleted since, or is itself damage.
			if e.b.store.Lookup(id) != nil || id >= e.b.topology.NextID() {
				d.Problem, d.Messages = "published in those records", cost.Messages[id]
				e.Damage = append(e.Damage, e.about(id, d))
			}
		}
	}
}

func (e *Examination) describeHole(bytes int64, cost queue.Hole) string {
	text := fmt.Sprintf("up to %d bytes of records are lost", bytes)
	if bytes < 0 {
		text = "any records from here on are lost"
	}
	var bounds []string
	for i, at := range [...]int64{cost.After, cost.Before} {
		if at != 0 {
			bounds = append(bounds, [...]string{"after ", "before "}[i]+e.b.Wall(at).UTC().Format("2006-01-02T15:04:05.000Z"))
		}
	}
	if len(bounds) > 0 {
		text += ", written " + strings.Join(bounds, " and ")
	}
	return text
}

func (e *Examination) describeSegments() {
	damaged := map[*queue.Queue]int{}
	for _, c := range e.checked.Casualties {
		damaged[c.Queue] += c.Messages
		e.Damage = append(e.Damage, e.about(c.Queue.ID(), Damage{File: c.File, Offset: &c.Offset, Problem: string(c.Fault), Messages: c.Messages}))
	}
	for _, name := range e.b.segments.Incomplete() {
		if !slices.ContainsFunc(e.Damage, func(d Damage) bool { return d.File == name }) {
			e.Damage = append(e.Damage, Damage{File: name, Problem: string(segment.CutShort) + "; no message is lost"})
		}
	}
	for _, h := range e.checked.Holdings {
		sound := h.Messages - damaged[h.Queue]
		if e.Messages += sound; e.b.store.Lookup(h.Queue.ID()) != nil {
			e.Queues++
		}
		if e.Standing == Rejoins && e.irreplaceable(h.Queue) {
			d := Damage{File: e.holes[0].File, Problem: "a quorum queue that has no majority without this node: delete and declare it again", Messages: sound}
			d = e.about(h.Queue.ID(), d)
			d.Replicated = false
			e.Damage = append(e.Damage, d)
		}
	}
}

var errUnsteady = errors.New("the disk gave different bytes when it was read again")

// Rebuild returns a manifest that has all that is sound, and needs no journal. Its
// messages are synced, and none is in the files that aside names. It adds to aside
// the segments that hold replicas which it drops.
func (e *Examination) Rebuild(aside map[string]bool) (manifest.Manifest, error) {
	b, forget := e.b, e.Standing == Rejoins
	expected := 0
	for _, c := range e.checked.Casualties {
		if !forget || !replicated(c.Queue) {
			expected += c.Messages
		}
	}
	for _, h := range e.checked.Holdings {
		for _, name := range h.Files {
			if forget && replicated(h.Queue) {
				aside[name] = true
			}
		}
	}
	b.segments.Vacate(aside)
	var m manifest.Manifest
	if b.cluster != nil && e.Standing != Detaches {
		b.cluster.Rewind(forget)
		m.Cluster = b.cluster.Checkpoint()
	}
	b.topology.Rewind(forget)
	var err error
	if m.Queues, err = b.store.Checkpoint(math.MaxUint64, false, b.segments.Survey()); err != nil {
		return m, err
	}
	if b.store.Damaged() != uint64(expected) {
		return m, errUnsteady
	}
	m.Topology, m.Clock = b.topology.Snapshot(), b.clockSection()
	return m, b.segments.Sync()
}
