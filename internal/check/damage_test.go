package check_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// reach is how far from a harm a message can lie and go with it: the size of the
// journal's writes in a mixed directory, which no extent passes either.
const reach = vfs.BlockSize

// trial is a mixed directory that has been harmed.
type trial struct {
	*mixed
	t      *testing.T
	disk   *vfs.Mem
	harms  []string
	spoilt [][]byte // what lay within reach of each harm
	report *check.Report
}

func (tr *trial) harm(rng *rand.Rand, whole map[string][]byte) {
	dir := bt.Pick(rng, ".", "journal", "journal", "journal", "segments", "segments", "segments")
	now := files(tr.t, tr.disk)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return path.Dir(name) != dir })
	if len(names) == 0 {
		return
	}
	name := bt.Pick(rng, names...)
	data, kind := now[name], bt.Pick(rng, "flip", "flip", "zero", "truncate", "remove")
	from := rng.IntN(max(len(data), 1))
	if dir == "journal" && rng.IntN(4) > 0 {
		from = from&^(vfs.BlockSize-1) + rng.IntN(120) // most of a block is padding
	}
	to := from + 1
	switch {
	case kind == "remove" || from >= len(data):
		from, to, data = 0, len(whole[name]), nil
	case kind == "flip":
		data[from] ^= 1 << rng.IntN(8)
	case kind == "zero":
		from &^= vfs.BlockSize - 1
		to = min(from+vfs.BlockSize, len(data))
		clear(data[from:to])
	default:
		to, data = len(whole[name]), data[:from]
	}
	if data == nil {
		bt.Must(tr.t, tr.disk.Remove(name))
		bt.Must(tr.t, tr.disk.SyncDir(dir))
	} else {
		bt.Must(tr.t, vfs.WriteAtomic(tr.disk, name, data))
	}
	tr.harms = append(tr.harms, fmt.Sprintf("%s %s at %d", kind, name, from))
	if dir != "." {
		tr.spoilt = append(tr.spoilt, whole[name][max(from-reach, 0):min(to+reach, len(whole[name]))])
	}
}

func (tr *trial) touched(text []byte) bool {
	return slices.ContainsFunc(tr.spoilt, func(near []byte) bool { return bytes.Contains(near, text) })
}

func (tr *trial) fatalf(format string, args ...any) {
	tr.t.Helper()
	tr.t.Fatalf("%s\nafter %q, which was reported as %s", fmt.Sprintf(format, args...), tr.harms, describe(tr.report))
}

// judge compares what a node has with what it had, and with the report.
func (tr *trial) judge(got contents) {
	tr.t.Helper()
	holed, reported := tr.report.RecordsLost, map[string]int{}
	for _, d := range tr.report.Damage {
		reported[d.Queue] += d.Messages
	}
	for name, numbers := range got {
		if strings.HasPrefix(name, "queue-") {
			if _, declared := got[lateQueue]; declared || !holed || !tr.touched([]byte(lateQueue)) {
				tr.fatalf("%s was made up", name)
			}
			got[lateQueue] = numbers
			delete(got, name)
		}
	}
	if _, back := got[goneQueue]; back && (!holed || !tr.touched([]byte(goneQueue))) {
		tr.fatalf("%s is back", goneQueue)
	}
	for name, want := range tr.want {
		missing := 0
		for _, number := range want {
			// A move that is lost leaves its message where it was.
			if slices.Contains(got[name], number) || holed && name == "dead" && slices.Contains(got["plain"], number) {
				continue
			}
			if missing++; !tr.touched(bt.Body(number, shortestBody)) {
				tr.fatalf("%s lacks message %d, which was not damaged", name, number)
			}
		}
		if !holed && missing != reported[name] {
			tr.fatalf("%s lacks %d messages", name, missing)
		}
		for _, number := range got[name] {
			if !tr.passed[name][number] || !holed && !slices.Contains(want, number) {
				tr.fatalf("%s has message %d", name, number)
			}
		}
		if kept := common(want, got[name]); !slices.Equal(common(got[name], want), kept) {
			tr.fatalf("%s has %v, out of order or twice", name, got[name])
		}
	}
}

func common(list, other []int) []int {
	return slices.DeleteFunc(slices.Clone(list), func(n int) bool { return !slices.Contains(other, n) })
}

