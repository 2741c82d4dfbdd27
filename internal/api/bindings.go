package api

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

func bindingRoutes() []route {
	table := []route{
		get("/api/bindings", management, listBindings),
		get("/api/bindings/{vhost}", management, listBindings),
		get("/api/queues/{vhost}/{queue}/bindings", management, func(r *request) error { return r.answerBindings(r.bindingsTo()) }),
		get("/api/exchanges/{vhost}/{exchange}/bindings/destination", management, func(r *request) error { return r.answerBindings(r.bindingsTo()) }),
		get("/api/exchanges/{vhost}/{exchange}/bindings/source", management, func(r *request) error {
			return r.answerBindings(r.bindingsFrom(r.vhost.Exchange(r.exchangeParam("exchange"))))
		}),
	}
	for _, between := range []string{"/api/bindings/{vhost}/e/{source}/q/{queue}", "/api/bindings/{vhost}/e/{source}/e/{exchange}"} {
		table = append(table,
			get(between, management, func(r *request) error { return r.answerBindings(r.bindingsBetween()) }),
			post(between, management, postBinding),
			get(between+"/{properties_key}", management, getBinding),
			del(between+"/{properties_key}", management, deleteBinding))
	}
	return table
}

// binding is one that was declared, or one of those that the default exchange has
// to every queue.
type binding struct {
	vhost *topology.VHost
	topology.BindingSpec
}

func defaultBinding(v *topology.VHost, queue string) binding {
	return binding{v, topology.BindingSpec{Destination: queue, Key: queue}}
}

func sortedBindings(declared []*topology.Binding) []binding {
	all := make([]binding, len(declared))
	for i, b := range declared {
		all[i] = binding{b.Source.VHost, topology.BindingSpec{
			Source: b.Source.Name, Destination: b.Destination(), ToExchange: b.Queue == nil, Key: b.Key, Arguments: b.Arguments(),
		}}
	}
	slices.SortFunc(all, func(a, b binding) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(b.destinationType(), a.destinationType()),
			strings.Compare(a.Destination, b.Destination), strings.Compare(a.Key, b.Key), bytes.Compare(a.Arguments, b.Arguments))
	})
	return all
}

func (b *binding) destinationType() string {
	if b.ToExchange {
		return "exchange"
	}
	return "queue"
}

// propertiesKey tells apart the bindings between two ends. It is RabbitMQ's for a
// binding without arguments; with them, the digest after the tilde is our own.
func (b *binding) propertiesKey() string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	if len(b.Arguments) == 0 {
		return cmp.Or(key, "~")
	}
	digest := sha256.Sum256(b.Arguments.Sorted())
	return key + "~" + base64.RawURLEncoding.EncodeToString(digest[:12])
}

func showBinding(_ *view, b binding) object {
	return object{
		"vhost": b.vhost.Name, "source": b.Source, "destination": b.Destination, "destination_type": b.destinationType(),
		"routing_key": b.Key, "arguments": showTable(b.Arguments), "properties_key": b.propertiesKey(),
	}
}

func (r *request) answerBindings(all []binding) error {
	name := func(i int) string { return all[i].Destination }
	return listing[binding]{items: all, name: name, show: showBinding}.answer(r)
}

func listBindings(r *request) error {
	var all []binding
	for _, v := range r.vhosts() {
		for _, x := range v.SortedExchanges().Items {
			all = append(all, r.bindingsFrom(x)...)
		}
	}
	return r.answerBindings(all)
}

// bindingsFrom returns the bindings of an exchange, which may be nil.
func (r *request) bindingsFrom(x *topology.Exchange) (all []binding) {
	switch {
	case x == nil:
	case x.Name == "":
		for _, name := range x.VHost.SortedQueues().Names {
			all = append(all, defaultBinding(x.VHost, name))
		}
	default:
		all = sortedBindings(r.broker.Topology().BindingsFrom(x))
	}
	return all
}

// ends returns the binding's ends that the path names.
func (r *request) ends() topology.BindingSpec {
	name, toQueue := r.lookup("queue")
	if !toQueue {
		name = r.exchangeParam("exchange")
	}
	return topology.BindingSpec{Source: r.exchangeParam("source"), Destination: name, ToExchange: !toQueue}
}

// bindingsTo returns the bindings to the queue or exchange of the path.
func (r *request) bindingsTo() []binding {
	t, to := r.broker.Topology(), r.ends()
	if x := r.vhost.Exchange(to.Destination); to.ToExchange && x != nil {
		return sortedBindings(t.BindingsToExchange(x))
	}
	if q := r.vhost.Queue(to.Destination); !to.ToExchange && q != nil {
		return append([]binding{defaultBinding(r.vhost, q.Name)}, sortedBindings(t.BindingsToQueue(q))...)
	}
	return nil
}

func (r *request) bindingsBetween() []binding {
	source := r.ends().Source
	return slices.DeleteFunc(r.bindingsTo(), func(b binding) bool { return b.Source != source })
}

// binding returns the binding that the path names.
func (r *request) binding() (binding, error) {
	key := r.param("properties_key")
	for _, b := range r.bindingsBetween() {
		if b.propertiesKey() == key {
			return b, nil
		}
	}
	return binding{}, absent(r.vhost.Describe("binding", key))
}

func getBinding(r *request) error {
	b, err := r.binding()
	if err != nil {
		return err
	}
	return r.show(func(v *view) object { return showBinding(v, b) })
}

func postBinding(r *request) error {
	var given struct {
		Key       string      `json:"routing_key"`
		Arguments looseObject `json:"arguments"`
	}
	s, err := r.visit()
	if err = cmp.Or(err, r.decode(&given)); err != nil {
		return err
	}
	b := binding{r.vhost, r.ends()}
	b.Key = given.Key
	if b.Arguments, err = given.Arguments.table("arguments"); err != nil {
		return err
	}
	if err := r.broker.Await(s.Bind(b.BindingSpec)); err != nil {
		return err
	}
	// It is relative, as RabbitMQ's is, and clients unescape it as they would a query.
	location := strings.ReplaceAll(PathOf(b.Destination, b.propertiesKey()), "+", "%2B")
	r.w.Header().Set("Location", strings.ReplaceAll(location[1:], ":", "%3A"))
	return r.stored(true, nil)
}

func deleteBinding(r *request) error {
	s, err := r.visit()
	b, missing := r.binding()
	if err = cmp.Or(err, missing); err != nil {
		return err
	}
	return r.work(func(w *queue.Work) (position, error) { return s.Unbind(w, b.BindingSpec) })
}
