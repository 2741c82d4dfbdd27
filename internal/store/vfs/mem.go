package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	defaultCapacity = 1 << 40
	// maxUnsyncedChanges bounds what a directory that is never synced holds on
	// to. Older changes become durable by themselves, as they do on a disk.
	maxUnsyncedChanges = 256
)

var (
	errIsDir    = errors.New("is a directory")
	errNotEmpty = errors.New("directory not empty")
)

// Mem is a file system in memory that knows what a disk would have kept. It
// makes power loss and failing calls ordinary tests, and serves a broker that
// runs without a disk.
type Mem struct {
	hook atomic.Pointer[func(Op, string) error]

	mu       sync.Mutex        // guards the rest, and every inode
	names    map[string]*inode // as calls see them; the root is implied
	durable  map[string]*inode // as sure to survive
	unsynced []nameChange      // leads from durable to names
	used     int64             // total size of the files in names
	capacity int64
	locked   bool
}

// nameChange atomically unlinks from and links node as to. Either may be empty.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) apply(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.node
	}
}

// nameSet finds changes that depend on each other: those that share a name.
type nameSet map[string]bool

func (s nameSet) touches(c nameChange) bool { return s[c.from] || s[c.to] }

func (s nameSet) add(c nameChange) {
	s[c.from], s[c.to] = true, true
	delete(s, "")
}

// NewMem returns an empty file system with room to spare.
func NewMem() *Mem {
	return &Mem{names: map[string]*inode{}, durable: map[string]*inode{}, capacity: defaultCapacity}
}

// SetHook has hook called before every operation, with no lock held, so it may
// call Crash or block. An error from it fails the operation, which then has no
// effect. Rename passes its new name. A nil hook removes the last one.
func (m *Mem) SetHook(hook func(op Op, name string) error) { m.hook.Store(&hook) }

// SetCapacity sets the size of the disk. A call that would grow the files past
// it fails with an error for which IsNoSpace holds.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Crash returns what a power cut might leave, as an independent file system of
// the same capacity, with no lock and no hook. m itself carries on.
//
// Each unsynced write is kept, lost, or torn at 512-byte sectors, whatever
// became of the others. Unsynced changes to sizes and names may be lost too,
// though changes to one name keep their order.
func (m *Mem) Crash(rng *rand.Rand) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := maps.Clone(m.durable)
	lost := nameSet{}
	keepInFour := rng.IntN(5)
	for _, change := range m.unsynced {
		if lost.touches(change) || rng.IntN(4) >= keepInFour {
			lost.add(change)
		} else {
			change.apply(names)
		}
	}
	after := NewMem()
	after.capacity = m.capacity
	for _, name := range slices.Sorted(maps.Keys(names)) { // Parents come first.
		if after.isDir(path.Dir(name)) {
			node := names[name].crash(rng)
			after.names[name], after.durable[name] = node, node
			after.used += node.size
		}
	}
	return after
}

