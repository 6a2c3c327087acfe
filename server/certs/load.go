// Package certs makes and loads the certificates with which servers and clients know each other.
//
// Each party has a folder of three PEM files: the authority that it trusts, and its own certificate
// and key.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
)

// The files of a party's folder.
const (
	AuthorityFile   = "ca.pem"
	CertificateFile = "cert.pem"
	KeyFile         = "key.pem"
)

// Load returns the mutual TLS settings of the party whose folder is dir. They serve either end.
func Load(dir string) (*tls.Config, error) {
	own, err := loadPair(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, AuthorityFile)
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	if !trusted.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{own},
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		// Connections last long, and every one of them should prove its key anew.
		SessionTicketsDisabled: true,
		// Small first records help a browser to paint early; here they only cost system calls.
		DynamicRecordSizingDisabled: true,
	}, nil
}

func loadPair(dir string) (tls.Certificate, error) {
	certificate, err := readText(filepath.Join(dir, CertificateFile))
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readText(filepath.Join(dir, KeyFile))
	if err != nil {
		return tls.Certificate{}, err
	}
	defer clear(key)
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s in %s: %w", CertificateFile, KeyFile, dir, err)
	}
	return pair, nil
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
