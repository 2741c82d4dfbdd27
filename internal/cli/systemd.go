package cli

import (
	"io"
	"log/slog"
	"net"
	"os"
)

// announceReady tells systemd, if that started the broker, that it accepts
// connections, so that the units ordered after it do not start too soon.
func announceReady(log *slog.Logger) {
	address := os.Getenv("NOTIFY_SOCKET")
	if address == "" {
		return
	}
	socket, err := net.Dial("unixgram", address)
	if err == nil {
		defer socket.Close()
		_, err = io.WriteString(socket, "READY=1")
	}
	if err != nil {
		log.Warn("cannot tell systemd that the broker is ready", "error", err)
	}
}
