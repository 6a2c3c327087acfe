package rsa

import (
	"crypto"
	"crypto/rsa"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// pkcs1Overhead is the least padding of PKCS#1 v1.5.
const pkcs1Overhead = 11

// pkcs1Scheme is RSASSA-PKCS1-v1_5. Without a hash, the caller supplies the DigestInfo.
type pkcs1Scheme struct{ hash crypto.Hash }

func (pkcs1Scheme) Size(key *mechanisms.Key) int { return keyOf(key).Size() }

func (s pkcs1Scheme) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	if err := checkInput(key, digest, pkcs1Overhead); err != nil {
		return 0, err
	}
	signature, err := rsa.SignPKCS1v15(nil, keyOf(key).PrivateKey, s.hash, digest)
	return copy(out, signature), err
}

func (s pkcs1Scheme) Verify(key *mechanisms.Key, digest, signature []byte) error {
	if err := checkInput(key, digest, pkcs1Overhead); err != nil {
		return err
	}
	if err := mechanisms.CheckSignatureSize(signature, s.Size(key)); err != nil {
		return err
	}
	return mechanisms.Verdict(rsa.VerifyPKCS1v15(&keyOf(key).PublicKey, s.hash, digest, signature) == nil)
}

func checkInput(key *mechanisms.Key, in []byte, overhead int) error {
	if room := keyOf(key).Size() - overhead; len(in) > room {
		return ck.DataLenRange.Errorf("the input has %d bytes, and this key and padding take %d", len(in), max(0, room))
	}
	return nil
}
