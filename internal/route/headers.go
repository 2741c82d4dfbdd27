package route

import "github.com/leveret-mq/leveret/internal/wire"

// headers matches bindings by their conditions on a message's headers.
//
// Each distinct condition is one term, found by name and value, so a single pass
// over the headers yields the terms that a message meets. An "any" binding is
// listed under each of its terms. An "all" binding sits in a trie, at the end of
// the path of its terms in order of name, and a match follows only edges whose
// terms are met.
//
// Listing "all" bindings under their terms too, and counting hits, is simpler,
// but visits every binding that shares even one value with the message.
type headers[B comparable] struct {
	names   index[string, headerName[B]]
	root    allNode[B]
	scratch pool[headersWalk[B]]
}

// headerName holds the terms on one header, of which there is at least one.
type headerName[B comparable] struct {
	present *term[B]               // for anyValue
	values  index[string, term[B]] // by value key
}

// term is a condition that at least one binding has.
type term[B comparable] struct {
	anyOf set[B] // the "any" bindings that have it
	edges int    // how many edges of the trie it labels
}

// allNode is the end of a path of terms. Only the root can be unused.
type allNode[B comparable] struct {
	next  index[*term[B], allNode[B]]
	bound set[B] // the "all" bindings that have exactly these terms
}

// term returns the term of c, or nil.
func (h *headers[B]) term(c condition) *term[B] {
	name := h.names.get(c.name)
	switch {
	case name == nil:
		return nil
	case c.value == anyValue:
		return name.present
	}
	return name.values.get(c.value)
}

// ensureTerm returns the term of c, which the caller must put to use.
func (h *headers[B]) ensureTerm(c condition) *term[B] {
	name, _ := h.names.ensure(c.name)
	if c.value != anyValue {
		t, _ := name.values.ensure(c.value)
		return t
	}
	if name.present == nil {
		name.present = new(term[B])
	}
	return name.present
}

// releaseTerm forgets t, the term of c, if no binding has it any more.
func (h *headers[B]) releaseTerm(c condition, t *term[B]) {
	if t.edges > 0 || !t.anyOf.empty() {
		return
	}
	name := h.names.get(c.name)
	if c.value == anyValue {
		name.present = nil
	} else {
		name.values.delete(c.value)
	}
	if name.present == nil && name.values.empty() {
		h.names.delete(c.name)
	}
}

func (h *headers[B]) Bind(_ string, args wire.Table, b B) {
	conditions, oneIsEnough := conditionsOf(args)
	if oneIsEnough {
		for _, c := range conditions {
			h.ensureTerm(c).anyOf.add(b)
		}
		return
	}
	n := &h.root
	for _, c := range conditions {
		t := h.ensureTerm(c)
		next, added := n.next.ensure(t)
		if added {
			t.edges++
		}
		n = next
	}
	n.bound.add(b)
}

func (h *headers[B]) Unbind(_ string, args wire.Table, b B) {
	conditions, oneIsEnough := conditionsOf(args)
	if !oneIsEnough {
		h.unbindAll(&h.root, conditions, b)
		return
	}
	for _, c := range conditions {
		if t := h.term(c); t != nil {
			t.anyOf.remove(b)
			h.releaseTerm(c, t)
		}
	}
}

// unbindAll removes b from the end of path, prunes the nodes that this leaves
// unused, and reports whether n is one of them. A nil n is not.
func (h *headers[B]) unbindAll(n *allNode[B], path []condition, b B) (unused bool) {
	if n == nil {
		return false
	}
	if len(path) == 0 {
		n.bound.remove(b)
	} else if t := h.term(path[0]); h.unbindAll(n.next.get(t), path[1:], b) {
		n.next.delete(t)
		t.edges--
		h.releaseTerm(path[0], t)
	}
	return n.next.empty() && n.bound.empty()
}

func (h *headers[B]) Match(_ []byte, table wire.Table, out []B) []B {
	if len(table) == 0 || h.names.empty() {
		return h.root.bound.appendTo(out)
	}
	w := h.scratch.get()
	w.meet(h, table)
	out = w.appendAny(w.appendAll(&h.root, out))
	w.names.reset()
	w.met.reset()
	h.scratch.put(w)
	return out
}

// headersWalk is one match in progress.
type headersWalk[B comparable] struct {
	names    set[*headerName[B]] // those seen, since only the first of a name counts
	met      set[*term[B]]
	anyOf    set[B]
	valueKey []byte
}

// meet finds the terms that a message's headers meet.
func (w *headersWalk[B]) meet(h *headers[B], table wire.Table) {
	for nameBytes, f := range table.All() {
		name := lookup(&h.names, nameBytes)
		if name == nil || !w.names.add(name) {
			continue
		}
		if name.present != nil {
			w.met.add(name.present)
		}
		w.valueKey = appendValueKey(w.valueKey[:0], f)
		if t := lookup(&name.values, w.valueKey); t != nil {
			w.met.add(t)
		}
	}
}

// appendAll appends the "all" bindings at and below n whose terms are met. It
// goes through the edges or the met terms, whichever are fewer, so that many
// headers against many bindings cost their sum and not their product.
func (w *headersWalk[B]) appendAll(n *allNode[B], out []B) []B {
	if !n.bound.empty() {
		out = n.bound.appendTo(out)
	}
	switch next := &n.next; {
	case next.many == nil:
		if next.only != nil && w.met.find(next.onlyKey) >= 0 {
			out = w.appendAll(next.only, out)
		}
	case len(w.met.members) <= max(len(next.many), scanLimit):
		for _, t := range w.met.members {
			if child := next.many[t]; child != nil {
				out = w.appendAll(child, out)
			}
		}
	default:
		for t, child := range next.many {
			if w.met.find(t) >= 0 {
				out = w.appendAll(child, out)
			}
		}
	}
	return out
}

// appendAny appends the "any" bindings that have a met term. Repeats need
// weeding out only when more than one term has such bindings.
func (w *headersWalk[B]) appendAny(out []B) []B {
	start, terms := len(out), 0
	for _, t := range w.met.members {
		if !t.anyOf.empty() {
			out = t.anyOf.appendTo(out)
			terms++
		}
	}
	if terms <= 1 {
		return out
	}
	for _, b := range out[start:] {
		w.anyOf.add(b)
	}
	out = w.anyOf.appendTo(out[:start])
	w.anyOf.reset()
	return out
}
