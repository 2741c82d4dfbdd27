package api_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestSearchFindsEveryKindAndPutsTheBestFirst(t *testing.T) {
	b, c := start(t)
	for _, name := range []string{"old.shop", "Shop", "shop.billing", "other"} {
		c.put(path("queues", "/", name), object{})
		c.post(path("bindings", "/", "e", "amq.topic", "q", name), object{"routing_key": "shop.#"})
	}
	c.put(path("exchanges", "/", "shops"), object{"type": "fanout"})
	c.put(path("policies", "/", "shop-limits"), object{"pattern": "^shop", "definition": object{"max-length": 1}})
	c.put(path("vhosts", "workshop"), object{})
	c.addUser("shopper")
	b.DialConfig(t, amqp.Config{Properties: amqp.Table{"connection_name": "shop-front"}})

	c.get("/api/search?q=shop").has(`{"query": "shop", "total": 9, "hits": [
		{"kind": "queue", "name": "Shop", "vhost": "/"},
		{"kind": "exchange", "name": "shops"},
		{"kind": "binding", "name": "shop.#", "detail": "amq.topic"},
		{"kind": "user", "name": "shopper"},
		{"kind": "policy", "name": "shop-limits"},
		{"kind": "queue", "name": "shop.billing"},
		{"kind": "connection", "detail": "shop-front"},
		{"kind": "queue", "name": "old.shop"},
		{"kind": "vhost", "name": "workshop"}]}`)
	c.get("/api/search?q=shop&limit=2").has(`{"total": 9, "hits": [{"name": "Shop"}, {"name": "shops"}]}`)
	c.get("/api/search?q=BILL+shop").has(`{"total": 1, "hits": [{"name": "shop.billing"}]}`)
	c.get("/api/search?q=+").has(`{"total": 0, "hits": []}`)
	c.do("GET", "/api/search?q="+strings.Repeat("x", 1025), nil).expect(http.StatusBadRequest, "1024")
}

func TestSearchAndOwnPermissionsKeepToWhatTheCallerSees(t *testing.T) {
	b, c := start(t)
	c.put(path("vhosts", "shop-private"), object{})
	c.put(path("queues", "shop-private", "shop.secret"), object{})
	c.put(path("queues", "/", "shop.open"), object{})
	c.put(path("policies", "/", "shop-limits"), object{"pattern": "^shop", "definition": object{"max-length": 1}})
	b.DialConfig(t, amqp.Config{Properties: amqp.Table{"connection_name": "shop-front"}})
	user := c.addUser("shopper", "management")
	c.permit("/", "shopper", "", "^a", ".*")

	user.get("/api/search?q=shop").has(`{"total": 1, "hits": [{"name": "shop.open"}]}`)
	user.get("/api/whoami/permissions").has(`[{"vhost": "/", "configure": "", "write": "^a", "read": ".*"}]`)
	c.addUser("watcher", "monitoring").get("/api/whoami/permissions").has(`[]`)
}

func TestSearchFindsTheConnectionsOfOtherNodes(t *testing.T) {
	servers, at := startCluster(t)
	at[0].put(path("queues", "/", "shop"), object{})
	servers[2].DialConfig(t, amqp.Config{Properties: amqp.Table{"connection_name": "shop-front"}})
	at[0].await("/api/search?q=shop", `{"total": 2, "hits": [{"kind": "queue"}, {"kind": "connection", "detail": "shop-front"}]}`)
}
