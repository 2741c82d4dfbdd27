package check_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
)

// locate returns the last file of a directory that has the text, and where in it that first comes.
func locate(t *testing.T, disk *vfs.Mem, dir string, text []byte) (name string, offset int) {
	t.Helper()
	all := files(t, disk)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		if at := bytes.Index(all[name], text); at >= 0 && strings.HasPrefix(name, dir) {
			return name, at
		}
	}
	t.Fatalf("%s does not have %.40q", dir, text)
	return "", 0
}

// flip changes the last byte of the text where locate finds it.
func flip(t *testing.T, disk *vfs.Mem, dir string, text []byte) (name string) {
	t.Helper()
	name, offset := locate(t, disk, dir, text)
	data := files(t, disk)[name]
	data[offset+len(text)-1] ^= 1
	bt.Must(t, vfs.WriteAtomic(disk, name, data))
	return name
}

// fill publishes the messages from up to end, each in a write of its own.
func fill(ch *bt.Channel, queue string, from, end int) (numbers []int) {
	for number := from; number < end; number++ {
		ch.Send("", queue, numbered(number, 500))
		numbers = append(numbers, number)
	}
	return numbers
}

func without(numbers []int, gone ...int) []int {
	return slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return slices.Contains(gone, n) })
}

func costs(r *check.Report) map[string]int {
	byQueue := map[string]int{}
	for _, d := range r.Damage {
		if d.Queue != "" {
			byQueue[d.VHost+" "+d.Queue] += d.Messages
		}
	}
	return byQueue
}

func TestAHoleInTheJournalIsChargedToTheQueuesThatItCost(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	n := open(t, disk)
	ch := n.Channel(t)
	want := contents{}
	for i, name := range []string{"middle", "last", "consumed", "spared"} {
		want[name] = fill(ch, ch.DeclareQueue(name, bt.Durable, nil), 100+10*i, 105+10*i)
	}
	ch.Purge("consumed")
	disk = crash(t, n, disk)
	for _, number := range []int{102, 114, 122} {
		flip(t, disk, journal.Dir, bt.Body(number, 100))
	}
	r := repair(t, disk)
	bt.Equal(t, "the costs", costs(r), map[string]int{"/ middle": 1, "/ last": 1})
	want["middle"], want["last"], want["consumed"] = without(want["middle"], 102), without(want["last"], 114), []int{}
	bt.Equal(t, "what is left", held(t, clone(disk)), want)
	if d := open(t, disk).Channel(t).Take("spared", string(bt.Body(130, 500))); !d.Redelivered {
		t.Error("a message that may have been delivered is not marked")
	}
}

func TestDefinitionsAfterAHoleApplyAndMessagesOutliveALostDeclaration(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	n := open(t, disk)
	ch := n.Channel(t)
	orphans := fill(ch, ch.DeclareQueue("nameless", bt.Durable, nil), 100, 105)
	ch.Bind("nameless", "amq.direct", "key")
	fill(ch, ch.DeclareQueue("twice", bt.Durable, nil), 200, 202)
	ch.Delete("twice")
	second := fill(ch, ch.DeclareQueue("twice", bt.Durable, nil), 300, 302)
	disk = crash(t, n, disk)
	flip(t, disk, journal.Dir, []byte("nameless\x07classic"))
	flip(t, disk, journal.Dir, []byte("twice\x00\x00\x00\x00"))

	r := repair(t, disk)
	for _, want := range []string{"declaring queue 'nameless' in vhost '/', which is queue-1", "binding 'nameless' to exchange 'amq.direct'"} {
		if !strings.Contains(strings.Join(r.DefinitionsLost, "\n"), want) {
			t.Errorf("%q do not tell of %s", r.DefinitionsLost, want)
		}
	}
	n = open(t, disk)
	bt.Equal(t, "what is left", holdings(t, n), contents{"queue-1": orphans, "twice": second})
	uri := n.URI()
	uri.Vhost = topology.ShelterVHost
	conn, err := amqp.Dial(uri.String())
	bt.Must(t, err)
	defer conn.Close()
	sheltered, err := conn.Channel()
	bt.Must(t, err)
	d, _, err := sheltered.Get("queue-1", true)
	bt.Must(t, err)
	bt.Equal(t, "the first message", bt.NumberOf(string(d.Body)), orphans[0])
}

