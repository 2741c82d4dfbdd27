package fuzz_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
)

// stock gives a node something for each kind of request to find.
var stock = [][3]string{
	{"PUT", "/api/queues/%2F/q", `{"durable":true,"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"d"}}`},
	{"PUT", "/api/queues/%2F/d", `{"durable":true}`},
	{"PUT", "/api/exchanges/%2F/x", `{"type":"topic","durable":true,"arguments":{"alternate-exchange":"gone"}}`},
	{"POST", "/api/bindings/%2F/e/x/q/q", `{"routing_key":"a.#","arguments":{"k":1}}`},
	{"POST", "/api/exchanges/%2F/x/publish", `{"routing_key":"a.b","payload":"aGk=","payload_encoding":"base64","properties":{"delivery_mode":2,"headers":{"CC":["a"],"n":1.5}}}`},
	{"POST", "/api/exchanges/%2F/x/publish", `{"routing_key":"a","payload":"{}","payload_encoding":"string","properties":{"expiration":"90000","priority":1,"timestamp":5}}`},
	{"POST", "/api/queues/%2F/q/get", `{"count":1,"ackmode":"reject_requeue_false","encoding":"auto","truncate":50}`},
}

// FuzzRequest makes any request of the API as an administrator. What is wrong with
// it is the caller's fault and is named, and the node can restart afterwards.
func FuzzRequest(f *testing.F) {
	for _, r := range append([][3]string{
		{"GET", "/api/queues?name=%5E(?!amq)q%2B&use_regex=true&page=1&page_size=5&sort=message_stats.publish&sort_reverse=true&columns=name,arguments.x"},
		{"GET", "/api/queues/%2F/q?lengths_age=60&lengths_incr=5&msg_rates_age=60&msg_rates_incr=5"},
		{"GET", "/api/search?q=a+q&limit=3"},
		{"GET", "/api/capacity/%2F/q?window=minute"},
		{"GET", "/api/graph/%2F"},
		{"GET", "/api/doctor"},
		{"GET", "/api/health/checks/certificate-expiration/1/weeks"},
		{"DELETE", "/api/bindings/%2F/e/x/q/q/a.%2523~AAAA"},
		{"DELETE", "/api/queues/%2F/q?if-empty=true"},
		{"PUT", "/api/policies/%2F/p", `{"pattern":"^q","apply-to":"queues","priority":"1","definition":{"max-length":1,"message-ttl":5,"overflow":"drop-head"}}`},
		{"PUT", "/api/users/u", `{"password_hash":"kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR","hashing_algorithm":"rabbit_password_hashing_sha256","tags":"a,b"}`},
		{"PUT", "/api/permissions/%2F/guest", `{"configure":"^a","write":".*","read":""}`},
		{"PUT", "/api/topic-permissions/%2F/guest", `{"exchange":"x","write":"^{username}","read":".*"}`},
		{"PUT", "/api/vhosts/v", `{"description":"d","tags":["t"],"default_queue_type":"quorum"}`},
		{"PUT", "/api/vhost-limits/%2F/max-queues", `{"value":3}`},
		{"PUT", "/api/global-parameters/p", `{"value":{"a":[1]}}`},
		{"POST", "/api/exchanges/%2F/x/explain", `{"routing_key":"b.a","headers":{"k":1}}`},
		{"GET", "/api/queues/%2F/d/messages?key=a.%23&header=n%3D1.5&header=CC&body=hi&min_age=0&max_age=9000&limit=5&offset=0&truncate=1&state=ready"},
		{"GET", "/api/queues/%2F/d/messages/0/body"},
		{"GET", "/api/lost/%2F/messages?source=x&source_kind=exchange"},
		{"POST", "/api/queues/%2F/d/replay?key=*", `{"dry_run":false,"limit":1,"rate":1000.5,"to_exchange":"x","to_key":"b"}`},
	}, stock...) {
		f.Add(r[0]+" "+r[1], r[2])
	}
	f.Fuzz(func(t *testing.T, line, body string) {
		request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: localhost\r\n\r\n")))
		if err != nil {
			return // net/http refuses it
		}
		node := bubble.Start(t, broker.Options{})
		for _, r := range stock {
			node.Call(r[0], r[1], r[2])
		}
		// A replay may be asked to take its time, and ends when its caller goes.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		response := node.Serve(request.WithContext(ctx))

		var failure struct{ Reason string }
		answer := response.Body.Bytes()
		switch isJSON := response.Header().Get("Content-Type") == "application/json"; {
		case ctx.Err() != nil:
		case response.Code == http.StatusInternalServerError || response.Code == bubble.StatusCutShort:
			t.Fatalf("an internal error: %s", answer)
		case isJSON && len(answer) > 0 && !json.Valid(answer):
			t.Fatalf("the answer is not JSON: %.500s", answer)
		case response.Code >= 400 && (json.Unmarshal(answer, &failure) != nil || failure.Reason == ""):
			t.Fatalf("status %d gives no reason: %.500s", response.Code, answer)
		case response.Code < 400 && request.Method != http.MethodGet:
			bubble.Start(t, broker.Options{FS: node.Crash()})
		}
		bt.Must(t, node.Close())
	})
}
