// Package console serves the web console: a page that runs in the browser and
// speaks to the broker through the public HTTP API alone.
//
// Its source is in web. What `npm run build` makes of that is committed in dist,
// so that building the broker needs nothing but Go. Text is stored there gzipped,
// and is sent as it is stored.
package console

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:embed dist
var dist embed.FS

// guards go with every answer. The page may load and call its own origin and
// nothing else, has no inline script or style, cannot be framed, and by Trusted
// Types cannot turn a string into markup even if its own code tried to.
var guards = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

// contentTypes stands in for package mime, whose answers depend on the machine.
var contentTypes = map[string]string{
	".css":   "text/css; charset=utf-8",
	".html":  "text/html; charset=utf-8",
	".js":    "text/javascript; charset=utf-8",
	".svg":   "image/svg+xml",
	".txt":   "text/plain; charset=utf-8",
	".woff2": "font/woff2",
}

// Handler serves the console's files. They hold no secret, so it needs no login.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	for name, value := range guards {
		header.Set(name, value)
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "The console's files can only be read. The API is under /api.", http.StatusMethodNotAllowed)
		return
	}
	name := r.URL.Path
	if name == "/" {
		name = "/index.html"
	}
	contentType, known := contentTypes[path.Ext(name)]
	body, gzipped, err := load("dist"+name, acceptsGzip(r))
	if !known || err != nil {
		http.Error(w, "There is no such page. The console is at /, and the API is under /api.", http.StatusNotFound)
		return
	}
	// An asset's name holds a hash of its content, so it is good for ever. The
	// page that names the assets is checked each time.
	if strings.HasPrefix(name, "/assets/") {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	} else {
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(body)))
	}
	if gzipped {
		header.Set("Content-Encoding", "gzip")
	}
	header.Set("Content-Type", contentType)
	header.Set("Vary", "Accept-Encoding")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

// loaded has each file that has been asked for, so that any number of slow
// clients share one copy.
var loaded sync.Map // of variant to file

type variant struct {
	name     string
	wantGzip bool
}

type file struct {
	body    []byte
	gzipped bool
}

// load returns a file, gzipped if it is stored so and that is wanted.
func load(name string, wantGzip bool) (body []byte, gzipped bool, err error) {
	key := variant{name, wantGzip}
	found, ok := loaded.Load(key)
	if !ok {
		if body, gzipped, err = read(name, wantGzip); err != nil {
			return nil, false, err
		}
		found, _ = loaded.LoadOrStore(key, file{body, gzipped})
	}
	return found.(file).body, found.(file).gzipped, nil
}

func read(name string, wantGzip bool) (body []byte, gzipped bool, err error) {
	if body, err = fs.ReadFile(dist, name+".gz"); err != nil {
		body, err = fs.ReadFile(dist, name)
		return body, false, err
	}
	if wantGzip {
		return body, true, nil
	}
	plain, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		body, err = io.ReadAll(plain)
	}
	return body, false, err
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, weight, _ := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q="); strings.EqualFold(coding, "gzip") {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}
