package api

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/topology"
)

func checkRoutes() []route {
	const checks = "/api/health/checks/"
	return []route{
		get(checks+"alarms", management, checkAlarms),
		get(checks+"local-alarms", management, checkLocalAlarms),
		get(checks+"certificate-expiration/{within}/{unit}", management, checkCertificates),
		get(checks+"port-listener/{port}", management, checkPort),
		get(checks+"protocol-listener/{protocols}", management, checkProtocols),
		get(checks+"node-is-quorum-critical", management, checkQuorumCritical).reaching(monitoredVHost),
		// A vhost has no life of its own, so each of these asks only whether the node serves.
		get(checks+"virtual-hosts", management, checkServing),
		get(checks+"is-in-service", management, checkServing),
		get(checks+"ready-to-serve-clients", management, checkServing),
		get("/api/healthchecks/node", management, checkServing),
		get("/api/aliveness-test/{vhost}", management, checkAliveness),
	}
}

// verdict answers a check, which has failed if there is a reason.
func (r *request) verdict(reason string, details object) error {
	if r.broker.Err() != nil {
		reason = "storage has failed"
	}
	if details["status"] = "ok"; reason == "" {
		return r.reply(details)
	}
	details["status"], details["reason"] = "failed", reason
	return r.replyWith(http.StatusServiceUnavailable, details)
}

func checkServing(r *request) error { return r.verdict(r.server.isolation(), object{}) }

// checkAliveness sends no message, and neither does RabbitMQ 4.
func checkAliveness(r *request) error {
	if _, err := r.visit(); err != nil {
		return err
	}
	return checkServing(r)
}

var alarmResources = map[string]string{broker.AlarmMemory: "memory", broker.AlarmDisk: "disk", broker.AlarmForced: "forced"}

func checkAlarms(r *request) error {
	var others []object
	if s := r.server.clusterStatus(); s != nil {
		for _, n := range s.Nodes {
			if n.Name != s.Self && n.Alarm != "" {
				others = append(others, object{"node": n.Name, "resource": alarmResources[n.Alarm]})
			}
		}
	}
	return r.judgeAlarms(others)
}

func checkLocalAlarms(r *request) error { return r.judgeAlarms(nil) }

// judgeAlarms fails if there are any, or this node has its own.
func (r *request) judgeAlarms(alarms []object) error {
	for _, reason := range r.broker.Alarms() {
		if resource, own := alarmResources[reason]; own {
			alarms = append(alarms, object{"node": r.server.Node, "resource": resource})
		}
	}
	if alarms == nil {
		return checkServing(r)
	}
	return r.verdict("There are alarms in effect", object{"alarms": alarms})
}

// checkQuorumCritical fails if stopping this node would stop the cluster, or a
// quorum queue. As in RabbitMQ it passes on the only node, where nothing else can be expected.
func checkQuorumCritical(r *request) error {
	s := r.server.clusterStatus()
	if s == nil || !s.Current || len(s.Topology.Replicas) == 1 {
		return checkServing(r)
	}
	var critical []*topology.Queue
	for _, h := range s.Census(r.vhosts()) {
		if g := s.Group(h.Group); g != nil && g.Needs(s.Self) {
			critical = append(critical, h.Queues...)
		}
	}
	slices.SortFunc(critical, byVHostAndName)
	queues := []object{}
	for _, q := range critical[:min(len(critical), mostTroubled)] {
		queues = append(queues, object{"name": q.Name, "virtual_host": q.VHost.Name, "type": q.Type, "readable_name": q.String()})
	}
	switch {
	case slices.ContainsFunc(s.Groups, func(g cluster.GroupStatus) bool { return g.Queues > 0 && g.Needs(s.Self) }):
		return r.verdict("There are quorum queues that would lose their quorum if the target node is shut down", object{"queues": queues})
	case s.Topology.Needs(s.Self):
		return r.verdict("The cluster would lose its majority if the target node is shut down", object{"queues": queues})
	}
	return checkServing(r)
}

func checkCertificates(r *request) error {
	days := map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}[r.param("unit")]
	within, err := strconv.ParseUint(r.param("within"), 10, 16)
	if err != nil || days == 0 {
		return badRequest("the time must be a whole number, and then days, weeks, months or years")
	}
	horizon := time.Now().AddDate(0, 0, int(within)*days)
	var expired []object
	for i, o := range r.server.listeners() {
		if expires := r.server.Listeners[i].Expires; expires != nil && expires().Before(horizon) {
			o["certificate_expires_on"] = timestamp(expires())
			expired = append(expired, o)
		}
	}
	if expired == nil {
		return r.verdict("", object{})
	}
	return r.verdict("Certificates expiring", object{"expired": expired})
}

func checkPort(r *request) error {
	wanted, err := strconv.ParseUint(r.param("port"), 10, 16)
	if err != nil {
		return badRequest("the port must be a whole number from 0 to 65535")
	}
	ports := []int{}
	for _, l := range r.server.Listeners {
		_, port := hostAndPort(l.Address)
		ports = append(ports, port)
	}
	if slices.Contains(ports, int(wanted)) {
		return r.verdict("", object{"port": wanted})
	}
	return r.verdict(fmt.Sprintf("No active listener on port %d", wanted), object{"missing": wanted, "ports": ports})
}

// protocolAliases are RabbitMQ's other names for the protocols of listeners.
var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0.9.1": "amqp", "amqp0-9-1": "amqp", "amqp0_9_1": "amqp", "amqps": "amqp/ssl",
	"management": "http", "ui": "http", "http_api": "http", "prometheus": "http/prometheus",
}

func checkProtocols(r *request) error {
	active, missing := []string{}, []string(nil)
	for _, l := range r.server.Listeners {
		active = append(active, l.Protocol)
	}
	for name := range strings.SplitSeq(strings.ToLower(r.param("protocols")), ",") {
		if !slices.Contains(active, name) && !slices.Contains(active, protocolAliases[name]) {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return r.verdict("", object{"protocols": active})
	}
	return r.verdict("No active listener for "+strings.Join(missing, ", "), object{"missing": missing, "protocols": active})
}
