package api

import (
	"cmp"
	"net/url"
	"strings"
)

// router is a tree of path segments. http.ServeMux will not do: it takes a
// segment that is %2F, the default vhost, for a trailing slash, and it redirects
// paths with the names "." and "..".
type router struct {
	literals map[string]*router
	wildcard *router
	methods  map[string]*route
}

func newRouter(table []route) *router {
	root := new(router)
	for i, r := range table {
		at := root
		for _, segment := range r.segments() {
			at = at.grow(segment)
		}
		if at.methods[r.method] != nil {
			panic("api: two routes for " + r.method + " " + r.pattern)
		}
		if at.methods == nil {
			at.methods = map[string]*route{}
		}
		at.methods[r.method] = &table[i]
	}
	return root
}

func (r *route) segments() []string { return strings.Split(r.pattern[1:], "/") }

func (n *router) grow(segment string) *router {
	if strings.HasPrefix(segment, "{") {
		n.wildcard = cmp.Or(n.wildcard, new(router))
		return n.wildcard
	}
	if n.literals == nil {
		n.literals = map[string]*router{}
	}
	n.literals[segment] = cmp.Or(n.literals[segment], new(router))
	return n.literals[segment]
}

// find returns the routes of a path by method, or nil. A literal segment is
// preferred to a wildcard.
func (n *router) find(path []string) map[string]*route {
	if n == nil {
		return nil
	}
	if len(path) == 0 {
		return n.methods
	}
	if methods := n.literals[path[0]].find(path[1:]); methods != nil {
		return methods
	}
	return n.wildcard.find(path[1:])
}

// splitPath returns a URL's segments, each unescaped once. As in RabbitMQ, a
// trailing slash means nothing.
func splitPath(u *url.URL) []string {
	// EscapedPath alone would lose a %2F that stands beside unescaped Chinese.
	raw := strings.TrimSuffix(cmp.Or(u.RawPath, u.EscapedPath()), "/")
	segments := strings.Split(raw, "/")[1:]
	for i, s := range segments {
		segments[i], _ = url.PathUnescape(s) // net/http has refused a malformed path
	}
	return segments
}

// PathOf joins names into a path, escaping each.
func PathOf(segments ...string) string {
	var path strings.Builder
	for _, s := range segments {
		if s = url.PathEscape(s); s == "." || s == ".." {
			s = strings.Repeat("%2E", len(s))
		}
		path.WriteString("/" + s)
	}
	return path.String()
}
