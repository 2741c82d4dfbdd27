// Package password hashes and verifies passwords: with Argon2id for new ones, and
// with RabbitMQ's salted digests for those that are imported.
package password

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"

	"golang.org/x/crypto/argon2"
)

// The algorithms, as a definitions file names them.
const (
	// Argon2id uses 19 MiB, two passes and one lane. Other costs need another name.
	Argon2id = "leveret_password_hashing_argon2id"
	SHA256   = "rabbit_password_hashing_sha256"
	SHA512   = "rabbit_password_hashing_sha512"
	MD5      = "rabbit_password_hashing_md5"
)

const argon2Memory = 19 << 20

// Hash is a stored password. One with no Value matches no password.
type Hash struct {
	Algorithm string `json:"hashing_algorithm"`
	// Value is the salt and then the digest, in base64.
	Value string `json:"password_hash"`
}

type algorithm struct {
	saltSize, size int
	digest         func(salt, password []byte) []byte
}

func salted(newHash func() hash.Hash) algorithm {
	return algorithm{4, newHash().Size(), func(salt, password []byte) []byte {
		h := newHash()
		h.Write(salt)
		h.Write(password)
		return h.Sum(nil)
	}}
}

var algorithms = map[string]algorithm{
	SHA256: salted(sha256.New), SHA512: salted(sha512.New), MD5: salted(md5.New),
	Argon2id: {16, 32, func(salt, password []byte) []byte { return argon2.IDKey(password, salt, 2, argon2Memory>>10, 1, 32) }},
}

// New hashes a password with one of the algorithms above.
func New(algorithmName, password string) Hash {
	a := algorithms[algorithmName]
	salt := make([]byte, a.saltSize)
	_, _ = rand.Read(salt) // documented never to fail
	return Hash{algorithmName, base64.StdEncoding.EncodeToString(append(salt, a.digest(salt, []byte(password))...))}
}

// AlgorithmOf returns the algorithm whose hashes are as long as value, or "".
func AlgorithmOf(value string) string {
	raw, _ := base64.StdEncoding.DecodeString(value) // a malformed one fails Check
	for name, a := range algorithms {
		if len(raw) == a.saltSize+a.size {
			return name
		}
	}
	return ""
}

// Portable reports that RabbitMQ can use the hash.
func (h Hash) Portable() bool { return h.Algorithm != Argon2id || h.Value == "" }

// Check returns an error if the hash is malformed.
func (h Hash) Check() error {
	if _, known := algorithms[h.Algorithm]; !known {
		return fmt.Errorf("hashing_algorithm %q is unknown", h.Algorithm)
	}
	if _, err := base64.StdEncoding.DecodeString(h.Value); err != nil {
		return fmt.Errorf("password_hash is not base64: %w", err)
	}
	return nil
}

// Matches reports whether this is a hash of the password. Logins go through a
// Verifier instead, which bounds the work.
func (h Hash) Matches(password string) bool {
	a, known := algorithms[h.Algorithm]
	raw, err := base64.StdEncoding.DecodeString(h.Value)
	if !known || err != nil || len(raw) != a.saltSize+a.size {
		return false
	}
	return subtle.ConstantTimeCompare(a.digest(raw[:a.saltSize], []byte(password)), raw[a.saltSize:]) == 1
}
