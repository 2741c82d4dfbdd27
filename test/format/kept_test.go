// These tests hold the stored format still. Under testdata are data directories as
// releases wrote them, which every later build must open:
//
//	go test ./test/format -run TestKeep -keep 0.2.0
//
// adds those of this build. They are written and read under testing/synctest, whose
// clock always starts at the same moment, so nothing in them grows old.
package format_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

var keep = flag.String("keep", "", "write this build's data directories to testdata, under that name")

// An archive has a directory for each node, and a list of its exhibits. Each is
// there twice, in vhosts of its own: as a checkpoint saved it, and as the journal
// alone has it after a power cut.
const listName, saved, journaled = "exhibits", "saved-", "journaled-"

func TestKeep(t *testing.T) {
	if *keep == "" {
		t.Skip("-keep NAME writes this build's data directories")
	}
	for name, size := range map[string]int{"single": 1, "cluster": 3} {
		bubble.Run(t, func(t *testing.T) { exhibition(t, size).pack(t, path.Join("testdata", *keep, name+".tar.gz")) })
	}
}

func exhibition(t *testing.T, size int) files {
	s := &site{t: t, clustered: size > 1}
	for range size {
		s.disks = append(s.disks, vfs.NewMem())
	}
	if !s.clustered {
		// The manifest keeps a time of recovery for a queue that was open at a crash.
		s.start()
		r := s.furnish("crashed")
		r.queue("q", nil)
		r.WantQueue("q")
		s.disks[0], s.nodes = s.nodes[0].Crash(), nil
	}
	for _, state := range []string{saved, journaled} {
		s.stop()
		s.start()
		for _, e := range exhibits {
			e.write(s.furnish(state + e.name))
		}
		time.Sleep(5 * time.Second) // for statistics, and for shelves that are empty to go
	}
	if s.clustered {
		// A new node takes replicas from the others, and a new size needs a new group.
		bt.Must(t, s.nodes[0].Core.Cluster().Add(nodeName(size), address(size)))
		s.disks = append(s.disks, vfs.NewMem())
		s.start()
		s.nodes[0].Channel().DeclareQueue("everywhere", bt.Durable, amqp.Table{"x-queue-type": "quorum", "x-quorum-initial-group-size": size + 1})
		bt.Must(t, s.nodes[0].Core.Cluster().Rebalance())
		time.Sleep(10 * time.Second)
		s.start()
	}
	all := files{}
	for _, e := range exhibits {
		all[listName] = fmt.Appendln(all[listName], e.name)
	}
	for i, node := range s.nodes {
		for name, content := range filesOf(t, node.Crash()) {
			all[path.Join(nodeName(i), name)] = content
		}
	}
	return all
}

// archives returns those of every release that match a pattern.
func archives(t testing.TB, pattern string) []string {
	found, err := filepath.Glob("testdata/*/" + pattern + ".tar.gz")
	if err != nil || len(found) == 0 {
		t.Fatal("no data directories are kept", err)
	}
	return found
}

func (all files) nodes() (dirs []files) {
	for i := 0; all[path.Join(nodeName(i), manifest.Name)] != nil; i++ {
		dirs = append(dirs, all.within(nodeName(i)))
	}
	return dirs
}

func TestKeptDirectoriesOpenWithAllThatTheyHeld(t *testing.T) {
	for _, archive := range archives(t, "*") {
		t.Run(archive, func(t *testing.T) { bubble.Run(t, func(t *testing.T) { visit(t, unpack(t, archive)) }) })
	}
}

func visit(t *testing.T, all files) {
	s := &site{t: t, clustered: len(all.nodes()) > 1}
	for _, dir := range all.nodes() {
		s.disks = append(s.disks, dir.onto(t, vfs.NewMem()))
	}
	tour := func(look func(exhibit, *room)) {
		for i, name := range strings.Fields(string(all[listName])) {
			at := slices.IndexFunc(exhibits, func(e exhibit) bool { return e.name == name })
			if at < 0 {
				t.Fatalf("nothing checks the exhibit %q any more", name)
			}
			for _, vhost := range []string{saved + name, journaled + name} {
				r := enter(t, s.nodes[i%len(s.nodes)], vhost)
				t.Log(vhost)
				look(exhibits[at], r)
				bt.Must(t, r.Conn.Close())
			}
		}
	}
	bubble.Skip(30 * time.Minute)
	s.start()
	if !s.clustered {
		enter(t, s.nodes[0], saved+"backlog").want("capacity/@/q?window=day", `{"messages_in":{"peak":101},"messages_out":{"peak":70}}`)
	}
	tour(func(e exhibit, r *room) { e.check(r) })
	s.stop()
	bubble.Skip(48 * time.Hour)
	s.start()
	tour(func(e exhibit, r *room) {
		if e.due != nil {
			e.due(r)
		}
	})
	s.stop()
}

// onDisk unpacks a node that stood alone into a real directory.
func onDisk(t *testing.T, dir files) string {
	name := t.TempDir()
	disk, err := vfs.OS(name)
	bt.Must(t, err)
	dir.onto(t, disk)
	return name
}

func TestKeptDirectoriesOpenOnARealDiskToday(t *testing.T) {
	for _, archive := range archives(t, "single") {
		b := bt.StartLeveret(t, bt.Config{DataDir: onDisk(t, unpack(t, archive).nodes()[0])})
		for _, vhost := range []string{saved + "priorities", journaled + "priorities"} {
			checkPriorities(&room{Channel: b.DialConfig(t, amqp.Config{Vhost: vhost}).Channel()})
		}
	}
}

func TestDirectoryOfALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	later := unpack(t, archives(t, "single")[0]).nodes()[0]
	later[manifest.Name] = sealed(manifest.Version+1, []byte("whatever it has then"))
	dir := onDisk(t, later)
	b, err := leveret.Start(leveret.Config{DataDir: dir, AMQPAddr: leveret.Off, HTTPAddr: leveret.Off})
	if err == nil {
		t.Fatal("it was opened", b.Close())
	}
	bt.Equal(t, "the refusal", err.Error(), fmt.Sprintf("data directory %s: its format version %d is newer than this build's %d: run a newer Leveret",
		dir, manifest.Version+1, manifest.Version))
	for _, name := range slices.Sorted(maps.Keys(later)) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		bt.Must(t, err)
		bt.Equal(t, name, content, later[name])
	}
}
