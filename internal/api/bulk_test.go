package api_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

func TestABodyMayReachItsLimitAndNoMore(t *testing.T) {
	guest := guestOf(t, brokertest.StartLeveret(t, brokertest.Config{MemoryLimit: 64 << 20}))
	padded := func(size int) string { return "{" + strings.Repeat(" ", size-2) + "}" }
	for _, size := range []int{64<<10 - 1, 64 << 10, 64<<10 + 1, 1 << 20} {
		guest.put("/api/queues/%2F/q", padded(size))
	}
	guest.do("PUT", "/api/queues/%2F/q", padded(1<<20+1)).expect(413, "1048576")
	guest.post("/api/definitions", padded(2<<20))
	guest.do("POST", "/api/definitions", padded(2<<20+1)).expect(413, "2097152", "memory-limit")
}

func TestDeletingAVHostGivesBackTheRoomOfItsDefinitions(t *testing.T) {
	guest := guestOf(t, brokertest.StartLeveret(t, brokertest.Config{MemoryLimit: 16 << 20}))
	large := object{"type": "direct", "arguments": object{"pad": strings.Repeat("x", 100<<10)}}
	for range 2 {
		guest.put("/api/vhosts/v", nil)
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			guest.put(path("exchanges", "v", name), large)
		}
		guest.do("PUT", path("exchanges", "v", "f"), large).expect(400, "no room", "memory-limit")
		guest.delete("/api/vhosts/v")
	}
}

func TestALoginAndAMessageHaveBodyLimitsOfTheirOwn(t *testing.T) {
	guest := guestOf(t, brokertest.StartLeveret(t, brokertest.Config{MaxMessageSize: 3000}))
	for path, c := range map[string]struct {
		body  string
		limit int
	}{
		"/api/login":                            {`{"username": "guest", "password": "guest"}`, 8 << 10},
		"/api/exchanges/%2F/amq.direct/publish": {`{"routing_key": "", "properties": {}, "payload": "", "payload_encoding": "string"}`, 1<<20 + 4000},
	} {
		body := strings.Repeat(" ", c.limit-len(c.body)) + c.body
		guest.post(path, body)
		guest.do("POST", path, " "+body).expect(413, strconv.Itoa(c.limit))
	}
}
