package differential_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// server is a broker that lets guest in, and manage it.
type server struct {
	*bt.Broker
	api string
}

func (s server) manage(t testing.TB, method, path, body string) []byte {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+s.api+"/api/"+path, strings.NewReader(body))
	bt.Must(t, err)
	request.SetBasicAuth("guest", "guest")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	bt.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, path, response.Status)
	}
	answer, err := io.ReadAll(response.Body)
	bt.Must(t, err)
	return answer
}

// awaitConnections waits until Leveret has finished with all but that many of a vhost's.
func (s server) awaitConnections(t testing.TB, vhost string, want int) {
	t.Helper()
	bt.Eventually(t, "connections", func() int {
		var open []struct{}
		bt.Must(t, json.Unmarshal(s.manage(t, http.MethodGet, "vhosts/"+vhost+"/connections", ""), &open))
		return len(open)
	}, want)
}

// visit gives use a client in a new vhost.
func (s server) visit(t testing.TB, use func(*client)) {
	t.Helper()
	c := &client{
		t: t, broker: s.Broker, vhost: "differential-" + rand.Text()[:8],
		conns: map[int]*bt.Raw{}, open: map[place]bool{}, aliases: map[string]string{}, names: map[string]string{},
		view: view{
			queues: map[string]*queueView{}, gone: map[string]*queueView{},
			exchanges: map[string]*wire.ExchangeDeclare{}, channels: map[place]*channelView{},
		},
	}
	s.manage(t, http.MethodPut, "vhosts/"+c.vhost, "{}")
	defer s.manage(t, http.MethodDelete, "vhosts/"+c.vhost, "")
	s.manage(t, http.MethodPut, "permissions/"+c.vhost+"/guest", `{"configure": ".*", "write": ".*", "read": ".*"}`)
	defer func() {
		for conn := range c.conns {
			c.hangUp(conn)
		}
	}()
	use(c)
}

// source gives the steps of a script, and false after the last.
type source func(*view) (step, bool)

func replaying(script []step) source {
	return func(*view) (s step, ok bool) {
		if ok = len(script) > 0; ok {
			s, script = script[0], script[1:]
		}
		return s, ok
	}
}

// exchange is a step as text, and all that a broker sent because of it.
type exchange struct {
	Step string
	Seen []string
}

// settle makes rounds until done, or until that many in a row have brought nothing new.
func (c *client) settle(quiet int, done func(seen []string) bool) (seen []string) {
	for still := 0; still < quiet; still++ {
		c.round()
		before := seen
		if seen = c.lines(); done(seen) {
			break
		}
		if !slices.Equal(before, seen) {
			still = 0
		}
	}
	return seen
}

// lead plays a script against Leveret, which finishes each step's work before it
// answers, unless that is a hang-up.
func lead(t testing.TB, leveret server, next source) (script []step, transcript []exchange) {
	leveret.visit(t, func(c *client) {
		for s, ok := next(&c.view); ok; s, ok = next(&c.view) {
			c.perform(s)
			if s.acts[0].hangUp {
				leveret.awaitConnections(t, c.vhost, len(c.conns))
			}
			script, transcript = append(script, s), append(transcript, exchange{s.String(), c.settle(2, func([]string) bool { return false })})
			c.conclude()
		}
	})
	return script, transcript
}

// outcome is how far two brokers agreed.
type outcome struct {
	transcript []exchange // of the broker that followed, up to where they parted
	excused    []*rule
	repeats    int
	// parted is the difference that ended the comparison, if one did. It is a
	// failure unless by is set.
	parted *difference
	by     *rule
}

func (o *outcome) failed() bool { return o.parted != nil && o.by == nil }

// follow plays a script against one broker, and compares each step with what the other
// did. It moves on as soon as they agree: anything late then shows in the next step.
func follow(t testing.TB, s server, isLeveret bool, next source, other []exchange, quiet int) (o outcome) {
	s.visit(t, func(c *client) {
		defer func() {
			if t.Failed() {
				t.Log("after these steps:\n", showTranscript(o.transcript))
			}
		}()
		for _, expected := range other {
			st, _ := next(&c.view)
			o.transcript = append(o.transcript, exchange{Step: st.String()})
			if st.String() != expected.Step {
				t.Fatalf("the step is %s, but was recorded as %s; if the generator has changed, record again", st, expected.Step)
			}
			d := &difference{step: st, before: c.snapshot(), after: &c.view}
			if c.perform(st); isLeveret && st.acts[0].hangUp {
				s.awaitConnections(t, c.vhost, len(c.conns))
			}
			// Dead letters that push one another along full queues change no count on their way.
			if !isLeveret && quiet == patient && slices.ContainsFunc(sortedKeys(c.queues), func(name string) bool { return c.queues[name].spills() }) {
				for range 2 * hasty {
					c.round()
				}
			}
			var excused []*rule
			o.transcript[len(o.transcript)-1].Seen = c.settle(quiet, func(seen []string) bool {
				if d.leveret, d.rabbit = expected.Seen, seen; isLeveret {
					d.leveret, d.rabbit = seen, expected.Seen
				}
				excused = d.reduce()
				return d.empty()
			})
			if o.excused = append(o.excused, excused...); !d.empty() {
				d.closedConnection = c.conns[st.at.conn] == nil
				o.parted, o.by = d, d.explain()
				return
			}
			c.conclude()
		}
	})
	return o
}

func showTranscript(transcript []exchange) string {
	var b strings.Builder
	var before []string
	for i, e := range transcript {
		fmt.Fprintf(&b, "%4d %s\n", i+1, e.Step)
		for _, line := range e.Seen {
			if !strings.HasPrefix(line, "queue ") || !slices.Contains(before, line) {
				fmt.Fprintf(&b, "          → %s\n", line)
			}
		}
		before = e.Seen
	}
	return b.String()
}

// shrink returns a part of a script that still fails, from which no one step or
// act can be taken.
func shrink(script []step, fails func([]step) bool) []step {
	for size := max(len(script)/2, 1); size > 0; size /= 2 {
		for end := len(script) - 1; end > 0; end -= size {
			if shorter := slices.Delete(slices.Clone(script), max(end-size, 0), end); fails(shorter) {
				script = shorter
			}
		}
	}
	for i := range script {
		for j := len(script[i].acts) - 1; j >= 0 && len(script[i].acts) > 1; j-- {
			shorter := slices.Clone(script)
			if shorter[i].acts = slices.Delete(slices.Clone(script[i].acts), j, j+1); fails(shorter) {
				script = shorter
			}
		}
	}
	return script
}
