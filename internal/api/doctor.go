package api

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/doctor"
)

func doctorRoutes() []route {
	return []route{get("/api/doctor", management, examine), get("/api/doctor/{vhost}", management, examine)}
}

func examine(r *request) error {
	q := r.query()
	unackedFor := time.Duration(q.number("unacked_for", 1, math.MaxInt32, 0)) * time.Millisecond
	if q.err != nil {
		return q.err
	}
	report, err := doctor.Examine(r.Context(), r.broker, r.server.Stats, doctor.Options{
		User: r.user.Name, Monitor: r.is(monitoring), VHosts: r.vhosts(), Node: r.server.Node, UnackedFor: unackedFor,
	})
	if err != nil {
		return err
	}
	return r.reply(report)
}
