package route

import "github.com/leveret-mq/leveret/internal/wire"

// direct matches the bindings whose key is the message's.
type direct[B comparable] struct {
	byKey index[string, set[B]] // holds no empty set
}

func (d *direct[B]) Bind(key string, _ wire.Table, b B) {
	bound, _ := d.byKey.ensure(key)
	bound.add(b)
}

func (d *direct[B]) Unbind(key string, _ wire.Table, b B) {
	bound := d.byKey.get(key)
	if bound == nil {
		return
	}
	if bound.remove(b); bound.empty() {
		d.byKey.delete(key)
	}
}

func (d *direct[B]) Match(key []byte, _ wire.Table, out []B) []B {
	if bound := lookup(&d.byKey, key); bound != nil {
		return bound.appendTo(out)
	}
	return out
}
