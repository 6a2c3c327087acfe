package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newAuthority returns one with that long to live.
func newAuthority(t testing.TB, life time.Duration) *Authority {
	dir := filepath.Join(t.TempDir(), "authority")
	root := &x509.Certificate{Subject: pkix.Name{CommonName: authorityName + dir}, KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true}
	_, err := new(Authority).issueFolder(dir, root, life)
	check(t, err)
	authority, err := OpenAuthority(dir)
	check(t, err)
	return authority
}

func (a *Authority) client(t testing.TB, life time.Duration) (dir string) {
	dir = filepath.Join(t.TempDir(), "web")
	_, err := a.IssueClient(dir, "web", life)
	check(t, err)
	return dir
}

func text(t testing.TB, dir, name string) []byte {
	content, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return content
}

func TestAFolderKeepsTheLastGoodFiles(t *testing.T) {
	authority := newAuthority(t, time.Hour)
	next, expired := authority.client(t, time.Hour), authority.client(t, -time.Minute)
	certificate, trusted := text(t, next, CertificateFile), text(t, next, AuthorityFile)
	for words, files := range map[string][]file{
		"does not match":           {{CertificateFile, certificate}},
		"cert.pem is cut off":      {{KeyFile, text(t, next, KeyFile)}, {CertificateFile, slices.Concat(certificate, trusted[:200])}},
		"ca.pem is cut off":        {{AuthorityFile, slices.Concat(trusted, trusted[:200])}},
		"cert.pem holds no PEM":    {{CertificateFile, nil}},
		"any PEM data in key":      {{CertificateFile, certificate}, {KeyFile, nil}},
		"the certificate expired ": {{KeyFile, text(t, expired, KeyFile)}, {CertificateFile, text(t, expired, CertificateFile)}},
	} {
		dir := authority.client(t, time.Hour)
		folder, err := Open(dir)
		check(t, err)
		first := folder.Last()
		check(t, replaceFiles(dir, files))
		if party, err := folder.Read(); party != first || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want the old files and %q", err, words)
		}
		check(t, replaceFiles(dir, []file{{KeyFile, text(t, next, KeyFile)}, {CertificateFile, certificate}, {AuthorityFile, trusted}}))
		second, err := folder.Read()
		if again, _ := folder.Read(); err != nil || second == first || again != second {
			t.Errorf("after %q, the good files are not read once: %v", words, err)
		}
	}
}

func TestLoadShowsTheCertificateThatIsThereNow(t *testing.T) {
	authority := newAuthority(t, time.Hour)
	dir := authority.client(t, time.Hour)
	settings, err := Load(dir)
	check(t, err)
	renewed, err := authority.Renew(dir, nil, time.Hour)
	check(t, err)
	if shown, err := settings.Clone().GetClientCertificate(new(tls.CertificateRequestInfo)); err != nil || !shown.Leaf.Equal(renewed) {
		t.Errorf("the old certificate is shown: %v", err)
	}
}

func TestNoCertificateOutlastsItsAuthority(t *testing.T) {
	authority := newAuthority(t, time.Hour)
	dir := authority.client(t, 48*time.Hour)
	before, err := Open(dir)
	if check(t, err); !before.Last().Certificate().NotAfter.Equal(authority.Ends()) {
		t.Errorf("the certificate ends at %v, and its authority at %v", before.Last().Certificate().NotAfter, authority.Ends())
	}
	if _, err := newAuthority(t, -time.Minute).IssueClient(filepath.Join(t.TempDir(), "web"), "web", time.Hour); err == nil {
		t.Error("an authority that has expired still signs")
	}

	oldRoot := authority.client(t, time.Hour)
	check(t, authority.Extend())
	_, err = authority.Renew(dir, nil, 48*time.Hour)
	check(t, err)
	after, err := before.Read()
	if check(t, err); time.Until(after.Ends()) < 47*time.Hour || len(after.authorities) != 1 {
		t.Errorf("after the extension the folder ends at %v, and trusts %d authorities", after.Ends(), len(after.authorities))
	}
	for _, pair := range [][2]string{{oldRoot, dir}, {dir, oldRoot}} {
		said, err := exec.Command("openssl", "verify", "-purpose", "sslclient",
			"-CAfile", filepath.Join(pair[0], AuthorityFile), filepath.Join(pair[1], CertificateFile)).CombinedOutput()
		if err != nil {
			t.Errorf("a folder from before and one from after do not know each other: %s", said)
		}
	}
}

func TestARenewalKeepsNamesOwnersAndOtherAuthorities(t *testing.T) {
	authority, other, dir := newAuthority(t, time.Hour), newAuthority(t, time.Hour), filepath.Join(t.TempDir(), "server")
	old, err := authority.IssueServer(dir, []string{"hsm", "::1"}, time.Hour)
	check(t, err)
	key, owner := filepath.Join(dir, KeyFile), os.Geteuid()
	if owner == 0 {
		owner = 65534
	}
	both := encodeCertificates(other.certificate, authority.certificate)
	check(t, errors.Join(os.Chown(key, owner, -1), os.Chmod(key, 0o640), replaceFiles(dir, []file{{AuthorityFile, both}})))
	renewed, err := authority.Renew(dir, nil, time.Hour)
	check(t, errors.Join(err, renewed.VerifyHostname("hsm"), renewed.VerifyHostname("::1")))
	folder, err := Open(dir)
	check(t, err)
	info, err := os.Stat(key)
	if check(t, err); info.Mode() != 0o640 || int(info.Sys().(*syscall.Stat_t).Uid) != owner || !folder.Last().Trusts(other.certificate) {
		t.Errorf("the key has mode %v and another owner, or an authority is lost", info.Mode())
	}
	if slices.Equal(old.RawSubjectPublicKeyInfo, renewed.RawSubjectPublicKeyInfo) || !slices.Equal(old.ExtKeyUsage, renewed.ExtKeyUsage) {
		t.Error("the key has stayed, or the purpose has not")
	}
	if _, err := other.Renew(dir, nil, time.Hour); err == nil {
		t.Error("another authority renews the certificate")
	}
}

// FuzzParseCertificates holds our reading of a file of authorities against x509.CertPool's.
func FuzzParseCertificates(f *testing.F) {
	f.Add(encodeCertificates(newAuthority(f, time.Hour).certificate, newAuthority(f, time.Hour).certificate))
	f.Fuzz(func(t *testing.T, text []byte) {
		all, err := parseCertificates(AuthorityFile, text)
		got, want := x509.NewCertPool(), x509.NewCertPool()
		for _, certificate := range all {
			got.AddCert(certificate)
		}
		if want.AppendCertsFromPEM(text); err == nil && !got.Equal(want) {
			t.Fatalf("%d certificates differ from the pool's", len(all))
		}
	})
}
