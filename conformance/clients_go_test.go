package conformance

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"runtime"
	"testing"

	"github.com/ThalesGroup/crypto11"
	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/conformance/harness"
)

// This process has two Go runtimes: its own and the library's.
func TestCrypto11(t *testing.T) {
	h := harness.Cheap(t)
	h.Load()
	context, err := crypto11.Configure(&crypto11.Config{Path: h.Library, TokenLabel: harness.Label, Pin: harness.PIN})
	h.Check(err)
	defer context.Close()

	_, err = context.GenerateECDSAKeyPair([]byte("ec"), elliptic.P256())
	h.Check(err)
	ecKey, err := context.FindKeyPair([]byte("ec"), nil)
	h.Check(err)
	rsaKey, err := context.GenerateRSAKeyPair([]byte("rsa"), 2048)
	h.Check(err)
	aesKey, err := context.GenerateSecretKey([]byte("aes"), 256, crypto11.CipherAES)
	h.Check(err)

	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			runtime.GC() // whose signals must reach the right runtime
			return errors.Join(signsECDSA(ecKey), signsPSS(rsaKey), sealsGCM(aesKey))
		})
	}
	h.Check(group.Wait())
}

func signsECDSA(key crypto.Signer) error {
	digest := sha256.Sum256(sample)
	for range 100 {
		signature, err := key.Sign(rand.Reader, digest[:], crypto.SHA256)
		if err != nil || !ecdsa.VerifyASN1(key.Public().(*ecdsa.PublicKey), digest[:], signature) {
			return errors.Join(errors.New("no valid ECDSA signature"), err)
		}
	}
	return nil
}

func signsPSS(key crypto.Signer) error {
	digest, options := sha256.Sum256(sample), &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: rsa.PSSSaltLengthEqualsHash}
	signature, err := key.Sign(rand.Reader, digest[:], options)
	if err != nil {
		return err
	}
	return rsa.VerifyPSS(key.Public().(*rsa.PublicKey), crypto.SHA256, digest[:], signature, options)
}

func sealsGCM(key *crypto11.SecretKey) error {
	aead, err := key.NewGCM()
	if err != nil {
		return err
	}
	nonce := make([]byte, aead.NonceSize())
	opened, err := aead.Open(nil, nonce, aead.Seal(nil, nonce, sample, nonce), nonce)
	if err == nil && !bytes.Equal(opened, sample) {
		return errors.New("GCM gives back another message")
	}
	return err
}
