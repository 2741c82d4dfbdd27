package api_test

import (
	"fmt"
	"net/http"
	"testing"
)

func TestTheGraphHasBindingsAlternatesAndDeadLetterRoutes(t *testing.T) {
	_, c := start(t)
	c.put(path("exchanges", "/", "in"), object{"type": "direct", "arguments": object{"alternate-exchange": "gone"}})
	c.put(path("queues", "/", "work"), object{"arguments": object{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "in"}})
	c.put(path("queues", "/", "in"), object{})
	for _, key := range []string{"f", "e", "d", "c", "b", "a"} {
		c.post(path("bindings", "/", "e", "in", "q", "work"), object{"routing_key": key})
	}
	c.post(path("exchanges", "/", "in", "publish"), object{"routing_key": "a", "payload": "", "payload_encoding": "string", "properties": object{}})

	c.get(path("graph", "/")).has(`{"total": 4, "focus": [],
		"nodes": [
			{"kind": "exchange", "name": "gone", "missing": true},
			{"kind": "exchange", "name": "in", "type": "direct", "missing": null},
			{"kind": "queue", "name": "in", "type": "classic"},
			{"kind": "queue", "name": "work", "messages": 1, "hidden": 0}],
		"edges": [
			{"kind": "alternate", "from": {"name": "in"}, "to": {"name": "gone"}},
			{"kind": "binding", "to": {"name": "work"}, "keys": ["a", "b", "c", "d", "e"], "bindings": 6},
			{"kind": "dead-letter", "from": {"name": "work"}, "to": {"kind": "queue", "name": "in"}}]}`)
}

func TestALargeGraphIsCutToANeighbourhood(t *testing.T) {
	_, c := start(t)
	for _, name := range []string{"hub", "dead"} {
		c.put(path("exchanges", "/", name), object{"type": "fanout"})
	}
	c.post(path("bindings", "/", "e", "amq.topic", "e", "hub"), object{"routing_key": "#"})
	c.post(path("bindings", "/", "e", "dead", "e", "amq.topic"), object{}) // which closes a circle
	for i := range 20 {
		name := fmt.Sprintf("q%02d", i)
		c.put(path("queues", "/", name), object{"arguments": object{"x-dead-letter-exchange": "dead"}})
		c.post(path("bindings", "/", "e", "hub", "q", name), object{})
	}

	c.get(path("graph", "/") + "?limit=5").has(`{"total": 23, "focus": [{"kind": "exchange", "name": "hub"}], "nodes": [
		{"name": "amq.topic"}, {"name": "dead"}, {"name": "hub", "hidden": 18}, {"name": "q00"}, {"name": "q01"}]}`)
	c.get(path("graph", "/") + "?limit=22&exchange=hub").has(`{"nodes": [{}, {}, {"name": "hub", "hidden": 12}, {}, {}, {}, {}, {}, {}, {}, {}]}`)
	c.get(path("graph", "/") + "?limit=4&queue=q07").has(`{"nodes": [
		{"name": "amq.topic"}, {"name": "dead", "hidden": 19}, {"name": "hub", "hidden": 19}, {"name": "q07", "hidden": 0}]}`)
	c.get(path("graph", "/") + "?exchange=amq.default&queue=nope").has(`{"edges": [], "nodes": [
		{"name": "", "missing": null}, {"name": "nope", "missing": true}]}`)
	c.do("GET", path("graph", "/")+"?limit=1&queue=a&queue=b", nil).expect(http.StatusBadRequest, "limit")
}
