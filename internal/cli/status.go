package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"
)

type statusCmd struct {
	remote
}

// Help gives examples.
func (*statusCmd) Help() string {
	return `It covers every vhost that the user can see. Nodes are shown to users with the monitoring tag.

Examples:

  leveret status
  leveret status --url https://ann@mq.example.com:15672 --json`
}

// flow is the rate of one of the API's counters.
type flow struct {
	Rate float64 `json:"rate"`
}

// traffic is the API's message_stats.
type traffic struct {
	Publish    flow `json:"publish_details"`
	Deliver    flow `json:"deliver_get_details"`
	Ack        flow `json:"ack_details"`
	Redeliver  flow `json:"redeliver_details"`
	PublishIn  flow `json:"publish_in_details"`
	PublishOut flow `json:"publish_out_details"`
}

func (t traffic) String() string {
	return fmt.Sprintf("%s published, %s delivered, %s acked, %s redelivered",
		rate(t.Publish.Rate), rate(t.Deliver.Rate), rate(t.Ack.Rate), rate(t.Redeliver.Rate))
}

// depth is how many messages a queue, a vhost or a broker holds.
type depth struct {
	Messages int64 `json:"messages"`
	Ready    int64 `json:"messages_ready"`
	Unacked  int64 `json:"messages_unacknowledged"`
}

func (d depth) describe() string {
	return fmt.Sprintf("%s ready, %s unacked", count(d.Ready), count(d.Unacked))
}

type overview struct {
	Product     string  `json:"product_name"`
	Version     string  `json:"product_version"`
	ClusterName string  `json:"cluster_name"`
	Traffic     traffic `json:"message_stats"`
	Depth       depth   `json:"queue_totals"`
	Totals      struct {
		Connections, Channels, Consumers, Exchanges, Queues int64
	} `json:"object_totals"`
	Listeners []struct {
		Protocol string
		Address  string `json:"ip_address"`
		Port     int
	}
}

type nodeInfo struct {
	Name        string
	Running     bool
	UptimeMs    int64 `json:"uptime"`
	Memory      int64 `json:"mem_used"`
	MemoryLimit int64 `json:"mem_limit"`
	MemoryAlarm bool  `json:"mem_alarm"`
	DiskFree    int64 `json:"disk_free"`
	DiskAlarm   bool  `json:"disk_free_alarm"`
}

func (n nodeInfo) String() string {
	if !n.Running {
		return n.Name + ": not running"
	}
	return fmt.Sprintf("%s: up %s, %s of memory (budget %s), %s of disk free%s%s", n.Name,
		span(time.Duration(n.UptimeMs)*time.Millisecond), size(n.Memory), size(n.MemoryLimit), size(n.DiskFree),
		when(n.MemoryAlarm, "; LOW ON MEMORY, publishers are blocked"), when(n.DiskAlarm, "; LOW ON DISK, publishers are blocked"))
}

// Run prints the overview.
func (*statusCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, route("overview"), func(o overview) error {
		var listeners []string
		for _, l := range o.Listeners {
			listeners = append(listeners, l.Protocol+" "+net.JoinHostPort(l.Address, strconv.Itoa(l.Port)))
		}
		fields := []string{"Broker", joined(" ", o.Product, o.Version), "Cluster", o.ClusterName, "Listening", joined(", ", listeners...)}
		err := each(ctx, api, route("nodes"), func(n nodeInfo) error {
			fields = append(fields, "Node", n.String())
			return nil
		})
		if hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden) {
			err = nil
		}
		t := o.Totals
		return cmp.Or(err, out.fields(append(fields,
			"Clients", joined(", ", counted(t.Connections, "connection"), counted(t.Channels, "channel"), counted(t.Consumers, "consumer")),
			"Topology", joined(", ", counted(t.Exchanges, "exchange"), counted(t.Queues, "queue")),
			"Messages", o.Depth.describe(),
			"Each second", o.Traffic.String(),
		)...))
	})
}
