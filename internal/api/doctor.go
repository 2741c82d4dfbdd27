package api

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/doctor"
	"github.com/leveret-mq/leveret/internal/topology"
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
	o := doctor.Options{User: r.user.Name, Monitor: r.is(monitoring), VHosts: r.vhosts(), Node: r.server.Node, UnackedFor: unackedFor, OwnOnly: r.relayed}
	if r.leadsSurvey() {
		count := r.exchangeCounter()
		o.Published = func(x *topology.Exchange) topology.ExchangeStats { return count(x).ExchangeStats }
		o.Others = gather[doctor.Report](r)
	}
	report, err := doctor.Examine(r.Context(), r.broker, r.server.Stats, o)
	if err != nil {
		return err
	}
	return r.reply(report)
}
