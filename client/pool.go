package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// refusalMemory is how long a link answers with the broker's refusal of a login
// before it lets a call try again.
const refusalMemory = time.Second

// pool spreads channels evenly over a fixed number of links.
type pool struct {
	links []*link

	mu sync.Mutex // guards each link's channels
}

func newPool(c *Client, role string, size int) *pool {
	p := &pool{}
	for i := range size {
		name := fmt.Sprintf("%s %s %d", c.name, role, i+1)
		p.links = append(p.links, &link{client: c, name: name, log: c.log.With("connection", name)})
	}
	return p
}

// open returns a channel on the link given, or else on the one that has the
// fewest, once prepare has succeeded on it. It waits out lost connections.
func (p *pool) open(ctx context.Context, l *link, prepare func(*amqp.Channel) error) (*channel, error) {
	for ctx.Err() == nil {
		ch, err := p.openOnce(ctx, l)
		if err == nil {
			if err = ch.call(ctx, prepare); err == nil {
				return ch, nil
			}
			ch.discard()
		}
		if !errors.Is(err, errConnectionLost) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (p *pool) openOnce(ctx context.Context, l *link) (*channel, error) {
	p.mu.Lock()
	if l == nil {
		l = slices.MinFunc(p.links, func(a, b *link) int { return a.channels - b.channels })
	}
	l.channels++
	p.mu.Unlock()
	release := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		l.channels--
	})

	conn, err := l.connection(ctx)
	if err != nil {
		release()
		return nil, err
	}
	raw, err := await(ctx, conn.Channel, func(late *amqp.Channel) { late.Close() })
	if err != nil {
		release()
		if replyCode(translate(err)) >= 500 {
			return nil, errConnectionLost // Another channel brought the connection down.
		}
		return nil, translate(err)
	}
	return &channel{raw: raw, conn: conn, release: release, closed: raw.NotifyClose(make(chan *amqp.Error, 1))}, nil
}

// link is one place in a pool. From when it is first needed it keeps a connection
// there, with the topology declared. It rests only if the broker refuses it for
// a reason that waiting cannot cure, and then the next call wakes it.
type link struct {
	client   *Client
	name     string
	log      *slog.Logger
	channels int // guarded by the pool
	endpoint int // the one to try first; belongs to the goroutine in keep

	mu      sync.Mutex
	current *attempt // nil while it rests
	trouble error    // why there is no connection yet
}

// attempt is a connection that may not be there yet.
type attempt struct {
	done chan struct{} // closed once conn or err is set
	conn *connection
	err  error
}

// connection waits for a live connection.
func (l *link) connection(ctx context.Context) (*connection, error) {
	for {
		a, err := l.demand()
		if err != nil {
			return nil, err
		}
		next := a.done
		if isClosed(a.done) {
			if a.err != nil || !a.conn.IsClosed() {
				return a.conn, a.err
			}
			next = a.conn.gone
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil, l.explain(ctx.Err())
		}
	}
}

func (l *link) demand() (*attempt, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client.life.Err() != nil {
		return nil, ErrClosed
	}
	if l.current == nil {
		a := &attempt{done: make(chan struct{})}
		if !l.client.goroutines.start(func() { l.keep(l.client.life, a) }) {
			return nil, ErrClosed
		}
		l.current = a
	}
	return l.current, nil
}

// explain adds to err why the link has no connection. It gives that as text
// alone, because it is the caller's wait that ended, not the link's.
func (l *link) explain(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trouble == nil {
		return err
	}
	return fmt.Errorf("%w; last attempt: %s", err, l.trouble.Error())
}

func (l *link) set(a *attempt, trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current, l.trouble = a, trouble
}

func (l *link) keep(ctx context.Context, a *attempt) {
	defer l.set(nil, nil)
	for again := false; ; again = true {
		a.conn, a.err = l.connect(ctx, a, again)
		if a.err != nil {
			if again && ctx.Err() == nil {
				l.log.Error("cannot reconnect", "error", a.err)
			}
			close(a.done)
			sleep(ctx, refusalMemory)
			return
		}
		conn := a.conn
		closed := conn.NotifyClose(make(chan *amqp.Error, 1))
		blockings := conn.NotifyBlocked(make(chan amqp.Blocking, 4))
		l.set(a, nil)
		close(a.done)

		reason := l.watch(ctx, conn, closed, blockings)
		a = &attempt{done: make(chan struct{})}
		l.set(a, reason)
		conn.setBlocked(false)
		close(conn.gone)
	}
}

// watch returns once the connection has ended, and ends it if ctx does.
func (l *link) watch(ctx context.Context, conn *connection, closed <-chan *amqp.Error, blockings <-chan amqp.Blocking) error {
	defer context.AfterFunc(ctx, conn.close)()
	for b := range blockings {
		conn.setBlocked(b.Active)
		if b.Active {
			l.log.Warn("the broker blocks publishing", "reason", b.Reason)
		} else {
			l.log.Info("the broker allows publishing again")
		}
	}
	reason := translate(<-closed)
	if ctx.Err() == nil {
		l.log.Warn("disconnected", "address", conn.address, "error", reason)
	}
	return reason
}

// connect goes round the endpoints until one takes the connection and the
// topology. It gives up only after a round in which one refused for good.
func (l *link) connect(ctx context.Context, a *attempt, again bool) (*connection, error) {
	c, pauses := l.client, l.client.backoff
	for wait := again; !wait || sleep(ctx, pauses.next()); wait = true {
		var refusal error
		for range c.endpoints {
			conn, final, err := c.endpoints[l.endpoint].dial(ctx, l.name, c.tls)
			if err == nil {
				if err = l.restore(ctx, conn); err == nil {
					if again {
						l.log.Info("reconnected", "address", conn.address)
					}
					return conn, nil
				}
			}
			switch {
			case ctx.Err() != nil:
				return nil, ErrClosed
			case final:
				refusal = err
			default:
				l.set(a, err)
				l.log.Warn("cannot connect yet", "error", err)
			}
			l.endpoint = (l.endpoint + 1) % len(c.endpoints)
		}
		if refusal != nil {
			return nil, refusal
		}
	}
	return nil, ErrClosed
}

// restore declares the client's topology on a new connection, or closes it. Every
// link does so, since none can know that another has reached the same broker first.
//
// A declaration that the broker now refuses must not stop all other work. It is
// logged here, and returned by the Consume or Get that depends on it.
func (l *link) restore(ctx context.Context, conn *connection) (err error) {
	defer context.AfterFunc(ctx, conn.socket.cut)()
	defer func() {
		if err != nil {
			conn.close()
		}
	}()
	var ch *amqp.Channel
	for _, e := range l.client.topology.all(l == l.client.home) {
		if ch == nil {
			if ch, err = conn.Channel(); err != nil {
				return translate(err)
			}
		}
		if err := declare(ch, e); closesChannelOnly(err) {
			l.log.Error("cannot restore the topology", "error", err)
			ch = nil
		} else if err != nil {
			return err
		}
	}
	if ch == nil {
		return nil
	}
	return translate(ch.Close())
}
