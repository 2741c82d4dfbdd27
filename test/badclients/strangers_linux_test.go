package badclients_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// loiter has that many clients connect, send the bytes (one after each pause, if there is
// one), wait until the broker hangs up, and begin again.
func (n *node) loiter(count int, l listener, say []byte, pause time.Duration) {
	clients := make([]*bad, count)
	n.repeat(count, func(i int) {
		b := clients[i]
		if b == nil {
			clients[i], _ = n.dial(l) // it tries again
			return
		}
		defer b.Close()
		clients[i] = nil
		step := max(len(say), 1)
		if pause > 0 {
			step = 1
		}
		for at := 0; at < len(say) && b.send(say[at:at+step]) == nil; at += step {
			time.Sleep(pause)
		}
		_, _ = io.Copy(io.Discard, b) // it ends with the socket
	})
}

func bare(l listener) listener { return listener{address: l.address} }

func TestHandshake(t *testing.T) {
	const slowly = 200 * time.Millisecond
	count := sized(200, 1000)
	// The start of a TLS record, and of a handshake message that needs four of them.
	hello := append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xff, 0}, make([]byte, 16*kib-5)...)
	headers := []byte("GET / HTTP/1.1\r\nHost: localhost\r\nCookie: " + strings.Repeat("x", 30*kib))
	run(t,
		scenario{name: "half open", misbehave: func(n *node) {
			for _, l := range []listener{n.amqp, n.amqps, n.http, n.https, n.metrics} {
				n.loiter(count*3/5, bare(l), nil, 0)
			}
		}},
		scenario{name: "a byte at a time", misbehave: func(n *node) { n.loiter(count, n.amqp, handshake(n.Login()), slowly) }},
		scenario{name: "stalled in TLS", misbehave: func(n *node) {
			n.loiter(count/2, bare(n.amqps), hello, 0)
			n.loiter(count/2, bare(n.https), hello, 0)
		}},
		scenario{name: "HTTP a byte at a time", misbehave: func(n *node) { n.loiter(count, n.http, headers, slowly) }},
		scenario{name: "stalled in HTTPS headers", misbehave: func(n *node) { n.loiter(count, n.https, headers, 0) }},
	)
}

// request is the head of an HTTP request by guest.
func request(line string, length int) []byte { return requestBy("guest:guest", line, length) }

func requestBy(credentials, line string, length int) []byte {
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic %s\r\nContent-Length: %d\r\n\r\n",
		line, base64.StdEncoding.EncodeToString([]byte(credentials)), length)
}

// call makes a request, and returns an error unless it gets the status.
func (n *node) call(status int, head, body []byte) error {
	b, err := n.dial(n.http)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := b.send(head, body); err != nil {
		return err
	}
	answer, err := http.ReadResponse(b.in, nil)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(answer.Body)
	if answer.StatusCode != status {
		return fmt.Errorf("got %s %s, want %d", answer.Status, text, status)
	}
	return err
}

func TestFailedLogins(t *testing.T) {
	// Nobody has logged in as these, so each new guess costs a slow hash.
	guessing := func(guess func(n *node, user, password string)) func(*node) {
		return func(n *node) {
			users := []string{"nobody", "guest", "a", "b", "c", "d"}
			for _, user := range users[2:] {
				body := []byte(`{"password": "the right one", "tags": "management"}`)
				bt.Must(n.t, n.call(http.StatusCreated, request("PUT /api/users/"+user, len(body)), body))
			}
			n.repeat(sized(24, 200), func(i int) { guess(n, users[i%len(users)], fmt.Sprint("guess-", rand.Int())) })
		}
	}
	noGuessLogged := func(n *node) {
		log := n.process.Output()
		bt.Equal(n.t, "that refusals are logged", strings.Contains(log, "login refused"), true)
		bt.Equal(n.t, "that a password is logged", strings.Contains(log, "guess-"), false)
		bt.Must(n.t, n.call(http.StatusOK, requestBy("a:the right one", "GET /api/whoami", 0), nil))
	}
	run(t,
		scenario{name: "on AMQP", after: noGuessLogged, misbehave: guessing(func(n *node, user, password string) {
			login := n.Login()
			login.StartOk.Response = "\x00" + user + "\x00" + password
			if b, err := n.dial(n.amqp); err == nil && b.send(handshake(login)) == nil {
				_, _ = io.Copy(io.Discard, b) // it ends with the socket
				b.Close()
			}
		})},
		scenario{name: "on HTTP", after: noGuessLogged, misbehave: guessing(func(n *node, user, password string) {
			_ = n.call(http.StatusUnauthorized, requestBy(user+":"+password, "GET /api/overview", 0), nil) // hangUp cuts the last
		})},
	)
}

func TestHTTP(t *testing.T) {
	const publish = "POST /api/exchanges/%2F/amq.default/publish"
	largest := func() []byte {
		return fmt.Appendf(nil, `{"routing_key": "hoard", "payload_encoding": "base64", "payload": "%s"}`, base64.StdEncoding.EncodeToString(noise()))
	}
	// unread has that many clients send the request, and read one byte of the answer.
	unread := func(n *node, count int, pieces ...[]byte) {
		n.each(count, func(int) error {
			b, err := n.dial(n.http)
			if err == nil {
				err = b.send(pieces...)
			}
			if err == nil {
				_, err = b.Read(make([]byte, 1))
			}
			return err
		})
	}
	run(t,
		scenario{name: "stalled at a body's last byte", misbehave: func(n *node) {
			body := largest()
			n.each(sized(16, 100), func(i int) error {
				b, err := n.dial([]listener{n.http, n.https}[i%2])
				if err != nil {
					return err
				}
				return b.send(request(publish, len(body)), body[:len(body)-1])
			})
		}},
		scenario{name: "large publishes at once", misbehave: func(n *node) {
			n.fill("hoard", 0, 1)
			body := largest()
			n.each(sized(6, 30), func(int) error { return n.call(http.StatusOK, request(publish, len(body)), body) })
		}},
		scenario{name: "gets never read", misbehave: func(n *node) {
			n.fill("hoard", 8, largestMessage)
			body := []byte(`{"count": 100, "ackmode": "ack_requeue_true"}`)
			unread(n, sized(6, 30), request("POST /api/queues/%2F/hoard/get", len(body)), body)
		}},
		scenario{name: "files never read", misbehave: func(n *node) {
			b, err := n.dial(n.http)
			bt.Must(n.t, err)
			bt.Must(n.t, b.send([]byte("GET / HTTP/1.0\r\n\r\n")))
			page, err := io.ReadAll(b)
			bt.Must(n.t, err)
			_, script, _ := bytes.Cut(page, []byte("assets/index-"))
			script, _, _ = bytes.Cut(script, []byte(`"`))
			bt.Must(n.t, n.call(http.StatusOK, request("GET /assets/index-"+string(script), 0), nil))
			unread(n, sized(400, 1000), bytes.Repeat(request("GET /assets/index-"+string(script), 0), 4))
		}},
	)
}
