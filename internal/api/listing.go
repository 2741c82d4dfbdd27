package api

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
)

// A listing is filtered, ordered and cut to a page as bare items. Only those
// that are shown become objects, and those go out one by one.
type listing[T any] struct {
	// items are in their natural order, and are not changed.
	items []T
	// name is what the filter looks at, for items[i].
	name func(i int) string
	show func(*view, T) object
	// rank, if not nil, is a quick way to sort by some keys. It returns the
	// indexes of the first n items, or false for a key that it does not know.
	rank func(items []T, key string, reverse bool, n int) ([]int, bool)
	// beside, if not empty, is fields that go beside the items. The answer then has
	// the form of a page even if none is asked for.
	beside object
}

// listObjects answers with a listing that is small enough to be built whole.
func listObjects(r *request, objects []object) error {
	return listing[object]{
		items: objects, show: func(_ *view, o object) object { return o },
		name: func(i int) string { name, _ := objects[i]["name"].(string); return name },
	}.answer(r)
}

func (l listing[T]) answer(r *request) error {
	q := r.query()
	v := r.viewOf(q)
	page, size := q.number("page", 1, math.MaxInt32, 0), q.number("page_size", 1, maxPageSize, defaultPageSize)
	key, reverse, isPattern := q.text("sort"), q.flag("sort_reverse"), q.flag("use_regex")
	if q.err != nil {
		return q.err
	}
	items, err := l.filter(r, q.text("name"), isPattern)
	if err != nil {
		return err
	}
	from, to, head, tail := 0, len(items), "[", "]\n"
	if page == 0 && len(l.beside) > 0 {
		page, size = 1, max(len(items), 1)
	}
	if page > 0 {
		pages := (len(items) + size - 1) / size
		if page > max(pages, 1) {
			return &failure{http.StatusBadRequest, "page_out_of_range", fmt.Sprintf("there is no page %d of %d items at %d a page", page, len(items), size)}
		}
		from, to = (page-1)*size, min(page*size, len(items))
		head, tail = fmt.Sprintf(`{"filtered_count":%d,"item_count":%d,"page":%d,"page_count":%d,"page_size":%d,"total_count":%d,"items":[`,
			len(items), to-from, page, pages, size, len(l.items)), "]}\n"
	}
	if len(l.beside) > 0 {
		fields, err := json.Marshal(l.beside)
		if err != nil {
			return err
		}
		head = string(fields[:len(fields)-1]) + "," + head[1:]
	}
	index := l.order(v, items, key, reverse, to)

	out := bufio.NewWriterSize(r.begin(http.StatusOK, "application/json"), 32<<10)
	encoder := json.NewEncoder(out)
	_, _ = out.WriteString(head) // Flush reports it
	for i := from; i < to; i++ {
		if i > from {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(v.columns.pick(l.show(v, items[index(i)]))); err != nil {
			return err
		}
	}
	_, _ = out.WriteString(tail)
	return out.Flush()
}

func (l listing[T]) filter(r *request, text string, isPattern bool) (kept []T, err error) {
	if text == "" {
		return l.items, nil
	}
	f, err := newNameFilter(r.Context(), text, isPattern)
	for i := 0; err == nil && i < len(l.items); i++ {
		var matches bool
		if matches, err = f(l.name(i)); matches {
			kept = append(kept, l.items[i])
		}
	}
	return kept, err
}

// order returns the index of the item at each of the first n places.
func (l listing[T]) order(v *view, items []T, key string, reverse bool, n int) func(place int) int {
	if key == "" {
		if reverse {
			return func(place int) int { return len(items) - 1 - place }
		}
		return func(place int) int { return place }
	}
	var indexes []int
	ranked := false
	if l.rank != nil {
		indexes, ranked = l.rank(items, key, reverse, n)
	}
	if !ranked {
		indexes = l.sort(*v, items, key, reverse)
	}
	return func(place int) int { return indexes[place] }
}

// sort orders items by any field, or by several with commas between.
func (l listing[T]) sort(v view, items []T, key string, reverse bool) []int {
	v.columns, v.ranges = parseColumns(key), ranges{}
	paths := strings.Split(key, ",")
	indexes, keys := make([]int, len(items)), make([][]sortKey, len(items))
	for i, item := range items {
		indexes[i] = i
		o := l.show(&v, item)
		for _, path := range paths {
			keys[i] = append(keys[i], sortKeyOf(o, path))
		}
	}
	slices.SortFunc(indexes, func(i, j int) int {
		c := slices.CompareFunc(keys[i], keys[j], func(a, b sortKey) int {
			return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
		})
		if reverse {
			c = -c
		}
		return cmp.Or(c, i-j)
	})
	return indexes
}

// sortKey is a field's value. One that is absent sorts as zero does.
type sortKey struct {
	number float64
	text   string
}

func sortKeyOf(value any, path string) sortKey {
	for name := range strings.SplitSeq(path, ".") {
		value = fieldsOf(value)[name]
	}
	return keyOf(value)
}

// numberOf returns a number of any type, or 0.
func numberOf(value any) float64 { return keyOf(value).number }

func keyOf(value any) sortKey {
	if n, decoded := value.(json.Number); decoded {
		value, _ = n.Float64() // it has been one
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return sortKey{number: float64(v.Int())}
	case v.CanUint():
		return sortKey{number: float64(v.Uint())}
	case v.CanFloat():
		return sortKey{number: v.Float()}
	case v.IsValid():
		return sortKey{text: fmt.Sprint(value)}
	}
	return sortKey{}
}
