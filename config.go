package leveret

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/topology"
)

// The defaults and bounds of Config.
const (
	DefaultAMQPAddr         = "127.0.0.1:5672"
	DefaultHTTPAddr         = "127.0.0.1:15672"
	DefaultMaxMessageSize   = 16 << 20
	DefaultHandshakeTimeout = 10 * time.Second

	largestMessageSize   = 512 << 20
	smallestMemoryLimit  = 16 << 20
	smallestMemoryBudget = 1 << 20
	shortestSecret       = 16
	longestLostAge       = 3650 * 24 * time.Hour
)

// Config is a broker's settings. The zero value of each field means its default.
type Config struct {
	// DataDir holds the broker's files. The default is leveret in the
	// platform's per-user data folder.
	DataDir string
	// InMemory runs the broker without a disk: all is gone when it stops.
	InMemory bool
	// AMQPAddr and HTTPAddr are where to listen. Port 0 picks a free one, and Off none.
	AMQPAddr, HTTPAddr string
	// AMQPSAddr and HTTPSAddr are where to listen with TLS: by default, nowhere.
	// One that has the port of its plain twin takes its place.
	AMQPSAddr, HTTPSAddr string
	TLS                  TLS
	// MetricsAddr, if not empty, is where to serve metrics without a login.
	MetricsAddr string
	// MemoryLimit is the bytes of memory that the broker plans to stay within: by
	// default the container's or the machine's. Connections and definitions are
	// limited to shares of it.
	MemoryLimit int64
	// MemoryBudget is the bytes of memory for messages. The default is 40 % of MemoryLimit.
	MemoryBudget int64
	// DiskFreeLimit is the free bytes at which publishers are blocked. The
	// default is 128 MiB, or a quarter of a smaller disk.
	DiskFreeLimit int64
	// LostMaxSize and LostMaxAge bound each vhost's lost-and-found: its bytes, and
	// how long it keeps a message. The defaults are 1 GiB and 7 days.
	LostMaxSize int64
	LostMaxAge  time.Duration
	// MaxMessageSize bounds a message's body, and can be up to 512 MiB.
	MaxMessageSize int64
	// HandshakeTimeout is how long a client may take to open its connection.
	HandshakeTimeout time.Duration
	// DefaultUser and DefaultPass name a first administrator, who replaces the
	// built-in guest and may log in from anywhere. DefaultVHost names the first vhost.
	DefaultUser, DefaultPass, DefaultVHost string
	// Definitions is the path of a RabbitMQ definitions file to import at each
	// start, before any client can connect.
	Definitions string
	// DefaultQueueType, classic or quorum, is for vhosts that name none.
	DefaultQueueType string
	// Cluster makes the broker one node of several, unless it is the zero value.
	Cluster Cluster
	// Logger is where the broker logs. By default it does not.
	Logger *slog.Logger
}

// Cluster is how a broker takes part in a cluster.
type Cluster struct {
	// Node is this broker's name, and Peers the HOST:PORT of each node by name,
	// its own included, at which the nodes reach one another.
	Node  string
	Peers map[string]string
	// Addr is where to listen for them, if not at its own address in Peers.
	Addr string
	// Secret is the same on every node. Whoever knows it can join.
	Secret string
}

func (c *Cluster) options() (*cluster.Options, error) {
	switch {
	case c.Node == "" && len(c.Peers) == 0 && c.Addr == "":
		return nil, nil
	case c.Node == "" || len(c.Peers) == 0:
		return nil, errors.New("a cluster needs both node and peers")
	case c.Secret != "" && len(c.Secret) < shortestSecret:
		// Whoever reaches a node's port sees a key made from it, and can guess at leisure.
		return nil, fmt.Errorf("cluster-secret must have at least %d characters; make one with: openssl rand -base64 32", shortestSecret)
	}
	o := &cluster.Options{Name: c.Node, Peers: c.Peers, Listen: c.Addr, Secret: c.Secret}
	return o, o.Check()
}

func (c Config) withDefaults() (Config, error) {
	c.AMQPAddr, c.HTTPAddr = cmp.Or(c.AMQPAddr, DefaultAMQPAddr), cmp.Or(c.HTTPAddr, DefaultHTTPAddr)
	c.AMQPAddr, c.HTTPAddr = unlessTakenBy(c.AMQPAddr, c.AMQPSAddr), unlessTakenBy(c.HTTPAddr, c.HTTPSAddr)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, DefaultMaxMessageSize)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, DefaultHandshakeTimeout)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.MemoryLimit == 0 {
		c.MemoryLimit = max(availableMemory(), smallestMemoryLimit)
	}
	c.MemoryBudget = cmp.Or(c.MemoryBudget, c.MemoryLimit/10*4)
	switch {
	case c.MemoryLimit < smallestMemoryLimit:
		return c, fmt.Errorf("memory-limit must be at least 16 MiB, not %d B", c.MemoryLimit)
	case c.MaxMessageSize < 0 || c.MaxMessageSize > largestMessageSize:
		return c, fmt.Errorf("max-message-size must be between 1 B and 512 MiB, not %d B", c.MaxMessageSize)
	case c.MemoryBudget < smallestMemoryBudget:
		return c, fmt.Errorf("memory-budget must be at least 1 MiB, not %d B", c.MemoryBudget)
	case c.DiskFreeLimit < 0:
		return c, errors.New("disk-free-limit must not be negative")
	case c.LostMaxSize < 0:
		return c, errors.New("lost-max-size must not be negative")
	case c.LostMaxAge < 0 || c.LostMaxAge > longestLostAge:
		return c, fmt.Errorf("lost-max-age must be between 0 and ten years, not %v", c.LostMaxAge)
	case c.HandshakeTimeout < 0:
		return c, errors.New("handshake-timeout must not be negative")
	case c.DefaultUser != "" && c.DefaultPass == "":
		return c, errors.New("default-user needs a default-pass")
	case c.DefaultQueueType != "" && c.DefaultQueueType != topology.Classic && c.DefaultQueueType != topology.Quorum:
		return c, fmt.Errorf("default-queue-type must be classic or quorum, not %q", c.DefaultQueueType)
	case c.InMemory && c.DataDir != "":
		return c, errors.New("a broker in memory has no data directory")
	case c.InMemory:
		c.DataDir = "(in memory)"
		return c, nil
	}
	var err error
	if c.DataDir == "" {
		if c.DataDir, err = DefaultDataDir(); err != nil {
			return c, fmt.Errorf("there is no default data directory, so set data-dir: %w", err)
		}
	}
	c.DataDir, err = filepath.Abs(c.DataDir)
	return c, err
}

// availableMemory is the container's limit, or else the machine's memory.
func availableMemory() int64 {
	const unknown = 1 << 30
	machine, err := memlimit.FromSystem()
	if err != nil {
		machine = unknown
	}
	if container, err := memlimit.FromCgroup(); err == nil && container > 0 {
		return int64(min(container, machine))
	}
	return int64(machine)
}

// DefaultDataDir returns the directory that is used if Config.DataDir is empty.
func DefaultDataDir() (string, error) {
	var base string
	var err error
	switch runtime.GOOS {
	case "windows":
		base, err = os.UserCacheDir() // %LocalAppData%, which does not roam
	case "darwin":
		base, err = os.UserConfigDir() // ~/Library/Application Support
	default:
		if base = os.Getenv("XDG_DATA_HOME"); !filepath.IsAbs(base) {
			base, err = os.UserHomeDir()
			base = filepath.Join(base, ".local", "share")
		}
	}
	return filepath.Join(base, "leveret"), err
}
