package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// list prints the array at path, in bounded memory: under --json as it came,
// with an element on each line, and otherwise as a table.
func list[T any](ctx context.Context, api *client, out *output, path string, headings []string, row func(T) []string) error {
	return listing[T]{path: path, headings: headings, row: row}.print(ctx, api, out)
}

// listing is list with a filter.
type listing[T any] struct {
	path     string
	headings []string
	row      func(T) []string
	keep     func(T) bool // nil keeps all
}

func (l listing[T]) print(ctx context.Context, api *client, out *output) error {
	if out.json {
		return l.printJSON(ctx, api, out)
	}
	t := out.table(l.headings...)
	err := each(ctx, api, l.path, func(element T) error {
		if l.keep == nil || l.keep(element) {
			t.row(l.row(element)...)
		}
		return t.err
	})
	if err != nil {
		return err
	}
	return t.flush()
}

func (l listing[T]) printJSON(ctx context.Context, api *client, out *output) error {
	w := bufio.NewWriter(out.Out)
	before, end := "[\n", "[]\n"
	err := each(ctx, api, l.path, func(raw json.RawMessage) error {
		if l.keep != nil {
			var element T
			if err := json.Unmarshal(raw, &element); err != nil || !l.keep(element) {
				return api.unreadable(err)
			}
		}
		_, err := fmt.Fprintf(printableJSON{w}, "%s%s", before, raw)
		before, end = ",\n", "\n]\n"
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprint(w, end)
	return w.Flush()
}

// scope is the flag of a listing of things that belong to a vhost.
type scope struct {
	AllVHosts bool `name:"all-vhosts" short:"A" help:"List those of every vhost."`
}

// resident is embedded in what the API says of something in a vhost.
type resident struct {
	VHost string `json:"vhost"`
}

func (r resident) home() string { return r.VHost }

// listIn prints a listing whose path is that of one vhost, or for --all-vhosts
// the one at everywhere, with a column for the vhost.
func listIn[T interface{ home() string }](ctx context.Context, api *client, out *output, s scope, everywhere string, l listing[T]) error {
	if row := l.row; s.AllVHosts {
		l.path, l.headings = everywhere, slices.Insert(l.headings, 0, "VHOST")
		l.row = func(element T) []string { return slices.Insert(row(element), 0, element.home()) }
	}
	return l.print(ctx, api, out)
}

// nameFilter is the flag of a listing that can be long.
type nameFilter struct {
	Match *regexp.Regexp `short:"m" placeholder:"REGEXP" help:"List only the names that match."`
}

// matching returns the filter of a listing, given how to find an element's name.
func matching[T any](f nameFilter, name func(T) string) func(T) bool {
	if f.Match == nil {
		return nil
	}
	return func(element T) bool { return f.Match.MatchString(name(element)) }
}
