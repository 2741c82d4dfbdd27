package api

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/explain"
	"github.com/leveret-mq/leveret/internal/topology"
)

func explainRoutes() []route {
	return []route{post("/api/exchanges/{vhost}/{name}/explain", management, explainRoute)}
}

type explanation struct {
	Outcome    explain.Outcome  `json:"outcome"`
	LostCause  broker.Cause     `json:"lost_cause,omitempty"`
	LostReason string           `json:"lost_reason,omitempty"`
	Refused    string           `json:"refused,omitempty"`
	Queues     []explainedQueue `json:"queues"`
	Hops       []explainedHop   `json:"hops"`
}

type explainedQueue struct {
	Name      string `json:"name"`
	Stray     bool   `json:"stray"`
	Full      bool   `json:"full"`
	Consumers int    `json:"consumers"`
}

type explainedHop struct {
	Exchange  string              `json:"exchange"`
	Type      string              `json:"type"`
	RoutesAs  string              `json:"routes_as"`
	StrayOf   string              `json:"stray_of,omitempty"`
	Delay     int64               `json:"delay,omitempty"`
	Bindings  int                 `json:"bindings"`
	Matched   []explainedBinding  `json:"matched"`
	Nearest   []explainedMiss     `json:"nearest"`
	Alternate *explainedAlternate `json:"alternate,omitempty"`
}

type explainedAlternate struct {
	Exchange string `json:"exchange"`
	Exists   bool   `json:"exists"`
}

type explainedBinding struct {
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	Arguments       object `json:"arguments"`
}

type explainedMiss struct {
	explainedBinding
	Kind     explain.MissKind `json:"kind"`
	Reason   string           `json:"reason"`
	Slip     bool             `json:"slip"`
	Distance int              `json:"distance"`
	Word     int              `json:"word,omitempty"`
	Header   string           `json:"header,omitempty"`
	Got      string           `json:"got"`
	Want     string           `json:"want"`
}

func explainRoute(r *request) error {
	var body struct {
		RoutingKey    string      `json:"routing_key"`
		Headers       looseObject `json:"headers"`
		MessageID     *string     `json:"message_id"`
		CorrelationID *string     `json:"correlation_id"`
		Timestamp     *uint64     `json:"timestamp"`
	}
	s, err := r.visit()
	if err = cmp.Or(err, r.decodeStrictly(&body)); err != nil {
		return err
	}
	properties, err := messageProperties{Headers: body.Headers, MessageID: body.MessageID, CorrelationID: body.CorrelationID, Timestamp: body.Timestamp}.encode()
	if err = cmp.Or(err, shortString("routing_key", body.RoutingKey)); err != nil {
		return err
	}
	x := r.vhost.Exchange(r.exchangeParam("name"))
	if x == nil {
		return r.vhost.NotFound("exchange", r.param("name"))
	}
	e, err := explain.Message(r.Context(), r.broker, x, body.RoutingKey, properties)
	if err != nil {
		return err
	}
	answer := explanation{Outcome: e.Outcome, LostCause: e.Lost, LostReason: broker.Causes[e.Lost], Queues: []explainedQueue{}}
	if err := s.MayPublish(x.Name, body.RoutingKey, properties); err != nil {
		answer.Refused = failureOf(err).Reason
	}
	for i, q := range e.Queues {
		stats, limits := q.Stats(), q.Settings()
		full := int64(stats.Ready) >= limits.MaxLength || stats.ReadyBytes >= limits.MaxBytes
		answer.Queues = append(answer.Queues, explainedQueue{q.Name, i >= e.Direct, full, stats.Consumers})
	}
	for _, step := range e.Steps {
		answer.Hops = append(answer.Hops, describeStep(step))
	}
	return r.reply(answer)
}

func describeStep(step explain.Step) explainedHop {
	x := step.Exchange
	hop := explainedHop{
		Exchange: x.Name, Type: x.Type, RoutesAs: x.Kind(), Delay: step.Delay.Milliseconds(), Bindings: step.Candidates,
		Matched: []explainedBinding{}, Nearest: []explainedMiss{},
	}
	if step.StrayOf != nil {
		hop.StrayOf = step.StrayOf.Name
	}
	for _, b := range step.Bindings {
		hop.Matched = append(hop.Matched, explainBinding(b))
	}
	for _, m := range step.Nearest {
		hop.Nearest = append(hop.Nearest, explainedMiss{explainBinding(m.Binding), m.Kind, m.String(), m.Slip, m.Distance, m.Word, m.Header, m.Got, m.Want})
	}
	if name, ok := x.Alternate(); ok && len(step.Bindings) == 0 {
		hop.Alternate = &explainedAlternate{name, x.VHost.Exchange(name) != nil}
	}
	return hop
}

func explainBinding(b *topology.Binding) explainedBinding {
	kind := "queue"
	if b.Queue == nil {
		kind = "exchange"
	}
	return explainedBinding{b.Destination(), kind, b.Key, showTable(b.Arguments())}
}
