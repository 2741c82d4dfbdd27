package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/leveret-mq/leveret"
)

// serveCmd declares each setting once: as a flag, a variable, and through the
// flag's name a key of the settings file.
type serveCmd struct {
	Config string `env:"LEVERET_CONFIG" placeholder:"FILE" help:"A TOML file whose keys are the names of these flags."`
	Demo   bool   `env:"LEVERET_DEMO" help:"Run a small shop on a throwaway broker in memory, to look round the console."`

	DataDir          string        `env:"LEVERET_DATA_DIR" placeholder:"DIR" help:"Where to keep data. By default, leveret in your user's data folder."`
	Definitions      string        `env:"LEVERET_DEFINITIONS" placeholder:"FILE" help:"A RabbitMQ definitions file to import at each start."`
	AMQPAddr         string        `name:"amqp-addr" env:"LEVERET_AMQP_ADDR" default:"${amqp_addr}" placeholder:"HOST:PORT" help:"Where to listen for AMQP (${default}), or off."`
	HTTPAddr         string        `name:"http-addr" env:"LEVERET_HTTP_ADDR" default:"${http_addr}" placeholder:"HOST:PORT" help:"Where to listen for HTTP (${default}), or off."`
	MetricsAddr      string        `env:"LEVERET_METRICS_ADDR" placeholder:"HOST:PORT" help:"Where to serve Prometheus metrics without a login. By default nowhere."`
	MemoryLimit      byteSize      `env:"LEVERET_MEMORY_LIMIT" placeholder:"SIZE" help:"Memory for the whole process, which also limits connections and queues. By default, the container's or machine's."`
	MemoryBudget     byteSize      `env:"LEVERET_MEMORY_BUDGET" placeholder:"SIZE" help:"Memory for messages; past it they go to disk. By default, 40% of memory-limit."`
	DiskFreeLimit    byteSize      `env:"LEVERET_DISK_FREE_LIMIT" placeholder:"SIZE" help:"Free disk space at which publishers are blocked. By default 128MiB, or a quarter of a smaller disk."`
	LostMaxSize      byteSize      `env:"LEVERET_LOST_MAX_SIZE" placeholder:"SIZE" help:"How much each vhost's lost-and-found keeps. By default 1GiB."`
	LostMaxAge       time.Duration `env:"LEVERET_LOST_MAX_AGE" placeholder:"TIME" help:"How long the lost-and-found keeps a message. By default 7d."`
	MaxMessageSize   byteSize      `env:"LEVERET_MAX_MESSAGE_SIZE" default:"${max_message_size}" placeholder:"SIZE" help:"The largest message body, up to 512MiB (${default})."`
	HandshakeTimeout time.Duration `env:"LEVERET_HANDSHAKE_TIMEOUT" default:"${handshake_timeout}" placeholder:"TIME" help:"How long a client may take to connect (${default})."`
	DefaultQueueType string        `env:"LEVERET_DEFAULT_QUEUE_TYPE" default:"classic" enum:"classic,quorum" placeholder:"TYPE" help:"The type of durable queues that name none, unless their vhost does: classic or quorum (${default})."`
	LogLevel         slog.Level    `env:"LEVERET_LOG_LEVEL" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (${default})."`
	LogFormat        string        `env:"LEVERET_LOG_FORMAT" default:"text" enum:"text,json" placeholder:"FORMAT" help:"text or json (${default})."`

	DefaultUser  string `group:"First user" env:"LEVERET_DEFAULT_USER,RABBITMQ_DEFAULT_USER" placeholder:"NAME" help:"An administrator who replaces the built-in guest, and may log in from anywhere."`
	DefaultPass  secret `group:"First user" env:"LEVERET_DEFAULT_PASS,RABBITMQ_DEFAULT_PASS" placeholder:"TEXT" help:"Their password. Others on this machine can see a flag, so prefer the variable or the settings file."`
	DefaultVHost string `group:"First user" name:"default-vhost" env:"LEVERET_DEFAULT_VHOST,RABBITMQ_DEFAULT_VHOST" placeholder:"NAME" help:"The first vhost. By default, /."`

	Node          string   `group:"Cluster" env:"LEVERET_NODE" placeholder:"NAME" help:"This node's name."`
	Peers         peerList `group:"Cluster" env:"LEVERET_PEERS" placeholder:"NAME=HOST:PORT,..." help:"Every node, this one included, and where the others reach it."`
	ClusterAddr   string   `group:"Cluster" env:"LEVERET_CLUSTER_ADDR" placeholder:"HOST:PORT" help:"Where to listen for other nodes. By default, this node's address among the peers."`
	ClusterSecret secret   `group:"Cluster" env:"LEVERET_CLUSTER_SECRET" placeholder:"TEXT" help:"Long, random, and the same on every node. Prefer the variable or the settings file."`

	AMQPSAddr        string `group:"TLS" name:"amqps-addr" env:"LEVERET_AMQPS_ADDR" placeholder:"HOST:PORT" help:"Where to listen for AMQP with TLS, usually on port 5671. By default, nowhere."`
	HTTPSAddr        string `group:"TLS" name:"https-addr" env:"LEVERET_HTTPS_ADDR" placeholder:"HOST:PORT" help:"Where to listen for HTTPS. On the port of http-addr, it takes its place."`
	TLSCert          string `group:"TLS" name:"tls-cert" env:"LEVERET_TLS_CERT" placeholder:"FILE" predictor:"file" help:"The broker's certificate and its intermediates, in PEM. A renewed file needs no restart."`
	TLSKey           string `group:"TLS" name:"tls-key" env:"LEVERET_TLS_KEY" placeholder:"FILE" predictor:"file" help:"Its key, unless that is in the same file."`
	TLSClientCA      string `group:"TLS" name:"tls-client-ca" env:"LEVERET_TLS_CLIENT_CA" placeholder:"FILE" predictor:"file" help:"The CAs of client certificates, with which AMQP clients may log in as EXTERNAL."`
	TLSLoginFrom     string `group:"TLS" name:"tls-login-from" env:"LEVERET_TLS_LOGIN_FROM" default:"common-name" enum:"common-name,distinguished-name" placeholder:"PART" help:"A certificate's user: its common-name or distinguished-name (${default})."`
	AMQPSRequireCert bool   `group:"TLS" name:"amqps-require-cert" env:"LEVERET_AMQPS_REQUIRE_CERT" help:"Refuse AMQPS clients that have no certificate."`
	HTTPSRequireCert bool   `group:"TLS" name:"https-require-cert" env:"LEVERET_HTTPS_REQUIRE_CERT" help:"Refuse HTTPS clients that have no certificate."`
}

