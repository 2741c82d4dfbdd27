package api_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/brokertest"
)

// Who may call, by tag. An administrator always may.
var (
	anyone         = []string{"anonymous", "untagged", "management", "policymaker", "monitoring"}
	managers       = anyone[2:]
	policymakers   = []string{"policymaker"}
	monitors       = []string{"monitoring"}
	administrators = []string{}
)

// rule says who may call some routes. It is written apart from the route table,
// from what RabbitMQ 4.2.5 allows.
type rule struct {
	routes string // a regular expression over "METHOD pattern"
	tags   []string
	// rights are what even an administrator needs in the vhost: c, w and r, or e
	// just to enter it. Without any, others need only to enter a {vhost}.
	rights string
	// monitored lets those who monitor call it for a vhost that they cannot enter.
	monitored bool
	// status is what a permitted call gets, if not a success.
	status int
}

// The first that matches counts. A route that none matches fails the test.
var rules = []rule{
	{routes: `^GET /(health|api/openapi.json)$|^POST /api/log(in|out)$`, tags: anyone},
	{routes: `^GET /(metrics|api/nodes)`, tags: monitors},
	{routes: `^GET /api/cluster$`, tags: monitors},
	{routes: ` /api/cluster/`, tags: administrators, status: 400}, // the node stands alone
	{routes: `^GET /api/(whoami|whoami/permissions|search|overview|cluster-name|vhosts)$|^GET /api/health`, tags: managers},
	{routes: `^GET /api/amqp$`, tags: managers, status: 426},
	{routes: `^GET /api/aliveness-test/`, tags: managers, rights: "e"},

	// The connection that these name is another user's.
	{routes: `^GET /api/(connections|channels)/`, tags: monitors},
	{routes: `^DELETE /api/connections/`, tags: administrators},
	{routes: `^GET /api/(vhosts/{vhost}/)?(connections|channels)$`, tags: managers},
	{routes: `^GET /api/(consumers|vhost-limits|user-limits)`, tags: managers, monitored: true},

	{routes: `^GET /api/(queues|exchanges)/.*/body$`, tags: managers, rights: "r", status: 404},
	{routes: `^GET /api/lost/.*/body$`, tags: managers, rights: "e", status: 404},
	{routes: `^GET /api/(queues|exchanges)/.*/messages$|/get$|/contents$`, tags: managers, rights: "r"},
	// A replay leaves in place what its caller may not write, and the lost-and-found
	// shows only what they may read.
	{routes: `^POST /api/queues/.*/replay$`, tags: managers, rights: "r"},
	{routes: ` /api/lost/{vhost}`, tags: managers, rights: "e"},
	// It tells nothing that the listing of bindings does not.
	{routes: `/explain$`, tags: managers, rights: "e"},
	{routes: `/publish$`, tags: managers, rights: "w"},
	{routes: `^(PUT|DELETE) /api/(queues|exchanges)/{vhost}/{\w+}$`, tags: managers, rights: "c"},
	{routes: `^(POST|DELETE) /api/bindings/`, tags: managers, rights: "wr"},
	{routes: `^GET /api/(queues|exchanges|bindings|capacity|doctor|lost|graph)`, tags: managers},

	{routes: `^GET /api/(operator-)?policies(/{vhost})?$`, tags: managers},
	{routes: ` /api/(policies|parameters|global-parameters)`, tags: policymakers},
	{routes: ` /api/(operator-policies|vhosts/|users|(topic-)?permissions|(vhost|user)-limits|cluster-name|definitions|backup)`, tags: administrators},
}

// caller is one kind of user.
type caller struct {
	*client
	tag string
	// rights are those in the vhost v, as in a rule.
	rights string
}

func (r rule) admits(c caller, pattern string) bool {
	if c.tag != "administrator" && !slices.Contains(r.tags, c.tag) {
		return false
	}
	needed := r.rights
	if needed == "" && strings.Contains(pattern, "{vhost}") && c.tag != "administrator" && (!r.monitored || c.tag != "monitoring") {
		needed = "e"
	}
	return strings.Trim(needed, c.rights) == ""
}

// stage is a broker with one of everything that a path can name.
type stage struct {
	guest   *client
	callers []caller
	names   map[string]string
}

