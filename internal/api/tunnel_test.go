package api_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
)

// upgrade has one user upgrade a request, and another, or the same, log in over it.
func upgrade(t *testing.T, caller, login *client) (*amqp091.Connection, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+caller.broker.HTTPAddr()+"/api/amqp", nil)
	brokertest.Must(t, err)
	request.SetBasicAuth(caller.user, caller.password)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "amqp")
	response, err := http.DefaultClient.Do(request)
	brokertest.Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	stream, ok := response.Body.(io.ReadWriteCloser)
	if !ok {
		t.Fatalf("the answer to the upgrade is %s", response.Status)
	}
	return amqp091.Open(stream, amqp091.Config{
		SASL: []amqp091.Authentication{&amqp091.PlainAuth{Username: login.user, Password: login.password}}, Vhost: "/",
	})
}

func TestAnUpgradedConnectionOpensOnlyForItsCaller(t *testing.T) {
	_, guest := start(t)
	guest.do(http.MethodGet, "/api/amqp", nil).expect(http.StatusUpgradeRequired, "Upgrade: amqp")

	conn, err := upgrade(t, guest, guest)
	brokertest.Must(t, err)
	brokertest.Must(t, conn.Close())

	guest.put("/api/users/ann", object{"password": "secret", "tags": "management"})
	if _, err := upgrade(t, guest.as("ann", "secret"), guest); err == nil || !strings.Contains(err.Error(), "is for user 'ann'") {
		t.Fatalf("guest opened ann's connection, or was not told why not: %v", err)
	}
}