// do runs the hook, and then the operation under the lock.
func (m *Mem) do(op Op, name string, operation func() error) error {
	if hook := m.hook.Load(); hook != nil && *hook != nil {
		if err := (*hook)(op, name); err != nil {
			return pathError(op.String(), name, err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError(op.String(), name, operation())
}

func (m *Mem) isDir(name string) bool {
	node := m.names[name]
	return name == "." || node != nil && node.isDir
}

// change applies c, which is not durable until its directory is synced.
func (m *Mem) change(c nameChange) {
	gone := m.names[c.to]
	if c.to == "" {
		gone = m.names[c.from]
	}
	if gone != nil {
		m.used -= gone.size
		gone.unlinked = true
	}
	c.apply(m.names)
	m.unsynced = append(m.unsynced, c)
	if len(m.unsynced) > maxUnsyncedChanges {
		m.unsynced[0].apply(m.durable)
		m.unsynced = slices.Delete(m.unsynced, 0, 1)
	}
}

// resize sets a file's size, if the disk has the room.
func (m *Mem) resize(node *inode, size int64) error {
	if !node.unlinked {
		if size > node.size && m.used+size-node.size > m.capacity {
			return errDiskFull
		}
		m.used += size - node.size
	}
	node.resize(size)
	return nil
}

// Create implements FS.
func (m *Mem) Create(name string) (File, error) { return m.open(OpCreate, name, false) }

// Open implements FS.
func (m *Mem) Open(name string) (File, error) { return m.open(OpOpen, name, false) }

// OpenDirect implements FS. The file refuses I/O that is not aligned.
func (m *Mem) OpenDirect(name string) (File, error) { return m.open(OpOpen, name, true) }

func (m *Mem) open(op Op, name string, direct bool) (File, error) {
	name = path.Clean(name)
	f := &memFile{fs: m, name: name, direct: direct}
	err := m.do(op, name, func() error {
		f.node = m.names[name]
		switch {
		case m.isDir(name):
			return errIsDir
		case f.node != nil && op == OpCreate:
			return m.resize(f.node, 0)
		case f.node != nil:
			return nil
		case op != OpCreate || !m.isDir(path.Dir(name)):
			return fs.ErrNotExist
		}
		f.node = &inode{}
		m.change(nameChange{to: name, node: f.node})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Remove implements FS.
func (m *Mem) Remove(name string) error {
	name = path.Clean(name)
	return m.do(OpRemove, name, func() error {
		switch node := m.names[name]; {
		case node == nil:
			return fs.ErrNotExist
		case node.isDir && len(m.children(name)) > 0:
			return errNotEmpty
		}
		m.change(nameChange{from: name})
		return nil
	})
}

// Rename implements FS.
func (m *Mem) Rename(from, to string) error {
	from, to = path.Clean(from), path.Clean(to)
	return m.do(OpRename, to, func() error {
		switch node := m.names[from]; {
		case node == nil || !m.isDir(path.Dir(to)):
			return fs.ErrNotExist
		case node.isDir || m.isDir(to):
			return errIsDir
		case from != to:
			m.change(nameChange{from: from, to: to, node: node})
		}
		return nil
	})
}

// MkdirAll implements FS.
func (m *Mem) MkdirAll(dir string) error {
	dir = path.Clean(dir)
	return m.do(OpMkdir, dir, func() error { return m.mkdirAll(dir) })
}

func (m *Mem) mkdirAll(dir string) error {
	switch {
	case m.isDir(dir):
		return nil
	case m.names[dir] != nil:
		return fs.ErrExist
	case !fs.ValidPath(dir):
		return fs.ErrInvalid
	}
	if err := m.mkdirAll(path.Dir(dir)); err != nil {
		return err
	}
	m.change(nameChange{to: dir, node: &inode{isDir: true}})
	return nil
}

// List implements FS.
func (m *Mem) List(dir string) (names []string, err error) {
	dir = path.Clean(dir)
	err = m.do(OpList, dir, func() error {
		if !m.isDir(dir) {
			return fs.ErrNotExist
		}
		names = m.children(dir)
		return nil
	})
	return names, err
}

func (m *Mem) children(dir string) []string {
	var names []string
	for name := range m.names {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	dir = path.Clean(dir)
	inDir := func(name string) bool { return name != "" && path.Dir(name) == dir }
	return m.do(OpSyncDir, dir, func() error {
		if !m.isDir(dir) {
			return fs.ErrNotExist
		}
		// A rename across directories takes along the changes that led to it.
		var synced, rest []nameChange
		needed := nameSet{}
		for _, change := range slices.Backward(m.unsynced) {
			if inDir(change.from) || inDir(change.to) || needed.touches(change) {
				needed.add(change)
				synced = append(synced, change)
			} else {
				rest = append(rest, change)
			}
		}
		for _, change := range slices.Backward(synced) {
			change.apply(m.durable)
		}
		slices.Reverse(rest)
		m.unsynced = rest
		return nil
	})
}

// Lock implements FS.
func (m *Mem) Lock() (io.Closer, error) {
	err := m.do(OpLock, LockName, func() error {
		if m.locked {
			return ErrLocked
		}
		m.locked = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &memLock{fs: m}, nil
}

type memLock struct {
	fs       *Mem
	released bool
}

func (l *memLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	if !l.released {
		l.released, l.fs.locked = true, false
	}
	return nil
}

// Space implements FS.
func (m *Mem) Space() (free, total uint64, err error) {
	err = m.do(OpSpace, ".", func() error {
		free, total = uint64(max(m.capacity-m.used, 0)), uint64(max(m.capacity, 0))
		return nil
	})
	return free, total, err
}
