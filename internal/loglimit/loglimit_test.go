package loglimit

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodIsCountedAndHidesNoOtherMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		log := New(slog.New(slog.NewTextHandler(&text, nil)))
		for i := range burst + 7 {
			log.With("client", i).Warn("flood")
		}
		ForHTTP(log).Println("rare\nlevel=ERROR")
		time.Sleep(interval)
		log.Warn("flood")
		log.Warn("flood")

		lines := strings.Split(strings.TrimSpace(text.String()), "\n")
		if len(lines) != burst+2 || !strings.HasSuffix(lines[burst], `cause="rare\nlevel=ERROR"`) || !strings.HasSuffix(lines[burst+1], "msg=flood left_out=7") {
			t.Errorf("the log is:\n%s", text.String())
		}
	})
}