func newStage(t *testing.T) *stage {
	_, guest := start(t)
	s := &stage{guest: guest, callers: []caller{{guest.as("", ""), "anonymous", ""}}}
	for _, tag := range []string{"untagged", "management", "policymaker", "monitoring", "administrator"} {
		for _, rights := range []string{"", "e", "ewr", "ecr", "ecw", "ecwr"} {
			s.callers = append(s.callers, caller{guest.addUser(tag+"-"+rights, tag), tag, rights})
		}
	}
	var overview struct{ Node string }
	guest.get("/api/overview").into(&overview)
	s.names = map[string]string{
		"vhost": "v", "queue": "q", "name": "q", "exchange": "x", "source": "amq.topic", "properties_key": "k", "user": "someone",
		"policy": "p", "component": "vhost-limits", "parameter": "limits", "limit": "max-connections", "node": overview.Node,
		"within": "1", "unit": "days", "protocols": "amqp", "port": guest.broker.Addr()[len("127.0.0.1:"):], "id": "0-0-0",
	}
	s.set()
	return s
}

// set puts back whatever a call may have removed.
func (s *stage) set() {
	g := s.guest
	if g.put("/api/vhosts/v", object{"protected_from_deletion": false}).status == 201 {
		for _, c := range s.callers {
			of := func(right string) string { return strings.Repeat(".*", strings.Count(c.rights, right)) }
			if c.rights != "" {
				g.permit("v", c.user, of("c"), of("w"), of("r"))
			}
		}
		g.put("/api/exchanges/v/later", `{"type": "x-delayed-message", "arguments": {"x-delayed-type": "direct"}}`)
	}
	g.addUser("someone")
	g.permitAll("v", "someone")
	g.put("/api/topic-permissions/v/someone", `{"exchange": "x", "write": "", "read": ""}`)
	g.put("/api/vhost-limits/v/max-queues", `{"value": 9}`)
	g.put("/api/global-parameters/limits", `{"value": 1}`)
	g.put("/api/policies/v/p", `{"pattern": "q", "definition": {"max-length": 9}}`)
	g.put("/api/operator-policies/v/p", `{"pattern": "q", "definition": {"max-length": 9}}`)
	g.put("/api/queues/v/q", `{"durable": true}`)
	g.put("/api/exchanges/v/x", `{"type": "topic", "durable": true}`)
	g.post("/api/bindings/v/e/amq.topic/q/q", `{"routing_key": "k"}`)
	g.post("/api/bindings/v/e/amq.topic/e/x", `{"routing_key": "k"}`)
	g.post("/api/exchanges/v/amq.default/publish", `{"routing_key": "q", "payload": "m"}`)
}

// state is what a refused call must leave as it was.
func (s *stage) state() []byte {
	var all []byte
	for _, listing := range []string{
		"vhosts?disable_stats=true", "users", "permissions", "topic-permissions", "vhost-limits", "global-parameters", "policies", "operator-policies",
		"bindings", "exchanges?columns=name,message_stats.publish_in", "queues?columns=name,messages,message_stats.deliver_get", "connections/username/someone?columns=name",
	} {
		all = append(all, s.guest.get("/api/"+listing).body...)
	}
	return all
}

// connect opens a connection, if the pattern needs one.
func (s *stage) connect(pattern string) {
	if strings.Contains(pattern, "/connections/") || strings.Contains(pattern, "{channel}") {
		conn := s.guest.as("someone", "someone").dial("v")
		conn.PlainChannel()
		s.names["connection"] = conn.LocalAddr().String() + " -> " + conn.RemoteAddr().String()
		s.names["channel"] = s.names["connection"] + " (1)"
	}
}

// call makes a route's example request from the OpenAPI document.
func (s *stage) call(c caller, route api.Route) response {
	segments := strings.Split(route.Pattern[1:], "/")
	for i, segment := range segments {
		if name := strings.Trim(segment, "{}"); name == "name" && segments[1] == "exchanges" {
			segments[i] = "later"
		} else if name != segment {
			if segments[i] = s.names[name]; segments[i] == "" {
				c.t.Fatalf("the stage has nothing for %s in %s", segment, route.Pattern)
			}
		}
	}
	document, err := description()
	brokertest.Must(c.t, err)
	var body any
	if described := document.Paths.Value(route.Pattern).GetOperation(route.Method).RequestBody; described != nil {
		body = described.Value.Content.Get("application/json").Example
	}
	return c.do(route.Method, api.PathOf(segments...), body)
}

