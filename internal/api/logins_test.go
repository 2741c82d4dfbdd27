package api

import (
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
)

func TestSessionsExpireAndOneUserCannotPushAnotherOut(t *testing.T) {
	var all logins
	now := time.Now()
	lives := func(token string, at time.Time) bool { _, found := all.find(token, at); return found }
	ann, bob := all.begin(&topology.User{Name: "ann"}, now), all.begin(&topology.User{Name: "bob"}, now)
	for i := range loginsPerUser {
		all.begin(&topology.User{Name: "bob"}, now.Add(time.Duration(i+1)))
	}
	if !lives(ann, now) || lives(bob, now) || len(all.open) != 1+loginsPerUser {
		t.Errorf("of %d sessions, ann's lives: %t, bob's oldest: %t", len(all.open), lives(ann, now), lives(bob, now))
	}
	if lives(ann, now.Add(loginLifetime)) {
		t.Error("a session outlives its lifetime")
	}
	if all.begin(&topology.User{Name: "ann"}, now.Add(2*loginLifetime)); len(all.open) != 1 {
		t.Errorf("%d sessions are kept, of which one is live", len(all.open))
	}
}
