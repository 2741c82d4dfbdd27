package cli

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/version"
)

func TestVersionReportsTheBuild(t *testing.T) {
	for _, word := range []string{"version", "--version"} {
		wantText(t, runCommand(t, nil, word).stdout, "leveret "+version.Number(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	}
	var build version.Build
	brokertest.Must(t, json.Unmarshal([]byte(runCommand(t, nil, "version", "--json").stdout), &build))
	brokertest.Equal(t, "the build", build, version.This())
}

func TestEveryExampleInThePackagedSettingsIsASetting(t *testing.T) {
	text, err := os.ReadFile("../../packaging/leveret.toml")
	brokertest.Must(t, err)
	all := regexp.MustCompile(`(?m)^# ([a-z-]+ = )`).ReplaceAllString(string(text), "$1")
	// The first complaint comes only once every key and value has been read.
	got := runCommand(t, nil, "serve", "--config", savedAs(t, "all.toml", all), "--data-dir", t.TempDir(), "--default-pass", "x", "--tls-cert", "no-such.pem")
	wantText(t, got.stderr, "the TLS certificate: open no-such.pem")
}

func TestServeTellsSystemdThatItIsReady(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("systemd runs only on Linux")
	}
	address := filepath.Join(t.TempDir(), "s")
	systemd, err := net.ListenPacket("unixgram", address)
	brokertest.Must(t, err)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", address)
	serveUntilCleanup(t)
	brokertest.Must(t, systemd.SetDeadline(time.Now().Add(brokertest.Patience)))
	message := make([]byte, 64)
	n, _, err := systemd.ReadFrom(message)
	brokertest.Must(t, err)
	brokertest.Equal(t, "the message", string(message[:n]), "READY=1")
}
