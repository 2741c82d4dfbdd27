package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

// FuzzSettings reads any text as a settings file, and each of its lines as every
// kind of value that a flag takes. It only parses: no command runs.
func FuzzSettings(f *testing.F) {
	packaged, err := os.ReadFile("../../packaging/leveret.toml")
	brokertest.Must(f, err)
	f.Add(string(packaged))
	f.Add("memory-budget = '1.5GB'\nlost-max-age = '7d12h'\nlog-level = 'warn'\ndemo = true\nmax-message-size = 4096\n")
	f.Add("node = 'n0'\npeers = ['n0=mq0:25672', 'n1=mq1:25672']\ncluster-secret = 'long'\ndefault-pass = 'secret'\n")
	f.Add("\xff\xfed\x00e\x00m\x00o\x00=\x001\x00")
	f.Add("data-dir = ['a', 1]\n[tls-cert]\nx = 1979-05-27\n")
	f.Add("16 MiB\n1h30m\n99999d\nx-max-length=5\nk=\"5\"\nk={\"a\":[1.50,null]}\nhttps://ann:s%2Fcret@mq:15671/api")
	path := filepath.Join(f.TempDir(), "leveret.toml")

	f.Fuzz(func(t *testing.T, text string) {
		brokertest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := newParser(grammarFor("serve")).Parse([]string{"serve", "--config", path})
		if err != nil && !strings.Contains(err.Error(), path) && !strings.Contains(err.Error(), "--") {
			t.Fatalf("%q names neither the file nor a setting", err)
		}
		for line := range strings.SplitSeq(text, "\n") {
			checkValue(t, line)
		}
	})
}

func checkValue(t *testing.T, text string) {
	if size := byteSize(0); size.UnmarshalText([]byte(text)) == nil && size < 0 {
		t.Fatalf("%q is a size of %d", text, size)
	}
	if d, err := parseDuration(text); err == nil && d < 0 && text[0] != '-' {
		t.Fatalf("%q is a time of %v", text, d)
	}
	if u, err := parseBrokerURL(text); err == nil {
		again, err := parseBrokerURL(u.String())
		brokertest.Must(t, err)
		brokertest.Equal(t, "the URL, read again", again.String(), u.String())
	}
	// What a listing prints can be given to a command.
	var first, again pairs
	if utf8.ValidString(text) && first.add(text) == nil {
		brokertest.Must(t, again.add(first.String()))
		want, _ := json.Marshal(first)
		got, err := json.Marshal(again)
		brokertest.Must(t, err)
		brokertest.Equal(t, "the pair, read again", string(got), string(want))
	}
}
