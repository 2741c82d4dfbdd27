package differential_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func TestEveryRuleIsARowOfTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/moving-from-rabbitmq.md")
	bt.Must(t, err)
	for _, r := range rules {
		if !strings.Contains(string(page), "\n| "+r.name+" |") {
			t.Errorf("no row is called %q", r.name)
		}
	}
}

func TestTheComparerCatchesEachKindOfDifference(t *testing.T) {
	leveret, at := startLeveret(t, bt.Config{}), place{0, 1}
	put := func(key, body string) act {
		properties := wire.BasicProperties{Headers: bt.Table(fields{"h": 1})}
		return act{method: &wire.BasicPublish{RoutingKey: key, Mandatory: true}, content: &content{properties, body}}
	}
	script, ours := lead(t, leveret, replaying([]step{
		{at: at, acts: do(&wire.QueueDeclare{Queue: "q"})},
		{at: at, acts: do(&wire.ConfirmSelect{})},
		{at: at, acts: []act{put("q", "one"), put("q", "two"), put("nowhere", "three")}},
		{at: at, acts: do(&wire.BasicConsume{Queue: "q"})},
		{at: at, acts: do(&wire.BasicRecover{Requeue: true})},
		{at: at, acts: do(&wire.QueueDeclare{Queue: "q", Arguments: bt.Table(fields{"x-max-length": 1})})},
	}))
	if o := follow(t, leveret, true, replaying(script), ours, hasty); o.parted != nil {
		t.Fatalf("Leveret differs from itself:\n%s", o.parted)
	}
	for what, swaps := range map[string][]string{
		"a count": {"2 ready", "3 ready"}, "a confirm": {"ack of publish 2", "nack of publish 2"}, "a return": {"NO_ROUTE", "NO_CONSUMERS"},
		"the order": {`"one"`, `"two"`, `"two"`, `"one"`}, "a flag": {" Redelivered", ""}, "a header's type": {"h:l", "h:I"},
		"a code": {"=406", "=405"}, "a text": {"current is none", "current is '2'"}, "a method's id": {"MethodID=10", "MethodID=20"},
	} {
		theirs := slices.Clone(ours)
		for i := range theirs {
			theirs[i].Seen = strings.Split(strings.NewReplacer(swaps...).Replace(strings.Join(theirs[i].Seen, "\n")), "\n")
		}
		if o := follow(t, leveret, true, replaying(script), theirs, hasty); !o.failed() {
			t.Errorf("a difference in %s passed", what)
		}
	}
}

func TestAFailingScriptShrinksToItsCause(t *testing.T) {
	// In place of RabbitMQ, a broker that refuses all but the shortest bodies.
	leveret, other := startLeveret(t, bt.Config{}), startLeveret(t, bt.Config{MaxMessageSize: 2})
	o := compare(t, leveret, other, newGenerator(rand.New(rand.NewPCG(1, 0))).next)
	if !o.failed() || len(o.transcript) > 2 || strings.Count(o.transcript[len(o.transcript)-1].Step, "basic.publish") != 1 {
		t.Fatalf("want one publish, after at most its exchange, and got:\n%s", showTranscript(o.transcript))
	}
}
