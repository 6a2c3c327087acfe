package certs

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Ends returns when the authority's certificate does.
func (a *Authority) Ends() time.Time { return a.certificate.NotAfter }

// Extend gives an authority that OpenAuthority made a whole new life. Its key and its name stay, so
// what it signs next also verifies under its old certificate, for as long as that lasts.
func (a *Authority) Extend() error {
	if !IsOwnAuthority(a.certificate) {
		return nil
	}
	template := *a.certificate
	template.SerialNumber, template.NotAfter = nil, time.Now().Add(authorityLife)
	extended, err := a.sign(&template, a.certificate.PublicKey)
	if err == nil {
		err = replaceFiles(a.dir, []file{{CertificateFile, encodeCertificates(extended)}})
	}
	if err == nil {
		a.certificate = extended
	}
	return err
}

// Renew gives the party in dir a new key and a new certificate, with the names that it has, or for a
// server, with the hosts if there are any. Programs that use the folder meanwhile carry on.
func (a *Authority) Renew(dir string, hosts []string, life time.Duration) (*x509.Certificate, error) {
	own, err := readCertificates(filepath.Join(dir, CertificateFile))
	if err != nil {
		return nil, err
	}
	trusted, err := readCertificates(filepath.Join(dir, AuthorityFile))
	if err != nil {
		return nil, err
	}
	old := own[0]
	if err := old.CheckSignatureFrom(a.certificate); err != nil {
		return nil, fmt.Errorf("the certificate in %s is not from the authority in %s", dir, a.dir)
	}
	template := leaf(old.Subject.CommonName, old.ExtKeyUsage...)
	if template.DNSNames, template.IPAddresses = old.DNSNames, old.IPAddresses; hosts != nil {
		setHosts(template, hosts)
	}
	certificate, files, err := a.issue(template, life)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(trusted, func(c *x509.Certificate) bool { return sameAuthority(c, a.certificate) })
	return certificate, replaceFiles(dir, append(files, file{AuthorityFile, encodeCertificates(append(others, a.certificate)...)}))
}

func readCertificates(path string) ([]*x509.Certificate, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parseCertificates(path, text)
}

func encodeCertificates(all ...*x509.Certificate) (text []byte) {
	for _, certificate := range all {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: certificate.Raw})...)
	}
	return text
}

// replaceFiles renames only once all files are written, so that they are at odds for an instant.
func replaceFiles(dir string, files []file) error {
	var renames [][2]string
	for _, f := range files {
		path, err := filepath.EvalSymlinks(filepath.Join(dir, f.name))
		if err != nil {
			return err
		}
		draft, err := os.CreateTemp(filepath.Dir(path), "."+f.name)
		if err != nil {
			return err
		}
		defer os.Remove(draft.Name())
		if err := errors.Join(fillLike(draft, path, f.text), draft.Close()); err != nil {
			return err
		}
		renames = append(renames, [2]string{draft.Name(), path})
	}
	for _, rename := range renames {
		if err := os.Rename(rename[0], rename[1]); err != nil {
			return err
		}
	}
	return nil
}

// fillLike gives a draft the owner and the mode of the file that it replaces, or a renewal by root
// would lock the party out.
func fillLike(draft *os.File, path string, text []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	_, err = draft.Write(text)
	return errors.Join(err, draft.Chown(int(owner.Uid), int(owner.Gid)), draft.Chmod(info.Mode().Perm()), draft.Sync())
}
