package api_test

import (
	"bytes"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/doctor"
)

func TestEveryKindOfFindingIsDescribed(t *testing.T) {
	document, err := description()
	bt.Must(t, err)
	var described []doctor.Kind
	for _, kind := range document.Components.Schemas["Finding"].Value.Properties["kind"].Value.Enum {
		described = append(described, doctor.Kind(kind.(string)))
	}
	bt.Equal(t, "kinds", described, doctor.Kinds)
}

func TestTheDoctorShowsCallersOnlyWhatTheyMaySee(t *testing.T) {
	b, guest := start(t)
	guest.get(path("doctor")).has(`{"findings": []}`)
	ch := b.Channel(t)
	template := ch.BaseTemplate()
	ch.Send(template.Exchange, "private.stray", bt.Text("a"))
	stream(t, ch, "amq.direct", "private.dropped", []string{"b"})
	stream(t, ch, ch.Exchange("direct", amqp.Table{"alternate-exchange": "missing"}), "k", []string{"c"})
	ch.Put(template.Work, "held")
	ch.Take(template.Work, "held")
	guest.put(path("vhosts", "private"), nil)
	guest.put(path("permissions", "private", "guest"), object{"configure": ".*", "read": ".*", "write": ".*"})
	guest.put(path("queues", "private", "q"), object{"durable": true, "arguments": object{"x-mesage-ttl": 1}})

	all := path("doctor") + "?unacked_for=1"
	bt.Eventually(t, "whether guest sees it all", func() bool {
		return guest.get(all).holds(`{"findings": [
			{"kind": "unroutable-dropped", "severity": "critical", "details": {"keys": ["private.dropped"]}}, {"kind": "alternate-missing"}, {"kind": "lost-messages"},
			{"kind": "strays-waiting", "severity": "warning", "details": {"keys": ["private.stray"]}}, {"kind": "unacked-long", "details": {"channel": 1}},
			{"kind": "argument-misspelt", "about": {"type": "queue", "vhost": "private", "name": "q"}}]}`)
	}, true)
	guest.get(path("doctor", "private")).has(`{"findings": [{"kind": "argument-misspelt"}]}`)

	limited := guest.limitedUser("", "")
	seen := limited.get(all).has(`{"findings": [{"kind": "unroutable-dropped"}, {"kind": "alternate-missing"}, {"kind": "strays-waiting"}, {"kind": "unacked-long"}]}`)
	if bytes.Contains(seen.body, []byte("private")) || bytes.Contains(seen.body, []byte("127.0.0.1")) {
		t.Fatalf("a user with no rights is shown keys, another vhost or another's connection: %s", seen.body)
	}
	limited.do("GET", path("doctor", "private"), nil).expect(http.StatusUnauthorized)
}
