package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommittedCodecIsWhatTheTableGenerates(t *testing.T) {
	files, err := generate(protocolTable)
	if err != nil {
		t.Fatal(err)
	}
	committed, err := filepath.Glob("../*_gen.go")
	if err != nil || len(committed) != len(files) {
		t.Fatalf("found %v (%v), want %d files", committed, err, len(files))
	}
	for _, path := range committed {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")), files[filepath.Base(path)]) {
			t.Errorf("%s is stale: run go generate ./internal/wire", path)
		}
	}
}

func TestMistakeInTheTableIsReportedWithItsLine(t *testing.T) {
	for table, want := range map[string]string{
		"class a":                          ":1: a class needs a name and an id",
		"class a 70000":                    ":1: id of a",
		"method m 1":                       ":1: method outside a class",
		"class a 1\nf:bit":                 ":2: fields outside a method",
		"class a 1\nmethod m 1\nf:integer": `:3: field f has unknown type "integer"`,
	} {
		if _, err := generate(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", table, err, want)
		}
	}
}
