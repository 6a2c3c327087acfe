package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	authorityName = "WarpHSM authority "
	authorityLife = 10 * 365 * 24 * time.Hour
	// clockSlack lets a machine whose clock runs behind accept a new certificate.
	clockSlack       = time.Hour
	certificateBlock = "CERTIFICATE"
)

// An Authority signs the certificates of one deployment.
type Authority struct {
	dir         string
	certificate *x509.Certificate
	key         crypto.PrivateKey
}

// OpenAuthority loads the authority kept in dir, and makes one if dir does not exist.
func OpenAuthority(dir string) (*Authority, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		root := &x509.Certificate{
			Subject:               pkix.Name{CommonName: authorityName + rand.Text()[:8]},
			KeyUsage:              x509.KeyUsageCertSign,
			BasicConstraintsValid: true,
			IsCA:                  true,
			MaxPathLenZero:        true,
		}
		if _, err := (&Authority{}).issueFolder(dir, root, authorityLife); err != nil {
			return nil, err
		}
	}
	certificate, err := readText(filepath.Join(dir, CertificateFile))
	if err != nil {
		return nil, err
	}
	pair, err := parsePair(dir, certificate)
	if err != nil {
		return nil, err
	}
	return &Authority{dir, pair.Leaf, pair.PrivateKey}, nil
}

// IsOwnAuthority reports whether a trusted root is one that OpenAuthority made, and so signs for
// nothing but WarpHSM.
func IsOwnAuthority(root *x509.Certificate) bool {
	return strings.HasPrefix(root.Subject.CommonName, authorityName)
}

// IssueServer writes the new folder dir for servers that clients reach under the given host names
// or addresses.
func (a *Authority) IssueServer(dir string, hosts []string, life time.Duration) (*x509.Certificate, error) {
	template := leaf("WarpHSM server", x509.ExtKeyUsageServerAuth)
	setHosts(template, hosts)
	return a.issueFolder(dir, template, life)
}

func setHosts(template *x509.Certificate, hosts []string) {
	template.IPAddresses, template.DNSNames = nil, nil
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
}

// IssueClient writes the new folder dir for the client called name.
func (a *Authority) IssueClient(dir, name string, life time.Duration) (*x509.Certificate, error) {
	return a.issueFolder(dir, leaf(name, x509.ExtKeyUsageClientAuth), life)
}

// leaf gives a certificate its purpose, so that no client can pose as a server.
func leaf(name string, purpose ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: purpose}
}

// A file is one of a folder's.
type file struct {
	name string
	text []byte
}

func (a *Authority) issueFolder(dir string, template *x509.Certificate, life time.Duration) (*x509.Certificate, error) {
	certificate, files, err := a.issue(template, life)
	if err != nil {
		return nil, err
	}
	if !template.IsCA {
		files = append(files, file{AuthorityFile, encodeCertificates(a.certificate)})
	}
	return certificate, writeFolder(dir, files)
}

// issue makes a key, and a certificate that ends with the authority at the latest. An authority that
// has no key yet signs itself.
func (a *Authority) issue(template *x509.Certificate, life time.Duration) (*x509.Certificate, []file, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSlack), time.Now().Add(life)
	switch {
	case a.key == nil:
		a = &Authority{certificate: template, key: key}
	case time.Now().After(a.Ends()):
		return nil, nil, fmt.Errorf("the authority in %s expired at %s; `warphsm certs --renew` extends one that it made", a.dir, Date(a.Ends()))
	case template.NotAfter.After(a.Ends()):
		template.NotAfter = a.Ends()
	}
	certificate, err := a.sign(template, key.Public())
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return certificate, []file{{KeyFile, keyText}, {CertificateFile, encodeCertificates(certificate)}}, err
}

func (a *Authority) sign(template *x509.Certificate, public crypto.PublicKey) (*x509.Certificate, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate, public, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(certificate)
}

// writeFolder refuses a folder that exists: it holds a key that may have no other copy.
func writeFolder(dir string, files []file) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(dir, f.name), f.text, 0o600); err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	return nil
}

// Serial spells a certificate's serial number as the server's list of revoked ones wants it.
func Serial(certificate *x509.Certificate) string {
	return fmt.Sprintf("%X", certificate.SerialNumber.Bytes())
}

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// CheckHost says whether a server's certificate can name host.
func CheckHost(host string) error {
	if net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is neither a host name nor an IP address; leave out any port", host)
	}
	return nil
}
