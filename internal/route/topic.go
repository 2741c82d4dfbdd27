package route

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/wire"
)

// topic matches patterns of dot-separated words, in which * stands for one word
// and # for any number. It is a trie with an edge for each word of a pattern.
//
// A match enters each # node at most once, at the earliest word of the key from
// which it can be reached. Nothing is lost by that: the # can swallow whatever
// lies between there and any later entry. Every other node lies a fixed number
// of words below its nearest #, so it is tried at most once for each word of the
// key and meets the key's end at most once. Hence no binding is reported twice,
// and the worst case is nodes × words, where plain backtracking is exponential
// in the number of #.
type topic[B comparable] struct {
	root    topicNode[B]
	scratch pool[set[*topicNode[B]]]
}

// topicNode is the end of a prefix of patterns. Only the root can be unused.
type topicNode[B comparable] struct {
	words      index[string, topicNode[B]]
	star, hash *topicNode[B]
	bound      set[B] // the bindings whose pattern ends here
}

func (n *topicNode[B]) leaf() bool { return n.words.empty() && n.star == nil && n.hash == nil }

// wildcard returns the edge for a word of a pattern, or nil if it is plain text.
func (n *topicNode[B]) wildcard(word string) **topicNode[B] {
	switch word {
	case "*":
		return &n.star
	case "#":
		return &n.hash
	}
	return nil
}

// patternWords splits a binding key. The empty key has no words, but others can
// have empty ones.
func patternWords(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func (t *topic[B]) Bind(key string, _ wire.Table, b B) {
	n := &t.root
	for _, word := range patternWords(key) {
		edge := n.wildcard(word)
		if edge == nil {
			n, _ = n.words.ensure(word)
			continue
		}
		if *edge == nil {
			*edge = new(topicNode[B])
		}
		n = *edge
	}
	n.bound.add(b)
}

func (t *topic[B]) Unbind(key string, _ wire.Table, b B) { t.root.unbind(patternWords(key), b) }

// unbind removes b from the end of path, prunes the nodes that this leaves
// unused, and reports whether n is one of them. A nil n is not.
func (n *topicNode[B]) unbind(path []string, b B) (unused bool) {
	if n == nil {
		return false
	}
	if len(path) == 0 {
		n.bound.remove(b)
	} else if edge := n.wildcard(path[0]); edge != nil {
		if (*edge).unbind(path[1:], b) {
			*edge = nil
		}
	} else if n.words.get(path[0]).unbind(path[1:], b) {
		n.words.delete(path[0])
	}
	return n.leaf() && n.bound.empty()
}

func (t *topic[B]) Match(key []byte, _ wire.Table, out []B) []B {
	w := topicWalk[B]{topic: t, key: key, out: out}
	at := 0
	if len(key) == 0 {
		at = 1
	}
	w.visit(&t.root, at, false)
	if w.entered != nil {
		w.entered.reset()
		t.scratch.put(w.entered)
	}
	return w.out
}

// topicWalk is one match in progress. A place in the key is the offset at which
// a word starts, or len(key)+1 when no word is left.
type topicWalk[B comparable] struct {
	topic *topic[B]
	key   []byte
	out   []B
	// entered has the # nodes entered so far that lie below another #; only
	// those can be reached twice. Few tables have any, so it is borrowed late.
	entered *set[*topicNode[B]]
}

// wordEnd returns where the word that starts at the given place ends.
func (w *topicWalk[B]) wordEnd(at int) int {
	key := w.key
	for at < len(key) && key[at] != '.' {
		at++
	}
	return at
}

// visit matches what lies at and below n against the key from a place on.
func (w *topicWalk[B]) visit(n *topicNode[B], at int, belowHash bool) {
	for n != nil {
		if n.hash != nil && (!belowHash || w.firstEntry(n.hash)) {
			w.enterHash(n.hash, at)
		}
		if at > len(w.key) {
			w.out = n.bound.appendTo(w.out)
			return
		}
		end := w.wordEnd(at)
		next := lookup(&n.words, w.key[at:end])
		if next == nil {
			next = n.star
		} else if n.star != nil {
			w.visit(n.star, end+1, belowHash)
		}
		n, at = next, end+1
	}
}

// enterHash lets the # node n swallow no words, then one, and so on to all.
func (w *topicWalk[B]) enterHash(n *topicNode[B], at int) {
	if n.leaf() {
		w.out = n.bound.appendTo(w.out)
		return
	}
	for ; at <= len(w.key); at = w.wordEnd(at) + 1 {
		w.visit(n, at, true)
	}
	w.visit(n, at, true)
}

func (w *topicWalk[B]) firstEntry(n *topicNode[B]) bool {
	if w.entered == nil {
		w.entered = w.topic.scratch.get()
	}
	return w.entered.add(n)
}
