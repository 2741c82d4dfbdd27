// Package manual checks that the README and the pages under docs hold together.
package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	root = os.DirFS("../..")

	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	link         = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(page string) (string, error) {
	text, err := fs.ReadFile(root, page)
	return codeBlock.ReplaceAllString(string(text), ""), err
}

func hasAnchor(page, anchor string) bool {
	text, _ := prose(page)
	for _, h := range heading.FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkResolvesAndTheReadmeLinksEveryPage(t *testing.T) {
	pages, _ := fs.Glob(root, "docs/*.md")
	linked := map[string]bool{}
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		text, err := prose(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, l := range link.FindAllStringSubmatch(text, -1) {
			target := page
			if l[1] != "" {
				target = path.Join(path.Dir(page), l[1])
			}
			if _, err := fs.Stat(root, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if l[2] != "" && !hasAnchor(target, l[2]) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, l[2], target)
			}
			linked[target] = linked[target] || page == "README.md"
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}
