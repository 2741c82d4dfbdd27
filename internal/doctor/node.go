package doctor

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// Churn is that many connections closed within a minute. A restart of all
	// clients closes each once, so it must also be several times those that are
	// open, or go on for the whole minute.
	churnConnections, churnTurnover = 100, 2
	churnSlice, churnSlices         = 10, 6 // seconds, and how many
	churnInEverySlice               = 50
)

var churnRange, _ = stats.NewRange(churnSlice*churnSlices, churnSlice) // it is within the bounds

func (e *exam) aboutNode() Object { return Object{Type: "node", Name: e.Node} }

func (e *exam) checkNode() {
	counters, sessions := e.broker.Counters(), e.broker.Sessions()
	e.checkAlarms(sessions)
	e.checkChurn(len(sessions))

	if copies := e.broker.DamagedCopies(); len(copies) > 0 {
		e.suspect(DamagedMessages, e.aboutNode(), 0, func(f *Finding) {
			f.Details["messages"], f.Details["files"] = counters.Damaged, len(copies)
			if counters.Damaged > 0 {
				f.say("Messages have failed their checksums, and are not delivered: %s since the node started.", counted(counters.Damaged, "message"))
			}
			f.say("Damaged data has been set aside in the data directory, in %s such as %s.", counted(len(copies), "file"), copies[0])
			f.advise("Check the disk. With the broker stopped, 'leveret check' lists any damage that is left. Take what you need from those files, and remove them.")
		})
	}
	if counters.LostDropped > 0 && slices.ContainsFunc(e.VHosts, func(v *topology.VHost) bool { return len(broker.Shelves(v)) > 0 }) {
		e.suspect(LostDropped, e.aboutNode(), 0, func(f *Finding) {
			f.Details["messages"] = counters.LostDropped
			f.say("The lost-and-found has dropped %s that passed its bounds since the node started.", counted(counters.LostDropped, "message"))
			f.advise("Replay or purge what it holds, and fix the routes that fill it. Its bounds are lost-max-size and lost-max-age.")
			f.run(NewCommand("lost").With("--all-vhosts"))
		})
	}
}

func (e *exam) checkAlarms(sessions []*broker.Session) {
	alarms := e.broker.Alarms()
	full := slices.Contains(alarms, broker.AlarmDisk)
	// What is in memory may yet have to be written, so the alarm comes that much sooner.
	if free, _, limit, err := e.broker.Disk(); full || err == nil && free < 2*limit+e.broker.Pool().Used() {
		kind, consequence := DiskLow, "Publishers will be blocked at about %s."
		if full {
			kind, consequence = DiskFull, "Publishers are blocked until there is room above %s."
		}
		e.suspect(kind, e.aboutNode(), 0, func(f *Finding) {
			f.Details["free"], f.Details["limit"] = free, limit
			f.say("The disk has %s free.", size(free))
			f.say(consequence, size(limit))
			f.advise("Make room on the disk, or drain or purge the largest queues.")
			f.run(NewCommand("queues").With("--all-vhosts").With("--sort", "size"))
		})
	}
	if full || len(alarms) == 0 {
		return
	}
	// A busy node touches its memory budget for moments, and blocks no one for that.
	blocked := len(slices.DeleteFunc(slices.Clone(sessions), func(s *broker.Session) bool { return !s.Client().Info(false).Blocked }))
	if blocked > 0 {
		e.suspect(PublishersBlocked, e.aboutNode(), 0, func(f *Finding) {
			f.Details["connections"], f.Details["alarm"] = blocked, alarms[0]
			f.say("The node is not reading %s: %s.", counted(blocked, "publishing connection"), alarms[0])
			f.advise("They go on once the alarm clears. If it is for memory, raise memory-budget, or look for large transactions and a slow disk.")
			f.run(NewCommand("connections").With("--all-vhosts"))
		})
	}
}

func (e *exam) checkChurn(open int) {
	_, now := e.stats.Node()
	samples := e.stats.NodeSamples(churnRange)
	first := samples[len(samples)-1].Values
	closed, opened := now.Values[stats.ConnectionsClosed]-first[stats.ConnectionsClosed], now.Values[stats.ConnectionsOpened]-first[stats.ConnectionsOpened]
	steady := true
	for i := range churnSlices {
		steady = steady && samples[i].Values[stats.ConnectionsClosed]-samples[i+1].Values[stats.ConnectionsClosed] >= churnInEverySlice
	}
	if min(opened, closed) < churnConnections || closed <= churnTurnover*int64(open) && !steady {
		return
	}
	e.suspect(ConnectionChurn, e.aboutNode(), 0, func(f *Finding) {
		f.Details["closed"], f.Details["open"] = closed, open
		f.say("Clients have opened and closed %s in the last minute, and keep %d open.", counted(closed, "connection"), open)
		f.advise("Look for a client that connects for each message or is failing in a loop, and have it keep one connection.")
		f.run(NewCommand("connections").With("--all-vhosts"))
	})
}
