package stats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// History is kept in one file, which is replaced whole. Nothing but statistics
// depends on it.
//
//	file:      "history\n" | version u32 | since | timeline ... | CRC-32C u32
//	timeline:  vhost | queue | end | the value of each level at the end | log
//
// The node's timeline has neither name, and a vhost's has no queue. Times are
// Unix seconds. Unmarked integers are varints, the rest is length-prefixed, and
// the checksum covers all that precedes it. period.go draws the log.
const (
	// FileName is the file's name in the data directory.
	FileName = "history"
	// DamagedName is where one that cannot be read is set aside.
	DamagedName = FileName + ".damaged"

	fileMagic   = "history\n"
	fileVersion = 1

	// saveInterval is the most history that a crash can lose.
	saveInterval = 10 * time.Minute
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *Tracker) saveRarely() {
	for {
		select {
		case <-t.stop:
			return
		case <-t.changed:
		}
		select {
		case <-t.stop:
			return
		case <-time.After(saveInterval):
		}
		signalled(t.changed)
		t.save()
	}
}

func (t *Tracker) save() {
	if t.broker.Err() != nil {
		return // the disk has failed, and is left as it is
	}
	dir := t.broker.FS()
	if err := vfs.WriteAtomic(dir, FileName, t.encode()); err != nil {
		t.log.Warn("the history of rates and peaks was not saved", "error", err)
		_ = dir.Remove(FileName + ".tmp") // if it is there, it takes room that messages may need
	}
}

// encode returns the file's content. Being the one walk over all timelines, it
// also ages the idle ones and drops those of deleted vhosts. It takes the lock
// for one at a time, so the tracker keeps its pace.
func (t *Tracker) encode() []byte {
	t.lock()
	for v, r := range t.vhosts {
		if t.broker.Topology().VHost(v.Name) != v && r.empty() {
			t.recorder.forget(&r.timeline)
			delete(t.vhosts, v)
		}
	}
	w := append(make(codec.Writer, 0, t.recorder.bytes+4096), fileMagic...)
	w = binary.LittleEndian.AppendUint32(w, fileVersion)
	w.Int(int64(t.since))
	t.encodeTimeline(&w, "", "", &t.node)
	t.mu.Unlock()

	for v := range t.broker.Topology().VHosts() {
		t.mu.Lock()
		if r := t.vhosts[v]; r != nil {
			t.encodeTimeline(&w, v.Name, "", r)
		}
		t.mu.Unlock()
		for q := range v.Queues() {
			t.mu.Lock()
			r := recordOf(q)
			if r.live == nil && len(r.log) > 0 {
				t.recorder.compact(&r.timeline, r.values(), false)
			}
			if q.Persists() {
				t.encodeTimeline(&w, v.Name, q.Name, r)
			}
			t.mu.Unlock()
		}
	}
	return binary.LittleEndian.AppendUint32(w, crc32.Checksum(w, castagnoli))
}

func (t *Tracker) encodeTimeline(w *codec.Writer, vhost, queue string, s subject) {
	l, values := s.line(), s.values()
	end, last := l.end, t.recorder.encoded[:0]
	if l.live != nil {
		end, last = l.live.end, l.appendNext(last, &l.live.period)
	}
	if len(l.log)+len(last) == 0 {
		return
	}
	w.Text(vhost)
	w.Text(queue)
	w.Int(int64(end))
	for m := range metricCount {
		if m.IsLevel() {
			writeSigned(w, values[m])
		}
	}
	w.Int(int64(len(l.log) + len(last)))
	*w = append(append(*w, l.log...), last...)
}

// saved is a timeline as the file has it.
type saved struct {
	vhost, queue string
	levels       Values
	timeline
}

// load takes in the file, if there is one. Whatever is wrong with it, the node starts.
func (t *Tracker) load() {
	dir := t.broker.FS()
	data, err := vfs.ReadFile(dir, FileName)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	var since second
	var timelines []saved
	if err == nil {
		since, timelines, err = decode(data)
	}
	if err != nil {
		t.log.Warn("the history of rates and peaks cannot be read; it is set aside and begins again", "file", DamagedName, "error", errors.Join(err, dir.Rename(FileName, DamagedName)))
		return
	}
	// If the clock has been set back, so is the past.
	now, ahead := secondAt(t.now), second(0)
	for i := range timelines {
		ahead = max(ahead, timelines[i].end-(now+1))
	}
	t.since = min(since-ahead, now)
	for i := range timelines {
		if s := t.subjectOf(&timelines[i]); s != nil && len(s.line().log) == 0 {
			timelines[i].end -= ahead
			t.recorder.resume(s, &timelines[i])
		}
	}
}

func (t *Tracker) subjectOf(s *saved) subject {
	if s.vhost == "" {
		return &t.node
	}
	v := t.broker.Topology().VHost(s.vhost)
	if v == nil {
		return nil
	}
	if s.queue == "" {
		return t.vhost(v)
	}
	if q := v.Queue(s.queue); q != nil && q.Tracking != nil {
		return ownRecord(q)
	}
	return nil
}

// resume gives s its saved past, and records the way from there to the present:
// a restart empties memory, and a crash loses the last minutes.
func (r *recorder) resume(s subject, past *saved) {
	l, present := s.line(), s.values()
	r.replace(l, bytes.Clone(past.log))
	l.end = past.end
	values, change := present, Values{}
	for m := range metricCount {
		if m.IsLevel() {
			values[m], change[m] = past.levels[m], present[m]-past.levels[m]
		}
	}
	if change != (Values{}) {
		r.wake(s)
		r.add(l, r.to, r.to, &values, &change)
	}
}

// Verify returns why the file's content cannot be read, or nil.
func Verify(data []byte) error {
	_, _, err := decode(data)
	return err
}

func decode(data []byte) (since second, timelines []saved, err error) {
	const head = len(fileMagic) + 4
	end := len(data) - 4
	if end < head || !bytes.HasPrefix(data, []byte(fileMagic)) || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return 0, nil, errors.New("its checksum does not match")
	}
	if v := binary.LittleEndian.Uint32(data[len(fileMagic):]); v != fileVersion {
		return 0, nil, fmt.Errorf("its format version is %d, and this build reads %d", v, fileVersion)
	}
	r := codec.Reader{Rest: data[head:end]}
	since = second(r.Int())
	for r.More() {
		s := saved{vhost: r.Text(), queue: r.Text()}
		s.end = second(r.Int())
		for m := range metricCount {
			if m.IsLevel() {
				s.levels[m] = readSigned(&r)
			}
		}
		s.log = r.Bytes()
		var p period
		for log, end := s.log, s.end; len(log) > 0; {
			if log, end, err = p.readLast(log, end); err != nil {
				return 0, nil, err
			}
		}
		timelines = append(timelines, s)
	}
	return since, timelines, r.Err
}
