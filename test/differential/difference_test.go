package differential_test

import (
	"maps"
	"slices"
	"strings"
)

// difference is what the two brokers sent in one step that the other did not.
type difference struct {
	step             step
	before, after    *view
	leveret, rabbit  []string
	whole            []string // all that Leveret sent
	rabbitsWhole     []string
	closedConnection bool
}

// rule is a difference that is meant.
type rule struct {
	// name is the difference's row in docs/moving-from-rabbitmq.md.
	name string
	// A rule has one of these. If alike finds two lines so, the comparison goes on.
	// If parts holds, the brokers are no longer in the same state, and it ends.
	alike func(d *difference, leveret, rabbit string) bool
	parts func(d *difference) bool
}

func (v *view) snapshot() *view {
	s := &view{queues: maps.Clone(v.queues), channels: map[place]*channelView{}}
	for name, q := range v.queues {
		s.queues[name] = new(*q)
	}
	for at, ch := range v.channels {
		s.channels[at] = new(*ch)
		s.channels[at].consumers, s.channels[at].unacked = maps.Clone(ch.consumers), slices.Clone(ch.unacked)
		s.channels[at].uncommitted = slices.Clone(ch.uncommitted)
	}
	return s
}

// reduce leaves the lines that are not common to both, in order, and returns the
// rules that it took to find some of them alike.
func (d *difference) reduce() (used []*rule) {
	var ours, theirs []string
	d.whole, d.rabbitsWhole = d.leveret, d.rabbit
	rest := d.rabbit
	for _, line := range d.leveret {
		var by *rule
		i := slices.IndexFunc(rest, func(other string) bool {
			by = d.alikeBy(line, other)
			return line == other || by != nil
		})
		if i < 0 {
			ours = append(ours, line)
			continue
		}
		theirs = append(theirs, rest[:i]...)
		if rest = rest[i+1:]; by != nil {
			used = append(used, by)
		}
	}
	d.leveret, d.rabbit = ours, slices.Concat(theirs, rest)
	return used
}

func (d *difference) alikeBy(leveret, rabbit string) *rule {
	if leveret == rabbit || leveret[:3] != rabbit[:3] {
		return nil
	}
	for _, r := range rules {
		if r.alike != nil && r.alike(d, leveret, rabbit) {
			return r
		}
	}
	return nil
}

func (d *difference) empty() bool { return len(d.leveret)+len(d.rabbit) == 0 }

// explain returns the rule by which the brokers have parted, or nil.
func (d *difference) explain() *rule {
	for _, r := range rules {
		if r.parts != nil && r.parts(d) {
			return r
		}
	}
	return nil
}

func (d *difference) String() string {
	show := func(lines []string) string { return strings.Join(lines, "\n               ") }
	return "only Leveret:  " + show(d.leveret) + "\nonly RabbitMQ: " + show(d.rabbit)
}

// kind is the first words of each line, which shrinking must keep.
func (d *difference) kind() (words string) {
	for _, side := range [][]string{d.leveret, d.rabbit} {
		if words += "/"; len(side) > 0 && !strings.HasPrefix(side[0], "queue ") {
			words += strings.Fields(side[0])[1]
		}
	}
	return words
}
