package client

import (
	"crypto/tls"
	"log/slog"
	"time"
)

// An Option changes how [Dial] sets up a client.
type Option func(*settings)

type settings struct {
	urls           []string
	name           string
	log            *slog.Logger
	tls            *tls.Config
	publishing     int
	consuming      int
	unordered      bool
	windowMessages int
	windowBytes    int
	backoff        backoff
}

func newSettings(url string, options []Option) (settings, error) {
	s := settings{
		urls: []string{url}, log: slog.Default(), publishing: 2, consuming: 2,
		windowMessages: 4096, windowBytes: 64 << 20,
		backoff: backoff{first: 50 * time.Millisecond, longest: 5 * time.Second},
	}
	for _, apply := range options {
		apply(&s)
	}
	switch {
	case s.log == nil:
		return s, invalid("logger: it is nil; slog.DiscardHandler makes a silent one")
	case s.publishing < 1 || s.consuming < 1:
		return s, invalid("pool of %d and %d connections: each side needs at least one", s.publishing, s.consuming)
	case s.windowMessages < 1 || s.windowBytes < s.windowMessages:
		return s, invalid("window of %d messages and %d bytes: it needs a message, and a byte for each", s.windowMessages, s.windowBytes)
	case s.backoff.first <= 0 || s.backoff.longest < s.backoff.first:
		return s, invalid("back-off from %v to %v: it must start above zero and not shrink", s.backoff.first, s.backoff.longest)
	}
	return s, nil
}

// WithFallbacks adds the URLs to try, in order, when a broker cannot be reached.
func WithFallbacks(urls ...string) Option {
	return func(s *settings) { s.urls = append(s.urls, urls...) }
}

// WithName names the client's connections in the broker's console and logs.
// The default is the program's name.
func WithName(name string) Option { return func(s *settings) { s.name = name } }

// WithLogger sets where the client reports what no call can return: lost
// connections, failed handlers and the like. The default is [slog.Default].
func WithLogger(log *slog.Logger) Option { return func(s *settings) { s.log = log } }

// WithTLS sets the TLS configuration for amqps:// URLs. Without it, the URL's
// cacertfile, certfile and keyfile parameters and the system's roots are used.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// WithPool sets how many connections the client may open for publishing, and how
// many for consuming. Each is opened when first needed. The default is 2 and 2.
func WithPool(publishing, consuming int) Option {
	return func(s *settings) { s.publishing, s.consuming = publishing, consuming }
}

// WithUnordered spreads the messages for each exchange over all the publishing
// connections, so that messages awaiting their results can overtake each other.
// By default an exchange has one channel, which keeps order but uses one core.
func WithUnordered() Option { return func(s *settings) { s.unordered = true } }

// WithWindow bounds the messages that await a confirm, by number and by bytes.
// A publish waits for room. The default is 4,096 messages and 64 MiB.
func WithWindow(messages, bytes int) Option {
	return func(s *settings) { s.windowMessages, s.windowBytes = messages, bytes }
}

// WithBackoff sets the pause before an attempt to reconnect, which doubles from
// first to longest, less up to half as jitter. The default is 50 ms to 5 s.
func WithBackoff(first, longest time.Duration) Option {
	return func(s *settings) { s.backoff = backoff{first: first, longest: longest} }
}