func TestABadSectorCostsOnlyWhatIsInIt(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	n := open(t, disk)
	ch := n.Channel(t)
	all := fill(ch, ch.DeclareQueue("q", bt.Durable, nil), 100, 140)
	bt.Must(t, n.Close())
	name, offset := locate(t, disk, segment.Dir, bt.Body(120, 500))
	r, err := check.Run(t.Context(), check.Options{FS: badSector{disk, name, int64(offset)}, Repair: true})
	bt.Must(t, err)
	left := held(t, disk)["q"]
	if lost := costs(r)["/ q"]; slices.Contains(left, 120) || len(left) != len(all)-lost || lost > 12 || !strings.Contains(describe(r), "cannot read") {
		t.Errorf("%v are left after %s", left, describe(r))
	}
	if _, stays := files(t, disk)[name]; stays {
		t.Errorf("%s is still in use", name)
	}
}

type badSector struct {
	vfs.FS
	name   string
	offset int64
}

func (b badSector) Open(name string) (vfs.File, error) {
	f, err := b.FS.Open(name)
	if err == nil && name == b.name {
		f = badFile{f, b.offset}
	}
	return f, err
}

type badFile struct {
	vfs.File
	offset int64
}

func (f badFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= f.offset && f.offset < offset+int64(len(p)) {
		return 0, vfs.ErrBadSector
	}
	return f.File.ReadAt(p, offset)
}

func TestStrayFilesAreLeftAloneAndADamagedHistoryIsSetAside(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	n := open(t, disk)
	ch := n.Channel(t)
	want := contents{"q": fill(ch, ch.DeclareQueue("q", bt.Durable, nil), 100, 103)}
	bt.Must(t, n.Close())
	strays := []string{"notes.txt", "journal/old.log", "segments/7.seg"}
	for _, name := range append(strays, stats.FileName) {
		bt.Must(t, vfs.WriteAtomic(disk, name, []byte("noise")))
	}
	r := repair(t, disk)
	bt.Equal(t, "the damaged files", [2]any{len(r.Damage), r.Damage[0].File}, [2]any{1, stats.FileName})
	bt.Equal(t, "what is left", held(t, disk), want)
	for _, name := range strays {
		if files(t, disk)[name] == nil || !strings.Contains(strings.Join(r.Notes, "\n"), name) {
			t.Errorf("%s is gone, or not among %q", name, r.Notes)
		}
	}
}

// thoroughlyDamaged has damage in each kind of file, and returns what a repair leaves.
func thoroughlyDamaged(t *testing.T) (disk *vfs.Mem, damaged []string, want contents) {
	t.Helper()
	disk = vfs.NewMem()
	n := open(t, disk)
	ch := n.Channel(t)
	all := fill(ch, ch.DeclareQueue("q", bt.Durable, nil), 100, 110)
	bt.Must(t, n.Close())
	n = open(t, disk)
	all = append(all, fill(n.Channel(t), "q", 110, 116)...)
	disk = crash(t, n, disk)
	damaged = []string{
		flip(t, disk, segment.Dir, bt.Body(104, 100)), flip(t, disk, journal.Dir, bt.Body(112, 100)), flip(t, disk, manifest.Copy, []byte("guest")),
	}
	return disk, damaged, contents{"q": without(all, 104, 112)}
}

