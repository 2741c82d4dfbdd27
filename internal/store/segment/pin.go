package segment

import (
	"cmp"
	"slices"
)

// Pin returns, in order, an extent for the whole of each file that the manifest
// names. The caller must release each, and until then the file stays.
func (s *Set) Pin() []Extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	var pinned []Extent
	for _, f := range s.files {
		// One without a size was gone before Open: see Abandon and Extent.
		if f.listed && f.size > 0 {
			pinned = append(pinned, Extent{File: f, Size: f.size}.Retain())
		}
	}
	slices.SortFunc(pinned, func(a, b Extent) int { return cmp.Compare(a.File.Number, b.File.Number) })
	return pinned
}
