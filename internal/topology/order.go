package topology

import (
	"slices"
	"strings"
	"sync"
)

// Sorted is queues or exchanges in order of name, as of one moment. It is
// shared, and must not be changed.
type Sorted[T any] struct {
	// Names[i] is that of Items[i]. A search of names then touches no item.
	Names []string
	Items []*T
}

// SortedQueues returns the queues by name. Only the first call sorts them all.
func (v *VHost) SortedQueues() Sorted[Queue] { return v.queues.sorted() }

// SortedExchanges returns the exchanges by name.
func (v *VHost) SortedExchanges() Sorted[Exchange] { return v.exchanges.sorted() }

// order is a registry's last listing, and the names that have come or gone since.
// Nothing is kept until someone asks, or once they have not for many changes.
type order[T any] struct {
	// listing is held while one is made, and keeps no writer waiting.
	listing sync.Mutex

	mu      sync.Mutex
	kept    bool
	last    Sorted[T]
	changed []string
}

const changesKept = 4096

func (o *order[T]) note(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.changed) >= max(changesKept, len(o.last.Names)/4) {
		o.kept, o.last, o.changed = false, Sorted[T]{}, nil
	}
	if o.kept {
		o.changed = append(o.changed, name)
	}
}

func (r *registry[T]) sorted() Sorted[T] {
	o := &r.order
	o.listing.Lock()
	defer o.listing.Unlock()
	o.mu.Lock()
	kept, last, changed := o.kept, o.last, o.changed
	o.kept, o.changed = true, nil
	o.mu.Unlock()

	type entry struct {
		name string
		item *T // nil if it has gone
	}
	var entries []entry
	for _, name := range changed {
		entries = append(entries, entry{name, r.get(name)})
	}
	if !kept {
		for name, item := range r.m.Range {
			entries = append(entries, entry{name.(string), item.(*T)})
		}
	}
	if len(entries) == 0 {
		return last
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	entries = slices.CompactFunc(entries, func(a, b entry) bool { return a.name == b.name })

	size := len(last.Names) + len(entries)
	next := Sorted[T]{make([]string, 0, size), make([]*T, 0, size)}
	for _, e := range entries {
		i, replaced := slices.BinarySearch(last.Names, e.name)
		next.Names, next.Items = append(next.Names, last.Names[:i]...), append(next.Items, last.Items[:i]...)
		if e.item != nil {
			next.Names, next.Items = append(next.Names, e.name), append(next.Items, e.item)
		}
		if replaced {
			i++
		}
		last = Sorted[T]{last.Names[i:], last.Items[i:]}
	}
	next = Sorted[T]{append(next.Names, last.Names...), append(next.Items, last.Items...)}

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.kept {
		o.last = next
	}
	return next
}
