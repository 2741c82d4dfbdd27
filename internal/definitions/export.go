package definitions

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/version"
)

// Exported is a definitions file, for encoding as JSON. Every list is sorted, so
// that two exports can be compared.
type Exported struct {
	RabbitVersion   string `json:"rabbit_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	Product         string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	Format          string `json:"rabbitmq_definition_format"`
	OriginalVHost   string `json:"original_vhost_name,omitempty"`
	// NotPortable is what would not work in RabbitMQ, which passes over this key.
	NotPortable []Note `json:"not_portable,omitempty"`

	// These are nil in the file of a single vhost.
	Users            []userEntry            `json:"users,omitzero"`
	VHosts           []vhostEntry           `json:"vhosts,omitzero"`
	Permissions      []permissionEntry      `json:"permissions,omitzero"`
	TopicPermissions []topicPermissionEntry `json:"topic_permissions,omitzero"`
	GlobalParameters []*topology.Parameter  `json:"global_parameters,omitzero"`

	Parameters []parameterEntry `json:"parameters"`
	Policies   []policyEntry    `json:"policies"`
	Exchanges  []exchangeEntry  `json:"exchanges"`
	Queues     []queueEntry     `json:"queues"`
	Bindings   []bindingEntry   `json:"bindings"`
}

type (
	userEntry struct {
		Name string `json:"name"`
		password.Hash
		Tags   []string        `json:"tags"`
		Limits topology.Limits `json:"limits"`
	}
	vhostEntry struct {
		Name        string        `json:"name"`
		Description string        `json:"description"`
		Tags        []string      `json:"tags"`
		Metadata    vhostMetadata `json:"metadata"`
	}
	vhostMetadata struct {
		Description      string   `json:"description"`
		Tags             []string `json:"tags"`
		DefaultQueueType string   `json:"default_queue_type"`
		Protected        bool     `json:"protected_from_deletion,omitempty"`
	}
	grantee struct {
		User  string `json:"user"`
		VHost string `json:"vhost"`
	}
	permissionEntry struct {
		grantee
		topology.Permission
	}
	topicPermissionEntry struct {
		grantee
		Exchange string `json:"exchange"`
		topology.TopicPermission
	}
	// named leaves out the vhost in the file of a single one.
	named struct {
		Name  string `json:"name"`
		VHost string `json:"vhost,omitempty"`
	}
	parameterEntry struct {
		named
		Component string `json:"component"`
		Value     any    `json:"value"`
	}
	policyEntry struct {
		named
		rules
	}
	rules struct {
		Pattern    string         `json:"pattern"`
		ApplyTo    string         `json:"apply-to"`
		Priority   int64          `json:"priority"`
		Definition map[string]any `json:"definition"`
	}
	queueEntry struct {
		named
		Durable    bool           `json:"durable"`
		AutoDelete bool           `json:"auto_delete"`
		Arguments  map[string]any `json:"arguments"`
	}
	exchangeEntry struct {
		queueEntry
		Type     string `json:"type"`
		Internal bool   `json:"internal"`
	}
	bindingEntry struct {
		Source          string         `json:"source"`
		VHost           string         `json:"vhost,omitempty"`
		Destination     string         `json:"destination"`
		DestinationType string         `json:"destination_type"`
		Key             string         `json:"routing_key"`
		Arguments       map[string]any `json:"arguments"`
	}
)

// Export returns the definitions of a node, or if only is not nil, of one vhost.
// It takes no lock for its length. What changes meanwhile may be in it or not, but
// no entry refers to one that is not, so the file always imports.
func Export(t *topology.Topology, only *topology.VHost) *Exported {
	x := &Exported{
		RabbitVersion: version.RabbitMQ, RabbitMQVersion: version.RabbitMQ, Product: "Leveret", ProductVersion: version.Number(),
		Parameters: []parameterEntry{}, Policies: []policyEntry{}, Exchanges: []exchangeEntry{}, Queues: []queueEntry{}, Bindings: []bindingEntry{},
	}
	if only != nil {
		x.Format, x.OriginalVHost = "single_virtual_host", only.Name
		x.addContents(t, only, "")
		return x
	}
	x.Format = "cluster"
	x.Users, x.VHosts, x.Permissions, x.TopicPermissions = []userEntry{}, []vhostEntry{}, []permissionEntry{}, []topicPermissionEntry{}
	x.GlobalParameters = byName(t.Parameters(), func(p *topology.Parameter) string { return p.Name })
	users := map[string]bool{}
	for _, u := range byName(t.Users(), func(u *topology.User) string { return u.Name }) {
		users[u.Name] = true
		x.Users = append(x.Users, userEntry{u.Name, u.Hash, append([]string{}, u.Tags...), merged(nil, u.Limits)})
		if !u.Portable() {
			x.warn("user", "", u.Name, "RabbitMQ cannot verify this password's hash: it imports the user, who needs a new password there")
		}
	}
	for _, v := range byName(t.VHosts(), func(v *topology.VHost) string { return v.Name }) {
		x.addVHost(v, users)
		x.addContents(t, v, v.Name)
	}
	return x
}

func byName[T any](all iter.Seq[T], name func(T) string) []T {
	sorted := slices.AppendSeq([]T{}, all)
	slices.SortFunc(sorted, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	return sorted
}

func (x *Exported) warn(kind, vhost, name, format string, args ...any) {
	x.NotPortable = append(x.NotPortable, Note{Kind: kind, VHost: vhost, Name: name, Reason: fmt.Sprintf(format, args...)})
}

func (x *Exported) addVHost(v *topology.VHost, users map[string]bool) {
	s := v.Spec()
	tags := append([]string{}, s.Tags...)
	x.VHosts = append(x.VHosts, vhostEntry{v.Name, s.Description, tags, vhostMetadata{s.Description, tags, s.DefaultQueueType, s.Protected}})
	for _, g := range byName(v.Grants(), func(g *topology.Grant) string { return g.User }) {
		if !users[g.User] {
			continue
		}
		if g.Permission != nil {
			x.Permissions = append(x.Permissions, permissionEntry{grantee{g.User, v.Name}, *g.Permission})
		}
		for _, exchange := range slices.Sorted(maps.Keys(g.Topics)) {
			x.TopicPermissions = append(x.TopicPermissions, topicPermissionEntry{grantee{g.User, v.Name}, exchange, g.Topics[exchange]})
		}
	}
}

// addContents adds what lies within a vhost, labelled as given.
func (x *Exported) addContents(t *topology.Topology, v *topology.VHost, label string) {
	if limits := v.Spec().Limits; len(limits) > 0 {
		x.Parameters = append(x.Parameters, parameterEntry{named{"limits", label}, limitsComponent, limits})
		if _, passed := limits.Reached(topology.MaxQueues, v.QueueCount()-1); passed {
			x.warn("vhost", "", v.Name, "it has more queues than its %s, and RabbitMQ does not import the rest", topology.MaxQueues)
		}
	}
	for _, p := range byName(slices.Values(v.Policies()), func(p *topology.Policy) string { return p.Name }) {
		x.addPolicy(v, p, label)
	}
	listed := map[resource]bool{}
	exchanges := byName(v.Exchanges(), func(e *topology.Exchange) string { return e.Name })
	for _, e := range exchanges {
		if listed[resource{"exchange", e.Name}] = true; e.BuiltIn() {
			continue
		}
		x.Exchanges = append(x.Exchanges, exchangeEntry{queueEntry{named{e.Name, label}, e.Durable, e.AutoDelete, e.Arguments.JSON()}, e.Type, e.Internal})
		if strings.HasPrefix(e.Type, "x-") {
			x.warn("exchange", v.Name, e.Name, "RabbitMQ refuses the file unless it has the plugin for %s", e.Type)
		}
	}
	for _, q := range byName(v.Queues(), func(q *topology.Queue) string { return q.Name }) {
		if !q.Exclusive && !strings.HasPrefix(q.Name, reservedPrefix) {
			listed[resource{"queue", q.Name}] = true
			x.addQueue(q, label)
		}
	}
	for _, e := range exchanges {
		bindings := t.BindingsFrom(e)
		slices.SortFunc(bindings, func(a, b *topology.Binding) int {
			return cmp.Or(cmp.Compare(a.Destination(), b.Destination()), cmp.Compare(a.Key, b.Key),
				cmp.Compare(destinationKind(a), destinationKind(b)), bytes.Compare(a.Arguments(), b.Arguments()))
		})
		for _, b := range bindings {
			if kind := destinationKind(b); listed[resource{kind, b.Destination()}] {
				x.Bindings = append(x.Bindings, bindingEntry{e.Name, label, b.Destination(), kind, b.Key, b.Arguments().JSON()})
			}
		}
	}
}

func destinationKind(b *topology.Binding) string {
	if b.Queue != nil {
		return "queue"
	}
	return "exchange"
}

// What Leveret takes and RabbitMQ 4.2 refuses: keys of policies, and arguments by type of queue.
var (
	ownPolicyKeys = []string{"dedup-window", "delayed-retry-type", "delayed-retry-min", "delayed-retry-max"}
	ownArguments  = map[string]string{topology.Classic: "x-delivery-limit", topology.Quorum: "x-max-priority"}
)

func (x *Exported) addPolicy(v *topology.VHost, p *topology.Policy, label string) {
	r := rules{p.Pattern, p.ApplyTo, p.Priority, p.Definition}
	if p.Operator {
		x.Parameters = append(x.Parameters, parameterEntry{named{p.Name, label}, operatorPolicyComponent, r})
	} else {
		x.Policies = append(x.Policies, policyEntry{named{p.Name, label}, r})
	}
	for _, key := range ownPolicyKeys {
		if p.Definition[key] != nil {
			x.warn("policy", v.Name, p.Name, "RabbitMQ refuses the file for the key %s", key)
		}
	}
}

// addQueue always names the type, so that it does not hang on the default of
// whichever vhost the file goes to.
func (x *Exported) addQueue(q *topology.Queue, label string) {
	arguments := q.Arguments.JSON()
	arguments[argQueueType] = q.Type
	x.Queues = append(x.Queues, queueEntry{named{q.Name, label}, q.Durable, q.AutoDelete, arguments})
	if name := ownArguments[q.Type]; arguments[name] != nil {
		x.warn("queue", q.VHost.Name, q.Name, "RabbitMQ refuses the file for %s on a %s queue", name, q.Type)
	}
}
