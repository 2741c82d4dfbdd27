package cli

import (
	"bytes"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// byteSize is a number of bytes, written with or without a unit.
type byteSize int64

// UnmarshalText reads 200, 4KiB, 16 MiB or 1.5GB.
func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// A comma is a decimal point to some and a separator to others.
	if err != nil || n > math.MaxInt64 || bytes.ContainsRune(text, ',') {
		return fmt.Errorf("%q is not a size such as 200, 4KiB or 1.5GB", text)
	}
	*s = byteSize(n)
	return nil
}
