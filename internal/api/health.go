package api

import (
	"net/http"
	"strings"
)

func healthRoutes() []route {
	return []route{
		get("/health", anyone, health),
		get("/metrics", monitoring, metrics),
		get("/metrics/per-object", monitoring, metrics),
		get("/metrics/detailed", monitoring, metrics),
	}
}

func health(r *request) error {
	if r.broker.Err() != nil {
		return r.unhealthy("storage has failed")
	}
	if reason := r.server.isolation(); reason != "" {
		return r.unhealthy(reason)
	}
	body := map[string]string{"status": "ok"}
	if alarms := r.broker.Alarms(); len(alarms) > 0 {
		// Consumers are still served, and they are the cure, so this is no failure.
		body["publishers_blocked"] = strings.Join(alarms, ", ")
	}
	return r.reply(body)
}

// isolation is why clients had better use another node of the cluster, or empty.
func (s *server) isolation() string {
	switch n := s.Broker.Cluster(); {
	case n == nil || n.Current():
		return ""
	case n.Number() == 0:
		return "the node has not joined its cluster yet"
	}
	return "the node cannot reach a majority of its cluster"
}

func (r *request) unhealthy(reason string) error {
	return r.replyWith(http.StatusServiceUnavailable, map[string]string{"status": "failed", "reason": reason})
}

func metrics(r *request) error {
	if r.server.Metrics == nil {
		return notFound("this node serves no metrics")
	}
	return r.delegate(r.server.Metrics)
}
