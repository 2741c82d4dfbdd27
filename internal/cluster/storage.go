package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// RecordKind is the first byte of the journal records about Raft groups.
//
//	record:  'R' | op u8 | group | replica | ids, for a birth | log, for an append
//	log:     term | vote | commit | count | count × (index | term | type | size) | their data
//	ids:     count | count × id
//
// The cluster's section of the manifest has each group as of what it has applied:
//
//	section: identity in JSON | position of the last record | group ...
//	group:   id | replica | applied | its term | voter ids | learner ids | senders | log
//
// Integers are varints unless marked.
const RecordKind = 'R'

const (
	opAppend = iota
	opBirth
	opDrop
)

func beginRecord(op byte, g *group) codec.Writer {
	w := codec.Writer{RecordKind, op}
	w.Uint(uint64(g.id))
	w.Uint(g.replica)
	return w
}

func writeIDs(w *codec.Writer, ids []uint64) {
	w.Int(int64(len(ids)))
	for _, id := range ids {
		w.Uint(id)
	}
}

func readIDs(r *codec.Reader) (ids []uint64) {
	for range r.Count() {
		ids = append(ids, r.Uint())
	}
	return ids
}

func (n *Node) recordBirth(g *group, founders []uint64) {
	w := beginRecord(opBirth, g)
	if writeIDs(&w, founders); n.entering == nil { // or else the checkpoint is the record
		n.recorded = n.journal.Append(w)
	}
}

func (n *Node) recordDrop(g *group) { n.recorded = n.journal.Append(beginRecord(opDrop, g)) }

// writeHead writes all of a log but its entries' data, and returns the size of that.
func (l *raftLog) writeHead(w *codec.Writer, entries []*pb.Entry) (size int) {
	for _, v := range [...]uint64{l.term, l.vote, l.commit, uint64(len(entries))} {
		w.Uint(v)
	}
	for _, e := range entries {
		for _, v := range [...]uint64{e.GetIndex(), e.GetTerm(), uint64(e.GetType()), uint64(len(e.GetData()))} {
			w.Uint(v)
		}
		size += len(e.GetData())
	}
	return size
}

func (n *Node) recordAppend(g *group, entries []*pb.Entry) journal.Position {
	head := beginRecord(opAppend, g)
	size := g.log.writeHead(&head, entries)
	record := n.journal.Begin(len(head) + size)
	record.Write(head)
	for _, e := range entries {
		record.Write(e.GetData())
	}
	n.recorded = record.End()
	return n.recorded
}

// read takes in a log: its state, and its entries in place of any that they contradict.
func (l *raftLog) read(r *codec.Reader) {
	term, vote, commit := r.Uint(), r.Uint(), r.Uint()
	entries := make([]*pb.Entry, r.Count())
	sizes := make([]int, len(entries))
	next := uint64(0)
	for i := range entries {
		e := &pb.Entry{Index: new(r.Uint()), Term: new(r.Uint()), Type: pb.EntryType(r.UpTo(int64(pb.EntryConfChange))).Enum()}
		entries[i], sizes[i] = e, int(r.UpTo(math.MaxInt32))
		if index := e.GetIndex(); i == 0 && (index <= l.g.applied || index > l.last()+1) || i > 0 && index != next {
			r.Fail()
		}
		next = e.GetIndex() + 1
	}
	for i, e := range entries {
		e.Data = append([]byte(nil), r.Take(sizes[i])...)
	}
	if r.Err == nil {
		l.append(entries)
		l.setState(term, vote, commit)
	}
	if l.commit > l.last() {
		r.Fail()
	}
}

// Checkpoint returns the cluster's section of a manifest. The queues and the
// topology must be looked at after it, so that they have all that it has applied.
func (n *Node) Checkpoint() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	var w codec.Writer
	me, _ := json.Marshal(cmp.Or(n.entering, n.identity.Load())) // strings and numbers always encode
	w.Bytes(me)
	w.Uint(uint64(n.recorded))
	for _, g := range n.groups {
		for _, v := range [...]uint64{uint64(g.id), g.replica, g.applied, g.appliedTerm} {
			w.Uint(v)
		}
		writeIDs(&w, g.conf.GetVoters())
		writeIDs(&w, g.conf.GetLearners())
		g.senders.write(&w)
		entries := g.log.between(g.applied, math.MaxUint64)
		g.log.writeHead(&w, entries)
		for _, e := range entries {
			w = append(w, e.GetData()...)
		}
	}
	return w
}

// Owner returns the name of the node that a manifest's section was written by.
func Owner(section []byte) (string, error) {
	me, err := readIdentity(&codec.Reader{Rest: section})
	return me.Name, err
}

func readIdentity(r *codec.Reader) (*identity, error) {
	me := new(identity)
	if err := json.Unmarshal(r.Bytes(), me); err != nil {
		return me, fmt.Errorf("the manifest's cluster: %w", err)
	}
	return me, nil
}

// Restore loads a manifest's section, which is empty if the node has stood alone so far.
func (n *Node) Restore(section []byte) error {
	if len(section) == 0 {
		return nil
	}
	r := &codec.Reader{Rest: section}
	me, err := readIdentity(r)
	if err != nil {
		return err
	}
	if me.Name != n.Name {
		return fmt.Errorf("it belongs to node '%s', not '%s'", me.Name, n.Name)
	}
	n.identity.Store(me)
	for n.recorded = journal.Position(r.Uint()); r.More(); {
		g := n.newGroup(uint32(r.Uint()), r.Uint(), nil)
		g.reset(r.Uint(), r.Uint(), &pb.ConfState{Voters: readIDs(r), Learners: readIDs(r)})
		g.senders = readSenders(r)
		g.log.read(r)
	}
	if r.Err != nil {
		return fmt.Errorf("the manifest's cluster: %w", r.Err)
	}
	return nil
}

// Replay takes in a record that ends at the given position, unless the manifest
// had it, and applies what that shows to be committed.
func (n *Node) Replay(record []byte, end journal.Position) error {
	if end <= n.recorded {
		return nil
	}
	n.recorded = end
	r := &codec.Reader{Rest: record[1:]}
	op, id, replica := r.Byte(), uint32(r.Uint()), r.Uint()
	switch g := n.groups[id]; {
	case op == opBirth:
		n.newGroup(id, replica, readIDs(r))
	case g == nil || g.replica != replica:
		r.Fail()
	case op == opDrop:
		g.drop()
	default:
		g.log.read(r)
		w := n.work()
		g.applyAll(w, g.log.between(g.applied, g.log.commit))
		w.Finish()
		g.log.trim(g.applied, 0)
	}
	if r.Err != nil {
		return fmt.Errorf("a record of Raft group %d: %w", id, r.Err)
	}
	return nil
}

// ApplyEverything ends the recovery of an offline node. It applies even the entries
// that it does not know to be committed: they may have been, and confirmed.
func (n *Node) ApplyEverything() error {
	w := n.work()
	defer w.Finish()
	for _, id := range slices.Sorted(maps.Keys(n.groups)) {
		g := n.groups[id]
		if !g.applyAll(w, g.log.between(g.applied, math.MaxUint64)) {
			return fmt.Errorf("entry %d of Raft group %d cannot be applied", g.applied+1, id)
		}
		if id == topologyGroup {
			n.applied.Store(math.MaxUint64) // no more of it will come, so nothing need wait
		}
	}
	return nil
}

// Holds reports whether an offline node has a copy of the queues in a place.
func (n *Node) Holds(p topology.Place) bool {
	g := n.groups[p.Group]
	return p.Node == n.Name || p.Group != 0 && g != nil && g.applied > 0
}
