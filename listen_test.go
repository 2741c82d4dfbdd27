package leveret

import "testing"

func TestSocketsAreSharedByOpenFilesAndMemory(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		files                  int
		memory                 int64
		strangers, connections int
	}{
		{766, 1024 * mib, 95, 288}, // the broker's own are half
		{768, 1024 * mib, 96, 288},
		{770, 1024 * mib, 96, 290}, // and never more than 384
		{1024, 80 * mib, 160, 480}, // a quarter of the sockets
		{1024, 81 * mib, 160, 480},
		{1024, 80*mib - 1, 159, 481}, // one for each 512 KiB
	} {
		if strangers, connections := shareSockets(c.files, c.memory); strangers != c.strangers || connections != c.connections {
			t.Errorf("%+v: there is room for %d strangers and %d connections", c, strangers, connections)
		}
	}
}
