package route

import "maps"

// index is a map to values that it allocates, made for the edges of a trie.
// Most nodes have one child, which it holds inline, saving a hash and some two
// hundred bytes; and it shrinks as entries leave. The zero index is empty.
type index[K comparable, V any] struct {
	onlyKey K
	only    *V       // the entry, when there is exactly one
	many    map[K]*V // the entries, when there are more
	peak    int      // the most that many has held
}

func (x *index[K, V]) empty() bool { return x.only == nil && x.many == nil }

// get returns the value of key, or nil.
func (x *index[K, V]) get(key K) *V {
	if x.many != nil {
		return x.many[key]
	}
	if x.onlyKey == key {
		return x.only
	}
	return nil
}

// lookup is get for a key held as bytes, which it does not copy.
func lookup[V any](x *index[string, V], key []byte) *V {
	if x.many != nil {
		return x.many[string(key)]
	}
	if x.onlyKey == string(key) {
		return x.only
	}
	return nil
}

// ensure returns the value of key, adding a zero one if there is none.
func (x *index[K, V]) ensure(key K) (v *V, added bool) {
	if v = x.get(key); v != nil {
		return v, false
	}
	v = new(V)
	switch {
	case x.many != nil:
		x.many[key] = v
	case x.only != nil:
		*x = index[K, V]{many: map[K]*V{x.onlyKey: x.only, key: v}}
	default:
		x.onlyKey, x.only = key, v
	}
	x.peak = max(x.peak, len(x.many))
	return v, true
}

// delete removes key, which must be present.
func (x *index[K, V]) delete(key K) {
	delete(x.many, key)
	switch left := x.many; {
	case len(left) <= 1:
		*x = index[K, V]{}
		for k, v := range left {
			x.onlyKey, x.only = k, v
		}
	case len(left)*shrinkFactor <= x.peak:
		x.many, x.peak = make(map[K]*V, len(left)), len(left)
		maps.Copy(x.many, left)
	}
}
