package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/leveret-mq/leveret/internal/textfile"
)

// ReadPair reads a certificate and its key once, as a client does.
func ReadPair(certPath, keyPath string) (*tls.Certificate, error) {
	chain, chainErr := textfile.Read(certPath)
	key, keyErr := textfile.Read(keyPath)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return nil, err
	}
	return parsePair(Files{Cert: certPath, Key: keyPath}, chain, key)
}

// ReadPool reads the certificates of some CAs once.
func ReadPool(path string) (*x509.CertPool, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parsePool(path, text)
}

func parsePair(files Files, chain, key []byte) (*tls.Certificate, error) {
	if _, err := parseCertificates(files.Cert, chain); err != nil {
		return nil, err
	}
	if bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")) {
		return nil, fmt.Errorf("%s is encrypted: take its passphrase off with 'openssl pkey'", files.Key)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("%s is not a key for %s: %w", files.Key, files.Cert, err)
	}
	return &pair, nil
}

func parsePool(path string, text []byte) (*x509.CertPool, error) {
	authorities, err := parseCertificates(path, text)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	for _, ca := range authorities {
		pool.AddCert(ca)
	}
	return pool, nil
}

// parseCertificates is stricter than the standard library, which passes over a
// block that is cut short, and so would take a half-written chain for whole.
func parseCertificates(path string, text []byte) (all []*x509.Certificate, err error) {
	begun := bytes.Count(text, []byte("-----BEGIN"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if begun--; block.Type != "CERTIFICATE" {
			continue
		}
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s, certificate %d: %w", path, len(all)+1, err)
		}
		all = append(all, c)
	}
	switch {
	case begun > 0:
		return nil, fmt.Errorf("%s has a PEM block that is cut short or malformed", path)
	case len(all) == 0:
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return all, nil
}
