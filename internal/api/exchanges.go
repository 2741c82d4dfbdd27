package api

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

func exchangeRoutes() []route {
	return []route{
		get("/api/exchanges", management, listExchanges),
		get("/api/exchanges/{vhost}", management, listExchanges),
		get("/api/exchanges/{vhost}/{exchange}", management, getExchange),
		put("/api/exchanges/{vhost}/{exchange}", management, putExchange),
		del("/api/exchanges/{vhost}/{exchange}", management, deleteExchange),
	}
}

func listExchanges(r *request) error {
	return listSorted(r.vhosts(), (*topology.VHost).SortedExchanges, r.exchangeShower()).answer(r)
}

// exchangeShower returns a function that shows the exchanges that the path covers.
func (r *request) exchangeShower() func(*view, *topology.Exchange) object {
	count := r.exchangeCounter()
	return func(v *view, x *topology.Exchange) object { return showExchange(v, x, count) }
}

func showExchange(v *view, x *topology.Exchange, count func(*topology.Exchange) exchangeCount) object {
	o := object{
		"name": x.Name, "vhost": x.VHost.Name, "type": x.Type, "arguments": showTable(x.Arguments),
		"durable": x.Durable, "auto_delete": x.AutoDelete, "internal": x.Internal, "policy": policyName(x.Policy()),
	}
	if name, has := x.Alternate(); has {
		source := topology.FromPolicy
		if _, given := x.AlternateArgument(); given {
			source = topology.FromArgument
		}
		o["alternate_exchange"] = object{"name": name, "source": source, "exists": x.VHost.Exchange(name) != nil}
	}
	if !v.counts {
		return o
	}
	counts := count(x)
	rates, messages, keys := counts.Rates, object{}, []object{}
	rated(messages, "publish_in", counts.In, rates.In)
	rated(messages, "publish_out", counts.Out, rates.Out)
	rated(messages, "drop_unroutable", counts.Dropped, rates.Dropped)
	rated(messages, "return_unroutable", counts.Returned, rates.Returned)
	for _, k := range counts.Unroutable {
		keys = append(keys, object{"routing_key": showValue(k.Key), "count": k.Count, "last_seen": timestamp(v.Broker.Wall(k.At))})
	}
	o["message_stats"], o["unroutable_keys"], o["messages_delayed"] = messages, keys, waitingIn(x.VHost, x.Delays())
	return o
}

// exchange returns the exchange that the path names.
func (r *request) exchange() (*topology.Exchange, error) {
	if x := r.vhost.Exchange(r.exchangeParam("exchange")); x != nil {
		return x, nil
	}
	return nil, absent(r.vhost.Describe("exchange", r.param("exchange")))
}

func getExchange(r *request) error {
	x, err := r.exchange()
	if err != nil {
		return err
	}
	return r.show(func(v *view) object { return r.exchangeShower()(v, x) })
}

func putExchange(r *request) error {
	var given struct {
		Type       string      `json:"type"`
		Durable    looseBool   `json:"durable"`
		AutoDelete looseBool   `json:"auto_delete"`
		Internal   looseBool   `json:"internal"`
		Arguments  looseObject `json:"arguments"`
	}
	s, err := r.visit()
	if err = cmp.Or(err, r.decode(&given)); err != nil {
		return err
	}
	spec := topology.ExchangeSpec{
		Name: r.exchangeParam("exchange"), Type: cmp.Or(given.Type, "direct"),
		Durable: bool(given.Durable), AutoDelete: bool(given.AutoDelete), Internal: bool(given.Internal),
	}
	if spec.Arguments, err = given.Arguments.table("arguments"); err != nil {
		return err
	}
	created := r.vhost.Exchange(spec.Name) == nil
	return r.stored(created, r.broker.Await(s.DeclareExchange(spec)))
}

func deleteExchange(r *request) error {
	q := r.query()
	ifUnused := q.flag("if-unused")
	s, err := r.visit()
	x, missing := r.exchange()
	if err = cmp.Or(err, missing, q.err); err != nil {
		return err
	}
	return r.work(func(w *queue.Work) (position, error) { return s.DeleteExchange(w, x.Name, ifUnused) })
}
