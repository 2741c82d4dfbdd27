package crash_test

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The queues and exchanges of one client. On the broker, each name has that
// client's prefix.
const (
	plain     = "plain"     // a backlog that is consumed, rejected and purged
	ranked    = "ranked"    // with priorities
	limited   = "limited"   // with a delivery limit
	retried   = "retried"   // whose requeued messages wait in an annex
	capped    = "capped"    // with a length limit
	timed     = "timed"     // with a TTL, and never consumed
	later     = "later"     // behind the delayed exchange
	fickle    = "fickle"    // deleted and declared again
	keeper    = "keeper"    // holds one message, which never leaves
	unique    = "unique"    // with a deduplication window
	orphaned  = "orphaned"  // with a delivery limit and no dead-letter exchange
	strays    = "strays"    // behind sorter's alternate
	mended    = "mended"    // where strays are replayed to
	recovered = "recovered" // where what careless has lost is replayed to
	dead      = "dead"      // takes every dead letter

	fanout    = "fanout"    // its bindings come and go
	spare     = "spare"     // deleted and declared again
	delayed   = "delayed"   // bound to later
	sorter    = "sorter"    // bound only during a replay
	alternate = "alternate" // sorter's, and not durable
	careless  = "careless"  // like sorter, but its alternate is missing
)

const (
	waitMillis    = 3 // of a TTL, a delay and a retry
	maxPriority   = 3
	deliveryLimit = 1
	maxLength     = 6
)

// queueKind is a queue's arguments, and what the oracle must know of them.
type queueKind struct {
	arguments amqp.Table
	// diesAlone says that a message may be dead-lettered without being rejected.
	diesAlone bool
	// retries says that a requeued message loses its place.
	retries bool
	// storesAll says that a transient message may outlive a restart too, if only in
	// the lost-and-found.
	storesAll bool
}

var queueKinds = map[string]queueKind{
	plain:    {},
	ranked:   {arguments: amqp.Table{"x-max-priority": maxPriority}},
	limited:  {arguments: amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": deliveryLimit}, diesAlone: true, storesAll: true},
	retried:  {arguments: amqp.Table{"x-delayed-retry-min": waitMillis, "x-delayed-retry-max": waitMillis}, retries: true},
	capped:   {arguments: amqp.Table{"x-max-length": maxLength}, diesAlone: true},
	timed:    {arguments: amqp.Table{"x-message-ttl": waitMillis}, diesAlone: true},
	later:    {},
	fickle:   {},
	keeper:   {},
	unique:   {arguments: amqp.Table{"x-dedup-window": 3_600_000}},
	orphaned: {arguments: amqp.Table{"x-delivery-limit": 0}, storesAll: true},
	dead:     {},
}

var (
	allQueues = []string{dead, keeper, plain, ranked, limited, retried, capped, timed, later, fickle, unique, orphaned, strays, mended, recovered}
	// Clients publish to these, by name and through the fanout exchange.
	targets = []string{plain, ranked, limited, retried, capped, timed, fickle, unique, orphaned}
	// And consume from these.
	sources = []string{plain, plain, ranked, limited, limited, retried, capped, later, fickle, unique, orphaned, mended, recovered, dead, dead}
)

func queueArguments(prefix, queue string) amqp.Table {
	if queue == dead || queue == orphaned {
		return queueKinds[queue].arguments
	}
	arguments := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": prefix + dead}
	maps.Copy(arguments, queueKinds[queue].arguments)
	return arguments
}

// level is the priority within which a queue keeps messages in order.
func level(queue string, priority uint8) uint8 {
	if queue == ranked {
		return priority
	}
	return 0
}

func queueFact(queue string) string       { return "queue " + queue }
func exchangeFact(exchange string) string { return "exchange " + exchange }
func bindingFact(queue string) string     { return "the binding of " + queue }
