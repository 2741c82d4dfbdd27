package format_test

import (
	"bytes"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// These targets give recovery what no flipped byte could: nonsense under checksums
// that match. It must refuse the directory, or yield a node that works.

// between separates journal records in an input, so that they can grow and shrink.
var between = []byte("\xfe|\xfe")

// FuzzJournal replays any records on a new node.
func FuzzJournal(f *testing.F) {
	var fresh []byte
	for _, e := range exhibits {
		s := &site{t: f, disks: []vfs.FS{vfs.NewMem()}}
		s.start()
		e.write(s.furnish("v"))
		seed := seedOf(f, s.nodes[0].Crash())
		s.stop()
		f.Add(seed.records, e.due != nil)
		fresh = seed.Topology
	}
	f.Fuzz(func(t *testing.T, records []byte, late bool) {
		tryRecovery(t, stored{Manifest: manifest.Manifest{Topology: fresh}, records: records}, late)
	})
}

// FuzzManifest recovers from any checkpoint, with a segment and the records that follow it.
func FuzzManifest(f *testing.F) {
	for _, e := range exhibits {
		seed := checkpointed(f, false, e)
		if e.due != nil {
			seed.Clock = nil // or else the node would not believe how late it is
		}
		f.Add(seed.Topology, seed.Queues, seed.Clock, seed.segment, seed.records, e.due != nil)
	}
	f.Fuzz(func(t *testing.T, topology, queues, clock, segment, records []byte, late bool) {
		checkEnvelope(t, queues)
		tryRecovery(t, stored{manifest.Manifest{Topology: topology, Queues: queues, Clock: clock}, segment, records}, late)
	})
}

// FuzzRaftStorage recovers a cluster of one from any Raft state and records.
func FuzzRaftStorage(f *testing.F) {
	seed := checkpointed(f, true, exhibit{write: writeRequeues, check: func(r *room) {
		checkRequeues(r)
		r.queue("new", nil)
		r.Put("new", "a", "b")
	}})
	f.Add(seed.Topology, seed.Cluster, seed.Queues, seed.segment, seed.records)
	f.Fuzz(func(t *testing.T, topology, cluster, queues, segment, records []byte) {
		if len(cluster) > 0 {
			tryRecovery(t, stored{manifest.Manifest{Topology: topology, Queues: queues, Cluster: cluster}, segment, records}, false)
		}
	})
}

// stored is a small data directory, taken apart.
type stored struct {
	manifest.Manifest
	segment, records []byte
}

var firstSegment = new(segment.File).Name()

// checkpointed returns a directory in which a checkpoint has the exhibit, and the
// journal has what checking it did.
func checkpointed(f *testing.F, clustered bool, e exhibit) stored {
	s := &site{t: f, clustered: clustered, disks: []vfs.FS{vfs.NewMem()}}
	s.start()
	e.write(s.furnish("v"))
	s.stop()
	s.start()
	defer s.stop()
	e.check(enter(f, s.nodes[0], "v"))
	return seedOf(f, s.nodes[0].Crash())
}

// seedOf takes a directory apart, and makes it one whose journal starts at 0.
func seedOf(t testing.TB, disk vfs.FS) stored {
	all := filesOf(t, disk)
	m, records := all.recovery(t)
	rewind := func(r *codec.Reader, head ...byte) []byte {
		r.Uint() // the position of the last record that the section has
		return slices.Concat(head, []byte{0}, r.Rest)
	}
	if m.Topology = rewind(&codec.Reader{Rest: m.Topology}); len(m.Cluster) > 0 {
		r, identity := &codec.Reader{Rest: m.Cluster}, codec.Writer{}
		identity.Bytes(r.Bytes())
		m.Cluster = rewind(r, identity...)
	}
	for name := range all {
		if segment.Owns(name) && name != firstSegment {
			t.Fatalf("the seed would lack %s", name)
		}
	}
	m.From = 0
	return stored{m, all[firstSegment], bytes.Join(records, between)}
}

func (s stored) disk(t *testing.T) vfs.FS {
	disk := files{firstSegment: s.segment}.onto(t, vfs.NewMem())
	bt.Must(t, manifest.Write(disk, s.Manifest))
	j, err := journal.Open(disk, 0, journal.Options{FileSize: bubble.Sizes.JournalFile}, nil)
	bt.Must(t, err)
	for record := range bytes.SplitSeq(s.records, between) {
		if len(record) > 0 {
			j.Append(record)
		}
	}
	bt.Must(t, j.Close())
	return disk
}

// checkEnvelope reads bytes as a whole manifest, under a head and a checksum that are right.
func checkEnvelope(t *testing.T, body []byte) {
	m, err := manifest.Parse(sealed(manifest.Version, body))
	if err == nil && m.Size() > int64(len(body)) || err != nil && !strings.Contains(err.Error(), manifest.Name) {
		t.Fatalf("a manifest of %d bytes has sections of %d, and the error %v", len(body), m.Size(), err)
	}
}

// tryRecovery opens the directory, before any of its deadlines or long after them.
func tryRecovery(t *testing.T, dir stored, late bool) {
	bubble.Run(t, func(t *testing.T) {
		if late {
			bubble.Skip(100 * 365 * 24 * time.Hour)
		}
		s := &site{t: t, clustered: len(dir.Cluster) > 0, disks: []vfs.FS{dir.disk(t)}}
		var node *bubble.Node
		var err error
		size := int(dir.Size()) + len(dir.segment) + len(dir.records)
		bubble.WantInProportion(t, size, func() { node, err = bubble.Open(t, s.options(0)) })
		if err != nil {
			wantNamed(t, err)
			return
		}
		if synctest.Wait(); s.clustered {
			go closeOnFailure(t, node.Core)
			time.Sleep(2 * time.Second) // for elections
			use(t, node)                // which may wait long for a leader, and each tick allocates
		} else {
			bubble.WantInProportion(t, size, func() { use(t, node) })
		}
		if err := node.Close(); err != nil {
			wantNamed(t, err)
			return
		}
		// What it has written itself, it must take.
		bt.Must(t, bubble.Start(t, s.options(0)).Close())
	})
}

// closeOnFailure ends the calls that wait for a group, as a server's stop would.
func closeOnFailure(t *testing.T, core *broker.Broker) {
	select {
	case <-core.Failed():
		core.Cluster().Close()
	case <-t.Context().Done():
	}
}

func wantNamed(t *testing.T, err error) {
	for _, part := range []string{"manifest", "journal", "record", "topology", "segments/", "Raft", "cluster", "node"} {
		if strings.Contains(err.Error(), part) {
			return
		}
	}
	t.Fatalf("%q does not say what is at fault", err)
}

// use looks at all that a node has, and then takes and rejects its messages.
func use(t *testing.T, node *bubble.Node) {
	ask := func(method, path, body string) {
		node.Serve(httptest.NewRequestWithContext(t.Context(), method, "/api/"+path, strings.NewReader(body)))
	}
	ask("GET", "definitions", "")
	for v := range node.Core.Topology().VHosts() {
		vhost := url.PathEscape(v.Name)
		ask("GET", "lost/"+vhost+"/messages", "")
		ask("POST", "lost/"+vhost+"/replay", "{}")
		for q := range v.Queues() {
			path := "queues/" + vhost + "/" + url.PathEscape(q.Name)
			ask("GET", path+"/messages", "")
			ask("POST", path+"/get", `{"count":2,"ackmode":"reject_requeue_false","encoding":"auto"}`)
			ask("POST", path+"/replay", `{"limit":1}`)
			ask("POST", path+"/get", `{"count":200,"ackmode":"ack_requeue_true","encoding":"auto","truncate":1}`)
		}
	}
}
