package api

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/certs"
	"github.com/leveret-mq/leveret/internal/wire"
)

func connectionRoutes() []route {
	return []route{
		get("/api/connections", management, listConnections),
		get("/api/vhosts/{vhost}/connections", management, listConnections),
		get("/api/connections/{connection}", management, getConnection),
		del("/api/connections/{connection}", management, closeConnections),
		get("/api/connections/username/{user}", management, listConnections),
		del("/api/connections/username/{user}", management, closeConnections),
	}
}

// connection is an open connection, by the name that it has in paths.
type connection struct {
	name string
	*broker.Session
}

// connections returns the open connections that chosen accepts, by name.
func (s *server) connections(chosen func(*broker.Session) bool) (all []connection) {
	for _, session := range s.Broker.Sessions() {
		if chosen(session) {
			all = append(all, connection{session.Client().Name(), session})
		}
	}
	slices.SortFunc(all, func(a, b connection) int { return strings.Compare(a.name, b.name) })
	return all
}

// connectionsInPath returns the connections that the path names: all, or those of a vhost
// or a user, or one. A caller without the wider access gets only their own, and
// may not name another's.
func (r *request) connectionsInPath(wider access) ([]connection, error) {
	if name, named := r.lookup("connection"); named {
		c, err := r.connectionNamed(name, wider)
		return []connection{c}, err
	}
	user, ofUser := r.lookup("user")
	if !r.is(wider) {
		if ofUser && user != r.user.Name {
			return nil, lacksTag(r.user, wider)
		}
		user, ofUser = r.user.Name, true
	}
	return r.server.connections(func(s *broker.Session) bool {
		return (!ofUser || s.User() == user) && (r.vhost == nil || s.VHost() == r.vhost)
	}), nil
}

func (r *request) connectionNamed(name string, wider access) (connection, error) {
	found := r.server.connections(func(s *broker.Session) bool { return s.Client().Name() == name })
	switch {
	case len(found) == 0:
		return connection{}, absent(fmt.Sprintf("connection '%s'", name))
	case found[0].User() != r.user.Name && !r.is(wider):
		return connection{}, lacksTag(r.user, wider)
	}
	return found[0], nil
}

func listConnections(r *request) error {
	all, err := r.connectionsInPath(monitoring)
	if err != nil {
		return err
	}
	return listing[connection]{items: all, name: func(i int) string { return all[i].name }, show: showConnection}.answerForAll(r, "name")
}

func getConnection(r *request) error {
	c, err := r.connectionNamed(r.param("connection"), monitoring)
	if err != nil {
		return r.elsewhere(err)
	}
	return r.show(func(v *view) object { return showConnection(v, c) })
}

func showConnection(v *view, c connection) object {
	info := c.Client().Info(false)
	o := object{
		"name": c.name, "user": c.User(), "vhost": c.VHost().Name, "node": v.Node, "type": "network", "protocol": "AMQP 0-9-1",
		"state": connectionState(v, &info), "channels": info.ChannelCount, "connected_at": info.ConnectedAt.UnixMilli(),
		"auth_mechanism": info.Mechanism, "client_properties": showTable(info.Properties), "ssl": info.TLS != nil,
		"timeout": int(info.Heartbeat / time.Second), "frame_max": info.FrameMax, "channel_max": info.ChannelMax,
	}
	o["host"], o["port"] = hostAndPort(info.Local.String())
	o["peer_host"], o["peer_port"] = hostAndPort(info.Peer.String())
	if name, given := info.Properties.Get("connection_name"); given {
		o["user_provided_name"] = name.String()
	}
	if state := info.TLS; state != nil {
		o["ssl_protocol"] = strings.Replace(tls.VersionName(state.Version), "TLS ", "tlsv", 1)
		o["ssl_cipher"] = tls.CipherSuiteName(state.CipherSuite)
		if len(state.PeerCertificates) > 0 {
			peer := state.PeerCertificates[0]
			o["peer_cert_subject"], o["peer_cert_issuer"] = certs.DistinguishedName(peer), peer.Issuer.String()
			o["peer_cert_validity"] = peer.NotBefore.Format(time.RFC3339) + " - " + peer.NotAfter.Format(time.RFC3339)
		}
	}
	if v.counts {
		received, sent := v.Stats.ConnectionRates(c.Session, &info)
		rated(o, "recv_oct", info.BytesReceived, received)
		rated(o, "send_oct", info.BytesSent, sent)
		o["send_pend"] = info.SendPending
	}
	return o
}

// connectionState is blocking for a connection that would be blocked if it published.
func connectionState(v *view, info *broker.ConnectionInfo) string {
	switch {
	case info.Blocked:
		return "blocked"
	case len(v.alarms()) > 0:
		return "blocking"
	}
	return "running"
}

func hostAndPort(address string) (string, int) {
	host, port, _ := net.SplitHostPort(address) // an address of another kind has neither
	number, _ := strconv.Atoi(port)
	return host, number
}

// connectionDetails is how other objects refer to a connection.
func connectionDetails(name string) object {
	peer, _, _ := strings.Cut(name, " -> ")
	host, port := hostAndPort(peer)
	return object{"name": name, "peer_host": host, "peer_port": port}
}

// closeConnections tells each client the X-Reason, if there is one. The default
// is RabbitMQ's text, which clients compare.
func closeConnections(r *request) error {
	all, err := r.connectionsInPath(administrator)
	if err != nil {
		return r.elsewhere(err)
	}
	reason := cmp.Or(r.Header.Get("X-Reason"), "Closed via management plugin")
	for _, c := range all {
		c.Client().Close(wire.Errorf(wire.ConnectionForced, "%s", reason))
	}
	if _, ofUser := r.lookup("user"); ofUser {
		return r.checkAllReplied(r.relay())
	}
	return nil
}
