package crash_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// lost is the lost-and-found, as one of a copy's places.
const lost = "the lost-and-found"

// detour is where messages collect that were meant for a queue, until a replay.
type detour struct {
	// source is the exchange that has no binding for them, or the queue itself.
	source, place, queue string
}

var (
	straying = detour{sorter, strays, mended}
	losing   = detour{careless, lost, recovered}
	dying    = detour{orphaned, lost, orphaned}
)

// setUpDetours leaves the two exchanges without bindings, as they are between replays.
func (c *client) setUpDetours() error {
	ch := c.confirming
	return errors.Join(
		ch.ExchangeDeclare(c.prefix+alternate, "fanout", false, false, true, false, nil),
		ch.QueueBind(c.prefix+strays, "", c.prefix+alternate, false, nil),
		c.declareExchange(sorter, "fanout", amqp.Table{"alternate-exchange": c.prefix + alternate}),
		c.declareExchange(careless, "fanout", amqp.Table{"alternate-exchange": "missing"}),
		ch.QueueUnbind(c.prefix+mended, "", c.prefix+sorter, nil),
		ch.QueueUnbind(c.prefix+recovered, "", c.prefix+careless, nil))
}

// put takes in a message that was published to the detour's exchange.
func (d detour) put(o *oracle, m message, sure bool) {
	o.put(m, d.queue, yes, sure)
	o.move(copyID{m.number, d.queue}, d.queue, d.place, true)
}

func (c *client) misroute() error { return c.misrouteTo(bt.Pick(c.rng, straying, losing)) }

func (c *client) misrouteTo(d detour) error {
	all := make([]publication, bt.Pick(c.rng, 2, 10))
	for i := range all {
		all[i] = publication{message: c.newMessage(true), exchange: d.source}
	}
	return c.publishConfirmed(all)
}

func (c *client) replayAny() error { return c.replay(bt.Pick(c.rng, straying, losing, dying)) }

// replay mends a route for as long as it takes to put its messages back.
func (c *client) replay(d detour) error {
	ch, source, queue := c.confirming, c.prefix+d.source, c.prefix+d.queue
	if d != dying {
		if err := ch.QueueBind(queue, "", source, false, nil); err != nil {
			return err
		}
	}
	e := c.begin("replay to "+d.queue, func(o *oracle, sure bool) {
		for id, f := range o.copies {
			if id.origin != d.queue || !f.places[d.place] {
				continue
			}
			// What can die again is never surely back. What does come back is new to its queue.
			o.move(id, d.place, d.queue, sure && d != dying)
			if d == dying {
				f.deliveredFrom = ""
			}
		}
	})
	path := "lost/%2F/replay?source=" + url.QueryEscape(source)
	if d == straying {
		path = "queues/%2F/" + url.PathEscape(c.prefix+strays) + "/replay"
	}
	err := c.ask(e, func() error {
		// The rate makes it a step for every few messages.
		lines, err := callAPI(c.httpAddr, http.MethodPost, path, `{"rate": 400}`)
		if err == nil && (!bytes.Contains(lines, []byte(`"done":true`)) || bytes.Contains(lines, []byte(`"reason"`))) {
			err = fmt.Errorf("%w: the replay answered %s", errBroken, lines)
		}
		return err
	})
	if err != nil || d == dying {
		return err
	}
	return ch.QueueUnbind(queue, "", source, nil)
}

// callAPI takes a refusal, unlike a broker that has gone, for a broken promise.
func callAPI(addr, method, path, body string) ([]byte, error) {
	answer, err := bt.Request(addr, method, "/api/"+path, body)
	if errors.Is(err, bt.ErrRefused) {
		err = errors.Join(errBroken, err)
	}
	return answer, err
}

// peekLost adds the client's lost messages to the findings. Orphaned's marker has
// been requeued, and is lost behind whatever was still on its way there.
func (in *inspection) peekLost(httpAddr string) {
	var all []sighting
	bt.Eventually(in.t, "whether the marker is in the lost-and-found", func() (arrived bool) {
		all = nil
		for from := new(0); from != nil; {
			var page struct {
				Next     *int
				Messages []struct {
					Payload string
					Lost    struct{ Source string }
				}
			}
			answer, err := callAPI(httpAddr, http.MethodGet, fmt.Sprint("lost/%2F/messages?limit=1000&truncate=100000&from=", *from), "")
			bt.Must(in.t, errors.Join(err, json.Unmarshal(answer, &page)))
			for _, m := range page.Messages {
				s := sighting{copyID: copyID{bt.NumberOf(m.Payload), recovered}, queue: lost, size: len(m.Payload)}
				if m.Lost.Source == in.prefix+orphaned {
					s.origin, s.death = orphaned, "delivery_limit"
				}
				if slices.Contains([]string{in.prefix + careless, in.prefix + orphaned}, m.Lost.Source) {
					if arrived = arrived || m.Payload == marker; m.Payload != marker {
						all = append(all, s)
					}
				}
			}
			from = page.Next
		}
		return arrived || !in.facts[queueFact(orphaned)]
	}, true)
	in.messages = append(in.messages, all...)
}
