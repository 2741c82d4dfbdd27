package lobby

import (
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// guests enters sockets by name, and notes which are evicted.
type guests struct {
	*Lobby
	evicted []string
}

func (g *guests) enter(name string) net.Conn {
	socket, _ := net.Pipe()
	g.Enter(socket, func() { g.evicted = append(g.evicted, name) })
	return socket
}

func (g *guests) want(t *testing.T, evicted ...string) {
	t.Helper()
	if !slices.Equal(g.evicted, evicted) {
		t.Errorf("evicted %q, want %q", g.evicted, evicted)
	}
}

func TestTheLongestWaitGivesWayOnceItHasHadItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := guests{Lobby: New(2, slog.New(slog.DiscardHandler))}, time.Now()
		g.enter("first")
		g.Leave(g.enter("gone"))
		g.enter("second")
		g.want(t)
		g.enter("third")
		g.want(t, "first")
		if waited := time.Since(began); waited != fairTime {
			t.Errorf("it gave way after %v", waited)
		}
	})
}

func TestHalfOfTheSeatsCanBeKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guests{Lobby: New(2, slog.New(slog.DiscardHandler))}
		release := g.Keep(g.enter("kept"))
		g.Keep(g.enter("one too many"))
		g.enter("third")
		g.want(t, "one too many")
		release()
		g.enter("fourth")
		g.enter("fifth")
		g.want(t, "one too many", "third", "kept")
	})
}
