package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestByteOrderMarkDecidesTheEncoding(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":           "é\r\n",
		"UTF-8 with mark": "\xef\xbb\xbfé\r\n",
		"UTF-16LE":        "\xff\xfe\xe9\x00\r\x00\n\x00",
		"UTF-16BE":        "\xfe\xff\x00\xe9\x00\r\x00\n",
	} {
		if text, err := Decode([]byte(data)); err != nil || string(text) != "é\r\n" {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
		if text, err := io.ReadAll(Stream(iotest.OneByteReader(strings.NewReader(data)))); err != nil || string(text) != "é\r\n" {
			t.Errorf("%s, as a stream: got %q, %v", name, text, err)
		}
	}
}

func TestOtherEncodingsAreRefusedByLine(t *testing.T) {
	for name, data := range map[string]string{"Latin-1": "a\ncaf\xe9\n", "UTF-16 without a mark": "\n\x00a\x00"} {
		if _, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), "line 2 is not UTF-8") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
