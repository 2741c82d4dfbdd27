//go:build !unix

package leveret

import "math"

// openFileLimit is as good as none where sockets and files are handles.
func openFileLimit() int { return math.MaxInt32 }
