package cms

import (
	"bytes"
	"crypto/rand"
	"crypto/x509/pkix"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/internal/keyfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newParty(until time.Time) (*Party, *sm2.PrivateKey, *smx509.CertPool) {
	key := must(sm2.NewPrivateKeyFromInt(big.NewInt(35275)))
	template := &smx509.Certificate{SerialNumber: big.NewInt(7), Subject: pkix.Name{CommonName: "test"}, NotBefore: time.Unix(0, 0), NotAfter: until}
	certificate, trust := must(smx509.ParseCertificate(must(smx509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))), smx509.NewCertPool()
	trust.AddCert(certificate)
	return &Party{
		Certificate: certificate,
		SignMessage: func(message []byte) ([]byte, error) { return key.Sign(rand.Reader, message, sm2.DefaultSM2SignerOpts) },
		DecryptKey:  func(ciphertext []byte) ([]byte, error) { return key.Decrypt(nil, ciphertext, nil) },
	}, key, trust
}

func TestBouncyCastle(t *testing.T) {
	party, key, trust := newParty(time.Now().Add(time.Hour))
	dir, content := t.TempDir(), bytes.Repeat([]byte("pay 100 yuan\n"), 999)
	for name, data := range map[string][]byte{
		"key": must(smx509.MarshalPKCS8PrivateKey(key)), "certificate": party.Certificate.Raw,
		"signed": must(Sign(content, party, false)), "enveloped": must(Encrypt(content, []*smx509.Certificate{party.Certificate}, nil)),
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	const jars = "/usr/share/java/bcprov.jar:/usr/share/java/bcpkix.jar:/usr/share/java/bcutil.jar"
	java := exec.Command("java", "-XX:TieredStopAtLevel=1", "-cp", jars, must(filepath.Abs("testdata/Peer.java")))
	java.Dir = dir
	if out, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"verified", "decrypted"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(got, content) {
			t.Errorf("BouncyCastle %s %d bytes, %v", name, len(got), err)
		}
	}
	got, _, err := (&Opener{Trust: trust}).Open(must(keyfile.Message(must(os.ReadFile(filepath.Join(dir, "theirs"))))))
	if !bytes.Equal(got, content) {
		t.Errorf("its message has %d bytes, %v", len(got), err)
	}
}

func TestAnExpiredSignerIsRefused(t *testing.T) {
	party, _, trust := newParty(time.Now().Add(-time.Hour))
	message := must(Encrypt([]byte("late"), []*smx509.Certificate{party.Certificate}, party))
	if _, _, err := (&Opener{Recipient: party, Trust: trust}).Open(message); err == nil {
		t.Error("it is accepted")
	}
}

func FuzzOpen(f *testing.F) {
	party, _, trust := newParty(time.Now().Add(time.Hour))
	content := []byte("pay 100 yuan")
	f.Add(must(Sign(content, party, false)))
	f.Add(must(Encrypt(content, []*smx509.Certificate{party.Certificate}, party)))
	f.Fuzz(func(t *testing.T, saved []byte) {
		message, err := keyfile.Message(saved)
		for _, opener := range []Opener{{Trust: trust}, {Trust: trust, Recipient: party}} {
			if err != nil {
				return
			} else if got, _, err := opener.Open(message); err == nil && !bytes.Equal(got, content) {
				t.Fatalf("%q passes for signed", got)
			}
		}
	})
}

func TestAMessageHasALimitedNumberOfRecipients(t *testing.T) {
	party, _, _ := newParty(time.Now().Add(time.Hour))
	for count, opens := range map[int]bool{maxRecipients: true, maxRecipients + 1: false} {
		message := must(Encrypt([]byte("to all"), slices.Repeat([]*smx509.Certificate{party.Certificate}, count), nil))
		if _, _, err := (&Opener{Recipient: party}).Open(message); (err == nil) != opens {
			t.Errorf("%d recipients: %v", count, err)
		}
	}
}
