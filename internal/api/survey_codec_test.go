package api

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// Every field is drawn, so one that is added and not packed is noticed.
func TestASurveyArrivesAsItWasSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		same := func(sent, got any, ok bool) {
			if !ok || !reflect.DeepEqual(sent, got) {
				t.Fatalf("%+v arrived as %+v, %t", sent, got, ok)
			}
		}
		q := rapid.Make[question]().Draw(t, "question")
		q.Reason += "\xff"
		asked, ok := unpackQuestion(q.pack())
		same(q, asked, ok)

		c := rapid.Make[exchangeCount]().Draw(t, "count")
		if len(c.Unroutable) == 0 {
			c.Unroutable = nil
		}
		counts := map[exchangeName]exchangeCount{{"/", "\xff"}: c, {"v", ""}: {}}
		a := reply{"n1", 200, packCounts(counts)}
		answered, ok := unpackReply("n1", a.pack())
		same(a, answered, ok)
		counted, ok := unpackCounts(answered.Body)
		same(counts, counted, ok)
		if _, ok := unpackCounts(a.Body[:len(a.Body)-1]); ok {
			t.Fatal("counts that are cut short were taken")
		}
	})
}
