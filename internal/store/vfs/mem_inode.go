package vfs

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

const (
	pageSize   = 4096
	sectorSize = 512
	// maxVersions bounds the memory of a file that is never synced. Past it,
	// writes to one page merge, as they do in a page cache.
	maxVersions = 4
)

// A page never changes once a file holds it, so a crashed copy shares it.
// A nil page is all zeros, which makes preallocated files cost nothing.
type page [pageSize]byte

var zeroPage page

func (p *page) bytes() []byte {
	if p == nil {
		return zeroPage[:]
	}
	return p[:]
}

// version is a page as one write left it.
type version struct {
	write uint64
	page  *page
}

// inode is a file or a directory of a Mem. Bytes past size are zero.
type inode struct {
	isDir, unlinked bool

	size       int64
	syncedSize int64
	synced     []*page             // what is sure to survive; may be short
	unsynced   map[int64][]version // by page index, oldest first
	writes     uint64              // numbers the writes
}

func pageCount(size int64) int64 { return (size + pageSize - 1) / pageSize }

func (n *inode) page(index int64) *page {
	if versions := n.unsynced[index]; len(versions) > 0 {
		return versions[len(versions)-1].page
	}
	if index < int64(len(n.synced)) {
		return n.synced[index]
	}
	return nil
}

func (n *inode) setPage(index int64, p *page) {
	if p == n.page(index) {
		return
	}
	if n.unsynced == nil {
		n.unsynced = map[int64][]version{}
	}
	versions := n.unsynced[index]
	n.unsynced[index] = append(versions[:min(len(versions), maxVersions-1)], version{n.writes, p})
}

// patched returns p with data at offset.
func (p *page) patched(data []byte, offset int64) *page {
	if (p == nil || len(data) == pageSize) && bytes.Equal(data, zeroPage[:len(data)]) {
		return nil
	}
	next := new(page)
	if p != nil && len(data) < pageSize {
		*next = *p
	}
	copy(next[offset:], data)
	return next
}

func (n *inode) read(p []byte, offset int64) {
	for len(p) > 0 {
		count := copy(p, n.page(offset / pageSize).bytes()[offset%pageSize:])
		p, offset = p[count:], offset+int64(count)
	}
}

func (n *inode) write(p []byte, offset int64) {
	n.writes++
	for len(p) > 0 {
		index, within := offset/pageSize, offset%pageSize
		count := min(int64(len(p)), pageSize-within)
		n.setPage(index, n.page(index).patched(p[:count], within))
		p, offset = p[count:], offset+count
	}
}

func (n *inode) resize(size int64) {
	if size < n.size {
		n.writes++
		for offset := size; offset < n.size; offset += pageSize - offset%pageSize {
			index, within := offset/pageSize, offset%pageSize
			n.setPage(index, n.page(index).patched(zeroPage[within:], within))
		}
	}
	n.size = size
}

func (n *inode) sync() {
	n.synced = resized(n.synced, pageCount(n.size))
	for index := range n.unsynced {
		if index < int64(len(n.synced)) {
			n.synced[index] = n.page(index)
		}
	}
	n.unsynced, n.syncedSize = nil, n.size
}

func resized(pages []*page, count int64) []*page {
	if missing := count - int64(len(pages)); missing > 0 {
		return append(pages, make([]*page, missing)...)
	}
	clear(pages[count:])
	return pages[:count]
}

// crash returns a copy of the inode as a power cut might leave it.
func (n *inode) crash(rng *rand.Rand) *inode {
	after := &inode{isDir: n.isDir, size: n.size, synced: slices.Clone(n.synced)}
	if len(n.unsynced) == 0 && n.size == n.syncedSize {
		after.syncedSize = n.size
		return after
	}
	switch low, high := min(n.size, n.syncedSize), max(n.size, n.syncedSize); rng.IntN(4) {
	case 0:
		after.size = n.syncedSize
	case 1:
		after.size = max(low, (low+rng.Int64N(high-low+1))&^(sectorSize-1))
	}
	after.synced = resized(after.synced, pageCount(after.size))
	seed := rng.Uint64()
	for index, versions := range n.unsynced {
		if index < int64(len(after.synced)) {
			after.synced[index] = survivor(after.synced[index], versions, index, seed)
		}
	}
	if within := after.size % pageSize; within != 0 {
		last := &after.synced[len(after.synced)-1]
		*last = (*last).patched(zeroPage[within:], within)
	}
	after.syncedSize = after.size
	return after
}

// survivor picks each sector of a page from one of its versions. Every choice
// follows from the seed, whatever the order in which pages are visited.
func survivor(p *page, versions []version, index int64, seed uint64) *page {
	for _, v := range versions {
		switch rand.NewPCG(seed, v.write).Uint64() % 4 {
		case 0: // lost
		case 1: // kept
			p = v.page
		default: // torn, lightly or badly
			lose := []uint64{2, 32}[rand.NewPCG(v.write, seed).Uint64()%2]
			sectors := rand.NewPCG(seed+uint64(index), ^v.write)
			torn := page(p.bytes())
			for at := 0; at < pageSize; at += sectorSize {
				if sectors.Uint64()%lose != 0 {
					copy(torn[at:at+sectorSize], v.page.bytes()[at:])
				}
			}
			p = &torn
		}
	}
	return p
}
