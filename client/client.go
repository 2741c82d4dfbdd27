package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// closeTimeout is the patience of [Client.Close].
const closeTimeout = 10 * time.Second

// Client is a pool of connections to one broker or cluster. It is safe for use
// by many goroutines.
//
// Publishing and consuming have separate connections, so a broker that blocks
// publishers does not stop the consumers that would relieve it.
type Client struct {
	settings
	endpoints []endpoint

	publishers, consumers *pool
	// home is the consuming link on which declarations are made, and so the one
	// that owns the exclusive queues.
	home *link

	topology     registry
	publisher    *publisher
	transactions transactions
	pulls        pulls

	// Closing has two stages. When serving ends, consumers finish their work in
	// hand, and may still publish. When life ends, the connections close.
	serving, life context.Context
	stopServing   context.CancelFunc
	endLife       context.CancelFunc
	consumeCalls  group
	goroutines    group
}

// Dial connects to the broker at a URL such as amqp://user:password@host:5672/vhost.
//
// While the broker cannot be reached, Dial keeps trying until ctx ends. A refusal
// is returned at once, and matches [ErrCredentials] or [ErrVhost]. Once Dial has
// returned, ctx no longer matters to the client.
func Dial(ctx context.Context, url string, options ...Option) (*Client, error) {
	s, err := newSettings(url, options)
	if err != nil {
		return nil, err
	}
	c := &Client{settings: s}
	for _, url := range s.urls {
		e, err := parseEndpoint(url)
		if err != nil {
			return nil, err
		}
		c.endpoints = append(c.endpoints, e)
	}
	c.name = cmp.Or(c.name, filepath.Base(os.Args[0]))
	c.life, c.endLife = context.WithCancel(context.Background())
	c.serving, c.stopServing = context.WithCancel(c.life)
	c.publishers, c.consumers = newPool(c, "publisher", s.publishing), newPool(c, "consumer", s.consuming)
	c.home = c.consumers.links[0]
	c.publisher = newPublisher(c)
	c.pulls.byQueue = map[string]*pull{}
	c.transactions = newTransactions()

	if _, err := c.home.connection(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close is [Client.Shutdown] with ten seconds of patience.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.Shutdown(ctx)
}

// Shutdown stops the consumers, waits for the handlers that are running and then
// for the results of all that was published, and closes the connections.
//
// If ctx ends first, Shutdown closes them all the same and returns an error.
// Publishes then end as [ErrUnknown] or [ErrRefused], handlers have their
// contexts cancelled, and the broker takes back their deliveries.
func (c *Client) Shutdown(ctx context.Context) error {
	var errs []error
	c.stopServing()
	if err := c.consumeCalls.wait(ctx); err != nil {
		errs = append(errs, fmt.Errorf("closed while handlers were running: %w", err))
	}
	c.publisher.refuseMore()
	if left := c.publisher.drain(ctx); left > 0 {
		errs = append(errs, fmt.Errorf("closed with %d messages unconfirmed: %w", left, ctx.Err()))
	}
	c.endLife()
	return errors.Join(append(errs, c.goroutines.wait(context.Background()))...)
}

// linkFor returns the link that must be used to read the queues, or nil if any will do.
func (c *Client) linkFor(queues ...string) *link {
	for _, name := range queues {
		if c.topology.queue(name).Exclusive {
			return c.home
		}
	}
	return nil
}

// group counts work in progress, and admits no more once it has been waited for.
type group struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // made by the first wait
}

// enter reports whether the work may begin, in which case it must call leave.
func (g *group) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.idle != nil {
		return false
	}
	g.running++
	return true
}

func (g *group) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running--; g.running == 0 && g.idle != nil {
		close(g.idle)
	}
}

// start reports whether it started a goroutine for work.
func (g *group) start(work func()) bool {
	if !g.enter() {
		return false
	}
	go func() {
		defer g.leave()
		work()
	}()
	return true
}

func (g *group) wait(ctx context.Context) error {
	g.mu.Lock()
	if g.idle == nil {
		g.idle = make(chan struct{})
		if g.running == 0 {
			close(g.idle)
		}
	}
	g.mu.Unlock()
	select {
	case <-g.idle:
	case <-ctx.Done():
		if !isClosed(g.idle) {
			return ctx.Err()
		}
	}
	return nil
}