// wantRepairable checks what an interrupted repair has left.
func wantRepairable(t *testing.T, disk *vfs.Mem, original map[string][]byte, damaged []string, want contents) {
	t.Helper()
	if core, err := broker.Open(options(clone(disk), new(bt.Log))); err == nil {
		bt.Must(t, core.Close())
		bt.Equal(t, "the status of a directory that a node starts on", verify(t, disk).Status, check.Sound)
	} else if !strings.Contains(err.Error(), "leveret check") {
		t.Fatalf("a node was refused with: %v", err)
	}
	repair(t, disk)
	folders, err := disk.List(vfs.DamagedDir)
	bt.Must(t, err)
	bt.Equal(t, "the number of folders", len(folders), 1)
	for _, name := range damaged {
		kept, _ := vfs.ReadFile(disk, vfs.DamagedDir+"/"+folders[0]+"/"+name[strings.Index(name, "/")+1:])
		bt.Equal(t, "whether "+name+" has been kept", bytes.Equal(kept, original[name]), true)
	}
	bt.Equal(t, "what is left", held(t, disk), want)
}

func TestPowerCutAtEveryStepOfARepairLosesNothing(t *testing.T) {
	bt.Seeds(t, 1, 1, func(t *testing.T, rng *rand.Rand) {
		disk, damaged, want := thoroughlyDamaged(t)
		original := files(t, disk)
		var mu sync.Mutex
		var outages []*vfs.Mem
		disk.SetHook(func(op vfs.Op, _ string) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Mutates() {
				outages = append(outages, disk.Crash(rng))
			}
			return nil
		})
		_, err := tryRepair(disk)
		bt.Must(t, err)
		for _, left := range outages {
			wantRepairable(t, left, original, damaged, want)
		}
		t.Log(len(outages), "power cuts")
	})
}

var errDisk = errors.New("the disk says no")

// failNth fails the nth operation from now on, and returns whether it has come to that.
func failNth(disk *vfs.Mem, n int64) (reached func() bool) {
	var calls atomic.Int64
	disk.SetHook(func(op vfs.Op, _ string) error {
		if op != vfs.OpClose && calls.Add(1) == n {
			return errDisk
		}
		return nil
	})
	return func() bool {
		disk.SetHook(nil)
		return calls.Load() >= n
	}
}

func TestFailureOfAnyOperationOfARepairLosesNothing(t *testing.T) {
	t.Parallel()
	whole, damaged, want := thoroughlyDamaged(t)
	original := files(t, whole)
	for n := int64(1); ; n++ {
		disk := clone(whole)
		reached := failNth(disk, n)
		if _, err := tryRepair(disk); !reached() {
			bt.Must(t, err)
			t.Log(n-1, "failures")
			return
		}
		if _, err := tryRepair(disk); err != nil {
			t.Fatalf("after operation %d had failed: %v", n, err)
		}
		wantRepairable(t, disk, original, damaged, want)
	}
}

func TestFailureOfAnyOperationOfAStartOrAStopLosesNothing(t *testing.T) {
	t.Parallel()
	whole := vfs.NewMem()
	node := open(t, whole)
	ch := node.Channel(t)
	want := contents{"q": fill(ch, ch.DeclareQueue("q", bt.Durable, nil), 100, 105)}
	bt.Must(t, node.Close())
	node = open(t, whole)
	want["q"] = append(want["q"], fill(node.Channel(t), "q", 105, 110)...)
	whole = crash(t, node, whole)
	flip(t, whole, manifest.Copy, []byte("guest"))
	for n := int64(1); ; n++ {
		disk := clone(whole)
		reached := failNth(disk, n)
		core, err := broker.Open(options(disk, new(bt.Log)))
		if err == nil {
			err = core.Close()
		}
		if err != nil && !errors.Is(err, errDisk) {
			t.Fatalf("after operation %d had failed: %v", n, err)
		}
		more := reached()
		if bt.Equal(t, "what is left", held(t, clone(disk)), want); !more {
			t.Log(n-1, "failures")
			return
		}
	}
}
