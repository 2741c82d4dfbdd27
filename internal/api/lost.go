package api

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
)

func lostRoutes() []route {
	return []route{
		get("/api/lost", management, listLost),
		get("/api/lost/{vhost}", management, listLost),
		del("/api/lost/{vhost}/messages", management, purgeLost),
	}
}

// shelfName is the source and the cause that some lost messages share.
type shelfName struct {
	Source     string `json:"source"`
	SourceKind string `json:"source_kind"`
	Cause      string `json:"cause"`
	Reason     string `json:"reason"`
}

func nameShelf(a topology.Annex) shelfName {
	return shelfName{a.Source, a.SourceKind(), a.Cause, broker.Causes[broker.Cause(a.Cause)]}
}

type shelf struct {
	VHost string `json:"vhost"`
	shelfName
	Messages int       `json:"messages"`
	Bytes    int64     `json:"bytes"`
	OldestAt time.Time `json:"oldest_at,omitzero"`
}

type lostListing struct {
	Shelves  []shelf `json:"shelves"`
	MaxBytes int64   `json:"max_bytes"`
	MaxAge   int64   `json:"max_age"`
	Dropped  *uint64 `json:"dropped,omitempty"`
}

var shelfParameters = []string{"cause", "source", "source_kind"}

// chosenShelves reads shelfParameters.
func chosenShelves(q *query) (func(topology.Annex) bool, error) {
	cause, source, kind := q.text("cause"), q.text("source"), q.text("source_kind")
	if _, known := broker.Causes[broker.Cause(cause)]; cause != "" && !known {
		return nil, badRequest("cause must be one of %v", slices.Sorted(maps.Keys(broker.Causes)))
	}
	if kind != "" && kind != "queue" && kind != "exchange" {
		return nil, badRequest("source_kind must be queue or exchange")
	}
	return func(a topology.Annex) bool {
		return cmp.Or(cause, a.Cause) == a.Cause && cmp.Or(source, a.Source) == a.Source && cmp.Or(kind, a.SourceKind()) == a.SourceKind()
	}, nil
}

func lostPile(r *request, s *broker.Session) (broker.Pile, error) {
	chosen, err := chosenShelves(r.query())
	if err != nil {
		return broker.Pile{}, err
	}
	return s.LostPile(chosen), nil
}

func listLost(r *request) error {
	chosen, err := chosenShelves(r.query())
	if err != nil {
		return err
	}
	bytes, age := r.broker.LostBounds()
	listing := lostListing{Shelves: []shelf{}, MaxBytes: bytes, MaxAge: age.Milliseconds()}
	if r.is(monitoring) {
		listing.Dropped = new(r.broker.Counters().LostDropped)
	}
	for _, v := range r.vhosts() {
		s, err := r.broker.Visit(r.user.Name, v.Name)
		if err != nil && r.vhost != nil {
			return err
		} else if err != nil {
			continue // to monitor a vhost is not to read its messages
		}
		for _, found := range s.Lost() {
			if !chosen(found.Annex) {
				continue
			}
			entry := shelf{VHost: v.Name, shelfName: nameShelf(found.Annex), Messages: found.Ready, Bytes: found.Disk}
			if at, known := found.Oldest(r.Context()); known {
				entry.OldestAt = r.instant(at)
			}
			listing.Shelves = append(listing.Shelves, entry)
		}
	}
	return r.reply(listing)
}

func purgeLost(r *request) error {
	q := r.strictQuery(shelfParameters...)
	pile, err := pileFinder(lostPile).open(r, "")
	if err = cmp.Or(q.err, err); err != nil {
		return err
	}
	w := r.broker.Work()
	n, at, err := pile.Purge(w)
	w.Finish()
	if err := r.broker.Await(at, err); err != nil {
		return err
	}
	if n > 0 {
		r.server.Logger.Info("the lost-and-found was purged", "user", r.user.Name, "vhost", r.vhost.Name, "messages", n)
	}
	return r.reply(object{"purged": n})
}
