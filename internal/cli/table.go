package cli

import (
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	// tableBlock is how many rows a table holds before it prints them. Columns
	// can only widen from one block to the next.
	tableBlock = 2000
	// widestColumn keeps one long cell from pushing every row off the screen.
	widestColumn = 80
	columnGap    = 2
)

// table aligns rows by how wide they look on a terminal, which text/tabwriter
// does not know for Chinese.
type table struct {
	w      io.Writer
	right  map[int]bool
	widths []int
	rows   [][]string
	err    error // the first failed write
}

// table begins a table, which must be flushed. A heading that begins with ">"
// aligns its column to the right, as numbers want. There may be no headings.
func (o *output) table(headings ...string) *table {
	t := &table{w: o.Out, right: map[int]bool{}}
	if len(headings) > 0 {
		cells := make([]string, len(headings))
		for i, heading := range headings {
			cells[i], t.right[i] = strings.CutPrefix(heading, ">")
		}
		t.row(cells...)
	}
	return t
}

// row adds a row of any text, and keeps the slice.
func (t *table) row(cells ...string) {
	for i := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		cells[i] = printable(cells[i])
		if width := displayWidth(cells[i]); width <= widestColumn {
			t.widths[i] = max(t.widths[i], width)
		}
	}
	if t.rows = append(t.rows, cells); len(t.rows) == tableBlock {
		t.err = t.flush()
	}
}

// flush prints the rows that are waiting, and returns the first error of any write.
func (t *table) flush() error {
	var b strings.Builder
	for _, cells := range t.rows {
		owed := 0 // spaces, written only if something follows them
		for i, cell := range cells {
			padding := max(t.widths[i]-displayWidth(cell), 0)
			if t.right[i] {
				owed, padding = owed+padding, 0
			}
			if cell != "" {
				b.WriteString(strings.Repeat(" ", owed))
				b.WriteString(cell)
				owed = 0
			}
			owed += padding + columnGap
		}
		b.WriteByte('\n')
	}
	t.rows = t.rows[:0]
	if t.err == nil {
		_, t.err = io.WriteString(t.w, b.String())
	}
	return t.err
}

func displayWidth(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return uniseg.StringWidth(text)
	}
	return len(text)
}
