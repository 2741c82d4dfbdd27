package stats

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func TestHistorySurvivesARestart(t *testing.T) {
	for _, downtime := range []time.Duration{0, 10 * time.Minute} {
		onNode(t, func(t *testing.T, n *testNode) {
			q := n.declare("q")
			n.publish("q", 300)
			time.Sleep(5*time.Second + slotLength)
			n.get(q, 100)
			before := n.QueueCapacity(time.Hour, q)

			n = n.restart(downtime)
			q = n.queue("q")
			n.publish("q", 7)
			time.Sleep(time.Minute)
			for name, c := range map[string]Capacity{
				"queue": n.QueueCapacity(time.Hour, q), "vhost": n.VHostCapacity(time.Hour, q.VHost), "node": n.NodeCapacity(time.Hour).Capacity,
			} {
				for _, m := range []Metric{In, Out, Depth} {
					equal(t, name+" peak", c.Of[m].Peak, before.Of[m].Peak)
					equal(t, name+" time", c.Of[m].PeakAt, before.Of[m].PeakAt)
				}
				near(t, name+" average", c.Of[In].Average, 307/(downtime.Seconds()+65.1), 0.001)
			}
			r, err := NewRange(3600, 60)
			must(t, err)
			samples := n.QueueSamples(r, q)
			newest, oldest := samples[0].Values, samples[len(samples)-1].Values
			equal(t, "samples of in and depth", [4]int64{oldest[In], newest[In], oldest[Depth], newest[Depth]}, [4]int64{0, 307, 0, 207})
			node, _ := n.Node()
			equal(t, "queues, created and ready", [3]int{node.Queues, int(node.QueuesCreated), node.Ready}, [3]int{1, 0, 207})
		})
	}
}

func TestACrashLosesOnlyTheLastMinutes(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		n.declare("q")
		n.publish("q", 300)
		time.Sleep(saveInterval + time.Second)
		n.publish("q", 400)
		time.Sleep(time.Minute)
		must(t, n.broker.Await(n.broker.Journal().End(), nil))

		n = startNode(t, n.disk.Crash(rand.New(rand.NewPCG(1, 1))))
		c := n.QueueCapacity(time.Hour, n.queue("q"))
		equal(t, "peak in", c.Of[In].Peak, 300)
		equal(t, "peak depth", c.Of[Depth].Peak, 700)
	})
}

func TestHistoryFollowsAClockThatWasSetBack(t *testing.T) {
	var disk *vfs.Mem
	onNode(t, func(_ *testing.T, n *testNode) {
		time.Sleep(48 * time.Hour)
		n.declare("q")
		n.publish("q", 300)
		disk = n.disk
	})
	onNode(t, func(t *testing.T, _ *testNode) { // a new bubble begins at the same time as the last
		n := startNode(t, disk)
		time.Sleep(5 * time.Second)
		n.publish("q", 5)
		in := n.QueueCapacity(time.Minute, n.queue("q")).Of[In]
		equal(t, "peak", in.Peak, 300)
		equal(t, "its age", time.Since(in.PeakAt), 5*time.Second)
	})
}

func withChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func TestADamagedHistoryIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":       func([]byte) []byte { return nil },
		"cut short":   func(b []byte) []byte { return b[:len(b)/2] },
		"a wrong bit": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"malformed":   func(b []byte) []byte { return withChecksum(b[:len(b)-5]) },
		"newer":       func(b []byte) []byte { b[len(fileMagic)]++; return withChecksum(b[:len(b)-4]) },
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *testNode) {
				n.declare("q")
				n.publish("q", 3)
				n.close()
				data, err := vfs.ReadFile(n.disk, FileName)
				must(t, err)
				data = damage(data)
				must(t, vfs.WriteAtomic(n.disk, FileName, data))

				n = n.restart(time.Second)
				c := n.QueueCapacity(time.Hour, n.queue("q"))
				equal(t, "peaks of in and depth", [2]int64{c.Of[In].Peak, c.Of[Depth].Peak}, [2]int64{0, 3})
				aside, err := vfs.ReadFile(n.disk, FileName+".damaged")
				must(t, err)
				equal(t, "what was set aside", string(aside), string(data))
				equal(t, "logged", strings.Contains(n.logged.String(), "set aside"), true)
			})
		})
	}
}

func TestAFailedSaveIsLoggedAndLeavesNothingBehind(t *testing.T) {
	onNode(t, func(t *testing.T, n *testNode) {
		n.disk.SetHook(func(op vfs.Op, name string) error {
			if op == vfs.OpWrite && strings.HasPrefix(name, FileName) {
				return errors.New("no room")
			}
			return nil
		})
		n.close()
		names, err := n.disk.List(".")
		must(t, err)
		if logged := n.logged.String(); !strings.Contains(logged, "no room") || strings.Contains(strings.Join(names, " "), FileName) {
			t.Errorf("the files are %q, and the log says %q", names, logged)
		}
	})
}

func FuzzWhateverDecodesCanBeRead(f *testing.F) {
	n := startNode(f, vfs.NewMem())
	n.declare("q")
	n.publish("q", 3)
	data := n.encode()
	f.Add(data[:len(data)-4])
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, timelines, _ := decode(withChecksum(data))
		for i := range timelines {
			s := &summary{present: timelines[i].levels}
			r := recorder{started: true, from: timelines[i].end.slot(), to: timelines[i].end.slot()}
			r.resume(s, &timelines[i])
			r.record(s, &Values{In: 1})
			r.compact(&s.timeline, s.present, false)
			s.whole(s.present, 0, timelines[i].end+1)
		}
	})
}
