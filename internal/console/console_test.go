package console

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func ask(method, path string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, r)
	return w
}

// paths returns the address of every file of the build.
func paths(t *testing.T) (all []string) {
	t.Helper()
	err := fs.WalkDir(dist, "dist", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all = append(all, strings.TrimSuffix(strings.TrimPrefix(name, "dist"), ".gz"))
		}
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("the build has %d files: %v", len(all), err)
	}
	return all
}

// What a first visit loads is a part of this, whatever its page and language.
func TestTheWholeConsoleIsUnder300KiB(t *testing.T) {
	total := 0
	for _, path := range paths(t) {
		w := ask("GET", path, "Accept-Encoding", "gzip, br")
		if w.Code != http.StatusOK {
			t.Errorf("%s: status %d", path, w.Code)
		}
		total += w.Body.Len()
	}
	if t.Logf("%d KiB", total>>10); total >= 300<<10 {
		t.Error("that is too much")
	}
}

func TestGzipGoesOnlyToClientsThatAcceptIt(t *testing.T) {
	plain := ask("GET", "/").Body.Bytes()
	if !bytes.HasPrefix(plain, []byte("<!doctype html>")) {
		t.Fatalf("the page begins %.20q", plain)
	}
	for accepted, want := range map[string]bool{"gzip": true, "br, GZIP; q=0.5": true, "gzip;q=0": false, "br": false} {
		w := ask("GET", "/", "Accept-Encoding", accepted)
		body := w.Body.Bytes()
		if got := w.Header().Get("Content-Encoding") == "gzip"; got != want {
			t.Fatalf("%q: gzipped is %t", accepted, got)
		}
		if unzipped, err := gzip.NewReader(w.Body); err == nil {
			body, _ = io.ReadAll(unzipped) // a short read fails below
		}
		if !bytes.Equal(body, plain) || w.Header().Get("Vary") != "Accept-Encoding" {
			t.Errorf("%q: got another page, or one that a cache would mix up: %v", accepted, w.Header())
		}
	}
}

func TestThePageIsCheckedEachTimeAndItsAssetsNever(t *testing.T) {
	page := ask("GET", "/")
	if got := page.Header().Get("Cache-Control"); got != "no-cache" {
		t.Errorf("the page has Cache-Control %q", got)
	}
	if again := ask("GET", "/", "If-None-Match", page.Header().Get("ETag")); again.Code != http.StatusNotModified {
		t.Errorf("an unchanged page has status %d", again.Code)
	}
	named := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(page.Body.String(), -1)
	if len(named) == 0 {
		t.Fatal("the page names no asset")
	}
	for _, match := range named {
		path, relative := strings.CutPrefix(match[1], ".")
		if w := ask("GET", path); !relative || !strings.Contains(w.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: status %d, with %v", match[1], w.Code, w.Header())
		}
	}
}

func TestEveryAnswerHasTheStrictPolicy(t *testing.T) {
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{"GET", "/", http.StatusOK},
		{"HEAD", "/licenses.txt", http.StatusOK},
		{"POST", "/", http.StatusMethodNotAllowed},
		{"GET", "/assets", http.StatusNotFound},
		{"GET", "/assets/gone.js", http.StatusNotFound},
		{"GET", "/index.html.gz", http.StatusNotFound},
		{"GET", "/assets/../index.html", http.StatusNotFound},
	} {
		w := ask(c.method, c.path)
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != c.status || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s %s: status %d, want %d; policy %q", c.method, c.path, w.Code, c.status, policy)
		}
	}
}