func TestEveryRouteAdmitsExactlyThoseWithTheTagAndTheRights(t *testing.T) {
	s := newStage(t)
	for _, route := range api.Routes() {
		name := route.Method + " " + route.Pattern
		i := slices.IndexFunc(rules, func(r rule) bool { return regexp.MustCompile(r.routes).MatchString(name) })
		if i < 0 {
			t.Errorf("no rule says who may call %s", name)
			continue
		}
		rule, changes := rules[i], route.Method != "GET"
		s.connect(route.Pattern)
		var before []byte
		if changes {
			before = s.state()
		}
		var admitted []caller
		for _, c := range s.callers {
			if rule.admits(c, route.Pattern) {
				admitted = append(admitted, c)
			} else if r := s.call(c, route); r.status != 401 && !bytes.Contains(r.body, []byte("403 ACCESS_REFUSED")) {
				t.Errorf("%s as %q is not refused: %d %.200s", name, c.user, r.status, r.body)
			}
		}
		if changes && !bytes.Equal(before, s.state()) {
			t.Errorf("%s changed something though it was refused", name)
		}
		for _, c := range admitted {
			// Where no right is needed, those who have none stand for the rest.
			if changes && rule.rights == "" && len(c.rights) > 1 {
				continue
			}
			if r := s.call(c, route); r.status != rule.status && (rule.status != 0 || r.status/100 != 2) {
				t.Errorf("%s as %q fails: %d %.200s", name, c.user, r.status, r.body)
			}
			if route.Method == "DELETE" || strings.HasSuffix(name, "protection") {
				s.set()
				s.connect(route.Pattern)
			}
		}
		if changes {
			s.guest.delete("/api/connections/username/someone")
			brokertest.Eventually(t, "connections", func() bool { return s.guest.get("/api/connections").holds(`[]`) }, true)
			s.set()
		}
	}
}

func TestListingsShowEachUserOnlyTheirShare(t *testing.T) {
	_, guest := start(t)
	users := map[string]*client{}
	for _, vhost := range []string{"ours", "theirs"} {
		guest.put(path("vhosts", vhost), nil)
		guest.put(path("policies", vhost, "p"), `{"pattern": "q", "definition": {"max-length": 9}}`)
		guest.put(path("operator-policies", vhost, "p"), `{"pattern": "q", "definition": {"max-length": 9}}`)
		guest.put(path("vhost-limits", vhost, "max-queues"), `{"value": 9}`)
		ch := guest.dial(vhost).Channel()
		ch.Put(ch.DeclareQueue("q", brokertest.Durable, nil), "m")
		ch.Subscribe("q", nil)
	}
	for _, tag := range []string{"policymaker", "monitoring", "administrator"} {
		users[tag] = guest.addUser(tag, tag)
		guest.permitAll("ours", tag)
	}
	users["policymaker"].dial("ours").Channel()

	for listing, seeing := range map[string]string{
		"queues": "administrator", "exchanges": "administrator", "bindings": "administrator", "policies": "administrator",
		"operator-policies": "administrator", "capacity": "administrator",
		"vhosts": "administrator monitoring", "vhost-limits": "administrator monitoring", "consumers": "administrator monitoring",
		"connections": "administrator monitoring", "channels": "administrator monitoring",
	} {
		for tag, c := range users {
			body := c.get("/api/"+listing).expect(200, `"ours"`).body
			brokertest.Equal(t, fmt.Sprintf("%s sees the other vhost in %s", tag, listing), bytes.Contains(body, []byte("theirs")), strings.Contains(seeing, tag))
		}
	}
	own := users["policymaker"]
	own.get("/api/parameters").has(`[{"vhost": "ours"}]`)
	own.get("/api/vhosts/ours/connections").has(`[{"user": "policymaker"}]`)
	own.get("/api/overview").has(`{"object_totals": {"queues": 1, "connections": 1, "channels": 1}, "queue_totals": {"messages": 1}, "listeners": null}`)
	users["monitoring"].get("/api/overview").has(`{"object_totals": {"queues": 2, "connections": 3, "channels": 3}, "queue_totals": {"messages": 2}}`)

	own.delete("/api/connections/username/policymaker")
	brokertest.Eventually(t, "its own connection is closed", func() bool { return own.get("/api/connections").holds(`[]`) }, true)
}
