package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/leveret-mq/leveret/internal/topology"
)

// Finding is one thing that is wrong.
type Finding struct {
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity"`
	About    Object   `json:"about"`
	// Cause says in plain words what Kind and Details say.
	Cause   string  `json:"cause"`
	Details Details `json:"details"`
	Fix     Fix     `json:"fix"`
}

// Details are the names and numbers of a finding. The API's description lists
// them for each kind.
type Details = map[string]any

// Fix is what to do about a finding.
type Fix struct {
	Text string `json:"text"`
	// Commands are for a POSIX shell, in the order in which to run them.
	Commands []string `json:"commands"`
}

// Object is what a finding is about.
type Object struct {
	// Type is queue, exchange, connection or node.
	Type  string `json:"type"`
	VHost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
}

func aboutQueue(q *topology.Queue) Object { return Object{"queue", q.VHost.Name, q.Name} }

func aboutExchange(x *topology.Exchange) Object { return Object{"exchange", x.VHost.Name, x.Name} }

// Severity is how soon someone should act.
type Severity string

// Critical says that messages are not getting where they were meant to, or that
// publishers are stopped. Warning is everything else.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// Kind is a sort of finding. Scripts and the console rely on the values.
type Kind string

// The kinds.
const (
	CutOff            Kind = "cut-off"
	QueueLeaderless   Kind = "queue-leaderless"
	QueueNodeDown     Kind = "queue-node-down"
	DiskFull          Kind = "disk-full"
	PublishersBlocked Kind = "publishers-blocked"
	BlockedConsumer   Kind = "blocked-consumer"
	DamagedMessages   Kind = "damaged-messages"
	LostDropped       Kind = "lost-dropped"
	UnroutableDropped Kind = "unroutable-dropped"
	AlternateMissing  Kind = "alternate-missing"
	AlternateUnbound  Kind = "alternate-unbound"
	DeadLetterMissing Kind = "dead-letter-missing"
	DeadLetterUnbound Kind = "dead-letter-unbound"
	LostMessages      Kind = "lost-messages"

	NodeDown          Kind = "node-down"
	QueueAtRisk       Kind = "queue-at-risk"
	ReplicaLagging    Kind = "replica-lagging"
	StraysWaiting     Kind = "strays-waiting"
	RedeliveryLoop    Kind = "redelivery-loop"
	QueueGrowing      Kind = "queue-growing"
	UnackedLong       Kind = "unacked-long"
	DiskLow           Kind = "disk-low"
	ArgumentMisspelt  Kind = "argument-misspelt"
	ArgumentMisplaced Kind = "argument-misplaced"
	NotDurable        Kind = "not-durable"
	DedupForgetting   Kind = "dedup-forgetting"
	ConnectionChurn   Kind = "connection-churn"
	LeadersUneven     Kind = "leaders-uneven"
)

// Kinds lists the kinds, most urgent first. Those before NodeDown are critical.
var Kinds = []Kind{
	CutOff, QueueLeaderless, QueueNodeDown,
	DiskFull, PublishersBlocked, BlockedConsumer, DamagedMessages, LostDropped, UnroutableDropped,
	AlternateMissing, AlternateUnbound, DeadLetterMissing, DeadLetterUnbound, LostMessages,
	NodeDown, QueueAtRisk, ReplicaLagging,
	StraysWaiting, RedeliveryLoop, QueueGrowing, UnackedLong, DiskLow, ArgumentMisspelt, ArgumentMisplaced,
	NotDurable, DedupForgetting, ConnectionChurn, LeadersUneven,
}

func byUrgency(x, y Kind) int { return slices.Index(Kinds, x) - slices.Index(Kinds, y) }

func (k Kind) severity() Severity {
	if byUrgency(k, NodeDown) < 0 {
		return Critical
	}
	return Warning
}

// say adds a sentence to the cause.
func (f *Finding) say(format string, args ...any) { addSentence(&f.Cause, format, args) }

// advise adds a sentence to the fix.
func (f *Finding) advise(format string, args ...any) { addSentence(&f.Fix.Text, format, args) }

func addSentence(text *string, format string, args []any) {
	if *text != "" {
		*text += " "
	}
	*text += fmt.Sprintf(format, args...)
}

// run adds a command to the fix, for the finding's vhost.
func (f *Finding) run(c Command) { f.Fix.Commands = append(f.Fix.Commands, c.In(f.About.VHost)) }

// counted writes "1 message" or "1,234 messages".
func counted[N int | int64 | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (e *exam) since(at int64) time.Duration { return time.Duration(e.now - at).Round(time.Second) }
