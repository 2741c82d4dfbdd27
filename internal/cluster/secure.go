package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"sync"

	"golang.org/x/crypto/argon2"
)

var errWrongSecret = errors.New("it has a different LEVERET_CLUSTER_SECRET")

// derived keeps the latest secret's configuration, since deriving it is slow on purpose.
var derived struct {
	sync.Mutex
	secret string
	config *tls.Config
}

// secure returns the TLS configuration of both ends of every connection between
// nodes. Each derives the same key from the secret, and accepts only a peer that
// proves that it has that key. There are no certificates to issue or to expire.
func secure(secret string) (*tls.Config, error) {
	derived.Lock()
	defer derived.Unlock()
	if derived.secret == secret {
		return derived.config, nil
	}
	key := ed25519.NewKeyFromSeed(argon2.IDKey([]byte(secret), []byte("leveret cluster"), 2, 19<<10, 1, ed25519.SeedSize))
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	derived.secret, derived.config = secret, &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, // there is no chain to verify: VerifyConnection checks the key itself
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}
	return derived.config, nil
}
