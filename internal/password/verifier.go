package password

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"runtime"
	"sync"
	"time"
)

const (
	// refusalTime is the least that a refusal takes. It slows guessing, and hides
	// whether the user exists or the slow hash was run.
	refusalTime = 100 * time.Millisecond
	// wrongsKept is how many wrong passwords an account remembers.
	wrongsKept = 64
)

// Verifier checks passwords so that the slow hash costs little and starves nobody.
//
// Once a password has passed, a keyed digest of it stays in memory, and later
// logins, right or wrong, are judged by that. Until then each account runs one
// slow hash at a time, and all accounts share half of the cores in turn. So a
// storm of wrong passwords delays only the first login to that same account.
type Verifier struct {
	key   []byte
	cores chan struct{}

	mu       sync.Mutex
	accounts map[string]*account
}

type fingerprint [sha256.Size]byte

type account struct {
	hash Hash
	turn chan struct{}

	// Guarded by the verifier's mutex.
	right  *fingerprint
	wrongs map[fingerprint]struct{}
}

// NewVerifier returns a verifier that knows no password yet, and whose slow hashes
// together take no more than that much memory, or what one needs.
func NewVerifier(memory int64) *Verifier {
	atOnce := max(min(int64(runtime.GOMAXPROCS(0)/2), memory/argon2Memory), 1)
	return &Verifier{key: []byte(rand.Text()), cores: make(chan struct{}, atOnce), accounts: map[string]*account{}}
}

// Verify reports whether the password matches the user's hash. For a user who
// does not exist, pass the zero Hash. It gives up when cancel is closed.
func (v *Verifier) Verify(cancel <-chan struct{}, user string, h Hash, password string) bool {
	began := time.Now()
	if h.Algorithm != Argon2id && h.Matches(password) || h.Algorithm == Argon2id && v.verifySlowly(cancel, user, h, password) {
		return true
	}
	select {
	case <-time.After(refusalTime - time.Since(began)):
	case <-cancel:
	}
	return false
}

// Forget drops what is known of a user who has been deleted.
func (v *Verifier) Forget(user string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.accounts, user)
}

func (v *Verifier) verifySlowly(cancel <-chan struct{}, user string, h Hash, password string) bool {
	mac := hmac.New(sha256.New, v.key)
	mac.Write([]byte(password))
	given := fingerprint(mac.Sum(nil))

	v.mu.Lock()
	a := v.accounts[user]
	if a == nil || a.hash != h {
		a = &account{hash: h, turn: make(chan struct{}, 1), wrongs: map[fingerprint]struct{}{}}
		v.accounts[user] = a
	}
	v.mu.Unlock()

	// Whoever held a turn before may have settled the matter.
	for _, turn := range []chan struct{}{a.turn, v.cores} {
		if right, known := v.recall(a, given); known {
			return right
		}
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-cancel:
			return false
		}
	}
	right := h.Matches(password)

	v.mu.Lock()
	defer v.mu.Unlock()
	if right {
		a.right, a.wrongs = &given, nil
		return true
	}
	if len(a.wrongs) >= wrongsKept {
		clear(a.wrongs)
	}
	a.wrongs[given] = struct{}{}
	return false
}

func (v *Verifier) recall(a *account, given fingerprint) (right, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if a.right != nil {
		return hmac.Equal(a.right[:], given[:]), true
	}
	_, known = a.wrongs[given]
	return false, known
}
