package api

import (
	"errors"
	"net/http"
	"strings"
	"time"
)

func tunnelRoutes() []route { return []route{get("/api/amqp", management, openTunnel)} }

// openTunnel turns the request's connection into an AMQP connection, on which
// only the caller can log in. A page cannot do this: browsers do not let a
// script choose what to upgrade to.
func openTunnel(r *request) error {
	if r.server.AdoptAMQP == nil {
		return notFound("this server does not carry AMQP")
	}
	if r.ProtoMajor != 1 || !strings.EqualFold(r.Header.Get("Upgrade"), "amqp") {
		r.w.Header().Set("Upgrade", "amqp")
		return &failure{http.StatusUpgradeRequired, "upgrade_required", "this needs HTTP/1.1 with 'Upgrade: amqp', which a proxy must pass on"}
	}
	socket, buffered, err := http.NewResponseController(r.w).Hijack()
	if err != nil {
		return err
	}
	r.answered = true
	if buffered.Reader.Buffered() > 0 {
		return errors.Join(errors.New("the client spoke before the upgrade"), socket.Close())
	}
	_ = socket.SetDeadline(time.Time{}) // if it fails, so does the write
	if _, err := socket.Write([]byte("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: amqp\r\n\r\n")); err != nil {
		return errors.Join(err, socket.Close())
	}
	r.server.AdoptAMQP(socket, r.user.Name)
	return nil
}