// serveAsItIs starts a node without a repair. It must refuse, or tell of whatever it lacks.
func (tr *trial) serveAsItIs() {
	var log bt.Log
	disk := clone(tr.disk)
	core, err := broker.Open(options(clone(disk), &log))
	if err != nil {
		if tr.report.Status == check.Sound || !strings.Contains(err.Error(), "leveret check") {
			tr.fatalf("a node was refused with: %v", err)
		}
		return
	}
	if bt.Must(tr.t, core.Close()); tr.report.RecordsLost {
		tr.fatalf("a node started without records of its journal")
	}
	n := bt.OpenNode(tr.t, options(disk, &log))
	ch, got, lacks := n.Channel(tr.t), contents{}, 0
	for name, want := range tr.want {
		const last = 1
		ch.Send("", name, numbered(last, shortestBody))
		c := ch.SubscribeNoAck(name)
		for number := 0; number != last; {
			if number = bt.NumberOf(string(bt.Receive(tr.t, "a delivery", c.Deliveries).Body)); number != last {
				got[name] = append(got[name], number)
			}
		}
		lacks += len(want) - len(got[name])
	}
	bt.Must(tr.t, ch.Conn.Close())
	core = n.Core
	bt.Must(tr.t, n.Close())
	tr.judge(got)
	if counted := core.Counters().Damaged; counted != uint64(lacks) || lacks > 0 && !strings.Contains(log.String(), "leveret check") {
		tr.fatalf("a node lacked %d messages, counted %d, and logged:\n%s", lacks, counted, log.String())
	}
}

func (tr *trial) run() {
	t, before := tr.t, files(tr.t, tr.disk)
	tr.report = verify(t, tr.disk)
	tr.serveAsItIs()
	if tr.report.Status == check.BeyondRepair {
		if len(tr.spoilt) > len(tr.harms)-2 {
			tr.fatalf("one harm to the manifest is too much")
		}
		return
	}
	done := repair(t, tr.disk)
	bt.Equal(t, "what the repair found", done.Damage, tr.report.Damage)
	if tr.report.Status == check.Sound {
		bt.Equal(t, "the files after a repair of nothing", files(t, tr.disk), before)
	}
	for _, d := range done.Damage {
		if kept, _ := vfs.ReadFile(tr.disk, path.Join(done.Folder, path.Base(d.File))); !bytes.Equal(kept, before[d.File]) {
			tr.fatalf("%s has not been kept", d.File)
		}
	}
	var log bt.Log
	n := bt.OpenNode(t, options(clone(tr.disk), &log))
	got, total := holdings(t, n), 0
	for _, numbers := range got {
		total += len(numbers)
	}
	if tr.judge(got); total != done.Messages {
		tr.fatalf("%d messages are left, not %d", total, done.Messages)
	}
	if n.Core.Topology().VHost("/").Exchange(lateExchange) == nil && (!done.RecordsLost || !tr.touched([]byte(lateExchange))) {
		tr.fatalf("%s is lost", lateExchange)
	}
	if bt.Must(t, n.Close()); strings.Contains(log.String(), "level=ERROR") {
		tr.fatalf("after the repair a node logs:\n%s", log.String())
	}
}

func TestRandomDamageIsReportedAndCostsOnlyWhatItTouches(t *testing.T) {
	bt.Seeds(t, 3, 1, func(t *testing.T, rng *rand.Rand) {
		m := writeMixed(t, rng, rng.IntN(4) == 0)
		whole, outcomes := files(t, m.disk), map[string]int{}
		for range 25 {
			tr := &trial{mixed: m, t: t, disk: clone(m.disk)}
			for range bt.Pick(rng, 1, 1, 2, 3) {
				tr.harm(rng, whole)
			}
			tr.run()
			outcomes[fmt.Sprint(tr.report.Status, map[bool]string{true: " with a hole"}[tr.report.RecordsLost])]++
		}
		t.Log(outcomes)
	})
}

func TestBothManifestsGoneIsSaidAndNothingIsTouched(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	n := open(t, disk)
	n.Channel(t).Queue(nil)
	bt.Must(t, n.Close())
	bt.Must(t, disk.Remove(manifest.Name))
	bt.Must(t, disk.Remove(manifest.Copy))
	before := files(t, disk)
	r, err := tryRepair(disk)
	bt.Must(t, err)
	bt.Equal(t, "the status", r.Status, check.BeyondRepair)
	bt.Equal(t, "the files", files(t, disk), before)
}
