// Package test_test holds the checks on the project as a whole.
package test_test

import (
	"errors"
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/leveret-mq/leveret"

// layers lists the packages from the top down. A package may import only those
// of later layers. An entry covers the packages beneath it, which may import one
// another.
var layers = [][]string{
	{"cmd", "tools", "test", "examples"},
	{"internal/cli"},
	{"internal/brokertest", "leverettest"},
	{"."},
	{"internal/amqp", "internal/api", "internal/console"},
	{"internal/doctor", "internal/backup", "internal/check", "internal/definitions"},
	{"internal/metrics", "internal/explain"},
	{"internal/stats"},
	{"internal/broker"},
	{"internal/cluster"},
	{"internal/topology"},
	{"internal/queue"},
	{"internal/route"},
	{"internal/store"},
}

// leaves stand beside the layers. Any layer may import them, and each imports
// only what is listed.
var leaves = map[string][]string{
	"client":            nil,
	"internal/buffer":   nil,
	"internal/certs":    {"internal/textfile"},
	"internal/clock":    nil,
	"internal/demo":     nil,
	"internal/lobby":    nil,
	"internal/loglimit": nil,
	"internal/message":  {"internal/buffer", "internal/wire"},
	"internal/password": nil,
	"internal/perf":     {"internal/wire"},
	"internal/testport": nil,
	"internal/textfile": nil,
	"internal/version":  nil,
	"internal/wake":     nil,
	"internal/wire":     nil,
}

// place returns the entry that covers a package, and its layer. A leaf is below all layers.
func place(pkg string) (entry string, layer int) {
	covers := func(entry string) bool { return pkg == entry || strings.HasPrefix(pkg, entry+"/") }
	for i, entries := range layers {
		if at := slices.IndexFunc(entries, covers); at >= 0 {
			return entries[at], i
		}
	}
	for leaf := range leaves {
		if covers(leaf) {
			return leaf, len(layers)
		}
	}
	return "", 0
}

func TestImportsPointDown(t *testing.T) {
	all := projectImports(t)
	if !slices.Contains(all["internal/broker"], "internal/queue") {
		t.Fatalf("the imports were not found: %v", all)
	}
	for pkg, imports := range all {
		from, fromLayer := place(pkg)
		if from == "" {
			t.Errorf("%s is in neither layers nor leaves", pkg)
			continue
		}
		for _, imported := range imports {
			to, toLayer := place(imported)
			if to != "" && to != from && toLayer <= fromLayer && !slices.Contains(leaves[from], to) {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
}

// projectImports returns the project's packages, each with those of them that it
// imports on any platform. Tests may import what they like.
func projectImports(t *testing.T) map[string][]string {
	const root = ".."
	context, all := build.Default, map[string][]string{}
	context.UseAllFiles = true
	err := filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name == "node_modules" || name == "testdata" || name[0] == '.' && dir != root {
			return fs.SkipDir
		}
		pkg, err := context.ImportDir(dir, 0)
		if _, empty := errors.AsType[*build.NoGoError](err); empty {
			return nil
		}
		name, relErr := filepath.Rel(root, dir)
		var imports []string
		for _, imported := range pkg.Imports {
			if imported == module {
				imports = append(imports, ".")
			} else if within, ok := strings.CutPrefix(imported, module+"/"); ok {
				imports = append(imports, within)
			}
		}
		all[filepath.ToSlash(name)] = imports
		return errors.Join(err, relErr)
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
