package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheManualListsExactlyTheSettings(t *testing.T) {
	var listed []string
	table, _, _ := strings.Cut(readPage(t, "docs/settings.md"), "## The data directory")
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllStringSubmatch(table, -1) {
		listed = append(listed, row[1])
	}
	serve, err := kong.Trace(newParser(new(commands)), []string{"serve"})
	if err != nil {
		t.Fatal(err)
	}
	for _, flag := range serve.Selected().Flags {
		if !slices.Contains(listed, flag.Name) {
			t.Errorf("docs/settings.md has no row for %s", flag.Name)
		}
		if variable := "LEVERET_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); !slices.Contains(flag.Envs, variable) {
			t.Errorf("%s does not read %s", flag.Name, variable)
		}
		listed = slices.DeleteFunc(listed, func(name string) bool { return name == flag.Name })
	}
	if len(listed) > 0 {
		t.Errorf("docs/settings.md has %q, which are not settings", listed)
	}
}

func TestTheManualNamesEveryCommand(t *testing.T) {
	page := readPage(t, "docs/cli.md")
	for _, node := range newParser(new(commands)).Model.Children {
		if !node.Hidden && !strings.Contains(page, "`"+node.Name+"`") {
			t.Errorf("docs/cli.md does not name leveret %s", node.Name)
		}
	}
}

func TestTheManualsCommandLinesParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	checked := 0
	for _, path := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readPage(t, path[len("../../"):]), -1) {
			checked += checkExamples(t, strings.ReplaceAll(block[1], "\\\n", " "))
		}
	}
	if checked == 0 {
		t.Error("none was found")
	}
}
