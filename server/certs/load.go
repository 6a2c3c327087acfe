// Package certs makes and loads the certificates with which servers and clients know each other.
//
// Each party has a folder of three PEM files: the authority that it trusts, and its own certificate
// and key.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// The files of a party's folder.
const (
	AuthorityFile   = "ca.pem"
	CertificateFile = "cert.pem"
	KeyFile         = "key.pem"
)

// renewalTime is more than a renewal takes from replacing the key to replacing the certificate.
const renewalTime = 50 * time.Millisecond

// A Folder follows a party's files as they change.
type Folder struct {
	dir  string
	good atomic.Pointer[Party]

	mu sync.Mutex
	// certificate and authorities are the texts that good was read from.
	certificate, authorities []byte
}

// Open reads a party's folder.
func Open(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	_, err := f.Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		time.Sleep(renewalTime)
		_, err = f.Read()
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Last returns what Read has returned last, or nil of a nil folder.
func (f *Folder) Last() *Party {
	if f == nil {
		return nil
	}
	return f.good.Load()
}

// Read returns what the files hold, and the same pointer until they change. While they are half
// written, do not match, or would put an invalid certificate in the place of a valid one, it returns
// the last good ones with the reason.
func (f *Folder) Read() (*Party, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	good := f.Last()
	certificate, err := readText(filepath.Join(f.dir, CertificateFile))
	authorities, other := readText(filepath.Join(f.dir, AuthorityFile))
	if err = cmp.Or(err, other); err != nil {
		return good, err
	}
	if good != nil && bytes.Equal(certificate, f.certificate) && bytes.Equal(authorities, f.authorities) {
		return good, nil
	}
	next := new(Party)
	if next.own, err = parsePair(f.dir, certificate); err != nil {
		return good, err
	}
	if next.authorities, err = parseCertificates(filepath.Join(f.dir, AuthorityFile), authorities); err != nil {
		return good, err
	}
	next.complete()
	if err := next.Check(time.Now()); err != nil && good != nil && good.Check(time.Now()) == nil {
		return good, fmt.Errorf("in %s, %w", f.dir, err)
	}
	f.certificate, f.authorities = certificate, authorities
	f.good.Store(next)
	return next, nil
}

// Load returns the TLS settings of a client whose folder is dir. Each handshake shows the certificate
// that the folder has then. The authorities stay as they are now, since crypto/tls cannot ask for them.
func Load(dir string) (*tls.Config, error) {
	f, err := Open(dir)
	if err != nil {
		return nil, err
	}
	settings := f.Last().TLS()
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		party, _ := f.Read()
		return &party.own, nil
	}
	return settings, nil
}

// parsePair joins the text of a folder's certificate with the folder's key.
func parsePair(dir string, certificate []byte) (tls.Certificate, error) {
	if _, err := parseCertificates(filepath.Join(dir, CertificateFile), certificate); err != nil {
		return tls.Certificate{}, err
	}
	key, err := readText(filepath.Join(dir, KeyFile))
	if err != nil {
		return tls.Certificate{}, err
	}
	defer clear(key)
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil && pair.Leaf == nil { // the host's GODEBUG may have x509keypairleaf=0
		pair.Leaf, err = x509.ParseCertificate(pair.Certificate[0])
	}
	if err != nil {
		return pair, fmt.Errorf("%s and %s in %s: %w", CertificateFile, KeyFile, dir, err)
	}
	return pair, nil
}

// parseCertificates passes over those that Go cannot read, as x509.CertPool does.
func parseCertificates(path string, text []byte) (all []*x509.Certificate, err error) {
	block, rest := pem.Decode(text)
	for ; block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == certificateBlock {
			all = append(all, certificate)
		}
	}
	switch {
	case bytes.Contains(rest, []byte("-----BEGIN")):
		return nil, fmt.Errorf("%s is cut off", path)
	case len(all) == 0:
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return all, nil
}

// readText reads a file without the byte order mark that some editors add.
func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w (`warphsm certs` makes the TLS files)", err)
	}
	defer clear(text)
	return unicode.UTF8BOM.NewDecoder().Bytes(text)
}
