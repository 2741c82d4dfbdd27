package cluster

import (
	"fmt"
	"log/slog"
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Applied entries are kept only to spare a replica that is a little behind a
// snapshot. These bound them for all of a node's groups together: what any
// replica keeps, and what a leader keeps for a follower that is catching up.
const (
	keptTail        = 16 << 20
	keptForFollower = 96 << 20
	entryOverhead   = 160
)

// raftLog is the part of a group's log that Raft may read. The journal has it too,
// but is read only in recovery.
type raftLog struct {
	*raft.MemoryStorage
	g                  *group
	term, vote, commit uint64
	bytes              int

	// recorded is the end of its latest record, and needed of the latest with an
	// entry or a vote in it.
	recorded, needed journal.Position
	voted            bool // the term or the vote has changed since needed
}

// InitialState implements raft.Storage.
func (l *raftLog) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(l.term), Vote: new(l.vote), Commit: new(max(l.commit, l.g.applied))}, l.g.conf, nil
}

// Snapshot implements raft.Storage. The queues' part is streamed later.
func (l *raftLog) Snapshot() (*pb.Snapshot, error) {
	g := l.g
	var data codec.Writer
	if g.senders.write(&data); g.id == topologyGroup {
		data = append(data, g.n.topology.Snapshot()...)
	}
	return &pb.Snapshot{Data: data, Metadata: &pb.SnapshotMetadata{
		Index: new(g.applied), Term: new(g.appliedTerm), ConfState: proto.CloneOf(g.conf),
	}}, nil
}

func (l *raftLog) setState(term, vote, commit uint64) {
	l.voted = l.voted || term != l.term || vote != l.vote
	l.term, l.vote, l.commit = term, vote, commit
}

func (l *raftLog) reset(index, term uint64) {
	l.MemoryStorage, l.bytes = raft.NewMemoryStorage(), 0
	if index > 0 {
		_ = l.ApplySnapshot(&pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &index, Term: &term}}) // nothing is newer
	}
}

func (l *raftLog) last() uint64 {
	last, _ := l.LastIndex() // memory does not fail
	return last
}

// between returns the entries after from, up to and including to.
func (l *raftLog) between(from, to uint64) []*pb.Entry {
	if to = min(to, l.last()); to <= from {
		return nil
	}
	entries, _ := l.Entries(from+1, to+1, math.MaxUint64) // the range is there
	return entries
}

func weigh(entries []*pb.Entry) (bytes int) {
	for _, e := range entries {
		bytes += len(e.GetData()) + entryOverhead
	}
	return bytes
}

func (l *raftLog) append(entries []*pb.Entry) {
	if len(entries) > 0 {
		l.bytes += weigh(entries) - weigh(l.between(entries[0].GetIndex()-1, math.MaxUint64))
		_ = l.Append(entries) // memory does not fail
	}
}

// trim drops applied entries, up to that index, until the log is down to the given size.
func (l *raftLog) trim(upTo uint64, size int) {
	first, _ := l.FirstIndex() // memory does not fail
	cut := uint64(0)
	if l.bytes > size {
		for _, e := range l.between(first-1, min(upTo, l.g.applied)) {
			if l.bytes <= size {
				break
			}
			cut, l.bytes = e.GetIndex(), l.bytes-len(e.GetData())-entryOverhead
		}
	}
	if cut > 0 {
		_ = l.Compact(cut) // the index is there
	}
}

// raftLogger keeps Raft's running commentary for the debug level.
type raftLogger struct{ log *slog.Logger }

func (l raftLogger) Debug(...any)                {}
func (l raftLogger) Debugf(string, ...any)       {}
func (l raftLogger) Info(v ...any)               { l.log.Debug("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Infof(f string, v ...any)    { l.Info(fmt.Sprintf(f, v...)) }
func (l raftLogger) Warning(v ...any)            { l.Info(v...) }
func (l raftLogger) Warningf(f string, v ...any) { l.Infof(f, v...) }
func (l raftLogger) Error(v ...any)              { l.log.Error("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any)   { l.Error(fmt.Sprintf(f, v...)) }
func (l raftLogger) Fatal(v ...any)              { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any)   { l.Panicf(f, v...) }
func (l raftLogger) Panic(v ...any)              { panic("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Panicf(f string, v ...any)   { l.Panic(fmt.Sprintf(f, v...)) }