var serveDefaults = kong.Vars{
	"amqp_addr":         leveret.DefaultAMQPAddr,
	"http_addr":         leveret.DefaultHTTPAddr,
	"max_message_size":  humanize.IBytes(leveret.DefaultMaxMessageSize),
	"handshake_timeout": leveret.DefaultHandshakeTimeout.String(),
}

// Help gives examples.
func (*serveCmd) Help() string {
	return `A flag wins over its variable, and a variable over the settings file. SIGINT or SIGTERM stops the broker cleanly.

Examples:

  leveret serve
  leveret serve --demo
  leveret serve --data-dir /var/lib/leveret --memory-budget 2GiB
  leveret serve --amqps-addr :5671 --tls-cert cert.pem --tls-key key.pem
  leveret serve --node n0 --peers n0=mq0:25672,n1=mq1:25672,n2=mq2:25672
  leveret serve --config /etc/leveret/leveret.toml`
}

// BeforeResolve lets the settings file fill in what flags and variables leave open.
func (*serveCmd) BeforeResolve(ctx *kong.Context) error { return addSettingsFile(ctx) }

// Run serves until ctx ends or the disk fails.
func (c *serveCmd) Run(ctx context.Context, line *kong.Context, out *streams) error {
	if c.Demo && (c.DataDir != "" || len(c.Peers) > 0 || c.AMQPAddr == "off" || c.HTTPAddr == "off") {
		return errors.New("--demo runs a throwaway broker: it takes no data-dir and no peers, and needs amqp-addr and http-addr")
	}
	options := &slog.HandlerOptions{Level: c.LogLevel}
	log := slog.New(slog.NewTextHandler(out.Err, options))
	if c.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(out.Err, options))
	}
	warnOfMisspeltVariables(line.Selected(), log)
	limitHeap(int64(c.MemoryLimit))
	b, err := leveret.Start(leveret.Config{
		DataDir: c.DataDir, InMemory: c.Demo, AMQPAddr: c.AMQPAddr, HTTPAddr: c.HTTPAddr, MetricsAddr: c.MetricsAddr,
		MemoryLimit: int64(c.MemoryLimit), MemoryBudget: int64(c.MemoryBudget), DiskFreeLimit: int64(c.DiskFreeLimit),
		LostMaxSize: int64(c.LostMaxSize), LostMaxAge: c.LostMaxAge,
		MaxMessageSize: int64(c.MaxMessageSize), HandshakeTimeout: c.HandshakeTimeout, Logger: log,
		DefaultUser: c.DefaultUser, DefaultPass: string(c.DefaultPass), DefaultVHost: c.DefaultVHost,
		AMQPSAddr: c.AMQPSAddr, HTTPSAddr: c.HTTPSAddr, Definitions: c.Definitions,
		DefaultQueueType: c.DefaultQueueType,
		Cluster:          leveret.Cluster{Node: c.Node, Peers: c.Peers, Addr: c.ClusterAddr, Secret: string(c.ClusterSecret)},
		TLS: leveret.TLS{
			CertFile: c.TLSCert, KeyFile: c.TLSKey, ClientCAFile: c.TLSClientCA, LoginFrom: c.TLSLoginFrom,
			AMQPSRequireCert: c.AMQPSRequireCert, HTTPSRequireCert: c.HTTPSRequireCert,
		},
	})
	if err != nil {
		return err
	}
	announceReady(log)
	closeDemo := func() {}
	if c.Demo {
		shop, err := c.openDemo(b, log, out.Out)
		if err != nil {
			return errors.Join(err, b.Close())
		}
		closeDemo = shop.Close
	}
	select {
	case <-ctx.Done():
		log.Info("stopping")
	case <-b.Done():
	}
	closeDemo()
	if err := b.Close(); err != nil {
		return err
	}
	log.Info("stopped, with everything synced")
	return nil
}
