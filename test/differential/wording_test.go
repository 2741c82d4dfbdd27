package differential_test

import (
	"regexp"
	"slices"
	"strings"
)

// wordings pairs what Leveret says with what RabbitMQ does. What the two patterns
// capture must be equal, as must all of the close but its text.
var wordings = [][2]*regexp.Regexp{
	// Of two faulty arguments, either may be named.
	wording(`(?:invalid|inequivalent) arg '.*?' for (\w+ '.*?' in vhost 'v'): .*`, `invalid (?:arg|type '\w+' for arg) '.*?' (?:for|in) (\w+ '.*?' in vhost 'v').*`),
	wording(`invalid arg 'x-queue-type' for (queue '.*?'): .*`, `inequivalent arg '.*?' for (queue '.*?'): .*`),
	wording(`(invalid expiration '.*'): it must be .*`, `(invalid expiration '.*'): .*`),
	wording(`invalid message: the (B?CC) header must be an array`, `invalid message: .unacceptable_type_in_header,."(B?CC).*`),
	wording(`unknown (exchange type '.*'); there are .*`, `(?:unknown|invalid) (exchange type '.*')`),
	wording(`\S+ is not a method that a client sends here`, `unimplemented method`),
	wording(`unexpected \S+ on an open connection`, `unexpected method in connection state running`),
	wording(`expected the rest of a message .*`, `expected content header for class 60, got non content header frame instead`),
	wording(`a content header on channel \d+ that no basic.publish came before`, `expected method frame, got non method frame instead`),
	wording(`\S+ is not allowed on channel 0`, `unexpected method in connection state running`),
	wording(`((?:expected|second) 'channel.open'(?: seen)?) on channel .*`, `(.*)`),
	wording(`(Invalid x-match field (?:type|value)) .*`, `(Invalid x-match field (?:type|value)) .*`),
	wording(`invalid (?:property|arg) '\S+' for queue 'amq.gen-.*`, `Cannot declare a server-named queue for type rabbit_quorum_queue`),
	wording(`(invalid property .*) of type quorum`, `(invalid property .*)`),
}

// Of two arguments that differ, either may be named. For one, the texts are the same.
var inequivalent = regexp.MustCompile(`^(.* ReplyText="\w+ - )inequivalent arg '(x-\S+)' for (queue '\S+') .*" ClassID=50 MethodID=10$`)

func wording(leveret, rabbit string) [2]*regexp.Regexp {
	const before, after = `^(.* ReplyText="\w+ - )`, `(" ClassID=.*|")$`
	return [2]*regexp.Regexp{regexp.MustCompile(before + leveret + after), regexp.MustCompile(before + rabbit + after)}
}

func sameCause(_ *difference, leveret, rabbit string) bool {
	if ours, theirs := inequivalent.FindStringSubmatch(leveret), inequivalent.FindStringSubmatch(rabbit); ours != nil && theirs != nil {
		return ours[2] != theirs[2] && ours[1] == theirs[1] && ours[3] == theirs[3]
	}
	return strings.Contains(leveret, ".close ") && slices.ContainsFunc(wordings, func(w [2]*regexp.Regexp) bool {
		ours, theirs := w[0].FindStringSubmatch(leveret), w[1].FindStringSubmatch(rabbit)
		return ours != nil && theirs != nil && slices.Equal(ours[1:], theirs[1:])
	})
}

var headers = regexp.MustCompile(`Headers=«(.*)»`)

// sortHeaders puts a message's headers in order, and keeps the first of each name.
func sortHeaders(line string) string {
	found := headers.FindStringSubmatch(line)
	if found == nil {
		return line
	}
	name := func(entry string) string { return strings.SplitN(entry, ":", 2)[0] }
	entries := strings.Split(found[1], topSeparator)
	slices.SortStableFunc(entries, func(a, b string) int { return strings.Compare(name(a), name(b)) })
	entries = slices.CompactFunc(entries, func(a, b string) bool { return name(a) == name(b) })
	return strings.Replace(line, found[0], "Headers=«"+strings.Join(entries, topSeparator)+"»", 1)
}
