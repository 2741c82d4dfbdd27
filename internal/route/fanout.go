package route

import "github.com/leveret-mq/leveret/internal/wire"

// fanout matches every binding.
type fanout[B comparable] struct {
	bound set[B]
}

func (f *fanout[B]) Bind(_ string, _ wire.Table, b B)   { f.bound.add(b) }
func (f *fanout[B]) Unbind(_ string, _ wire.Table, b B) { f.bound.remove(b) }

func (f *fanout[B]) Match(_ []byte, _ wire.Table, out []B) []B { return f.bound.appendTo(out) }
