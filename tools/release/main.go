// Command release builds what a release consists of: a static binary for each
// platform, a Debian package for each Linux one, and their checksums.
//
//	go run ./tools/release [-version 1.2.3] [-out dist] [-targets linux/amd64,...]
//
// It runs from the root of a checkout, and needs only Go. The same commit and the
// same Go give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/leveret-mq/leveret/internal/version"
)

const (
	allTargets   = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
	versionVar   = "github.com/leveret-mq/leveret/internal/version.number"
	packagingDir = "packaging"
	command      = "./cmd/leveret"
)

var semantic = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)

// release is one run.
type release struct {
	version, out string
	// completions is a directory with a script for each shell, once one is needed.
	completions string
	sums        bytes.Buffer
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", version.Number(), "the version to build, such as 1.2.3 or 1.2.3-rc.1")
	flag.StringVar(&r.out, "out", "dist", "where to put the files")
	targets := flag.String("targets", allTargets, "the platforms to build for")
	flag.Parse()
	if err := r.run(strings.Split(*targets, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r *release) run(targets []string) (err error) {
	if r.version = strings.TrimPrefix(r.version, "v"); !semantic.MatchString(r.version) {
		return fmt.Errorf("-version: %q is not a version such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	if _, err := os.Stat(filepath.Join(packagingDir, "nfpm.yaml")); err != nil {
		return errors.New("run this from the root of a checkout")
	}
	if r.out, err = filepath.Abs(r.out); err != nil {
		return err
	}
	defer func() { os.RemoveAll(r.completions) }()
	for _, target := range targets {
		system, arch, ok := strings.Cut(target, "/")
		if !ok {
			return fmt.Errorf("-targets: %q is not one such as linux/amd64", target)
		}
		binary, err := r.build(system, arch)
		if err == nil && system == "linux" {
			err = r.pack(binary, arch)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), r.sums.Bytes(), 0o644)
}

func (r *release) build(system, arch string) (path string, err error) {
	path = filepath.Join(r.out, fmt.Sprintf("leveret_%s_%s_%s", r.version, system, arch))
	if system == "windows" {
		path += ".exe"
	}
	_, err = goCommand([]string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch},
		"build", "-trimpath", "-buildvcs=auto", "-ldflags", "-s -w -X "+versionVar+"="+r.version, "-o", path, command)
	if err != nil {
		return "", err
	}
	return path, r.record(path)
}

// pack makes the Debian package of a binary.
func (r *release) pack(binary, arch string) error {
	if err := r.writeCompletions(); err != nil {
		return err
	}
	env := []string{"VERSION=" + r.version, "ARCH=" + arch, "BINARY=" + binary, "COMPLETIONS=" + r.completions}
	// Outside a git checkout, the files in the package bear the present time.
	if committed, err := exec.Command("git", "log", "-1", "--format=%ct").Output(); err == nil {
		env = append(env, "SOURCE_DATE_EPOCH="+string(bytes.TrimSpace(committed)))
	}
	path := filepath.Join(r.out, fmt.Sprintf("leveret_%s_%s.deb", r.version, arch))
	if _, err := goCommand(env, "-C", packagingDir, "tool", "nfpm", "package", "--packager", "deb", "--target", path); err != nil {
		return err
	}
	return r.record(path)
}

func (r *release) writeCompletions() (err error) {
	if r.completions != "" {
		return nil
	}
	if r.completions, err = os.MkdirTemp("", "leveret-completions"); err != nil {
		return err
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		script, err := goCommand([]string{"CGO_ENABLED=0"}, "run", "-trimpath", command, "completion", shell)
		if err == nil {
			err = os.WriteFile(filepath.Join(r.completions, shell), script, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// record adds a finished file to the checksums.
func (r *release) record(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fmt.Fprintf(&r.sums, "%x  %s\n", sha256.Sum256(data), filepath.Base(path))
	fmt.Println(path)
	return nil
}

// goCommand runs go with more variables, and returns its standard output.
func goCommand(env []string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return output, nil
}
