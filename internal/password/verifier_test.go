package password

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowHash stands in for Argon2id on a bubble's clock, and counts its runs.
type slowHash struct{ runs, running, most atomic.Int64 }

const slowHashTime = 30 * time.Millisecond

func withSlowHash(t *testing.T, test func(t *testing.T, v *Verifier, slow *slowHash)) {
	original, slow := algorithms[Argon2id], new(slowHash)
	defer func() { algorithms[Argon2id] = original }()
	algorithms[Argon2id] = algorithm{4, 32, func(salt, password []byte) []byte {
		slow.runs.Add(1)
		if n := slow.running.Add(1); n > slow.most.Load() {
			slow.most.Store(n)
		}
		defer slow.running.Add(-1)
		time.Sleep(slowHashTime)
		return algorithms[SHA256].digest(salt, password)
	}}
	synctest.Test(t, func(t *testing.T) {
		v := NewVerifier(1 << 30)
		v.cores = make(chan struct{}, 1)
		test(t, v, slow)
	})
}

func TestStormOfRightLoginsCostsOneSlowHash(t *testing.T) {
	withSlowHash(t, func(t *testing.T, v *Verifier, slow *slowHash) {
		h := New(Argon2id, "right")
		slow.runs.Store(0)
		var logins sync.WaitGroup
		for range 1000 {
			logins.Go(func() {
				if !v.Verify(nil, "ann", h, "right") {
					t.Error("the right password is refused")
				}
			})
		}
		logins.Wait()
		if v.Verify(nil, "ann", h, "wrong") || slow.runs.Load() != 1 {
			t.Errorf("a wrong password passes, or the slow hash ran %d times", slow.runs.Load())
		}
		if changed := New(Argon2id, "new"); v.Verify(nil, "ann", changed, "right") || !v.Verify(nil, "ann", changed, "new") {
			t.Error("a change of password is not seen")
		}
	})
}

func TestStormOfWrongLoginsStarvesNoOtherUser(t *testing.T) {
	withSlowHash(t, func(t *testing.T, v *Verifier, slow *slowHash) {
		target, known, fresh := New(Argon2id, "a"), New(Argon2id, "b"), New(Argon2id, "c")
		v.Verify(nil, "known", known, "b")
		var storm sync.WaitGroup
		cancel := make(chan struct{})
		for i := range 300 {
			for user, h := range map[string]Hash{"target": target, "known": known, "nobody": {}} {
				storm.Go(func() {
					if v.Verify(cancel, user, h, "guess"+strconv.Itoa(i)) {
						t.Error("a wrong password passes")
					}
				})
			}
		}
		synctest.Wait()

		began := time.Now()
		if !v.Verify(nil, "known", known, "b") || time.Since(began) > 0 {
			t.Errorf("a user who has logged in before waits %v", time.Since(began))
		}
		if !v.Verify(nil, "fresh", fresh, "c") || time.Since(began) > 2*slowHashTime {
			t.Errorf("another user's first login waits %v", time.Since(began))
		}
		close(cancel)
		storm.Wait()
		if slow.most.Load() != 1 || slow.runs.Load() > 10 {
			t.Errorf("the slow hash ran %d times, and %d at once", slow.runs.Load(), slow.most.Load())
		}
	})
}

func TestRefusalTakesAsLongWhetherOrNotTheUserExists(t *testing.T) {
	withSlowHash(t, func(t *testing.T, v *Verifier, _ *slowHash) {
		for user, h := range map[string]Hash{"slow": New(Argon2id, "a"), "quick": New(SHA256, "a"), "none": {Algorithm: SHA256}, "nobody": {}} {
			if began := time.Now(); v.Verify(nil, user, h, "") || time.Since(began) != refusalTime {
				t.Errorf("%s passes, or is refused after %v", user, time.Since(began))
			}
		}
	})
}

// BenchmarkLogin times a right password, alone and while 100 clients guess at
// another account that nobody has logged in to.
func BenchmarkLogin(b *testing.B) {
	h := New(Argon2id, "right")
	for _, guessers := range []int{0, 100} {
		v, cancel := NewVerifier(1<<30), make(chan struct{})
		var storm sync.WaitGroup
		for i := range guessers {
			storm.Go(func() {
				for n := 0; ; n++ {
					select {
					case <-cancel:
						return
					default:
						v.Verify(cancel, "target", h, strconv.Itoa(n*guessers+i))
					}
				}
			})
		}
		for _, login := range []string{"first", "later"} {
			b.Run(login+"/guessers="+strconv.Itoa(guessers), func(b *testing.B) {
				for b.Loop() {
					if login == "first" {
						v.Forget("ann")
					}
					if !v.Verify(nil, "ann", h, "right") {
						b.Fatal("the right password is refused")
					}
				}
			})
		}
		close(cancel)
		storm.Wait()
	}
}
