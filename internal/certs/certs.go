// Package certs gives TLS listeners their certificate and their client CA from
// files, follows those files as they are renewed, and says which user a
// client's certificate names.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/textfile"
)

// Files are the paths of PEM files. Cert and Key may be the same, and ClientCA empty.
type Files struct{ Cert, Key, ClientCA string }

// Store holds the last good content of the files.
//
// Each handshake reads them again, and parses them only if they differ. That is
// little beside the handshake, and unlike a watch or a time stamp it is right
// however they were replaced: in place, by rename, or behind a symbolic link.
type Store struct {
	log *slog.Logger

	mu       sync.Mutex // held across the reads, so that an older one never wins
	identity followed[tls.Certificate]
	clientCA followed[x509.CertPool]
}

// Open loads the files, and fails if they cannot be used.
func Open(files Files, log *slog.Logger) (*Store, error) {
	s := &Store{log: log}
	s.identity = followed[tls.Certificate]{
		what: "certificate", paths: []string{files.Cert, files.Key},
		parse: func(texts [][]byte) (*tls.Certificate, error) { return s.parseIdentity(files, texts[0], texts[1]) },
	}
	if files.ClientCA != "" {
		s.clientCA = followed[x509.CertPool]{
			what: "client CA", paths: []string{files.ClientCA},
			parse: func(texts [][]byte) (*x509.CertPool, error) { return parsePool(files.ClientCA, texts[0]) },
		}
	}
	if err := errors.Join(s.identity.open(), s.clientCA.open()); err != nil {
		return nil, err
	}
	return s, nil
}

// Config returns a listener's configuration, which treats client certificates as
// auth says. Without a client CA, none is asked for.
func (s *Store) Config(auth tls.ClientAuthType) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*s.identity.current(s.log)}}
		if config.ClientCAs = s.clientCA.current(s.log); config.ClientCAs != nil {
			config.ClientAuth = auth
		}
		return config, nil
	}}
}

// Expires returns when the certificate that the next client would get does.
func (s *Store) Expires() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity.current(s.log).Leaf.NotAfter
}

func (s *Store) parseIdentity(files Files, chain, key []byte) (*tls.Certificate, error) {
	pair, err := parsePair(files, chain, key)
	if err != nil {
		return nil, err
	}
	// An expired certificate is no reason to keep a whole broker from starting,
	// but it is no replacement for another.
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		if s.identity.value != nil {
			return nil, fmt.Errorf("%s expired on %s", files.Cert, end.Format(time.DateOnly))
		}
		s.log.Warn("the TLS certificate has expired, so clients will refuse it", "file", files.Cert, "expired", end)
	}
	return pair, nil
}

// followed is a value that is parsed from files. With no paths it stays nil.
type followed[T any] struct {
	what  string
	paths []string
	parse func(texts [][]byte) (*T, error)

	value *T
	seen  []byte // what the last look found, good or bad: the texts, or the error
}

func (f *followed[T]) open() error {
	if _, err := f.refresh(); err != nil {
		return fmt.Errorf("the TLS %s: %w", f.what, err)
	}
	return nil
}

// current returns the newest good value. It logs each change of the files once.
func (f *followed[T]) current(log *slog.Logger) *T {
	if changed, err := f.refresh(); err != nil {
		log.Error("the TLS "+f.what+" cannot be reloaded, so the old one stays", "error", err)
	} else if changed {
		log.Info("reloaded the TLS "+f.what, "file", f.paths[0])
	}
	return f.value
}

func (f *followed[T]) refresh() (changed bool, err error) {
	texts := make([][]byte, len(f.paths))
	for i := 0; i < len(texts) && err == nil; i++ {
		texts[i], err = textfile.Read(f.paths[i])
	}
	found := bytes.Join(texts, []byte{0})
	if err != nil {
		found = []byte(err.Error())
	}
	if len(texts) == 0 || f.seen != nil && bytes.Equal(found, f.seen) {
		return false, nil
	}
	if f.seen = found; err != nil {
		return true, err
	}
	value, err := f.parse(texts)
	if err == nil {
		f.value = value
	}
	return true, err
}
