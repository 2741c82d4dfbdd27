package api

import (
	"fmt"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

func channelRoutes() []route {
	return []route{
		get("/api/channels", management, listChannels),
		get("/api/vhosts/{vhost}/channels", management, listChannels),
		get("/api/connections/{connection}/channels", management, listChannels),
		get("/api/channels/{channel}", management, getChannel),
		get("/api/consumers", management, listConsumers).reaching(monitoredVHost),
		get("/api/consumers/{vhost}", management, listConsumers).reaching(monitoredVHost),
	}
}

// channel is an open channel at one moment.
type channel struct {
	connection
	*broker.ChannelInfo
	blocked bool
}

// consumer is a consumer at one moment.
type consumer struct {
	on channel
	*broker.ConsumerInfo
}

func (c channel) fullName() string { return fmt.Sprintf("%s (%d)", c.name, c.Number) }

func channelsOf(connections ...connection) (all []channel) {
	for _, c := range connections {
		info := c.Client().Info(true)
		for i := range info.Channels {
			all = append(all, channel{c, &info.Channels[i], info.Blocked})
		}
	}
	return all
}

func consumersOn(channels ...channel) (all []consumer) {
	for _, c := range channels {
		for i := range c.Consumers {
			all = append(all, consumer{c, &c.Consumers[i]})
		}
	}
	return all
}

func (r *request) consumersOf(q *topology.Queue) (all []consumer) {
	if q.Remote() == nil && q.Stats().Consumers == 0 {
		return nil
	}
	for _, c := range consumersOn(channelsOf(r.server.connections(func(s *broker.Session) bool { return s.VHost() == q.VHost })...)...) {
		if c.Queue == q {
			all = append(all, c)
		}
	}
	return all
}

func listChannels(r *request) error {
	connections, err := r.connectionsInPath(monitoring)
	if err != nil {
		return r.elsewhere(err)
	}
	all := channelsOf(connections...)
	return listing[channel]{items: all, name: func(i int) string { return all[i].fullName() }, show: showChannel}.answerForAll(r, "name")
}

func getChannel(r *request) error {
	name := r.param("channel")
	of, _, _ := strings.Cut(name, " (")
	connection, err := r.connectionNamed(of, monitoring)
	if err != nil {
		return r.elsewhere(err)
	}
	for _, c := range channelsOf(connection) {
		if c.fullName() != name {
			continue
		}
		return r.show(func(v *view) object {
			o, details := showChannel(v, c), []object{}
			for _, each := range consumersOn(c) {
				details = append(details, showConsumer(v, each))
			}
			o["consumer_details"] = details
			return o
		})
	}
	return absent(fmt.Sprintf("channel '%s'", name))
}

func showChannel(v *view, c channel) object {
	o := object{
		"name": c.fullName(), "number": c.Number, "user": c.User(), "vhost": c.VHost().Name, "node": v.Node,
		"state": "running", "connection_details": connectionDetails(c.name), "confirm": c.Confirms, "transactional": c.Transactional,
		"prefetch_count": c.Prefetch, "global_prefetch_count": c.GlobalPrefetch, "consumer_count": len(c.Consumers),
		"messages_unacknowledged": c.Unacked, "messages_unconfirmed": c.Unconfirmed, "messages_uncommitted": c.Uncommitted,
	}
	if c.blocked {
		o["state"] = "blocked"
	}
	if !c.OldestUnacked.IsZero() {
		o["oldest_unacknowledged"] = timestamp(v.Broker.Wall(c.OldestUnacked.UnixNano()))
	}
	if v.counts {
		rates, messages := v.Stats.ChannelRates(c.Session, c.ChannelInfo), object{}
		rated(messages, "publish", c.Published, rates.Published)
		rated(messages, "confirm", c.Confirmed, rates.Confirmed)
		rated(messages, "return_unroutable", c.Returned, rates.Returned)
		rated(messages, "deliver", c.Delivered, rates.Delivered)
		rated(messages, "get", c.Got, rates.Got)
		rated(messages, "deliver_get", c.Delivered+c.Got, rates.Delivered+rates.Got)
		rated(messages, "redeliver", c.Redelivered, rates.Redelivered)
		rated(messages, "ack", c.Acked, rates.Acked)
		o["message_stats"] = messages
	}
	return o
}

func listConsumers(r *request) error {
	all := consumersOn(channelsOf(r.server.connections(func(s *broker.Session) bool {
		return s.VHost() == r.vhost || r.vhost == nil && r.reaches(s.VHost(), r.route.reach)
	})...)...)
	return listing[consumer]{items: all, name: func(i int) string { return all[i].Tag }, show: showConsumer}.answerForAll(r, "consumer_tag")
}

func showConsumer(v *view, c consumer) object {
	details := connectionDetails(c.on.name)
	details["name"], details["connection_name"] = c.on.fullName(), c.on.name
	details["number"], details["user"], details["node"] = c.on.Number, c.on.User(), v.Node
	queueName, active, status := c.Queue.Name, c.Queue.Serves(&c.Consumer), "up"
	switch {
	case c.ReplyAddress != "":
		queueName = broker.ReplyQueue // whoever knows its address can send it replies
	case !active:
		status = "waiting"
	case c.Queue.Settings().SingleActive:
		status = "single_active"
	}
	return object{
		"consumer_tag": c.Tag, "queue": object{"name": queueName, "vhost": c.Queue.VHost.Name}, "channel_details": details,
		"ack_required": !c.NoAck, "exclusive": c.Exclusive, "arguments": showTable(c.Arguments), "prefetch_count": c.Prefetch,
		"active": active, "activity_status": status, "consumer_timeout": c.Timeout.Milliseconds(), "messages_unacknowledged": c.Unacked,
	}
}
